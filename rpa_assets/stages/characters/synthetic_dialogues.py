"""A study's own data, and the dialogues that models write from its cards."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Outcome, Part, Resolution, Stage, verbatim
from rpa_assets.stages.data.ingest import DataStage
from rpa_assets.stages.models import ChatModelSpec, FailureLimit, ServedModel
from rpa_core.characters.dialogue_plans import FOCUS, kind_of, scripts
from rpa_core.config.characters import DialogueSettings
from rpa_core.config.data import DataSettings
from rpa_core.data.card import Card
from rpa_core.data.reading import read_prompts, write_prompts
from rpa_core.data.splits import split_prompts
from rpa_core.inference.endpoint.adaptations import adaptation_fact
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt

ITEMS = "model_written.jsonl"


@dataclass(frozen=True, eq=False)
class SyntheticDialoguesStage(DataStage):
    """Adds dialogues that a teacher and a simulated user write from the cards to the study's own data."""

    data: DataStage
    splitting: DataSettings
    writing: DialogueSettings
    teacher: ChatModelSpec
    user: ChatModelSpec

    kind = "written"
    version = 2
    tools = ("pytorch",)
    writes = True

    @property
    def devices(self) -> int:
        return max(self.teacher.devices, self.user.devices)

    def settings(self) -> dict[str, Any]:
        chat_models = {"teacher": self.teacher.settings(), "user": self.user.settings()}
        splits = self.splitting.model_dump(exclude={"source", "columns"})
        return {**self.writing.model_dump(), **chat_models, "splits": splits}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": self.data.content()}

    def sources(self) -> Mapping[str, Source]:
        return {"teacher": self.teacher.model.base, "user": self.user.model.base}

    def cards(self, run: Resolution) -> list[Card]:
        return self.data.cards(run)

    def read(self, run: Resolution) -> list[Prompt]:
        return self.data.read(run) + read_prompts(run.path(self) / ITEMS)

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.characters.synthetic_dialogues import without_duplicates, write_dialogues

        cards, own = described(self.cards(run), self.splitting), self.data.read(run)
        user, teacher = self.user.open(self, run, folder, "user"), self.teacher.open(self, run, folder, "teacher")
        items, off_topic = write_dialogues(
            FailureLimit(user, "simulated user"),
            FailureLimit(teacher),
            scripts(cards, self.writing.dialogues, self.splitting),
            shown_items(own, self.splitting),
            self.writing,
            progress,
        )
        kept = without_duplicates(items, own)
        if not kept:
            raise UserError(
                "nothing that the simulated user wrote keeps to its cue. Take a stronger `characters.user`."
            )
        write_prompts(folder / ITEMS, kept)
        outcome = self._outcome(kept, off_topic, len(items) - len(kept))
        return Outcome({**outcome.facts, **adaptation_fact([*teacher.adapted, *user.adapted])}, outcome.warnings)

    def present(self, run: Resolution) -> dict[str, Any]:
        samples = {kind_of(item): item for item in read_prompts(run.path(self) / ITEMS) if item.reference}
        return {"model_written": verbatim(f"> {p.turns[-1].text}\n\n{p.name}: {p.reference}" for p in samples.values())}

    def _outcome(self, items: Sequence[Prompt], off_topic: int, duplicates: int) -> Outcome:
        kinds, unanswered = Counter(map(kind_of, items)), sum(item.reference is None for item in items)
        models = self.teacher.model, self.user.model
        names = (one.base.settings.model if isinstance(one, ServedModel) else one.base.name for one in models)
        writers = " and ".join(dict.fromkeys(names))
        counts = {"off_topic": off_topic, "near_duplicates": duplicates, "without_reply": unanswered}
        summary = (
            f"{len(items)} items are model-written, by {writers}. Dropped: {off_topic} messages that missed their cue, "
            f"and {duplicates} near-duplicates. {unanswered} items have no reply, since the teacher's was unfit."
        )
        absent = [kind for kind in FOCUS if not kinds[kind]]
        return Outcome(
            {"summary": summary, "items": len(items), **counts, **{f"{kind}_items": kinds[kind] for kind in FOCUS}},
            [f"No dialogue of these kinds could be written: {', '.join(absent)}."] if absent else [],
        )


def described(cards: Sequence[Card], data: DataSettings) -> list[Card]:
    """The characters that a model can write about. A chat that names no one has a system message, but no character."""
    found = [card for card in cards if card.language == data.language and card.called and card.profile.strip()]
    if not found:
        raise UserError(f"no character in the language '{data.language}' has a description for a model to work from")
    return found


def shown_items(own: Sequence[Prompt], data: DataSettings) -> list[Prompt]:
    """The user's own items that a teacher or a manager may see: those of the train split."""
    in_language = any(prompt.language == data.language for prompt in own)
    return split_prompts(own, data, needed=())["train"] if in_language else []
