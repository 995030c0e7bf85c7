"""Where each trained model's time went, from the measured rows of `training_steps`."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from rpa_assets.reports.charts import Panel
from rpa_assets.reports.curves import Curves, Steps
from rpa_assets.reports.figures import BLUE, GREY, ORANGE, RED, TEAL

PHASES = {
    "sampling": BLUE,
    "judging": ORANGE,
    "reference": "#7c3aed",
    "update": TEAL,
    "optimizer": "#6ee7b7",
    "other": GREY,
    "validation": RED,
    "checkpoint": "#78350f",
}


@dataclass(frozen=True)
class Speed:
    model: str
    kind: str
    step_seconds: float
    tokens_per_second: float
    """Both are medians, over the steps of all the seeds."""
    peak_gb: float
    seconds: float
    """Of all the phases together, for one seed."""
    shares: dict[str, float]
    panels: tuple[Panel, ...]


def read_speeds(curves: Sequence[Curves]) -> list[Speed]:
    return [_speed(one.model, one.kind, one.steps) for one in curves]


def _speed(model: str, kind: str, steps: Steps) -> Speed:
    def values(metric: str) -> list[float]:
        return [value for points in steps.points[metric].values() for _, value in points]

    spent = {
        phase: fmean(sum(value for _, value in points) for points in steps.points[f"time/{phase}"].values())
        for phase in PHASES
        if f"time/{phase}" in steps.points
    }
    within = (phase for phase in spent if phase not in ("validation", "checkpoint"))
    panels = (
        Panel("Seconds by phase", tuple(one for p in within for one in steps.series(f"time/{p}", p, PHASES[p]))),
        Panel("Tokens a second", steps.series("tokens_per_second", "", BLUE)),
        Panel("Peak memory so far, in GB", steps.series("peak_memory_gb", "", BLUE)),
    )
    whole = sum(spent.values())
    shares = {phase: seconds / whole for phase, seconds in spent.items()}
    step_seconds, rate = median(values("seconds")), median(values("tokens_per_second"))
    return Speed(model, kind, step_seconds, rate, max(values("peak_memory_gb")), whole, shares, panels)
