"""Continuous batching on a CPU: a request joins the batch as soon as there is room, and leaves with its last reply."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from rpa_core.inference.local.decoders import BatchLimits, Row
from rpa_core.inference.local.forward import forward_pass
from rpa_core.inference.local.paged_attention import PagedAttention
from rpa_core.inference.local.paged_cache import PagedCache, Pages, Span, pages_for
from rpa_core.inference.memory import PASS_TOKENS
from rpa_core.inference.sampler import Request
from rpa_core.models.policy import Policy
from rpa_core.types.rollouts import common_prefix

KEPT_BYTES = 4 * 2**30
"""The most that conversations keep for their next turns. Those beyond it are computed again."""


@dataclass(frozen=True)
class _Sequence:
    """The tokens that have been fed, and pages for all that may follow."""

    tokens: list[int]
    pages: Pages

    def span(self, start: int = 0) -> Span:
        return Span(self.pages, range(start, len(self.tokens)))


class ContinuousDecoder:
    """A `Decoder` with continuous batching. One pass serves the replies that go on, and the prompts that join.

    Prompts join in sorted order, so each shares the pages of the last one's prefix.
    """

    def __init__(self, policy: Policy, requests: Mapping[int, Request], max_new_tokens: int, room: BatchLimits) -> None:
        self._policy, self._requests, self._limit = policy, requests, max_new_tokens
        self._room = BatchLimits(room.rows, pages_for(room.tokens))
        """In pages, not tokens."""
        self._forward, self._spare = forward_pass(policy), KEPT_BYTES
        self._waiting = deque(sorted(requests, key=lambda index: requests[index].prompt))
        self._open: dict[int, list[_Sequence]] = {}
        self._last = _Sequence([], [])
        """The prompt that joined last."""
        # A request that is too large for the room goes alone, beside the last prompt.
        sizes = [self._new_pages(request, 0) for request in requests.values()]
        self._cache = PagedCache(policy.config, min(sum(sizes), max(self._room.tokens, 2 * max(sizes, default=0))))

    def in_flight(self) -> list[Request]:
        return [self._requests[index] for index in self._open]

    @torch.inference_mode()
    def advance(self, rows: Sequence[Row], tokens: Sequence[int]) -> tuple[list[Row], Sequence[Tensor]]:
        for index in sorted(self._open.keys() - {index for index, _ in rows}):
            self._leave(index)
        self._cache.keep_only([self._last.pages, *(one.pages for own in self._open.values() for one in own)])
        replies = []
        for (index, slot), token in zip(rows, tokens, strict=True):
            (sequence := self._open[index][slot]).tokens.append(token)
            replies.append(sequence.span(len(sequence.tokens) - 1))
        joined = self._join()
        if not (rows or joined):
            return [], []
        tokens, last = list(tokens), list(range(len(rows)))
        for index, span in joined.items():
            tokens += self._requests[index].prompt[span.positions.start :]
            last.append(len(tokens) - 1)
        positions = [at for span in (*replies, *joined.values()) for at in span.positions]
        attend, tensor = PagedAttention(self._cache, replies, list(joined.values())), self._policy.tensor
        logits = self._forward(tensor(tokens), tensor(positions), tensor(last), attend)
        begun = [(index, slot) for index in joined for slot in range(self._requests[index].count)]
        firsts = zip(joined, logits[len(rows) :], strict=True)
        return [*rows, *begun], [logits[: len(rows)], *(one.expand(self._requests[i].count, -1) for i, one in firsts)]

    def _join(self) -> dict[int, Span]:
        """Let in the requests whose prompts go through in this pass. Returns what is left to feed of each."""
        joined: dict[int, Span] = {}
        while self._waiting and sum(len(span.positions) for span in joined.values()) < PASS_TOKENS:
            request = self._requests[self._waiting[0]]
            prefix = _in_common(request.prompt, self._last.tokens)
            stored, restore = self._stored(request)
            shared = prefix if prefix >= stored else 0
            if not self._has_room(request, shared):
                break
            index, prompt = self._waiting.popleft(), request.prompt
            pages = self._cache.fork(self._last.pages, shared, len(prompt) + self._limit)
            if stored > shared:
                restore(pages)
            forks = [self._cache.fork(pages, len(prompt), len(prompt) + self._limit) for _ in range(request.count - 1)]
            self._open[index] = [_Sequence(list(prompt), own) for own in (pages, *forks)]
            self._last = _Sequence(list(prompt), pages[: pages_for(len(prompt))])
            joined[index] = self._last.span(max(shared, stored))
        return joined

    def _has_room(self, request: Request, shared: int) -> bool:
        rows = request.count + sum(map(len, self._open.values()))
        pages = len(self._cache.in_use) + self._new_pages(request, shared)
        return not self._open or self._room.holds(rows, pages)

    def _stored(self, request: Request) -> tuple[int, Callable[[Pages], None]]:
        """How many of a prompt's tokens the trainer or an earlier turn has computed, and what writes them to pages."""
        if (prefill := request.prefill) and prefill.serves(self._policy.network, request.prompt):
            return len(prefill.tokens), partial(self._cache.load, layers=prefill.layers)
        for kept in request.caches[:1]:
            if kept.store is not None:
                return _in_common(request.prompt, kept.tokens), partial(self._cache.restore, saved=kept.store)
        return 0, lambda pages: None

    def _leave(self, index: int) -> None:
        """Leave each reply's keys and values in its `KvCache`, while the spare bytes last."""
        for kept, sequence in zip(self._requests[index].caches, self._open.pop(index), strict=False):
            store = self._cache.saved(sequence.span().filled)
            self._spare -= store.nbytes
            kept.tokens, kept.store = (tuple(sequence.tokens), store) if self._spare >= 0 else ((), None)

    def _new_pages(self, request: Request, shared: int) -> int:
        """The pages that a request takes, if it shares its first `shared` tokens."""
        tokens = len(request.prompt) + self._limit
        return pages_for(tokens, shared) + (request.count - 1) * pages_for(tokens, len(request.prompt))


def _in_common(prompt: Sequence[int], other: Sequence[int]) -> int:
    """The length of their common prefix, short of the prompt's last token, whose logits are wanted."""
    return len(common_prefix([prompt[:-1], other]))
