"""One model's scores on the benchmark `probes`, and its guards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.sources.source import Source
from rpa_assets.stages.probes import Probing
from rpa_assets.stages.scores import ReplyScoresStage, write_scores
from rpa_assets.stages.speakers import style_of
from rpa_assets.stages.stage import Outcome, Resolution
from rpa_assets.stages.training import Model
from rpa_core.characters.probes import probes_version
from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt


@dataclass(frozen=True, eq=False)
class ProbeScoresStage(ReplyScoresStage):
    probing: Probing

    kind = "eval"
    version = 1
    tools = ("pytorch", "duckdb")
    devices = 1

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"probes": probes_version()}

    def sources(self) -> Mapping[str, Source]:
        model = self.replies.model
        weights = {"base": model.base} if isinstance(model, Model) else {}
        return {"entailment": self.probing.entailment, "embedder": self.probing.embedder, **weights}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.evaluation.degeneracy import score_degeneracy
        from rpa_core.evaluation.probes import score_guards, score_probes

        prompts, replies = self.replies.answered(run)
        chats = [prompt for prompt in prompts if not prompt.probe]
        items = {prompt.item for prompt in chats}
        said = [reply for reply in replies if reply.item in items]
        rows = score_probes(prompts, replies, self.probing.entails(run))
        rows += score_guards(chats, said, self._logprobs(chats, run), self.probing.embed(run))
        return write_scores(folder, rows + score_degeneracy(chats, said), split_by=self.split_by)

    def _logprobs(self, chats: Sequence[Prompt], run: Resolution) -> list[float | None]:
        """A server does not give them."""
        if not isinstance(model := self.replies.model, Model):
            return [None] * len(chats)
        from rpa_core.evaluation.likelihood import likelihood_of_references

        return likelihood_of_references(model.weights(run), chats, style_of(model, run), self.replies.compute.dtype)
