import math

import pytest
import torch

from rpa_core.algorithms.losses import Clipping
from rpa_core.algorithms.method import Setup, Trace
from rpa_core.arcane.training import ReplayingGspo
from rpa_core.types.rollouts import Group, Prompt, Reward, Rollout, Scores, Segment

REWARDS = (Reward("utility", 1.0, "task"),)


def method(share):
    return ReplayingGspo(Setup(REWARDS, 2, 8, Clipping(0.2, 0.3, None), 0.0, None, None), share)


def group(returns):
    rollouts = tuple(Rollout((Segment((5,)), Segment((6,), trained=False)), (-1.0, 0.0)) for _ in returns)
    return Group(Prompt("t", "", "", "", ()), (1,), rollouts, Scores(REWARDS, tuple((one,) for one in returns)))


def step(chosen, *returns):
    groups = chosen.collect([], lambda prompts, origins: list(map(group, returns)))
    return [each for each in groups if each.rollouts[0].origin == "replay"]


def test_the_lowest_quarter_is_trained_on_again_once():
    chosen = method(0.25)
    assert step(chosen, [0.9, 0.5], [0.1, 0.3]) == []
    assert step(chosen, [0.0, 0.0], [0.0, None], [0.0, 0.6]) == []
    assert step(chosen, [0.4, 0.5]) == []
    assert [each.scores.totals() for each in step(chosen, [0.0, 0.1])] == [[0.1, 0.3]]
    assert step(chosen, [0.7, 0.8]) == []


def test_without_replay_nothing_is_kept_for_long():
    chosen = method(0)
    assert [step(chosen, [0.0, 1.0]) for _ in range(9)] == [[]] * 9
    assert len(chosen.state()["waiting"]) <= 1


def test_a_replayed_ratio_is_against_the_weights_that_sampled():
    chosen = method(1)
    step(chosen, [0.0, 1.0])
    (replayed,) = step(chosen)
    now, mask = torch.tensor([[-0.5, -3.0]] * 2), torch.tensor([[True, False]] * 2)
    advantages = torch.tensor([[-1.0], [1.0]])
    again, fresh = (
        chosen.token_losses(now, advantages, Trace(each, mask, now, None))[:, 0].tolist()
        for each in (replayed, group([0.0, 1.0]))
    )
    assert again == pytest.approx([math.exp(0.5), -1.3])
    assert fresh == pytest.approx([1.0, -1.0])
