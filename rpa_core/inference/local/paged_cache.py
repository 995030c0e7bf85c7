"""A paged KV cache for a CPU. Sequences with a common prefix share its whole pages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rpa_core.models.attention import KeysValues, head_width

PAGE = 32
"""The tokens in a page."""

Pages = Sequence[int]
"""A sequence's pages, in the order of its tokens."""


def pages_for(tokens: int, shared: int = 0) -> int:
    """The pages that a sequence needs of its own, if it shares its first `shared` tokens."""
    return -(-tokens // PAGE) - shared // PAGE


@dataclass(frozen=True)
class Span:
    """The tokens of a sequence that one pass feeds."""

    pages: Pages
    positions: range

    @property
    def filled(self) -> Pages:
        """The pages that hold these tokens, and those before them."""
        return self.pages[: pages_for(self.positions.stop)]


def places_of(spans: Sequence[Span]) -> Tensor:
    """Each token's page, and its offset there: [2, tokens]."""
    return torch.tensor([(span.pages[at // PAGE], at % PAGE) for span in spans for at in span.positions]).T


class PagedCache:
    """Keys [layers, pages, key heads, width, PAGE] and values [layers, pages, key heads, PAGE, width], in float32."""

    def __init__(self, config: Any, pages: int) -> None:
        self.heads, width = config.num_attention_heads, head_width(config)
        shape = (2, config.num_hidden_layers, pages, config.num_key_value_heads, PAGE * width)
        # A page is read whole, so it must hold no NaN. Unlike torch's zeros, NumPy's touch no fresh memory.
        self._store = torch.from_numpy(np.zeros(shape, np.float32))
        self.keys, self.values = self._store[0].unflatten(3, (width, PAGE)), self._store[1].unflatten(3, (PAGE, width))
        self.in_use: set[int] = set()
        self._forks: list[tuple[int, int, int]] = []
        """The pages that this pass copies in part: from, to, and how many tokens."""

    def keep_only(self, sequences: Iterable[Pages]) -> None:
        """Begin a pass, and free every page that none of these sequences has."""
        self.in_use, self._forks = set().union(*sequences), []

    def fork(self, pages: Pages, shared: int, tokens: int) -> Pages:
        """Pages for `tokens`, of which the first `shared` are those in `pages`. This very pass may be writing them."""
        whole, rest = divmod(shared, PAGE)
        free = (page for page in range(self._store.shape[2]) if page not in self.in_use)
        own = list(islice(free, pages_for(tokens, shared)))
        self.in_use.update(own)
        if rest:
            self._forks.append((pages[whole], own[0], rest))
        return [*pages[:whole], *own]

    def finish_forks(self, layer: int) -> None:
        """Copy the pages that are shared only in part, once the pass has written this layer."""
        for source, target, tokens in self._forks:
            self.keys[layer, target, :, :, :tokens] = self.keys[layer, source, :, :, :tokens]
            self.values[layer, target, :, :tokens] = self.values[layer, source, :, :tokens]

    def write(self, layer: int, places: Tensor, both: Tensor) -> None:
        """Write keys and then values [tokens, 2 × key heads, width]."""
        (pages, offsets), (key, value) = places, both.float().chunk(2, dim=1)
        self.keys[layer][pages, :, :, offsets], self.values[layer][pages, :, offsets] = key, value

    def load(self, pages: Pages, layers: Sequence[KeysValues]) -> None:
        """Write a sequence's first tokens from each layer's keys and values [1, key heads, tokens, width]."""
        places = places_of([Span(pages, range(layers[0][0].shape[2]))])
        for layer, both in enumerate(layers):
            self.write(layer, places, torch.cat(both, dim=1)[0].transpose(0, 1))

    def saved(self, pages: Pages) -> Tensor:
        """A copy of these pages, which another cache can `restore`."""
        return self._store.index_select(2, torch.tensor(pages))

    def restore(self, pages: Pages, saved: Tensor) -> None:
        """Write a sequence's first pages, as far as both go."""
        for page, own in zip(pages, saved.unbind(2), strict=False):
            self._store[:, :, page] = own
