"""Whole conversations as every method learns from them: each turn is a reply, and its reward is its return.

For advantages, a group of conversations becomes a group for each turn. For the loss, it becomes one group of all its
turns, conversation by conversation, so that they share one pass.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rpa_core.types.rollouts import (
    ConversationRollout,
    ConversationScores,
    Group,
    Reward,
    Scores,
    TurnRollout,
    common_prefix,
)

Value = TypeVar("Value")


def discounted_returns(turns: Sequence[Scores], discount: float) -> list[Scores]:
    """Each turn's return, for each reward: G_t = Σ γ^(k-t)·r_k / Σ γ^(k-t), over the turns k ≥ t to which it applies.

    The mean keeps early and late turns on one scale. A return is unscored if a reward in it is. It has the
    reasons of its own turn.
    """
    following: dict[Reward, tuple[float, list[float | None]]] = {}
    returns = []
    for scores in reversed(turns):
        following = {key: (discount * mass, means) for key, (mass, means) in following.items() if discount * mass}
        for reward, own in zip(scores.rewards, zip(*scores.values, strict=True), strict=True):
            mass, later = following.get(reward, (0.0, own))
            pairs = zip(own, later, strict=True)
            following[reward] = (
                1 + mass,
                [None if a is None or b is None else (a + mass * b) / (1 + mass) for a, b in pairs],
            )
        columns = [means for _, means in following.values()]
        rows = tuple(tuple(column[row] for column in columns) for row in range(len(scores.values)))
        returns.append(Scores(tuple(following), rows, reasons=scores.reasons))
    return returns[::-1]


def are_conversations(groups: Sequence[Group]) -> bool:
    return any(isinstance(group.scores, ConversationScores) for group in groups)


def turn_groups(groups: Sequence[Group]) -> list[Group]:
    """A group for each turn of each group: the conversations' replies at that turn, with their returns as scores."""
    found = []
    for group in groups:
        conversations = _conversations(group)
        for turn, returns in enumerate(returns_of(group)):
            reached = [at for at, turns in enumerate(conversations) if turn < len(turns)]
            replies = tuple(conversations[at][turn] for at in reached)
            values, reasons = tuple(returns.values[at] for at in reached), tuple(map(returns.reasons_for, reached))
            scores = replace(returns, values=values, reasons=reasons)
            found.append(Group(replies[0].prompt, group.prompt_tokens, replies, scores))
    return found


def returns_of(group: Group) -> Sequence[Scores]:
    """The returns at each turn that some conversation of the group reached."""
    assert isinstance(group.scores, ConversationScores)
    return group.scores.returns[: max(map(len, _conversations(group)))]


@dataclass(frozen=True)
class AllTurns(Group):
    """A group of conversations with every turn as a reply. Its prompt's tokens are those that all contexts share."""

    rollouts: tuple[TurnRollout, ...]

    @property
    def cuts(self) -> Sequence[int]:
        """The turns that share little with the one before: a conversation's first, and those that begin a stride."""
        prompt, before = len(self.prompt_tokens), zip(self.rollouts, self._known[1:], strict=False)
        return [0, *(at for at, (last, known) in enumerate(before, 1) if 2 * known <= len(last.context) + prompt)]

    def tokens_in(self, rows: range) -> int:
        return sum(
            len(self.rollouts[row].context) + len(self.rollouts[row].logprobs) - self._known[row] for row in rows
        )

    @cached_property
    def _known(self) -> list[int]:
        """How much of each turn's context the turn before has."""
        before = [self.prompt_tokens, *(turn.context + turn.tokens for turn in self.rollouts)]
        return [len(common_prefix([turn.context, last])) for turn, last in zip(self.rollouts, before, strict=False)]


def all_turns(group: Group) -> AllTurns:
    """The group's turns, conversation by conversation. Each has its conversation's scores."""
    conversations, scores = _conversations(group), group.scores
    rows = tuple(row for turns, row in zip(conversations, scores.values, strict=True) for _ in turns)
    replies = tuple(turn for turns in conversations for turn in turns)
    return AllTurns(
        group.prompt, common_prefix([turn.context for turn in replies]), replies, Scores(scores.rewards, rows)
    )


def split_turns(groups: Sequence[Group], values: Iterable[Sequence[Value]]) -> list[list[Value]]:
    """Values for the replies of each group's `all_turns` -> those for the replies of each of the `turn_groups`."""
    return [[own[at] for at in places] for group, own in zip(groups, values, strict=True) for places in _places(group)]


def join_turns(groups: Sequence[Group], values: Iterable[Tensor]) -> list[Tensor]:
    """The inverse of `split_turns`, for tensors [replies, 1 or tokens, ...]."""
    parts, joined = iter(values), []
    for group in groups:
        rows = {at: row for places in _places(group) for at, row in zip(places, next(parts), strict=True)}
        joined.append(pad_sequence([rows[at] for at in sorted(rows)], batch_first=True))
    return joined


def turn_sequences(turns: Iterable[TurnRollout]) -> list[tuple[tuple[int, ...], list[int]]]:
    """The token sequences that hold these replies, in order, each with its replies' positions.

    A conversation is one sequence for as long as each turn's context goes on from the turn before.
    """
    sequences: list[tuple[tuple[int, ...], list[int]]] = []
    for turn in turns:
        goes_on = sequences and turn.context[: len(sequences[-1][0])] == sequences[-1][0]
        tokens, earlier = turn.context + turn.tokens, sequences.pop()[1] if goes_on else []
        sequences.append((tokens, [*earlier, *range(len(turn.context), len(tokens))]))
    return sequences


def _conversations(group: Group) -> list[tuple[TurnRollout, ...]]:
    return [one.turns for one in group.rollouts if isinstance(one, ConversationRollout)]


def _places(group: Group) -> list[list[int]]:
    """For each turn, where its replies are in `all_turns`."""
    numbers = [number for turns in _conversations(group) for number in range(len(turns))]
    return [[at for at, number in enumerate(numbers) if number == turn] for turn in range(max(numbers) + 1)]
