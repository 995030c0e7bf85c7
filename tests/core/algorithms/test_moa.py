"""MOA's parts, against examples worked out by hand and against brute force."""

import math
from itertools import combinations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rpa_core.algorithms.moa import Trends, dominated, largest_consistent
from rpa_core.types.rollouts import Reward
from tests.core.algorithms.groups import STYLE, TASK, advantages, group, method, trace

BOTH = (TASK, STYLE)
Z = math.sqrt(0.5)
# Few values, so that most groups have ties.
POINTS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=8)


def near(expected):
    return pytest.approx(expected, abs=1e-4)


def after_flat_steps(name="moa", rewards=BOTH, **options):
    """Both rewards have had the mean 0.5 for two steps."""
    moa = method(name, rewards, **{"guidance": False, "replay": False} | options)
    for _ in range(2):
        moa.advantages([group([(0, 0), (1, 1)], rewards)])
    return moa


def observed(moa, scores):
    values = advantages(moa, scores)
    return values, moa.observe([trace(scores, [[-1.0]] * len(scores.rollouts))])


@settings(max_examples=300)
@given(POINTS)
def test_conflict_elimination_agrees_with_brute_force(points):
    def consistent(members):
        return all(
            (points[a][0] - points[b][0]) * (points[a][1] - points[b][1]) >= 0 for a, b in combinations(members, 2)
        )

    def worth(members):
        return len(members), sum(points[member][1] for member in members)

    subsets = (members for size in range(len(points) + 1) for members in combinations(range(len(points)), size))
    kept = largest_consistent([pivot for pivot, _ in points], [total for _, total in points])
    assert consistent(kept) and len(set(kept)) == len(kept)
    assert worth(kept) == max(map(worth, filter(consistent, subsets)))


@given(POINTS, st.randoms(use_true_random=False))
def test_the_order_of_the_replies_decides_nothing(points, random):
    def kept(points):
        return sorted(points[index] for index in largest_consistent([p for p, _ in points], [t for _, t in points]))

    assert kept(points) == kept(random.sample(points, len(points)))


def test_a_judge_of_zero_or_one_eliminates_no_reply_by_its_ties():
    assert largest_consistent([0] * 8 + [1] * 8, range(16)) == list(range(16))


def test_the_residual_is_from_the_line_through_the_window_before_this_step():
    trends = Trends(window=3)
    residuals = [trends.advance({"a": mean}) for mean in (9.0, 0.1, 0.2, 0.3, 0.45)]
    assert residuals[:2] == [{}, {}] and residuals[4] == near({"a": 0.05})


def test_a_step_without_a_reward_leaves_a_gap_in_its_line():
    trends = Trends(window=10)
    assert [trends.advance(means) for means in ({"a": 0.1}, {"a": 0.2}, {}, {"a": 0.4})][-1] == near({"a": 0})


def test_the_first_two_steps_have_equal_weights_and_eliminate_nothing():
    moa = method("moa", guidance=False)
    for _ in range(2):
        values, metrics = observed(moa, group([(1, 0), (0.9, 0.9)], BOTH))
        assert values == near([-Z, Z])
        assert metrics == {"weight/task": 0.5, "weight/style": 0.5, "eliminated_share": 0}


def test_the_reward_that_beats_its_trend_is_the_pivot_and_weighs_most():
    # The means are 0.6 and 0.5, so the residuals are 0.1 and 0. With equal weights the second reply would win.
    values, metrics = observed(after_flat_steps(), group([(0.8, 0.2), (0.4, 0.8)], BOTH))
    assert metrics["weight/task"] == near(math.e / (math.e + 1)) and values == near([Z, -Z])
    assert (metrics["pivot/task"], metrics["pivot/style"]) == (1, 0)


def test_an_eliminated_reply_gets_zero_and_still_counts_in_the_groups_statistics():
    # The task is the pivot. The last reply is the best on it, and the second worst on the sum.
    scores = group([(0.5, 0.0), (0.6, 0.6), (0.7, 0.7), (0.8, 0.0)], BOTH)
    whole = advantages(after_flat_steps(dynamic_weights=False, conflict_elimination=False), scores)
    values, metrics = observed(after_flat_steps(dynamic_weights=False), scores)
    assert whole == near(advantages(method("grpo"), scores)) and whole[3] < 0
    assert values == near([*whole[:3], 0]) and metrics["eliminated_share"] == 0.25


def test_scores_that_differ_only_by_rounding_are_ties():
    # The task is the pivot, and 0.1 + 0.2 is a little more than 0.3.
    scores = group([(0.1 + 0.2, 0.0), (0.3, 0.2)], BOTH)
    assert advantages(after_flat_steps(), scores) == near([-Z, Z])
    scores = group([(0.1 + 0.2, 1), (0.3, 1), (0, 0), (0, 0)], BOTH)
    assert advantages(method("moa_ppo"), scores) == near([math.sqrt(0.75)] * 2 + [-math.sqrt(0.75)] * 2)


def test_where_the_pivot_does_not_apply_the_next_reward_stands_in():
    rewards = (*BOTH, Reward("third", 1, "task"))
    moa = method("moa", rewards, guidance=False, dynamic_weights=False)
    for _ in range(2):
        moa.advantages([group([(0, 0, 0), (0, 0, 0)], rewards)])
    without_pivot = group([(0.5, 0.0), (0.4, 0.3)], rewards[1:])
    assert advantages(moa, group([(1, 0, 0), (1, 0, 0)], rewards), without_pivot) == near([0, 0, 0, Z])


def test_the_studys_weights_are_the_prior_and_a_negative_one_stays_a_penalty():
    rewards = (Reward("good", 3, "task"), Reward("bad", -1, "task"))
    values, metrics = observed(after_flat_steps(rewards=rewards), group([(0.5, 0), (0.5, 1)], rewards))
    assert (metrics["weight/good"], metrics["weight/bad"]) == near((0.75, 0.25)) and values == near([Z, -Z])


def test_a_guide_is_in_the_groups_statistics_but_not_in_the_trends():
    scores = group([(0.5, 0.5), (1, 0.5)], BOTH, origins=["policy", "teacher"])
    values, metrics = observed(after_flat_steps(guidance=True), scores)
    assert values == near([-Z, Z]) and metrics["weight/task"] == near(0.5)


def test_dominance_needs_a_gain_and_no_loss():
    table = torch.tensor([[1, 0], [0, 1], [0, 1], [0, 0.5], [math.nan, math.nan]])
    assert dominated(table).tolist() == [False, False, False, True, False]


def test_a_dominated_reply_never_gets_a_positive_advantage():
    scores = group([(1, 1), (1, 0.9), (0, 0), (0, 0)], BOTH)
    free, gated = (advantages(method("moa_ppo", pareto=pareto), scores) for pareto in (False, True))
    assert free[1] > 0 > free[2] and gated == near([free[0], 0, *free[2:]])


def test_the_critic_has_a_head_for_each_reward():
    moa = method("moa_ppo", pareto=False)
    moa.critic.bias.data = torch.tensor([0.0, 0.5])
    # With the task alone, 1 is 1 above its head. With both, the mean is of 0 and -0.5.
    values = advantages(moa, group([1, 1]), group([(0, 0), (0, 0)], BOTH))
    assert values == near([math.sqrt(0.75)] * 2 + [-math.sqrt(0.75)] * 2)
    seen = trace(group([1, 1]), [[-1.0]] * 2)
    assert moa.part_losses(torch.zeros(2, 1, 4), seen).flatten().tolist() == near([0.5, 0.5])


def test_replay_is_weighed_by_the_length_normalised_and_truncated_ratio():
    scores = group([(1, 1)] * 4, BOTH, lengths=[2] * 4, origins=["policy", "replay", "replay", "teacher"])
    # Each token was sampled at -1.
    seen = trace(scores, [[-3.0, -3.0], [-1.0, -3.0], [-0.1, -0.1], [-3.0, -3.0]])
    moa = method("moa_ppo", replay_cap=2.0)
    moa.advantages([scores])
    assert moa.reweight(torch.ones(4, 1), seen).flatten().tolist() == near([1, math.exp(-1), 2, 1])
    assert moa.part_losses(torch.zeros(4, 2, 4), seen)[:, 0].tolist() == near([0.5, 0.5 * math.exp(-1), 1, 0])
