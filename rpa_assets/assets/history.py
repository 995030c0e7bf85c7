"""Keeping Dagster's history true: runs whose process is gone, and links to servers that have moved."""

import os
import re
import socket
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rpa_assets.reports.server import reports_address
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import ui_address

if TYPE_CHECKING:
    from dagster import DagsterInstance, RunRecord

HOST_TAG = "rpa/host"
"""On a run: the machine that has its process."""
START_SECONDS = 300
STOP_SECONDS = 20
GONE = "Its process was stopped. Launch it again, and it resumes from its last checkpoint."
LINK = re.compile(r'("url": ")http://127\.0\.0\.1:\d+(?=(/#/experiments/)|/\w+\.html")')
EVENT_COLUMNS = (("event_logs", "event"), ("asset_keys", "last_materialization"))


def cancel_dead_runs(instance: "DagsterInstance", patience: float = START_SECONDS) -> None:
    """Mark as canceled this machine's runs whose process is gone, or has not begun within `patience` seconds.

    Dagster would show them as started for ever.
    """
    for record in _in_progress(instance):
        run, pid = record.dagster_run, _pid(instance, record)
        is_dead = not _is_python(pid) if pid else time.time() - record.update_timestamp.timestamp() > patience
        # It may have ended by itself since it was listed.
        if is_dead and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_canceled(now, GONE)


def terminate_runs(instance: "DagsterInstance", session: int) -> None:
    """Cancel the runs in a session of processes, as the UI's button does, and give them a while to end."""
    from dagster import DagsterError

    ending = set()
    for record in _in_progress(instance):
        with suppress(ProcessLookupError, DagsterError):
            if (pid := _pid(instance, record)) and os.getsid(pid) == session:
                instance.run_launcher.terminate(record.dagster_run.run_id)
                ending.add(record.dagster_run.run_id)
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline and ending & {one.dagster_run.run_id for one in _in_progress(instance)}:
        time.sleep(0.2)


def relink_assets(workspace: Workspace, home: Path) -> None:
    """Point the assets' stored links at the present ports of MLflow and the reports. Dagster has no call for this."""
    if not (database := home / "history" / "runs" / "index.db").exists():
        return
    mlflow, reports = ui_address(workspace), reports_address(workspace)

    def relinked(event: str) -> str:
        return LINK.sub(lambda link: link[1] + (mlflow if link[2] else reports), event)

    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        connection.create_function("relinked", 1, relinked)
        for table, column in EVENT_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = relinked({column}) "
                f"WHERE instr({column}, 'http://127.0.0.1:') AND relinked({column}) <> {column}"
            )


def _in_progress(instance: "DagsterInstance") -> "list[RunRecord]":
    from dagster import DagsterRunStatus as Status
    from dagster import RunsFilter

    host = socket.gethostname()
    records = instance.get_run_records(RunsFilter(statuses=[Status.STARTING, Status.STARTED, Status.CANCELING]))
    return [record for record in records if record.dagster_run.tags.get(HOST_TAG, host) == host]


def _pid(instance: "DagsterInstance", record: "RunRecord") -> int | None:
    from dagster import DagsterEventType

    started = instance.all_logs(record.dagster_run.run_id, of_type=DagsterEventType.RUN_START)
    return started[-1].get_dagster_event().pid if started else None


def _is_python(pid: int) -> bool:
    """Whether the process lives, and can be a run's: after a restart of the machine, another may have its number."""
    try:
        return bool(re.search(rb"python|dagster", Path(f"/proc/{pid}/cmdline").read_bytes()))
    except (FileNotFoundError, ProcessLookupError):
        return False
