"""ARCANE in the report: its conditions side by side, and each task with its rubrics and candidates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import combinations
from typing import Any

from rpa_assets.reports.boards import Board
from rpa_assets.reports.charts import CANDIDATES, Subplot
from rpa_assets.reports.figures import Figure, best_of_sizes, figure, with_intervals
from rpa_assets.reports.samples import cut
from rpa_assets.results.candidates import read_candidates, stored_tasks
from rpa_assets.results.store import Query, Row, grouped
from rpa_core.arcane.candidates import TaskCandidates
from rpa_core.benchmarks.gdpval import GAIN
from rpa_core.config.rubrics import Criterion, Rubric
from rpa_core.evaluation.stats.paired import FEW_CLUSTERS, SignedRanks, signed_rank_test
from rpa_core.rubrics.editing import wording
from rpa_core.rubrics.scoring import Result, Results, scorecard

MEASURES = {
    GAIN: "Gain for each doubling",
    "ndcg_at_": "NDCG@",
    "precision_at_": "Precision@",
    "swapped_pairs": "Swapped pairs ↓",
    "utility_gap": "Utility gap ↓",
}
TASK_MEANS = """
SELECT model, judge_id, item, avg(score) AS score
FROM measurements
WHERE study = ? AND benchmark = ? AND metric = ? AND judge IS NOT DISTINCT FROM ? AND score IS NOT NULL
GROUP BY ALL
"""
SIZES = """
SELECT
    model, count(*) AS tasks, count(criteria) AS rubrics, avg(questions) AS questions, avg(criteria) AS criteria,
    avg(judged_criteria) AS judged, sum(words) / sum(criteria) AS words, avg(cost) AS cost
FROM task_rubrics WHERE study = ? AND guided GROUP BY ALL
"""
MOST_TASKS = 50
LONGEST_PROMPT, LONGEST_REASON = 4000, 240


@dataclass(frozen=True)
class PairedTest:
    """A signed-rank test of two conditions, paired by task."""

    first: str
    second: str
    difference: float
    """The mean, over the tasks that both have."""
    ranks: SignedRanks


@dataclass(frozen=True)
class Conditions:
    """The report's section that compares ARCANE's conditions under one judge."""

    board: Board
    figures: list[Figure]
    measures: dict[str, str]
    """The heading of each measure of ranking."""
    tests: list[PairedTest]
    """At the largest N."""
    sizes: list[Row]


def read_conditions(run: Query, study: str, boards: Sequence[Board], colour: Mapping[str, str]) -> list[Conditions]:
    """The comparison of the conditions, once for each judge of the gold rubrics."""
    found = []
    for board in (board for board in boards if board.ranks_candidates):
        sizes = {row["model"]: row for row in run(SIZES, [study])}
        own = [sizes[line.model] for line in board.lines if line.model in sizes]
        found.append(Conditions(board, _plot(board, colour), _measures(board), list(_tests(run, study, board)), own))
    return found


def read_tasks(run: Query, study: str) -> dict[str, Any]:
    """A sample of tasks with their rubrics and candidates, for each model's first seed. It is blind to scores."""
    rows = [own[0] for own in grouped(stored_tasks(run, study), "model", "item").values()]
    items = list(dict.fromkeys(row["item"] for row in rows))
    chosen = set(sorted(items, key=lambda item: sha256(item.encode()).digest())[:MOST_TASKS])
    rows = sorted((row for row in rows if row["item"] in chosen), key=lambda row: items.index(row["item"]))
    entries = [_entry(row, task) for row, task in zip(rows, read_candidates(run, rows), strict=True)]
    return {"entries": entries, "shown": len(chosen), "total": len(items)}


def _plot(board: Board, colour: Mapping[str, str]) -> list[Figure]:
    sizes = best_of_sizes(board.attempted)
    few = any(line.items < FEW_CLUSTERS for line in board.lines)
    series = []
    for line in board.lines:
        if places := [(size, line.estimates[metric]) for metric, size in sizes.items() if metric in line.estimates]:
            drawn = with_intervals(line.model, colour[line.model], places)
            series.append(replace(drawn, bars=()) if few else drawn)
    caption = "With so few tasks the intervals are left to the leaderboard." if few else "Means with 95% intervals."
    calibration = board.calibrations.get(board.lead)
    title = "Gold rubric score" + f" ({calibration})" * bool(calibration)
    return figure("Best of N", caption, [Subplot(title, tuple(series), across=CANDIDATES)], board.tags)


def _measures(board: Board) -> dict[str, str]:
    # By length, so that @16 follows @8.
    metrics = sorted(board.folded, key=lambda metric: (len(metric), metric))
    return {
        metric: heading + found[1]
        for start, heading in MEASURES.items()
        for metric in metrics
        if (found := re.fullmatch(rf"{start}(\d*)", metric))
    }


def _tests(run: Query, study: str, board: Board) -> Iterator[PairedTest]:
    if not (estimates := board.estimates(board.lead)):
        return
    rows = run(TASK_MEANS, [study, board.benchmark, board.lead, estimates[0]["judge"]])
    # A task is paired only under one judge's settings.
    means = {
        model: {(row["judge_id"], row["item"]): row["score"] for row in own}
        for (model,), own in grouped(rows, "model").items()
    }
    for second, first in combinations([row["model"] for row in estimates], 2):
        shared = sorted(means[first].keys() & means[second].keys(), key=str)
        if differences := [means[first][task] - means[second][task] for task in shared]:
            mean = round(sum(differences) / len(differences), 9) + 0
            yield PairedTest(first, second, mean, signed_rank_test(differences))


def _entry(row: Row, task: TaskCandidates) -> dict[str, Any]:
    rubrics = [_rubric("The gold rubric", task.gold, [one.gold for one in task.candidates])]
    if task.rubric and task.rubric != task.gold:
        title = "The manager's rubric" if task.guided else "The generic judge"
        rubrics.insert(0, _rubric(title, task.rubric, [one.proxy for one in task.candidates]))
    return {
        "task": task.task,
        "model": row["model"],
        "occupation": task.occupation,
        "prompt": cut(task.prompt, LONGEST_PROMPT),
        "consultation": [{"speaker": speaker, "text": cut(text)} for speaker, text in task.consultation],
        "failure": (cut(task.failure) or "No cause was recorded.") if task.rubric is None else None,
        "gates": row["gates"],
        "rubrics": rubrics,
        "candidates": [
            {
                "name": one.name,
                "files": list(one.files),
                "text": cut(one.text),
                "failure": cut(one.failure),
                "gold": scorecard(task.gold, one.gold, gates=row["gates"]).score,
            }
            for one in task.candidates
        ],
    }


def _rubric(title: str, rubric: Rubric, found: list[Results]) -> dict[str, Any]:
    limits = {"name", "max_points", "pass_points", "on_failure", "on_failure_score"}
    stages = [
        {
            **stage.model_dump(include=limits),
            "id": index,
            "criteria": [_criterion(one, found) for one in stage.criteria],
        }
        for index, stage in enumerate(rubric.staged())
    ]
    return {"title": title, "max_points": rubric.max_points, "stages": stages}


def _criterion(criterion: Criterion, found: list[Results]) -> dict[str, Any]:
    identity, text = criterion.identity(), wording(criterion)
    return {
        "name": criterion.name,
        "kind": criterion.kind,
        "text": None if text == criterion.name else cut(text, LONGEST_REASON),
        "weight": criterion.weight,
        "results": [_result(results[identity]) for results in found],
    }


def _result(result: Result) -> dict[str, Any]:
    reason = " ".join(filter(None, [cut(result.reason, LONGEST_REASON), result.cut and f"({result.cut})"]))
    return {"share": result.share, "status": result.status, "reason": reason}
