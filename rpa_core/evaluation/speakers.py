"""Prompts in, text out, from local weights or from a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.fingerprints import fingerprint
from rpa_core.config.prompts import PromptStyle
from rpa_core.datasets.messages import messages
from rpa_core.datasets.ordering import stable_seed
from rpa_core.generation.completions import Chat, Completion
from rpa_core.judges.spending import PaidEndpoint
from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt
from rpa_core.rows import append_rows, read_rows

Facts = dict[str, int | float | str]
UNSTYLED = PromptStyle(max_tokens=4096, long_profile="keep", explain_form=False, form="plain")
"""For a model that serves the study and is not under test."""


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: int = 0
    finished: bool = True
    """False when the token limit ended it."""
    trimmed: bool = False
    failure: str | None = None
    """Why there is no text. Only a server fails."""
    served_by: str | None = None


Arrived = Callable[[int, Answer], None]


class Backend(Protocol):
    def answer(self, prompts: Sequence[Prompt], progress: Progress, arrived: Arrived) -> None:
        """Give `arrived` each prompt's index and answer, as soon as it is there.

        An item's random numbers depend on the seed and its id alone, so every model meets the same ones.
        """

    def facts(self, prompts: Sequence[Prompt]) -> Facts:
        """How it reads these prompts and what it runs on, or what its calls have used."""


class EndpointBackend:
    """A server's tokenizer is not at hand, so it gets each prompt whole.

    The refusal of a model `under_test` is its reply. That of a teacher or a simulated user is a failed call.
    """

    def __init__(
        self,
        settings: EndpointSettings,
        style: PromptStyle,
        decoding: DecodingSettings,
        cache: Path | None = None,
        *,
        under_test: bool = True,
    ) -> None:
        self._endpoint, self._style, self._decoding = PaidEndpoint(settings, cache), style, decoding
        self._under_test = under_test

    def answer(self, prompts: Sequence[Prompt], progress: Progress, arrived: Arrived) -> None:
        chats = [self._chat(prompt) for prompt in prompts]
        self._endpoint.complete(
            chats, progress, arrived=lambda index, done: arrived(index, _answer(done, self._under_test))
        )

    def facts(self, prompts: Sequence[Prompt]) -> Facts:
        usage = self._endpoint.usage
        return {"calls": usage.calls, "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}

    def _chat(self, prompt: Prompt) -> Chat:
        chat, chosen = messages(prompt, self._style), self._decoding
        form = self._style.form if prompt.question is None else "plain"
        if chosen.temperature == 0:
            return Chat(chat, chosen.max_new_tokens, form=form)
        seed = stable_seed(chosen.seed, prompt.item) % 2**31
        return Chat(chat, chosen.max_new_tokens, chosen.temperature, chosen.top_p, seed, form=form)


def _answer(completion: Completion, under_test: bool) -> Answer:
    if completion.declined and not under_test:
        return Answer("", failure="the model refused", served_by=completion.served_by or None)
    if completion.text is None:
        return Answer("", failure=completion.failure, served_by=completion.served_by or None)
    return Answer(
        completion.text, completion.output_tokens, completion.finished, served_by=completion.served_by or None
    )


@dataclass(frozen=True)
class _Kept:
    prompt: str
    answer: Answer


class Speaker:
    """Writes each answer to `file` as it arrives, and does not ask again for those that the file held at the start."""

    def __init__(self, backend: Backend, file: Path) -> None:
        self._backend, self._file = backend, file
        self._asked: list[Prompt] = []
        # A kill may have left half a line.
        written = file.read_bytes() if file.exists() else b""
        with file.open("ab") as stream:
            stream.truncate(written.rfind(b"\n") + 1)
        self._kept = {row["prompt"]: Answer(**row["answer"]) for row in read_rows(file)}

    def forget_unfinished(self) -> None:
        self._kept = {key: answer for key, answer in self._kept.items() if answer.finished}

    def answer(self, prompts: Sequence[Prompt], progress: Progress) -> list[Answer]:
        self._asked += prompts
        keys = [fingerprint(repr(prompt)) for prompt in prompts]
        answers = {index: self._kept[key] for index, key in enumerate(keys) if key in self._kept}
        due = [index for index in range(len(prompts)) if index not in answers]

        def keep(position: int, answer: Answer) -> None:
            answers[due[position]] = answer
            if not answer.failure:
                append_rows(self._file, [_Kept(keys[due[position]], answer)])

        if due:
            self._backend.answer([prompts[index] for index in due], progress, keep)
        return [answers[index] for index in range(len(prompts))]

    def facts(self) -> Facts:
        return self._backend.facts(self._asked)
