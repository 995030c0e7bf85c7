"""What Dagster's step does for any stage: resolve, look in the cache, build, publish, show."""

import logging
import os
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dagster import (
    AssetCheckResult,
    AssetCheckSeverity,
    AssetExecutionContext,
    DataVersion,
    Failure,
    MaterializeResult,
    MetadataValue,
)
from filelock import Timeout

from rpa_assets.assets.guards import end_with_the_run, refuse_empty_selection, refuse_run_config
from rpa_assets.assets.sharding import built_shards
from rpa_assets.catalog import refuse_taken_name
from rpa_assets.journal import Entry, StageProgress, duration, forwarding_logs, write_entry
from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.launchers.job import await_writer
from rpa_assets.launchers.launching import WorkerCrashed, launch
from rpa_assets.sources.resolving import require_all, resolve_once
from rpa_assets.stages.building import build_stage, current_manifest, is_complete, prepare_build, refuse_low_yield
from rpa_assets.stages.display import Link, Markdown, verbatim
from rpa_assets.stages.obstacles import refuse_obstacles
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.stage import Audit, CheckFailed, Resolution, Stage
from rpa_assets.storage.contents import keep_earlier_names
from rpa_assets.storage.disk import disk_failure
from rpa_assets.storage.mending import mend_results
from rpa_assets.storage.results import StudyStage, publish, record_study
from rpa_assets.storage.tracking import mend_from_copy
from rpa_assets.storage.uses import announce
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError

log = logging.getLogger(__name__)


@contextmanager
def reporting(context: AssetExecutionContext, key: str) -> Iterator[None]:
    """Guards a step, and turns a user's mistake into a failure that is only its message."""
    try:
        refuse_empty_selection(context)
        refuse_run_config(context)
        end_with_the_run()
        write_entry(Entry(key, "started"))
        with forwarding_logs(key, context.log):
            yield
    except Exception as error:
        # Dagster copies a step's output to the terminal with `tail`, which it stops at once unless told to wait.
        # On a busy machine that loses the last lines, and those say why the step failed.
        os.environ.setdefault("DAGSTER_COMPUTE_LOG_TAIL_WAIT_AFTER_FINISH", "2")
        if not isinstance(error, UserError) and (cause := disk_failure(Workspace.from_environment(), error)):
            error = UserError(cause)
        if isinstance(error, UserError | WorkerCrashed):
            write_entry(Entry(key, "failed" if isinstance(error, UserError) else "crashed", str(error)))
            raise Failure(str(error), allow_retries=False) from None
        write_entry(Entry(key, "crashed", f"{type(error).__name__}: {error}"))
        raise


def run_step(
    context: AssetExecutionContext, stage: Stage, plan: Plan | None
) -> Iterator[MaterializeResult[None] | AssetCheckResult]:
    """`plan` is None for a stage that belongs to no one study."""
    check = stage.check[0] if stage.check else None
    with reporting(context, stage.label.key):
        run = _resolve(context, stage, plan)
        try:
            metadata = _materialize(context, stage, run)
        except CheckFailed as error:
            found = {"found": _shown(verbatim([str(error)]))}
            yield AssetCheckResult(check_name=check, passed=False, severity=AssetCheckSeverity.ERROR, metadata=found)
            raise
    passed = [AssetCheckResult(check_name=check, passed=True)] if check else []
    yield MaterializeResult(
        metadata={name: _shown(value) for name, value in metadata.items()},
        data_version=DataVersion(run.fingerprint(stage)),
        check_results=[*passed, *(_audited(audit, metadata[audit.fact]) for audit in stage.audits)],
    )


def _audited(audit: Audit, count: int) -> AssetCheckResult:
    return AssetCheckResult(
        check_name=audit.name, passed=not count, severity=AssetCheckSeverity.WARN, metadata={audit.fact: count}
    )


def _resolve(context: AssetExecutionContext, stage: Stage, plan: Plan | None) -> Resolution:
    run_id, workspace = context.run.run_id, Workspace.from_environment().create()
    _mend_once(run_id, workspace)
    sources = plan.sources() if plan else stage.sources().values()
    run = Resolution(workspace, require_all(sources, lambda source: resolve_once(source, workspace, run_id)))
    if plan:
        selected = {key.to_user_string() for key in context.job_def.asset_layer.selected_asset_keys}
        _record_once(run_id, plan, run, selected)
    return run


def _mend_once(run_id: str, workspace: Workspace) -> None:
    mended = workspace.runs / run_id / "mended"
    if not mended.exists():
        mend_results(workspace)
        keep_earlier_names(workspace)
        mended.parent.mkdir(exist_ok=True)
        mended.touch()


def _record_once(run_id: str, plan: Plan, run: Resolution, selected: Set[str]) -> None:
    """Once a run, or the later steps of an older run would bring its settings back after an edit."""
    recorded = run.workspace.runs / run_id / f"{plan.study.name}.recorded"
    if recorded.exists():
        return
    announce(run.workspace, run_id, (run.folder(stage) for stage in plan.stages if stage.stored))
    # Every refusal comes before the record, which takes the rows of other settings off the leaderboard.
    refuse_taken_name(plan, run.workspace)
    for stage in plan.stages:
        alone = stage.label.key in selected and any(given.label.key not in selected for given in stage.upstream())
        if alone and not (stage.stored and is_complete(stage, run)):
            _require_inputs(stage, run, selected)
    refuse_obstacles(plan, run)
    chosen_launcher().inspect(plan, run)
    rows = [
        StudyStage(at.key, stage.kind, run.fingerprint(stage), at.model, at.seed, at.method, at.benchmark, at.part)
        for stage in plan.stages
        if stage.stored and (at := stage.label)
    ]
    record_study(run.workspace, plan.study.name, rows)
    run.workspace.remember_study(plan.study.name, plan.file)
    recorded.touch()


def _materialize(context: AssetExecutionContext, stage: Stage, run: Resolution) -> dict[str, Any]:
    key = stage.label.key
    if not stage.stored:
        _require_inputs(stage, run)
        shown = stage.present(run)
        write_entry(Entry(key, "built"))
        return shown
    cached, folder = not use_stage(context, stage, run), run.folder(stage)
    manifest = folder.finished()
    for warning in manifest.warnings:
        log.warning("%s", warning)
    refuse_low_yield(manifest)
    state = {"status": "cached" if cached else "built", "seconds": manifest.seconds, "folder": folder.path}
    warnings = {"warnings": verbatim(manifest.warnings)} if manifest.warnings else {}
    metadata = {**manifest.facts, **state, **warnings, **stage.present(run)}
    write_entry(Entry(key, "cached") if cached else Entry(key, "built", f"in {duration(manifest.seconds)}"))
    return metadata


def use_stage(context: AssetExecutionContext, stage: Stage, run: Resolution) -> bool:
    """`ensure_built`, made known to any cleaning: before, and after, so that the run is alive until its next step."""
    announce(run.workspace, context.run.run_id, [run.folder(stage)])
    built = ensure_built(context, stage, run)
    announce(run.workspace, context.run.run_id, [run.folder(stage)])
    return built


def ensure_built(context: AssetExecutionContext, stage: Stage, run: Resolution) -> bool:
    """Build the stage unless it is complete, and publish its rows. Returns whether it was built now."""
    with _holding(stage, run):
        due = not is_complete(stage, run)
        if due and mend_from_copy(run.folder(stage)):
            due = not is_complete(stage, run)
        if due:
            _require_inputs(stage, run)
            prepare_build(stage, run)
            if stage.devices:
                with built_shards(context, stage, run):
                    launch(context, stage, run)
            else:
                build_stage(stage, run, StageProgress(stage.label.key, context.log))
        publish(run.workspace, run.folder(stage))
    return due


@contextmanager
def _holding(stage: Stage, run: Resolution) -> Iterator[None]:
    lock = run.folder(stage).lock()
    try:
        held = lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another run or study that is building the same stage")
        held = lock.acquire(poll_interval=0.5)
    with held:
        await_writer(stage, run)
        yield


def _require_inputs(stage: Stage, run: Resolution, coming: Set[str] = frozenset()) -> None:
    needed = (given for given in stage.upstream() if given.label.key not in coming)
    if absent := [given.label.key for given in needed if current_manifest(given, run) is None]:
        raise UserError(
            f"{stage.label.key} needs {', '.join(absent[:3])}{' and more' if absent[3:] else ''}, not built with the "
            f"current settings. Select it with all that it needs: --select '*{stage.label.key}'"
        )


def _shown(value: Any) -> Any:
    if isinstance(value, Markdown):
        return MetadataValue.md(str.__str__(value))
    if isinstance(value, Link):
        return MetadataValue.url(str.__str__(value))
    return MetadataValue.path(value) if isinstance(value, Path) else value
