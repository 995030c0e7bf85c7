"""Has a worker build a stage, wherever the launcher runs it, and decides what came of that."""

import base64
import logging
import os
import pickle
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from dagster import AssetExecutionContext, PipesFileContextInjector, PreviewWarning, open_pipes_session

from rpa_assets.journal import JOURNAL_VARIABLE, Entry, write_entry
from rpa_assets.launchers.job import Ending, Job, Launcher, WorkerCrashed, job_folder
from rpa_assets.launchers.relay import Relay
from rpa_assets.stages.stage import CheckFailed, Resolution, Stage
from rpa_core.errors import UserError

log = logging.getLogger(__name__)

ATTEMPTS = 3


def launch(
    context: AssetExecutionContext,
    stage: Stage,
    run: Resolution,
    hear: Callable[[Entry], None] = write_entry,
    cancelled: threading.Event | None = None,
) -> None:
    """Return once the stage is complete. Its manifest says so, whatever the exit status and the messages say.

    `hear` is given the worker's journal. `cancelled` stops a launch in a thread, which no interrupt reaches.
    """
    # Dagster warns of its own use of a preview feature, once for each job.
    warnings.filterwarnings("ignore", "Function `PipesMessageReader", PreviewWarning)
    before = run.folder(stage).manifest()
    for attempt in range(1, ATTEMPTS + 1):
        ending, messages = _attempt(context, stage, run, hear, cancelled or threading.Event())
        # A stage with unscored items is finished too, and is there already when it is built again.
        if run.folder(stage).manifest() not in (None, before):
            return
        for message in messages:
            if "crash" in message:
                raise WorkerCrashed(message["crash"])
            raise (CheckFailed if message["check"] else UserError)(message["mistake"])
        if not ending.lost:
            raise WorkerCrashed(ending.cause)
        if attempt < ATTEMPTS:
            log.warning("Resuming, since %s", ending.cause)
    raise WorkerCrashed(f"{ending.cause}. That was the last of {ATTEMPTS} attempts. Run again to resume.")


def _attempt(
    context: AssetExecutionContext,
    stage: Stage,
    run: Resolution,
    hear: Callable[[Entry], None],
    cancelled: threading.Event,
) -> tuple[Ending, list[Any]]:
    extras = {"job": base64.b64encode(pickle.dumps((stage, run))).decode()}
    launcher: Launcher = context.resources.launcher
    with job_folder(run, remote=launcher.remote) as folder:
        relay = Relay(folder, hear)

        def pause(seconds: float) -> None:
            if cancelled.wait(seconds):
                raise CancelledError
            relay.pass_on()

        injector = PipesFileContextInjector(str(folder / "context.json"))
        with open_pipes_session(context, injector, relay, extras) as pipes:
            # A library's own bars would fill the log with carriage returns.
            own = {"TQDM_DISABLE": os.environ.get("TQDM_DISABLE", "1"), JOURNAL_VARIABLE: str(relay.journal)}
            job = Job(stage, run, context.run.run_id, folder, {**own, **pipes.get_bootstrap_env_vars()}, pause)
            ending = launcher.run(job)
    return ending, list(pipes.get_custom_messages())
