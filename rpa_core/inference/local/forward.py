"""The forward pass of continuous batching: one flat row of tokens in, and next-token logits out.

A token for a few replies is so little arithmetic that, through the stock modules, most of its time goes elsewhere. So
Llama-like models have a fused pass of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm

from rpa_core.models.attention import Scoring, head_width, is_llama_like, layout_arguments
from rpa_core.models.fused_layers import packed_linear
from rpa_core.models.policy import Policy

Attend = Callable[[int, Tensor, Tensor, Scoring], Tensor]
"""A layer's number, its queries [tokens, heads, width], and its keys and then values [tokens, 2 × key heads, width]."""
Forward = Callable[[Tensor, Tensor, Tensor, Attend], Tensor]
"""Tokens, their positions, and the places whose logits are wanted -> logits [places, vocabulary]."""


def forward_pass(policy: Policy) -> Forward:
    """The fastest exact pass for a model that shares prompts. It may hold the weights as they are now."""
    return _Fused(policy) if is_llama_like(policy.config) else partial(_stock, policy)


@dataclass(frozen=True)
class _AsLayout:
    given: Attend

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scoring: Scoring) -> Tensor:
        queries, both = (part[0].transpose(0, 1).contiguous() for part in (query, torch.cat([key, value], dim=1)))
        with torch.autocast(query.device.type, enabled=False):
            output = self.given(layer, queries, both, scoring)
        return output.to(value.dtype).reshape(queries.shape).transpose(0, 1)[None]


def _stock(policy: Policy, tokens: Tensor, positions: Tensor, wanted: Tensor, attend: Attend) -> Tensor:
    with policy.autocast():
        states = policy.network.get_decoder()(
            input_ids=tokens[None], position_ids=positions[None], **layout_arguments(_AsLayout(attend))
        ).last_hidden_state
        return policy.logits(states[0, wanted])


class _Layer:
    def __init__(self, layer: Any, config: Any, dtype: torch.dtype) -> None:
        attention, mlp, self._epsilon = layer.self_attn, layer.mlp, config.rms_norm_eps
        self._index, self._heads, self._width = attention.layer_idx, config.num_attention_heads, head_width(config)
        self._turned = self._heads + config.num_key_value_heads
        self._before = _norm(layer.input_layernorm.weight, self._epsilon)
        self._between = _norm(layer.post_attention_layernorm.weight, self._epsilon)
        self._in = packed_linear([attention.q_proj, attention.k_proj, attention.v_proj], dtype)
        self._out = packed_linear([attention.o_proj], dtype)
        self._up, self._down = packed_linear([mlp.gate_proj, mlp.up_proj], dtype), packed_linear([mlp.down_proj], dtype)
        self._activation, self._scoring = mlp.act_fn.forward, Scoring(attention.scaling)
        self._has_rope = getattr(attention, "use_rope", True)
        self._head_norms = None
        if hasattr(attention, "q_norm"):
            weights = [attention.q_norm.weight] * self._heads + [attention.k_norm.weight] * config.num_key_value_heads
            self._head_norms = torch.stack(weights).float()

    def __call__(self, x: Tensor, cos: Tensor, sin: Tensor, attend: Attend, wanted: Tensor | None = None) -> Tensor:
        heads = self._in(self._before(x)).view(len(x), -1, self._width)
        turned = heads[:, : self._turned]
        if self._head_norms is not None:
            torch.mul(rms_norm(turned, [self._width], eps=self._epsilon), self._head_norms, out=turned)
        if self._has_rope:
            halves_swapped = turned.roll(self._width // 2, -1)
            turned.mul_(cos).addcmul_(halves_swapped, sin)
        attended = attend(self._index, heads[:, : self._heads], heads[:, self._heads :], self._scoring)
        if wanted is not None:
            x, attended = x[wanted], attended[wanted]
        x = self._out(attended.reshape(len(x), -1)).add_(x)
        gate, up = self._up(self._between(x)).chunk(2, dim=1)
        return self._down(self._activation(gate).mul_(up)).add_(x)


class _Fused:
    def __init__(self, policy: Policy) -> None:
        network, dtype, config = policy.network, policy.dtype, policy.config
        self._decoder = network.get_decoder()
        self._layers = [_Layer(layer, config, dtype) for layer in self._decoder.layers]
        self._norm = _norm(self._decoder.norm.weight, config.rms_norm_eps)
        self._head = packed_linear([network.get_output_embeddings()], dtype)
        self._signs = policy.tensor([-1, 1]).repeat_interleave(head_width(config) // 2)

    def __call__(self, tokens: Tensor, positions: Tensor, wanted: Tensor, attend: Attend) -> Tensor:
        x = self._decoder.embed_tokens(tokens[None])[0].float()
        cos, sin = (part[0, :, None] for part in self._decoder.rotary_emb(x, positions[None]))
        sin, (*earlier, last) = sin * self._signs, self._layers
        for layer in earlier:
            x = layer(x, cos, sin, attend)
        return self._head(self._norm(last(x, cos, sin, attend, wanted)))


def _norm(weight: Tensor, epsilon: float) -> Callable[[Tensor], Tensor]:
    """RMSNorm in four operations, where a CPU's `rms_norm` takes six."""
    scaled, least = weight.float() * len(weight) ** 0.5, torch.tensor(len(weight) * epsilon).sqrt()
    return lambda x: x.div(torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot_(least)).mul_(scaled)
