"""Metrics of how well a proxy rubric ranks a task's candidates, against the gold rubric: best-of-N, NDCG and others.

Each is an expectation over the orders that the proxy's ties allow, so none depends on the order of the candidates.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, groupby
from math import comb, log2
from statistics import fmean

from rpa_core.benchmarks.gdpval import BEST_OF, GAIN
from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.scoring import Results, level, missing, ranked, scorecard
from rpa_core.types.rows import Better, ScoreRow, Status

Scores = Sequence[float]
Proxy = Sequence[float | None]
"""A candidate with no score comes last, as it does when one is chosen."""
_FAMILIES = {
    "GPT": r"gpt|^o\d",
    "Claude": r"claude",
    "Gemini": r"gemini|gemma",
    "Llama": r"llama",
    "Qwen": r"qwen|qwq",
    "Mistral": r"(mis|mix|minis|magis|codes)tral",
    "DeepSeek": r"deepseek",
    "SmolLM": r"smol",
    "T5": r"(^|-)m?t5",
    "Phi": r"(^|-)phi-?\d",
}


def doublings(count: int) -> list[int]:
    """The powers of two up to `count`: 1, 2, 4 and so on."""
    return [2**power for power in range(count.bit_length())]


def best_of(proxy: Proxy, gold: Scores, size: int) -> float:
    """The true utility of the proxy's choice among `size` candidates: Σ goldᵢ · C(i − 1, N − 1) / C(n, N)."""
    rising = reversed(_in_order(proxy, gold))
    return sum(value * comb(below, size - 1) for below, value in enumerate(rising)) / comb(len(gold), size)


def gain_per_doubling(proxy: Proxy, gold: Scores) -> float | None:
    """The mean rise of `best_of` from each N to 2N."""
    largest = doublings(len(gold))[-1]
    return (best_of(proxy, gold, largest) - best_of(proxy, gold, 1)) / log2(largest) if largest > 1 else None


def ndcg(proxy: Proxy, gold: Scores, k: int) -> float | None:
    """NDCG@k, with the true utility as the gain. None, as for the next two, where gold ties every candidate."""
    return _discounted(_in_order(proxy, gold), k) / _discounted(sorted(gold)[::-1], k) if _differ(gold) else None


def precision(proxy: Proxy, gold: Scores, k: int) -> float | None:
    """Precision@k: the share of the proxy's first k that are as good as gold's k-th."""
    good = [float(level(value) >= level(sorted(gold)[-k])) for value in gold]
    return fmean(_in_order(proxy, good)[:k]) if _differ(gold) else None


def swapped_pairs(proxy: Proxy, gold: Scores) -> float | None:
    """Of the pairs that gold orders, the share that the proxy orders the other way. One that it ties counts half."""
    rising = sorted(zip(map(level, gold), map(level, proxy), strict=True))
    pairs = [(worse[1], better[1]) for worse, better in combinations(rising, 2) if worse[0] < better[0]]
    return fmean((worse > better) + (worse == better) / 2 for worse, better in pairs) if pairs else None


def utility_gap(proxy: Proxy, gold: Scores) -> float:
    """The mean distance between a candidate's two scores, of those that have both."""
    return fmean(abs(score - value) for score, value in zip(proxy, gold, strict=True) if score is not None)


@dataclass(frozen=True)
class Candidate:
    """One attempt at a task, with its results under the proxy and the gold rubric."""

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
    """One task with its two rubrics, its consultation and its graded candidates."""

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
    take: Callable[[Proxy, Scores], float | None]
    better: Better = "higher"
    lowest: float = 0.0


def measure_task(task: TaskCandidates, count: int, *, gates: bool, min_coverage: float = 0.0) -> list[ScoreRow]:
    """A score row for each ranking metric of one task. `count` is how many candidates each task was to have."""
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


def families(model: str) -> set[str]:
    """The model families that a name suggests: two for a distilled model, and its first word for an unknown one."""
    name = model.rstrip("/").rpartition("/")[2].lower()
    known = {family for family, pattern in _FAMILIES.items() if re.search(pattern, name)}
    return known or {next(iter(re.findall(r"[a-z]+", name)), name)}


def family_warning(judge: str, worker: str) -> str | None:
    """A warning if judge and worker seem to be of one family. Each is a hub name, a folder or an endpoint's model."""
    if shared := families(judge) & families(worker):
        return (
            f"The judge ({judge}) and the worker ({worker}) seem to be of one family, {min(shared)}, "
            "so the judge may favour the worker's habits. Take a judge of another family."
        )
    return None


def _in_order(proxy: Proxy, values: Scores) -> list[float]:
    """The values sorted by falling proxy score, each averaged over its tie."""
    ties = (list(tie) for _, tie in groupby(ranked(proxy), key=lambda position: level(proxy[position])))
    return [mean for tie in ties for mean in [fmean(values[position] for position in tie)] * len(tie)]


def _discounted(gains: Scores, k: int) -> float:
    return sum(gain / log2(place + 1) for place, gain in enumerate(gains[:k], 1))


def _differ(gold: Scores) -> bool:
    return len(set(map(level, gold))) > 1


def _measures(count: int) -> dict[str, _Measure]:
    sizes = doublings(count)
    measures = {f"{BEST_OF}{size}": _Measure(partial(best_of, size=size)) for size in sizes}
    if count > 1:
        measures[GAIN] = _Measure(gain_per_doubling, lowest=-1.0)
        measures |= {f"ndcg_at_{k}": _Measure(partial(ndcg, k=k)) for k in sizes[1:]}
        measures |= {f"precision_at_{k}": _Measure(partial(precision, k=k)) for k in sizes if k < count}
        measures["swapped_pairs"] = _Measure(swapped_pairs, "lower")
    return measures | {"utility_gap": _Measure(utility_gap, "lower")}
