"""A paged KV cache for a CPU, and attention over it. Sequences with a common prefix share its pages."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from rpa_core.models.attention import KeysValues, Scoring, head_width, soft_capped
from rpa_core.models.cpu_attention import block_attention, blocks

PAGE = 32
"""The tokens in a page."""

Pages = Sequence[int]
"""A sequence's pages, in the order of its tokens."""


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


@dataclass(frozen=True)
class Span:
    """The tokens of a sequence that one pass feeds."""

    pages: Pages
    positions: range


class PagedCache:
    """Keys [layers, pages, key heads, width, PAGE] and values [layers, pages, key heads, PAGE, width], in float32."""

    def __init__(self, config: Any, pages: int) -> None:
        self.heads, self.key_heads, width = config.num_attention_heads, config.num_key_value_heads, head_width(config)
        # Unlike torch's zeros, NumPy's take no memory until they are written.
        shape = (2, config.num_hidden_layers, pages, self.key_heads, PAGE * width)
        self._store = torch.from_numpy(np.zeros(shape, np.float32))
        self.keys, self.values = self._store[0].unflatten(3, (width, PAGE)), self._store[1].unflatten(3, (PAGE, width))
        self._in_use: set[int] = set()
        self._copies: list[tuple[int, int, int]] = []

    @property
    def used(self) -> int:
        return len(self._in_use)

    def keep_only(self, sequences: Iterable[Pages]) -> None:
        """Begin a pass, and free every page that none of these sequences has."""
        self._in_use, self._copies = set().union(*sequences), []

    def fork(self, pages: Pages, known: int, tokens: int) -> Pages:
        """Pages for `tokens`, of which the first `known` are those in `pages`. This very pass may be writing them."""
        whole, rest = divmod(known, PAGE)
        free = (page for page in range(self._store.shape[2]) if page not in self._in_use)
        own = list(islice(free, pages_for(tokens) - whole))
        self._in_use.update(own)
        if rest:
            self._copies.append((pages[whole], own[0], rest))
        return [*pages[:whole], *own]

    def saved(self, pages: Pages, tokens: int) -> Tensor:
        """A copy of a sequence's first `tokens`, which another cache can `restore`."""
        return self._store.index_select(2, torch.tensor(pages[: pages_for(tokens)]))

    def restore(self, pages: Pages, saved: Tensor, tokens: int) -> None:
        for page, own in zip(pages[: pages_for(tokens)], saved.unbind(2), strict=False):
            self._store[:, :, page] = own

    def load(self, pages: Pages, layers: Sequence[KeysValues]) -> None:
        """Write a sequence's first tokens from each layer's keys and values [1, key heads, tokens, width]."""
        places = _places([Span(pages, range(layers[0][0].shape[2]))])
        for layer, both in enumerate(layers):
            self._write(layer, places, torch.cat(both, dim=1)[0].transpose(0, 1).float())

    def _write(self, layer: int, places: tuple[Tensor, Tensor], both: Tensor) -> None:
        (pages, offsets), (key, value) = places, both.chunk(2, dim=1)
        self.keys[layer][pages, :, :, offsets], self.values[layer][pages, :, offsets] = key, value

    def write(self, layer: int, places: tuple[Tensor, Tensor], both: Tensor) -> None:
        """Write a pass's keys and values [tokens, 2 × key heads, width], and then the pages that were forked."""
        self._write(layer, places, both)
        for source, target, tokens in self._copies:
            self.keys[layer, target, :, :, :tokens] = self.keys[layer, source, :, :, :tokens]
            self.values[layer, target, :, :tokens] = self.values[layer, source, :, :tokens]


def _places(spans: Sequence[Span]) -> tuple[Tensor, Tensor]:
    """Each token's page, and its offset there."""
    pages, offsets = torch.tensor([(one.pages[at // PAGE], at % PAGE) for one in spans for at in one.positions]).T
    return pages, offsets


class PagedAttention:
    """An `Attend` for one pass: over a token of each of `replies`, and then the tokens of `prompts`."""

    def __init__(self, cache: PagedCache, replies: Sequence[Span], prompts: Sequence[Span]) -> None:
        self._cache, self._places, self._rows = cache, _places([*replies, *prompts]), len(replies)
        self._replies = _Decoding(cache, replies) if replies else None
        self._prompts = _Prefilling(prompts) if prompts else None

    def __call__(self, layer: int, query: Tensor, both: Tensor, scoring: Scoring) -> Tensor:
        self._cache.write(layer, self._places, both.float())
        keys, values = self._cache.keys[layer], self._cache.values[layer]
        parts = (self._replies, query[: self._rows]), (self._prompts, query[self._rows :])
        outputs = [attend(own.float(), keys, values, scoring) for attend, own in parts if attend]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


class _Prefilling:
    """Attention for prompts: their pages are gathered, each once, and read in blocks."""

    def __init__(self, spans: Sequence[Span]) -> None:
        read = dict.fromkeys(page for one in spans for page in one.pages[: pages_for(one.positions.stop)])
        first = {page: rank * PAGE for rank, page in enumerate(read)}
        paths = [[first[one.pages[at // PAGE]] + at % PAGE for at in range(one.positions.stop)] for one in spans]
        self._pages = torch.tensor(list(read))
        self._blocks = functools.cache(
            partial(blocks, [(len(one.positions), path) for one, path in zip(spans, paths, strict=True)])
        )

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scoring: Scoring) -> Tensor:
        keys, values = (part.transpose(0, 1).index_select(1, self._pages) for part in (keys, values))
        return block_attention(
            query, keys.mT.flatten(1, 2), values.flatten(1, 2), self._blocks(scoring.window), scoring
        )


class _Decoding:
    """Attention for one token of each sequence, in two calls that read the pages where they lie.

    Both products are weighted sums of rows, which is what `embedding_bag` computes: a page's scores sum its keys' rows
    by the query, and the output sums the values by their weights.
    """

    def __init__(self, cache: PagedCache, spans: Sequence[Span]) -> None:
        counts, width = [pages_for(one.positions.stop) for one in spans], cache.values.shape[-1]
        table = torch.tensor(
            [[*one.pages[:count], *[-1] * (max(counts) - count)] for one, count in zip(spans, counts, strict=True)]
        )
        key_heads = torch.arange(cache.heads) // (cache.heads // cache.key_heads)
        # [sequences, heads, pages]: where a head's part of each page is. It is negative for padding.
        tiles = table[:, None] * cache.key_heads + key_heads[:, None]
        real = tiles >= 0
        self._real = real.flatten().nonzero()[:, 0]
        self._queries, firsts = self._real // max(counts), tiles[real].int()[:, None]
        self._keys = _Bags(firsts * width + torch.arange(width).int(), real.flatten() * width)
        self._values = _Bags(firsts * PAGE + torch.arange(PAGE).int(), real.sum(-1).flatten() * PAGE)
        newest = torch.tensor([one.positions.start for one in spans])
        self._mask = functools.cache(partial(_mask, newest[:, None, None] - torch.arange(max(counts) * PAGE)))

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scoring: Scoring) -> Tensor:
        queries = (query * scoring.scale).flatten(0, 1).index_select(0, self._queries)
        scores = soft_capped(self._keys.sums(keys, queries), scoring.cap).view(*query.shape[:2], -1)
        weights = scores.add_(self._mask(scoring.window)).softmax(-1).view(-1, PAGE).index_select(0, self._real)
        return self._values.sums(values, weights).view(query.shape)


def _mask(distances: Tensor, window: int | None) -> Tensor:
    """The additive mask for keys at these distances before their query."""
    return torch.where((distances >= 0) & (distances < (window or torch.inf)), 0.0, -torch.inf)


class _Bags:
    """Lists of a table's rows, each of which is summed with weights."""

    def __init__(self, rows: Tensor, sizes: Tensor) -> None:
        self._rows, self._offsets = rows.flatten(), pad(sizes.cumsum(0), (1, 0)).int()

    def sums(self, table: Tensor, weights: Tensor) -> Tensor:
        return embedding_bag(
            self._rows,
            table.flatten(0, -2),
            self._offsets,
            mode="sum",
            per_sample_weights=weights.flatten(),
            include_last_offset=True,
        )
