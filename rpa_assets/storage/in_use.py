"""Which stages the runs in progress need, so that `rpa clean` can work beside them.

A run announces a stage before it looks for it, and a cleaning holds the same lock from its last look at the
announcements until it has moved a folder away. So either the folder stays, or the run finds it gone from the start.
"""

import fcntl
import time
from collections.abc import Iterable
from contextlib import suppress

from filelock import BaseFileLock

from rpa_assets.storage.stage_folders import MANIFEST, StageFolder
from rpa_assets.storage.workspace import Workspace

USES = "uses.txt"
PAUSE_SECONDS = 600
"""An unfinished run that holds no stage may be between two steps. After this long, it has stopped."""


def in_use_lock(workspace: Workspace) -> BaseFileLock:
    return workspace.lock("uses")


def mark_in_use(workspace: Workspace, run_id: str, folders: Iterable[StageFolder]) -> None:
    """Record that a run needs these stages, so that `rpa clean` keeps them. It is also the run's heartbeat."""
    file = workspace.runs / run_id / USES
    file.parent.mkdir(parents=True, exist_ok=True)
    with in_use_lock(workspace), file.open("a", encoding="utf-8") as lines:
        lines.writelines(f"{folder.kind}/{folder.fingerprint}\n" for folder in folders)


def in_use(workspace: Workspace, since: float | None = None) -> set[str]:
    """The fingerprints of every run in progress, and of any run that has been active `since` that time."""
    held, used = held_stages(workspace), set()
    for file in workspace.runs.glob(f"*/{USES}"):
        with suppress(FileNotFoundError):
            active = file.stat().st_mtime
            recent = time.time() - active < PAUSE_SECONDS
            if not (held or recent or (since and active >= since)):
                continue
            stages = set(file.read_text(encoding="utf-8", errors="replace").split())
            own = {stage.partition("/")[2] for stage in stages}
            paused = recent and not all((workspace.stages / stage / MANIFEST).exists() for stage in stages)
            if paused or own & held or (since and active >= since):
                used |= own
    return used | held


def held_stages(workspace: Workspace) -> set[str]:
    """The fingerprints whose lock a step or a worker holds. Looking creates nothing, and waits for nobody."""
    held = set()
    for lock in workspace.locks.glob(f"*-{'[0-9a-f]' * 20}*.lock"):
        with suppress(FileNotFoundError), lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                held.add(lock.stem.split("-")[1])
    return held
