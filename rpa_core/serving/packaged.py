"""A registered version as it answers requests, from its own folder and with nothing of the workspace."""

import hashlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from rpa_core.config.data import PromptStyle
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.data.card import Card, read_cards
from rpa_core.data.prompts.renderer import Rendered
from rpa_core.inference.dialogue_renderer import DialogueRenderer
from rpa_core.inference.sampler import Request
from rpa_core.models.weights import Weights
from rpa_core.serving.chat import LoadedModel
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.hashing import stable_seed
from rpa_core.types.messages import Message
from rpa_core.types.rollouts import SYSTEM, Prompt, Turn

OPTIONS = {"character": str, "greeting": bool, "user": str, "seed": int}
"""A request's options, which mean what those of `rpa chat` do."""


class PackagedModel:
    """The model that the file `note` describes. `fetch` downloads an MLflow artifact, and `base` overrides the base.

    Versions that are already registered call this class, so keep its two signatures.
    """

    def __init__(self, note: Path, cards: Path, fetch: Callable[[str], str], dtype: str, base: str) -> None:
        stored, folder = json.loads(note.read_bytes()), note.parent
        on = stored["base"] and _find_base(stored["base"], folder, fetch, base)
        weights = Weights(on, adapter=folder) if on else Weights(folder)
        self._model, self._cards, self._lock = LoadedModel(weights, dtype), read_cards(cards), threading.Lock()
        style = PromptStyle(**stored["prompt"])
        self._renderer = lru_cache(4)(partial(DialogueRenderer.from_folder, weights.folder, style))

    def respond(
        self, messages: Sequence[Message], options: Mapping[str, Any], decoding: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The next reply, with its thought and token counts. Without a `character`, the messages are the prompt."""
        _check(messages, options)
        chosen = DecodingSettings(**decoding, seed=options.get("seed", 0))
        # A server calls from several threads, and Neeko's gates are set for one character at a time.
        with self._lock:
            renderer = self._renderer(chosen.max_new_tokens)
            if "character" in options:
                prompt = _prompt(self._card(options["character"]), messages, options)
                rendered = renderer.prompt(prompt)
                renderer.forget_prompts()
            else:
                system = "\n".join(one["content"] for one in messages if one["role"] == "system")
                prompt, rendered = _prompt(Card("", "", system), messages, {}), _as_given(renderer, messages)
            request = Request(rendered.tokens, 1, stable_seed(chosen.seed, len(prompt.turns)))
            ((words, rollout),) = self._model.sample(renderer, prompt, request, chosen)
        return {
            "reply": words.reply,
            "thought": words.thought,
            "finished": rollout.finished,
            "prompt_tokens": len(rendered.tokens),
            "reply_tokens": len(rollout.tokens),
            "dropped_turns": rendered.dropped_turns,
        }

    def _card(self, name: str) -> Card:
        found = [card for card in self._cards if card.name == name] or [
            card for card in self._cards if name.casefold() in (card.name.casefold(), card.called.casefold())
        ]
        if len(found) > 1:
            raise UserError(f"Several characters are called '{name}': {', '.join(card.name for card in found)}.")
        if not found:
            hint = suggestion(name, [card.name for card in self._cards]) if self._cards else ""
            raise UserError(f"This model has no character '{name}'. {hint} A system message can describe any other.")
        return found[0]


def _check(messages: Sequence[Message], options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name not in OPTIONS:
            raise UserError(f"custom_inputs has no '{name}'. {suggestion(name, OPTIONS)}")
        if not isinstance(value, OPTIONS[name]):
            raise UserError(f"custom_inputs.{name}: expected {OPTIONS[name].__name__}, and got {value!r}")
    if not messages or messages[-1]["role"] != "user":
        raise UserError("The input must end with a user's message.")


def _prompt(card: Card, messages: Sequence[Message], options: Mapping[str, Any]) -> Prompt:
    """The card's prompt. It opens with the greeting, as a chat does, unless the character speaks first already."""
    turns = [
        Turn("character" if one["role"] == "assistant" else "user", one["content"], SYSTEM * (one["role"] == "system"))
        for one in messages
    ]
    greets = options.get("greeting", True) and next(one for one in turns if not one.speaker).role == "user"
    opening = [Turn("character", text) for text in card.greetings[: int(greets)]]
    return card.prompt("the request", [*opening, *turns], user_profile=options.get("user", "").strip())


def _as_given(renderer: DialogueRenderer, messages: Sequence[Message]) -> Rendered:
    text = renderer.template.render(messages)
    rendered = Rendered(tuple(renderer.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]), text)
    if not renderer.fits(rendered):
        raise UserError(f"The input's {len(rendered.tokens)} tokens leave no room for a reply in this model's window.")
    return rendered


def _find_base(base: Mapping[str, Any], folder: Path, fetch: Callable[[str], str], given: str) -> Path:
    """The folder of an adapter's base: MLflow's copy, a hub commit, or a user's folder that is still as it was."""
    if given:
        found = Path(given).expanduser()
    elif "artifact" in base:
        found = Path(fetch(base["artifact"]))
    elif "revision" in base:
        from huggingface_hub import snapshot_download

        found = Path(snapshot_download(base["name"], revision=base["revision"], allow_patterns=base["files"]))
    else:
        found = next(filter(Path.is_dir, (folder / place for place in base["places"])), Path(base["name"]))
    remedy = 'Load the model with model_config={"base": FOLDER}, or use `rpa export`, which merges the two.'
    if not (found / "config.json").is_file():
        raise UserError(f"This adapter sits on the model in {found}, which is not there. {remedy}")
    for name, digest in base.get("digests", {}).items():
        if _digest(found / name) != digest:
            raise UserError(f"{found / name} is not the file that this adapter was trained on. {remedy}")
    return found


def _digest(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
