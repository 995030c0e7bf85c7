"""The state of each of a study's stages: against its file where that can be read, and else as it last ran."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

from pydantic_core import to_json

from rpa_assets.housekeeping.studies import KnownStudy
from rpa_assets.lineage.changes import changes
from rpa_assets.stages.building import current_manifest, varying_inputs
from rpa_assets.stages.stage import Part, Resolution, Stage
from rpa_assets.storage.stages import Manifest, StageFolder, is_finished

State = Literal["done", "running", "stale", "unfinished", "to run"]
STATES: tuple[State, ...] = get_args(State)
SHOWN_CAUSES = 3


@dataclass(frozen=True)
class StageState:
    key: str
    state: State
    fingerprint: str
    note: str = ""


def stage_states(study: KnownStudy, held: Collection[str]) -> list[StageState]:
    """`held` are the fingerprints that are being built."""
    recorded = study.snapshots[-1]["stages"] if study.snapshots else []
    if study.plan is None or (study.problem and recorded):
        folders = {row["key"]: StageFolder(study.workspace, row["kind"], row["fingerprint"]) for row in recorded}
        return [_state(key, folder, folder.manifest(), held) for key, folder in folders.items()]
    states: dict[Stage, StageState] = {}
    for stage in (stage for stage in study.plan.stages if stage.stored):
        states[stage] = found = _planned(stage, study, held)
        for given in varying_inputs(stage).values() if found.state == "done" else ():
            if states[given].state == "stale" or study.run.folder(given).manifest() is None:
                states[stage] = replace(found, state="stale", note=f"{given.label.key} is to be built again")
    return list(states.values())


def _state(key: str, folder: StageFolder, manifest: Manifest | None, held: Collection[str]) -> StageState:
    if folder.fingerprint in held:
        return StageState(key, "running", folder.fingerprint)
    if manifest and not is_finished(manifest.facts):
        note = f"{manifest.facts['unscored']} unscored, which the next run tries again"
        return StageState(key, "unfinished", folder.fingerprint, note)
    if manifest:
        return StageState(key, "done", folder.fingerprint)
    if folder.partial.exists():
        return StageState(key, "unfinished", folder.fingerprint, "interrupted; the next run resumes it")
    return StageState(key, "to run", folder.fingerprint)


def _planned(stage: Stage, study: KnownStudy, held: Collection[str]) -> StageState:
    key, run = stage.label.key, study.run
    if not run.knows(stage):
        return StageState(key, "to run", "")
    folder = run.folder(stage)
    found = _state(key, folder, current_manifest(stage, run), held)
    if found.state != "to run":
        return found
    if folder.path.exists():
        whole = "it has no manifest"
        if manifest := folder.manifest():
            whole = "an input was built again" if stage.stands(manifest, run) else "an upgrade corrects its result"
        return StageState(key, "stale", folder.fingerprint, str(next(iter(folder.damage()), whole)))
    had = (row for snapshot in reversed(study.snapshots) for row in snapshot["stages"] if row["key"] == key)
    for earlier in (StageFolder(study.workspace, row["kind"], row["fingerprint"]) for row in had):
        if earlier.fingerprint in held:
            return StageState(key, "running", earlier.fingerprint, "with the settings before an edit")
        if manifest := earlier.manifest():
            causes = list(dict.fromkeys(_causes(stage, run, manifest))) or ["rpa-lab's code for it"]
            more = f" and {len(causes) - SHOWN_CAUSES} more" if causes[SHOWN_CAUSES:] else ""
            return StageState(key, "stale", folder.fingerprint, f"changed: {', '.join(causes[:SHOWN_CAUSES])}{more}")
    return found


def _causes(stage: Stage, run: Resolution, before: Manifest) -> Iterator[str]:
    yield from (".".join(change.path) for change in changes(before.settings, json.loads(to_json(stage.settings()))))
    for role, source in stage.sources().items():
        if before.inputs.get(role) != run.sources[source].identity:
            yield source.name
    for role, given in stage.inputs().items():
        if before.inputs.get(role) != run.fingerprint(given):
            yield (given.stage if isinstance(given, Part) else given).label.key
