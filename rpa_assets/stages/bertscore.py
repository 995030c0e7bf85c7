"""BERTScore of one model's replies. It is apart from the other reference metrics because it needs a device."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.sources.models import ModelSource
from rpa_assets.sources.source import Source
from rpa_assets.stages.scores import ReplyScoresStage, write_scores
from rpa_assets.stages.stage import Outcome, Resolution
from rpa_core.progress import Progress


@dataclass(frozen=True, eq=False)
class BertScoreStage(ReplyScoresStage):
    encoder: ModelSource
    layer: int

    kind = "bertscore"
    version = 1
    tools = ("pytorch",)
    devices = 1

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"layer": self.layer}

    def sources(self) -> Mapping[str, Source]:
        return {"encoder": self.encoder}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.evaluation.bertscore import score_bertscore

        prompts, replies = self.replies.answered(run)
        rows = score_bertscore(prompts, replies, run.sources[self.encoder].path, self.layer, progress)
        return write_scores(folder, rows, split_by=self.split_by)
