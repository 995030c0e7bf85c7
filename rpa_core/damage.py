"""Detecting a corrupt SQLite database, and moving a damaged file aside."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

log = logging.getLogger(__name__)

COMPANIONS = ("-wal", "-shm", "-journal", ".wal")
"""What SQLite and DuckDB keep beside a database, and would apply to a new one of its name."""


def set_aside(path: Path, consequence: str) -> None:
    """Rename a damaged file and its journals to `*.damaged`, and log a warning. Nothing is deleted."""
    for file in (*(Path(f"{path}{suffix}") for suffix in COMPANIONS), path):
        if file.exists():
            file.replace(f"{file}.damaged")
    log.warning("%s: damaged, and set aside. %s", path, consequence)


def is_damaged_database(path: Path) -> bool:
    """Whether a SQLite file is cut short, or is no database. A full disk or a busy file is not damage, and raises."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            # This undoes a write that a kill interrupted, and holds the file's length against its header.
            (tables,) = database.execute("SELECT count(*) FROM sqlite_master").fetchone()
            (page,) = database.execute("PRAGMA page_size").fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return True
        raise
    # SQLite reads the missing end of a last page as zeros.
    return not tables or bool(path.stat().st_size % page)
