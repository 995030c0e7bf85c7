"""The replies that users chose and passed over, as pairs for DPO."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rpa_assets.sources.source import placed
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Label, Outcome, Part, Resolution, Stage
from rpa_core.datasets.ordering import balanced_order
from rpa_core.datasets.pairs import Pair, preferences
from rpa_core.datasets.splits import SPLITS
from rpa_core.errors import UserError
from rpa_core.progress import Progress


@dataclass(frozen=True, eq=False)
class PreferencesStage(Stage):
    """It only counts, so that a study with no pair hears so at once, and not after its SFT."""

    split: SplitStage

    kind = "preferences"
    version = 1
    tools = ("python",)

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": self.split.training()}

    def read(self, run: Resolution) -> list[Pair]:
        """The train split's alone, in a seeded order."""
        return preferences(balanced_order(self.split.read(run, "train"), 0))

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        counts = {split: len(preferences(self.split.read(run, split))) for split in SPLITS}
        kept_back = counts["validation"] + counts["heldout"]
        if not counts["train"]:
            found = f"all {kept_back} pairs are in the other splits" if kept_back else "the data has none"
            with placed(self.split.study_file, "sft", "methods"):
                raise UserError(
                    f"`dpo` learns from swipes that were passed over and from files of chosen and rejected replies, "
                    f"and {found}. Add some, or leave the method out."
                )
        return Outcome({"pairs": counts["train"]})

    def present(self, run: Resolution) -> dict[str, Any]:
        """This is no fact of the stage, which outlasts an edit to the held-out split."""
        return {"pairs_kept_back": sum(len(preferences(self.split.read(run, split))) for split in SPLITS[1:])}


@cache
def plan_preferences(study: str, split: SplitStage) -> PreferencesStage:
    """One stage for a split, however many models and seeds read it."""
    return PreferencesStage(Label(f"preferences/{study}", "Users' chosen and rejected replies.", study), split)
