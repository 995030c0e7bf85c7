"""The running mean and variance of each reward in each character group (CRPO, section 3.2)."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rpa_core.algorithms.advantages import reward_table, reward_tensor
from rpa_core.types.rollouts import Group, Prompt, Reward, Stream

LIMIT = 5.0
"""Bounds a z-score from history alone, whose variance is 0 for a reward that has been constant within every step."""


class History(NamedTuple):
    """The exponential moving mean and variance of one reward."""

    mean: float = 0.0
    variance: float = 1.0
    start_share: float = 1.0
    """How much of both figures is still their starting values."""

    def updated(self, rewards: Tensor, decay: float) -> "History":
        """Take in a step's scored rewards [n]: their mean and population variance."""
        return History(
            decay * self.mean + (1 - decay) * float(rewards.mean()),
            decay * self.variance + (1 - decay) * float(rewards.var(correction=0)),
            decay * self.start_share,
        )

    def corrected(self) -> "History":
        """The bias-corrected statistics, without the starting values, which would dominate for hundreds of steps."""
        seen = 1 - self.start_share
        return History(self.mean / seen, max(self.variance - self.start_share, 0.0) / seen, 0.0) if seen else self

    def scale(self, rewards: Tensor) -> Tensor:
        return (rewards - self.mean) / math.sqrt(self.variance + 1e-8)


class Histories:
    """A `History` for each character group and reward, of one stream or of all."""

    def __init__(self, character_group: Callable[[Prompt], str], decay: float, stream: Stream | None = None) -> None:
        self._character_group, self._decay, self._stream = character_group, decay, stream
        self.seen: dict[tuple[str, str], History] = {}

    def update(self, groups: Sequence[Group]) -> None:
        """Update each history once with a step's rewards, however many of the prompts are of its character group."""
        batches: defaultdict[tuple[str, str], list[Tensor]] = defaultdict(list)
        for group in groups:
            for reward, values in self._columns(group).items():
                batches[self._character_group(group.prompt), reward.name].append(values[~values.isnan()])
        for key, parts in batches.items():
            if len(batch := torch.cat(parts)):
                self.seen[key] = self.seen.get(key, History()).updated(batch, self._decay)

    def scaled_sum(self, group: Group, *, alone: bool = False) -> Tensor:
        """[replies]: the weighted sum of the rewards, each scaled by its history.

        `alone`: no z-score in the group follows, so the sum itself must be of an advantage's size.
        """
        name, columns = self._character_group(group.prompt), self._columns(group)
        if not columns:
            return torch.zeros(len(group.rollouts), dtype=torch.float64)
        weights = reward_tensor([reward.weight for reward in columns])
        pairs = [(self.seen.get((name, reward.name), History()), values) for reward, values in columns.items()]
        if not alone:
            return weights @ torch.stack([history.scale(values) for history, values in pairs])
        scaled = torch.stack([history.corrected().scale(values) for history, values in pairs])
        return weights @ scaled.clamp(-LIMIT, LIMIT) / weights.abs().sum()

    def state(self) -> dict[tuple[str, str], tuple[float, ...]]:
        return {key: tuple(history) for key, history in self.seen.items()}

    def restore(self, state: Mapping[tuple[str, str], Sequence[float]]) -> None:
        self.seen = {key: History(*values) for key, values in state.items()}

    def _columns(self, group: Group) -> dict[Reward, Tensor]:
        rewards = [reward for reward in group.scores.rewards if self._stream in (None, reward.stream)]
        return dict(zip(rewards, reward_table(group, rewards).T, strict=True))
