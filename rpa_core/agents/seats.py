"""A seat is a model that takes the next turn of many dialogues at once, from local weights or from a server."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rpa_core.agents.shapes import Shape
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.form import END_THINK, THINK
from rpa_core.generation.completions import Chat, Completion
from rpa_core.judges.spending import PaidEndpoint
from rpa_core.progress import Progress
from rpa_core.rollouts import Rollout


@dataclass(frozen=True)
class Said:
    role: Literal["system", "user", "assistant"]
    text: str
    sampled: Rollout | None = None
    """A local model's own tokens. Its text may encode to other ones, which it never wrote."""


Dialogue = tuple[Said, ...]
"""A system message, a user's, and then pairs of the model's turn and the answer to it."""


@dataclass(frozen=True)
class Ask:
    dialogue: Dialogue
    seed: int
    shape: Shape | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    finished: bool = True
    """False when the token limit ended it."""
    failure: str | None = None
    """Why there is no text."""
    sampled: Rollout | None = None

    def said(self) -> Said:
        return Said("assistant", self.text, self.sampled)


class Seat(ABC):
    def __init__(self) -> None:
        self._counts = Counter({"calls": 0, "input_tokens": 0, "output_tokens": 0, "trimmed": 0, "failed": 0})

    @abstractmethod
    def reply(self, asks: Sequence[Ask], decoding: DecodingSettings, progress: Progress | None = None) -> list[Reply]:
        """One reply an ask, in order. Its random numbers depend on the ask's seed alone."""

    def facts(self) -> dict[str, int]:
        return dict(self._counts)


class EndpointSeat(Seat):
    """A server's tokenizer is not at hand, so it gets each dialogue whole."""

    def __init__(self, settings: EndpointSettings, cache: Path | None = None) -> None:
        super().__init__()
        self._endpoint = PaidEndpoint(settings, cache)

    def reply(self, asks: Sequence[Ask], decoding: DecodingSettings, progress: Progress | None = None) -> list[Reply]:
        chats = [
            Chat(
                [{"role": said.role, "content": said.text} for said in ask.dialogue],
                decoding.max_new_tokens,
                decoding.temperature,
                decoding.top_p,
                ask.seed % 2**31,
                ask.shape.schema if ask.shape else None,
            )
            for ask in asks
        ]
        completions = self._endpoint.complete(chats, progress)
        self._counts.update(
            calls=len(chats),
            input_tokens=sum(completion.input_tokens for completion in completions),
            output_tokens=sum(completion.output_tokens for completion in completions),
            failed=sum(completion.text is None for completion in completions),
        )
        return [_reply(completion, chat.schema) for completion, chat in zip(completions, chats, strict=True)]


def shortened(text: str, characters: int) -> str:
    """Without its middle, since a task ends by saying what to deliver."""
    gap = " [...] "
    kept = max(characters - len(gap), 0)
    return text if len(text) <= characters else text[: kept - kept // 2] + gap + text[len(text) - kept // 2 :]


def without_thought(text: str) -> str:
    """What follows the thought, and nothing if it never ends. A stakeholder's thought is about its private notes."""
    _, closed, after = text.partition(END_THINK)
    return after.strip() if closed or text.lstrip().startswith(THINK) else text.strip()


def _reply(completion: Completion, schema: Mapping[str, Any] | None) -> Reply:
    if completion.text is None:
        return Reply("", failure=completion.failure)
    text = without_thought(completion.text)
    return Reply(_lines(text, schema) if schema else text, completion.finished)


def _lines(text: str, schema: Mapping[str, Any]) -> str:
    """A server may ignore the schema, and the model then writes the lines themselves."""
    try:
        values = [json.loads(text)[name] for name in schema["properties"]]
        joined = "\n".join(line for value in values for line in ([value] if isinstance(value, str) else value))
    except (ValueError, KeyError, TypeError):
        return text
    # JSON can carry half of a surrogate pair, which no file can.
    return joined.encode(errors="replace").decode()
