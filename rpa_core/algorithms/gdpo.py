"""GDPO: each reward z-scored in its group by itself, and their weighted sum z-scored over the step."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from rpa_core.algorithms.advantages import group_z_score, reward_table, reward_tensor, weighted_sum
from rpa_core.algorithms.method import Method
from rpa_core.types.rollouts import Group


def decoupled_sum(table: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of each reward's z-score in the group. [replies, rewards], [rewards] -> [replies]."""
    z_scores = torch.stack([group_z_score(column) for column in table.T], dim=-1)
    return weighted_sum(z_scores.masked_fill(table.isnan(), math.nan), weights)


class Gdpo(Method):
    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        weights = reward_tensor([reward.weight for reward in self.setup.rewards])
        sums = [decoupled_sum(reward_table(group, self.setup.rewards), weights) for group in groups]
        # Where two rewards cancel, rounding is all that is left, and a z-score would make an advantage of it.
        step = torch.cat(sums).round(decimals=9)
        return list(group_z_score(step).split([len(group.rollouts) for group in groups]))
