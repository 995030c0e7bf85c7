"""Telling that a failure came of a full or read-only disk, which each library says in its own way, or not at all."""

import re
import shutil
import traceback

from rpa_assets.storage.workspace import Workspace

LEAST_BYTES = 2**20
FULL = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full")
DENIED = re.compile(r"(Permission denied|Read-only file system|attempt to write a readonly database).*")


def full_disk(workspace: Workspace, error: BaseException | None = None) -> str | None:
    """The user's message, if the error or one that led to it tells of a full disk, or the workspace's is full now."""
    nearest = next(folder for folder in (workspace.root, *workspace.root.parents) if folder.exists())
    free = shutil.disk_usage(nearest).free
    said = FULL.search("".join(traceback.format_exception(error, limit=0))) if error else None
    if not said and free >= LEAST_BYTES:
        return None
    return (
        f"{said[0] if said else 'No space left on device'}: {free / 1e6:,.0f} MB are free in {workspace.root}. "
        "Make room there and in the temporary folder (`rpa clean` shows what can go), and type the same command. "
        "Finished stages and checkpoints are kept."
    )


def disk_failure(workspace: Workspace, error: BaseException) -> str | None:
    """The user's message, if the disk is full or refuses to be written."""
    if said := DENIED.search("".join(traceback.format_exception(error, limit=0))):
        return f"{said[0].strip()}. rpa-lab must write in its workspace, {workspace.root}; RPA_HOME names another."
    return full_disk(workspace, error)
