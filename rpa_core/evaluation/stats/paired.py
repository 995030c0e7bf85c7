"""Tests of paired differences: corrected confidence intervals, power, McNemar's and Wilcoxon's."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from rpa_core.types.rows import Better

Outcome = Literal["better", "worse", "higher", "lower", "cannot tell", "not comparable"]
"""`higher` and `lower` are for a metric that has no good direction."""
ClaimScope = Literal["weights", "method"]
"""What a verdict is about: the very weights that were scored, or the way in which they were trained."""
ALPHA, POWER = 0.05, 0.8
SEEDS_FOR_A_METHOD = 3
FEW_CLUSTERS = 10
FEW_DIFFERING = 10


@dataclass(frozen=True)
class PairedSummary:
    """Summary statistics of paired differences: one model's scores − another's."""

    mean: float
    variance: float
    """Of the mean."""
    freedom: float
    flat: bool
    """Whether the variance is none, rounding aside."""
    items: int
    differing: int
    """The items whose two scores are not equal."""
    largest: float
    """The largest difference on one item, without its sign."""
    widest: float | None = None
    """The largest difference that the metric's scale allows, if it has two ends."""
    seeds: int = 1
    seed_variance: float = 0.0
    """The part of `variance` that lies between seeds."""


@dataclass(frozen=True)
class Bounds:
    """A confidence interval, and the minimum detectable effect."""

    low: float
    high: float
    detectable: float
    """The smallest true difference that is detected with 80% power."""


def corrected_bounds(paired: PairedSummary, comparisons: int) -> Bounds | None:
    """The Bonferroni-corrected 95% confidence interval of a mean difference. None with nothing to go on."""
    from scipy.special import stdtrit

    if paired.freedom < 1 or not paired.differing:
        return None
    variance, freedom = paired.variance, paired.items - 1 if paired.flat else paired.freedom
    if paired.flat or paired.differing < min(FEW_DIFFERING, paired.items):
        # Few differences, or equal ones, understate the spread. So one more item is allowed for, as Agresti and Min do.
        variance += (paired.largest / paired.items) ** 2
    parts = [(variance**0.5, freedom, comparisons)]
    if paired.seeds > 1:
        # Satterthwaite's rule alone is too narrow for few seeds, so the margin is at least that of the seeds' own t.
        # A verdict about weights claims nothing of other seeds, so this margin then needs no correction.
        claims = comparisons if paired.seeds >= SEEDS_FOR_A_METHOD else 1
        parts.append((paired.seed_variance**0.5, paired.seeds - 1, claims))
    margin = detectable = 0.0
    for error, degrees, count in parts:
        quantile = float(stdtrit(degrees, 1 - ALPHA / (2 * count)))
        margin, detectable = (
            max(margin, quantile * error),
            max(detectable, _detectable_errors(degrees, quantile) * error),
        )
    widest = math.inf if paired.widest is None else max(paired.widest, abs(paired.mean))
    low, high = max(paired.mean - margin, -widest), min(paired.mean + margin, widest)
    return Bounds(low, high, detectable)


def bounds_with_missing(scored: PairedSummary, filled: Sequence[PairedSummary], comparisons: int) -> Bounds | None:
    """The span of the scored items' confidence interval, and those with missing items `filled` against either model."""
    own = [(one.mean, corrected_bounds(one, comparisons)) for one in (scored, *filled)]
    found = [(mean, bounds) for mean, bounds in own if bounds]
    if not found:
        return None
    ends = [*(mean for mean, _ in own), *(end for _, bounds in found for end in (bounds.low, bounds.high))]
    return Bounds(min(ends), max(ends), max(bounds.detectable + abs(mean - scored.mean) for mean, bounds in found))


def clearly_more(only_first: int, only_second: int, tests: int) -> bool:
    """McNemar's exact test, one-sided and Bonferroni-corrected, from the two counts of discordant items."""
    from scipy.special import bdtr

    return bool(only_first and bdtr(only_second, only_first + only_second, 0.5) <= ALPHA / tests)


def outcome_of(bounds: Bounds | None, better: Better) -> Outcome:
    if bounds is None or bounds.low <= 0 <= bounds.high:
        return "cannot tell"
    direction: Outcome = "higher" if bounds.low > 0 else "lower"
    if better == "neither":
        return direction
    return "better" if direction == better else "worse"


@dataclass(frozen=True)
class SignedRanks:
    """The result of Wilcoxon's signed-rank test."""

    wins: int
    losses: int
    ties: int
    """Differences of zero, which the test leaves out."""
    statistic: float
    """W+, the sum of the positive differences' ranks."""
    p: float | None
    """The chance of a W+ as large, were each sign a coin's toss. None where nothing differs."""

    @property
    def smallest_p(self) -> float:
        """What p would be if every difference were positive."""
        return 0.5 ** (self.wins + self.losses)


def signed_rank_test(differences: Sequence[float]) -> SignedRanks:
    """Wilcoxon's exact signed-rank test, one-sided, of whether the differences lie above zero."""
    import numpy as np

    # Rounded, because 0.3 - 0.2 and 0.2 - 0.1 must share a rank.
    differing = [rounded for difference in differences if (rounded := round(difference, 9))]
    sizes = sorted(map(abs, differing))
    # Twice each mean rank, which is a whole number.
    ranks = [bisect_left(sizes, abs(one)) + bisect_right(sizes, abs(one)) + 1 for one in differing]
    positive = [rank for rank, one in zip(ranks, differing, strict=True) if one > 0]
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    p = min(float(chances[sum(positive) :].sum()), 1.0) if ranks else None
    return SignedRanks(len(positive), len(ranks) - len(positive), len(differences) - len(ranks), sum(positive) / 2, p)


@cache
def _detectable_errors(freedom: float, quantile: float) -> float:
    """The effect, in standard errors, at which t passes `quantile` with 80% power."""
    import numpy as np
    from scipy.optimize import brentq
    from scipy.special import chdtri, ndtr

    # The noncentral t, as a mean over the error's estimates: scipy's inverse can stall at 1 degree of freedom.
    margins = quantile * np.sqrt(chdtri(freedom, np.linspace(0.0005, 0.9995, 1000)) / freedom)
    return float(brentq(lambda errors: ndtr(errors - margins).mean() - POWER, 0, margins.max() + 1))
