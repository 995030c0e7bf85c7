"""Each trained model's curves, and where its time went, from its rows of `training_steps`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from rpa_assets.reports.charts import Points, Series, Style, Subplot
from rpa_assets.reports.figures import BLUE, GREY, ORANGE, RED, TEAL, colours
from rpa_assets.results.store import Query, Row, grouped

SUPERVISED = {
    "sft": "Supervised fine-tuning.",
    "dpo": "Direct preference optimisation.",
    "manager_sft": "Supervised fine-tuning on a teacher's consultations.",
}
SINGLE_METRIC_PLOTS = {
    "sampler_gap": "Sampler gap",
    "clip_share": "Clipped share",
    "grad_norm": "Gradient norm",
    "value_loss": "Critic's loss",
    "eliminated_share": "Share eliminated as conflicts",
    "unscored_share": "Unscored share",
}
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


class MetricHistory:
    """One model's curves, by metric and seed."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.points: dict[str, dict[int | None, Points]] = {}
        for (metric, seed), own in grouped(rows, "metric", "seed").items():
            self.points.setdefault(metric, {})[seed] = tuple(sorted((row["step"], row["value"]) for row in own))

    def series(self, metric: str, label: str, colour: str, style: Style = "line") -> tuple[Series, ...]:
        """The metric's series in a tuple, which is empty if it was not logged."""
        return (Series(label, colour, tuple(self.points[metric].values()), style),) if metric in self.points else ()

    def names(self, prefix: str) -> list[str]:
        return sorted(metric.removeprefix(prefix) for metric in self.points if metric.startswith(prefix))

    def family(self, prefix: str) -> tuple[Series, ...]:
        names = colours(self.names(prefix))
        return tuple(one for name, colour in names.items() for one in self.series(prefix + name, name, colour))

    def first(self, metric: str) -> Points:
        """The curve of the first seed that has one."""
        return next(iter(self.points.get(metric, {}).values()), ())

    def mean(self, metric: str) -> Points:
        """The metric's mean curve over the seeds, at the steps that all of them have."""
        seeds = [dict(points) for points in self.points.get(metric, {}).values()]
        shared = (step for step, _ in self.first(metric) if all(step in seed for seed in seeds))
        return tuple((step, fmean(seed[step] for seed in seeds)) for step in shared)

    def kept(self) -> dict[int | None, float]:
        return {seed: points[-1][0] for seed, points in self.points.get("kept", {}).items()}

    def kept_marks(self) -> tuple[Series, ...]:
        """A star on the score that chose the checkpoint, or on the training reward where nothing was validated."""
        stars = []
        for seed, step in self.kept().items():
            curve = self.points.get("validation/reward", {}).get(seed) or self.points.get("reward", {}).get(seed)
            if curve:
                stars.append(((step, min(curve, key=lambda point: abs(point[0] - step))[1]),))
        return (Series("kept checkpoint", RED, tuple(stars), "star"),) if stars else ()


@dataclass(frozen=True)
class Curves:
    """One trained model's plots."""

    model: str
    kind: str
    steps: MetricHistory
    caption: str
    main: tuple[Subplot, ...]
    folded: tuple[Subplot, ...]


def series_by_model(models: Mapping[str, MetricHistory], metric: str, colour: Mapping[str, str]) -> tuple[Series, ...]:
    """One line for each model that logged the metric."""
    curves = {model: steps.mean(metric) for model, steps in models.items()}
    return tuple(Series(model, colour[model], (points,)) for model, points in curves.items() if points)


def read_curves(run: Query, study: str) -> list[Curves]:
    """Each trained model's curves. RL models come first, since theirs can show reward hacking."""
    rows = run(
        "SELECT t.model, t.kind, t.seed, metric, step, value FROM training_steps AS t "
        "JOIN study_stages AS s ON (s.study, s.model, s.fingerprint) = (t.study, t.model, t.fingerprint) "
        "AND s.seed IS NOT DISTINCT FROM t.seed WHERE t.study = ? "
        "ORDER BY t.kind NOT LIKE '%policy', s.position, metric",
        [study],
    )
    return [model_curves(model, kind, own) for (model, kind), own in grouped(rows, "model", "kind").items()]


def model_curves(model: str, kind: str, rows: Sequence[Row]) -> Curves:
    steps = MetricHistory(rows)
    if kind in SUPERVISED:
        loss = steps.series("loss", "training", BLUE) + steps.series("validation/loss", "validation", ORANGE, "marked")
        return Curves(model, kind, steps, SUPERVISED[kind], _drawable([Subplot("Loss", loss)]), ())
    together = Subplot(
        "Reward and reply length",
        steps.series("reward", "training reward", BLUE)
        + steps.series("validation/reward", "validation reward", ORANGE, "marked")
        + steps.kept_marks(),
        steps.series("reply_tokens", "reply length", GREY, "dashed")
        + steps.series("validation/reply_tokens", "validation reply length", "#e9c08b", "dashed"),
    )
    main = [
        together,
        Subplot("KL from the reference", steps.series("kl", "", BLUE)),
        Subplot("Loss", steps.series("loss", "", BLUE)),
    ]
    if kind == "manager_policy":
        main.insert(1, Subplot("The return's parts, before their weights", steps.family("reward/")))
    validated = (
        steps.series("validation/format", "form", BLUE, "marked")
        + steps.series("validation/focus", "focus", ORANGE, "marked")
        + steps.series("validation/stream/style", "style stream", TEAL, "marked")
    )
    folded = [
        Subplot("Validation, by part", validated),
        Subplot("KL coefficient by group", steps.family("beta/")),
        *(Subplot(title, steps.series(metric, "", BLUE)) for metric, title in SINGLE_METRIC_PLOTS.items()),
    ]
    return Curves(model, kind, steps, _caption(steps), _drawable(main), _drawable(folded))


@dataclass(frozen=True)
class Speed:
    """One trained model's throughput, peak memory and time by phase."""

    model: str
    kind: str
    step_seconds: float
    tokens_per_second: float
    """Both are medians, over the steps of all the seeds."""
    peak_gb: float
    seconds: float
    """Of all the phases together, for one seed."""
    shares: dict[str, float]
    panels: tuple[Subplot, ...]


def read_speeds(curves: Sequence[Curves]) -> list[Speed]:
    return [_speed(one.model, one.kind, one.steps) for one in curves]


def _drawable(panels: Sequence[Subplot]) -> tuple[Subplot, ...]:
    return tuple(panel for panel in panels if panel.series)


def _caption(steps: MetricHistory) -> str:
    kept = steps.kept()
    several = len(steps.points.get("reward", {})) > 1
    places = [f"step {step:.0f}" + (f" (seed {seed})" if several else "") for seed, step in kept.items()]
    sentences = [
        "One line a seed." if several else "",
        f"Kept: {', '.join(places)}." if places else "",
        "Step 0 is the model that RL began with." if 0 in kept.values() else "",
        "" if "validation/reward" in steps.points else "Nothing was validated, so a rising reward proves little.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _speed(model: str, kind: str, steps: MetricHistory) -> Speed:
    def values(metric: str) -> list[float]:
        return [value for points in steps.points[metric].values() for _, value in points]

    spent = {
        phase: fmean(sum(value for _, value in points) for points in steps.points[f"time/{phase}"].values())
        for phase in PHASES
        if f"time/{phase}" in steps.points
    }
    within = (phase for phase in spent if phase not in ("validation", "checkpoint"))
    panels = (
        Subplot("Seconds by phase", tuple(one for p in within for one in steps.series(f"time/{p}", p, PHASES[p]))),
        Subplot("Tokens a second", steps.series("tokens_per_second", "", BLUE)),
        Subplot("Peak memory so far, in GB", steps.series("peak_memory_gb", "", BLUE)),
    )
    whole = sum(spent.values())
    shares = {phase: seconds / whole for phase, seconds in spent.items()}
    step_seconds, rate = median(values("seconds")), median(values("tokens_per_second"))
    return Speed(model, kind, step_seconds, rate, max(values("peak_memory_gb")), whole, shares, panels)
