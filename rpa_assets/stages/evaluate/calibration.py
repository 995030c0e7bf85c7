"""A judge's agreement with CharacterBench's human labels, in one language."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.data import DataFiles
from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Label, Outcome, Resolution, Stage
from rpa_assets.stages.judges import StudyJudge
from rpa_core.benchmarks.registry import reported
from rpa_core.study.study import Study
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Language
from rpa_core.types.rows import CalibrationRow, append_rows, read_rows

LABELS = DataFiles("characterbench", None)
ROWS = "calibrations.jsonl"


@dataclass(frozen=True, eq=False)
class CalibrationStage(Stage):
    """Measures a judge's correlation with CharacterBench's human labels, for each dimension."""

    judge: StudyJudge
    language: Language
    max_items: int | None
    """For each dimension."""

    kind = "calibration"
    version = 1
    tools = ("duckdb",)

    @property
    def devices(self) -> int:
        return self.judge.devices

    def settings(self) -> dict[str, Any]:
        sampled = {"language": self.language, "max_items": self.max_items}
        return {"name": self.judge.name, "judge": self.judge.settings(), **sampled}

    def inputs(self) -> Mapping[str, Stage]:
        return self.judge.inputs()

    def sources(self) -> Mapping[str, Source]:
        return {"labels": LABELS, **self.judge.sources()}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.benchmarks.characterbench.calibration import agreements, judge_labelled, sample
        from rpa_core.benchmarks.characterbench.reader import DIMENSIONS, read_labelled

        judge = self.judge.open(run)
        records = sample(read_labelled(run.sources[LABELS].path, self.language), self.max_items)
        found = agreements(records, judge_labelled(judge, records, progress))
        rows = [
            CalibrationRow(
                benchmark="characterbench",
                dimension=dimension,
                metric=DIMENSIONS[dimension].column,
                language=self.language,
                pearson=agreement.pearson,
                low=agreement.low,
                high=agreement.high,
                score=agreement.score,
                items=agreement.items,
                unscored=agreement.unscored,
                judge=self.judge.name,
                served_by=", ".join(sorted(judge.usage.served_by)) or None,
            )
            for dimension, agreement in found.items()
        ]
        (folder / ROWS).unlink(missing_ok=True)
        append_rows(folder / ROWS, rows)
        warnings = judge.usage.warnings()
        if left_out := sorted({record.dimension for record in records} - found.keys()):
            warnings.append(f"{self.judge.name} cannot rate {', '.join(left_out)} in {self.language}.")
        counts = {"items": sum(row.items for row in rows), "unscored": sum(row.unscored for row in rows)}
        return Outcome({**counts, **judge.usage.facts()}, warnings)

    def present(self, run: Resolution) -> dict[str, Any]:
        rows = read_rows(run.path(self) / ROWS)
        return {f"pearson/{row['metric']}": row["pearson"] for row in rows if row["pearson"] is not None}


def calibration_stages(study: Study, judges: Mapping[str, StudyJudge]) -> list[CalibrationStage]:
    stages = []
    for name, judge in judges.items():
        for language in judge.calibration_languages(_languages(study, name)):
            about = f"How {name} agrees with CharacterBench's human labels."
            label, asked = (
                Label(f"calibration/{study.name}/{name}/{language}", about, study.name),
                judge.chosen.calibrate,
            )
            stages.append(CalibrationStage(label, judge, language, asked.max_items if asked else None))
    return stages


def _languages(study: Study, judge: str) -> list[Language]:
    """The languages in which the judge rates CharacterBench, or else the study's own."""
    rated = {
        benchmark.language or study.data.language
        for benchmark in study.evaluate.benchmarks
        if reported(benchmark.name).labelled and (benchmark.judges is None or judge in benchmark.judges)
    }
    return sorted(rated) or [study.data.language]
