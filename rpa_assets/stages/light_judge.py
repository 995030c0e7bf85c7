"""Fitting the light judge on CharacterBench's human labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rpa_assets.sources.data import DataFiles
from rpa_assets.sources.models import ModelSource
from rpa_assets.sources.source import Source
from rpa_assets.stages.stage import Label, Outcome, Resolution, Stage
from rpa_core.config.judges import LightJudgeSettings
from rpa_core.errors import UserError
from rpa_core.judges.judge import Judge
from rpa_core.progress import Progress

if TYPE_CHECKING:
    from rpa_core.judges.light.networks import Networks

FIT = "regressions.json"


@dataclass(frozen=True, eq=False)
class LightJudgeStage(Stage):
    labels: Source
    models: Mapping[str, ModelSource]
    """By their names in the settings."""

    kind = "light_judge"
    version = 1
    tools = ("scikitlearn",)
    devices = 1

    def sources(self) -> Mapping[str, Source]:
        return {"labels": self.labels, **self.models}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.datasets.characterbench_labels import read_labelled
        from rpa_core.evaluation.characterbench import characterbench_case
        from rpa_core.judges.light.fitting import FEWEST_LABELS, write_fit
        from rpa_core.judges.light.light_judge import fit_light_judge

        path = run.sources[self.labels].path
        records = read_labelled(path, "en")
        examples = [(characterbench_case(record.prompt, record.reply), record.label) for record in records]
        fit = fit_light_judge(examples, self._networks(run), progress)
        need = f"each of its five fits needs {FEWEST_LABELS} labelled English replies of a dimension"
        if not fit:
            raise UserError(f"{path}: too few labels for the light judge: {need}")
        write_fit(folder / FIT, fit)
        scarce = sorted({record.dimension for record in records} - fit.keys())
        warnings = [f"The light judge cannot rate {', '.join(scarce)}: {need}."] if scarce else []
        return Outcome({"dimensions": len(fit), "labels": sum(record.dimension in fit for record in records)}, warnings)

    def open(self, run: Resolution) -> Judge:
        from rpa_core.judges.light.fitting import read_fit
        from rpa_core.judges.light.light_judge import LightJudge

        return LightJudge(read_fit(run.path(self) / FIT), self._networks(run))

    def _networks(self, run: Resolution) -> "Networks":
        from rpa_core.judges.light.networks import Network, Networks

        found = {role: run.sources[source] for role, source in self.models.items()}
        networks = {role: Network(model.path, model.identity) for role, model in found.items()}
        return Networks(run.workspace.root / "features", **networks)


def light_judge_stage(chosen: LightJudgeSettings, name: str, study: str | None, file: Path | None) -> LightJudgeStage:
    """A judge from the command line has no study, and may have no file."""
    models = {
        role: ModelSource(
            model,
            file.parent if file else Path.cwd(),
            chat=False,
            named_at=(file, ("judges", name, role) if study else (role,)) if file else None,
        )
        for role, model in chosen.model_dump(exclude={"kind", "calibrate"}).items()
    }
    key = "/".join(filter(None, ("judge", study, name)))
    label = Label(key, "The light judge, fitted on CharacterBench's human labels.", study)
    return LightJudgeStage(label, DataFiles("characterbench", None), models)
