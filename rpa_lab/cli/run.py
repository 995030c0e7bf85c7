"""`rpa run`: Dagster's own command in a subprocess, with its progress, its leaderboard and its verdicts shown."""

import json
import logging
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Self

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn
from rich.table import Table
from rich.text import Text

from rpa_assets.assets.head_start import head_start
from rpa_assets.assets.home import dagster_environment
from rpa_assets.engine.journal import JOURNAL_VARIABLE, LOG_EVERY_SECONDS, JournalEntry, duration, new_entries
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.launchers.supervisor import supervised
from rpa_assets.plan.catalog import ONLY_STUDY_VARIABLE, OVERRIDES_VARIABLE, find_plan, refuse_taken_name
from rpa_assets.plan.plan import Plan
from rpa_assets.plan.preflight import preflight
from rpa_assets.reports.boards import Board, board_grid, board_notes, read_boards
from rpa_assets.results.comparisons import Comparison, scope_notes
from rpa_assets.results.store import Query, Row, querying, read_arms
from rpa_assets.stages.train.continuing import RlStage
from rpa_assets.storage.workspace import Workspace, full_disk
from rpa_core.characters.probes import KINDS
from rpa_core.inference.endpoint.spending import Spent
from rpa_core.study.overrides import Overrides, assignments, parse_overrides
from rpa_core.training.summary import MODEL, stored_checkpoints
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import SetOption, StudyArgument
from rpa_lab.cli._terminal import UNBOUNDED, console, print_table, printable, table
from rpa_lab.tools.probe_verdicts import ProbeVerdicts, read_probe_verdicts

app = typer.Typer()
DAGSTER = "from rpa_assets.garbage import collect_rarely; collect_rarely(); import dagster.__main__"
MATERIALIZE = (sys.executable, "-P", "-c", DAGSTER, "asset", "materialize", "-m", "rpa_assets.definitions")
POLL_SECONDS = 0.1
MOST_COLUMNS = 4
WIDEST = 140
SAMPLES = """
SELECT item, name, query, list(reply ORDER BY model = $2, seed) AS replies
FROM (FROM replies QUALIFY row_number() OVER (PARTITION BY model, item ORDER BY seed) = 1)
WHERE study = $1 AND benchmark = $5 AND model IN ($2, $3) AND list_contains($4::VARCHAR[], item)
GROUP BY item, name, query HAVING count(*) = 2 ORDER BY list_position($4::VARCHAR[], item)
"""
SHOWN = [f"probe/heldout/{kind}/0/{twin}" for kind, twins in KINDS.items() for twin in twins[:1]]
"""The probes shown as samples, chosen before any model answers."""


@app.command()
def run(
    study: StudyArgument,
    changes: SetOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the study's name from another file that has it.")
    ] = False,
) -> None:
    """Build what has changed in a study, and print its leaderboard."""
    raise typer.Exit(run_study(study, parse_overrides(changes or []), replace=replace))


def run_study(given: str, overrides: Overrides | None = None, *, replace: bool = False) -> int:
    """Materialize a study with Dagster, and print its progress and results. Returns the exit status."""
    plan, found = find_plan(given, overrides), None
    name, output = plan.study.name, console(outlasting=True)
    workspace = Workspace.from_environment().create()
    if not replace:
        refuse_taken_name(plan, workspace)
    log = workspace.runs / f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.log"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watcher = Watcher(output, len(plan.stages))
    try:
        changed = f", with {', '.join(assignments(plan.overrides))}" if plan.overrides else ""
        output.print(printable(f"Study {name}, from {plan.file}{changed}"), style="bold")
        for warning in plan.warnings:
            output.print(printable(warning), style="yellow")
        found = _preflight(plan, workspace)
        if replace:
            workspace.remember_study(name, plan.file)
        output.print(f"Dagster's log: {log}", style="dim")
        with watcher:
            status = _materialize(plan, found, log, watcher)
    except KeyboardInterrupt:
        output.print(printable(f"\n{watcher.spending()}"))
        console(stderr=True).print("Stopped. The same command resumes from the last checkpoint.")
        for line in _left_by_stop(plan, found) if found else ():
            console(stderr=True).print(line)
        return 128 + signal.SIGINT
    if status:
        output.print(printable(watcher.spending()))
        if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
            raise UserError("Dagster was killed, perhaps for lack of memory. The same command resumes.")
        # On a full disk neither the journal nor Dagster's log can say why.
        told = watcher.failures and all(failure.what == "failed" for failure in watcher.failures)
        raise UserError((not told and full_disk(workspace)) or _why(watcher.failures, log))
    with querying(workspace, [name]) as query:
        print_leaderboard(output, query, name)
        print_choices(output, query, name)
        print_verdicts(output, query, plan)
    output.print(printable(f"\n{watcher.spending()}"))
    output.print(f"Report: {workspace.reports / f'{name}.html'}")
    return 0


class Watcher:
    """Shows a run's journal as progress bars and lines, and collects its failures and its spending."""

    def __init__(self, output: Console, stages: int) -> None:
        self._output, self._stages = output, stages
        self._bars = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[text]}", markup=False),
            console=output,
            transient=True,
            refresh_per_second=2,
        )
        self._whole = self._bars.add_task("stages", total=stages, text=f"0/{stages}")
        self._tasks: dict[str, TaskID] = {}
        self._printed_at: dict[str, float] = {}
        self._said: set[JournalEntry] = set()
        self._finished = 0
        self.failures: list[JournalEntry] = []
        self._spent: dict[str, Spent] = {}
        self._began = time.monotonic()

    def __enter__(self) -> Self:
        if self._output.is_interactive:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._output.is_interactive:
            self._bars.stop()

    def spending(self) -> str:
        """The run's time, and what it spent on each model behind a server."""
        took = f"The run took {duration(time.monotonic() - self._began)}"
        if not self._spent:
            return f"{took}, and called no server."
        cost = sum(spent.cost for spent in self._spent.values())
        heading = f"{took}, and spent {cost:,.4f} by the study's prices:" if cost else f"{took}, and spent:"
        return "\n".join([heading, *(f"  {model}: {spent}" for model, spent in self._spent.items())])

    def show(self, entry: JournalEntry) -> None:
        if entry.what == "progress":
            # The run goes on past these failures, perhaps for hours, so their reasons cannot wait for its end.
            for failure in self.failures:
                self._say_once(JournalEntry(failure.key, "note", failure.text), "red")
        match entry.what:
            case "started":
                self._tasks[entry.key] = self._bars.add_task(entry.key, total=None, text="")
            case "spent":
                self._spent[entry.text] = self._spent.get(entry.text, Spent()).plus(entry.spent)
            case "progress":
                self._advance(entry)
            case "note" | "warning":
                self._say_once(entry, "yellow" if entry.what == "warning" else "")
            case "built" | "cached" | "skipped":
                self._finished += 1
                self._bars.update(self._whole, completed=self._finished, text=f"{self._finished}/{self._stages}")
                self._print(entry, "green" if entry.what == "built" else "dim")
            case "failed" | "crashed":
                self.failures.append(entry)
                self._print(JournalEntry(entry.key, "failed"), "red")
        if entry.what in ("built", "cached", "skipped", "failed", "crashed") and entry.key in self._tasks:
            self._bars.remove_task(self._tasks.pop(entry.key))

    def _advance(self, entry: JournalEntry) -> None:
        if entry.key in self._tasks:
            self._bars.update(self._tasks[entry.key], completed=entry.done, total=entry.total, text=entry.text)
        now = time.monotonic()
        due = entry.key not in self._printed_at or now - self._printed_at[entry.key] >= LOG_EVERY_SECONDS
        if due and not self._output.is_interactive:
            self._printed_at[entry.key] = now
            self._print(entry, "")

    def _say_once(self, entry: JournalEntry, style: str) -> None:
        if entry not in self._said:
            self._said.add(entry)
            self._print(entry, style)

    def _print(self, entry: JournalEntry, style: str) -> None:
        what = "" if entry.what in ("progress", "note") else entry.what
        self._output.print(printable(f"{what:<8}{entry.key}  {entry.text}".rstrip()), style=style)


def print_leaderboard(output: Console, query: Query, study: str) -> None:
    for board in read_boards(query, study):
        output.print(f"\n{board.title} ({', '.join(board.tags)})", style="bold")
        wide = _table(board, " ")
        fits = output.measure(wide, options=output.options.update_width(UNBOUNDED)).maximum <= output.width
        print_table(output, wide if fits else _table(board, "\n"))
        output.print(printable(board_notes(board)), style="dim")


def print_choices(output: Console, query: Query, study: str) -> None:
    """Print each swept model's chosen arm, as the options that run it alone."""
    chosen = [row for row in read_arms(query, study).values() if row["chosen"]]
    if chosen:
        output.print("\nChosen on validation", style="bold")
    for row in chosen:
        options = " ".join(f"--set {shlex.quote(one)}" for one in assignments(row["arm"]))
        output.print(printable(f"{row['model']}: {options}"))


def print_verdicts(output: Console, query: Query, plan: Plan) -> None:
    """Print how the study's last model compares, on the probes, with each model that it was trained from."""
    if not (verdicts := read_probe_verdicts(query, plan)):
        return
    last, base = verdicts.overall[-1].first.model, verdicts.overall[-1].second.model
    samples = query(SAMPLES, [plan.study.name, last, base, SHOWN, verdicts.benchmark])
    output.print(f"\nOn probes that training never saw, {last} is", style="bold")
    for line in (*map(_verdict, verdicts.overall), *_advice(verdicts)):
        output.print(printable(line))
    output.print(" ".join(scope_notes(verdicts.overall)), style="dim")
    output.print("\nThe first held-out probe of each kind", style="bold")
    output.print(_samples(samples, last, base, output.width))


def _left_by_stop(plan: Plan, run: Resolution) -> Iterator[str]:
    """A line for each RL stage that has left the model of its last checkpoint."""
    for stage in (stage for stage in plan.stages if isinstance(stage, RlStage)):
        folder = run.folder(stage).partial
        if (folder / MODEL).is_dir() and (step := max(stored_checkpoints([folder]).values(), default=0)):
            yield f"{stage.label.key} has left its model of step {step} in {folder / MODEL}."
            yield f"With `steps` set to {step}, a run evaluates and registers it, and trains nothing again."


def _preflight(plan: Plan, workspace: Workspace) -> Resolution:
    """Run the preflight and the downloads here too, so that mistakes show before Dagster starts, and progress shows."""
    # What needs no source comes first, so that no weights are fetched for a machine without the GPUs.
    preflight(plan, Resolution(workspace, {}))
    notes = logging.getLogger("rpa_assets")
    notes.setLevel(logging.INFO)
    notes.addHandler(logging.StreamHandler())
    found = require_all(plan.sources(), lambda source: source.resolve(workspace, download=True))
    preflight(plan, run := Resolution(workspace, found))
    return run


def _materialize(plan: Plan, found: Resolution, log: Path, watcher: Watcher) -> int:
    journal = log.with_suffix(".jsonl")
    journal.touch()
    own = {
        ONLY_STUDY_VARIABLE: str(plan.file),
        OVERRIDES_VARIABLE: json.dumps(plan.overrides),
        JOURNAL_VARIABLE: str(journal),
    }
    own |= head_start(plan, found, os.environ | own)
    command, workspace = [*MATERIALIZE, "--select", f"*report/{plan.study.name}"], found.workspace
    with (
        log.open("wb") as noise,
        journal.open("rb") as entries,
        supervised(command, env=dagster_environment(workspace) | own, stdout=noise, stderr=subprocess.STDOUT) as run,
    ):
        journal_is_whole = False
        while not journal_is_whole:
            journal_is_whole = run.poll() is not None
            for entry in new_entries(entries):
                watcher.show(entry)
            time.sleep(0 if journal_is_whole else POLL_SECONDS)
    return run.returncode


def _why(failures: list[JournalEntry], log: Path) -> str:
    """The message for a failed run. Stages that fail for one reason are named together."""
    keys: dict[str, list[str]] = {}
    for failure in failures:
        keys.setdefault(failure.text, []).append(failure.key)
    lines = [f"{', '.join(failed)}: {text}" for text, failed in keys.items()] or ["The run failed."]
    if not failures or any(failure.what == "crashed" for failure in failures):
        lines.append(f"The details are in {log}")
    return "\n".join(lines)


def _table(board: Board, separator: str) -> Table:
    grid = board_grid(board, separator)
    if len(grid[0]) - 2 > max(MOST_COLUMNS, len(board.lines)):
        grid = [list(column) for column in zip(*grid, strict=True)]
    return table(grid[0], grid[1:])


def _verdict(one: Comparison) -> str:
    words = f"{one.outcome} than" if one.outcome in ("better", "worse") else "not shown to differ from"
    interval = "" if one.low is None else f" [{one.low:+.3f}, {one.high:+.3f}]"
    return f"  {words} {one.second.model}" + (f": {one.difference:+.3f}{interval}" if one.items else "")


def _advice(verdicts: ProbeVerdicts) -> Iterator[str]:
    base = verdicts.overall[-1].second
    lost = ", ".join(one.metric for one in verdicts.parts if one.outcome == "worse")
    yield f"It is worse than {base.model} on {lost}." if lost else f"No kind and no guard is worse than {base.model}'s."
    if best := verdicts.better_model:
        yield f"Training made it worse. `rpa chat {best.study}` and `rpa export {best.study}` take {best.model}."
    elif verdicts.overall[-1].outcome != "better":
        yield "Training did not help by as much as these probes can show."


def _samples(rows: list[Row], last: str, base: str, width: int) -> Table:
    table = Table("", base, last, box=None, width=min(width, WIDEST), padding=(0, 2, 1, 0), pad_edge=False)
    for column in table.columns:
        column.ratio = 1
    for row in rows:
        table.add_row(*(Text(printable(text)) for text in (f"To {row['name']}: {row['query']}", *row["replies"])))
    return table
