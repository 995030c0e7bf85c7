"""The clipped policy loss and the KL penalty. Tensors are [replies, tokens], and `mask` marks the trained tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor


@dataclass(frozen=True)
class Clipping:
    """PPO's clip range [1 - low, 1 + high] for the importance ratio, and the dual clip's bound."""

    low: float = 0.2
    high: float = 0.3
    dual: float | None = 3.0


RatioLevel = Literal["token", "sequence", "product"]
"""One for each token; the reply's, length-normalised; or the reply's, as the product of its tokens'."""
LossAggregation = Literal["replies", "tokens", "budget"]
"""Of each reply's mean; over all of an update's tokens; or of each reply's sum, divided by the token limit."""


def reply_means(values: Tensor, mask: Tensor) -> Tensor:
    """Each reply's mean over its trained tokens -> [replies]."""
    return (values * mask).sum(-1) / mask.sum(-1).clamp(min=1)


def importance_ratio(logprobs: Tensor, old: Tensor, mask: Tensor, level: RatioLevel) -> Tensor:
    """ρ for each token. A sequence's ratio is length-normalised, and each token carries its own gradient."""
    difference = logprobs - old
    if level == "sequence":
        difference = reply_means(difference, mask).detach()[:, None] + logprobs - logprobs.detach()
    elif level == "product":
        difference = (difference * mask).sum(-1, keepdim=True).expand_as(difference)
    return difference.clamp(-20, 20).exp()


def truncated_importance_weights(trainer: Tensor, sampler: Tensor, drawn: Tensor, cap: float = 2.0) -> Tensor:
    """min(π_trainer / π_sampler, cap) from log-probabilities, at the tokens that `drawn` marks, and 1 elsewhere."""
    return (trainer - sampler).exp().clamp(max=cap).where(drawn, 1.0)


def clipped_loss(ratio: Tensor, advantages: Tensor, clipping: Clipping) -> Tensor:
    """PPO's clipped loss: equation 2's first term, negated. The dual clip bounds it for negative advantages."""
    loss = -torch.minimum(ratio * advantages, ratio.clamp(1 - clipping.low, 1 + clipping.high) * advantages)
    if clipping.dual is None:
        return loss
    return torch.where(advantages < 0, torch.minimum(loss, -clipping.dual * advantages), loss)


def low_variance_kl(logprobs: Tensor, reference: Tensor) -> Tensor:
    """An estimate of KL(policy ‖ reference) for each token: r - log r - 1, where r = reference / policy."""
    log_ratio = (reference - logprobs).clamp(-20, 20)
    return (log_ratio.exp() - log_ratio - 1).clamp(-10, 10)


def token_weights(masks: Sequence[Tensor], mean: LossAggregation, max_new_tokens: int) -> list[Tensor]:
    """Each token's share of one update's loss, so that the update's groups can be computed one at a time."""
    if mean == "tokens":
        tokens = sum(int(mask.sum()) for mask in masks)
        return [mask / max(tokens, 1) for mask in masks]
    replies = sum(len(mask) for mask in masks)
    if mean == "budget":
        return [mask / (replies * max_new_tokens) for mask in masks]
    return [mask / mask.sum(-1, keepdim=True).clamp(min=1) / replies for mask in masks]
