"""Exporting a model as files that stock transformers and PEFT load, and prompt as training did."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig

from rpa_core.config.data import PromptStyle
from rpa_core.data.card import Card
from rpa_core.data.prompts.messages import messages
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.models.neeko import GATES, by_character, export_character
from rpa_core.models.policy import Policy, load_network
from rpa_core.models.weights import Weights, copy_tokenizer, save_weights
from rpa_core.serving.commands import TEMPLATE, Base, Exported
from rpa_core.types.messages import Message, features
from rpa_core.types.rollouts import Prompt, Turn


def export_model(weights: Weights, style: PromptStyle, card: Card, base: Base | None, folder: Path) -> Exported:
    """Export the adapter if a `base` is given, and else merged weights. `folder` must not exist."""
    renderer, prompt = Renderer.from_folder(weights.folder, style), card.prompt("the export")
    # Merging in bfloat16 would round much of the adapter away.
    network = load_network(weights, torch.device("cpu"), torch.float32)
    stop_tokens = sorted(Policy(network, torch.float32, share_prompt=False).stop_tokens(renderer.end_of_turn))
    if base:
        _write_adapter(network, weights, prompt, base, folder)
    else:
        for _ in by_character(network, weights, [prompt]):
            save_weights(network.merge_and_unload() if weights.adapter else network, weights.pretrained.folder, folder)
    # In place of the base's own, whose repetition penalty or missing stop token would change even a greedy reply.
    tokenizer = renderer.tokenizer
    own = {"bos_token_id": tokenizer.bos_token_id, "pad_token_id": tokenizer.pad_token_id}
    GenerationConfig(eos_token_id=stop_tokens, **own).save_pretrained(folder)
    _write_tokenizer(weights, renderer, folder)
    greeting = [Turn("character", text) for text in card.greetings[:1]]
    written = messages(replace(prompt, turns=tuple(greeting)), style)
    system_prompt, opening = renderer.template.plain(written[0]["content"]), renderer.template.taken(written)
    (folder / "system_prompt.txt").write_text(system_prompt, encoding="utf-8")
    (folder / "messages.json").write_text(json.dumps(opening, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")
    rank = network.peft_config["default"].r if base else None
    return Exported(system_prompt, opening, stop_tokens, rank, _caveats(renderer, card, greeting, written))


def _write_adapter(network: Any, weights: Weights, prompt: Prompt, base: Base, folder: Path) -> None:
    assert weights.adapter is not None
    if (weights.adapter / GATES).exists():
        export_character(network, weights, prompt, folder)
    else:
        folder.mkdir()
        for file in weights.adapter.glob("adapter_*"):
            shutil.copyfile(file, folder / file.name)
    file = folder / "adapter_config.json"
    named = {"base_model_name_or_path": base.name, "revision": base.revision}
    file.write_text(json.dumps(json.loads(file.read_bytes()) | named, indent=2) + "\n", encoding="utf-8")


def _write_tokenizer(weights: Weights, renderer: Renderer, folder: Path) -> None:
    """Copy the base's tokenizer, with training's chat template wherever a reader may look for it."""
    copy_tokenizer(weights.pretrained.folder, folder)
    (folder / TEMPLATE).write_text(renderer.template.source, encoding="utf-8")
    file = folder / "tokenizer_config.json"
    if file.exists() and "chat_template" in (settings := json.loads(file.read_bytes())):
        settings["chat_template"] = renderer.template.source
        file.write_text(json.dumps(settings, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")


def _caveats(renderer: Renderer, card: Card, greeting: list[Turn], opening: list[Message]) -> list[str]:
    """Where another program's prompt will not be the one that `rpa chat` makes."""
    caveats = []
    if entries := len(card.lore.entries):
        caveats.append(
            f"The card's lorebook has entries that keywords bring into the prompt ({entries}). "
            "Only `rpa chat` adds them: the system prompt here has none of them."
        )
    rendered = renderer.prompt(card.prompt("the export", [*greeting, Turn("user", "?")]))
    if rendered.trimmed:
        caveats.append(
            f"The opening is too long for the {renderer.style.max_tokens} tokens of a prompt in training, "
            "so `rpa chat` shortens it. Here it is whole."
        )
    if features(opening) & renderer.template.refused:
        caveats.append(
            "This chat template refuses a system message, or a character who speaks first, so begin each chat with "
            "`messages.json`. If that ends with a user's message, the user's first words follow it after a blank line."
        )
    return caveats
