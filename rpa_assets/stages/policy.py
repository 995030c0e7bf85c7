"""Reinforcement learning, by any method."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpa_assets.sources.methods import MethodSource
from rpa_assets.sources.models import ModelSource
from rpa_assets.sources.source import Source
from rpa_assets.stages.probes import unanswered
from rpa_assets.stages.rewards import Rewards, judges_outcome
from rpa_assets.stages.sft import SftStage
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_assets.stages.training import TrainingStage, outcome_of
from rpa_core.config.rewards import filled_streams
from rpa_core.config.training import CrpoSettings, CustomSettings, MethodSettings
from rpa_core.progress import Progress

if TYPE_CHECKING:
    from rpa_assets.stages.teacher import TeacherStage


@dataclass(frozen=True, eq=False)
class PolicyStage(TrainingStage):
    method: MethodSettings
    rewards: Rewards
    named_at: tuple[Path, tuple[str | int, ...]]
    """The study's file, and the method's keys in it."""
    teacher: "TeacherStage | None" = None
    """Whose answers guidance follows. Without one, it follows the data's references."""

    kind = "policy"
    version = 3
    tools = ("pytorch", "mlflow")

    @property
    def attribute_tokens(self) -> int | None:
        """Where SFT cut the gold attributes. A guide with a whole one may reach the token limit before its reply."""
        return self.start.trained.sft.attribute_tokens if isinstance(self.start.trained, SftStage) else None

    def settings(self) -> dict[str, Any]:
        said_by_inputs = ("name", "embedder", "form", "start", "guide_from")
        unused = () if self.method.groups_characters else ("character_groups",)
        settings = self.training_settings(self.method, *said_by_inputs, *unused) | {"rewards": self.rewards.settings()}
        if isinstance(self.method, CrpoSettings):
            for key in ("ratio", "mean"):
                if settings[key] == CrpoSettings.model_fields[key].default:
                    del settings[key]
            if self.method.dual_stream and len(filled_streams(self.rewards.resolved, self.split.splitting.source)) < 2:
                settings["empty_stream"] = "gives its share"
        return settings

    def inputs(self) -> Mapping[str, Stage | Part]:
        cast = {"cast": self.split.cast()} if self.rewards.probing else {}
        return {
            **super().inputs(),
            **cast,
            **self.rewards.inputs(),
            **({"teacher": self.teacher} if self.teacher else {}),
        }

    def sources(self) -> Mapping[str, Source]:
        method, (file, keys) = self.method, self.named_at
        found = {**super().sources(), **self.rewards.sources()}
        if method.groups_characters and method.character_groups is not None:
            named_at = (file, (*keys, "embedder"))
            found["embedder"] = ModelSource(method.embedder, file.parent, chat=False, named_at=named_at)
        if self.rewards.probing and method.validation_items:
            found["guard_embedder"] = self.rewards.probing.embedder
        if isinstance(method, CustomSettings):
            options = tuple(method.options)
            found["method"] = MethodSource(method.implementation, file.parent, options, named_at=self.named_at)
        return found

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.training.rl import train_rl

        embedder = self.sources().get("embedder")
        judges = self.rewards.open_judges(run)
        train, validation = self.split.read(run, "train"), self.split.read(run, "validation")
        taught, guard_embed = self.teacher.taught(run, "train") if self.teacher else train, None
        if probing := self.rewards.probing:
            train, validation = probing.for_rl(run, self.method, self.seed), []
            taught = [*(one for one in taught if not one.probe), *(one for one in train if one.probe)]
            if checked := self.method.validation_items:
                validation, guard_embed = probing.for_validation(run, checked), probing.embed(run)
        summary = train_rl(
            self.start.weights(run),
            unanswered(train),
            validation,
            settings=self.method,
            vector=self.rewards.vector(run, judges),
            lora=self.lora,
            style=self.style,
            compute=self.compute,
            seed=self.seed,
            embedder=run.sources[embedder].path if embedder else None,
            folder=folder,
            progress=progress,
            taught=taught,
            guard_embed=guard_embed,
            attribute_tokens=self.attribute_tokens,
            search=self.named_at[0].parent,
            before_saving=partial(run.refuse_changes, self),
        )
        self.note_training_data(run, folder)
        trained, judging = outcome_of(summary), judges_outcome(judges)
        return Outcome(trained.facts | judging.facts, [*trained.warnings, *judging.warnings])
