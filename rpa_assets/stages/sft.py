"""Supervised fine-tuning."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.stages.probes import Probing
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_assets.stages.teacher import TeacherStage
from rpa_assets.stages.training import TrainingStage, outcome_of
from rpa_core.config.supervised import SftSettings
from rpa_core.progress import Progress


@dataclass(frozen=True, eq=False)
class SftStage(TrainingStage):
    sft: SftSettings
    teacher: TeacherStage | None = None
    """With one, its thoughts and replies are learnt in place of the data's references."""
    probing: Probing | None = None
    """With it, some probes are learnt too."""

    kind = "sft"
    version = 1
    tools = ("huggingface", "mlflow")

    def settings(self) -> dict[str, Any]:
        probes = {"probe_pairs": self.probing.chosen.sft_pairs} if self.probing else {}
        return self.training_settings(self.sft, "method", "name", "form", "learn_from") | probes

    def inputs(self) -> Mapping[str, Stage | Part]:
        cast = {"cast": self.split.cast()} if self.probing else {}
        return {**super().inputs(), **cast, **({"teacher": self.teacher} if self.teacher else {})}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.training.sft import train_sft

        read = self.teacher.taught if self.teacher else self.split.read
        train = read(run, "train")
        taught = {prompt.item for prompt in train}
        train += [seed for seed in self.probing.seeds(run) if seed.item not in taught] if self.probing else []
        summary = train_sft(
            self.start.weights(run),
            train,
            read(run, "validation"),
            settings=self.sft,
            lora=self.lora,
            style=self.style,
            compute=self.compute,
            seed=self.seed,
            folder=folder,
            progress=progress,
        )
        self.note_training_data(run, folder)
        return outcome_of(summary)
