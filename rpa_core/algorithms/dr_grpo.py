"""Dr. GRPO: GRPO that divides neither by the group's deviation nor by the reply's length."""

from collections.abc import Sequence

from torch import Tensor

from rpa_core.algorithms.advantages import reward_tensor
from rpa_core.algorithms.method import Method
from rpa_core.types.rollouts import Group


def centred(rewards: Tensor) -> Tensor:
    """A = r - mean(r). [replies] -> [replies]."""
    return (rewards - rewards.nanmean()).nan_to_num(0.0)


class DrGrpo(Method):
    mean = "budget"

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        return [centred(reward_tensor(group.scores.totals())) for group in groups]
