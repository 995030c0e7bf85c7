"""Attention on a CPU, a block of queries at a time, so that little work goes into keys that they cannot see.

It is written out as matrix products, since PyTorch's fused kernel can only use MKL's. It runs in float32, as scores
must not be rounded to 16 bits.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor

from rpa_core.models.attention import PrefixTree, Scoring, soft_capped
from rpa_core.models.fused_layers import product

QUERIES = 192
"""In a block. Fewer need more calls, and more spend their work on keys that they cannot see."""


@dataclass(frozen=True)
class Block:
    """Adjacent queries, and the keys that any of them sees."""

    queries: slice
    keys: Tensor | slice
    mask: Tensor
    """Additive, [queries, 1, the last of the keys]. All the queries see the keys before those."""


def blocks(branches: Sequence[tuple[int, Sequence[int]]], window: int | None) -> list[Block]:
    """Divide queries into blocks. A branch is a count of queries, and the places of keys that end with their own."""
    views: list[Tensor] = []
    for count, path in branches:
        places, ends = torch.tensor(path), range(len(path) - count + 1, len(path) + 1)
        views += (places[max(end - (window or end), 0) : end] for end in ends)
    return [_block(start, views[start : start + QUERIES]) for start in range(0, len(views), QUERIES)]


def _block(start: int, views: Sequence[Tensor]) -> Block:
    """`views` are the places that each query sees. The last query's own is the highest."""
    seen = torch.zeros(len(views), int(views[-1][-1]) + 1, dtype=torch.bool)
    for row, places in zip(seen, views, strict=True):
        row.index_fill_(0, places, True)
    keys = seen.any(0).nonzero()[:, 0]
    by_all = int(seen.all(0)[keys].cumprod(0).sum())
    first, last = int(keys[0]), int(keys[-1])
    return Block(
        slice(start, start + len(views)),
        slice(first, last + 1) if len(keys) == last + 1 - first else keys,
        torch.where(seen[:, None, keys[by_all:]], 0.0, -torch.inf),
    )


def _weights(scores: Tensor, block: Block) -> Tensor:
    """The softmax of a block's scores [queries × group, keys], in their place."""
    queries, _, masked = block.mask.shape
    scores.unflatten(0, (queries, -1))[..., scores.shape[1] - masked :].add_(block.mask)
    return torch.softmax(scores, -1, out=scores)


def _widened(part: Tensor) -> Tensor:
    return part.to(torch.float32, copy=True, memory_format=torch.contiguous_format)


def _by_key_head(tokens: Tensor, key_heads: int) -> Tensor:
    """[tokens, heads, width] -> a copy [key heads, tokens, group, width]."""
    return _widened(tokens.unflatten(1, (key_heads, -1)).transpose(0, 1))


def _by_token(heads: Tensor) -> Tensor:
    return heads.transpose(0, 1).flatten(1, 2)


def _pieces(over: Sequence[Block], keys: Tensor, values: Tensor) -> Iterator[tuple[Block, int, Tensor, Tensor]]:
    """Each block with each key head, and the keys and values that it needs."""
    for block in over:
        for head, (key, value) in enumerate(zip(keys[:, block.keys], values[:, block.keys], strict=True)):
            yield block, head, key, value


def block_attention(query: Tensor, keys: Tensor, values: Tensor, over: Sequence[Block], scoring: Scoring) -> Tensor:
    """Query [tokens, heads, width], and keys and values [key heads, places, width] -> like the query."""
    queries = _by_key_head(query, len(keys)).mul_(scoring.scale)
    # A block's output takes the place of its queries.
    for block, head, key, value in _pieces(over, keys, values):
        own = queries[head, block.queries].flatten(0, 1)
        own.copy_(product(_weights(soft_capped(product(own, key), scoring.cap), block), value.T))
    return _by_token(queries)


class _Attention(torch.autograd.Function):
    """`block_attention`, whose backward pass computes each block's weights again."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, over: list[Block], scoring: Scoring) -> Tensor:
        ctx.save_for_backward(query, key, value)
        ctx.blocks, ctx.scoring = over, scoring
        with torch.autocast("cpu", enabled=False):
            return block_attention(query, _widened(key), _widened(value), over, scoring).to(value.dtype)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        query, *both = ctx.saved_tensors
        (keys, values), scale, cap = map(_widened, both), ctx.scoring.scale, ctx.scoring.cap
        queries, to_outputs = _by_key_head(query, len(keys)).mul_(scale), _by_key_head(given[0], len(keys))
        to_keys, to_values = torch.zeros(2, *keys.shape)
        for block, head, key, value in _pieces(ctx.blocks, keys, values):
            own, to_output = (part[head, block.queries].flatten(0, 1) for part in (queries, to_outputs))
            scores = soft_capped(product(own, key), cap)
            slopes = 1 - (scores / cap).square() if cap else None
            weights = _weights(scores, block)
            to_scores = torch._softmax_backward_data(product(to_output, value), weights, -1, weights.dtype)
            if slopes is not None:
                to_scores *= slopes
            to_values[head, block.keys] += product(to_output.T, weights.T).T
            to_keys[head, block.keys] += product(own.T, to_scores.T).T
            own.copy_(product(to_scores, key.T))
        return _by_token(queries.mul_(scale)), to_keys, to_values, None, None


class CpuPrefixTree(PrefixTree):
    """A `PrefixTree` whose attention runs block by block, for a CPU. A block may span many short branches."""

    @cached_property
    def _blocks(self) -> Callable[[int | None], list[Block]]:
        return cache(partial(blocks, self._branches))

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, scoring: Scoring) -> Tensor:
        given = query.squeeze(0).transpose(0, 1), key.squeeze(0), value.squeeze(0)
        return _Attention.apply(*given, self._blocks(scoring.window), scoring).transpose(0, 1).unsqueeze(0)
