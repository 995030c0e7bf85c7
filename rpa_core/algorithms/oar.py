"""OAR-G and OAR-P: GRPO's advantage, shared out over the thought's tokens by their influence on the answer."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rpa_core import ranks
from rpa_core.algorithms.advantages import loss_mask
from rpa_core.algorithms.grpo import grpo_advantages
from rpa_core.algorithms.method import Method, Setup, Trace
from rpa_core.types.rollouts import Group

SMALLEST_WEIGHT = 0.1
TOKENS_A_PASS = 4096
"""Masked copies of the replies share one prompt, up to about this many of their tokens."""


class ReplySpans(NamedTuple):
    """A reply's input embeddings, and the positions of its thought and its answer."""

    embedded: Tensor
    thought: slice
    answer: slice


def reshaped(influence: Tensor, quantile: float, boost: float) -> Tensor:
    """Token weights with mean 1: reduced below the τ-quantile of influence, and boosted above. [tokens] each."""
    logged = influence.double().log1p()
    if logged.max() == logged.min():
        return torch.ones_like(logged)
    x = (logged - logged.min()) / (logged.max() - logged.min())
    q = x.quantile(quantile)
    weights = torch.where(x < q, (x / q).clamp(min=SMALLEST_WEIGHT), 1 + boost * (x - q) / (1 - q).clamp(min=1e-8))
    return weights / weights.mean()


def divergence(first: Tensor, second: Tensor) -> Tensor:
    """KL(first ‖ second) of log-probabilities [..., vocabulary] -> [...]."""
    return (first.exp() * (first - second)).sum(-1)


class Oar(Method):
    def __init__(self, setup: Setup, quantile: float, boost: float) -> None:
        super().__init__(setup)
        self._quantile, self._boost = quantile, boost
        self._reweighted = self._reweighted_ever = 0

    @abstractmethod
    def influences(self, prompt: Sequence[int], replies: Sequence[ReplySpans]) -> list[Tensor]:
        """The influence I on the answer, for each token of each reply's thought."""

    def answers(self, prompt: Sequence[int], replies: Sequence[ReplySpans]) -> Tensor:
        """log P [replies, vocabulary]: the softmax of the mean logits at the positions that predict the answer.

        The output layer is linear, so the mean is taken before it. In float64, since two of these are nearly equal.
        """
        states = self.setup.model.states(prompt, [reply.embedded for reply in replies])
        means = [row[reply.answer].float().mean(0) for row, reply in zip(states, replies, strict=True)]
        return self.setup.model.logits(torch.stack(means)).double().log_softmax(-1)

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        plain, seeds = grpo_advantages(groups), torch.randint(2**62, (len(groups),)).tolist()
        found = ranks.each(self._weights, groups, plain, seeds)
        self._reweighted = sum(count for _, count in found)
        return [advantages[:, None] * weights for advantages, (weights, _) in zip(plain, found, strict=True)]

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        self._reweighted_ever += self._reweighted
        return {"reweighted_share": self._reweighted / sum(len(trace.group.rollouts) for trace in traces)}

    def state(self) -> dict[str, Any]:
        return {"reweighted": self._reweighted_ever}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._reweighted_ever = state["reweighted"]

    def warnings(self) -> list[str]:
        if self._reweighted_ever:
            return []
        return ["No reply had a closed thought and an answer, so OAR trained as GRPO does. Teach the form with SFT."]

    def _weights(self, group: Group, advantages: Tensor, seed: int) -> tuple[Tensor, int]:
        """Token weights [replies, tokens], and the count of replies reweighted. Those with no advantage are skipped."""
        model, weights = self.setup.model, torch.ones_like(loss_mask(group), dtype=torch.float64)
        replies = {
            row: ReplySpans(model.embed(rollout.tokens).detach(), *spans)
            for row, rollout in enumerate(group.rollouts)
            if advantages[row] and (spans := model.spans(rollout.tokens))
        }
        if replies:
            # A group's noise is its own, whichever rank it falls to.
            with torch.random.fork_rng():
                torch.manual_seed(seed)
                influences = self.influences(group.prompt_tokens, [*replies.values()])
            for row, influence in zip(replies, influences, strict=True):
                weights[row, replies[row].thought] = reshaped(influence.cpu(), self._quantile, self._boost)
        return weights, len(replies)


class OarG(Oar):
    def __init__(self, setup: Setup, noise: float, **options: float) -> None:
        super().__init__(setup, **options)
        self._noise = noise

    def influences(self, prompt: Sequence[int], replies: Sequence[ReplySpans]) -> list[Tensor]:
        """I = |⟨∂J/∂e, e⟩|, where J = KL(P ‖ P_noisy). A reply's J depends on no other, so one pass serves all."""
        with torch.no_grad():
            clean = self.answers(prompt, replies)
        noisy = [reply._replace(embedded=self._with_noise(reply).requires_grad_()) for reply in replies]
        total = divergence(clean, self.answers(prompt, noisy)).sum()
        gradients = torch.autograd.grad(total, [reply.embedded for reply in noisy])
        return [
            (gradient.double() * reply.embedded)[reply.thought].sum(-1).abs()
            for gradient, reply in zip(gradients, replies, strict=True)
        ]

    def _with_noise(self, reply: ReplySpans) -> Tensor:
        embedded = reply.embedded.clone()
        embedded[reply.thought] += self._noise * torch.randn_like(embedded[reply.thought])
        return embedded


class OarP(Oar):
    @torch.no_grad()
    def influences(self, prompt: Sequence[int], replies: Sequence[ReplySpans]) -> list[Tensor]:
        """I = KL(P ‖ P_masked)."""
        clean, copies = self.answers(prompt, replies), self._masked_copies(replies)
        at_once = max(TOKENS_A_PASS // max(len(reply.embedded) for reply in replies), 1)
        parts = []
        while batch := list(islice(copies, at_once)):
            rows, masked = zip(*batch, strict=True)
            parts.append(divergence(clean[list(rows)], self.answers(prompt, masked)))
        return list(torch.cat(parts).split([reply.thought.stop - reply.thought.start for reply in replies]))

    def _masked_copies(self, replies: Sequence[ReplySpans]) -> Iterator[tuple[int, ReplySpans]]:
        (pad,) = self.setup.model.embed([self.setup.model.pad_token])
        for row, reply in enumerate(replies):
            for place in range(reply.thought.start, reply.thought.stop):
                embedded = reply.embedded.clone()
                embedded[place] = pad
                yield row, reply._replace(embedded=embedded)
