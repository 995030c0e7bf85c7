"""Neeko's gated LoRA: each layer's rank is cut into blocks, which a softmax gate mixes by the character's profile.

A saved model is a PEFT adapter, with the gates in a file beside it. The adapter alone is the blocks' even mix, so a
gate multiplies each block by its share times the number of blocks.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from peft.tuners import lora
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from rpa_core.models.weights import Weights, copy_tokenizer
from rpa_core.tokenizer import load_tokenizer
from rpa_core.types.rollouts import Prompt

GATES = "gates.safetensors"


def block_scales(gate: Tensor, embeddings: Tensor, rank: int) -> Tensor:
    """One layer's gate [blocks, width] and profiles [n, width] -> what each of its ranks is multiplied by [n, rank]."""
    blocks = len(gate)
    return blocks * (embeddings @ gate.T).softmax(-1).repeat_interleave(rank // blocks, dim=-1)


def profile_of(prompt: Prompt) -> str:
    """The text that the gates read: the character's name and profile."""
    return "\n".join(part for part in (prompt.name, prompt.profile) if part)


def down_projections(network: Any) -> list[nn.Linear]:
    """Each adapted layer's matrix A, in the order of the gates."""
    return [layer.lora_A["default"] for layer in network.modules() if isinstance(layer, lora.Linear)]


class ProfileEmbedder:
    """Embeds a profile as the mean of the frozen model's token embeddings, so that no second model is needed."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._table, self._tokenizer = network.get_input_embeddings().weight.detach(), tokenizer
        # What all tokens have in common would make every profile look alike.
        self._centre = self._table.mean(0, dtype=torch.float32)

    def __call__(self, profiles: Sequence[str]) -> Tensor:
        """Embeddings [profiles, width], with a root mean square of 1. An empty profile gives 0, the even mix."""
        rows = self._tokenizer(list(profiles), add_special_tokens=False, verbose=False)["input_ids"]
        means = torch.stack([self._table[row].float().mean(0) if row else self._centre for row in rows])
        return nn.functional.normalize(means - self._centre, dim=-1) * len(self._centre) ** 0.5


def save_gates(gates: Tensor, folder: Path) -> None:
    save_file({"gates": gates.detach().cpu()}, folder / GATES)


def load_gates(folder: Path) -> Tensor:
    """Load the gates [layers, blocks, width]."""
    return load_file(folder / GATES)["gates"]


def has_gates(weights: Weights) -> bool:
    return weights.adapter is not None and (weights.adapter / GATES).exists()


def by_character(network: Any, weights: Weights, prompts: Sequence[Prompt]) -> Iterator[list[int]]:
    """Yield the prompts' indices in batches, with `network`'s gates set for each batch's character meanwhile.

    Any model but Neeko's answers all of them in one batch.
    """
    if weights.adapter is None or not has_gates(weights):
        yield list(range(len(prompts)))
        return
    lots: defaultdict[str, list[int]] = defaultdict(list)
    for index, prompt in enumerate(prompts):
        lots[profile_of(prompt)].append(index)
    embed, gates = ProfileEmbedder(network, load_tokenizer(weights.folder)), load_gates(weights.adapter)
    for profile, indices in lots.items():
        with _mixed(network, gates, embed([profile])):
            yield indices


def export_character(network: Any, weights: Weights, prompt: Prompt, folder: Path) -> None:
    """Write the ordinary LoRA that the Neeko model in `network` is for the prompt's character."""
    assert weights.adapter is not None
    folder.mkdir(parents=True)
    copy_tokenizer(weights.adapter, folder)
    for _ in by_character(network, weights, [prompt]):
        network.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)


@contextmanager
def _mixed(network: Any, gates: Tensor, embedding: Tensor) -> Iterator[None]:
    even = {layer: layer.weight.data for layer in down_projections(network)}
    try:
        for (layer, weight), gate in zip(even.items(), gates.to(embedding.device), strict=True):
            layer.weight.data = weight * block_scales(gate, embedding, len(weight)).T.to(weight.dtype)
        yield
    finally:
        for layer, weight in even.items():
            layer.weight.data = weight
