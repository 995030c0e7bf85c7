"""Editing and linting a rubric: changing its weights, shortening it, and finding faults in its structure."""

from collections.abc import Mapping

from rpa_core.config.rubrics import Criterion, Rubric, RubricStage, syntax_problem
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.words import tokenize

STAGE_SHARES = {"gate": (0.2, 0.3), "verification": (0.4, 0.5), "quality": (0.2, 0.3)}
"""What ARCANE's gold rubrics aim at."""
FEWEST_WORDS = 3


def reweigh(rubric: Rubric, weights: Mapping[str, float]) -> Rubric:
    """The rubric with new weights; 0 drops a criterion. Caps and thresholds scale too, or they would undo the edit."""
    names = [criterion.name for criterion in rubric.every_criterion()]
    if unknown := [name for name in weights if name not in names]:
        raise UserError(f"the rubric has no criterion '{unknown[0]}'. {suggestion(unknown[0], names)}")
    stages = [edited for stage in rubric.staged() if (edited := _stage(stage, weights))]
    if not any(stage.attainable for stage in stages):
        raise UserError("these weights leave the rubric no criterion with a positive weight")
    scale = Rubric(stages=tuple(stages)).cap / rubric.cap
    stages = [stage.model_copy(update={"on_failure_score": stage.on_failure_score * scale}) for stage in stages]
    parts = {"stages": tuple(stages)} if rubric.stages else {"criteria": stages[0].criteria}
    return rubric.model_copy(update={"max_points": _scaled(rubric.max_points, scale), **parts})


def shortened(rubric: Rubric, judged_per_stage: int | None, *, code_rules: bool) -> Rubric:
    """The rubric with only each stage's heaviest judged criteria, which take over the weight of those dropped."""
    weights: dict[str, float] = {}
    for stage in rubric.staged():
        judged = sorted((one for one in stage.criteria if one.judge and one.weight > 0), key=lambda one: -one.weight)
        kept = judged[:judged_per_stage]
        lost = [*judged[len(kept) :], *(one for one in stage.criteria if one.code and not code_rules)]
        weights |= {one.name: 0.0 for one in lost}
        if kept and lost:
            growth = 1 + sum(max(one.weight, 0) for one in lost) / sum(one.weight for one in kept)
            weights |= {one.name: one.weight * growth for one in kept}
    return reweigh(rubric, weights) if weights else rubric


def wording(criterion: Criterion) -> str:
    """A criterion in words, for a person to read."""
    if text := criterion.description or criterion.judge:
        return text
    if criterion.check:
        conditions = criterion.check.model_dump(exclude_defaults=True).items()
        return "; ".join(f"{name}: {', '.join(one) if isinstance(one, tuple) else one}" for name, one in conditions)
    return " | ".join(criterion.examples) or criterion.classifier or criterion.name


def count_problem(rubric: Rubric, least: int, most: int) -> str | None:
    count = len(list(rubric.every_criterion()))
    wanted = least if least == most else f"{least} to {most}"
    return None if least <= count <= most else f"it has {count} criteria, and should have {wanted}"


def shares_problem(rubric: Rubric) -> str | None:
    """Why the stages' shares of the weight are off, or None. Stages go by order, since their names vary."""
    stages = rubric.staged()
    if len(stages) != len(STAGE_SHARES):
        return f"it should have {len(STAGE_SHARES)} stages, and has {len(stages)}"
    for stage, (role, (low, high)) in zip(stages, STAGE_SHARES.items(), strict=True):
        if not low <= (share := round(stage.cap / rubric.cap, 2)) <= high:
            return f"its {role} stage has {share:.0%} of the weight, and should have {low:.0%} to {high:.0%}"
    return None


def verifier_problem(rubric: Rubric) -> str | None:
    for criterion in rubric.every_criterion():
        if cause := _unverifiable(criterion):
            return f"'{criterion.name}' cannot be verified: {cause}"
    return None


def _stage(stage: RubricStage, weights: Mapping[str, float]) -> RubricStage | None:
    criteria = tuple(_criterion(c, weight) for c in stage.criteria if (weight := weights.get(c.name, c.weight)))
    if not criteria:
        return None
    edited = stage.model_copy(update={"criteria": criteria})
    if not stage.attainable:
        return edited
    scale = edited.attainable / stage.attainable
    limits = {name: _scaled(getattr(stage, name), scale) for name in ("max_points", "pass_points")}
    if limits["pass_points"] and not stage.impassable:
        # Rounding must not lift a gate that needs every point past them.
        limits["pass_points"] = min(limits["pass_points"], edited.attainable)
    return edited.model_copy(update=limits if scale else limits | {"on_failure_score": 0.0})


def _criterion(criterion: Criterion, weight: float) -> Criterion:
    if weight == criterion.weight:
        return criterion
    out_of = criterion.full_marks if criterion.code else criterion.out_of
    return criterion.model_copy(update={"weight": float(weight), "out_of": out_of})


def _scaled(points: float | None, scale: float) -> float | None:
    return None if points is None or not scale else points * scale


def _unverifiable(criterion: Criterion) -> str | None:
    if criterion.code:
        return syntax_problem(criterion.code)
    if check := criterion.check:
        both = {phrase.lower() for phrase in check.required} & {phrase.lower() for phrase in check.forbidden}
        return f"it both requires and forbids '{min(both)}'" if both else None
    if criterion.judge and len(tokenize(criterion.judge)) < FEWEST_WORDS:
        return f"a judge cannot tell what fewer than {FEWEST_WORDS} words ask for"
    return None
