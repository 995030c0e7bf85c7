"""Prefix-tree attention, plugged into stock transformers models: each shared prefix is computed once.

Everything in a transformer but attention treats each token alone. So a caller may lay tokens out as it likes, as long
as it gives their positions and a `Layout` that knows which tokens attend to which.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

IMPLEMENTATION = "rpa_layout"
ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
"""Those whose parity with the plain path is tested."""


class Layout(Protocol):
    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Query [batch, heads, tokens, width], key and value [batch, key heads, tokens, width] -> like the query."""


def why_not_shared(config: Any) -> str | None:
    """Why a model cannot use prefix sharing, or None if it can."""
    if config.model_type not in ARCHITECTURES:
        return f"the architecture '{config.model_type}' is not one of {', '.join(ARCHITECTURES)}"
    if getattr(config, "sliding_window", None) is not None:
        return "it attends through a sliding window"
    return None


def has_fixed_rope(config: Any) -> bool:
    """Whether RoPE is independent of the input's length, unlike `dynamic` and `longrope`."""
    return config.rope_parameters["rope_type"] not in ("dynamic", "longrope")


def head_width(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def layout_arguments(layout: Layout) -> dict[str, Any]:
    """What a model's forward pass needs to use `layout`. A 4-D mask, even an empty one, stops it building its own."""
    return {"layout": layout, "attention_mask": torch.empty(0, 0, 0, 0, dtype=torch.bool), "use_cache": False}


def _causal_attention(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Causal attention in which the queries are the last of the keys' tokens."""
    mask = causal_lower_right(query.shape[2], key.shape[2])
    return scaled_dot_product_attention(
        query.to(value.dtype), key.to(value.dtype), value, attn_mask=mask, scale=scale, enable_gqa=True
    )


class PrefixTree:
    """Sequences packed into one row as a prefix tree: each shared prefix, such as a group's prompt, appears once.

    Each token attends only to its own sequence, and no work goes into the rest.
    """

    first = 0
    """The place of the first of `tokens`. An earlier pass has been over those before it."""

    def __init__(self, sequences: Sequence[Sequence[int]], device: torch.device) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []
        """For each sequence, where in the row each of its tokens is."""
        self._added: list[int] = []
        places: dict[tuple[int, int], int] = {}
        for sequence in sequences:
            path, place, before = [], -1, len(self.tokens)
            for position, token in enumerate(sequence):
                place = places.setdefault((place, token), len(self.tokens))
                if place == len(self.tokens):
                    self.tokens.append(token)
                    self.positions.append(position)
                path.append(place)
            self.paths.append(path)
            self._added.append(len(self.tokens) - before)
        self._seen = torch.tensor([place for path in self.paths for place in path], device=device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        # The tokens that a sequence added to the row are its last ones, and stand together.
        lengths = [len(path) for path in self.paths]
        keys, values = (part.index_select(2, self._seen).split(lengths, dim=2) for part in (key, value))
        parts = zip(query.split(self._added, dim=2), keys, values, strict=True)
        return torch.cat([_causal_attention(*part, scale) for part in parts if part[0].shape[2]], dim=2)


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    layout: Layout | None = None,
    **rest: Any,
) -> tuple[Tensor, None]:
    if layout is None:
        return sdpa_attention_forward(module, query, key, value, mask, **rest)
    return layout.attend(module.layer_idx, query, key, value, rest["scaling"]).transpose(1, 2), None


AttentionInterface.register(IMPLEMENTATION, _attention)
AttentionMaskInterface.register(IMPLEMENTATION, sdpa_mask)
