"""An RL run's logs: its metrics for each step, and its rollouts."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rpa_core import ranks
from rpa_core.algorithms.turns import are_conversations, split_turns, turn_groups
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import Group, TurnRollout
from rpa_core.types.rows import RolloutRow, StepRow, append_rows

FILES = ("training_steps.jsonl", "rollouts.jsonl")


def reward_metrics(groups: Sequence[Group]) -> dict[str, float]:
    """Mean rewards and lengths of the policy's own rollouts. Each reward counts where it applies and was scored."""
    seen: defaultdict[str, list[float]] = defaultdict(list)
    for group in groups:
        scores = group.scores
        columns = {"reward": scores.reported_totals()}
        columns |= {f"stream/{stream}": scores.totals(stream) for stream in {r.stream for r in scores.rewards}}
        columns |= {f"reward/{r.name}": [row[index] for row in scores.values] for index, r in enumerate(scores.rewards)}
        columns["reply_tokens"] = [len(rollout.tokens) for rollout in group.rollouts]
        columns["unfinished_share"] = [not rollout.finished for rollout in group.rollouts]
        for name, values in columns.items():
            pairs = zip(group.rollouts, values, strict=True)
            seen[name] += [value for rollout, value in pairs if rollout.origin == "policy" and value is not None]
    return {name: fmean(values) for name, values in sorted(seen.items()) if values}


def guidance_metrics(groups: Sequence[Group]) -> dict[str, float]:
    """The share of groups that have a guide, and the guides' mean reward."""
    pairs = (pair for group in groups for pair in zip(group.rollouts, group.scores.reported_totals(), strict=True))
    guided = [total for rollout, total in pairs if rollout.origin == "teacher"]
    scored = [total for total in guided if total is not None]
    return {"guided_share": len(guided) / len(groups)} | ({"guidance_reward": fmean(scored)} if scored else {})


def varied_rewards(groups: Sequence[Group]) -> set[str]:
    """The rewards that differ among replies that are compared: those of a group, or of the step for groups of one."""
    seen: defaultdict[tuple[int | None, str], set[float | None]] = defaultdict(set)
    for index, group in enumerate(groups):
        for row in group.scores.values:
            for reward, value in zip(group.scores.rewards, row, strict=True):
                seen[index if len(group.rollouts) > 1 else None, reward.name].add(value)
    return {name for (_, name), values in seen.items() if len(values - {None}) > 1}


def cut_short(folder: Path, state: Mapping[str, Any]) -> Path | None:
    """The log file that is missing, or shorter than a journal's `state` records, if any."""
    sizes = {folder / name: size for name, size in zip(FILES, state["sizes"], strict=True)}
    return next((path for path, size in sizes.items() if not path.exists() or path.stat().st_size < size), None)


class Journal:
    """The append-only logs of metrics and rollouts. A checkpoint holds their sizes, and a resume truncates to those.

    Every rank keeps a journal, and only the first one's is written.
    """

    def __init__(self, folder: Path, state: Mapping[str, Any] | None = None) -> None:
        self._steps, self._rollouts = (folder / name for name in FILES)
        self.varied: set[str] = set(state["varied"] if state else ())
        self.first_lesson: int | None = state["first_lesson"] if state else None
        """The first step by which a reward had varied, and in which a rollout had an advantage."""
        if ranks.is_first():
            for path, size in zip((self._steps, self._rollouts), state["sizes"] if state else (0, 0), strict=True):
                path.touch()
                os.truncate(path, size)

    def state(self) -> dict[str, Any]:
        """The journal's state for a checkpoint. The files are flushed first, so that it cannot outlive their rows."""
        for path in (self._steps, self._rollouts):
            with path.open("ab") as file:
                os.fsync(file.fileno())
        sizes = self._steps.stat().st_size, self._rollouts.stat().st_size
        return {"sizes": sizes, "varied": sorted(self.varied), "first_lesson": self.first_lesson}

    def metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        if ranks.is_first():
            append_rows(self._steps, (StepRow(step, name, value) for name, value in metrics.items()))

    def rollouts(
        self,
        step: int,
        groups: Sequence[Group],
        advantages: Sequence[Sequence[float]],
        decode: Callable[[Sequence[int]], str],
    ) -> None:
        """Log a row for each rollout. A conversation has one for each turn, whose rewards are its returns."""
        if are_conversations(groups):
            groups, advantages = turn_groups(groups), split_turns(groups, advantages)
        if ranks.is_first():
            for group, values in zip(groups, advantages, strict=True):
                append_rows(self._rollouts, _rollout_rows(step, group, values, decode))
        self.varied |= varied_rewards(groups)
        if self.first_lesson is None and self.varied and any(map(any, advantages)):
            self.first_lesson = step


def _rollout_rows(
    step: int, group: Group, advantages: Sequence[float], decode: Callable[[Sequence[int]], str]
) -> Iterator[RolloutRow]:
    prompt, scores = group.prompt, group.scores
    for index, (rollout, values, total, advantage) in enumerate(
        zip(group.rollouts, scores.values, scores.reported_totals(), advantages, strict=True)
    ):
        text = decode(rollout.tokens)
        yield RolloutRow(
            step=step,
            item=prompt.item,
            character=prompt.character,
            origin=rollout.origin,
            query=(rollout.prompt if isinstance(rollout, TurnRollout) else prompt).turns[-1].text,
            text=text,
            reply=split_output(text).reply,
            tokens=len(rollout.tokens),
            reward=total,
            advantage=advantage,
            rewards={reward.name: value for reward, value in zip(scores.rewards, values, strict=True)},
            reasons=scores.reasons_for(index),
        )
