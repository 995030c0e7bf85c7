"""Making a study's registered versions load and serve by MLflow's own means. Their weights and numbers stay."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from rpa_assets.engine.sources.model_files import ADAPTER, files_in
from rpa_assets.engine.sources.registered import VersionFiles
from rpa_assets.storage.stage_folders import file_digest
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.pyfunc import write_package
from rpa_assets.tracking.runs import adapter_base
from rpa_assets.tracking.version_lookup import fetch, origin_of, versions_of
from rpa_core.data.card import Card
from rpa_core.inference.chat import UNSTYLED
from rpa_core.types.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

log = logging.getLogger(__name__)
PACKAGED = "pyfunc"
"""A version's tag, set once all its files are there."""


@dataclass(frozen=True)
class Packager:
    """Adds MLflow's files to each version of a study that lacks them. `cards` reads the study's characters."""

    workspace: Workspace
    cards: Callable[[], Sequence[Card]]

    def __call__(self, client: "MlflowClient", study: str) -> None:
        from mlflow.exceptions import MlflowException

        cards = cache(self.cards)
        for version in versions_of(client, study):
            if "fingerprint" in version.tags and PACKAGED not in version.tags:
                try:
                    self._package(client, version, cards())
                except (UserError, MlflowException) as error:
                    log.warning("MLflow cannot load models:/%s/%s: %s", study, version.version, error)

    def _package(self, client: "MlflowClient", version: "ModelVersion", cards: Sequence[Card]) -> None:
        origin = origin_of(client, self.workspace, version)
        assert origin
        style = origin.manifest["settings"].get("prompt") or UNSTYLED.model_dump(mode="json")
        base = self._base(VersionFiles(client, self.workspace, version, origin, download=False))
        with TemporaryDirectory() as folder:
            write_package(Path(folder), version.run_id, {"prompt": style, "base": base}, cards)
            client.log_artifacts(version.run_id, folder, "model")
        client.set_model_version_tag(version.name, version.version, PACKAGED, "ResponsesAgent")

    def _base(self, files: VersionFiles) -> dict[str, Any] | None:
        """Where `PackagedModel` finds an adapter's base. None for whole weights."""
        client, version = files.client, files.version
        listed = [file.path for file in client.list_artifacts(version.run_id, "model")]
        if not listed:
            raise UserError("its files are gone")
        if f"model/{ADAPTER}" not in listed:
            return None
        with TemporaryDirectory() as scratch:
            named = adapter_base(Path(client.download_artifacts(version.run_id, f"model/{ADAPTER}", scratch)).parent)
        assert named
        if run := files.run_of_base(named[0]):
            return {"artifact": f"runs:/{run.info.run_id}/model"}
        weights, _ = files.pretrained_base(*named)
        names = {file.relative_to(weights.folder).as_posix(): file for file in files_in(weights.folder)}
        if weights.revision:
            return {"name": weights.source, "revision": weights.revision, "files": list(names)}
        # From the version's own folder too, since a workspace moves with its project.
        beside = version.source.startswith(("file:", "/")) and fetch(self.workspace, version.source, download=False)
        return {
            "name": str(weights.folder),
            "places": [os.path.relpath(weights.folder.resolve(), beside)] if beside else [],
            "digests": {name: file_digest(self.workspace, file) for name, file in names.items()},
        }
