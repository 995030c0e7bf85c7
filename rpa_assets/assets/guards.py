"""Ways in which a Dagster run would keep devices busy with work that nobody wants."""

import multiprocessing
import os
import threading
from typing import Any

from dagster import AssetExecutionContext

from rpa_core.errors import UserError


def refuse_empty_selection(context: AssetExecutionContext) -> None:
    """Dagster takes a selector that matches nothing for no selector, and runs every asset. `*` lists them all."""
    if context.job_name == "__ASSET_JOB" and not context.run.asset_selection:
        raise UserError(
            "The selection matches no asset, so nothing was run. "
            "`dagster asset list -m rpa_assets.definitions` lists them."
        )


def refuse_run_config(context: AssetExecutionContext) -> None:
    """Dagster lets any config through to an asset that declares none. Every step refuses, so that nothing is built."""
    steps: Any = context.run.run_config.get("ops") or {}
    for step, given in steps.items():
        if config := (given or {}).get("config"):
            raise UserError(
                f"The run's config gives {step} the settings {config}, and a study's settings come from its file "
                "alone, so nothing was run. Put them in the study's YAML, and reload the definitions."
            )


def end_with_the_run() -> None:
    """A step would outlive a run that is killed, and its worker would train on."""
    run = multiprocessing.parent_process()
    if run is None:
        return

    def exit_when_orphaned() -> None:
        run.join()
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
