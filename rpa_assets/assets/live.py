"""Keeping MLflow up to date while a stage builds. It runs in the step, which only waits for its worker meanwhile."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic_core import to_json

from rpa_assets.engine.score_tracking import note_scores_due, send_due_scores, send_scores
from rpa_assets.engine.stage import Resolution, Stage
from rpa_assets.stages.train.base import TrainingStage
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.runs import LiveRun
from rpa_assets.tracking.store import TrackingError
from rpa_core.types.errors import UserError

log = logging.getLogger(__name__)
POLL_SECONDS = 10.0
RETRY_SECONDS = 300.0
LATER = "Curves and scores are saved, and will be tracked later. %s"


@contextmanager
def live_tracking(stage: Stage, run: Resolution) -> Iterator[None]:
    """Send the stage's curves as they grow, and any scores that are due. A failure only delays them."""
    live, ended = _live_run(stage, run), threading.Event()

    def follow() -> None:
        pause = POLL_SECONDS
        while not ended.wait(pause):
            try:
                if live:
                    live.update()
                send_due_scores(run.workspace)
                pause = POLL_SECONDS
            except (TrackingError, UserError, OSError) as error:
                if pause == POLL_SECONDS:
                    log.warning(LATER, error)
                pause = RETRY_SECONDS

    thread, status = threading.Thread(target=follow, daemon=True), None
    thread.start()
    try:
        yield
    except BaseException as error:
        status = "FAILED" if isinstance(error, Exception) else "KILLED"
        raise
    finally:
        ended.set()
        thread.join()
        if live and status:
            with suppress(TrackingError):
                live.end(status)


def share_scores(workspace: Workspace, study: str, *, at_once: bool) -> None:
    """See that a study's new scores reach MLflow: `at_once` where no report follows, which would send them."""
    note_scores_due(workspace, study)
    try:
        if at_once:
            send_scores(workspace, study)
        else:
            send_due_scores(workspace)
    except TrackingError as error:
        log.warning(LATER, error)


def _live_run(stage: Stage, run: Resolution) -> LiveRun | None:
    if not isinstance(stage, TrainingStage):
        return None
    settings = json.loads(to_json(stage.settings()))
    return LiveRun(run.folder(stage), str(stage.label.study), str(stage.label.model), stage.seed, settings)
