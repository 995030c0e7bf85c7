"""Registering a model that the study did not train. MLflow gets a copy: a champion stays what it was when promoted."""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from rpa_assets.engine.packaging import Packager
from rpa_assets.engine.sources.model_files import files_in
from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.engine.stage import Resolution
from rpa_assets.stages.models import Model, style_of
from rpa_assets.storage.stage_folders import Manifest, StageFolder
from rpa_assets.tracking.pyfunc import weights_only
from rpa_assets.tracking.runs import track
from rpa_core.types.hashing import fingerprint

if TYPE_CHECKING:
    from mlflow import MlflowClient

KIND = "copy"


def copy_fingerprint(model: Model, run: Resolution) -> str:
    return fingerprint([KIND, run.sources[model.base].identity, style_of(model, run)])


def register_copy(client: "MlflowClient", package: Packager, study: str, name: str, model: Model) -> str:
    """Register a copy of the model, and return its version: an existing one if that has the same content."""
    workspace = package.workspace
    run = Resolution(workspace, {model.base: model.base.resolve(workspace, download=True)})
    stage = StageFolder(workspace, KIND, copy_fingerprint(model, run))
    with stage.lock():
        if same := client.search_model_versions(f"name = '{study}' AND tags.fingerprint = '{stage.fingerprint}'"):
            package(client, study)
            return str(same[0].version)
        shutil.rmtree(stage.partial, ignore_errors=True)
        inputs = _link_files(model, run, stage.partial / "model")
        settings = {"source": model.base.name, "prompt": style_of(model, run).model_dump(mode="json")}
        stage.commit(Manifest(KIND, stage.fingerprint, settings, inputs))
        try:
            return track(workspace, stage, study, name, 0, package).version
        finally:
            shutil.rmtree(stage.path)


def _link_files(model: Model, run: Resolution, folder: Path) -> dict[str, str]:
    """Symlink the model's files into `folder`. Returns the manifest's inputs: for an adapter, its base's identity."""
    weights = model.weights(run)
    folder.mkdir(parents=True)
    files = [file for file in weights.adapter.iterdir() if file.is_file()] if weights.adapter else None
    for file in weights_only(files or files_in(weights.folder), weights.own_folder):
        (folder / file.name).symlink_to(file.resolve())
    if weights.adapter is None:
        return {}
    # The adapter may name its base from its own folder, which the copy leaves.
    base = ModelSource(weights.source or str(weights.folder), None, weights.revision)
    configuration = json.loads((file := folder / "adapter_config.json").read_bytes())
    file.unlink()
    file.write_text(json.dumps(configuration | {"base_model_name_or_path": base.name, "revision": base.revision}))
    return {"base": base.find(run.workspace, download=False).identity}
