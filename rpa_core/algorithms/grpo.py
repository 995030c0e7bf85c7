"""GRPO: the total reward z-scored in its group, a ratio for each token, and the mean of each reply's mean."""

from collections.abc import Sequence

from torch import Tensor

from rpa_core.algorithms.advantages import group_z_score, reward_tensor
from rpa_core.algorithms.method import Method
from rpa_core.types.rollouts import Group


def grpo_advantages(groups: Sequence[Group]) -> list[Tensor]:
    return [group_z_score(reward_tensor(group.scores.totals())) for group in groups]


class Grpo(Method):
    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        return grpo_advantages(groups)
