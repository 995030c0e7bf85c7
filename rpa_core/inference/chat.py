"""`ChatModel`: the one interface to a model that is talked to, whether it is local or behind a server."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rpa_core.config.data import PromptStyle
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.inference.sampler import KvCache, Shape
from rpa_core.types.hashing import fingerprint, stable_seed
from rpa_core.types.messages import Dialogue, Message
from rpa_core.types.output_format import END_THINK, THINK
from rpa_core.types.progress import Progress, no_progress
from rpa_core.types.rollouts import Prompt, Rollout
from rpa_core.types.rows import append_rows, read_rows

Facts = dict[str, int | float | str]
OnCompletion = Callable[[int, "Completion"], None]
"""Is given a request's index and its completion, as soon as that is there."""
UNSTYLED = PromptStyle(max_tokens=4096, long_profile="keep", explain_form=False, form="plain")
"""The style for a model that serves the study, such as a teacher, and is not under test."""


@dataclass(frozen=True)
class ChatRequest:
    messages: Dialogue = ()
    seed: int | None = None
    """It alone decides the random numbers. By default it follows from the decoding's seed and the prompt's item."""
    shape: Shape | None = None
    prompt: Prompt | None = None
    """An item, which is shown in the model's style before `messages`. Only its completion keeps a thought."""
    cache: KvCache | None = field(default=None, compare=False, repr=False)
    """The same for every turn of one conversation, so that a local model computes no earlier turn again."""

    def seeded(self, decoding: DecodingSettings) -> int:
        return stable_seed(decoding.seed, self.prompt and self.prompt.item) if self.seed is None else self.seed


@dataclass(frozen=True)
class Completion:
    """A chat model's response to one request, or why there is none."""

    text: str
    tokens: int = 0
    finished: bool = True
    """False when the token limit ended it."""
    trimmed: bool = False
    """The prompt was cut to fit."""
    failure: str | None = None
    """Why there is no text. Only a server fails."""
    served_by: str | None = None
    sampled: Rollout | None = field(default=None, compare=False, repr=False)
    """A local model's own tokens."""

    def message(self) -> Message:
        message = Message(role="assistant", content=self.text)
        if self.sampled:
            message["sampled"] = self.sampled
        return message


class ChatModel(ABC):
    def __init__(self, decoding: DecodingSettings | None = None) -> None:
        self.decoding = decoding or DecodingSettings()

    def complete(
        self,
        requests: Sequence[ChatRequest],
        decoding: DecodingSettings | None = None,
        progress: Progress | None = None,
    ) -> list[Completion]:
        """One completion for each request, in order. By default it decodes by the model's own settings."""
        done: dict[int, Completion] = {}
        if requests:
            self.stream(requests, decoding or self.decoding, progress or no_progress, done.__setitem__)
        return [done[index] for index in range(len(requests))]

    def answer(self, prompts: Sequence[Prompt], progress: Progress | None = None) -> list[Completion]:
        """One completion for each item. Its seed depends on its id, so every model gets the same random numbers."""
        return self.complete([ChatRequest(prompt=prompt) for prompt in prompts], progress=progress)

    @abstractmethod
    def stream(
        self, requests: Sequence[ChatRequest], decoding: DecodingSettings, progress: Progress, emit: OnCompletion
    ) -> None:
        """Pass each completion to `emit`, in any order."""

    @property
    def adapted(self) -> list[str]:
        """A note of each change to our parameters that a server has required."""
        return []

    def facts(self) -> Facts:
        """Usage so far (calls, tokens) and what the model runs on, for the manifest."""
        return {}

    def trimming(self, prompts: Sequence[Prompt]) -> Facts:
        """Statistics of how much these prompts are truncated. A server gets each one whole."""
        return {}


class CachedModel(ChatModel):
    """A `ChatModel` that caches each item's completion in `file`, and reuses those that the file held at the start."""

    def __init__(self, model: ChatModel, file: Path) -> None:
        super().__init__(model.decoding)
        self._model, self._file = model, file
        self._asked: list[Prompt] = []
        # A kill may have left half a line.
        written = file.read_bytes() if file.exists() else b""
        with file.open("ab") as stream:
            stream.truncate(written.rfind(b"\n") + 1)
        rows = (row for row in read_rows(file) if "strides" in row or not row["answer"].get("trimmed"))
        self._cached = {row["prompt"]: Completion(**row["answer"]) for row in rows}

    @property
    def adapted(self) -> list[str]:
        return self._model.adapted

    def forget_unfinished(self) -> None:
        self._cached = {key: completion for key, completion in self._cached.items() if completion.finished}

    def stream(
        self, requests: Sequence[ChatRequest], decoding: DecodingSettings, progress: Progress, emit: OnCompletion
    ) -> None:
        prompts = [request.prompt for request in requests if request.prompt and not request.messages]
        assert len(prompts) == len(requests) and decoding == self.decoding, "the key holds only the item"
        self._asked += prompts
        keys, due = [fingerprint(repr(prompt)) for prompt in prompts], []
        for index, key in enumerate(keys):
            if key in self._cached:
                emit(index, self._cached[key])
            else:
                due.append(index)

        def store(position: int, completion: Completion) -> None:
            completion = replace(completion, sampled=None)
            if not completion.failure:
                append_rows(self._file, [_CacheRow(keys[due[position]], completion)])
            emit(due[position], completion)

        if due:
            self._model.stream([requests[index] for index in due], decoding, progress, store)

    def facts(self) -> Facts:
        return self._model.facts() | self._model.trimming(self._asked)


@dataclass(frozen=True)
class _CacheRow:
    prompt: str
    answer: Completion
    strides: bool = True
    """A trimmed answer in a row without this saw other turns than its prompt now keeps."""


def without_thought(text: str) -> str:
    """The text after the thought, or nothing if that never ends. An agent's thought may reveal its private notes."""
    _, closed, after = text.partition(END_THINK)
    return after.strip() if closed or text.lstrip().startswith(THINK) else text.strip()
