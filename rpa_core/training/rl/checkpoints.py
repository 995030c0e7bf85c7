"""RL checkpoints: one file each, written atomically."""

import io
import logging
import os
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.utils.serialization import config

from rpa_core import ranks
from rpa_core.damage import set_aside
from rpa_core.training.rl.journal import cut_short
from rpa_core.types.errors import UserError

log = logging.getLogger(__name__)

FORMAT = 1
KEPT = 2


def save_checkpoint(folder: Path, step: int, state: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    temporary = folder / "writing.tmp"
    try:
        with temporary.open("wb") as file:
            torch.save({"format": FORMAT, "step": step, **state}, file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(folder / f"step_{step:08}.pt")
    finally:
        # Half a checkpoint would keep a full disk full.
        temporary.unlink(missing_ok=True)
    for old in _checkpoints(folder)[KEPT:]:
        old.unlink()


def require_loadable(value: Any, subject: str) -> None:
    """Raise unless `value` loads with `weights_only=True`. Without this, the user would learn that on a resume."""
    saved = io.BytesIO()
    torch.save(value, saved)
    try:
        torch.load(io.BytesIO(saved.getvalue()), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        kinds = ", ".join(sorted(torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(saved.getvalue()))))
        raise UserError(
            f"{subject} cannot be loaded from a checkpoint ({kinds}): "
            "it may hold only Python's own numbers, text, lists and dicts, and tensors"
        ) from None


@contextmanager
def one_copy_in_memory() -> Iterator[None]:
    """Have several ranks memory-map the checkpoints that they load, which for an 8B model have 100 GB."""
    with config.patch("load.mmap", ranks.count() > 1):  # type: ignore[attr-defined]
        yield


def latest_checkpoint(folder: Path) -> dict[str, Any] | None:
    """Load the newest readable checkpoint. A damaged one is set aside, so that it cannot push a good one out later."""
    for path in _checkpoints(folder):
        if not _is_whole(path):
            set_aside(path, "The checkpoint is passed over.")
            continue
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["format"] > FORMAT:
            raise UserError(f"{path}: a newer rpa-lab wrote this checkpoint (format {state['format']}); upgrade")
        if cut := cut_short(folder.parent, state["journal"]):
            log.warning("%s: damaged, so the checkpoint of step %d is passed over.", cut, state["step"])
            path.replace(f"{path}.damaged")
            continue
        return state
    return None


def _is_whole(path: Path) -> bool:
    """Whether a checkpoint passes its zip checksums. Running out of memory or lacking permission is not damage."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False


def _checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step_*.pt"), reverse=True)
