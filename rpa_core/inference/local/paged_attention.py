"""Attention over a `PagedCache`, for a pass that feeds a token to each of some replies, and then some prompts."""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad
from torch.nn.utils.rnn import pad_sequence

from rpa_core.inference.local.paged_cache import PagedCache, Span, places_of
from rpa_core.models.attention import Scoring, soft_capped
from rpa_core.models.cpu_attention import block_attention, blocks


class PagedAttention:
    """An `Attend` for one pass. What depends only on where the tokens lie is worked out once, for all the layers."""

    def __init__(self, pool: PagedCache, replies: Sequence[Span], prompts: Sequence[Span]) -> None:
        self._pool, self._places, self._rows = pool, places_of([*replies, *prompts]), len(replies)
        self._replies = _Decoding(pool, replies) if replies else None
        self._prompts = _Prefilling(pool, prompts) if prompts else None

    def __call__(self, layer: int, query: Tensor, both: Tensor, scoring: Scoring) -> Tensor:
        self._pool.write(layer, self._places, both)
        self._pool.finish_forks(layer)
        keys, values = self._pool.keys[layer], self._pool.values[layer]
        parts = (self._replies, query[: self._rows]), (self._prompts, query[self._rows :])
        outputs = [attend(own.float(), keys, values, scoring) for attend, own in parts if attend]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


class _Prefilling:
    """Attention for prompts: their pages are gathered, each once, and read in blocks."""

    def __init__(self, pool: PagedCache, spans: Sequence[Span]) -> None:
        read, size = dict.fromkeys(page for span in spans for page in span.filled), pool.values.shape[-2]
        gathered = {page: range(rank * size, (rank + 1) * size) for rank, page in enumerate(read)}
        branches = [
            (len(span.positions), [place for page in span.filled for place in gathered[page]][: span.positions.stop])
            for span in spans
        ]
        self._pages, self._blocks = torch.tensor(list(read)), cache(partial(blocks, branches))

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scoring: Scoring) -> Tensor:
        keys, values = (part[self._pages].transpose(0, 1).flatten(1, 2) for part in (keys.mT, values))
        return block_attention(query, keys, values, self._blocks(scoring.window), scoring)


class _Decoding:
    """Attention for the newest token of every reply, in two calls that read the pages where they lie.

    Both of its products are weighted sums of rows, which is what `embedding_bag` computes. A page's scores sum the rows
    of its keys by the query, and the output sums the values by their softmax.
    """

    def __init__(self, pool: PagedCache, spans: Sequence[Span]) -> None:
        key_heads, size, width = pool.values.shape[2:]
        table = pad_sequence([torch.tensor(span.filled) for span in spans], batch_first=True, padding_value=-1)
        # [replies, heads, pages]: the part of each page that a head reads, or a negative number for padding.
        tiles = table[:, None] * key_heads + torch.arange(key_heads).repeat_interleave(pool.heads // key_heads)[:, None]
        real = tiles >= 0
        self._real = real.flatten().nonzero()[:, 0]
        self._readers = self._real // table.shape[1]
        self._keys = _Bags(tiles[real], width, real.flatten())
        self._values = _Bags(tiles[real], size, real.sum(-1).flatten())
        newest = torch.tensor([span.positions.start for span in spans])
        self._mask = cache(partial(_mask, newest[:, None, None] - torch.arange(table.shape[1] * size)))

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scoring: Scoring) -> Tensor:
        queries = (query * scoring.scale).flatten(0, 1).index_select(0, self._readers)
        scores = soft_capped(self._keys.sums(keys, queries), scoring.cap)
        weights = scores.view(*query.shape[:2], -1).add_(self._mask(scoring.window)).softmax(-1)
        return self._values.sums(values, weights.view_as(scores).index_select(0, self._real)).view(query.shape)


def _mask(distances: Tensor, window: int | None) -> Tensor:
    """The additive mask for keys at these distances before their query."""
    return torch.where((distances >= 0) & (distances < (window or torch.inf)), 0.0, -torch.inf)


class _Bags:
    """Weighted sums of a table's rows. A tile is `rows` adjacent rows, and each sum takes the next `counts` tiles."""

    def __init__(self, tiles: Tensor, rows: int, counts: Tensor) -> None:
        self._rows = (tiles.int()[:, None] * rows + torch.arange(rows, dtype=torch.int)).flatten()
        self._offsets = pad(counts.cumsum(0) * rows, (1, 0)).int()

    def sums(self, table: Tensor, weights: Tensor) -> Tensor:
        given = self._rows, table.flatten(0, -2), self._offsets
        return embedding_bag(*given, mode="sum", per_sample_weights=weights.flatten(), include_last_offset=True)
