"""MOA: weights that follow each reward's trend, conflict elimination, guidance, and replay of the SFT model."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import linear_regression
from typing import Any

import torch
from torch import Tensor

from rpa_core.algorithms.advantages import group_z_score, reward_table, reward_tensor, weighted_sum
from rpa_core.algorithms.losses import reply_means
from rpa_core.algorithms.method import Method, Setup, Trace
from rpa_core.types.rollouts import Group, Origin


@dataclass(frozen=True)
class MoaOptions:
    dynamic_weights: bool
    window: int
    weight_temperature: float
    conflict_elimination: bool
    pareto: bool
    replay: bool
    replay_cap: float


def replay_weights(trace: Trace, cap: float) -> Tensor:
    """Importance weights [replies]: min((π / π_SFT)^(1 / length), cap) for a replayed rollout, and 1 for any other."""
    ratios = reply_means(trace.old - trace.sampled(), trace.mask).exp().clamp(max=cap)
    return ratios.where(trace.of_origin("replay"), 1.0)


class Moa(Method):
    def __init__(self, setup: Setup, **options: Any) -> None:
        super().__init__(setup)
        self.options = MoaOptions(**options)
        self.trends = Trends(self.options.window)
        self._names = [reward.name for reward in setup.rewards]
        given = reward_tensor([reward.weight for reward in setup.rewards])
        # A reward with a negative weight is turned round, so that more is better on every dimension.
        self._signs, self._priors = given.sign(), given.abs()
        self.weights = self._priors / self._priors.sum()
        self._residuals: dict[str, float] = {}
        self._set_aside: Counter[str] = Counter()

    def origins(self) -> Mapping[Origin, int]:
        return self.group_with(replay=int(self.options.replay))

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        tables = [reward_table(group, self.setup.rewards) * self._signs for group in groups]
        self._follow_trends(groups, tables)
        self._set_aside.clear()
        return [self._gated(*pair) for pair in zip(self.credit(groups, tables), tables, strict=True)]

    def credit(self, groups: Sequence[Group], tables: Sequence[Tensor]) -> list[Tensor]:
        """S = Σ w·r, z-scored over the whole group. [replies, rewards] -> [replies, 1] each."""
        return [group_z_score(self._totals(table))[:, None] for table in tables]

    def reweight(self, advantages: Tensor, trace: Trace) -> Tensor:
        return advantages * replay_weights(trace, self.options.replay_cap)[:, None]

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        metrics = {f"weight/{name}": weight for name, weight in zip(self._names, self.weights.tolist(), strict=True)}
        if pivot := self._pivot(self._names):
            metrics |= {f"pivot/{name}": float(name == pivot) for name in self._names}
        rollouts = sum(len(trace.group.rollouts) for trace in traces)
        metrics |= {f"{why}_share": count / rollouts for why, count in self._set_aside.items()}
        if self.options.replay:
            weights = [replay_weights(trace, self.options.replay_cap)[trace.of_origin("replay")] for trace in traces]
            metrics["replay_weight"] = float(torch.cat(weights).mean())
        return metrics

    def state(self) -> dict[str, Any]:
        return asdict(self.trends)

    def restore(self, state: Mapping[str, Any]) -> None:
        self.trends = Trends(**state)

    def _follow_trends(self, groups: Sequence[Group], tables: Sequence[Tensor]) -> None:
        """Update the rewards' trends and the dynamic weights, from the policy's own rollouts only."""
        own = torch.tensor([rollout.origin == "policy" for group in groups for rollout in group.rollouts])
        means = zip(self._names, torch.cat(list(tables))[own].nanmean(0).tolist(), strict=True)
        self._residuals = self.trends.advance({name: mean for name, mean in means if not math.isnan(mean)})
        if self.options.dynamic_weights:
            residuals = reward_tensor([self._residuals.get(name, 0.0) for name in self._names])
            self.weights = dynamic_weights(residuals, self._priors, self.options.weight_temperature)

    def _pivot(self, among: Sequence[str]) -> str | None:
        """The reward with the largest residual; the first of equals."""
        return max((name for name in among if name in self._residuals), key=self._residuals.__getitem__, default=None)

    def _totals(self, table: Tensor) -> Tensor:
        return _rounded(weighted_sum(table, self.weights))

    def _gated(self, advantages: Tensor, table: Tensor) -> Tensor:
        if self.options.conflict_elimination:
            eliminated = self._in_conflict(table)
            advantages = advantages.masked_fill(eliminated[:, None], 0.0)
            self._set_aside["eliminated"] += int(eliminated.sum())
        if self.options.pareto:
            beaten = dominated(_rounded(table))
            advantages = torch.where(beaten[:, None], advantages.clamp(max=0), advantages)
            self._set_aside["dominated"] += int(beaten.sum())
        return advantages

    def _in_conflict(self, table: Tensor) -> Tensor:
        """Which [replies] conflict elimination drops. Where the pivot does not apply, the next best stands in."""
        known, eliminated = ~table.isnan(), torch.zeros(len(table), dtype=torch.bool)
        if pivot := self._pivot([name for name, applies in zip(self._names, known.any(0), strict=True) if applies]):
            (scored,) = known.any(-1).nonzero(as_tuple=True)
            pivots, totals = _rounded(table[scored, self._names.index(pivot)]), self._totals(table)[scored]
            eliminated[scored] = True
            eliminated[scored[largest_consistent(pivots.tolist(), totals.tolist())]] = False
        return eliminated


def residual(past: Sequence[tuple[int, float]], step: int, mean: float) -> float:
    """u = this step's mean - what the least-squares line through the past (step, mean) pairs expects."""
    slope, intercept = linear_regression([when for when, _ in past], [value for _, value in past])
    return mean - (slope * step + intercept)


def dynamic_weights(residuals: Tensor, priors: Tensor, temperature: float) -> Tensor:
    """w ∝ prior · exp(u / T), which is softmax(u / T) for equal priors. [rewards] each."""
    return (residuals / temperature + priors.log()).softmax(-1)


@dataclass
class Trends:
    """Each reward's means over the last `window` steps, from which its residual is computed."""

    window: int
    step: int = 0
    past: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def advance(self, means: Mapping[str, float]) -> dict[str, float]:
        """Take in a step's means, and give the residual of each reward that has been measured twice before."""
        self.step += 1
        residuals = {}
        for name, mean in means.items():
            past = self.past.get(name, [])
            if len(past) >= 2:
                residuals[name] = residual(past, self.step, mean)
            self.past[name] = [*past, (self.step, mean)][-self.window :]
        return residuals


def largest_consistent(pivots: Sequence[float], totals: Sequence[float]) -> list[int]:
    """A largest set of replies in which none is better on the pivot and worse on the total than another.

    In the order of the pivot, such a set is a subsequence whose totals never fall. Ties do not conflict. Of equally
    large sets, that with the highest totals is kept, so that the order of the replies decides nothing.
    """

    def worth(chain: list[int]) -> tuple[int, float]:
        return len(chain), sum(totals[member] for member in chain)

    chains: list[list[int]] = []
    for reply in sorted(range(len(pivots)), key=lambda reply: (pivots[reply], totals[reply])):
        below = [chain for chain in chains if totals[chain[-1]] <= totals[reply]]
        chains.append([*max(below, key=worth, default=[]), reply])
    return sorted(max(chains, key=worth, default=[]))


def dominated(table: Tensor) -> Tensor:
    """Whether another reply is better on some reward, and worse on none. [replies, rewards] -> [replies].

    NaN is neither better nor worse, so an unscored reply and a reward that does not apply decide nothing.
    """
    margins = table[None] - table[:, None]
    return ((margins > 0).any(-1) & ~(margins < 0).any(-1)).any(-1)


def _rounded(values: Tensor) -> Tensor:
    """Round so that sums that differ only in the order of their terms tie. A single reward may be such a sum too."""
    return values.round(decimals=12)
