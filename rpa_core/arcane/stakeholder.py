"""The stakeholder answers a manager's questions: a model that knows only the outline of what is wanted, or a person."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from rpa_core.config.agents import Manner, StakeholderSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.rubrics import Rubric
from rpa_core.inference.chat import ChatModel, ChatRequest, Completion
from rpa_core.types.hashing import stable_seed
from rpa_core.types.messages import Message
from rpa_core.types.words import ngrams, tokenize, without_middle

MANNERS: dict[Manner, tuple[float, str]] = {
    "clear": (0.2, "You know what you want, and say it plainly."),
    "average": (0.5, "You are helpful but busy, and leave some details out."),
    "vague": (0.2, "You have not thought it through, and speak in general terms."),
    "terse": (0.1, "You are short of time, and use as few words as you can."),
}
"""Each manner's share of the tasks, and how it is put to the model."""
MOST_SENTENCES = 3
QUOTED_WORDS = 6
QUOTED_HEADING_WORDS = 3

_ONLY_THOUGHT = "the token limit came before its answer began; raise its `max_new_tokens`"
_HEADING = re.compile(r"^- (.+? \([0-9.]+ points\))", re.MULTILINE)
_STAGE_NUMBER = re.compile(r"\bstage \d", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=\D[.!?])\s+|(?<=[。！？])|\n+")


@dataclass(frozen=True)
class QuestionRound:
    questions: tuple[str, ...]
    answer: str


@dataclass(frozen=True)
class PendingQuestions:
    """A consultation so far, and the questions that wait for an answer."""

    item: str
    task: str
    exchanges: tuple[QuestionRound, ...]
    questions: tuple[str, ...]
    seed: int


class Stakeholder(Protocol):
    def answer(self, meetings: Sequence[PendingQuestions]) -> list[Completion]:
        """For each consultation, one reply to all of its pending questions."""


@dataclass(frozen=True)
class Preferences:
    """What a simulated stakeholder knows: their occupation, and their private notes."""

    role: str
    """The stakeholder's occupation."""
    outline: str
    """What matters to them, which they are told to keep to themselves."""


def outline(gold: Rubric) -> str:
    """The stages with their descriptions and points, and nothing of their criteria."""
    return "\n".join(
        f"- {stage.name} ({stage.cap:g} points). {' '.join(stage.description.split())}".rstrip()
        for stage in gold.staged()
    )


def manner_of(item: str) -> Manner:
    """Draw the stakeholder's manner from the task alone, so that consultations that are compared get the same."""
    shares = [share for share, _ in MANNERS.values()]
    return random.Random(stable_seed("manner", item)).choices(list(MANNERS), shares)[0]


class ModelStakeholder:
    def __init__(self, model: ChatModel, preferences: Mapping[str, Preferences], settings: StakeholderSettings) -> None:
        self._model, self._preferences, self._settings = model, preferences, settings

    def answer(self, meetings: Sequence[PendingQuestions]) -> list[Completion]:
        decoding = DecodingSettings(
            temperature=self._settings.temperature, max_new_tokens=self._settings.max_new_tokens
        )
        replies = self._model.complete([self._ask(meeting) for meeting in meetings], decoding)
        return [
            replace(reply, text=_discreet(reply, self._preferences[meeting.item].outline, meeting.task))
            if reply.text or reply.finished
            else replace(reply, failure=_ONLY_THOUGHT)
            for meeting, reply in zip(meetings, replies, strict=True)
        ]

    def _ask(self, meeting: PendingQuestions) -> ChatRequest:
        preferences = self._preferences[meeting.item]
        _, manner = MANNERS[self._settings.manner or manner_of(meeting.item)]
        system = (
            "You asked for some work, and its manager has questions. Answer in one to three informal sentences. "
            f"Never quote your notes, or speak of their stages or points.\nWho you are: {preferences.role}. {manner}"
        )
        known = (
            f"The work:\n{without_middle(meeting.task, self._settings.task_characters)}\n\n"
            f"Your private notes:\n{preferences.outline}\n\nThe manager asks:\n"
        )
        first, *later = map("\n".join, (*(exchange.questions for exchange in meeting.exchanges), meeting.questions))
        dialogue = [Message(role="system", content=system), Message(role="user", content=known + first)]
        for exchange, questions in zip(meeting.exchanges, later, strict=True):
            dialogue += Message(role="assistant", content=exchange.answer), Message(role="user", content=questions)
        return ChatRequest(tuple(dialogue), meeting.seed)


class PersonStakeholder:
    """A human stakeholder. `ask` puts one question to them, and an empty answer skips it."""

    def __init__(self, ask: Callable[[str], str]) -> None:
        self._ask = ask

    def answer(self, meetings: Sequence[PendingQuestions]) -> list[Completion]:
        return [Completion(self._answers(meeting.questions)) for meeting in meetings]

    def _answers(self, questions: Sequence[str]) -> str:
        """The person's answers, each after its question, since a bare "yes" would not say which it answers."""
        answers = ((question, self._ask(question).strip()) for question in questions)
        return "\n".join(f"{question} {answer}" for question, answer in answers if answer)


def _discreet(reply: Completion, notes: str, task: str) -> str:
    """A reply's first sentences, without those that quote the notes. Telling a small model not to is not enough."""
    headings = {run for line in _HEADING.findall(notes) for run in ngrams(tokenize(line), QUOTED_HEADING_WORDS)}
    secret = {*ngrams(tokenize(notes), QUOTED_WORDS), *headings, *map(tokenize, _STAGE_NUMBER.findall(notes))}
    secret -= _runs(task)
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(reply.text) if sentence.strip()]
    if not reply.finished and len(sentences) > 1:
        sentences.pop()
    return " ".join([sentence for sentence in sentences if secret.isdisjoint(_runs(sentence))][:MOST_SENTENCES])


def _runs(text: str) -> set[tuple[str, ...]]:
    return {run for length in range(2, QUOTED_WORDS + 1) for run in ngrams(tokenize(text), length)}
