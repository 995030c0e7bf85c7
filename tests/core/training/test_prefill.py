import gc

import pytest
import torch

from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.models.attention import ARCHITECTURES
from rpa_core.models.policy import Policy
from rpa_core.models.prefill import Prefill
from tests.core.models.test_flash import network
from tests.core.models.test_policy import PROMPT, REPLIES, loss_and_gradients, stock_logprobs
from tests.core.training.learners import LIMIT, by_length, make_learner, render
from tests.core.training.runs import TRAIN


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("replies", "with_graph"), [(REPLIES, True), ([[3], [4]], True), (REPLIES, False)])
def test_going_on_from_an_opening_gives_stock_transformers_loss_and_gradients(architecture, replies, with_graph):
    ours, stock = (network(architecture).requires_grad_() for _ in range(2))
    policy = Policy(ours, torch.float32)
    with torch.set_grad_enabled(with_graph):
        prefill = policy.prefill(PROMPT)
    ((logprobs, _),) = policy.read_groups([(PROMPT, replies)], 0.7, prefill)
    expected = loss_and_gradients(stock, stock_logprobs(stock, PROMPT, replies, 0.7))
    torch.testing.assert_close(loss_and_gradients(ours, logprobs), expected, atol=1e-4, rtol=1e-4)


def test_a_step_passes_over_its_first_prompt_once_for_the_policy_and_once_for_the_reference():
    learner, fed = make_learner("grpo"), []
    learner.policy.network.get_input_embeddings().register_forward_pre_hook(lambda _, given: fed.append(given[0]))
    learner.learn(learner.collect(TRAIN[:1], by_length(1), 0).groups)
    beginning = list(render(TRAIN[0], "policy")[: LIMIT + 1])
    assert sum(tokens[0, : len(beginning)].tolist() == beginning for tokens in fed) == 2


@pytest.mark.parametrize("first_kept", [0, 1])
def test_no_opening_outlives_its_step_whether_it_was_used_or_not(first_kept):
    def prefills():
        return sum(type(one) is Prefill for one in gc.get_objects())

    learner = make_learner("grpo", passes=2)
    gc.collect()
    before = prefills()
    learner.learn(learner.collect(TRAIN[:2], by_length(1), 0).groups[first_kept:])
    assert prefills() == before


def test_equal_rewards_leave_the_weights_as_they_were():
    learner = make_learner("grpo", updates=2, passes=2)
    before = learner.weights.snapshot()
    learner.learn(learner.collect(TRAIN[:2], by_length(0), 0).groups)
    torch.testing.assert_close(learner.weights.snapshot(), before, atol=0, rtol=0)


@pytest.mark.parametrize("change", ["prompt", "in place", "swapped"])
def test_an_opening_is_passed_over_for_another_prompt_or_other_weights(change):
    policy = Policy(network("llama"), torch.float32)
    prefill = policy.prefill([7, *PROMPT[1:]] if change == "prompt" else PROMPT)
    weight = next(weight for name, weight in policy.network.named_parameters() if "v_proj.lora_B" in name)
    if change == "in place":
        weight.detach().mul_(3)
    elif change == "swapped":
        weight.data = weight.data * 3
    ((logprobs, _),) = policy.read_groups([(PROMPT, REPLIES)], prefill=prefill)
    assert torch.equal(logprobs, policy.logprobs(PROMPT, REPLIES))
    requests = [Request(tuple(PROMPT), 2, 0, prefill=given) for given in (prefill, None)]
    with_it, without = (LocalSampler(policy).sample([one], Sampling(4, frozenset())) for one in requests)
    assert with_it == without
