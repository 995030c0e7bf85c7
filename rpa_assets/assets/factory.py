"""From studies to Dagster's definitions: an asset for each stage, the resources, and the executor."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from dagster import (
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    ExecutorDefinition,
    InitResourceContext,
    MetadataValue,
    Permissive,
    asset,
    in_process_executor,
    multiprocess_executor,
    resource,
)
from pydantic_core import to_json

from rpa_assets.assets.head_start import is_all_cached
from rpa_assets.assets.keys import asset_key
from rpa_assets.assets.step import reporting, run_step
from rpa_assets.engine.stage import Resolution, Stage, as_loaded, verbatim
from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.launchers.launcher import Launcher
from rpa_assets.plan.catalog import Broken
from rpa_assets.plan.plan import Plan
from rpa_assets.stages.train.base import TrainingStage
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError

DEVICE_TAG = "rpa/device"
"""On a step that holds devices. A stage's says how many."""
MOST_LIGHT_STEPS = 4
SOURCE_LABELS = {"base": "base_model"}
PRELOADED = ["rpa_assets.assets.preload", "dagster._core.executor.multiprocess"]
"""Dagster puts its executor first unless it is listed."""


@resource(description="The folder that holds all results: RPA_HOME, or else .rpa")
def workspace(_: InitResourceContext) -> Workspace:
    return Workspace.named()


@resource(description="Where stages that need a device run: here, or on the Ray cluster at RPA_RAY_ADDRESS")
def launcher(_: InitResourceContext) -> Launcher:
    return chosen_launcher()


@resource(
    config_schema=Permissive(description="Values by dotted key, as in `rl.steps: 8`"),
    description="Changes to the studies' settings for this run, as `rpa run --set` makes them",
)
def overrides(context: InitResourceContext) -> dict[str, Any]:
    return dict(context.resource_config or {})


RESOURCES = {"workspace": workspace, "launcher": launcher, "overrides": overrides}


def chosen_executor() -> ExecutorDefinition:
    """Each step in a forked process, unless none has anything to build."""
    if is_all_cached():
        return in_process_executor
    return multiprocess_executor.configured(_configuration, name="forking", config_schema={})


def build_assets(catalog: Mapping[str, Plan | Broken]) -> list[AssetsDefinition]:
    assets = {}
    stages = (stage for entry in catalog.values() if isinstance(entry, Plan) for stage in entry.stages)
    loaded = as_loaded(stages, Workspace.named())
    for name, entry in catalog.items():
        if isinstance(entry, Broken):
            assets[f"report/{name}"] = _broken_asset(name, entry)
            continue
        for stage in entry.stages:
            if stage.label.key not in assets:
                assets[stage.label.key] = _stage_asset(stage, entry if stage.label.study else None, loaded)
    return list(assets.values())


def _configuration(_: Any) -> dict[str, Any]:
    launcher = chosen_launcher()
    devices = launcher.slots()
    # Steps that wait for several GPUs must not take the places of those that could use the few that are left.
    sizes = () if launcher.remote else range(2, devices + 1)
    larger = [{"key": DEVICE_TAG, "value": str(size), "limit": devices // size} for size in sizes]
    return {
        "start_method": {"forkserver": {"preload_modules": PRELOADED}},
        "max_concurrent": devices + min(os.cpu_count() or 1, MOST_LIGHT_STEPS),
        # A step that would only wait for a device is not started. The locks, or Ray, settle it between runs.
        "tag_concurrency_limits": [{"key": DEVICE_TAG, "limit": devices}, *larger],
    }


def _stage_asset(stage: Stage, plan: Plan | None, loaded: Resolution) -> AssetsDefinition:
    label, key = stage.label, asset_key(stage)
    tags = {"stage": stage.kind, "study": label.study, "model": label.model, "algo": label.method}
    tags |= {"benchmark": label.benchmark, "seed": None if label.seed is None else str(label.seed)}
    checks = [AssetCheckSpec(audit.name, asset=key, description=audit.description) for audit in stage.audits]
    if stage.check:
        checks.append(AssetCheckSpec(stage.check[0], asset=key, description=stage.check[1], blocking=True))

    @asset(
        key=key,
        deps=list(map(asset_key, stage.upstream())),
        description=label.description,
        metadata=_metadata(stage, plan),
        group_name=label.study or "shared_data",
        kinds=set(stage.tools),
        tags={name: value for name, value in tags.items() if value},
        code_version=loaded.fingerprint(stage),
        check_specs=checks,
        required_resource_keys=set(RESOURCES),
        op_tags={DEVICE_TAG: str(stage.devices)} if stage.devices else None,
    )
    def step(context: AssetExecutionContext) -> Iterator:
        yield from run_step(context, stage, plan)

    return step


def _metadata(stage: Stage, plan: Plan | None) -> dict[str, Any]:
    """What the study says of the stage, which the UI shows before any run: its sources and its settings."""
    shown: dict[str, Any] = {SOURCE_LABELS.get(role, role): one.name for role, one in stage.sources().items()}
    if isinstance(stage, TrainingStage) and stage.start.trained:
        shown["starts_from"] = MetadataValue.asset(asset_key(stage.start.trained))
    if settings := stage.settings():
        shown["settings"] = MetadataValue.json(json.loads(to_json(settings)))
    return shown | ({"study_file": plan.file} if plan else {})


def _broken_asset(name: str, broken: Broken) -> AssetsDefinition:
    """A failing asset in place of a broken study's report, so that its error shows in the UI."""

    @asset(
        key=["report", name],
        description=f"This study does not load.\n\n{verbatim([broken.error])}",
        group_name="broken_studies",
        required_resource_keys=set(RESOURCES),
        tags={"stage": "report", "study": name[:63], "broken": "true"},
    )
    def step(context: AssetExecutionContext) -> None:
        with reporting(context, f"report/{name}"):
            raise UserError(broken.error)

    return step
