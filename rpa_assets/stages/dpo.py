"""Direct preference optimization."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.stages.preferences import PreferencesStage
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_assets.stages.teacher import PairsStage
from rpa_assets.stages.training import TrainingStage, outcome_of
from rpa_core.config.supervised import DpoSettings
from rpa_core.progress import Progress


@dataclass(frozen=True, eq=False)
class DpoStage(TrainingStage):
    dpo: DpoSettings
    pairs: PairsStage | PreferencesStage
    max_pairs: int | None = None

    kind = "dpo"
    version = 1
    tools = ("huggingface", "mlflow")

    def settings(self) -> dict[str, Any]:
        return self.training_settings(self.dpo) | ({"max_items": self.max_pairs} if self.max_pairs else {})

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {**super().inputs(), "pairs": self.pairs}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.training.dpo import train_dpo

        summary = train_dpo(
            self.start.weights(run),
            self.pairs.read(run)[: self.max_pairs],
            settings=self.dpo,
            lora=self.lora,
            style=self.style,
            compute=self.compute,
            seed=self.seed,
            folder=folder,
            progress=progress,
        )
        self.note_training_data(run, folder)
        return outcome_of(summary)
