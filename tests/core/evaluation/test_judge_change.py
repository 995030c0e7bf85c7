import numpy as np
import pytest

from rpa_core.evaluation.stats.judge_change import rated_alike, rating_change, served_change
from rpa_core.judges.judge import Case
from rpa_core.types.rollouts import Verdict

CASES = 48


def rounds(seed, noise, shift=0.0):
    """A judge on a scale of five, whose first round is `shift` points higher."""
    random = np.random.default_rng(seed)
    true = random.uniform(1, 5, (CASES, 1)) + np.array([shift, 0, 0])
    return (np.clip(np.round(true + random.normal(0, noise, (CASES, 3))), 1, 5) - 1) / 4


def test_a_judges_own_noise_is_no_change():
    assert [change for seed in range(20) if (change := rating_change(rounds(seed, noise=1.0)))] == []


@pytest.mark.parametrize("shift", [-1.0, 1.0])
def test_a_point_more_or_less_is_noticed_through_the_noise(shift):
    assert "mean rating of 48 fixed cases moved" in rating_change(rounds(0, noise=0.5, shift=shift))


def test_other_verdicts_with_the_same_mean_are_noticed():
    scores = rounds(0, noise=0)
    scores[:, 0] = scores[::-1, 0].copy()
    assert "where 0% is noise" in rating_change(scores)


def test_a_steady_judge_may_change_a_few_verdicts_and_its_last_digits():
    scores = np.full((CASES, 3), 0.5)
    scores[:, 0] += 0.004
    assert rating_change(scores) is None
    scores[:, 0] = [1.0] * 6 + [0.5] * 42
    assert rating_change(scores) is None, "(1/3)^6 is above 0.001"
    scores[:8, 0] = 1.0
    assert "moved by 8% of the scale" in rating_change(scores)


def test_a_failed_verdict_is_left_out_and_names_no_model():
    cases = [Case("c", "", 1, 5, None, ""), Case("c", "", 0, 1, None, "")]
    earlier, later = [Verdict(2, served_by="m-1"), Verdict(1)], [Verdict(5, served_by="m-1"), Verdict(None, "", "m-2")]
    assert rated_alike(cases, earlier, later).tolist() == [[0.25, 1.0]]
    assert served_change(earlier, later) is None
    assert served_change(earlier, [Verdict(2, served_by="m-2")]) == "its server named the model m-1, and now names m-2"
