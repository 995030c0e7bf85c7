"""Several attempts at one task, graded by the rubric that ranks them and by the gold one, and what they measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rpa_core.benchmarks.gdpval import BEST_OF, GAIN
from rpa_core.config.rubrics import Rubric
from rpa_core.evaluation import ranking
from rpa_core.rows import Better, ScoreRow, Status
from rpa_core.rubrics.results import Results, missing, scorecard


@dataclass(frozen=True)
class Candidate:
    name: str
    proxy: Results
    gold: Results
    folder: str = ""
    """Its deliverables, from the workspace's root."""
    files: Sequence[str] = ()
    text: str = ""
    failure: str | None = None
    """Why the call to the worker failed. A worker that delivers nothing has not failed, and is graded."""


@dataclass(frozen=True)
class TaskCandidates:
    task: str
    occupation: str
    prompt: str
    rubric: Rubric | None
    """The proxy, which ranks. None when the manager's does not parse."""
    gold: Rubric
    candidates: Sequence[Candidate]
    consultation: Sequence[tuple[str, str]] = ()
    """Each turn's speaker and text."""
    questions: int = 0
    cost: float | None = None
    guided: bool = True
    """Whether the worker saw the rubric."""
    failure: str | None = None
    """Why there is no rubric."""
    call_failed: bool = False
    """There is none because a server failed, which is no fault of the manager's."""

    @property
    def unparsed(self) -> bool:
        return self.rubric is None and not self.call_failed


@dataclass(frozen=True)
class _Measure:
    take: Callable[[ranking.Proxy, ranking.Scores], float | None]
    better: Better = "higher"
    lowest: float = 0.0


def measure_task(task: TaskCandidates, count: int, *, gates: bool, min_coverage: float = 0.0) -> list[ScoreRow]:
    """`count` is how many candidates each task was to have."""
    measures = _measures(count)

    def row(metric: str, score: float | None, status: Status, reason: str | None = None) -> ScoreRow:
        bare = ScoreRow(metric, task.task, "", "en", "", score, status, False, reason=reason)
        return replace(bare, lowest=measures[metric].lowest, highest=1.0, better=measures[metric].better)

    if task.unparsed:
        # No other rubric stands in, and leaving the task out would flatter the manager.
        return [row(metric, 0.0, "unparsed", task.failure) for metric in measures if metric.startswith((BEST_OF, GAIN))]
    failure = next((one.failure for one in task.candidates if one.failure), task.failure)
    if task.rubric is None or failure:
        return [row(metric, None, "model_failed", failure) for metric in measures]
    if len(task.candidates) != count:
        raise ValueError(f"the task {task.task} has {len(task.candidates)} candidates, and not {count}")
    proxy = [scorecard(task.rubric, one.proxy, gates=gates).score for one in task.candidates]
    true = [scorecard(task.gold, one.gold, gates=gates).score_at(min_coverage) for one in task.candidates]
    gold = [score for score in true if score is not None]
    # A judge's passing failure must not put a candidate last.
    awaited = (
        score is None and missing(task.rubric, one.proxy) for score, one in zip(proxy, task.candidates, strict=True)
    )
    if len(gold) < count or proxy == [None] * count or any(awaited):
        lacking = "the gold rubric, or one under min_coverage" if len(gold) < count else "the rubric that ranks"
        reason = f"A candidate has no score by {lacking}."
        return [row(metric, None, "unscored", reason) for metric in measures]
    scores = {metric: measure.take(proxy, gold) for metric, measure in measures.items()}
    return [row(metric, score, "scored") for metric, score in scores.items() if score is not None]


def _measures(count: int) -> dict[str, _Measure]:
    sizes = ranking.doublings(count)
    measures = {f"{BEST_OF}{size}": _Measure(partial(ranking.best_of, size=size)) for size in sizes}
    if count > 1:
        measures[GAIN] = _Measure(ranking.gain_per_doubling, lowest=-1.0)
        measures |= {f"ndcg_at_{k}": _Measure(partial(ranking.ndcg, k=k)) for k in sizes[1:]}
        measures |= {f"precision_at_{k}": _Measure(partial(ranking.precision, k=k)) for k in sizes if k < count}
        measures["swapped_pairs"] = _Measure(ranking.swapped_pairs, "lower")
    return measures | {"utility_gap": _Measure(ranking.utility_gap, "lower")}
