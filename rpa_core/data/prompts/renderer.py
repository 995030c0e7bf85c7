"""`Renderer`: prompts and SFT examples as tokens, trimmed to fit. Training and inference both use it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from rpa_core.config.data import PromptStyle
from rpa_core.data.prompts.chat_template import ChatTemplate
from rpa_core.data.prompts.messages import messages
from rpa_core.data.vocabulary import content_words
from rpa_core.tokenizer import load_tokenizer
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import BOX, END_BOX, END_THINK, THINK, write_thought
from rpa_core.types.rollouts import HISTORY, Prompt, Turn

LOST = "lost_evidence"
"""The fact that counts the items which are left out for it."""
STRIDES = 4
"""How many strides fill a dialogue's room. One that outgrows its room loses a stride of turns at a time."""
BRIEF = (Turn("user", "?"), Turn("character", "."), Turn("user", "?"))
"""Turns of one token each, which show what a chat template adds to a turn."""


@dataclass(frozen=True)
class Rendered:
    """A prompt as tokens and as text, and how it was truncated."""

    tokens: tuple[int, ...]
    text: str
    dropped_turns: int = 0
    cut: bool = False
    """The profile, or the last turn, was shortened too."""
    over_budget: bool = False

    @property
    def trimmed(self) -> bool:
        return self.cut or self.dropped_turns > 0


@dataclass(frozen=True)
class Example:
    """An SFT example: a prompt's and a target's tokens, with the loss mask."""

    prompt: Rendered
    tokens: tuple[int, ...]
    """The prompt's tokens, then the target's."""
    trained: tuple[bool, ...]
    parts: tuple[tuple[str, bool], ...]
    """The same as text: each stretch, and whether it is trained."""


class Renderer:
    """Renders prompts for one tokenizer. `context` is the most tokens that the model can take as a prompt."""

    def __init__(self, tokenizer: Any, style: PromptStyle, context: int | None = None) -> None:
        self.tokenizer, self.style, self._context = tokenizer, style, context
        self.template = ChatTemplate(tokenizer, thinking=style.form != "plain")
        self.end_of_turn, self._plain = self.template.end_of_turn, self.template.plain
        self._trimmed, self._length = cache(self._trim), cache(lambda text: len(self._encode(text)))

    @cached_property
    def for_questions(self) -> "Renderer":
        """The renderer for prompts with a `question`, which ask for no form, and so for no thought."""
        return Renderer(self.tokenizer, self.style.model_copy(update={"form": "plain"}), self._context)

    @classmethod
    def from_folder(cls, folder: Path, style: PromptStyle, reply_tokens: int = 0) -> Self:
        """For the model in `folder`. A quarter of its window is kept for the reply, or `reply_tokens` if that is more.

        So stages whose replies differ in length still trim a prompt alike.
        """
        from transformers import AutoConfig

        window = getattr(AutoConfig.from_pretrained(folder).get_text_config(), "max_position_embeddings", None)
        if window is not None and reply_tokens >= window:
            raise UserError(f"max_new_tokens is {reply_tokens}, but the model's whole context is {window} tokens")
        return cls(load_tokenizer(folder), style, window and window - max(reply_tokens, window // 4))

    def prompt(self, prompt: Prompt) -> Rendered:
        """Tokenize a prompt. It keeps the profile and the last turn, and drops the oldest turns until it fits."""
        return self._trimmed(prompt)

    def forget_prompts(self) -> None:
        """Empty the cache of rendered prompts, which in a server would grow without end."""
        self._trimmed.cache_clear()
        self._length.cache_clear()

    def answerable(self, prompts: Iterable[Prompt]) -> list[Prompt]:
        """The prompts, without the items about memory whose evidence is truncated away."""

        def is_lost(prompt: Prompt) -> bool:
            shown = self.prompt(prompt)
            return shown.trimmed and has_lost_evidence(prompt, shown.dropped_turns, shown.text)

        return [prompt for prompt in prompts if not (asks_about_memory(prompt) and is_lost(prompt))]

    def anonymous(self, prompt: Prompt) -> Prompt:
        """The dialogue that the character's own prompt keeps, without the character's name and profile."""
        return replace(prompt, name="", profile="", turns=prompt.turns[self.prompt(prompt).dropped_turns :])

    def example(self, prompt: Prompt, attribute_tokens: int | None = None) -> Example:
        """An SFT example: the inference prompt, then the gold thought and reply. Only what has gold is trained."""
        rendered = self.prompt(prompt)
        thought, taught = self._thought(prompt, attribute_tokens)
        opening, closing = (BOX, END_BOX) if self.style.form == "focus" else ("", "")
        reply = opening if prompt.reference is None else opening + self._plain(prompt.reference) + closing
        target = self.tokenizer(thought + reply, add_special_tokens=False, return_offsets_mapping=True)
        tokens = [*rendered.tokens, *target["input_ids"]]
        trained = [False] * len(rendered.tokens)
        trained += [taught or end > len(thought) for _, end in target["offset_mapping"]]
        if prompt.reference is not None:
            tokens.append(self.end_of_turn)
            trained.append(True)
        stretches = groupby(zip(tokens, trained, strict=True), key=lambda pair: pair[1])
        parts = tuple((self.tokenizer.decode([token for token, _ in pairs]), flag) for flag, pairs in stretches)
        return Example(rendered, tuple(tokens), tuple(trained), parts)

    def answer(self, prompt: Prompt) -> tuple[int, ...]:
        """The tokens that follow the prompt's in its example, as if the model had written them."""
        example = self.example(prompt)
        return example.tokens[len(example.prompt.tokens) :]

    def text(self, tokens: Sequence[int]) -> str:
        """Decode a reply, without control tokens, and with the opening `<think>` if the template wrote that."""
        template, written = self.template, self.tokenizer.decode(list(tokens))
        shown = written.rpartition(template.channel)[2] if template.channel else written
        return (THINK if template.opens_thought else "") + template.control.sub("", shown)

    def _thought(self, prompt: Prompt, attribute_tokens: int | None) -> tuple[str, bool]:
        """The gold thought as the model would write it, and whether there is anything in it to teach."""
        if self.style.form == "plain":
            return "", False
        if self.style.form == "thought":
            whole, taught = THINK + self._plain(prompt.thought or "") + END_THINK, bool(prompt.thought)
        else:
            attribute = self._plain(prompt.attribute or "")
            if attribute_tokens is not None:
                attribute = self.tokenizer.decode(self._encode(attribute)[:attribute_tokens]).rstrip("\ufffd ")
            whole, taught = write_thought(prompt.focus, attribute), bool(prompt.focus or attribute)
        return whole.removeprefix(THINK if self.template.opens_thought else ""), taught

    def _trim(self, prompt: Prompt) -> Rendered:
        whole = self._render(prompt)
        # The explanation of the form is free, so that models with and without it see the same dialogue.
        bare = self._render(prompt, self.style.model_copy(update={"explain_form": False}))
        allowed = self.style.max_tokens + len(whole.tokens) - len(bare.tokens)
        budget = min(allowed, self._context or allowed)
        if len(whole.tokens) <= budget:
            return whole
        # Where profiles may be cut, they give way first, down to half of the room: a dialogue needs its past too.
        cuttable = self.style.long_profile == "cut"
        begun = self._cut_profiles(prompt, budget, self.style.max_tokens // 2) if cuttable else prompt
        starts = self._starts(begun, budget)
        strides, kept = self._least_loss(
            lambda count: replace(begun, turns=begun.turns[starts[count] :]), len(starts) - 1, budget
        )
        shortened = self._cut(kept, budget if cuttable else self._context)
        final = self._render(shortened)
        return replace(
            final,
            dropped_turns=starts[strides],
            cut=begun != prompt or shortened != kept,
            over_budget=len(final.tokens) > budget,
        )

    def _starts(self, prompt: Prompt, limit: int) -> Sequence[int]:
        """The turns at which a prompt may begin: a stride apart, so that successive replies share their prefix.

        Strides are counted anew wherever an item of the chat may begin, so the item is trimmed as the whole chat is.
        """
        last = max(len(prompt.turns) - 1, 0)
        if prompt.question is not None:
            return range(last + 1)
        least, more = (len(self._render(replace(prompt, turns=BRIEF[:count])).tokens) for count in (1, 3))
        stride = (limit - least) // STRIDES
        framing = (more - least) // 2 - 1
        starts, tokens = [], 0
        for at, turn in enumerate(prompt.turns[:last]):
            tokens += self._length(turn.text) + framing
            if at % HISTORY == 0 or tokens > stride:
                starts.append(at)
                tokens = 0
        return [*starts, last]

    def _cut_profiles(self, prompt: Prompt, limit: int, floor_tokens: int) -> Prompt:
        """Take off the end of the user's profile, then of the character's, which keeps at least `floor_tokens`."""
        user, profile = prompt.user_profile, prompt.profile
        spare = max(len(profile) - len(self.tokenizer.decode(self._encode(profile)[:floor_tokens])), 0)
        _, short = self._least_loss(
            lambda lost: replace(prompt, user_profile=user[: len(user) - lost]), len(user), limit
        )
        return self._least_loss(lambda lost: replace(short, profile=profile[: len(profile) - lost]), spare, limit)[1]

    def _cut(self, prompt: Prompt, limit: int | None) -> Prompt:
        """Shorten a prompt that has no turn left to drop: its profiles, then its last turn only to fit the model."""
        if limit is None or self._fits(prompt, limit):
            return prompt
        # However long the rest is, a quarter of the room stays the profile's: without one there is no character.
        shorter = self._cut_profiles(prompt, limit, min(limit, self.style.max_tokens) // 4)
        if self._context is None or self._fits(shorter, self._context):
            return shorter
        if shorter.turns:
            last = shorter.turns[-1]
            _, shortest = self._least_loss(
                lambda lost: replace(shorter, turns=(replace(last, text=last.text[lost:]),)),
                len(last.text),
                self._context,
            )
            if self._fits(shortest, self._context):
                return shortest
        raise UserError(
            f"{prompt.item}: even cut down, the prompt is over the {self._context} tokens that fit the model"
        )

    def _least_loss(self, losing: Callable[[int], Prompt], most: int, limit: int) -> tuple[int, Prompt]:
        """Binary search for the smallest cut, up to `most`, with which the prompt fits; `most` if it never does."""
        loss = bisect_left(range(most), True, key=lambda amount: self._fits(losing(amount), limit))
        return loss, losing(loss)

    def _fits(self, prompt: Prompt, limit: int) -> bool:
        return len(self._render(prompt).tokens) <= limit

    def _render(self, prompt: Prompt, style: PromptStyle | None = None) -> Rendered:
        text = self.template.render(messages(prompt, style or self.style))
        return Rendered(tuple(self._encode(text)), text)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]


def trimming_facts(rendered: Iterable[Rendered]) -> dict[str, int]:
    prompts = list(rendered)
    return {
        "prompts_trimmed": sum(prompt.trimmed for prompt in prompts),
        "turns_dropped": sum(prompt.dropped_turns for prompt in prompts),
        "prompts_cut": sum(prompt.cut for prompt in prompts),
        "prompts_over_budget": sum(prompt.over_budget for prompt in prompts),
    }


def asks_about_memory(prompt: Prompt) -> bool:
    return "Memory" in prompt.focus or prompt.column == "MEM" or prompt.probe is not None


def has_lost_evidence(prompt: Prompt, dropped_turns: int, shown: str) -> bool:
    """Whether truncation removed at least half of the answer's words that the whole prompt held.

    A probe needs all of its few turns, and the fact that it asks about in the part of the profile that is `shown`.
    """
    if prompt.probe:
        fact = set(content_words(prompt.probe.topic)) & set(content_words(prompt.profile))
        card = shown.rpartition(prompt.turns[-1].text)[0] if prompt.probe.twin == "fact" else prompt.profile
        return bool(dropped_turns) or not fact <= set(content_words(card))
    if not dropped_turns:
        return False
    evidence = set(content_words(prompt.attribute or " ".join(prompt.answers) or prompt.reference or ""))

    def found(turns: Iterable[Turn]) -> int:
        return len(evidence.intersection(content_words("\n".join([prompt.profile, *(turn.text for turn in turns)]))))

    return 2 * found(prompt.turns[dropped_turns:]) <= found(prompt.turns)


def evidence_warnings(lost: int) -> list[str]:
    cause = "the turns that they ask about do not fit in `prompt.max_tokens`, or in the model's window"
    return [f"{lost} items about memory are left out: {cause}."] if lost else []
