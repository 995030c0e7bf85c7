"""The SQL views over the stored tables: in memory for the product, and in `results.duckdb` for users' own tools."""

import hashlib
import re
import shutil
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from rpa_assets.storage.averages import averaged_columns_view
from rpa_assets.storage.files import appearing, write_text
from rpa_assets.storage.tables import TABLES, connect, literal, seed_tables, source
from rpa_assets.storage.workspace import Workspace
from rpa_core.damage import set_aside

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SCRIPTS = (
    "stages.sql",
    "rows.sql",
    "student_t.sql",
    "measurements.sql",
    "spread.sql",
    "missing.sql",
    "intervals.sql",
    "leaderboard.sql",
)
"""Each may use the views of those before it."""
DAMAGED = re.compile(r"not a valid DuckDB database|Could not read enough bytes|Corrupt database")
"""DuckDB has one class of error for a damaged file, a locked one and a full disk."""


def open_views(workspace: Workspace, only: Mapping[str, Sequence[str]] | None = None) -> "DuckDBPyConnection":
    """A connection of its own, in memory, which takes no lock and so waits for nobody.

    Of each table in `only`, it sees just the files named there.
    """
    workspace.check_format()
    connection = connect()
    connection.execute(_definitions(workspace, only))
    return connection


def refresh_database(workspace: Workspace) -> None:
    """Make `results.duckdb`, or mend it after a move, an upgrade or damage. While it is open, it is left alone."""
    seed_tables(workspace)
    definitions = _definitions(workspace)
    digest = hashlib.sha256(definitions.encode()).hexdigest()
    # Beside the file, because a reader's lock would hide anything kept inside it.
    stamp = workspace.results / "views.sha256"

    def state() -> str:
        return f"{digest} {workspace.database.stat().st_size}"

    def is_current() -> bool:
        return workspace.database.exists() and stamp.exists() and stamp.read_text(errors="replace") == state()

    if is_current():
        return
    with workspace.lock("views"):
        if not is_current() and _rewrite(workspace.database, definitions):
            write_text(stamp, state())


def _rewrite(database: Path, definitions: str) -> bool:
    """False when the file is in use, or cannot be written: the product's own queries do not need it."""
    import duckdb

    with connect() as holder:
        if database.exists():
            try:
                holder.execute(f"ATTACH {literal(str(database))} AS results; USE results")
                # In place, which keeps whatever a user added. DuckDB cannot write below a folder with `?` in its name.
                if "?" not in str(database):
                    holder.execute(definitions)
                    return True
            except (duckdb.IOException, duckdb.ResourceInUseException) as error:
                if not DAMAGED.search(str(error)):
                    return False
                holder.close()
                set_aside(database, "A new one has the views, but nothing that you added to it.")
        with TemporaryDirectory() as scratch, appearing(database) as temporary:
            draft = Path(scratch) / database.name
            with connect() as connection:
                connection.execute(f"ATTACH {literal(str(draft))} AS results; USE results")
                connection.execute(definitions)
            shutil.copyfile(draft, temporary)
    return True


def _definitions(workspace: Workspace, only: Mapping[str, Sequence[str]] | None = None) -> str:
    def stored(names: Mapping[str, Sequence[str]]) -> list[str]:
        return [f"CREATE OR REPLACE VIEW stored_{one} AS {source(workspace, one, names.get(one))};" for one in TABLES]

    # Defining a view lists the files of every table beneath it, so the tables get theirs last.
    return "\n".join(["BEGIN;", *stored(dict.fromkeys(TABLES, ())), derived_views(), *stored(only or {}), "COMMIT;"])


def derived_views() -> str:
    return "\n".join([averaged_columns_view(), *map(read_script, SCRIPTS)])


def read_script(name: str) -> str:
    return (files("rpa_assets.storage") / "sql" / name).read_text(encoding="utf-8")
