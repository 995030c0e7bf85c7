"""`Method`: what the RL loop asks of a method. That is how to sample, the advantages, the loss, and the KL control."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rpa_core.algorithms.losses import (
    Clipping,
    LossAggregation,
    RatioLevel,
    clipped_loss,
    importance_ratio,
    low_variance_kl,
    truncated_importance_weights,
)
from rpa_core.algorithms.turns import join_turns, turn_groups
from rpa_core.types.rollouts import Group, Origin, Prompt, Reward

Draw = Callable[[Sequence[Prompt], Mapping[Origin, int]], list[Group]]
"""Gives a scored group for each prompt, with so many rollouts of each origin. Every call has new random numbers."""


class Reader(Protocol):
    """What a method may read of the policy: its embeddings, last hidden states and logits."""

    @property
    def width(self) -> int:
        """The size of a hidden state."""

    @property
    def pad_token(self) -> int: ...

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """The input embeddings: [tokens, width of an embedding]."""

    def states(self, prompt: Sequence[int], replies: Sequence[Tensor]) -> Tensor:
        """From embedded replies, the last layer's state that predicts each token: [replies, tokens, width]."""

    def logits(self, states: Tensor) -> Tensor:
        """Apply the output layer: [..., width] -> [..., vocabulary]."""

    def spans(self, tokens: Sequence[int]) -> tuple[slice, slice] | None:
        """Where a reply's thought is, without its tags, and the answer after it. None unless it has both."""


@dataclass(frozen=True)
class Setup:
    """What every method is given."""

    rewards: tuple[Reward, ...]
    group_size: int
    max_new_tokens: int
    clipping: Clipping
    kl_coefficient: float
    character_group: Callable[[Prompt], str]
    model: Reader
    guidance: bool = False


@dataclass(frozen=True)
class Trace:
    """A group's log-probabilities before the step's first update, and its loss mask. Tensors are [replies, tokens]."""

    group: Group
    mask: Tensor
    old: Tensor
    reference: Tensor | None
    """None when there is no KL penalty."""
    index: int = 0
    """The group's place among the step's."""

    def of_origin(self, origin: Origin) -> Tensor:
        """[replies], true for the rollouts of that origin."""
        return torch.tensor([rollout.origin == origin for rollout in self.group.rollouts], device=self.mask.device)

    def own(self, values: Tensor) -> Tensor:
        """`values` at the trained tokens of the policy's own rollouts, flat."""
        return values[self.mask & self.of_origin("policy")[:, None]]

    def sampled(self) -> Tensor:
        """The log-probabilities under which the tokens were sampled."""
        rows = [torch.tensor(rollout.logprobs) for rollout in self.group.rollouts]
        return pad_sequence(rows, batch_first=True).to(self.mask.device)

    def sampler_weights(self) -> Tensor | float:
        """Truncated importance weights for an engine's gap to the trainer. Other origins are off-policy on purpose."""
        drawn = [rollout.by_engine and rollout.origin == "policy" for rollout in self.group.rollouts]
        if not any(drawn):
            return 1.0
        return truncated_importance_weights(self.old, self.sampled(), self.mask & self.mask.new_tensor(drawn)[:, None])


class Method(ABC):
    """An RL algorithm. A subclass overrides what sets it apart. The loop calls these hooks from top to bottom."""

    ratio: RatioLevel = "token"
    mean: LossAggregation = "replies"

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def parts(self) -> Mapping[nn.Module, float]:
        """The modules trained beside the policy, with learning rates. The loop optimizes, saves and restores them."""
        return {}

    def collect(self, prompts: Sequence[Prompt], draw: Draw) -> list[Group]:
        """Sample the groups that a step learns from. The logged rewards are those of the first draw."""
        return draw(prompts, self.origins())

    def origins(self) -> Mapping[Origin, int]:
        """How many of a group's rollouts come from where."""
        return self.group_with()

    def group_with(self, **others: int) -> Mapping[Origin, int]:
        """A group's origins: these others, the guide's if there is guidance, and the policy's for the rest."""
        counts = {"teacher": 1, **others} if self.setup.guidance else others
        return cast(Mapping[Origin, int], {"policy": self.setup.group_size - sum(counts.values()), **counts})

    @abstractmethod
    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        """Each group's advantages, [replies] or [replies, tokens]. Called once a step, before any update."""

    def turn_advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        """For groups of whole conversations, each turn's advantages [turns, 1 or tokens]: `advantages` of its return.

        In the hooks that follow, each turn is a reply.
        """
        return join_turns(groups, (values.reshape(len(values), -1) for values in self.advantages(turn_groups(groups))))

    def compared(self, group: Group) -> Sequence[int]:
        """The replies whose log-probabilities enter other replies' losses. A group in parts reads these first.

        By default all, if a user's subclass overrides a hook that is given log-probabilities, and otherwise none.
        """
        hooks = (type(self).reweight, type(self).token_losses, type(self).beta, type(self).part_losses)
        return () if all(hook.__module__.startswith("rpa_core.") for hook in hooks) else range(len(group.rollouts))

    def reweight(self, advantages: Tensor, trace: Trace) -> Tensor:
        """Adjust the advantages [replies, 1 or tokens], once the tokens' log-probabilities are known."""
        return advantages

    def token_losses(self, logprobs: Tensor, advantages: Tensor, trace: Trace) -> Tensor:
        """Each token's clipped policy loss plus its KL penalty: equation 2 of the CRPO paper, negated."""
        ratio = importance_ratio(logprobs, trace.old, trace.mask, self.ratio)
        losses = clipped_loss(ratio, advantages, self.setup.clipping)
        if trace.reference is None:
            return losses
        return losses + self.beta(trace) * low_variance_kl(logprobs, trace.reference)

    def beta(self, trace: Trace) -> Tensor | float:
        """The weight of the KL term: one number, or [replies, 1]."""
        return self.setup.kl_coefficient

    def part_losses(self, states: Tensor, trace: Trace) -> Tensor | float:
        """The loss of `parts` for each token, from the policy's last states [replies, tokens, width]."""
        return 0.0

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        """Adapt the method, and return its own metrics. Called once a step, after its updates."""
        return {}

    def state(self) -> dict[str, Any]:
        """What lasts from step to step, as plain values and tensors, for a checkpoint."""
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:
        return

    def warnings(self) -> list[str]:
        """What the user should know about the finished run."""
        return []
