"""Examples worked out by hand, and what every method must do with rewards that are missing."""

import math

import pytest
import torch

from rpa_core.algorithms.oar import reshaped
from rpa_core.algorithms.ppo import clipped_value_loss, gae
from rpa_core.algorithms.registry import METHODS
from rpa_core.types.rollouts import Reward
from tests.core.algorithms.groups import STYLE, TASK, advantages, group, method, trace

Z = math.sqrt(0.5)  # the z-score of either of two different values
BOTH = (TASK, STYLE)


def near(expected):
    return pytest.approx(expected, abs=1e-4)


def learned_from(name, *drawn):
    """Through `collect`, where ReMax takes a group's last reply for the greedy one."""
    built = method(name, **({"resamples": 0} if name == "dapo" else {}))
    return advantages(built, *built.collect([], lambda *_: list(drawn)))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("judged", [[0.8, None, 0.8, 0.8], [None] * 4, [None, 0.8, None, None]])
def test_unscored_rewards_are_not_zeros(name, judged):
    assert max(map(abs, learned_from(name, group([(score, 0.35) for score in judged], BOTH)))) < 1e-9


@pytest.mark.parametrize("name", METHODS)
def test_an_unscored_rollout_gets_nothing_and_changes_no_other(name):
    scored = [(1, 0.9), (0, 0.1), (0.3, 0.2)]
    unscored, *others = learned_from(name, group([(None, 50), *scored], BOTH))
    assert unscored == 0 and others == near(learned_from(name, group(scored, BOTH))) and others[0] > 0


@pytest.mark.parametrize("name", METHODS)
def test_a_prompt_to_which_no_reward_applies_teaches_nothing(name):
    scored = group([(1, 0.9), (0, 0.1), (0.3, 0.2)], BOTH)
    alone = learned_from(name, scored)
    assert learned_from(name, scored, group([(), (), ()], ())) == near(alone + [0] * len(alone))


@pytest.mark.parametrize("name", ["reinforce_pp", "ppo"])
def test_a_reward_that_does_not_apply_puts_no_prompt_below_the_steps_baseline(name):
    values = learned_from(name, group([(1, 0.9), (0, 0.9)], BOTH), group([1, 0]))
    assert values == near([math.sqrt(0.75), -math.sqrt(0.75)] * 2)


def test_remax_teaches_nothing_without_its_baseline():
    assert learned_from("remax", group([1, 0, None]), group([1, 0, 0.25])) == near([0, 0, 0.75, -0.25])


def test_gdpo_lets_a_narrow_reward_count_and_keeps_the_weights():
    rewards = (Reward("wide", 1, "task"), Reward("narrow", 2, "task"))
    assert advantages(method("gdpo", rewards), group([(1, 0.10), (0, 0.11)], rewards)) == near([-Z, Z])


def test_character_r1_scales_task_rewards_by_the_characters_history_too():
    rewards = (Reward("wide", 1, "task"), Reward("narrow", 1, "style"))
    built = method("character_r1", rewards, history_decay=0.5)
    for _ in range(20):
        built.advantages([group([(0, 0.0), (1, 0.1)], rewards)])
    contest = [(0.2, 0.0), (0.0, 0.1)]
    assert advantages(built, group(contest, rewards), group(contest, rewards, "b")) == near([-Z, Z, Z, -Z])


def test_rloo_sums_the_kl_over_a_reply():
    seen = trace(group([0]), [[-1.0, -1.0, 0.0]], [[-3.0, -3.0, 0.0]], mask=[[1, 1, 0]])
    losses = method("rloo", kl=0.1).token_losses(seen.old, torch.zeros(1, 1), seen)
    assert float(losses[seen.mask].mean()) == near(0.1 * 2 * (math.exp(-2) + 1))


def test_dapo_samples_equal_groups_anew_a_bounded_number_of_times():
    answers = {"varied": [[0, 1]], "late": [[1, 1], [None, 1], [0, 1]], "never": [[0, 0]] * 4}
    asked = []

    def draw(prompts, origins):
        asked.append(list(prompts))
        return [group(answers[prompt].pop(0)) for prompt in prompts]

    dapo = method("dapo")
    groups = dapo.collect(list(answers), draw)
    assert asked == [["varied", "late", "never"], ["late", "never"], ["late", "never"], ["never"]]
    assert advantages(dapo, *groups) == near([-Z, Z, -Z, Z, 0, 0])
    assert dapo.observe([trace(groups[0], [[0.0]] * 2)])["resampled_share"] == near(2 / 3)


def test_dapos_penalty_grows_over_the_last_fifth_of_the_limit():
    # The penalties are 0, 0, 0.5 and 1, which leave 0, 0, 0 and 0.5.
    long = group([0, 0, 0.5, 1.5], lengths=[1, 80, 90, 100])
    assert advantages(method("dapo", limit=100), long) == near([-0.5, -0.5, -0.5, 1.5])


def test_gae_decays_the_differences_and_steps_over_tokens_that_are_not_trained():
    values, mask = torch.tensor([[0.2, 9.0, 0.5, 0.9, 9.0]])[..., None], torch.tensor([[1, 0, 1, 1, 0]]).bool()
    estimates = gae(values, torch.tensor([[1.0]]), mask, 0.5)
    assert estimates.flatten().tolist() == near([0.3 + 0.5 * 0.45, 0, 0.4 + 0.5 * 0.1, 0.1, 0])


def test_the_value_loss_gains_nothing_from_moving_past_the_clip():
    losses = clipped_value_loss(torch.tensor([0.1, 0.9, -1.0]), torch.zeros(3), torch.ones(3), 0.2)
    assert losses.tolist() == near([0.5 * 0.9**2, 0.5 * 0.8**2, 0.5 * 2**2])


@pytest.mark.parametrize(("judged", "logged"), [([1, None], {"value_loss": 0.5}), ([None, None], {})])
def test_the_logged_value_loss_leaves_unscored_rollouts_out(judged, logged):
    ppo, scores = method("ppo"), group(judged)
    seen = trace(scores, [[-1.0]] * 2)
    ppo.advantages([scores])
    ppo.part_losses(torch.zeros(2, 1, 4), seen)
    assert ppo.observe([seen]) == logged


def test_oar_holds_back_tokens_below_the_quantile_and_boosts_the_rest():
    # x is 0, 0.2, 0.4, 0.6, 0.7 and 1, so q is 0.4.
    influence = (3 * torch.tensor([0.4, 0.0, 1.0, 0.2, 0.7, 0.6], dtype=torch.float64) + 1).expm1()
    raw = torch.tensor([1, 0.1, 3, 0.5, 2, 1 + 2 / 3])
    assert reshaped(influence, 0.4, 2).tolist() == near((raw / raw.mean()).tolist())


@pytest.mark.parametrize(
    ("influence", "raw"),
    [([0.3], [1]), ([0.0] * 3, [1] * 3), ([0, 0, 0, 1], [1, 1, 1, 3]), ([0, 1, 1, 1], [0.1, 1, 1, 1])],
)
def test_oar_weights_with_ties(influence, raw):
    assert reshaped(torch.tensor(influence), 0.4, 2).tolist() == near([weight * len(raw) / sum(raw) for weight in raw])
