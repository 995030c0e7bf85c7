"""A study's report, and its models' scores in MLflow."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rpa_assets.engine.score_tracking import send_scores
from rpa_assets.engine.stage import Link, Markdown, Part, Resolution, Stage, UnstoredStage
from rpa_assets.results.store import publish
from rpa_assets.results.views import cache_leaderboards
from rpa_assets.stages.train.base import TrainingStage
from rpa_assets.tracking.store import TrackingError

log = logging.getLogger(__name__)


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
        from rpa_assets.reports import write_report
        from rpa_assets.reports.server import reports_address

        notes: list[str] = []
        for stage in self.stages:
            if stage.is_wanted(run) and (manifest := run.folder(stage).manifest()):
                # A run that was killed between a stage's commit and its publication left its rows out of the views.
                publish(run.workspace, run.folder(stage))
                notes += (f"{stage.label.key}: {warning}" for warning in manifest.warnings)
        cache_leaderboards(run.workspace, [self.study])
        path, leaderboard = write_report(run.workspace, self.study, self.description, notes)
        self._track_scores(run)
        link = Link(f"{reports_address(run.workspace)}/{path.name}")
        return {"open_report": link, "leaderboard": Markdown(leaderboard), "report": path}

    def _track_scores(self, run: Resolution) -> None:
        try:
            for stage in self.stages:
                if isinstance(stage, TrainingStage) and run.folder(stage).manifest():
                    stage.track(run)
            send_scores(run.workspace, self.study)
        except TrackingError as error:
            log.warning("The scores are saved, but not tracked; the next run tries again. %s", error)
