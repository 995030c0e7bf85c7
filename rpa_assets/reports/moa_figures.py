"""MOA's figures, from this study's own runs: each rubric, the weights, the Pareto front, and steps to a score."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean

from rpa_assets.reports.charts import Points, Series, Subplot
from rpa_assets.reports.curves import MetricHistory, series_by_model
from rpa_assets.reports.figures import Figure, colours, figure

WINDOW = 5
"""Each step has other prompts, so a single step's reward is mostly luck."""
MOST_FRONTS = 6
LEVELS = 40


def moa_figures(policies: Mapping[str, MetricHistory], colour: Mapping[str, str]) -> list[Figure]:
    rubrics = sorted({name for steps in policies.values() for name in steps.names("weight/")})
    if not rubrics:
        return []
    curves = (Subplot(name, series_by_model(policies, f"reward/{name}", colour)) for name in rubrics)
    weights = (_weights(model, steps, colours(rubrics)) for model, steps in policies.items())
    pairs = list(combinations(rubrics, 2))
    fronts = (_front(policies, across, up, colour) for across, up in pairs[:MOST_FRONTS])
    shown = f" The first {MOST_FRONTS} of {len(pairs)} pairs." if len(pairs) > MOST_FRONTS else ""
    speeds = (
        _steps_to_scores(policies, "reward", "training reward", WINDOW, colour),
        _steps_to_scores(policies, "validation/reward", "validation reward", 1, colour),
    )
    return [
        *figure("Each rubric", "Training rewards, as means over seeds.", curves),
        *figure("Weights and the pivot", "For the first seed. A dot marks each step's pivot.", weights),
        *figure(
            "Pareto front",
            f"A dot is the training rewards over {WINDOW} steps. A line joins those of a model's dots that none of its "
            f"others beats on both rubrics.{shown}",
            fronts,
        ),
        *figure(
            "Steps to a given score",
            f"The first step to reach it, as a mean over seeds; for training, over {WINDOW} steps. "
            "A line ends at the best score that every seed reached.",
            speeds,
        ),
    ]


def pareto_front(points: Points) -> Points:
    """The points that no other is at least as good as on both axes, from left to right."""
    front: list[tuple[float, float]] = []
    for point in sorted(points, reverse=True):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return tuple(reversed(front))


def trailing_mean(points: Points, window: int) -> Points:
    """Each step with the mean of the `window` values up to it. A shorter curve gives one point."""
    window = min(window, len(points))
    ends = range(window, len(points) + 1) if points else ()
    return tuple((points[end - 1][0], fmean(value for _, value in points[end - window : end])) for end in ends)


def steps_to_reach(seeds: Sequence[Points], score: float) -> float | None:
    """The mean first step to reach `score`. None unless every seed does: a mean over the lucky ones would flatter."""
    firsts = [next((step for step, value in points if value >= score), None) for points in seeds]
    reached = [step for step in firsts if step is not None]
    return fmean(reached) if len(reached) == len(seeds) else None


def _weights(model: str, steps: MetricHistory, colour: Mapping[str, str]) -> Subplot:
    series = []
    for name in steps.names("weight/"):
        weights, chosen = steps.first(f"weight/{name}"), dict(steps.first(f"pivot/{name}"))
        series.append(Series(name, colour[name], (weights,)))
        if pivots := tuple((step, weight) for step, weight in weights if chosen.get(step)):
            series.append(Series("", colour[name], (pivots,), "dots"))
    return Subplot(model, tuple(series), up="weight")


def _front(policies: Mapping[str, MetricHistory], across: str, up: str, colour: Mapping[str, str]) -> Subplot:
    series = []
    for model, steps in policies.items():
        xs, ys = (dict(trailing_mean(steps.mean(f"reward/{name}"), WINDOW)) for name in (across, up))
        if points := tuple((x, ys[step]) for step, x in xs.items() if step in ys):
            series += [
                Series("", colour[model], (points,), "faint"),
                Series(model, colour[model], (pareto_front(points),), "marked"),
            ]
    return Subplot("", tuple(series), across=across, up=up)


def _steps_to_scores(
    policies: Mapping[str, MetricHistory], metric: str, name: str, window: int, colour: Mapping[str, str]
) -> Subplot:
    series = []
    for model, steps in policies.items():
        if seeds := [trailing_mean(points, window) for points in steps.points.get(metric, {}).values()]:
            best = min(max(value for _, value in points) for points in seeds)
            start = min(points[0][1] for points in seeds)
            scores = sorted({best - (best - start) * level / LEVELS for level in range(LEVELS + 1)})
            reached = ((score, steps_to_reach(seeds, score)) for score in scores)
            series.append(Series(model, colour[model], (tuple((x, y) for x, y in reached if y is not None),)))
    return Subplot("", tuple(series), across=name, up="steps")
