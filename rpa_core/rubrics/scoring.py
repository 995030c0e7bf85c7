"""A rubric's score from its criteria's results. Those are kept apart from the weights, so an edit verifies nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor, inf
from typing import Literal

from rpa_core.config.rubrics import Criterion, Kind, Rubric, RubricStage

Shares = Mapping[str, float | None]
"""How far each criterion is met, from 0 to 1. `None` is unscored, and a criterion that does not apply is absent."""
Status = Literal["scored", "unscored", "unreadable", "invalid", "error", "timeout", "memory", "nonsense"]
PRECISION = 1e9


@dataclass(frozen=True)
class Grade:
    score: float | None
    """From 0 to 1, over the scored criteria. None when none of those could earn a point."""
    coverage: float
    """The scored criteria's share of the weight, penalties included."""


def grade(rubric: Rubric, shares: Shares, *, gates: bool) -> Grade:
    weights = {c.name: abs(c.weight) for c in rubric.every_criterion() if c.name in shares}
    scored = sum(weight for name, weight in weights.items() if shares[name] is not None)
    coverage = scored / sum(weights.values()) if weights else 0.0
    possible = sum(_possible(stage, shares) for stage in rubric.staged())
    if not possible:
        return Grade(None, coverage)
    whole = rubric.max_points or rubric.cap
    total = 0.0
    for stage in rubric.staged():
        if gates and _fails(stage, shares):
            if stage.on_failure == "zero":
                return Grade(min(stage.on_failure_score / whole, 1.0), coverage)
            if stage.on_failure == "skip_remaining":
                break
        total += min(sum(c.weight * (shares.get(c.name) or 0.0) for c in stage.criteria), _possible(stage, shares))
    return Grade(min(max(total / possible * (rubric.cap / whole), 0.0), 1.0), coverage)


def failed_gates(rubric: Rubric, shares: Shares) -> list[str]:
    return [stage.name for stage in rubric.staged() if _fails(stage, shares)]


@dataclass(frozen=True)
class Result:
    """A verifier's result for one criterion."""

    share: float | None
    """How far the criterion is met, from 0 to 1. None when it is unscored, and 0 with any other failure."""
    status: Status
    reason: str = ""
    cut: str = ""
    """What the verifier was not shown."""
    retry: bool = False
    """It is unscored for a cause that may pass: the judge failed, or there is no sandbox."""


Results = Mapping[str, Result]
"""By the criterion's identity, for one set of deliverables and one judge."""


_NOT_VERIFIED = Result(None, "unscored", "it has not been verified", retry=True)


@dataclass(frozen=True)
class CriterionScore:
    name: str
    stage: str
    kind: Kind
    weight: float
    share: float | None
    points: float | None
    """Before any cap or gate."""
    status: Status
    reason: str
    cut: str


@dataclass(frozen=True)
class Scorecard:
    """A rubric's score for one piece of work, with each criterion's points."""

    score: float | None
    coverage: float
    criteria: tuple[CriterionScore, ...]
    failed_gates: tuple[str, ...]
    """Whether or not the gates acted."""

    def score_at(self, min_coverage: float) -> float | None:
        """The score, or None under that coverage, where a few criteria would speak for the whole rubric."""
        return self.score if self.coverage >= min_coverage - 1e-9 else None


def missing(rubric: Rubric, results: Results) -> list[Criterion]:
    """The criteria that have no result, or one that another try may mend."""
    return [c for c in rubric.every_criterion() if results.get(c.identity(), _NOT_VERIFIED).retry]


def scorecard(rubric: Rubric, results: Results, *, gates: bool) -> Scorecard:
    lines = tuple(
        _line(criterion, stage.name, results.get(criterion.identity(), _NOT_VERIFIED))
        for stage in rubric.staged()
        for criterion in stage.criteria
    )
    shares = {line.name: line.share for line in lines}
    graded = grade(rubric, shares, gates=gates)
    return Scorecard(graded.score, graded.coverage, lines, tuple(failed_gates(rubric, shares)))


def level(score: float | None) -> float:
    """A score's sort key: sums that differ only by rounding are tied, and None is below every score."""
    return -inf if score is None else floor(score * PRECISION + 0.5)


def ranked(scores: Sequence[float | None]) -> list[int]:
    """The scores' indices, best first. Tied candidates keep their order."""
    return sorted(range(len(scores)), key=lambda position: -level(scores[position]))


def places(scores: Sequence[float | None]) -> list[int]:
    """Each score's rank, from 1. Ties share one."""
    return [1 + sum(level(other) > level(score) for other in scores) for score in scores]


def _possible(stage: RubricStage, shares: Shares) -> float:
    """The stage's cap, cut to the part that was scored."""
    scored = sum(max(c.weight, 0) for c in stage.criteria if shares.get(c.name) is not None)
    return stage.cap * scored / stage.attainable if scored else 0.0


def _fails(stage: RubricStage, shares: Shares) -> bool:
    """Whether the stage is a gate that has surely failed. What is unscored counts at its best."""
    best = sum(max(c.weight, 0) if (met := shares.get(c.name)) is None else c.weight * met for c in stage.criteria)
    return stage.pass_points is not None and best < stage.pass_points - 1e-9


def _line(criterion: Criterion, stage: str, result: Result) -> CriterionScore:
    name, weight, share = criterion.name, criterion.weight, result.share
    # Rounding takes out the error of dividing by full marks, and the sum the sign of a penalty's zero.
    points = None if share is None else round(share * weight, 12) + 0.0
    return CriterionScore(name, stage, criterion.kind, weight, share, points, result.status, result.reason, result.cut)
