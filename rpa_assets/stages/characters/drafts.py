"""The manager's draft of each character's rubric, and a generic assistant's lines to check it against."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.rubrics import RubricFolder
from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Outcome, Part, Resolution, Stage, verbatim
from rpa_assets.stages.characters.synthetic_dialogues import described
from rpa_assets.stages.data.split import SplitStage
from rpa_assets.stages.models import AnyModel, Model, open_agent
from rpa_core.arcane.character_drafts import consult_authors, draft, simulated_author, summarise_characters
from rpa_core.arcane.manager import Consultation
from rpa_core.characters.teacher import whole_sentences
from rpa_core.config.characters import DraftSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.rubrics import Rubric
from rpa_core.config.training import ComputeSettings
from rpa_core.data.card import Card
from rpa_core.data.reading import read_prompts, write_prompts
from rpa_core.inference.chat import ChatModel, ChatRequest
from rpa_core.rubrics.character_rubrics import CharacterLines
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.messages import Message
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import read_rows

ASSISTANT_LINES = 4
ASSISTANT_TOKENS = 40
SAMPLES = 3


@dataclass(frozen=True, eq=False)
class DraftsStage(Stage):
    """Has the manager consult a simulated author, and draft a rubric for each character."""

    split: SplitStage
    manager: AnyModel
    author: AnyModel
    drafting: DraftSettings
    compute: ComputeSettings
    editable: RubricFolder

    kind = "drafts"
    version = 1
    tools = ("pytorch",)

    @property
    def devices(self) -> int:
        return int(isinstance(self.manager, Model) or isinstance(self.author, Model))

    def settings(self) -> dict[str, Any]:
        return {**self.drafting.model_dump(), "dtype": self.compute.dtype if self.devices else None}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": self.split.characters()}

    def sources(self) -> Mapping[str, Source]:
        return {"manager": self.manager.base, "author": self.author.base}

    def cards(self, run: Resolution) -> list[Card]:
        assert self.split.data
        return described(self.split.data.cards(run), self.split.splitting)

    def read(self, run: Resolution) -> dict[str, Rubric]:
        return {row["item"]: Rubric.model_validate(row["draft"]) for row in read_rows(run.path(self) / "drafts.jsonl")}

    def assistant_lines(self, run: Resolution) -> list[Prompt]:
        return read_prompts(run.path(self) / "assistant.jsonl")

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        train = self.split.read(run, "train")
        cast, manager = summarise_characters(self.cards(run), train), open_agent(self.manager, run, self.compute)
        model = manager if self.author.base == self.manager.base else open_agent(self.author, run, self.compute)
        held = consult_authors(cast, manager, simulated_author(model, cast, self.drafting), self.drafting, progress)
        if failed := [one for one in held if one.status == "failed"]:
            raise UserError(f"{len(failed)} of {len(held)} consultations failed. {failed[0].item}: {failed[0].problem}")
        rows = (
            one.to_json() | {"draft": draft(summary, one.rubric).model_dump(mode="json", exclude_defaults=True)}
            for summary, one in zip(cast, held, strict=True)
        )
        (folder / "drafts.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        lines = CharacterLines([*train, *self.split.read(run, "validation")])
        answered = [line for one in cast for line in lines.own(one.card.name)[:ASSISTANT_LINES]]
        write_prompts(folder / "assistant.jsonl", self._as_an_assistant(manager, answered))
        unparsed = [one for one in held if one.rubric is None]
        facts = {"rubrics": len(held), "questions": sum(one.questions for one in held), "unparsed": len(unparsed)}
        return Outcome({**facts, **manager.facts()}, _unparsed_warning(unparsed))

    def present(self, run: Resolution) -> dict[str, Any]:
        """Write the editable rubric files, before their check, so that one that fails it is there to repair."""
        self.editable.offer(self.read(run))
        held = [Consultation.from_json(row) for row in read_rows(run.path(self) / "drafts.jsonl")][:SAMPLES]
        return {"editable_rubrics": self.editable.as_path, "consultations": verbatim(map(_transcript, held))}

    def _as_an_assistant(self, model: ChatModel, prompts: Sequence[Prompt]) -> list[Prompt]:
        """The manager's model answers the same messages, with no character."""
        spoken = [prompt for prompt in prompts if prompt.turns]
        asks = [
            ChatRequest(
                (
                    Message(role="system", content="You are a helpful assistant."),
                    Message(role="user", content=prompt.turns[-1].text),
                ),
                stable_seed(self.drafting.seed, prompt.item),
            )
            for prompt in spoken
        ]
        decoding = DecodingSettings(temperature=self.drafting.temperature, max_new_tokens=ASSISTANT_TOKENS)
        replies = model.complete(asks, decoding) if asks else []
        if failure := next((reply.failure for reply in replies if reply.failure), None):
            raise UserError(f"the manager's model failed to answer as an assistant: {failure}")
        # A line that the token limit broke off would lose for that alone.
        return [replace(one, reference=whole_sentences(reply)) for one, reply in zip(spoken, replies, strict=True)]


def _unparsed_warning(unparsed: Sequence[Consultation]) -> list[str]:
    if not unparsed:
        return []
    first = f"{unparsed[0].item}: {unparsed[0].problem}"
    cause = "the manager's rubric did not parse, so only the card's criteria are used"
    return [f"For {len(unparsed)} characters {cause}. {first}"]


def _transcript(held: Consultation) -> str:
    turns = (f"Manager: {' '.join(one.questions)}\nAuthor: {one.answer}" for one in held.exchanges)
    return "\n".join([held.item, *turns, held.text])
