"""Detecting judge drift: whether it still rates a fixed sample as it did, allowing for its own noise."""

from collections.abc import Sequence

import numpy as np

from rpa_core.judges.judge import Case
from rpa_core.types.rollouts import Verdict

ALPHA = 0.001
"""For each of two tests. They run every night, so at 0.05 there would be a false alarm every ten days."""
LEAST_CHANGE = 0.02
"""Of the scale. A local judge's arithmetic differs a little between machines, and the same way on every case."""
DRAWS = 20_000


def served_change(earlier: Sequence[Verdict], later: Sequence[Verdict]) -> str | None:
    before, after = (
        {verdict.served_by for verdict in verdicts if verdict.score is not None} - {""} for verdicts in (earlier, later)
    )
    if before and after - before:
        return f"its server named the model {', '.join(sorted(before))}, and now names {', '.join(sorted(after))}"
    return None


def rated_alike(cases: Sequence[Case], *rounds: Sequence[Verdict]) -> np.ndarray:
    """Scores [cases, rounds], as shares of each case's scale, for the cases that have a score in every round."""
    rows = [
        [(verdict.score - case.low) / (case.high - case.low) for verdict in verdicts if verdict.score is not None]
        for case, *verdicts in zip(cases, *rounds, strict=True)
    ]
    return np.array([row for row in rows if len(row) == len(rounds)]).reshape(-1, len(rounds))


def rating_change(scores: np.ndarray) -> str | None:
    """How the first of three rounds, [cases, 3], stands apart from the other two, if it does by more than chance.

    An unchanged judge's three ratings of a case could have come in any order. So each figure is set against what it
    would be had any of the three been the first: a permutation test, which assumes nothing of the judge's noise.
    """
    if not len(scores):
        return None
    second, third = np.roll(scores, 1, axis=1), np.roll(scores, 2, axis=1)
    shift = scores - (second + third) / 2
    distance = (abs(scores - second) + abs(scores - third)) / 2
    excess = distance - abs(second - third)
    first = np.random.default_rng(0).integers(3, size=(DRAWS, len(scores)))
    cases = np.arange(len(scores))

    def stands_out(observed: float, by_chance: np.ndarray) -> bool:
        return observed >= LEAST_CHANGE and (1 + (by_chance >= observed - 1e-9).sum()) / (1 + DRAWS) <= ALPHA

    moved = abs(shift[:, 0].mean())
    if stands_out(moved, abs(shift[cases, first].mean(axis=1))):
        return f"its mean rating of {len(scores)} fixed cases moved by {moved:.0%} of the scale"
    if stands_out(excess[:, 0].mean(), excess[cases, first].mean(axis=1)):
        apart, own = distance[:, 0].mean(), abs(second - third)[:, 0].mean()
        return f"its ratings of {len(scores)} fixed cases differ by {apart:.0%} of the scale, where {own:.0%} is noise"
    return None
