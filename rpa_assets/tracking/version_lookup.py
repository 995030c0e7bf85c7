"""A version in MLflow's registry: finding it by number or alias, and its files."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from rpa_assets.storage.stage_folders import MANIFEST, find_damage
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import tracking_uri
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.hashing import fingerprint

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

URI = re.compile(r"models:/(?P<name>[^/@:]+)(@(?P<alias>[\w-]+)|/(?P<number>[0-9]+))")


@dataclass(frozen=True)
class Origin:
    """What rpa-lab recorded of a version that it registered."""

    model: str
    seed: int
    manifest: dict[str, Any]


def registered_model(client: "MlflowClient", name: str) -> "RegisteredModel | None":
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise


def registered_models(client: "MlflowClient") -> "list[RegisteredModel]":
    """All registered models, across MLflow's pages of a hundred."""
    page = client.search_registered_models()
    models = list(page)
    while page.token:
        models += (page := client.search_registered_models(page_token=page.token))
    return models


def versions_of(client: "MlflowClient", name: str) -> "list[ModelVersion]":
    """All of a model's versions, across MLflow's pages."""
    page = client.search_model_versions(f"name = '{name}'")
    versions = list(page)
    while page.token:
        versions += (page := client.search_model_versions(f"name = '{name}'", page_token=page.token))
    return versions


def aliases_of(model: "RegisteredModel | None") -> dict[str, str]:
    """Each alias's version, as a string: SQLite gives numbers, and a server text."""
    return {alias: str(number) for alias, number in model.aliases.items()} if model else {}


def parse_uri(uri: str) -> re.Match[str]:
    if parts := URI.fullmatch(uri):
        return parts
    raise UserError(f"'{uri}' names no version: write models:/NAME@ALIAS or models:/NAME/NUMBER")


def find_version(client: "MlflowClient", uri: str) -> "ModelVersion":
    from mlflow.exceptions import MlflowException

    name, alias, number = parse_uri(uri).group("name", "alias", "number")
    if (model := registered_model(client, name)) is None:
        known = [other.name for other in registered_models(client)]
        raise UserError(f"MLflow has no model called '{name}'. {suggestion(name, known) if known else ''}".strip())
    if alias == "latest":
        return client.get_model_version_by_alias(name, alias)
    aliases = aliases_of(model)
    if alias and alias not in aliases:
        raise UserError(f"'{name}' has no alias '{alias}'. {suggestion(alias, aliases) if aliases else ''}".strip())
    try:
        return client.get_model_version(name, number or aliases[alias])
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            raise UserError(f"'{name}' has no version {number} in MLflow") from None
        raise


def origin_of(client: "MlflowClient", workspace: Workspace, version: "ModelVersion") -> Origin | None:
    if "fingerprint" not in version.tags:
        return None
    run = client.get_run(version.run_id)
    manifest = _stored_manifest(workspace, run.info.artifact_uri)
    return Origin(run.data.tags["model"], int(run.data.tags["seed"]), manifest)


def _stored_manifest(workspace: Workspace, artifacts: str) -> dict[str, Any]:
    file = fetch(workspace, f"{artifacts}/{MANIFEST}", download=True)
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise UserError(f"{file}: damaged. {_remedy(workspace, file)}") from None


def refuse_damaged(workspace: Workspace, model: Path, origin: Origin | None) -> None:
    """Raise `UserError` if the files in `model`, a folder from `fetch`, differ from the version's manifest."""
    listed = origin.manifest.get("files", {}) if origin else {}
    files = {name.removeprefix("model/"): file for name, file in listed.items() if name.startswith("model/")}
    if damage := find_damage(workspace, model, files):
        raise UserError(f"{damage[0]}. {_remedy(workspace, model)}")


def _remedy(workspace: Workspace, fetched: Path) -> str:
    if fetched.is_relative_to(workspace.downloads):
        return f"Delete {fetched}, and it is downloaded again."
    return "`rpa run` of the study that trained it copies it again."


def fetch(workspace: Workspace, artifact: str, *, download: bool) -> Path:
    """An artifact's local path. A server's is downloaded once, since a run's files do not change."""
    from mlflow.artifacts import download_artifacts
    from mlflow.utils.file_utils import local_file_uri_to_path

    if artifact.startswith(("file:", "/")):
        if not (path := Path(local_file_uri_to_path(artifact))).exists():
            raise UserError(f"MLflow's record names {path}, which is gone")
        return path
    store = tracking_uri(workspace)
    target = workspace.downloads / "registered" / fingerprint(artifact)
    if target.exists():
        return target
    if not download:
        raise UserError("its weights are not downloaded yet; `rpa run` fetches them")
    target.parent.mkdir(parents=True, exist_ok=True)
    with workspace.lock(f"download-{target.name}"), TemporaryDirectory(dir=target.parent) as scratch:
        if not target.exists():
            shutil.move(download_artifacts(artifact, dst_path=f"{scratch}/a", tracking_uri=store), target)
    return target
