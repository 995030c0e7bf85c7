"""The asset `nightly_scores`, and its job. It has no upstream asset: what it evaluates is known only when it runs."""

import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from dagster import (
    AssetCheckResult,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    Definitions,
    MaterializeResult,
    MetadataValue,
    asset,
    define_asset_job,
)

from rpa_assets.assets.executor import DEVICE_TAG
from rpa_assets.assets.resources import RESOURCES
from rpa_assets.assets.step import reporting, runner_of
from rpa_assets.launchers.job import WorkerCrashed
from rpa_assets.nightly.gate import ADVISORY, CHECKS, Findings
from rpa_assets.nightly.night import Night, evaluate_study
from rpa_assets.nightly.schedule import nightly_schedule
from rpa_assets.nightly.studies import Catalog, plan_of, watched_studies
from rpa_assets.nightly.webhook import announce
from rpa_assets.stages.display import verbatim
from rpa_assets.storage.mending import mend_results
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError

log = logging.getLogger(__name__)

ASSET, JOB = "nightly_scores", "nightly_benchmarks"
ABOUT = "Evaluates each study's champion and tracked models on its benchmarks. It trains no model."


def nightly_definitions(catalog: Catalog) -> Definitions:
    @asset(
        name=ASSET,
        description=ABOUT,
        group_name="nightly",
        kinds={"mlflow", "duckdb"},
        check_specs=[
            AssetCheckSpec(name, asset=ASSET, description=text, blocking=name not in ADVISORY)
            for name, text in CHECKS.items()
        ],
        op_tags={DEVICE_TAG: "true"},
        required_resource_keys=set(RESOURCES),
    )
    def step(context: AssetExecutionContext) -> Iterator:
        with reporting(context, ASSET):
            yield from _run(context, catalog)

    job = define_asset_job(JOB, [step], description=ABOUT)
    return Definitions(assets=[step], jobs=[job], schedules=[nightly_schedule(JOB)], resources=RESOURCES)


def _run(context: AssetExecutionContext, catalog: Catalog) -> Iterator[MaterializeResult[None] | AssetCheckResult]:
    run_id = context.run.run_id
    try:
        night = Night(runner_of(context), datetime.now(UTC))
        mend_results(night.workspace)
        studies = {name: _findings(night, name, catalog) for name in watched_studies(night.workspace, catalog)}
        metadata = _metadata(night.workspace, studies)
    except Exception as error:
        announce(run_id, [str(error) if isinstance(error, UserError) else f"It crashed: {type(error).__name__}."])
        raise
    if not studies:
        log.info("No study has a champion, so there is nothing to evaluate. `rpa promote STUDY/MODEL` makes one.")
    failed = {
        check: [f"{name}: {line}" for name, findings in studies.items() for line in findings.failures[check]]
        for check in CHECKS
    }
    if failures := [line for check, lines in failed.items() if check not in ADVISORY for line in lines]:
        announce(run_id, failures)
    yield MaterializeResult(metadata=metadata)
    for check, lines in failed.items():
        found = {"found": MetadataValue.md(str.__str__(verbatim(["\n".join(lines)])))} if lines else {}
        severity = AssetCheckSeverity.WARN if check in ADVISORY else AssetCheckSeverity.ERROR
        yield AssetCheckResult(check_name=check, passed=not lines, severity=severity, metadata=found)
    if failures:
        # Dagster's own error would name the checks, and not the metrics.
        raise UserError("\n".join(["The nightly benchmarks failed.", *failures]))


def _findings(night: Night, name: str, catalog: Catalog) -> Findings:
    """One study's failure leaves the others their night."""
    findings = Findings()
    try:
        evaluate_study(night, plan_of(name, night.workspace, catalog), findings)
    except (UserError, WorkerCrashed) as error:
        findings.failures["coverage"].append(f"It could not be evaluated. {error}")
    for line in (*findings.warnings, *(line for check in ADVISORY for line in findings.failures[check])):
        log.warning("%s: %s", name, line)
    for line in findings.results:
        log.info("%s: %s", name, line)
    return findings


def _metadata(workspace: Workspace, studies: Mapping[str, Findings]) -> dict[str, Any]:
    shown: dict[str, str] = {}
    for name, findings in studies.items():
        from rpa_assets.reports import nightly_markdown

        lines = [*(line for lines in findings.failures.values() for line in lines), *findings.results]
        shown[f"{name}/findings"] = verbatim(["\n".join([*lines, *findings.warnings]) or "Nothing to compare."])
        shown[f"{name}/history"] = nightly_markdown(workspace, name)
    return {"studies": len(studies)} | {key: MetadataValue.md(str.__str__(text)) for key, text in shown.items() if text}
