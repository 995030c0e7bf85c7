from collections import defaultdict
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

from rpa_core.arcane.gdpval.tasks import GoldTask
from rpa_core.arcane.training import ReplayingGspo, train_manager
from rpa_core.config.agents import ManagerSettings
from rpa_core.config.arcane import ManagerGspoSettings
from rpa_core.config.rubrics import Criterion, Rubric
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.inference.chat import Completion
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.core.training.runs import Killed, base, curves, kill_at
from tests.tiny import tiny_tokenizer

GOLD = Rubric(criteria=(Criterion(name="short", check={"max_words": 50}),))
TASKS = [GoldTask(f"t{n}", "Clerk", f"Write memo {n}.", (), GOLD, "train") for n in range(3)]
ANSWER = "Keep it brief."


class Brief:
    def answer(self, meetings):
        return [Completion(ANSWER) for _ in meetings]


def upper_limits(guided):
    """The known utility: this stakeholder wants an upper limit on words, and no lower one."""
    return [fmean(one.check.max_words is not None for one in rubric.every_criterion()) for _, rubric in guided]


def gspo(model, folder, utility=upper_limits, progress=None, asking_turns=1, **changes):
    folder.mkdir(exist_ok=True)
    settings = {"steps": 10, "groups_per_step": 2, "group_size": 8, "learning_rate": 0.02, "updates_per_step": 1}
    manager = ManagerSettings(
        questions=1, asking_turns=asking_turns, min_criteria=1, max_criteria=1, line_tokens=32, kinds=["over", "under"]
    )
    return train_manager(
        base(model),
        TASKS[:2],
        TASKS[2:],
        stakeholder=Brief(),
        utility=utility,
        manager=manager,
        settings=ManagerGspoSettings(**settings | {"validation_items": 0} | changes),
        lora=LoraSettings(rank=4, alpha=8),
        compute=ComputeSettings(dtype="float32"),
        seed=0,
        folder=folder,
        progress=progress or kill_at(None),
    )


def early_and_late(folder, metric):
    values = [value for _, value in curves(folder)[metric]]
    return fmean(values[:2]), fmean(values[-3:])


def assert_the_return_rises(model, folder):
    gspo(model, folder, asking_turns=0)
    early, late = early_and_late(folder, "reward")
    assert late > early + 0.2


def test_the_return_rises(tiny_model, tmp_path):
    assert_the_return_rises(tiny_model, tmp_path)


def test_that_test_fails_with_the_advantages_flipped(tiny_model, tmp_path, monkeypatch):
    true = ReplayingGspo.advantages
    monkeypatch.setattr(ReplayingGspo, "advantages", lambda method, groups: [-each for each in true(method, groups)])
    with pytest.raises(AssertionError):
        assert_the_return_rises(tiny_model, tmp_path)
    early, late = early_and_late(tmp_path, "reward")
    assert late < early


def test_a_higher_cost_for_questions_leads_to_fewer(tiny_model, tmp_path):
    for cost in (0, 2):
        gspo(tiny_model, tmp_path / str(cost), question_cost=cost, steps=8)
    free, dear = (early_and_late(tmp_path / str(cost), "reward/questions")[1] for cost in (0, 2))
    assert dear < free / 2


def test_only_the_managers_tokens_get_gradient(tiny_model, tmp_path, monkeypatch):
    seen, true = [], ReplayingGspo.token_losses

    def watched(method, logprobs, advantages, trace):
        logprobs.register_hook(lambda gradient: seen.extend(zip(trace.group.rollouts, gradient, strict=True)))
        return true(method, logprobs, advantages, trace)

    monkeypatch.setattr(ReplayingGspo, "token_losses", watched)
    gspo(tiny_model, tmp_path, steps=1)
    tokenizer, consulted = tiny_tokenizer(), 0
    between = tokenizer.encode(f"\n<|im_start|>user\n{ANSWER}")
    closing = tokenizer.encode("<|im_end|>\n<|im_start|>assistant\n")
    for rollout, gradient in seen:
        tokens = list(rollout.tokens)
        start = next((at for at in range(len(tokens)) if tokens[at : at + len(between)] == between), None)
        if start is not None:
            end = next(at for at in range(start, len(tokens)) if tokens[at : at + len(closing)] == closing)
            end += len(closing)
            assert not gradient[start:end].any()
            assert gradient[: start - 1].all() and gradient[end : len(tokens)].all()
            consulted += 1
    assert consulted
    assert dict(curves(tmp_path)["sampler_gap"])[1] < 1e-4
    assert dict(curves(tmp_path)["kl"])[1] == pytest.approx(0, abs=1e-7)


def test_a_resumed_run_is_the_same_run_and_replays_the_same_groups(tiny_model, tmp_path):
    settings = {"steps": 3, "group_size": 6, "checkpoint_every": 1, "validation_items": 1}
    gspo(tiny_model, tmp_path / "whole", **settings)
    with pytest.raises(Killed):
        gspo(tiny_model, tmp_path / "resumed", progress=kill_at(2), **settings)
    gspo(tiny_model, tmp_path / "resumed", **settings)
    whole, resumed = (list(read_rows(tmp_path / run / "rollouts.jsonl")) for run in ("whole", "resumed"))
    assert resumed == whole
    assert curves(tmp_path / "resumed") == curves(tmp_path / "whole")
    weights = [load_file(tmp_path / run / "model/adapter_model.safetensors") for run in ("whole", "resumed")]
    assert all(torch.equal(weight, weights[1][name]) for name, weight in weights[0].items())

    groups = defaultdict(list)
    for row in whole:
        groups[row["origin"], row["step"], row["item"]].append((row["text"], row["reward"]))
    earlier = [group for (_, step, _), group in groups.items() if step < 3]
    lowest = min(earlier, key=lambda group: fmean(reward for _, reward in group))
    assert [group for (origin, _, _), group in groups.items() if origin == "replay"] == [lowest]


def test_a_run_stops_when_the_utility_is_unscored(tiny_model, tmp_path):
    with pytest.raises(UserError, match="unscored"):
        gspo(tiny_model, tmp_path, utility=lambda guided: [None] * len(guided))
