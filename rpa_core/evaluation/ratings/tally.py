"""Wins, ties and losses, and how far the raters agree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rpa_core.evaluation.ratings.pairs import SheetKey
from rpa_core.evaluation.ratings.sheets import Rating

RESULTS = ("win", "tie", "loss")


@dataclass(frozen=True)
class Tally:
    """One model's wins, ties and losses against one opponent. Each rater's rating of a pair counts once."""

    model: str
    opponent: str
    criterion: str
    pairs: int
    wins: int
    ties: int
    losses: int


@dataclass(frozen=True)
class RaterAgreement:
    criterion: str
    kappa: float | None
    pairs: int
    """Those that at least two raters rated."""


def _result(choice: str, secret: SheetKey) -> str:
    return "tie" if choice == "tie" else "win" if choice == secret.side else "loss"


def strict_result(rating: Rating, secret: SheetKey) -> str:
    """Win, tie or loss by the paper's D.2: a model wins only if it is better in both Knowledge and Style."""
    return _result(rating.knowledge, secret) if rating.knowledge == rating.style else "tie"


CRITERIA: dict[str, Callable[[Rating, SheetKey], str]] = {
    "both": strict_result,
    "knowledge": lambda rating, secret: _result(rating.knowledge, secret),
    "style": lambda rating, secret: _result(rating.style, secret),
}


def tallies(ratings: Sequence[Rating], key: Mapping[str, SheetKey]) -> list[Tally]:
    matches = defaultdict(list)
    for rating in ratings:
        matches[key[rating.pair].model, key[rating.pair].opponent].append(rating)
    found = []
    for (model, opponent), own in sorted(matches.items()):
        for criterion, result in CRITERIA.items():
            counts = Counter(result(rating, key[rating.pair]) for rating in own)
            pairs = len({rating.pair for rating in own})
            found.append(Tally(model, opponent, criterion, pairs, counts["win"], counts["tie"], counts["loss"]))
    return found


def agreements(ratings: Sequence[Rating], key: Mapping[str, SheetKey]) -> list[RaterAgreement]:
    """Fleiss' kappa by criterion, over win, tie and loss. Over A, tie and B, shuffled sides would inflate it."""
    found = []
    for criterion, result in CRITERIA.items():
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for rating in ratings:
            votes[rating.pair][result(rating, key[rating.pair])] += 1
        table = [[counts[name] for name in RESULTS] for counts in votes.values() if counts.total() > 1]
        found.append(RaterAgreement(criterion, fleiss_kappa(table), len(table)))
    return found


def fleiss_kappa(table: Iterable[Sequence[int]]) -> float | None:
    """Fleiss' kappa of raters' counts [subject][category]. None with no subject, or one category in use.

    Each subject needs two raters or more, and weighs the same however many it has.
    """
    rows = list(table)
    if sum(map(any, zip(*rows, strict=True))) < 2:
        return None
    observed = fmean(sum(n * (n - 1) for n in row) / (sum(row) * (sum(row) - 1)) for row in rows)
    shares = ([n / sum(row) for n in row] for row in rows)
    expected = sum(fmean(category) ** 2 for category in zip(*shares, strict=True))
    return (observed - expected) / (1 - expected)
