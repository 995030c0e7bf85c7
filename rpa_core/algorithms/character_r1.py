"""Character-R1: every reward scaled by its history in the character group, summed, then GRPO."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from rpa_core.algorithms.advantages import group_z_score
from rpa_core.algorithms.history import Histories
from rpa_core.algorithms.method import Method, Setup
from rpa_core.types.rollouts import Group


class CharacterR1(Method):
    def __init__(self, setup: Setup, history_decay: float) -> None:
        super().__init__(setup)
        self.histories = Histories(setup.character_group, history_decay)

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        self.histories.update(groups)
        return [group_z_score(self.histories.scaled_sum(group)) for group in groups]

    def state(self) -> dict[str, Any]:
        return {"histories": self.histories.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.histories.restore(state["histories"])
