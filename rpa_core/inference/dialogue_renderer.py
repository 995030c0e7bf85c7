"""A dialogue of several turns as tokens. Each turn's prompt is the last one's, with more tokens after it.

Rendering the whole dialogue again would not give that: text may encode to other tokens than those that were sampled,
and some chat templates write an earlier turn differently from the last.
"""

import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rpa_core.data.prompts.renderer import Example, Rendered, Renderer
from rpa_core.inference.chat import UNSTYLED
from rpa_core.types.errors import UserError
from rpa_core.types.messages import Dialogue, Message
from rpa_core.types.rollouts import Origin, Rollout, Segment
from rpa_core.types.words import without_middle

if TYPE_CHECKING:
    from rpa_core.inference.local.constrained import Constrainer


class DialogueRenderer(Renderer):
    """Tokenizes multi-turn dialogues. The opening gets at most half the context window, the next reply a quarter."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.from_folder(folder, UNSTYLED)

    @cached_property
    def constrainer(self) -> "Constrainer":
        from rpa_core.inference.local.constrained import Constrainer

        return Constrainer(self.tokenizer, self.end_of_turn)

    @property
    def longest_reply(self) -> int:
        return self._room // 3

    def next_prompt(self, dialogue: Dialogue) -> Rendered:
        """The next turn's prompt. If too long, it loses the oldest turns after the opening, then the last is cut."""
        opening, turns = self._opening(dialogue), dialogue[2:]
        room, segments = self._room - len(opening.tokens), self._segments(turns)
        dropped = 0
        while len(segments) > 2 and _length(segments) > room:
            segments, dropped = segments[2:], dropped + 2
        if cut := _length(segments) > room:

            def last_turns(characters: int) -> list[Segment]:
                return self._segments(
                    [
                        Message(role=message["role"], content=without_middle(message["content"], characters))
                        for message in turns[-2:]
                    ]
                )

            longest = max(len(message["content"]) for message in turns[-2:])
            segments = last_turns(_most(longest, lambda characters: _length(last_turns(characters)) <= room))
        tokens = (*opening.tokens, *chain.from_iterable(segment.tokens for segment in segments))
        return Rendered(tokens, self.tokenizer.decode(list(tokens)), dropped, cut or opening.cut)

    def rollout(self, dialogue: Dialogue, origin: Origin = "policy") -> Rollout:
        """Everything after the opening as one rollout, for a dialogue whose turns this model sampled."""
        self._whole(dialogue)
        return self.joined(dialogue[2:], origin)

    def joined(self, turns: Sequence[Message], origin: Origin) -> Rollout:
        """The model's sampled turns and the answers between them, as one rollout."""
        segments, logprobs = self._segments(turns), list[float]()
        for message, segment in zip(turns, segments, strict=True):
            logprobs += message["sampled"].logprobs if "sampled" in message else [0.0] * len(segment.tokens)
        last = turns[-1].get("sampled")
        finished = last.finished if last else segments[-1].tokens[-1] == self.end_of_turn
        return Rollout(tuple(segments), tuple(logprobs), origin, finished, bool(last and last.by_engine))

    def continued(self, opening: Rendered, turns: Sequence[Message]) -> Rendered:
        """An item's prompt, followed by later turns. None of those is ever trimmed."""
        later = tuple(chain.from_iterable(segment.tokens for segment in self._segments(turns)))
        return replace(opening, tokens=opening.tokens + later, text=opening.text + self.tokenizer.decode(list(later)))

    def fits(self, prompt: Rendered) -> bool:
        return len(prompt.tokens) <= self._room

    def turns(self, rollout: Rollout) -> list[Message]:
        """The inverse of `rollout`, as text."""
        before, after = self._around_answer
        return [
            Message(role="assistant", content=self.reply_text(segment.tokens))
            if segment.trained
            else Message(
                role="user",
                content=self.tokenizer.decode(list(segment.tokens)).split(before, 1)[-1].removesuffix(after),
            )
            for segment in rollout.segments
        ]

    def dialogue_example(self, dialogue: Dialogue) -> Example:
        """A dialogue as an SFT example. Only the model's own turns are trained, each with its end-of-turn token."""
        opening = self._opening(dialogue)
        segments = [Segment(opening.tokens, trained=False), *self._whole(dialogue)]
        whole = Rollout(tuple(segments), ())
        parts = tuple((self.tokenizer.decode(list(segment.tokens)), segment.trained) for segment in segments)
        return Example(opening, whole.tokens, whole.loss_mask, parts)

    def reply_text(self, tokens: Sequence[int]) -> str:
        return self.text(tokens).strip()

    @property
    def _room(self) -> int:
        return self._context or sys.maxsize

    def _whole(self, dialogue: Dialogue) -> list[Segment]:
        """The segments after the opening, untruncated, or a turn would be trained under a prompt it never had."""
        segments = self._segments(dialogue[2:])
        if (length := len(self._opening(dialogue).tokens) + _length(segments[:-1])) > self._room:
            raise UserError(
                f"a consultation has {length} tokens before its rubric, and the model has room for {self._room}: "
                "lower task_characters, questions, asking_turns or the stakeholder's max_new_tokens"
            )
        return segments

    def _opening(self, dialogue: Dialogue) -> Rendered:
        system, task = (message["content"] for message in dialogue[:2])

        def render(characters: int) -> Rendered:
            chat = [
                Message(role="system", content=system),
                Message(role="user", content=without_middle(task, characters)),
            ]
            text = self.template.render(chat)
            return Rendered(tuple(self._encode(text)), text, cut=characters < len(task))

        def fits(characters: int) -> bool:
            return len(render(characters).tokens) <= self._room * 2 // 3

        if fits(len(task)):
            return render(len(task))
        if not fits(0):
            raise UserError(f"{self.tokenizer.name_or_path}: an agent's instructions fill half of this model's window")
        return render(_most(len(task), fits))

    def _segments(self, turns: Sequence[Message]) -> list[Segment]:
        segments: list[Segment] = []
        for message in turns:
            if message["role"] == "assistant":
                own = (
                    message["sampled"].tokens
                    if "sampled" in message
                    else (*self._encode(self._plain(message["content"])), self.end_of_turn)
                )
                segments.append(Segment(own))
            else:
                before, after = self._around_answer
                # A turn that the token limit cut off is closed by the template, and that is not the model's doing.
                closing = () if segments[-1].tokens[-1] == self.end_of_turn else (self.end_of_turn,)
                tokens = self._encode(before + self._plain(message["content"]) + after)
                segments.append(Segment((*closing, *tokens), trained=False))
        return segments

    @cached_property
    def _around_answer(self) -> tuple[str, str]:
        """What the template writes from the end of the model's turn to the answer, and from there to its next turn."""
        chat = [
            Message(role="user", content="?"),
            Message(role="assistant", content="REPLY"),
            Message(role="user", content="ANSWER"),
        ]
        before, _, after = self.template.render(chat).rpartition("REPLY")[2].partition("ANSWER")
        return before.split(self.tokenizer.decode([self.end_of_turn]), 1)[-1], after


def _length(segments: Sequence[Segment]) -> int:
    return sum(len(segment.tokens) for segment in segments)


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `limit` that fits, or 0."""
    return limit - bisect_left(range(limit), True, key=lambda lost: fits(limit - lost))
