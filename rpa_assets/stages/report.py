"""A study's report, and its models' scores in MLflow."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rpa_assets.engine.stage import Markdown, Part, Resolution, Stage, UnstoredStage
from rpa_assets.results.comparisons import Measures, read_measures
from rpa_assets.results.store import Row, publish, querying
from rpa_assets.results.views import cache_leaderboards
from rpa_assets.stages.train.base import TrainingStage
from rpa_assets.tracking.runs import track_scores
from rpa_assets.tracking.store import TrackingError
from rpa_core.types.hashing import fingerprint

log = logging.getLogger(__name__)

MEANS = """
SELECT study, model, seed, benchmark, metric, judge, language, count(DISTINCT item) AS items, avg(score) AS mean
FROM item_scores WHERE study = ? AND score IS NOT NULL GROUP BY ALL
"""


@dataclass(frozen=True, eq=False)
class ReportStage(UnstoredStage):
    """Writes the study's leaderboard and HTML report, and logs its models' mean scores to MLflow."""

    study: str
    description: str
    stages: Sequence[Stage]
    """All the study's other stages."""

    kind = "report"
    version = 1
    tools = ("duckdb", "matplotlib")

    def inputs(self) -> Mapping[str, Stage | Part]:
        """The stages that no other reads. Every other stage lies upstream of one of them."""
        read = {upstream for stage in self.stages for upstream in stage.upstream()}
        return {stage.label.key: stage for stage in self.stages if stage not in read}

    def present(self, run: Resolution) -> dict[str, Any]:
        from rpa_assets.reports import leaderboard_markdown, write_report

        notes: list[str] = []
        for stage in self.stages:
            if manifest := run.folder(stage).manifest():
                # A run that was killed between a stage's commit and its publication left its rows out of the views.
                publish(run.workspace, run.folder(stage))
                notes += (f"{stage.label.key}: {warning}" for warning in manifest.warnings)
        cache_leaderboards(run.workspace, [self.study])
        path = write_report(run.workspace, self.study, self.description, notes)
        self._track_scores(run)
        return {"leaderboard": Markdown(leaderboard_markdown(run.workspace, self.study)), "report": path}

    def _track_scores(self, run: Resolution) -> None:
        """Log the models' mean scores to MLflow. Done once here, or each evaluation's step would import MLflow."""
        with querying(run.workspace, [self.study]) as query:
            means, measures = query(MEANS, [self.study]), read_measures(query, [self.study])
        try:
            for stage in self.stages:
                if isinstance(stage, TrainingStage) and run.folder(stage).manifest():
                    own = (row for row in means if (row["model"], row["seed"]) == (stage.label.model, stage.seed))
                    # A parallel sum differs in its last bits, and MLflow would be sent the same mean again.
                    scores = {_score_key(row, measures): round(row["mean"], 10) for row in own}
                    track_scores(run.workspace, stage.track(run), scores)
        except TrackingError as error:
            log.warning("The scores are saved, but not tracked; the next run tries again. %s", error)


def _score_key(row: Row, measures: Measures) -> str:
    """A mean's MLflow metric key. It names the items and how they are scored, so only comparable scores share one."""
    item_set = f"{row['items']}-items-{fingerprint(measures(row))[:6]}"
    language = None if row["language"] == "en" else row["language"]
    return "/".join(filter(None, (row["benchmark"], row["metric"], row["judge"], language, item_set)))
