"""ARCANE's conditions side by side: the score against N, how well each rubric ranks, and what it costs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from rpa_assets.reports.boards import Board
from rpa_assets.reports.charts import CANDIDATES, Panel
from rpa_assets.reports.figures import Figure, figure, with_intervals
from rpa_assets.reports.headings import best_of_sizes
from rpa_assets.storage.results import Query, Row, grouped
from rpa_core.benchmarks.gdpval import GAIN
from rpa_core.evaluation.statistics import FEW_CLUSTERS
from rpa_core.evaluation.wilcoxon import SignedRanks, signed_rank_test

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


@dataclass(frozen=True)
class PairedTest:
    first: str
    second: str
    difference: float
    """The mean, over the tasks that both have."""
    ranks: SignedRanks


@dataclass(frozen=True)
class Conditions:
    board: Board
    figures: list[Figure]
    measures: dict[str, str]
    """The heading of each measure of ranking."""
    tests: list[PairedTest]
    """At the largest N."""
    sizes: list[Row]


def read_conditions(run: Query, study: str, boards: Sequence[Board], colour: Mapping[str, str]) -> list[Conditions]:
    """One for each judge of the gold rubrics."""
    found = []
    for board in (board for board in boards if board.ranks_candidates):
        sizes = {row["model"]: row for row in run(SIZES, [study])}
        own = [sizes[line.model] for line in board.lines if line.model in sizes]
        found.append(Conditions(board, _plot(board, colour), _measures(board), list(_tests(run, study, board)), own))
    return found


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
    return figure("Best of N", caption, [Panel(title, tuple(series), across=CANDIDATES)], board.tags)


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
