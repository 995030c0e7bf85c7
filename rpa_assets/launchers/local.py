"""Runs a job on this machine's devices."""

import logging
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence

from rpa_assets.engine.devices import lease_devices, visible_gpus
from rpa_assets.engine.stage import Resolution, Stage
from rpa_assets.launchers.fork_server import forked
from rpa_assets.launchers.launcher import WORKER, Gpus, Job, JobExit
from rpa_assets.launchers.supervisor import supervised

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1


class LocalLauncher:
    remote = False

    def gpus(self) -> Gpus:
        count = len(visible_gpus())
        return Gpus(count, count)

    def slots(self) -> int:
        return len(visible_gpus()) or 1

    def preflight(self, stages: Sequence[Stage], run: Resolution, missing: Callable[[], list[str]]) -> None:
        """Do nothing: there is no other machine to check."""

    def run(self, job: Job) -> JobExit:
        locks, count = job.run.workspace.locks, job.stage.devices
        with lease_devices(locks, count, lambda: log.info("Waiting for a free device"), job.pause) as lease:
            environment = {**os.environ, **lease.environment, **job.environment}
            run = multiprocessing.parent_process()
            # CUDA does not survive a fork, and a library may start it on import.
            with (
                forked(job.run_id, run.pid, environment, lease.descriptors)
                if run and run.pid and sys.platform == "linux" and not lease.environment
                else supervised(WORKER, env=environment, pass_fds=lease.descriptors)
            ) as worker:
                while (status := worker.poll()) is None:
                    job.pause(POLL_SECONDS)
        return JobExit.of_status(status)
