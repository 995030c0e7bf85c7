"""RLOO: a whole reply is one action, and its baseline is the mean reward of the group's other replies."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rpa_core.algorithms.advantages import reward_tensor
from rpa_core.algorithms.method import Method, Trace
from rpa_core.types.rollouts import Group


def leave_one_out(rewards: Tensor) -> Tensor:
    """A_i = r_i - the mean of the other scored r_j. [replies] -> [replies]."""
    others = int((~rewards.isnan()).sum()) - 1
    if others < 1:
        return torch.zeros_like(rewards)
    return (rewards - (rewards.nansum() - rewards) / others).nan_to_num(0.0)


class Rloo(Method):
    ratio = "product"

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        return [leave_one_out(reward_tensor(group.scores.totals())) for group in groups]

    def beta(self, trace: Trace) -> Tensor:
        """The KL weight × the reply's length: the policy term is of the whole reply, so the KL term is a sum too."""
        return self.setup.kl_coefficient * trace.mask.sum(-1, keepdim=True)
