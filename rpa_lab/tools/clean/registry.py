"""Which trained models MLflow's registry still names. Where it cannot be read, that is said, and nothing is assumed."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rpa_assets.nightly.promotions import TAG, champion_history
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import is_own, registry, tracking_uri, without_secrets
from rpa_assets.tracking.version_lookup import aliases_of, registered_model
from rpa_core.types.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

OWN = "workspace"
"""How a receipt names the workspace's own store."""
VERSIONS = """
SELECT v.name, v.version, v.run_id, v.source, v.current_stage, t.value
FROM model_versions AS v
LEFT JOIN model_version_tags AS t ON (t.name, t.version, t.key) = (v.name, v.version, 'fingerprint')
WHERE v.current_stage <> 'Deleted_Internal'
"""

LATEST = "latest"
NEWEST = "SELECT name, max(version) FROM model_versions WHERE current_stage <> 'Deleted_Internal' GROUP BY name"

Named = dict[tuple[str, str], str]
"""Why a version is needed, by its model's name and its number, or `LATEST`."""


@dataclass
class Registered:
    """What MLflow's registry still needs, and what of it could not be read."""

    needed: dict[str, str] = field(default_factory=dict)
    """Why, by a stage's fingerprint or an MLflow run's id."""
    versions: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """For each run in the workspace's own store, the name and number of its versions."""
    unread: dict[str | None, str] = field(default_factory=dict)
    """Why a study's aliases are not known. None stands for every study."""


@dataclass(frozen=True)
class _Version:
    name: str
    number: str
    run_id: str | None
    source: str | None
    stage: str | None
    fingerprint: str | None

    def needs(self, reason: str | None) -> dict[str, str]:
        """What it rests on, if there is a `reason` to keep it or someone set it up by hand."""
        if self.fingerprint is None or self.stage in ("Staging", "Production"):
            reason = reason or f"{self.name} v{self.number}, which someone set up in MLflow"
        marks = re.findall(r"[0-9a-f]{20,32}", f"{self.fingerprint} {self.run_id} {self.source}")
        return dict.fromkeys(marks, reason) if reason else {}


def read_registry(workspace: Workspace, studies: Collection[str], named: Named) -> Registered:
    """Read what the registries need. The workspace's own store always counts, since the next shell may use it."""
    found, read = Registered(), set()
    database = workspace.mlflow / "mlflow.db"
    try:
        if database.exists():
            _read_database(database, named, found)
            read.add(OWN)
    except (sqlite3.Error, ValueError, KeyError) as error:
        found.unread[None] = f"{database} cannot be read ({error})"
    if damaged := next(workspace.mlflow.glob("mlflow.db*.damaged"), None):
        found.unread[None] = f"{damaged} may hold aliases that were lost"
    receipts = list(_receipts(workspace))
    try:
        if not is_own(workspace):
            _ask(workspace, {*studies, *(study for study, _ in receipts)}, named, found)
            read.add(without_secrets(tracking_uri(workspace)))
    except UserError as error:
        found.unread[None] = str(error)
    for study, store in receipts:
        if store not in read and None not in found.unread:
            cause = (
                f"{database}, which is gone" if store == OWN else f"{store}, and MLFLOW_TRACKING_URI does not name it"
            )
            found.unread[study] = f"its models were registered in {cause}"
    return found


def _receipts(workspace: Workspace) -> Iterator[tuple[str, str]]:
    for receipt in (workspace.mlflow / "receipts").glob("*/*.json"):
        try:
            yield receipt.parent.name, json.loads(receipt.read_bytes())["subject"]["store"]
        except (OSError, ValueError, KeyError, TypeError):
            yield receipt.parent.name, f"a store that the damaged {receipt} should name"


def _read_database(database: Path, named: Named, found: Registered) -> None:
    """Read the workspace's registry straight from SQLite, since MLflow's import takes seconds."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
        reasons = dict(named)
        for name, number in connection.execute(NEWEST):
            if reason := named.get((name, LATEST)):
                reasons[name, str(number)] = reason
        for name, key, value in connection.execute("SELECT name, key, value FROM registered_model_tags"):
            if key.startswith(TAG):
                reasons[name, str(json.loads(value)["version"])] = f"it has been the champion of {name}"
        for name, number, alias in connection.execute("SELECT name, version, alias FROM registered_model_aliases"):
            reasons[name, str(number)] = f"the alias {name}@{alias}"
        found.versions = {run_id: [] for (run_id,) in connection.execute("SELECT run_uuid FROM runs")}
        for name, number, run_id, source, stage, fingerprint in connection.execute(VERSIONS):
            found.versions.get(run_id, []).append((name, str(number)))
            version = _Version(name, str(number), run_id, source, stage, fingerprint)
            found.needed |= version.needs(reasons.get((name, str(number))))


def _ask(workspace: Workspace, studies: Collection[str], named: Named, found: Registered) -> None:
    with registry(workspace) as client:
        for name in sorted({*studies, *(name for name, _ in named)}):
            if (model := registered_model(client, name)) is None:
                continue
            reasons = {number: reason for (own, number), reason in named.items() if own == name}
            reasons |= {
                str(move.version): f"it has been the champion of {name}" for move in champion_history(model).moves
            }
            reasons |= {number: f"the alias {name}@{alias}" for alias, number in aliases_of(model).items()}
            versions = list(_versions(client, name))
            if versions and LATEST in reasons:
                reasons.setdefault(max((one.number for one in versions), key=int), reasons[LATEST])
            for version in versions:
                found.needed |= version.needs(reasons.get(version.number))


def _versions(client: "MlflowClient", name: str) -> Iterator[_Version]:
    token = None
    while True:
        page = client.search_model_versions(f"name = '{name}'", page_token=token)
        for one in page:
            fingerprint = one.tags.get("fingerprint")
            yield _Version(name, str(one.version), one.run_id, one.source, one.current_stage, fingerprint)
        if not (token := page.token):
            return
