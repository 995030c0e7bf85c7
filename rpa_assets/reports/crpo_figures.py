"""The CRPO paper's figures 3, 5 and 6, from this study's own runs."""

import json
from collections.abc import Mapping, Sequence

from rpa_assets.reports.boards import Board
from rpa_assets.reports.charts import Series, Subplot
from rpa_assets.reports.curves import MetricHistory, series_by_model
from rpa_assets.reports.figures import Figure, colours, figure, panel_title, with_intervals
from rpa_assets.reports.samples import read_sql
from rpa_assets.results.store import Query, grouped

DYNAMICS = {
    "stream/task": "Task stream",
    "stream/style": "Style stream",
    "identification_entropy": "Identification entropy",
}
ENTROPY = "relative_entropy/"


def crpo_figures(
    run: Query, study: str, policies: Mapping[str, MetricHistory], boards: Sequence[Board], colour: Mapping[str, str]
) -> list[Figure]:
    dynamics = (Subplot(title, series_by_model(policies, metric, colour)) for metric, title in DYNAMICS.items())
    return [
        *figure("Training dynamics", "Means over seeds. CRPO, figure 3 (a) to (c).", dynamics),
        *_relative_entropy(policies),
        *_anchors(run, study, boards, colour),
        *_reply_points(run, study, list(colour)),
    ]


def _relative_entropy(policies: Mapping[str, MetricHistory]) -> list[Figure]:
    colour = colours(sorted(group for steps in policies.values() for group in steps.names(ENTROPY)))
    panels = (
        Subplot(
            model, tuple(Series(name, colour[name], (steps.first(ENTROPY + name),)) for name in steps.names(ENTROPY))
        )
        for model, steps in policies.items()
    )
    caption = "A group's entropy over that of all groups, for the first seed. CRPO, figure 3 (d)."
    return figure("Relative entropy of each character group", caption, panels)


def _anchors(run: Query, study: str, boards: Sequence[Board], colour: Mapping[str, str]) -> list[Figure]:
    """Plot the score against the number of anchors. A line joins models that differ in nothing else."""
    families: dict[str, dict[str, int]] = {}
    for row in run(read_sql("anchors"), [study]):
        others = json.dumps(
            [json.loads(row["settings"]) | {"anchors": None}, json.loads(row["inputs"])], sort_keys=True
        )
        families.setdefault(others, {})[row["model"]] = row["anchors"]
    panels = []
    for board in boards:
        leads = {row["model"]: row for row in board.estimates(board.lead)}
        series = []
        for family in families.values():
            places = [(float(anchors), leads[model]) for model, anchors in family.items() if model in leads]
            if len({anchors for anchors, _ in places}) > 1:
                name = next(iter(family))
                series.append(with_intervals(name, colour[name], places))
        if series:
            title = ", ".join([board.title, *board.tags])
            panels.append(Subplot(title, tuple(series), across="anchors", up=panel_title(next(iter(leads.values())))))
    return figure("Score against the number of anchors", "Means with 95% intervals. CRPO, figure 5.", panels)


def _reply_points(run: Query, study: str, models: Sequence[str]) -> list[Figure]:
    rows = run(
        "FROM reply_points WHERE study = ? QUALIFY dense_rank() OVER (PARTITION BY model ORDER BY seed) = 1 "
        "ORDER BY character_group, x, y",
        [study],
    )
    colour = colours(row["character_group"] for row in rows)
    panels = []
    for model in models:
        groups = grouped((row for row in rows if row["model"] == model), "character_group")
        series = (
            Series(group, colour[group], (tuple((row["x"], row["y"]) for row in own),), "dots")
            for (group,), own in groups.items()
        )
        panels.append(Subplot(model, tuple(series), across=None))
    caption = "t-SNE of hidden states, for the first seed. Each model has a map of its own. CRPO, figure 6."
    return figure("Replies by character group", caption, panels)
