"""One model's SocialBench scores by the likelihood of each option. It needs the weights, and no replies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.sources.source import Source
from rpa_assets.stages.scores import ItemScoresStage, write_scores
from rpa_assets.stages.speakers import style_of
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_assets.stages.training import Model
from rpa_core.progress import Progress


@dataclass(frozen=True, eq=False)
class LikelihoodStage(ItemScoresStage):
    model: Model
    split: SplitStage
    benchmark: str
    dtype: str

    kind = "likelihood"
    version = 1
    tools = ("pytorch",)
    devices = 1
    asks_questions = True

    def settings(self) -> dict[str, Any]:
        return {"prompt": self.model.style, "dtype": self.dtype}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"items": self.split.items(self.benchmark), **self.model.inputs()}

    def sources(self) -> Mapping[str, Source]:
        return {"base": self.model.base}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.evaluation.likelihood import score_likelihood

        prompts = self.split.read_items(run, self.benchmark)
        rows = score_likelihood(self.model.weights(run), prompts, style_of(self.model, run), self.dtype, progress)
        return write_scores(folder, rows)
