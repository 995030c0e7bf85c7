from itertools import combinations, permutations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score

from rpa_core.arcane.candidates import best_of, gain_per_doubling, ndcg, precision, swapped_pairs, utility_gap
from rpa_core.evaluation.stats.paired import signed_rank_test
from rpa_core.rubrics.scoring import places, ranked

TENTHS = st.integers(0, 10).map(lambda tenths: tenths / 10)
OFTEN_TIED = st.sampled_from([0.0, 0.25, 0.5, 1.0])


def pools(most):
    """Proxy scores and gold ones."""
    pairs = st.lists(st.tuples(OFTEN_TIED | TENTHS, OFTEN_TIED | TENTHS), min_size=2, max_size=most)
    return pairs.map(lambda pairs: tuple(zip(*pairs, strict=True)))


def allowed_orders(proxy):
    orders = permutations(range(len(proxy)))
    return [order for order in orders if [proxy[one] for one in order] == sorted(proxy, reverse=True)]


@given(pools(9))
def test_best_of_n_is_the_mean_over_every_subset_with_ties_drawn_by_lot(pool):
    proxy, gold = pool
    for size in range(1, len(gold) + 1):
        picks = (
            fmean(gold[one] for one in subset if proxy[one] == max(proxy[other] for other in subset))
            for subset in combinations(range(len(gold)), size)
        )
        assert best_of(proxy, gold, size) == pytest.approx(fmean(picks))


def test_a_worked_example():
    proxy, gold = [0.9, 0.5, 0.5, 0.1], [0.6, 1.0, 0.2, 0.0]
    assert [best_of(proxy, gold, size) for size in (1, 2, 4)] == pytest.approx([0.45, 0.6, 0.6])
    assert gain_per_doubling(proxy, gold) == pytest.approx(0.075)
    assert (precision(proxy, gold, 1), precision(proxy, gold, 2)) == (0, 0.75)
    assert swapped_pairs(proxy, gold) == pytest.approx(1.5 / 6)
    assert utility_gap(proxy, gold) == pytest.approx(0.3)


@given(pools(8).filter(lambda pool: len(set(pool[1])) > 1), st.integers(1, 8))
def test_ndcg_is_scikit_learns(pool, k):
    proxy, gold = pool
    assert ndcg(proxy, gold, k) == pytest.approx(ndcg_score([gold], [proxy], k=k))


@given(pools(6).filter(lambda pool: len(set(pool[1])) > 1), st.integers(1, 2))
def test_precision_and_swaps_are_means_over_the_orders_that_ties_allow(pool, k):
    proxy, gold = pool
    orders = [[gold[one] for one in order] for order in allowed_orders(proxy)]
    hits = (fmean(sum(other > value for other in gold) < k for value in order[:k]) for order in orders)
    swaps = (fmean(one < later for one, later in combinations(order, 2) if one != later) for order in orders)
    assert precision(proxy, gold, k) == pytest.approx(fmean(hits))
    assert swapped_pairs(proxy, gold) == pytest.approx(fmean(swaps))


@pytest.mark.parametrize("value", [0.0, 0.4])
def test_candidates_of_one_gold_score_say_nothing_about_a_ranking(value):
    proxy, gold = [0.1, 0.9], [value, value]
    assert (ndcg(proxy, gold, 2), precision(proxy, gold, 1), swapped_pairs(proxy, gold)) == (None, None, None)


def test_sums_that_differ_by_rounding_are_tied_and_no_score_comes_last():
    scores = [None, 0.3, 0.1 + 0.2, 0.0, 0.7]
    assert (ranked(scores), places(scores)) == ([4, 1, 2, 3, 0], [5, 2, 2, 4, 1])
    assert best_of([0.3, 0.1 + 0.2], [0, 1], 2) == 0.5


@given(st.lists(st.integers(-300, 300).filter(bool), min_size=1, max_size=44, unique_by=abs))
def test_wilcoxon_is_scipys_exact_test(differences):
    expected = stats.wilcoxon(differences, alternative="greater", method="exact")
    found = signed_rank_test([one / 300 for one in differences])
    assert (found.statistic, found.p) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("differences", [[1, 1, -1, 2, 0, 3, -2], [0, 0, 2, 2, 2], [-1, -1, 0, 3, 3, -3, 1, 2]])
def test_wilcoxon_with_ties_and_zeros_is_scipys_test_over_every_change_of_sign(differences):
    expected = stats.wilcoxon(differences, alternative="greater", method=stats.PermutationMethod())
    found = signed_rank_test([(0.3 + one / 10) - 0.3 for one in differences])
    assert (found.statistic, found.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert found.ties == differences.count(0)


def test_two_tasks_cannot_be_significant_and_no_difference_has_no_p():
    two = signed_rank_test([0.5, 0.9])
    assert (two.wins, two.p, two.smallest_p) == (2, 0.25, 0.25)
    assert signed_rank_test([0.0, 0.3 - (0.1 + 0.2)]).p is None
