"""The loop of `rpa chat`. Standard output holds the replies, and all else goes to standard error."""

import io
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from rpa_assets.cli.chat_display import exchange
from rpa_assets.cli.terminal import console, print_json, printable
from rpa_assets.serving.characters import find_character, find_scorer
from rpa_assets.serving.finding import find_model
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.errors import UserError
from rpa_core.rollouts import Turn

if TYPE_CHECKING:
    from rpa_core.serving.chat import ChatTurn


@dataclass(frozen=True)
class Wishes:
    best_of: int
    thought: bool
    greeting: bool
    user: str
    temperature: float
    max_new_tokens: int
    seed: int
    dtype: str
    as_json: bool


def hold_chat(given: str, beside: str | None, character: str | None, wishes: Wishes) -> None:
    if math.isnan(wishes.temperature):
        raise UserError("--temperature: expected a number")
    if wishes.best_of > 1 and wishes.temperature == 0:
        raise UserError("--best-of needs a --temperature above 0: greedy replies are all the same")
    workspace = Workspace.from_environment()
    first = find_model(given, workspace)
    models = [first, find_model(beside, workspace, first.study)] if beside else [first]
    card = find_character(character, first, workspace)
    score = find_scorer(card, first, workspace) if wishes.best_of > 1 else None
    titles = [model.title for model in models]
    _tell(f"Loading {' and '.join(titles)}, as {card.name}.")

    from transformers.utils.logging import disable_progress_bar

    from rpa_core.serving.chat import ChatSession, Steering

    disable_progress_bar()
    opening = [Turn("character", text) for text in card.greetings[: int(wishes.greeting)]]
    decoding = DecodingSettings(temperature=wishes.temperature, max_new_tokens=wishes.max_new_tokens, seed=wishes.seed)
    chats = [
        ChatSession(model.weights, model.style, card, opening, decoding, wishes.dtype, wishes.user) for model in models
    ]
    steering = Steering(wishes.best_of, score) if score else None
    for turn in opening:
        console(stderr=True).print(printable(f"{card.called}: {turn.text}"))
    labels = titles if beside else [card.called if sys.stdin.isatty() else ""]
    rows = []
    with suppress(KeyboardInterrupt):
        for text in _user_turns():
            answers = []
            with exchange(labels, thought=wishes.thought, silent=wishes.as_json) as display:
                for place, chat in enumerate(chats):
                    answers.append(chat.reply(text, partial(display.show, place), steering))
                    display.finish(place, answers[-1].words)
            for title, said in zip(titles, answers, strict=True):
                rows.append(_row(title, text, said, thought=wishes.thought))
                if remarks := list(_remarks(said, wishes)):
                    _tell(f"[{f'{title}: ' if beside else ''}{'; '.join(remarks)}]")
    if wishes.as_json:
        print_json(rows)


def _user_turns() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    while True:
        if sys.stdin.isatty():
            print("\nYou: ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _remarks(said: "ChatTurn", wishes: Wishes) -> Iterator[str]:
    if scores := [score for score in said.scores if score is not None]:
        yield f"the best of {len(scores)} by the rubric: {max(scores):.2f}, against {min(scores):.2f} for the worst"
    if unscored := said.scores.count(None):
        yield f"{unscored} of {len(said.scores)} replies could not be scored"
    if said.prompt.dropped_turns:
        yield f"the {said.prompt.dropped_turns} oldest turns no longer fit the prompt"
    if said.prompt.cut:
        yield "the profile or your turn was shortened to fit the prompt"
    if not said.finished:
        yield f"cut off at --max-new-tokens {wishes.max_new_tokens}"
    if not said.words.reply:
        yield "the model gave no reply"


def _row(title: str, text: str, said: "ChatTurn", *, thought: bool) -> dict[str, Any]:
    return {
        "model": title,
        "user": text,
        "reply": said.words.reply,
        **({"thought": said.words.thought} if thought else {}),
        "finished": said.finished,
        "prompt_tokens": len(said.prompt.tokens),
        "dropped_turns": said.prompt.dropped_turns,
        "scores": said.scores,
    }


def _tell(text: str) -> None:
    console(stderr=True).print(printable(text), style="dim")
