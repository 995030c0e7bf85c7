import json
import logging
from dataclasses import replace
from statistics import fmean

import pytest
from peft import PeftModel

from rpa_core.config.data import PromptSettings
from rpa_core.training import artifacts
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Turn
from rpa_core.types.rows import read_rows
from tests.core.training.runs import TRAIN, Killed, base, curves, kill_at, rl, sft, vector


@pytest.fixture(scope="module")
def taught(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sft")
    sft(base(tiny_model), folder)
    return base(tiny_model).trained(folder / "model")


@pytest.fixture(scope="module")
def unbroken(taught, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rl")
    return folder, rl(taught, folder)


def assert_same_run(folder, summary, other_folder, other_summary):
    assert curves(folder) == curves(other_folder)
    assert (folder / "rollouts.jsonl").read_bytes() == (other_folder / "rollouts.jsonl").read_bytes()
    assert summary == other_summary


def test_kl_starts_at_zero_from_an_sft_adapter_and_then_grows(unbroken):
    kl = dict(curves(unbroken[0])["kl"])
    assert kl[1] < 1e-9 and kl[6] > 1e-4


def test_every_step_logs_a_sampler_gap_near_zero(unbroken):
    gaps = dict(curves(unbroken[0])["sampler_gap"])
    assert list(gaps) == [1, 2, 3, 4, 5, 6] and max(gaps.values()) < 1e-4


def test_the_studys_temperature_and_top_p_leave_no_gap_at_the_first_step(taught, tmp_path):
    rl(taught, tmp_path, steps=1, validation_items=0, temperature=0.7, top_p=0.9)
    ((_, gap),) = curves(tmp_path)["sampler_gap"]
    assert gap < 1e-4


def test_the_logged_reward_leaves_the_anchor_out(unbroken):
    rows = [row for row in read_rows(unbroken[0] / "rollouts.jsonl") if row["step"] == 1]
    assert [row["origin"] for row in rows] == ["policy", "policy", "policy", "anchor"] * 2
    own = fmean(row["reward"] for row in rows if row["origin"] == "policy")
    assert curves(unbroken[0])["reward"][0] == (1, pytest.approx(own))
    assert own != pytest.approx(fmean(row["reward"] for row in rows))


def test_the_adapter_names_its_base_as_the_user_did(unbroken):
    config = json.loads((unbroken[0] / "model/adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == ("some/model", "abc")


def test_six_steps_equal_three_a_kill_and_three_more(taught, unbroken, tmp_path, caplog):
    with pytest.raises(Killed):
        rl(taught, tmp_path, progress=kill_at(3))
    with caplog.at_level(logging.INFO, "rpa_core"):
        assert_same_run(tmp_path, rl(taught, tmp_path), *unbroken)
    assert "Resumed from step 3 of 6" in caplog.text


def test_a_half_written_checkpoint_is_passed_over(taught, unbroken, tmp_path, caplog):
    with pytest.raises(Killed):
        rl(taught, tmp_path, progress=kill_at(4))
    newest = tmp_path / "checkpoints/step_00000004.pt"
    newest.write_bytes(newest.read_bytes()[:5000])
    (tmp_path / "checkpoints/writing.tmp").write_bytes(b"half")
    with caplog.at_level(logging.INFO, "rpa_core"):
        assert_same_run(tmp_path, rl(taught, tmp_path), *unbroken)
    assert "Resumed from step 3 of 6" in caplog.text


@pytest.mark.parametrize("step", [1, 5, 6])
def test_steps_after_the_last_checkpoint_are_taken_again_and_logged_once(taught, unbroken, tmp_path, step):
    with pytest.raises(Killed):
        rl(taught, tmp_path, progress=kill_at(step), checkpoint_every=4)
    assert_same_run(tmp_path, rl(taught, tmp_path, checkpoint_every=4), *unbroken)


def test_full_fine_tuning_resumes_exactly_and_saves_whole_weights(taught, tmp_path):
    settings = {"method": "grpo", "tuning": "full", "learning_rate": 1e-3, "steps": 4}
    whole = rl(taught, tmp_path / "whole", **settings)
    with pytest.raises(Killed):
        rl(taught, tmp_path / "broken", progress=kill_at(2), **settings)
    assert_same_run(tmp_path / "broken", rl(taught, tmp_path / "broken", **settings), tmp_path / "whole", whole)
    assert taught.trained(tmp_path / "whole/model").adapter is None
    assert curves(tmp_path / "whole")["kl"][0][1] < 1e-9 < curves(tmp_path / "whole")["kl"][-1][1]


def test_an_adapter_on_a_fully_tuned_stage_stays_an_adapter_on_it(tiny_model, tmp_path):
    sft(base(tiny_model), tmp_path / "sft", tuning="full", learning_rate=1e-3)
    start = base(tiny_model).trained(tmp_path / "sft/model")
    rl(start, tmp_path / "rl", steps=2)
    trained = start.trained(tmp_path / "rl/model")
    assert (trained.folder, trained.adapter) == (tmp_path / "sft/model", tmp_path / "rl/model")


def test_the_seed_changes_the_run(taught, unbroken, tmp_path):
    assert rl(taught, tmp_path, seed=1).weights_hash != unbroken[1].weights_hash


def validated(monkeypatch, rewards, *arguments, **changes):
    rewards = iter(rewards)
    with monkeypatch.context() as patch:
        patch.setattr("rpa_core.training.rl.validation.Validator._measure", lambda *_: next(rewards))
        return rl(*arguments, warmup=0, **changes)


def test_validation_picks_the_checkpoint(taught, tmp_path, monkeypatch):
    picked = validated(monkeypatch, [0.3, 0.1, 0.5, 0.2], taught, tmp_path / "picked")
    stopped = rl(taught, tmp_path / "stopped", warmup=0, steps=4, validation_items=0)
    assert picked.facts["kept_step"] == 4 and picked.weights_hash == stopped.weights_hash
    assert curves(tmp_path / "picked")["kept"] == [(4, 1.0)]
    assert not picked.warnings


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_the_start_is_kept_when_no_step_beats_it(taught, tmp_path, monkeypatch, tuning):
    summary = validated(monkeypatch, [0.5, 0.5, 0.1], taught, tmp_path, steps=4, tuning=tuning)
    assert summary.facts["kept_step"] == 0 and summary.facts["validation_reward"] == 0.5
    assert summary.facts["logprob_change"] < 1e-5
    assert summary.warnings[0].startswith("RL changed nothing")


def test_keep_last_keeps_a_last_step_that_is_worse(taught, tmp_path, monkeypatch):
    last = validated(monkeypatch, [0.5, 0.9, 0.1], taught, tmp_path / "last", steps=4, keep="last")
    stopped = rl(taught, tmp_path / "stopped", warmup=0, steps=4, validation_items=0)
    assert last.facts["kept_step"] == 4 and last.weights_hash == stopped.weights_hash
    assert "0.100 on the validation split, against 0.500" in last.warnings[0]


def test_a_reward_that_never_varies_is_reported(taught, tmp_path):
    summary = rl(taught, tmp_path, rewards=vector(letters="task", constant="task"), steps=2, validation_items=0)
    assert summary.warnings == ("These rewards never varied within a group, so they taught nothing: constant.",)


def test_too_many_unscored_rollouts_stop_the_run(taught, tmp_path):
    with pytest.raises(UserError, match="step 1: 100% of the rollouts have an unscored reward"):
        rl(taught, tmp_path, rewards=vector(letters="task", failing="task"))


def test_the_share_of_unscored_rollouts_that_stops_a_run_is_the_studys(taught, tmp_path):
    """Three of the six prompts are Ada's."""
    rewards = vector(letters="task", failing_for_ada="task")
    step = {"rewards": rewards, "steps": 1, "groups_per_step": 6, "validation_items": 0}
    with pytest.raises(UserError, match=r"50% of the rollouts .* max_unscored is 49%"):
        rl(taught, tmp_path / "strict", max_unscored=0.49, **step)
    rl(taught, tmp_path / "lenient", max_unscored=0.5, **step)
    assert curves(tmp_path / "lenient")["unscored_share"] == [(1, 0.5)]
    rows = list(read_rows(tmp_path / "lenient/rollouts.jsonl"))
    assert {row["character"] for row in rows if row["advantage"]} == {"Bo"}


def test_a_run_that_learned_nothing_is_not_called_trained(taught, tmp_path):
    with pytest.raises(UserError, match="RL learned nothing in 2 steps"):
        rl(taught, tmp_path, rewards=vector(constant="task"), steps=2)


def test_a_kept_step_that_learned_nothing_only_warns(taught, tmp_path):
    kept = {"steps": 1, "keep_steps": [1], "keep": "last", "validation_items": 0}
    summary = rl(taught, tmp_path, rewards=vector(constant="task"), **kept)
    assert "RL learned nothing in 1 steps" in summary.warnings[0] and summary.facts["kept_step"] == 0


def test_max_items_fixes_the_prompts_for_every_seed(taught, tmp_path):
    seen = []
    for seed in (0, 1):
        rl(taught, tmp_path / str(seed), seed=seed, steps=3, max_items=2, validation_items=0)
        seen.append({row["item"] for row in read_rows(tmp_path / str(seed) / "rollouts.jsonl")})
    assert seen[0] == seen[1] and len(seen[0]) == 2


def test_the_saved_artifact_is_what_is_checked(tiny_model, tmp_path, monkeypatch):
    def losing_the_adapter(network, *rest):
        assert isinstance(network, PeftModel)
        for name, weight in network.named_parameters():
            if "lora_B" in name:
                weight.data.zero_()
        artifacts.save_model(network, *rest)

    monkeypatch.setattr("rpa_core.training.rl.loop.save_model", losing_the_adapter)
    with pytest.raises(UserError, match="answers exactly as"):
        rl(base(tiny_model), tmp_path, steps=2)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_sft_and_rl_run_in_bfloat16_with_gradient_checkpointing(tiny_model, tmp_path, tuning):
    compute = {"dtype": "bfloat16", "gradient_checkpointing": True}
    assert sft(base(tiny_model), tmp_path / "sft", compute=compute, tuning=tuning).dtype == "bfloat16"
    start = base(tiny_model).trained(tmp_path / "sft/model")
    assert rl(start, tmp_path / "rl", compute=compute, tuning=tuning, steps=2, learning_rate=1e-3).dtype == "bfloat16"
    logged = curves(tmp_path / "rl")
    assert logged["kl"][0][1] < 1e-9 < logged["kl"][1][1] and max(gap for _, gap in logged["sampler_gap"]) < 0.05


@pytest.mark.parametrize("stage", ["sft", "rl"])
def test_200_turns_and_a_profile_past_the_budget_are_trained_on_and_counted(tiny_model, tmp_path, monkeypatch, stage):
    monkeypatch.setattr(
        "tests.core.training.runs.STYLE", PromptSettings(max_tokens=200, form="plain").style(taught=True)
    )
    turns = tuple(Turn("user" if index % 2 else "character", f"line {index:03}.") for index in range(200))
    items = [replace(TRAIN[0], turns=turns), replace(TRAIN[1], profile="p" * 400), TRAIN[2]]
    if stage == "sft":
        facts = sft(base(tiny_model), tmp_path, items).facts
    else:
        facts = rl(base(tiny_model), tmp_path, items=items, steps=1, groups_per_step=3, character_groups=None).facts
    assert (facts["prompts_trimmed"], facts["prompts_over_budget"]) == (1, 1) and 190 < facts["turns_dropped"] < 200


def test_a_checkpoint_does_not_gain_by_replies_that_go_unscored():
    from rpa_core.training.rl.validation import validation_reward

    start = [0.8, 0.2, None]
    assert validation_reward(start, start) == 0.5
    assert validation_reward(start, [0.8, None, 1.0]) == 0.4


def test_a_run_that_is_stopped_before_saving_goes_on_from_the_checkpoint_before(taught, unbroken, tmp_path):
    allowed = iter([None])
    with pytest.raises(StopIteration):
        rl(taught, tmp_path, before_saving=lambda: next(allowed))
    assert_same_run(tmp_path, rl(taught, tmp_path), *unbroken)
