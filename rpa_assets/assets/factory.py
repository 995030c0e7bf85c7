"""Studies in, Dagster assets out."""

from collections.abc import Iterator, Mapping

from dagster import AssetCheckSpec, AssetExecutionContext, AssetKey, AssetsDefinition, asset

from rpa_assets.assets.executor import DEVICE_TAG
from rpa_assets.assets.resources import RESOURCES
from rpa_assets.assets.step import reporting, run_step
from rpa_assets.catalog import Broken
from rpa_assets.stages.display import verbatim
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.stage import Resolution, Stage, as_loaded
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError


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


def _stage_asset(stage: Stage, plan: Plan | None, loaded: Resolution) -> AssetsDefinition:
    label, key = stage.label, AssetKey.from_user_string(stage.label.key)
    tags = {"stage": stage.kind, "study": label.study, "model": label.model, "algo": label.method}
    tags |= {"benchmark": label.benchmark, "seed": None if label.seed is None else str(label.seed)}
    checks = [AssetCheckSpec(audit.name, asset=key, description=audit.description) for audit in stage.audits]
    if stage.check:
        checks.append(AssetCheckSpec(stage.check[0], asset=key, description=stage.check[1], blocking=True))

    @asset(
        key=key,
        deps=[AssetKey.from_user_string(given.label.key) for given in stage.upstream()],
        description=label.description,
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


def _broken_asset(name: str, broken: Broken) -> AssetsDefinition:
    """Stands in for the study's report, so that its error shows in the UI, and selecting it fails."""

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
