"""`TrainingSummary`: the result of a training stage. Importing this loads no machine-learning library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

UNCHANGED = "RL changed nothing"


def unchanged_note(name: str, facts: Mapping[str, Any]) -> str:
    """The note shown beside a model whose RL stage kept step 0. Empty for any other."""
    return f"{UNCHANGED}: {name} is the model that it began with." if facts.get("kept_step") == 0 else ""


@dataclass(frozen=True)
class TrainingSummary:
    device: str
    dtype: str
    weights_hash: str
    """SHA-256 of the saved weights, which were reloaded and, unless step 0 was kept, shown to differ from the start."""
    facts: dict[str, int | float | str]
    """Counts and final figures, for the manifest, the UI and MLflow."""
    warnings: tuple[str, ...]
