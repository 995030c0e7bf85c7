"""What a training stage says about itself. Importing this loads no machine-learning library."""

from dataclasses import dataclass

UNCHANGED = "RL changed nothing"
"""Said wherever a model is shown whose `kept_step` is 0."""


@dataclass(frozen=True)
class TrainingSummary:
    device: str
    dtype: str
    weights_hash: str
    """SHA-256 of the saved weights, which were reloaded and, unless step 0 was kept, shown to differ from the start."""
    facts: dict[str, int | float | str]
    """Counts and final figures, for the manifest, the UI and MLflow."""
    warnings: tuple[str, ...]
