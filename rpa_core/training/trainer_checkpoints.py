"""The checkpoints of TRL's trainers, which write a folder in place. A marker lists the files of a whole one."""

import json
import logging
import os
import shutil
from pathlib import Path

from rpa_core.errors import UserError
from rpa_core.training.checkpoints import FORMAT

log = logging.getLogger(__name__)

WHOLE = "whole"


def mark_whole(checkpoint: Path) -> None:
    files = [path for path in checkpoint.rglob("*") if path.is_file() and path.stem != WHOLE]
    sizes = {path.relative_to(checkpoint).as_posix(): path.stat().st_size for path in files}
    marker = checkpoint / f"{WHOLE}.tmp"
    marker.write_text(json.dumps({"format": FORMAT, "sizes": sizes}))
    for path in (*files, marker):
        with path.open("rb") as file:
            os.fsync(file.fileno())
    marker.replace(checkpoint / WHOLE)


def latest_whole(folder: Path) -> str | None:
    """The newest that is whole. Those after it are deleted, so that they cannot push a good one out later."""
    found = {int(path.name.removeprefix("checkpoint-")): path for path in folder.glob("checkpoint-*")}
    for step, checkpoint in sorted(found.items(), reverse=True):
        if (checkpoint / WHOLE).exists():
            if (damaged := _damaged_file(checkpoint)) is None:
                log.info("Resumed from step %d.", step)
                return str(checkpoint)
            log.warning("%s: damaged, so its checkpoint is passed over.", damaged)
        shutil.rmtree(checkpoint)
    return None


def _damaged_file(checkpoint: Path) -> Path | None:
    try:
        marker = json.loads((checkpoint / WHOLE).read_bytes())
    except ValueError:
        return checkpoint / WHOLE
    if marker["format"] > FORMAT:
        raise UserError(f"{checkpoint}: a newer rpa-lab wrote this checkpoint (format {marker['format']}); upgrade")
    sizes = {checkpoint / name: size for name, size in marker["sizes"].items()}
    return next((path for path, size in sizes.items() if not path.exists() or path.stat().st_size != size), None)
