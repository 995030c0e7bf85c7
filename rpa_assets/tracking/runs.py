"""A trained stage as an MLflow run and a registered version. Receipts spare a cached rerun the import of MLflow."""

import hashlib
import json
import logging
import math
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpa_assets.storage.files import atomic_write, write_text
from rpa_assets.storage.stage_folders import MANIFEST, Manifest, StageFolder, find_damage, listed
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking import store
from rpa_assets.tracking.store import TrackingError, prepare_tracking, tracking_uri
from rpa_core.training.summary import unchanged_note
from rpa_core.types.rows import read_rows

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

__all__ = [
    "Tracked",
    "TrackingError",
    "model_alias",
    "prepare_tracking",
    "restore_from_mlflow",
    "track",
    "track_scores",
    "tracking_uri",
]

log = logging.getLogger(__name__)

BASE_PLACES = "base_places"
"""A version's tag: where to look for the folder that its adapter sits on."""
LONGEST_VALUE = 6000
LONGEST_KEY = 230
"""MLflow allows 250, and a key may gain a digest and a part's number."""


@dataclass(frozen=True)
class Tracked:
    """Where a trained stage is in MLflow: its run and its registered version."""

    run_id: str
    experiment_id: str
    name: str
    """The registered model, which is named after the study."""
    version: str
    url: str
    """The run's page in MLflow's UI."""


def model_alias(model: str, seed: int) -> str:
    return f"{model}-seed{seed}"


def adapter_base(folder: Path) -> tuple[str, str | None] | None:
    """The hub name or path of the model that an adapter sits on, and its revision. None for whole weights."""
    if not (file := folder / "adapter_config.json").exists():
        return None
    configuration = json.loads(file.read_bytes())
    return configuration.get("base_model_name_or_path") or "", configuration.get("revision")


def track(workspace: Workspace, stage: StageFolder, study: str, model: str, seed: int) -> Tracked:
    """Log a complete training stage and register its weights. A second call, even after a kill, adds nothing twice."""
    manifest = stage.finished()
    alias = model_alias(model, seed)
    # One receipt an alias, so that going back to earlier settings moves the alias back too.
    receipt = workspace.mlflow / "receipts" / study / f"{alias}.json"
    place = "workspace" if store.is_own(workspace) else store.without_secrets(tracking_uri(workspace))
    subject = {"store": place, "fingerprint": stage.fingerprint, "build": manifest.build}
    with store.failures_named(workspace):
        prepare_tracking(workspace)
        kept = _read(receipt)
        last = Tracked(**kept["tracked"]) if kept.get("subject") == subject else None
        if last and not store.may_have_lost(workspace, last.run_id, study, alias):
            _repair_copy(stage, study, last.run_id)
            return replace(last, url=_page(workspace, last.experiment_id, last.run_id))
        client = store.open_client(workspace)
        with workspace.lock("mlflow"):
            receipt.unlink(missing_ok=True)
            run = _find_run(client, _experiment(client, workspace, study), manifest, model, seed)
            if run.info.status != "FINISHED":
                _log_stage(client, run, stage, manifest)
            _repair_copy(stage, study, run.info.run_id)
            version = _register(client, run, stage, study, alias)
            run_id, experiment_id = run.info.run_id, run.info.experiment_id
            tracked = Tracked(run_id, experiment_id, study, version, _page(workspace, experiment_id, run_id))
            write_text(receipt, json.dumps({"subject": subject, "tracked": asdict(tracked)}))
        return tracked


def track_scores(workspace: Workspace, tracked: Tracked, metrics: Mapping[str, float]) -> None:
    """Add held-out results to a model's run. Only the values that changed are sent."""
    receipt = workspace.mlflow / "receipts" / f"{tracked.run_id}.json"
    with store.failures_named(workspace), workspace.lock(f"mlflow-{tracked.run_id}"):
        kept = _read(receipt)
        changed = {name: value for name, value in metrics.items() if math.isfinite(value) and kept.get(name) != value}
        if not changed:
            return
        client = store.open_client(workspace)
        from mlflow.entities import Metric

        now = _milliseconds(datetime.now())
        scores = [Metric(_key(name), value, now, 0) for name, value in changed.items()]
        client.log_batch(tracked.run_id, scores, synchronous=True)
        write_text(receipt, json.dumps(kept | changed))


def _page(workspace: Workspace, experiment_id: str, run_id: str) -> str:
    return f"{store.ui_address(workspace)}/#/experiments/{experiment_id}/runs/{run_id}"


def _repair_copy(stage: StageFolder, study: str, run_id: str) -> None:
    """Repair MLflow's copy of the stage's model and manifest, if that lies in the workspace."""
    workspace = stage.workspace
    copy = workspace.mlflow / "artifacts" / study / run_id / "artifacts"
    if not copy.is_dir():
        return
    files = {name: file for name, file in stage.finished().files.items() if name.startswith("model/")}
    for damage in find_damage(workspace, copy, files | {MANIFEST: listed(workspace, stage.path / MANIFEST)}):
        with atomic_write(damage.path) as temporary:
            shutil.copyfile(stage.path / damage.path.relative_to(copy), temporary)
        log.warning("%s, and copied again from its stage.", damage)


def restore_from_mlflow(stage: StageFolder) -> bool:
    """Restore damaged model files from MLflow's copies in the workspace, to spare a training. True if any was."""
    workspace, manifest, mended = stage.workspace, stage.manifest(), False
    for name, written in manifest.files.items() if manifest else ():
        for damage in find_damage(workspace, stage.path, {name: written}) if name.startswith("model/") else ():
            copies = workspace.mlflow.glob("artifacts/*/*/artifacts")
            if copy := next((one for one in copies if not find_damage(workspace, one, {name: written})), None):
                with atomic_write(damage.path) as temporary:
                    shutil.copyfile(copy / name, temporary)
                log.warning("%s, and copied back from MLflow.", damage)
                mended = True
    return mended


def _experiment(client: "MlflowClient", workspace: Workspace, study: str) -> str:
    experiment = client.get_experiment_by_name(study)
    if experiment is None:
        # Without a server, MLflow would put the artifacts under whichever folder the command was run in.
        location = None if store.is_server(workspace) else f"{store.artifact_root(workspace)}/{study}"
        return client.create_experiment(study, location)
    if experiment.lifecycle_stage != "active":
        # A deleted experiment keeps its name, so no new one can take it.
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _find_run(client: "MlflowClient", experiment_id: str, manifest: Manifest, model: str, seed: int) -> "Run":
    tags = {"fingerprint": manifest.fingerprint, "build": manifest.build, "model": model, "seed": str(seed)}
    same = " AND ".join(f"tags.{name} = '{value}'" for name, value in tags.items())
    if found := client.search_runs([experiment_id], same, max_results=1):
        return found[0]
    start = _milliseconds(datetime.fromisoformat(manifest.created_at)) - round(manifest.seconds * 1000)
    return client.create_run(experiment_id, start, {**tags, "kind": manifest.kind}, model_alias(model, seed))


def _log_stage(client: "MlflowClient", run: "Run", stage: StageFolder, manifest: Manifest) -> None:
    from mlflow.entities import Metric, Param, RunTag

    # MLflow drops a point that it already has, time included, so a fixed time makes a second try add nothing.
    end = _milliseconds(datetime.fromisoformat(manifest.created_at))
    steps = stage.path / "training_steps.jsonl"
    rows = read_rows(steps) if steps.exists() else ()
    facts = {**manifest.facts, **{f"input.{role}": fingerprint for role, fingerprint in manifest.inputs.items()}}
    client.log_batch(
        run.info.run_id,
        metrics=[Metric(_key(row["metric"]), row["value"], end, row["step"]) for row in rows],
        params=[Param(key, value) for key, value in _params(manifest.settings)],
        tags=[RunTag(_key(f"rpa.{name}"), str(value)[:LONGEST_VALUE]) for name, value in facts.items()],
        # Whatever MLFLOW_ENABLE_ASYNC_LOGGING says: a failure in the background would be recorded as a success.
        synchronous=True,
    )
    if note := unchanged_note("this", manifest.facts):
        client.set_tag(run.info.run_id, "mlflow.note.content", note, synchronous=True)
    if not (stage.path / "model").is_dir():
        raise FileNotFoundError(f"{stage.path} has no folder named model")
    client.log_artifacts(run.info.run_id, str(stage.path / "model"), "model")
    client.log_artifact(run.info.run_id, str(stage.path / MANIFEST))
    client.set_terminated(run.info.run_id, "FINISHED", end)


def _register(client: "MlflowClient", run: "Run", stage: StageFolder, name: str, alias: str) -> str:
    manifest = stage.finished()
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    if versions := client.search_model_versions(f"name = '{name}' AND run_id = '{run.info.run_id}'"):
        version = versions[0]
    else:
        tags = {"fingerprint": manifest.fingerprint, "weights_hash": str(manifest.facts.get("weights_hash", ""))}
        if (base := adapter_base(stage.path / "model")) and Path(base[0]).is_absolute():
            tags[BASE_PLACES] = json.dumps(stage.workspace.places_of(Path(base[0])))
        version = client.create_model_version(
            name,
            f"{run.info.artifact_uri}/model",
            run.info.run_id,
            tags,
            description=unchanged_note(alias, manifest.facts) or None,
        )
    client.set_registered_model_alias(name, alias, version.version)
    return str(version.version)


def _params(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings under dotted keys. A value too long for MLflow goes on in `<key>.part2`, and so on."""
    for name, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _params(value, f"{prefix}{name}.")
            continue
        key = _key(f"{prefix}{name}")
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield key, text[:LONGEST_VALUE]
        for part, start in enumerate(range(LONGEST_VALUE, len(text), LONGEST_VALUE), 2):
            yield f"{key}.part{part}", text[start : start + LONGEST_VALUE]


def _key(name: str) -> str:
    """A name that MLflow accepts. One that had to change gains a digest, so that `a@1` and `a+1` stay apart."""
    if len(name) <= LONGEST_KEY and re.fullmatch(r"\w[\w.\- ]*(/\w[\w.\- ]*)*", name):
        return name
    plain = re.sub(r"[^\w.\- ]|^\.", "_", name)[:LONGEST_KEY]
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _read(receipt: Path) -> dict[str, Any]:
    try:
        return json.loads(receipt.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
