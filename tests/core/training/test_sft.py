import logging
from dataclasses import replace

import pytest
import torch

from rpa_core.config.data import PromptSettings
from rpa_core.data.card import Card
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.data.readers.chats import cut_items
from rpa_core.models.policy import Policy
from rpa_core.training.artifacts import save_model
from rpa_core.training.supervised.sft import earlier_turns
from rpa_core.training.supervised.sft_trainer import SharedPromptTrainer, chats, micro_batches
from rpa_core.training.trainable_weights import with_lora
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Turn
from tests.core.training.runs import STYLE, TRAIN, Killed, base, curves, kill_at, sft
from tests.tiny import tiny_network, tiny_tokenizer


def stock_loss(example):
    tokens = torch.tensor([example.tokens])
    labels = tokens.masked_fill(~torch.tensor([example.trained]), -100)
    return tiny_network()(input_ids=tokens, labels=labels).loss.item() * sum(example.trained)


@pytest.mark.parametrize("micro_batch_size", [6, 2])
def test_the_loss_is_the_stock_mean_over_trained_tokens_however_the_batch_is_divided(
    tiny_model, tmp_path, micro_batch_size
):
    examples = [Renderer.from_folder(tiny_model, STYLE).example(item) for item in TRAIN]
    total = sum(map(stock_loss, examples))
    summary = sft(base(tiny_model), tmp_path, batch_size=6, micro_batch_size=micro_batch_size, epochs=3)
    losses = [loss for _, loss in curves(tmp_path)["loss"]]
    assert losses[0] == pytest.approx(total / summary.facts["supervised_tokens"], abs=1e-4)
    assert losses[-1] < losses[0] and [step for step, _ in curves(tmp_path)["validation/loss"]] == [1, 2, 3]


def test_a_1500_token_profile_trains_on_its_20_token_reply(tiny_model, tmp_path):
    item = replace(TRAIN[0], profile="p" * 1500, focus=(), reference="r" * 20)
    summary = sft(base(tiny_model), tmp_path, [item], warmup=0)
    assert summary.facts["supervised_tokens"] == len("\\boxed{") + 20 + len("}") + 1
    assert summary.facts["tokens"] > 1500 and summary.facts["logprob_change"] > 0
    assert "SFT taught no thought" in summary.warnings[0]


def test_a_killed_run_resumes_to_the_same_weights_past_a_half_written_checkpoint(tiny_model, tmp_path, caplog):
    whole = sft(base(tiny_model), tmp_path / "whole")
    with pytest.raises(Killed):
        sft(base(tiny_model), tmp_path / "broken", progress=kill_at(5))
    assert curves(tmp_path / "broken")["loss"] == curves(tmp_path / "whole")["loss"][:4]
    (tmp_path / "broken/checkpoints/checkpoint-5").mkdir()
    with caplog.at_level(logging.INFO, "rpa_core"):
        assert sft(base(tiny_model), tmp_path / "broken") == whole
    assert "Resumed from step 4" in caplog.text and curves(tmp_path / "broken") == curves(tmp_path / "whole")


def test_an_adapter_that_was_saved_untrained_is_refused(tiny_model, tmp_path, monkeypatch):
    def saving_a_new_adapter(_, *rest):
        save_model(with_lora(tiny_network(), 4, 8), *rest)

    monkeypatch.setattr("rpa_core.training.supervised.sft_trainer.save_model", saving_a_new_adapter)
    with pytest.raises(UserError, match="answers exactly as"):
        sft(base(tiny_model), tmp_path, TRAIN[:2], epochs=1, warmup=0)


def test_earlier_answers_become_examples_without_the_last_turns_gold():
    roles = ["character", "user", "character", "character", "user", "character", "user"]
    item = replace(TRAIN[0], turns=tuple(Turn(role, str(index)) for index, role in enumerate(roles)))
    found = {(len(turn.turns), turn.reference, turn.focus) for turn in earlier_turns(item, 9, 0)}
    assert found == {(2, "2", ()), (5, "5", ())} and len(earlier_turns(item, 1, 0)) == 1


def test_data_without_gold_is_refused(tiny_model, tmp_path):
    with pytest.raises(UserError, match="no training item has a reference reply or a focus label"):
        sft(base(tiny_model), tmp_path, [replace(TRAIN[0], focus=(), reference=None)])


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(tiny_model, tmp_path, monkeypatch):
    sound = SharedPromptTrainer.compute_loss

    def failing(trainer, *arguments, **named):
        return sound(trainer, *arguments, **named) * (float("nan") if trainer.state.global_step == 2 else 1)

    monkeypatch.setattr(SharedPromptTrainer, "compute_loss", failing)
    with pytest.raises(UserError, match="step 3: the loss is not finite"):
        sft(base(tiny_model), tmp_path)
    assert max(path.name for path in (tmp_path / "checkpoints").glob("checkpoint-*")) == "checkpoint-2"


def chat(name, exchanges):
    turns = [Turn(role, f"{role} {number}") for number in range(exchanges) for role in ("user", "character")]
    return list(cut_items(Card(name, name, TRAIN[0].profile), name, turns))


def test_a_chat_is_computed_once_with_the_loss_of_its_replies_one_by_one(tiny_model, tmp_path, monkeypatch):
    style = PromptSettings().style(taught=True, form="plain")
    monkeypatch.setattr("tests.core.training.runs.STYLE", style)
    items, row, rows = chat("Ada", 9), Policy.row, []
    examples = [Renderer.from_folder(tiny_model, style).example(item) for item in items]
    monkeypatch.setattr(Policy, "row", lambda *given: rows.append(row(*given)) or rows[-1])
    summary = sft(base(tiny_model), tmp_path, items, epochs=1, validation_items=0, compute={"training_tokens": 999})
    assert [len(row.tokens) for row in rows] == [len(examples[-1].tokens) - 1]
    expected = sum(map(stock_loss, examples)) / summary.facts["supervised_tokens"]
    assert curves(tmp_path)["loss"] == [(1, pytest.approx(expected, abs=1e-4))]


@pytest.mark.parametrize(("max_tokens", "most_rows"), [(900, 30), (10**6, 2)])
def test_a_long_chat_is_computed_once_for_each_turn_at_which_its_prompts_begin(max_tokens, most_rows):
    renderer = Renderer(tiny_tokenizer(), PromptSettings(max_tokens=max_tokens).style(taught=True, form="plain"))
    examples = [(item, renderer.example(item)) for item in (*chat("Ada", 130), *chat("Bo", 3))]
    *strides, other = chats(examples)
    assert other == [132, 131, 130] and [index for lot in strides for index in lot[::-1]] == list(range(130))
    assert 1 < len(strides) <= most_rows
    for longest, *earlier in ([examples[index][1].tokens for index in lot] for lot in strides):
        assert all(tokens == longest[: len(tokens)] for tokens in earlier)
    assert max(map(len, micro_batches(examples, 2, shared=False)["labels"])) == 2


def test_replies_whose_profiles_are_cut_differently_do_not_crowd_one_micro_batch(tiny_model):
    style = PromptSettings(max_tokens=900, long_profile="cut").style(taught=True, form="plain")
    renderer = Renderer.from_folder(tiny_model, style)
    examples = [(item, renderer.example(item)) for item in (replace(one, profile="p" * 999) for one in chat("Ada", 30))]
    lots = chats(examples)
    assert sorted(index for lot in lots for index in lot) == list(range(30)) and max(map(len, lots)) > 1
    assert all(len({examples[index][1].prompt.text.count("pp") for index in lot}) == 1 for lot in lots)


def test_a_checkpoint_of_another_schedule_is_passed_over(tiny_model, tmp_path, caplog):
    with pytest.raises(Killed):
        sft(base(tiny_model), tmp_path / "broken", progress=kill_at(5), batch_size=1)
    assert sft(base(tiny_model), tmp_path / "broken") == sft(base(tiny_model), tmp_path / "whole")
    assert "batched differently" in caplog.text
