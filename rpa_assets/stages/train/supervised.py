"""The stages of supervised training: SFT, users' preference pairs, and DPO."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.source import errors_located_at
from rpa_assets.engine.stage import Label, Outcome, Part, Resolution, Stage
from rpa_assets.stages.characters.probes import Probing
from rpa_assets.stages.data.split import SplitStage
from rpa_assets.stages.train.base import TrainingStage, outcome_of
from rpa_assets.stages.train.teacher import PairsStage, TeacherStage
from rpa_core.config.supervised import DpoSettings, SftSettings
from rpa_core.data.ordering import Pair, balanced_order, preferences
from rpa_core.data.splits import SPLITS
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress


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
        from rpa_core.training.supervised.sft import train_sft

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


@dataclass(frozen=True, eq=False)
class PreferencesStage(Stage):
    """Counts the data's preference pairs, so that a study with none fails at once, and not after its SFT."""

    split: SplitStage

    kind = "preferences"
    version = 1
    tools = ("python",)

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": self.split.training()}

    def read(self, run: Resolution) -> list[Pair]:
        """The train split's preference pairs, in a seeded order."""
        return preferences(balanced_order(self.split.read(run, "train"), 0))

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        counts = {split: len(preferences(self.split.read(run, split))) for split in SPLITS}
        kept_back = counts["validation"] + counts["heldout"]
        if not counts["train"]:
            found = f"all {kept_back} pairs are in the other splits" if kept_back else "the data has none"
            with errors_located_at(self.split.study_file, "sft", "methods"):
                raise UserError(
                    f"`dpo` learns from swipes that were passed over and from files of chosen and rejected replies, "
                    f"and {found}. Add some, or leave the method out."
                )
        return Outcome({"pairs": counts["train"]})

    def present(self, run: Resolution) -> dict[str, Any]:
        """Count the pairs in the other splits. It is no stored fact, since the stage outlasts held-out edits."""
        return {"pairs_kept_back": sum(len(preferences(self.split.read(run, split))) for split in SPLITS[1:])}


@cache
def plan_preferences(study: str, split: SplitStage) -> PreferencesStage:
    """A split's `PreferencesStage`: the same object, however many models and seeds read it."""
    return PreferencesStage(Label(f"preferences/{study}", "Users' chosen and rejected replies.", study), split)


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
        from rpa_core.training.supervised.dpo import train_dpo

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
