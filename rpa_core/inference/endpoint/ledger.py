"""The workspace's SQLite cache of verdicts, and its record of spending. Any number of processes may share it."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple
from pathlib import Path

from filelock import FileLock

from rpa_core.damage import is_damaged_database, set_aside
from rpa_core.types.rollouts import Verdict

DAY_SECONDS = 24 * 60 * 60
_SHARED = "shared"
_SET_UP = """
    PRAGMA journal_mode = {journal};
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS verdicts (key TEXT PRIMARY KEY, verdict TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS spending (
        endpoint TEXT NOT NULL, minute INTEGER NOT NULL, cost REAL NOT NULL, PRIMARY KEY (endpoint, minute)
    ) WITHOUT ROWID;
"""


class VerdictCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str) -> Verdict | None:
        row = self._database.execute("SELECT verdict FROM verdicts WHERE key = ?", [key]).fetchone()
        return Verdict(*json.loads(row[0])) if row else None

    def keep(self, key: str, verdict: Verdict) -> Verdict:
        """Store a scored verdict, and return the stored one: if two processes race, both use the first."""
        if verdict.score is None:
            return verdict
        self._database.execute("INSERT OR IGNORE INTO verdicts VALUES (?, ?)", [key, json.dumps(astuple(verdict))])
        return self.get(key) or verdict

    def spend(self, endpoint: str, cost: float) -> None:
        self._database.execute(
            "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT (endpoint, minute) DO UPDATE SET cost = cost + ?",
            [endpoint, int(time.time() // 60), cost, cost],
        )

    def spent_in_a_day(self, endpoint: str) -> float:
        since = (time.time() - DAY_SECONDS) // 60
        query = "SELECT total(cost) FROM spending WHERE endpoint = ? AND minute >= ?"
        return self._database.execute(query, [endpoint, since]).fetchone()[0]


def share_between_machines(folder: Path) -> None:
    """Turn off SQLite's write-ahead log for this cache: it is faster, but needs one machine's shared memory."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _SHARED).touch()


@contextmanager
def open_cache(folder: Path) -> Iterator[VerdictCache]:
    """Open the verdict cache. Each write is committed at once, so a run that is killed keeps what had arrived."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "verdicts.sqlite"
    with ExitStack() as stack:
        # A change of journal mode does not wait for another process's, as every other statement does.
        with FileLock(folder / "verdicts.lock"):
            if is_damaged_database(path):
                set_aside(path, "Its verdicts are asked for again when needed, and the day's spending counts from 0.")
            database = stack.enter_context(closing(sqlite3.connect(path, timeout=60, isolation_level=None)))
            database.executescript(_SET_UP.format(journal="DELETE" if (folder / _SHARED).exists() else "WAL"))
        yield VerdictCache(database)
