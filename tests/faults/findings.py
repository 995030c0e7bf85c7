"""What the harness reads from a workspace."""

import json
import sqlite3
from contextlib import closing

from rpa_assets.results.store import query, querying
from rpa_assets.results.tables import TABLES
from rpa_assets.storage.workspace import Workspace

NUMBERS = {
    "leaderboard": "model, benchmark, metric, judge, items, round(COLUMNS('^(mean|low|high)$'), 10)",
    "item_scores": "model, benchmark, metric, judge, item, reply, score, status",
    "rollouts": "model, step, position, item, reply, reward, advantage",
    "training_steps": "model, step, metric, CASE WHEN metric IN ('reward', 'kl', 'loss') THEN value END",
}
AFTER_A_CHECKPOINT = "time/checkpoint"
"""No checkpoint can hold the time that it took to write, so a run that resumes from it lacks that one row."""


def numbers(home, study):
    """All that must equal the unbroken run's."""
    with querying(Workspace(home)) as run:
        found = {
            view: run(f"SELECT {columns} FROM {view} WHERE study = ? ORDER BY ALL", [study])
            for view, columns in NUMBERS.items()
        }
    found["training_steps"] = [row for row in found["training_steps"] if row["metric"] != AFTER_A_CHECKPOINT]
    return json.loads(json.dumps(found))


def aliases(database, study):
    if not database.exists():
        return []
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute("SELECT alias FROM registered_model_aliases WHERE name = ? ORDER BY 1", [study])
        return [alias for (alias,) in rows]


def built_twice(home):
    twice = "SELECT kind FROM stored_builds GROUP BY kind, fingerprint HAVING count(*) > 1"
    return [row["kind"] for row in query(Workspace(home), twice)]


def manifests(home):
    files = (file for file in home.glob("stages/*/*/manifest.json") if "." not in file.parent.name)
    return {file.parent: json.loads(file.read_bytes()) for file in files}


def holding(secret, folder, home):
    """The files below `folder` that hold the secret, and the tables of `home`, whose files are compressed."""
    files = [str(file) for file in folder.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]
    rows = "SELECT 1 FROM stored_{} AS one WHERE contains(one::VARCHAR, ?)"
    with querying(Workspace(home)) as run:
        return files + [table for table in TABLES if run(rows.format(table), [secret])]
