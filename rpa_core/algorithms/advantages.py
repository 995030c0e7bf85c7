"""From rewards to advantages. NaN is an unscored reward: it gets advantage 0, and enters no statistic."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rpa_core.types.rollouts import Group, Reward


def reward_tensor(values: Sequence[float | None]) -> Tensor:
    """Rewards as a tensor, NaN for None. In float64: a z-score would blow up float32's rounding of equal rewards."""
    return torch.tensor([math.nan if value is None else value for value in values], dtype=torch.float64)


def reward_table(group: Group, rewards: Sequence[Reward]) -> Tensor:
    """A group's rewards [replies, rewards]. NaN fills a column that does not apply, and an unscored rollout's row.

    A character's rubric may weigh a reward otherwise than `rewards` does. Its values are then scaled to make up for it.
    """
    own = {reward.name: reward.weight for reward in group.scores.rewards}
    rows = [{} if None in row else dict(zip(own, row, strict=True)) for row in group.scores.values]
    table = torch.stack([reward_tensor([row.get(reward.name) for reward in rewards]) for row in rows])
    scales = [own[r.name] / r.weight if own.get(r.name, r.weight) != r.weight else 1.0 for r in rewards]
    return table * reward_tensor(scales)


def weighted_sum(table: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of the rewards that apply. [replies, rewards], [rewards] -> [replies]."""
    return (table * weights).nansum(-1).masked_fill(table.isnan().all(-1), math.nan)


def comparable_totals(groups: Sequence[Group]) -> list[Tensor]:
    """Totals [replies] that can be compared across prompts. A reward that does not apply counts as the step's mean.

    As 0, it would put every reply to that prompt below the step's baseline.
    """
    rewards = list({reward.name: reward for group in groups for reward in group.scores.rewards}.values())
    tables = [reward_table(group, rewards) for group in groups]
    means, weights = torch.cat(tables).nanmean(0), reward_tensor([reward.weight for reward in rewards])
    masked = [table.isnan() & ~table.isnan().all(-1, keepdim=True) for table in tables]
    return [weighted_sum(means.where(mask, table), weights) for table, mask in zip(tables, masked, strict=True)]


def loss_mask(group: Group) -> Tensor:
    """The mask [replies, tokens] that is true at the trained tokens."""
    return pad_sequence([torch.tensor(rollout.loss_mask) for rollout in group.rollouts], batch_first=True)


def group_z_score(rewards: Tensor, epsilon: float = 1e-6) -> Tensor:
    """(r - mean) / sample standard deviation, in one group: equation 1 of the CRPO paper. [replies] -> [replies]."""
    scored = rewards[~rewards.isnan()]
    if len(scored.unique()) < 2:
        return torch.zeros_like(rewards)
    return ((rewards - scored.mean()) / (scored.std() + epsilon)).nan_to_num(0.0)


def whitened(returns: Sequence[Tensor], groups: Sequence[Group], epsilon: float = 1e-8) -> list[Tensor]:
    """Whiten returns over all of a step's trained tokens. [replies, 1 or tokens] -> [replies, tokens] each."""
    masked = [values.where(loss_mask(group), math.nan) for values, group in zip(returns, groups, strict=True)]
    tokens = torch.cat([values[~values.isnan()] for values in masked])
    if len(tokens.unique()) < 2:
        return [torch.zeros_like(values) for values in masked]
    mean, deviation = tokens.mean(), (tokens.var() + epsilon).sqrt()
    return [((values - mean) / deviation).nan_to_num(0.0) for values in masked]
