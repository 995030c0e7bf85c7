"""DAPO: GRPO's advantage with the mean over tokens, dynamic sampling, and a soft penalty for overlong replies."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rpa_core.algorithms.advantages import group_z_score, reward_tensor
from rpa_core.algorithms.method import Draw, Method, Setup, Trace
from rpa_core.types.rollouts import Group, Prompt


def overlong(lengths: Tensor, limit: int, share: float) -> Tensor:
    """The soft length penalty: 0 until the last `share` of the limit, then linear up to 1. [replies] each."""
    return (1 - (limit - lengths) / (share * limit)).clamp(0, 1)


def _rewards_equal(group: Group) -> bool:
    return len(set(group.scores.totals()) - {None}) < 2


class Dapo(Method):
    mean = "tokens"

    def __init__(self, setup: Setup, resamples: int, overlong_share: float, overlong_penalty: float) -> None:
        super().__init__(setup)
        self._resamples, self._overlong_share, self._overlong_penalty = resamples, overlong_share, overlong_penalty
        self._resampled_share = 0.0

    def collect(self, prompts: Sequence[Prompt], draw: Draw) -> list[Group]:
        """Dynamic sampling: redraw groups whose rewards are all equal, from the same prompts that every method sees."""
        groups, resampled = super().collect(prompts, draw), set()
        for _ in range(self._resamples):
            equal = [index for index, group in enumerate(groups) if _rewards_equal(group)]
            if not equal:
                break
            resampled.update(equal)
            for index, group in zip(equal, draw([prompts[index] for index in equal], self.origins()), strict=True):
                groups[index] = group
        self._resampled_share = len(resampled) / len(groups)
        return groups

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        return [group_z_score(reward_tensor(group.scores.totals()) - self._penalties(group)) for group in groups]

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        penalties = torch.cat([self._penalties(trace.group) for trace in traces])
        return {"resampled_share": self._resampled_share, "overlong_penalty": float(penalties.mean())}

    def _penalties(self, group: Group) -> Tensor:
        lengths = reward_tensor([len(rollout.tokens) for rollout in group.rollouts])
        return self._overlong_penalty * overlong(lengths, self.setup.max_new_tokens, self._overlong_share)
