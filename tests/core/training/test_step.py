from statistics import fmean

import pytest
import torch

from rpa_core.algorithms.registry import METHODS
from rpa_core.training.rl.journal import reward_metrics
from rpa_core.types.errors import UserError
from tests.core.training.learners import LIMIT, by_length, by_liked_tokens, make_learner, render, task
from tests.core.training.runs import TRAIN


def gain(learner, goal, metric="reward", steps=8):
    """Of the last three steps over the first."""
    curve = []
    for step in range(steps):
        batch = learner.collect(TRAIN[2:4] * 2, goal, step)
        learner.learn(batch.groups)
        curve.append(reward_metrics(batch.first_draw)[metric])
    return fmean(curve[-3:]) - curve[0]


@pytest.mark.parametrize("name", METHODS)
def test_every_method_raises_a_reward_and_not_with_its_advantages_sign_flipped(name, monkeypatch):
    learner, flipped = make_learner(name), make_learner(name)
    advantages = flipped.method.advantages
    monkeypatch.setattr(flipped.method, "advantages", lambda groups: [-values for values in advantages(groups)])
    goal = by_liked_tokens(learner.policy.network)
    # Rounding alone moves a gain by 0.1, as soon as it changes one sampled token.
    assert gain(learner, goal) > 0.1 and gain(flipped, goal, steps=4) < 0


@pytest.mark.parametrize(("sign", "share_prompt"), [(-1, True), (-1, False), (1, True)])
def test_a_reward_on_length_moves_the_length_its_way(sign, share_prompt):
    assert sign * gain(make_learner("grpo", share_prompt), by_length(sign), "reply_tokens") > 1


@pytest.mark.parametrize("name", ["grpo", "crpo", "remax", "moa", "moa_ppo", "oar_p"])
def test_a_whole_step_has_the_plain_paths_loss_and_gradients(name):
    results = []
    for share_prompt in (True, False):
        learner = make_learner(name, share_prompt, learning_rate=1e-3, updates=2)
        lesson = learner.learn(learner.collect(TRAIN[1:5], by_length(-1, guide=(7, 8, 9)), 0).groups)
        averages = [state["exp_avg"] for state in learner.optimizer.state_dict()["state"].values()]
        results.append((lesson.metrics, lesson.advantages, averages))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ["moa_ppo", "oar_g", "oar_p"])
def test_methods_that_read_the_policy_run_in_bfloat16_with_gradient_checkpointing(name):
    learner = make_learner(name, dtype=torch.bfloat16, gradient_checkpointing=True)
    assert learner.learn(learner.collect(TRAIN[:1], by_length(-1), 0).groups).metrics["grad_norm"] > 0


@pytest.mark.parametrize(("updates", "passes", "clips"), [(1, 1, False), (2, 1, True), (1, 2, True)])
def test_clipping_acts_only_with_several_updates_a_batch(updates, passes, clips):
    learner = make_learner("grpo", learning_rate=0.05, updates=updates, passes=passes)
    lesson = learner.learn(learner.collect(TRAIN[:4], by_length(-1), 0).groups)
    assert (lesson.metrics["clip_share"] > 0) == clips
    assert {int(state["step"]) for state in learner.optimizer.state_dict()["state"].values()} == {updates * passes}


def test_the_anchor_is_sampled_without_the_character_and_trained_with_it():
    learner = make_learner("crpo")
    (sampled,) = learner.collect(TRAIN[:1], by_length(-1), 0).groups
    anchor = sampled.rollouts[-1]
    assert anchor.origin == "anchor" and sampled.prompt_tokens == render(TRAIN[0], "policy")
    assert anchor.logprobs == pytest.approx(learner.policy.logprobs((1, 2, 3), [anchor.tokens])[0].tolist(), abs=1e-4)


def test_remaxs_baseline_is_the_greedy_reply_and_is_not_trained_on():
    learner = make_learner("remax")
    batch = learner.collect(TRAIN[:1], by_length(1), 0)
    prompt, stop = torch.tensor([render(TRAIN[0], "policy")]), sorted(learner.settings.sampling.stop_tokens)
    written = learner.policy.network.generate(prompt, do_sample=False, max_new_tokens=LIMIT, eos_token_id=stop)
    assert list(batch.first_draw[0].rollouts[-1].tokens) == written[0, prompt.shape[1] :].tolist()
    assert [rollout.origin for rollout in batch.groups[0].rollouts] == ["policy"] * 8
    assert len({rollout.tokens for rollout in batch.groups[0].rollouts}) > 4


def test_a_replayed_rollout_comes_from_the_weights_that_rl_began_with():
    learner, start = make_learner("moa_ppo"), make_learner("grpo").policy
    learner.learn(learner.collect(TRAIN[:4], by_length(1), 0).groups)
    (sampled,) = learner.collect(TRAIN[:1], by_length(1), 1).groups
    for rollout in sampled.rollouts:
        at_start = start.logprobs(sampled.prompt_tokens, [rollout.tokens])[0].tolist()
        assert (rollout.logprobs == pytest.approx(at_start, abs=1e-4)) == (rollout.origin == "replay")
    assert sampled.rollouts[-1].origin == "replay"


def test_a_prompt_without_a_guide_gets_one_more_reply_of_the_policy():
    for guide, last in (((7, 8), "teacher"), (None, "policy")):
        (sampled,) = make_learner("moa").collect(TRAIN[:1], by_length(1, guide), 0).groups
        assert [rollout.origin for rollout in sampled.rollouts] == ["policy"] * 7 + [last]


@pytest.mark.parametrize("name", ["moa", "crpo", "remax"])
def test_guidance_teaches_a_reply_that_the_policy_would_never_find(name):
    learner, guide = make_learner(name, options={"guidance": True}), (7, 8, 9)
    prompt, goal = render(TRAIN[0], "policy"), task(lambda tokens: (float(tokens == guide), 0.0), guide)
    before = learner.policy.logprobs(prompt, [guide]).sum()
    for step in range(3):
        learner.learn(learner.collect(TRAIN[:1], goal, step).groups)
    assert learner.policy.logprobs(prompt, [guide]).sum() > before + 2


def test_dapo_logs_the_first_draw_and_learns_from_the_last():
    calls = []

    def equal_at_first(tokens):
        calls.append(tokens)
        return (0.0 if len(calls) <= 8 else len(calls), 0.0)

    batch = make_learner("dapo").collect(TRAIN[:1], task(equal_at_first), 0)
    assert reward_metrics(batch.first_draw)["reward"] == 0 and reward_metrics(batch.groups)["reward"] == 12.5
    assert calls[:8] != calls[8:]


def test_a_critic_learns_each_reward_and_leaves_the_policy_alone():
    learner = make_learner("moa_ppo", options={"critic_learning_rate": 0.02})
    before, constant = learner.weights.snapshot(), task(lambda tokens: (0.6, 0.2))
    learner.method.advantages = lambda groups, real=learner.method.advantages: [0 * a for a in real(groups)]
    losses = [
        learner.learn(learner.collect(TRAIN[:2], constant, step).groups).metrics["value_loss"] for step in range(12)
    ]
    assert losses[0] == pytest.approx(0.5 * (0.6**2 + 0.2**2) / 2) and losses[-1] < losses[0] / 5
    torch.testing.assert_close(learner.weights.snapshot(), before, atol=0, rtol=0)


def test_the_sampler_gap_shows_stale_weights():
    learner = make_learner("grpo")
    groups = learner.collect(TRAIN[:2], by_length(-1), 0).groups
    assert learner.learn(groups).metrics["sampler_gap"] < 1e-4 < 1e-2 < learner.learn(groups).metrics["sampler_gap"]


def test_a_loss_that_is_not_finite_changes_no_weight(monkeypatch):
    learner = make_learner("grpo")
    before = learner.weights.snapshot()
    monkeypatch.setattr(learner.method, "reweight", lambda advantages, trace: advantages / 0)
    with pytest.raises(UserError, match="not finite"):
        learner.learn(learner.collect(TRAIN[:1], by_length(-1), 0).groups)
    torch.testing.assert_close(learner.weights.snapshot(), before, atol=0, rtol=0)
