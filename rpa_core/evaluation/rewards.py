"""The training rewards as metrics of held-out replies."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import get_args

from rpa_core.evaluation.matching import match_replies, score_row
from rpa_core.rewards.vector import RewardVector
from rpa_core.rollouts import Prompt, Scores, Stream
from rpa_core.rows import ReplyRow, ScoreRow


def score_rewards(
    prompts: Iterable[Prompt],
    replies: Sequence[ReplyRow],
    vector: RewardVector,
    judge_ids: Mapping[str, str] | None = None,
    left_out: Set[str] = frozenset(),
) -> list[ScoreRow]:
    """For each item: `reward`, `task`, `style` and each reward by name, as far as they apply to it."""
    pairs = match_replies(prompts, replies)
    groups = vector.without(left_out).score_groups([(prompt, [reply.text]) for prompt, reply in pairs])
    judges = _judges(vector)
    penalties = {reward.name for reward in vector.rewards if reward.weight < 0}
    lowest, highest = _scale_of_total(groups)
    rows = []
    for (prompt, reply), scores in zip(pairs, groups, strict=True):
        for metric, score in reward_metrics(scores, vector, left_out).items():
            row = score_row(metric, prompt, reply, score, "unscored" if score is None else "scored")
            row = replace(row, better="lower") if metric in penalties else row
            row = replace(row, lowest=lowest, highest=highest) if metric == "reward" else row
            ids = "+".join(judge_ids[name] for name in judges[metric]) if judge_ids else None
            rows.append(replace(row, judge="+".join(judges[metric]) or None, judge_id=ids or None))
    return rows


def _scale_of_total(groups: Sequence[Scores]) -> tuple[float, float] | tuple[None, None]:
    """The ends of a weighted sum of rewards from 0 to 1, which bound an item that has no score."""
    if not all(0 <= (value or 0) <= 1 + 1e-9 for scores in groups for value in scores.values[0]):
        return None, None
    weights = [[reward.weight for reward in scores.rewards] for scores in groups]
    lowest = min((sum(min(weight, 0) for weight in own) for own in weights), default=0)
    highest = max((sum(max(weight, 0) for weight in own) for own in weights), default=0)
    # The built-in rewards' weights add up to 1, but for rounding.
    return (lowest, highest) if lowest < 0 or highest > 1 + 1e-9 else (None, None)


def _judges(vector: RewardVector) -> dict[str, list[str]]:
    """The judges behind each metric. A total that holds a judged reward is a judged figure."""
    members = {reward.name: [reward] for reward in vector.rewards} | {"reward": list(vector.rewards)}
    members |= {stream: [reward for reward in vector.rewards if reward.stream == stream] for stream in get_args(Stream)}
    return {
        metric: sorted({vector.judged[reward.name] for reward in rewards if reward.name in vector.judged})
        for metric, rewards in members.items()
    }


def reward_metrics(scores: Scores, vector: RewardVector, left_out: Set[str]) -> dict[str, float | None]:
    """A stream that has lost one of the vector's rewards has no mean, which would pass for the whole stream's."""
    partial = {reward.stream for reward in vector.rewards if reward.name in left_out}
    values = dict(zip(scores.rewards, scores.values[0], strict=True))
    metrics = {"reward": scores.totals()[0]} if values else {}
    for stream in (stream for stream in get_args(Stream) if stream not in partial):
        if weighted := [(reward.weight, value) for reward, value in values.items() if reward.stream == stream]:
            metrics[stream] = _weighted_mean(weighted)
    return metrics | {reward.name: value for reward, value in values.items()}


def _weighted_mean(weighted: Sequence[tuple[float, float | None]]) -> float | None:
    """A penalty, with its negative weight, counts as 1 − value. So values from 0 to 1 give a mean from 0 to 1."""
    total = 0.0
    for weight, value in weighted:
        if value is None:
            return None
        total += abs(weight) * (value if weight > 0 else 1 - value)
    return total / sum(abs(weight) for weight, _ in weighted)
