"""Dagster's home in the workspace."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from rpa_assets.storage.files import write_text
from rpa_assets.storage.workspace import Workspace
from rpa_core.damage import is_damaged_database, set_aside

QUIET = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
CONFIGURATION = QUIET + "concurrency:\n  runs:\n    max_concurrent_runs: -1\n"
"""A killed run counts as running for ever, and by default ten of them stop the queue, and with it the nightly job."""
DATABASES = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")


def prepare_home(workspace: Workspace) -> Path:
    """Create Dagster's databases under a lock: two first runs at once would both create their tables."""
    workspace.create()
    home = workspace.dagster_home
    file = home / "dagster.yaml"
    with workspace.lock("dagster-home"):
        # A file that is cut short is written again. One that its user has edited is not.
        written = file.read_text(errors="replace") if file.exists() else ""
        if written != CONFIGURATION and CONFIGURATION.startswith(written):
            write_text(file, CONFIGURATION)
        for name in DATABASES:
            if is_damaged_database(home / name):
                set_aside(home / name, "Dagster's UI loses the history that it held. No result was in it.")
        if absent := [name for name in DATABASES if not (home / name).exists()]:
            _create(home, absent)
    return home


def _create(home: Path, databases: list[str]) -> None:
    """Create the databases in a scratch folder and move them in: Dagster would take a half-made one for complete."""
    from dagster import DagsterInstance

    with TemporaryDirectory(prefix=".", suffix=".tmp", dir=home) as scratch:
        write_text(Path(scratch) / "dagster.yaml", QUIET)
        DagsterInstance.local_temp(scratch).dispose()
        for name in databases:
            with closing(sqlite3.connect(Path(scratch) / name)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(scratch) / name).rename(home / name)


def dagster_environment(workspace: Workspace) -> dict[str, str]:
    """The environment for a Dagster command on this workspace. The user's own DAGSTER_HOME wins."""
    home = os.environ.get("DAGSTER_HOME") or str(prepare_home(workspace))
    return os.environ | {"DAGSTER_HOME": home, "RPA_HOME": str(workspace.root)}
