"""Sampling from a policy in this process, so always from its current weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from rpa_core.inference.local.continuous_batching import ContinuousDecoder
from rpa_core.inference.local.cuda_graphs import GraphDecoder, can_record
from rpa_core.inference.local.decoders import BatchLimits, Decoder, InBatches, PlainDecoder
from rpa_core.inference.memory import cache_bytes
from rpa_core.inference.sampler import Constraint, Request, Sampling
from rpa_core.models.attention import head_width
from rpa_core.models.device import retry_on_oom
from rpa_core.models.policy import Policy
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Origin, Rollout, Segment

CPU_TOKENS, CPU_BYTES = 16384, 4 * 2**30
ADVICE = "while sampling one prompt's replies. Lower `max_new_tokens`, `rl.group_size` or `prompt.max_tokens`."


def pick_tokens(
    logits: Tensor, uniform: Tensor, sampling: Sampling, greedy: Tensor | None = None, allowed: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Logits [rows, vocabulary] and a number in [0, 1) a row -> tokens [rows] and their log-probabilities [rows].

    The rows that `greedy` marks take their likeliest token. `allowed` is like the logits.
    """
    logprobs = (logits.float() / (sampling.temperature or 1.0)).log_softmax(-1)
    among = logprobs if allowed is None else logprobs.masked_fill(~allowed, -torch.inf).log_softmax(-1)
    if sampling.temperature == 0:
        tokens = among.argmax(-1, keepdim=True)
    elif sampling.top_p < 1:
        probabilities, order = among.exp().sort(descending=True)
        outside = probabilities.cumsum(-1) - probabilities >= sampling.top_p
        tokens = order.gather(-1, _draw(probabilities.masked_fill(outside, 0), uniform))
    else:
        tokens = _draw(among.exp(), uniform)
    if greedy is not None:
        tokens = torch.where(greedy[:, None], among.argmax(-1, keepdim=True), tokens)
    return tokens[:, 0], logprobs.gather(-1, tokens)[:, 0]


def _allowed(constraints: Sequence[Constraint | None], logits: Tensor) -> Tensor | None:
    """The mask of allowed tokens, or None if unconstrained. A constraint bars logits beyond the tokenizer's size."""
    masks = {row: mask for row, one in enumerate(constraints) if one and (mask := one.allowed()) is not None}
    if not masks:
        return None
    allowed = torch.ones(logits.shape, dtype=torch.bool)
    for row, mask in masks.items():
        allowed[row, : len(mask)], allowed[row, len(mask) :] = mask, False
    return allowed.to(logits.device)


def _draw(weights: Tensor, uniform: Tensor) -> Tensor:
    cumulative = weights.cumsum(-1)
    # 1 - uniform is above 0 and at most 1, so the search never lands on a token of no weight, nor past the end.
    return torch.searchsorted(cumulative, (1 - uniform[:, None]) * cumulative[:, -1:]).clamp(max=weights.shape[1] - 1)


@dataclass
class _Reply:
    origin: Origin
    uniform: list[float]
    """A random number for each token that it may have."""
    constraint: Constraint | None
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    ended: bool = False

    def rollout(self, sampling: Sampling) -> Rollout:
        finished = self.tokens[-1] in sampling.stop_tokens
        return Rollout((Segment(tuple(self.tokens)),), tuple(self.logprobs), self.origin, finished=finished)


def _begin(request: Request, sampling: Sampling) -> list[_Reply]:
    uniform = torch.rand(request.count, sampling.max_new_tokens, generator=torch.Generator().manual_seed(request.seed))
    return [
        _Reply(request.origin, row, request.constraint() if request.constraint else None) for row in uniform.tolist()
    ]


def _extend(replies: Sequence[_Reply], logits: Tensor, sampling: Sampling) -> None:
    uniform = torch.tensor([reply.uniform[len(reply.tokens)] for reply in replies], device=logits.device)
    greedy = [reply.origin == "greedy" for reply in replies]
    tokens, logprobs = pick_tokens(
        logits,
        uniform,
        sampling,
        torch.tensor(greedy, device=logits.device) if any(greedy) else None,
        _allowed([reply.constraint for reply in replies], logits),
    )
    for reply, token, logprob in zip(replies, tokens.tolist(), logprobs.tolist(), strict=True):
        reply.tokens.append(token)
        reply.logprobs.append(logprob)
        reply.ended = token in sampling.stop_tokens or len(reply.tokens) == sampling.max_new_tokens
        if reply.constraint:
            reply.constraint.take(token)


class LocalSampler:
    """The in-process `Sampler`: at most `rows` replies at once, over `tokens` of cache. No request is split."""

    def __init__(self, policy: Policy, rows: int | None = None, tokens: int | None = None) -> None:
        self._policy = policy
        self._limits = BatchLimits(
            rows or (64 if policy.device.type == "cpu" else 512), tokens or self._default_tokens()
        )

    def sample(
        self, requests: Sequence[Request], sampling: Sampling, progress: Progress | None = None
    ) -> list[list[Rollout]]:
        self._policy.network.eval()
        results: dict[int, list[Rollout]] = {index: [] for index, one in enumerate(requests) if not one.count}
        in_flight: list[Request] = []

        def finish() -> None:
            left = {index: request for index, request in enumerate(requests) if index not in results}
            decoder = self._decoder(left, sampling.max_new_tokens)
            try:
                for index, rollouts in _decode(decoder, left, sampling):
                    results[index] = rollouts
                    if ended := requests[index].ended:
                        ended(rollouts)
                    if progress:
                        progress(len(results), len(requests))
            finally:
                in_flight[:] = decoder.in_flight()

        def halve() -> str | None:
            if len(in_flight) < 2:
                return None
            self._limits = replace(self._limits, rows=sum(request.count for request in in_flight) // 2)
            in_flight.clear()
            return f"`compute.sampling_rows: {self._limits.rows}`"

        if progress:
            progress(0, len(requests))
        with torch.no_grad():
            retry_on_oom(finish, halve, ADVICE)
        return [results[index] for index in range(len(requests))]

    def _default_tokens(self) -> int:
        """The default KV cache size: on a GPU it goes by the total memory, so that a resumed run batches alike."""
        device, config = self._policy.device, self._policy.config
        if device.type == "cpu" and not self._policy.shares_prompt:
            return CPU_TOKENS
        key_heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        numbers = 2 * config.num_hidden_layers * key_heads * head_width(config)
        if device.type == "cpu":
            return min(CPU_TOKENS, CPU_BYTES // (numbers * torch.float32.itemsize))
        per_token = numbers * self._policy.dtype.itemsize
        weights = sum(weight.nbytes for weight in self._policy.network.parameters())
        return int(cache_bytes(weights, torch.cuda.get_device_properties(device).total_memory) // per_token)

    def _decoder(self, requests: Mapping[int, Request], limit: int) -> Decoder:
        policy = self._policy
        if can_record(policy):
            begin = partial(GraphDecoder, policy, max_new_tokens=limit)
            return InBatches(policy, requests, limit, self._limits, begin, shared=True)
        if policy.shares_prompt and policy.device.type == "cpu":
            return ContinuousDecoder(policy, requests, limit, self._limits)
        return InBatches(policy, requests, limit, self._limits, partial(PlainDecoder, policy), shared=False)


def _decode(
    decoder: Decoder, requests: Mapping[int, Request], sampling: Sampling
) -> Iterator[tuple[int, list[Rollout]]]:
    """Each request's number and rollouts, as its last reply ends."""
    writing: dict[int, list[_Reply]] = {}
    rows, logits = decoder.advance([], [])
    while rows:
        for index, _ in rows:
            if index not in writing:
                writing[index] = _begin(requests[index], sampling)
        _extend([writing[index][slot] for index, slot in rows], torch.cat(list(logits)), sampling)
        rows = [(index, slot) for index, slot in rows if not writing[index][slot].ended]
        for index in sorted(writing.keys() - {index for index, _ in rows}):
            yield index, [reply.rollout(sampling) for reply in writing.pop(index)]
        rows, logits = decoder.advance(rows, [writing[index][slot].tokens[-1] for index, slot in rows])
