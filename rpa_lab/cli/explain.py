"""`rpa explain`: what a figure rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

import typer
from rich.console import Console

from rpa_assets.reports.figures import metric_order
from rpa_assets.results.comparisons import headline
from rpa_assets.results.history import Subject, Subjects
from rpa_assets.results.lineage import TOPICS, Builds, Explanation, explain_figures, items_of
from rpa_assets.results.lineage_changes import Change, change_lines, changed_facts, fact_lines, paired
from rpa_assets.results.store import Query, Row, querying
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import JsonOption
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table

app = typer.Typer()
FIRST_HELP = (
    "STUDY/MODEL. Add @previous or @N for its figures before an edit, and @night or @DATE for a night's. "
    "STUDY alone lists those."
)
SECOND_HELP = "Another, to say what differed. A bare MODEL or @WHEN takes the rest from A."
Wanted = Mapping[str, Sequence[str]]
WIDEST = 160
FAILURES = ("unparsed", "model_failed", "unscored", "trimmed")


@app.command()
def explain(
    first: Annotated[str, typer.Argument(metavar="A", help=FIRST_HELP)],
    second: Annotated[str | None, typer.Argument(metavar="[B]", help=SECOND_HELP)] = None,
    benchmark: Annotated[list[str] | None, typer.Option(help="Only this benchmark. May be repeated.")] = None,
    metric: Annotated[list[str] | None, typer.Option(help="Only this metric. May be repeated.")] = None,
    judge: Annotated[list[str] | None, typer.Option(help="Only this judge's figures. May be repeated.")] = None,
    items: Annotated[bool, typer.Option("--items", help="List each item, with its score and its reply.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Trace a model's figures to their items, judge, rubric, weights, data, settings, code and hardware.

    With two models, studies, snapshots or nights, say what differed between them.
    """
    wanted = {"benchmark": benchmark or [], "metric": metric or [], "judge": judge or []}
    print_lineage(first, second, wanted, items=items, as_json=as_json)


def print_lineage(first: str, second: str | None, wanted: Wanted, *, items: bool, as_json: bool) -> None:
    if items and second is not None:
        raise UserError("--items lists one model's items. Leave out the second model, or use `rpa compare`.")
    with querying(Workspace.from_environment()) as run:
        subjects = Subjects(run)
        if second is None and "/" not in first and "@" not in first:
            _print_overview(first, subjects.overview(first), as_json=as_json)
            return
        one = subjects.find(first)
        if second is None:
            _print_one(run, *_narrowed([one], wanted), items=items, as_json=as_json)
        else:
            _print_two(Builds(run), *_narrowed([one, subjects.find(second, one)], wanted), as_json=as_json)


def _narrowed(subjects: Sequence[Subject], wanted: Wanted) -> list[Subject]:
    sides = [subject.figures for subject in subjects]
    for column, names in wanted.items():
        known = sorted({row[column] for rows in sides for row in rows} - {None})
        if unknown := [name for name in names if name not in known]:
            raise UserError(f"--{column} {unknown[0]}: no such figure. There are: {', '.join(known) or 'none'}")
        sides = [[row for row in rows if not names or row[column] in names] for rows in sides]
    if not wanted["metric"]:
        sides = [list(filter(headline, rows)) or rows for rows in sides]
    return [
        replace(subject, figures=sorted(rows, key=lambda row: (row["benchmark"], metric_order(row["metric"]))))
        for subject, rows in zip(subjects, sides, strict=True)
    ]


def _wrapping_console() -> Console:
    """A console at most `WIDEST` wide: in a pipe, a stage's settings would make lines of a thousand columns."""
    output = console()
    output.width = min(output.width, WIDEST)
    return output


def _print_overview(study: str, overview: Mapping[str, list[Row]], *, as_json: bool) -> None:
    if as_json:
        print_json({"study": study, **overview})
        return
    rows = [
        [f"@{row['snapshot']}", f"recorded {row['recorded_at'][:19].replace('T', ' ')} UTC", ", ".join(row["models"])]
        for row in overview["snapshots"]
    ]
    rows += ([f"@{row['night']}", "a night", "; ".join(row["models"])] for row in overview["nights"])
    output = console()
    print_table(output, table(["When", "What", "Models with scores"], rows))
    output.print(printable(f"\n`rpa explain {study}/MODEL@WHEN` explains one."), style="dim")


def _print_one(run: Query, subject: Subject, *, items: bool, as_json: bool) -> None:
    explanations = explain_figures(Builds(run), subject.figures)
    if as_json:
        explained = [
            {"figures": [_plain(row) | ({"scores": items_of(run, row)} if items else {}) for row in one.figures]}
            | one.facts
            for one in explanations
        ]
        print_json({"subject": subject.title, "explanations": explained})
        return
    output = _wrapping_console()
    above: Mapping[str, list[tuple[str, str]]] = {}
    for one in explanations:
        output.print(printable("\n" * bool(above) + f"{subject.title} on {one.title}\n"), style="bold")
        _print_figures(output, one)
        topics = fact_lines(one.facts)
        rows: list[list[str]] = []
        for topic, lines in topics.items():
            again = [line for line in lines if line in above.get(topic, ()) and line[0]]
            shown = [line for line in lines if line not in again]
            shown += [(", ".join(dict.fromkeys(name for name, _ in again)), "as above")] * bool(again)
            rows += ([topic.capitalize() * (not number), *line] for number, line in enumerate(shown))
        output.print()
        print_table(output, table(["Topic", "Of", "Fact"], rows))
        above = topics
        for row in one.figures if items else ():
            _print_items(output, row, items_of(run, row))


def _print_figures(output: Console, explanation: Explanation) -> None:
    def notes(row: Row) -> str:
        counts = [f"{row[name]} {name.replace('_', ' ')}" for name in FAILURES if row.get(name)]
        seeds = f"{row['seeds']} seeds" if row.get("seeds", 1) > 1 else None
        return ", ".join(filter(None, (seeds, "partial" * bool(row["partial"]), *counts, row["calibration"])))

    rows = ([row["metric"], _figure(row), str(row["items"]), notes(row)] for row in explanation.figures)
    print_table(output, table(["Metric", "Mean [95%]", "Items", ""], rows))


def _print_items(output: Console, figure: Row, scores: Sequence[Row]) -> None:
    output.print(printable(f"\nThe items of {figure['metric']}"), style="bold")
    varying = [name for name in ("metric", "turn", "fingerprint") if len({row[name] for row in scores}) > 1]
    columns = ["item", *varying, "score", "status", "reply", *["reason"] * any(row["reason"] for row in scores)]
    cells = ([_cell(row[column]) for column in columns] for row in scores)
    print_table(output, table([column.capitalize() for column in columns], cells))


def _print_two(builds: Builds, first: Subject, second: Subject, *, as_json: bool) -> None:
    if not (pairs := paired(first.figures, second.figures)):
        raise UserError(f"{first.title} and {second.title} have no figure in common. Explain each alone.")
    groups: list[tuple[Explanation, Explanation, list[Change]]] = []
    for one in explain_figures(builds, [row for row, _ in pairs]):
        for other in explain_figures(builds, [theirs for own, theirs in pairs if own in one.figures]):
            mine = [own for own, theirs in pairs if theirs in other.figures and own in one.figures]
            groups.append((replace(one, figures=mine), other, changed_facts(one.facts, other.facts)))
    if as_json:
        print_json({"first": first.title, "second": second.title, "comparisons": [_compared(*one) for one in groups]})
        return
    output, headings = _wrapping_console(), [printable(first.title), printable(second.title)]
    for number, (one, other, changes) in enumerate(groups):
        output.print(printable("\n" * bool(number) + f"{one.title}\n"), style="bold")
        rows = ([a["metric"], _figure(a), _figure(b)] for a, b in zip(one.figures, other.figures, strict=True))
        print_table(output, table(["Metric", *headings], rows))
        output.print()
        if lines := change_lines(change for change in changes if change.is_known):
            print_table(output, table(["Differs", "", *headings], ([t.capitalize(), *rest] for t, *rest in lines)))
            output.print()
        if same := _same(changes):
            output.print(f"The same: {', '.join(same)}.")
        if unknown := dict.fromkeys(change.path[0] for change in changes if not change.is_known):
            output.print(f"Not recorded in full, so there may be more: {', '.join(unknown)}.", style="yellow")


def _compared(one: Explanation, other: Explanation, changes: Sequence[Change]) -> Row:
    def listed(known: bool) -> list[Row]:
        return [
            {"topic": topic, "name": ".".join(names), "first": change.first, "second": change.second}
            for change in changes
            if change.is_known == known
            for topic, *names in [change.path]
        ]

    figures = [{"first": _plain(a), "second": _plain(b)} for a, b in zip(one.figures, other.figures, strict=True)]
    return {"figures": figures, "differs": listed(True), "not_recorded": listed(False), "same": _same(changes)}


def _same(changes: Sequence[Change]) -> list[str]:
    return [topic for topic in TOPICS if all(change.path[0] != topic for change in changes)]


def _plain(figure: Row) -> Row:
    return {name: value.isoformat() if name == "run_at" else value for name, value in figure.items()}


def _figure(row: Row) -> str:
    interval = "" if row["low"] is None else f" [{row['low']:.3f}, {row['high']:.3f}]"
    return _cell(row["mean"]) + interval


def _cell(value: object) -> str:
    return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
