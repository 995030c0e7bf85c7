"""`rpa run`: Dagster's own command in a subprocess, with its journal shown and its log kept in a file."""

import logging
import os
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

from rpa_assets.catalog import ONLY_STUDY_VARIABLE, find_plan, refuse_taken_name
from rpa_assets.cli.leaderboard import print_leaderboard
from rpa_assets.cli.terminal import console, printable
from rpa_assets.cli.verdicts import print_verdicts
from rpa_assets.cli.watching import Watcher
from rpa_assets.dagster_home import dagster_environment
from rpa_assets.journal import JOURNAL_VARIABLE, Entry, new_entries
from rpa_assets.launchers.supervisor import supervised
from rpa_assets.sources.resolving import require_all
from rpa_assets.stages.obstacles import refuse_obstacles
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.stage import Resolution
from rpa_assets.storage.disk import full_disk
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError

MATERIALIZE = (sys.executable, "-P", "-m", "dagster", "asset", "materialize", "-m", "rpa_assets.definitions")
POLL_SECONDS = 0.2


def run_study(given: str, *, replace: bool = False) -> int:
    """Returns the exit status."""
    plan = find_plan(given)
    name, output = plan.study.name, console(outlasting=True)
    workspace = Workspace.from_environment().create()
    if not replace:
        refuse_taken_name(plan, workspace)
    log = workspace.runs / f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.log"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        output.print(f"Study {name}, from {plan.file}", style="bold")
        for warning in plan.warnings:
            output.print(printable(warning), style="yellow")
        _preflight(plan, workspace)
        if replace:
            workspace.remember_study(name, plan.file)
        output.print(f"Dagster's log: {log}", style="dim")
        with Watcher(output, len(plan.stages)) as watcher:
            status = _materialize(plan, workspace, log, watcher)
    except KeyboardInterrupt:
        console(stderr=True).print("\nStopped. The same command resumes from the last checkpoint.")
        return 128 + signal.SIGINT
    if status:
        if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
            raise UserError("Dagster was killed, perhaps for lack of memory. The same command resumes.")
        # On a full disk neither the journal nor Dagster's log can say why.
        told = watcher.failures and all(failure.what == "failed" for failure in watcher.failures)
        raise UserError((not told and full_disk(workspace)) or _why(watcher.failures, log))
    print_leaderboard(output, workspace, name)
    print_verdicts(output, workspace, plan)
    output.print(f"\nReport: {workspace.reports / f'{name}.html'}")
    return 0


def _preflight(plan: Plan, workspace: Workspace) -> None:
    """The run does this too. Here a mistake shows before Dagster starts, and a download shows its progress."""
    # What needs no source comes first, so that no weights are fetched for a machine without the GPUs.
    refuse_obstacles(plan, Resolution(workspace, {}))
    notes = logging.getLogger("rpa_assets")
    notes.setLevel(logging.INFO)
    notes.addHandler(logging.StreamHandler())
    found = require_all(plan.sources(), lambda source: source.resolve(workspace, download=True))
    refuse_obstacles(plan, Resolution(workspace, found))


def _materialize(plan: Plan, workspace: Workspace, log: Path, watcher: Watcher) -> int:
    journal = log.with_suffix(".jsonl")
    journal.touch()
    own = {ONLY_STUDY_VARIABLE: str(plan.file), JOURNAL_VARIABLE: str(journal)}
    command = [*MATERIALIZE, "--select", f"*report/{plan.study.name}"]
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


def _why(failures: list[Entry], log: Path) -> str:
    """Stages that fail for one reason are named together."""
    keys: dict[str, list[str]] = {}
    for failure in failures:
        keys.setdefault(failure.text, []).append(failure.key)
    lines = [f"{', '.join(failed)}: {text}" for text, failed in keys.items()] or ["The run failed."]
    if not failures or any(failure.what == "crashed" for failure in failures):
        lines.append(f"The details are in {log}")
    return "\n".join(lines)
