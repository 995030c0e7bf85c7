"""An evaluation's items, divided among several jobs. Each shard is a stage of its own, so a finished one is kept."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.sources.source import Source
from rpa_assets.stages.building import is_complete
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt


@dataclass(frozen=True, eq=False)
class DivisibleStage(Stage):
    """Its shards do the costly part. Its own `build` then finds that part done, and writes what it always does."""

    @property
    @abstractmethod
    def most_shards(self) -> int: ...

    @abstractmethod
    def prompts(self, run: Resolution) -> list[Prompt]: ...

    @abstractmethod
    def build_shard(self, shard: "ShardStage", run: Resolution, folder: Path, progress: Progress) -> None: ...

    def shards(self, run: Resolution) -> list["ShardStage"]:
        """None if one job does it all."""
        count = min(self.most_shards, len(self.prompts(run))) if self.most_shards > 1 else 1
        return [ShardStage(self.label, self, index, count) for index in range(count)] if count > 1 else []

    def finished_shards(self, run: Resolution) -> list["ShardStage"]:
        return [shard for shard in self.shards(run) if is_complete(shard, run)]


@dataclass(frozen=True, eq=False)
class ShardStage(Stage):
    whole: DivisibleStage
    index: int
    count: int

    kind = "shard"
    version = 1

    @property
    def devices(self) -> int:
        return self.whole.devices

    @property
    def asks_questions(self) -> bool:
        return self.whole.asks_questions

    def settings(self) -> dict[str, Any]:
        whole = self.whole
        return {"of": [whole.kind, whole.version, whole.settings()], "shard": [self.index, self.count]}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return self.whole.inputs()

    def sources(self) -> Mapping[str, Source]:
        return self.whole.sources()

    def prompts(self, run: Resolution) -> list[Prompt]:
        """A character's prompts begin alike, so they stay together."""
        prompts = sorted(self.whole.prompts(run), key=lambda prompt: prompt.character)
        return prompts[len(prompts) * self.index // self.count : len(prompts) * (self.index + 1) // self.count]

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        self.whole.build_shard(self, run, folder, progress)
        return Outcome()


def shard_facts(shards: Sequence[ShardStage], run: Resolution) -> dict[str, int | float | str]:
    """A manifest's own `seconds` are only those of putting the shards together."""
    seconds = sum(run.folder(shard).finished().seconds for shard in shards)
    return {"shards": len(shards), "shard_seconds": round(seconds, 2)} if shards else {}
