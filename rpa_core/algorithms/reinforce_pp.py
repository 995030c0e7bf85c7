"""REINFORCE++: no critic and no group. Each token's return is whitened over all of the step's tokens."""

from collections.abc import Sequence

from torch import Tensor

from rpa_core.algorithms.advantages import comparable_totals, whitened
from rpa_core.algorithms.method import Method
from rpa_core.types.rollouts import Group


class ReinforcePp(Method):
    mean = "tokens"

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        """Whitened returns. The reward comes at the end, undiscounted, so it is every token's return."""
        return whitened([totals[:, None] for totals in comparable_totals(groups)], groups)
