"""The leaderboard as it is laid out: a table for each benchmark, language and judge, with its paired differences."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import combinations

from rpa_assets.reports.figures import (
    average_columns,
    best_of_columns,
    best_of_sizes,
    heading_of,
    metric_order,
    tags_of,
    title_of,
)
from rpa_assets.reports.samples import cut, read_sql
from rpa_assets.results.comparisons import (
    Comparison,
    compare_families,
    headline,
    lacks_agreement,
    read_training_runs,
    scope_notes,
    unchanged_mark,
)
from rpa_assets.results.store import Query, Row, grouped, read_arms, read_overrides
from rpa_assets.results.views import average_of
from rpa_core.benchmarks.conversations import CONVERSATION_FAULTS
from rpa_core.benchmarks.registry import reported
from rpa_core.characters.probes import GUARDS
from rpa_core.config.evaluation import ORDER_EFFECT
from rpa_core.config.rewards import FORM_REWARDS
from rpa_core.evaluation.stats.paired import FEW_CLUSTERS
from rpa_core.study.overrides import assignments

BOARD = ("benchmark", "language", "judge", "part", "average")
ALSO_SHOWN = ("format", "role_style", ORDER_EFFECT, *CONVERSATION_FAULTS, *GUARDS)
"""Columns that rank nothing, since a degenerate reply could win them."""
NOT_TAUGHT = "The reward counts a form, so the reply's metrics alone are shown for models that were not taught it"
FAILURES = {"trimmed": "trimmed", "unparsed": "unparsed", "model_failed": "model failed", "unscored": "unscored"}
CONSTANT, CONSTANT_REMARK = "Best constant", "The best constant output gives every item"
LOWER_REMARK = "↓: lower is better."
ALL_PAIRS_UP_TO = 4


@dataclass(frozen=True)
class BoardRow:
    model: str
    estimates: dict[str, Row]
    """The row of `leaderboard` for each metric that has a mean."""
    items: int
    marks: tuple[str, ...]
    """Whatever a reader must know before comparing this line with the others."""


@dataclass(frozen=True)
class Board:
    """One table of the leaderboard: a row for each model, and a column for each metric."""

    benchmark: str
    title: str
    tags: tuple[str, ...]
    aspects: dict[str, int]
    columns: dict[str, str]
    """The heading of each metric that is shown at once."""
    lead: str
    """The metric to read first."""
    folded: tuple[str, ...]
    attempted: frozenset[str]
    """The metrics that the study has items for, scored or not."""
    lines: tuple[BoardRow, ...]
    calibrations: dict[str, str]
    """For each metric that was put to a judge, or held against people."""
    constant: dict[str, float]
    """What the best constant output earns, in each column that it was scored on."""
    remarks: tuple[str, ...]

    def estimates(self, metric: str) -> list[Row]:
        return [line.estimates[metric] for line in self.lines if metric in line.estimates]

    def is_absent(self, metric: str) -> bool:
        return metric not in self.attempted

    def items(self, metric: str) -> str:
        counts = sorted({row["items"] for row in self.estimates(metric)})
        return f"{counts[0]}–{counts[-1]}" if len(counts) > 1 else "".join(map(str, counts))

    def fewer_items(self) -> list[str]:
        """A sentence for tables with one count a model, if some of their columns rest on fewer items."""
        whole = {str(line.items) for line in self.lines}
        counts = {heading: self.items(metric) for metric, heading in self.columns.items() if metric != self.lead}
        fewer = [f"{heading} {count}" for heading, count in counts.items() if count and count not in whole]
        return [f"Items in {', '.join(fewer)}."] if fewer else []

    def place(self, estimate: Row) -> int | None:
        """The estimate's rank in its column if it is 1 or 2, with missing items set against it. Else None."""
        if estimate["better"] == "neither" or estimate["metric"] in ALSO_SHOWN or lacks_agreement(estimate):
            return None
        column = self.estimates(estimate["metric"])
        worst, _ = _merit(estimate)
        place = 1 + len({best for row in column if row is not estimate and (best := _merit(row)[1]) > worst})
        return place if place < min(3, len(set(map(_merit, column)))) else None

    def position(self, value: float) -> float:
        """Where a value of the lead lies, in percent, on a scale that holds 0 and every interval."""
        ends = [0.0, *(row[end] or 0.0 for row in self.estimates(self.lead) for end in ("mean", "low", "high"))]
        return round(100 * (value - min(ends)) / (max(ends) - min(ends) or 1), 2)

    @property
    def agreement_heading(self) -> str:
        judged = any(row["judge"] for line in self.lines for row in line.estimates.values())
        return "Judge's agreement with people" if judged else "Agreement with people"

    def agreement_row(self, metrics: Iterable[str]) -> list[str]:
        """A table's row of these columns' agreements, with a blank for its items. Empty if no metric has one."""
        found = self.calibrations
        return [self.agreement_heading, *(found.get(metric, "") for metric in metrics), ""] if found else []

    @property
    def ranks_candidates(self) -> bool:
        return reported(self.benchmark).ranks_candidates


def read_boards(run: Query, study: str) -> list[Board]:
    """The study's leaderboard tables. Benchmarks and models come in the study's own order."""
    stages = run("FROM study_stages WHERE study = ? AND benchmark IS NOT NULL ORDER BY position", [study])
    benchmarks, models = ([stage[name] for stage in stages] for name in ("benchmark", "model"))
    rows = run("FROM leaderboard WHERE study = ? AND benchmark IS NOT NULL", [study])
    for row in rows:
        average = average_of(row["benchmark"], row["metric"])
        row["average"] = average and average.metric
    rows.sort(key=lambda row: models.index(row["model"]))
    rows.sort(key=lambda row: (benchmarks.index(row["benchmark"]), row["language"], row["average"] is None))
    counts = grouped(run(read_sql("item_counts"), [study]), *BOARD)
    constants = {(row["benchmark"], row["language"]): row for row in run(read_sql("constant_outputs"), [study])}
    marks, overrides = _model_marks(run, study), assignments(read_overrides(run, study))
    overridden = [f"Overridden: {', '.join(overrides)}."] if overrides else []
    boards = []
    for key, own in grouped(rows, *BOARD).items():
        kinds = {kind for row in counts[key] for kind in row["kinds"]}
        planned = [stage for stage in stages if stage["benchmark"] == key[0] and stage["kind"] in kinds]
        facts = json.loads(constants[key[:2]]["facts"]) if key[:2] in constants else {}
        taught = {row["model"] for row in rows if row["benchmark"] == key[0] and row["metric"] in FORM_REWARDS}
        untaught = set(models) - taught if taught else set()
        board = _board(own, {row["model"]: row for row in counts[key]}, planned, facts, untaught)
        lines = (replace(one, marks=(*one.marks, *marks.get(one.model, ()))) for one in board.lines)
        boards.append(replace(board, lines=tuple(lines), remarks=(*overridden, *board.remarks)))
    return boards


def board_grid(board: Board, separator: str = " ") -> list[list[str]]:
    """A board as rows of text, the headings first. `separator` parts a figure from what qualifies it."""
    columns = {metric: heading for metric, heading in board.columns.items() if not board.is_absent(metric)}
    grid = [["Model", *columns.values(), "Items"]]
    for line in board.lines:
        items = f"{line.items}{separator}({', '.join(line.marks)})" if line.marks else str(line.items)
        grid.append([line.model, *(_cell(line.estimates.get(metric), separator) for metric in columns), items])
    if board.constant:
        means = (f"{board.constant[metric]:.3f}" if metric in board.constant else "" for metric in columns)
        grid.append([CONSTANT, *means, ""])
    if agreement := board.agreement_row(columns):
        grid.append(agreement)
    return grid


def board_notes(board: Board) -> str:
    notes = ["Means with 95% intervals.", *board.fewer_items(), *board.remarks]
    if absent := [heading for metric, heading in board.columns.items() if board.is_absent(metric)]:
        notes.append(f"Absent: {', '.join(absent)}.")
    return " ".join(notes)


@dataclass(frozen=True)
class Contrasts:
    """One board's comparisons, which are corrected together."""

    board: Board
    columns: dict[str, str]
    lines: dict[tuple[str, str], dict[str, Comparison]]
    count: int
    notes: list[str]


def read_contrasts(run: Query, boards: Sequence[Board]) -> list[Contrasts]:
    families = compare_families(run, [_family(board) for board in boards])
    return [_contrasts(board, family) for board, family in zip(boards, families, strict=True) if family]


def pairs_of(models: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of models to compare, chosen by name and order: choosing by score would favour chance differences."""
    if len(models) <= ALL_PAIRS_UP_TO:
        return [(later, earlier) for earlier, later in combinations(models, 2)]
    return [(model, _reference(model, models[:place])) for place, model in enumerate(models) if place]


def _model_marks(run: Query, study: str) -> dict[str, list[str]]:
    """What each model's row says on every board: its swept values, and whether it was chosen or left unchanged."""
    arms = read_arms(run, study)
    marks = {model: [*assignments(row["arm"]), *["chosen"] * row["chosen"]] for model, row in arms.items()}
    for (own, model), row in read_training_runs(run).items():
        if own == study and (mark := unchanged_mark(row)):
            marks.setdefault(model, []).append(mark)
    return marks


def _merit(estimate: Row) -> tuple[float, float]:
    """The mean at its worst and at its best, whatever the missing items would have scored. Higher is better."""
    if estimate["mean_floor"] is None:
        return -math.inf, math.inf
    floor, ceiling = estimate["mean_floor"], estimate["mean_ceiling"]
    return (floor, ceiling) if estimate["better"] == "higher" else (-ceiling, -floor)


def _board(
    rows: Sequence[Row], counts: Mapping[str, Row], stages: Sequence[Row], facts: Row, untaught: Set[str]
) -> Board:
    """Lay out one board. `facts` are those of the stage that found the best constant output."""
    first, benchmark = rows[0], reported(rows[0]["benchmark"])
    metrics = {row["metric"]: row for row in sorted(rows, key=lambda row: metric_order(row["metric"]))}
    if average := average_of(first["benchmark"], first["metric"]):
        columns, lead = average_columns(benchmark, average, len(metrics.keys() & set(average.columns))), average.metric
    elif benchmark.ranks_candidates:
        columns, lead = best_of_columns(metrics), list(best_of_sizes(metrics))[-1]
    else:
        shown = [row for row in metrics.values() if headline(row) or row["metric"] in ALSO_SHOWN] or list(
            metrics.values()
        )
        columns, lead = {row["metric"]: heading_of(row) for row in shown}, shown[0]["metric"]
    plain = list(dict.fromkeys(row["model"] for row in rows if row["metric"] == "reward" and row["model"] in untaught))
    lines = [
        _line(own, counts[model], [stage for stage in stages if stage["model"] == model], plain=model in plain)
        for (model,), own in grouped(rows, "model").items()
    ]
    constant = {metric: facts[f"constant_{metric}"] for metric in columns if f"constant_{metric}" in facts}
    waiting = dict.fromkeys(stage["model"] for stage in stages if not stage["built"] and stage["model"] not in counts)
    lines += [BoardRow(model, {}, 0, ("not scored yet",)) for model in waiting]
    return Board(
        benchmark=first["benchmark"],
        title=title_of(first["benchmark"]) + (average.suffix.replace("_", ", by ") if average else ""),
        tags=tags_of(first),
        aspects=dict(benchmark.column_groups) if average else {},
        columns=columns,
        lead=lead,
        folded=tuple(metric for metric in metrics if metric not in columns),
        attempted=frozenset({lead, *metrics}),
        lines=tuple(lines),
        calibrations={
            metric: _calibration(own) for (metric,), own in grouped(rows, "metric").items() if own[0]["calibration"]
        },
        constant=constant,
        remarks=(
            *_remarks([row for row in rows if row["metric"] in columns]),
            *([f"{NOT_TAUGHT}: {', '.join(plain)}."] if plain else ()),
            *([_constant_remark(facts)] if constant else ()),
        ),
    )


def _constant_remark(facts: Row) -> str:
    unasked = f", and is not scored on {facts['unasked_for_constant']}" if "unasked_for_constant" in facts else ""
    return f"{CONSTANT_REMARK} “{cut(facts['constant'], 400)}”{unasked}."


def _calibration(rows: Sequence[Row]) -> str:
    """The judge's calibration text, or "not calibrated" if it differs by model, since the judge then changed."""
    texts = {row["calibration"] for row in rows}
    return texts.pop() if len(texts) == 1 else "not calibrated"


def _line(rows: Sequence[Row], counts: Row, stages: Sequence[Row], *, plain: bool) -> BoardRow:
    """One model's row. With `plain`, its `reward` is left out: it lacks the form's part, and would mislead."""
    seeds = max(row["seeds"] for row in rows)
    planned = len({min(stage["seed"] or 0 for stage in own) for own in grouped(stages, "fingerprint").values()})
    marks = [f"{counts[name]} {words}" for name, words in FAILURES.items() if counts[name]]
    if counts["coverage"] < 1:
        marks.append(f"{int(100 * counts['coverage'])}% coverage")
    if planned > 1:
        marks.insert(0, f"{seeds} seeds" if seeds == planned else f"{seeds} of {planned} seeds")
    estimates = {
        row["metric"]: row for row in rows if row["mean"] is not None and not (plain and row["metric"] == "reward")
    }
    return BoardRow(rows[0]["model"], estimates, counts["items"], tuple(marks))


def _remarks(rows: Sequence[Row]) -> tuple[str, ...]:
    clusters = [(row["clusters"], row["clustered_by"]) for row in rows if row["clustered_by"] not in (None, "item")]
    remarks = []
    if len(servers := sorted({name for row in rows if row["served_by"] for name in row["served_by"].split(", ")})) > 1:
        remarks.append(f"The judge's verdicts came from several models: {', '.join(servers)}.")
    if any(row["clustered_by"] == "dialogue" for row in rows):
        remarks.append("Intervals over held-out dialogues are about these characters, not characters in general.")
    fewest, unit = min(clusters, default=(FEW_CLUSTERS, ""))
    if fewest < FEW_CLUSTERS:
        remarks.append(f"Some intervals rest on only {fewest} {unit}{'s' * (fewest != 1)}, and are rough.")
    if any(row["seeds"] == 2 for row in rows):
        remarks.append("Two seeds say little about how seeds vary, so those intervals are wide. A third narrows them.")
    if any(row["coverage"] < 1 and row["better"] != "neither" for row in rows):
        remarks.append("A mean is over the scored items. Its interval holds whatever the others would have scored.")
    if reported(rows[0]["benchmark"]).ranks_candidates:
        remarks += _task_remarks(rows)
    elif by_item := {row["metric"] for row in rows if row["clustered_by"] == "item"}:
        names = f": {', '.join(sorted(by_item, key=metric_order))}" if clusters else ""
        remarks.append(f"Items that share no held-out character or dialogue are taken as independent{names}.")
    if swayed := [row["mean"] for row in rows if row["metric"] == ORDER_EFFECT and row["mean"] is not None]:
        remarks.append(
            f"The order of the two replies changed the verdict on up to {max(swayed):.0%} of a model's pairs."
        )
    if any(map(lacks_agreement, rows)):
        remarks.append("A figure whose judge is not shown to agree with people takes no part in a verdict.")
    if any(row["better"] == "lower" for row in rows):
        remarks.append(LOWER_REMARK)
    if own := reported(rows[0]["benchmark"]).remark:
        remarks.append(own)
    return tuple(remarks)


def _task_remarks(rows: Sequence[Row]) -> list[str]:
    remarks = ["This is a score by ARCANE's gold rubrics, which a model wrote, and not GDPVal's win rate."]
    if (tasks := min(row["items"] for row in rows)) < FEW_CLUSTERS:
        remarks.append(f"It rests on only {tasks} task{'s' * (tasks != 1)}, and is rough.")
    if any(row["unparsed"] for row in rows):
        remarks.append("A task whose manager wrote no rubric that parses is unparsed, and counts 0.")
    return remarks


def _cell(estimate: Row | None, separator: str) -> str:
    if estimate is None:
        return "–"
    interval = "no interval" if estimate["low"] is None else f"{estimate['low']:.3f}, {estimate['high']:.3f}"
    return f"{estimate['mean']:.3f}{separator}[{interval}]"


def _family(board: Board) -> list[tuple[Row, Row]]:
    models = {line.model: line.estimates for line in board.lines if line.estimates}
    return [
        (models[first][metric], models[second][metric])
        for first, second in pairs_of(list(models))
        for metric in board.columns
        if metric in models[first] and metric in models[second]
    ]


def _contrasts(board: Board, comparisons: Sequence[Comparison]) -> Contrasts:
    lines: dict[tuple[str, str], dict[str, Comparison]] = {}
    for comparison in comparisons:
        lines.setdefault(comparison.names(), {})[comparison.metric] = comparison
    # The lead goes first here, where a wide table may have to scroll.
    columns = {metric: board.columns[metric] for metric in (board.lead, *board.columns) if board.estimates(metric)}
    count = sum(comparison.items > 0 for comparison in comparisons)
    return Contrasts(board, columns, lines, count, scope_notes(comparisons))


def _reference(model: str, earlier: Sequence[str]) -> str:
    """The baseline for a model: its own pretrained model's SFT, or else that model, or else the study's first."""
    for suffix in ("sft", "base"):
        own = [one for one in earlier if one.endswith(suffix) and model.startswith(one.removesuffix(suffix))]
        if own:
            return min(own, key=len)
    return earlier[0]
