"""Constrained decoding: llguidance masks the tokens that would break a `Shape`'s regular expression."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer
from torch import Tensor

from rpa_core.inference.sampler import Constraint, Shape


class Constrainer:
    """Compiles shapes into constraints for one tokenizer, whose vocabulary takes about a second to index."""

    def __init__(self, tokenizer: Any, end_of_turn: int) -> None:
        self._vocabulary = from_tokenizer(tokenizer, eos_token=end_of_turn)
        pieces = [self._vocabulary.decode_bytes([token]) for token in range(self._vocabulary.vocab_size)]
        self._breaks = frozenset(token for token, piece in enumerate(pieces) if b"\n" in piece)
        self._endings = torch.tensor([piece == b"\n" or token == end_of_turn for token, piece in enumerate(pieces)])
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def of(self, shape: Shape) -> Callable[[], Constraint]:
        start = self._compiled(shape.pattern)
        return lambda: _Follower(start.deep_copy(), shape.line_tokens, self._breaks, self._endings)

    def _compile(self, pattern: str) -> LLMatcher:
        return _checked(LLMatcher(self._vocabulary, LLMatcher.grammar_from_regex(pattern), log_level=0))


class _Follower:
    def __init__(self, matcher: LLMatcher, line_tokens: int | None, breaks: frozenset[int], endings: Tensor) -> None:
        self._matcher, self._line_tokens, self._breaks, self._endings = matcher, line_tokens, breaks, endings
        self._in_line = 0

    def allowed(self) -> Tensor:
        bias = bytearray(self._matcher.compute_logit_bias())
        _checked(self._matcher)
        allowed = torch.frombuffer(bias, dtype=torch.uint8)[: len(self._endings)] > 0
        if self._line_tokens is None or self._in_line < self._line_tokens:
            return allowed
        ending = allowed & self._endings
        return ending if ending.any() else allowed

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)
        _checked(self._matcher)
        self._in_line = 0 if token in self._breaks else self._in_line + 1


def _checked(matcher: LLMatcher) -> LLMatcher:
    """Raise if the matcher has failed. llguidance would silently allow only the stop token."""
    if matcher.is_error():
        raise RuntimeError(f"constrained decoding failed: {matcher.get_error()}")
    return matcher
