"""A Ray job's entrypoint. It checks its node, and runs the worker for as long as the step that asked for it lives."""

import json
import os
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from rpa_assets.launchers.launcher import OUTPUT, WORKER
from rpa_assets.launchers.ray.job_files import (
    NODE_LOCK,
    ORDER,
    PAD_VARIABLE,
    PLAN,
    REFUSAL,
    STEP_LOCK,
    NodeRequirements,
    code_identity,
    holding,
    is_held,
    unseal,
)
from rpa_assets.launchers.supervisor import supervised
from rpa_core.types.errors import UserError

POLL_SECONDS = 0.5


def main(folder: Path) -> int:
    try:
        order = _accept(folder)
        with holding(folder / NODE_LOCK):
            os.environ.update(unseal(folder, os.environ.pop(PAD_VARIABLE)))
            if Path(order.directory).is_dir():
                os.chdir(order.directory)
            if not (folder / PLAN).exists():
                return _work(folder)
            _inspect(folder)
    except UserError as error:
        print(REFUSAL + json.dumps(f"On Ray's node {socket.gethostname()}: {error}"))
        return 1
    return 0


def _accept(folder: Path) -> NodeRequirements:
    workspace = folder.parents[1]
    if not os.access(folder / ORDER, os.R_OK) or not os.access(folder, os.W_OK):
        raise UserError(
            f"the workspace {workspace} is not there, or cannot be written. "
            "Put RPA_HOME on storage that every node mounts at the same path, and runs on as the same user."
        )
    # The step holds it. If the step is gone, nobody reads this message.
    if not is_held(folder / STEP_LOCK):
        raise UserError(
            f"another machine's file locks in {workspace} do not show, so two jobs could write one stage. "
            "Mount it with locks that all nodes share: NFS without `nolock` or `local_lock`, Lustre with `flock`."
        )
    order = NodeRequirements.read(folder)
    if (own := code_identity()) != order.code:
        raise UserError(
            f"{sys.executable} has other code of rpa-lab ({own}) than the machine that runs the study ({order.code}). "
            "Install the same release or commit on both."
        )
    if absent := [f"'{name}' ({path})" for path, name in order.reads.items() if not os.access(path, os.R_OK)]:
        raise UserError(
            f"it cannot read {', '.join(absent)}. Put the study's folder, HF_HOME and RPA_DATA_DIR "
            "on storage that every node mounts at the same path."
        )
    return order


def _work(folder: Path) -> int:
    print(f"The worker's output goes to the step's log in Dagster, by way of {folder / OUTPUT}", flush=True)
    with (folder / OUTPUT).open("ab") as output, supervised(WORKER, stdout=output, stderr=subprocess.STDOUT) as worker:
        while (status := worker.poll()) is None:
            if not is_held(folder / STEP_LOCK):
                print("The step that asked for this job is gone.", flush=True)
                return 1
            time.sleep(POLL_SECONDS)
    return status


def _inspect(folder: Path) -> None:
    try:
        problems = list(_problems(folder))
    except (ImportError, AttributeError) as error:
        problems = [f"{sys.executable} cannot load the study ({error}). Install the same libraries on every machine."]
    if problems:
        raise UserError("\n".join(problems))


def _problems(folder: Path) -> Iterator[str]:
    """What would stop one of the study's jobs here, perhaps hours from now."""
    missing, sources, run = pickle.loads((folder / PLAN).read_bytes())
    yield from missing()
    for source in sources:
        found = run.sources[source]
        if found.revision is None and source.resolve(run.workspace, download=False) != found:
            yield f"'{source.name}' differs from the one on the machine that runs the study; put it on shared storage"


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
