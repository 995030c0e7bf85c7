"""ReMax: the baseline is the reward of one greedy reply."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from torch import Tensor

from rpa_core.algorithms.advantages import reward_tensor
from rpa_core.algorithms.method import Draw, Method, Setup, Trace
from rpa_core.algorithms.turns import are_conversations, returns_of
from rpa_core.types.rollouts import Group, Origin, Prompt


class Remax(Method):
    mean = "tokens"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._baselines: list[float | None] = []

    def origins(self) -> Mapping[Origin, int]:
        return {**super().origins(), "greedy": 1}

    def collect(self, prompts: Sequence[Prompt], draw: Draw) -> list[Group]:
        """Draw each group with a greedy reply, so that the same rewards apply, and keep that only as a baseline."""
        drawn = super().collect(prompts, draw)
        groups = [
            replace(group, rollouts=group.rollouts[:-1], scores=replace(group.scores, values=group.scores.values[:-1]))
            for group in drawn
        ]
        # In conversations, each turn's baseline is the greedy one's return at that turn.
        compared = map(returns_of, groups) if are_conversations(groups) else ([group.scores] for group in drawn)
        self._baselines = [scores.totals()[-1] for own in compared for scores in own]
        return groups

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        """A = r - r_greedy. A group whose greedy reply is unscored has no baseline, and teaches nothing."""
        pairs = zip(groups, reward_tensor(self._baselines), strict=True)
        return [(reward_tensor(group.scores.totals()) - baseline).nan_to_num(0.0) for group, baseline in pairs]

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        scored = [baseline for baseline in self._baselines if baseline is not None]
        return {"greedy_reward": fmean(scored)} if scored else {}
