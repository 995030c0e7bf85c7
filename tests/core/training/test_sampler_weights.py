import math
from dataclasses import replace

import pytest
import torch

from rpa_core.algorithms.losses import truncated_importance_weights
from rpa_core.algorithms.method import Trace
from tests.core.training.learners import by_length, make_learner
from tests.core.training.runs import TRAIN


def test_a_weight_is_the_ratio_of_probabilities_up_to_the_cap():
    trainer, sampler = torch.tensor([[0.2, 0.3, 0.9, 0.9]]).log(), torch.tensor([[0.4, 0.2, 0.1, 0.1]]).log()
    weights = truncated_importance_weights(trainer, sampler, torch.tensor([[True, True, True, False]]))
    assert weights.tolist() == [pytest.approx([0.5, 1.5, 2.0, 1.0])]


def too_sure(group, by_engine):
    """As if the sampler had given each token twice the trainer's probability."""
    doubled = (replace(one, logprobs=tuple(x + math.log(2) for x in one.logprobs)) for one in group.rollouts)
    return replace(group, rollouts=tuple(replace(one, by_engine=by_engine) for one in doubled))


def test_an_engines_gap_is_logged_and_scales_the_gradient_and_the_local_samplers_does_not():
    groups = make_learner("grpo").collect(TRAIN[:2], by_length(-1), 0).groups
    plain = make_learner("grpo").learn(groups).metrics
    local, engine = (make_learner("grpo").learn([too_sure(g, by) for g in groups]).metrics for by in (False, True))
    assert local["grad_norm"] == plain["grad_norm"] > 0
    assert engine["grad_norm"] == pytest.approx(plain["grad_norm"] / 2, rel=1e-3)
    assert engine["sampler_gap"] == pytest.approx(math.log(2), abs=1e-3)


def test_only_the_policys_own_trained_tokens_are_weighed():
    (group,) = make_learner("grpo").collect(TRAIN[:1], by_length(-1), 0).groups
    origins = ("policy", "anchor", "teacher", "replay", "greedy")
    rollouts = tuple(replace(group.rollouts[0], logprobs=(0.0, 0.0), origin=o, by_engine=True) for o in origins)
    mask, old = torch.tensor([[True, False]] * 5), torch.full((5, 2), math.log(0.5))
    weights = Trace(replace(group, rollouts=rollouts), mask, old, None).sampler_weights()
    assert weights.tolist() == [[0.5, 1.0]] + [[1.0, 1.0]] * 4
