"""Where MLflow keeps its records: SQLite in the workspace, unless `MLFLOW_TRACKING_URI` names another place."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from rpa_assets.storage.files import atomic_write, write_text
from rpa_assets.storage.workspace import Workspace
from rpa_core.damage import is_damaged_database, set_aside
from rpa_core.types.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

LOCAL_UI = "http://127.0.0.1:5000"
UI_VARIABLE = "RPA_MLFLOW_UI"
SQLITE = "sqlite:///"
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own default waits four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    # A pooled connection would go on writing to a database that was deleted.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
"""The columns in which MLflow keeps absolute locations."""
LOST = "Each study's next run registers its models again, numbered from 1. Champions must be promoted again."


class TrackingError(Exception):
    """MLflow failed. The stage is unharmed, and the next run tracks it."""


def tracking_uri(workspace: Workspace) -> str:
    """MLflow's tracking URI. It may hold a password: show only `without_secrets` of it."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(_database(workspace))


def prepare_tracking(workspace: Workspace) -> str:
    """Create or repair the workspace's MLflow database, and return the tracking URI. Call it before serving MLflow."""
    if is_own(workspace):
        with failures_named(workspace), workspace.create().lock("mlflow-database"):
            if is_damaged_database(_database(workspace)):
                set_aside(_database(workspace), LOST)
            if not _database(workspace).exists():
                _migrate(workspace)
            _relocate(workspace)
    return tracking_uri(workspace)


def open_client(workspace: Workspace) -> "MlflowClient":
    _set_defaults()
    from mlflow import MlflowClient

    uri = prepare_tracking(workspace)
    return MlflowClient(tracking_uri=uri, registry_uri=uri)


@contextmanager
def registry(workspace: Workspace) -> Iterator["MlflowClient"]:
    """An MLflow client whose failures become `UserError`, for work that cannot go on without it."""
    try:
        with failures_named(workspace):
            yield open_client(workspace)
    except TrackingError as error:
        raise UserError(str(error)) from None


def is_empty(workspace: Workspace) -> bool:
    """True if nothing was ever tracked, which is known without importing MLflow."""
    return is_own(workspace) and not _database(workspace).exists()


def is_own(workspace: Workspace) -> bool:
    return tracking_uri(workspace) == _sqlite_uri(_database(workspace))


def is_server(workspace: Workspace) -> bool:
    return tracking_uri(workspace).startswith(("http://", "https://", "databricks"))


def artifact_root(workspace: Workspace) -> str:
    return (workspace.mlflow / "artifacts").as_uri()


def ui_address(workspace: Workspace) -> str:
    """Where a browser finds MLflow. From a container, a run reaches the same server by another name."""
    note = workspace.mlflow / "ui.txt"
    served = note.read_text(encoding="utf-8", errors="replace") if note.is_file() else ""
    known = (os.environ.get(UI_VARIABLE, ""), tracking_uri(workspace), served, LOCAL_UI)
    return without_secrets(next(one for one in known if one.startswith(("http://", "https://")))).rstrip("/")


def remember_ui(workspace: Workspace, address: str) -> None:
    """Record the address of MLflow's UI, so that runs started in another terminal link to it too."""
    write_text(workspace.mlflow / "ui.txt", address)


def store_name(workspace: Workspace) -> str:
    """How a receipt names the store: by no path or password, since a workspace moves and is shared."""
    return "workspace" if is_own(workspace) else without_secrets(tracking_uri(workspace))


def may_have_lost(workspace: Workspace, run_id: str, name: str = "", alias: str = "") -> bool:
    """Whether the run may be gone, or no longer behind the alias. Only SQLite can say without the import of MLflow."""
    uri = tracking_uri(workspace)
    if not uri.startswith(SQLITE):
        return True
    path = Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])).absolute()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
            found = connection.execute(
                "SELECT 1 FROM runs WHERE run_uuid = :run AND lifecycle_stage = 'active' AND (:alias = '' OR EXISTS ("
                "SELECT 1 FROM registered_model_aliases JOIN model_versions USING (name, version) "
                "WHERE run_id = :run AND model_versions.name = :name AND alias = :alias))",
                {"run": run_id, "name": name, "alias": alias},
            )
            return found.fetchone() is None
    except sqlite3.Error:
        return True


def without_secrets(text: str) -> str:
    """The text with the user, password and query left out of every URI in it."""
    return re.sub(r"(\w://[^\s?]*)\?\S*", r"\1", re.sub(r"://\S*@", "://", text))


@contextmanager
def failures_named(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except (TrackingError, UserError):
        raise
    # MLflow lets the errors of SQLAlchemy, requests and each artifact store through, and they share no base.
    except Exception as error:
        uri = tracking_uri(workspace)
        cause = without_secrets(str(error).strip().partition("\n")[0] or type(error).__name__)
        for secret in (*re.findall(r"://[^:]*:(.+)@", uri), *re.findall(r"\?(.+)", uri)):
            cause = cause.replace(secret, "***")
        # The original error may quote the password, so it is not chained.
        raise TrackingError(f"MLflow at {without_secrets(uri)} failed: {cause[:400]}") from None


def _database(workspace: Workspace) -> Path:
    return workspace.mlflow / "mlflow.db"


def _sqlite_uri(path: Path) -> str:
    return SQLITE + str(path).replace("%", "%25").replace("?", "%3F")


def _set_defaults() -> None:
    for variable, value in DEFAULTS.items():
        os.environ.setdefault(variable, value)


def _migrate(workspace: Workspace) -> None:
    """Create MLflow's database under a temporary name, since a kill during the first migration ruins the file."""
    _set_defaults()
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic_write(_database(workspace)) as temporary:
        SqlAlchemyStore(_sqlite_uri(temporary), artifact_root(workspace)).engine.dispose()


def _relocate(workspace: Workspace) -> None:
    """Point MLflow's records at the workspace's present place. MLflow has no call for this."""
    with closing(sqlite3.connect(_database(workspace), timeout=30)) as connection, connection:
        # The default experiment lies directly under the artifact root, so it tells where that was.
        (default,) = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        roots = {"old": default.removesuffix("0"), "new": artifact_root(workspace) + "/"}
        if roots["old"] == roots["new"] or not roots["old"].endswith("/mlflow/artifacts/"):
            return
        for table, column in LOCATIONS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                roots,
            )
