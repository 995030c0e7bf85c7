"""Where studies are kept. Importing this loads no stage."""

import os
from pathlib import Path

SHIPPED = Path(__file__).parents[1] / "studies"
SUFFIXES = (".yaml", ".yml")


def users_folder() -> Path:
    return Path(os.environ.get("RPA_STUDIES") or "studies").expanduser().absolute()


def is_shipped(file: Path) -> bool:
    """Whether a study file comes with rpa-lab: with this installation, or another that has used the workspace."""
    return file.parent.parts[-2:] == SHIPPED.parts[-2:]
