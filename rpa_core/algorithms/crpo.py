"""CRPO: the dual-stream advantage (3.2), entropy-aware adaptive exploitation (3.3) and the contrastive anchor (3.4)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from rpa_core.algorithms.advantages import group_z_score, reward_tensor
from rpa_core.algorithms.grpo import grpo_advantages
from rpa_core.algorithms.history import Histories
from rpa_core.algorithms.losses import LossAggregation, RatioLevel, low_variance_kl, reply_means
from rpa_core.algorithms.method import Method, Setup, Trace
from rpa_core.types.rollouts import Group, Origin

GROUP_RATE, GLOBAL_RATE = 0.05, 0.01


@dataclass(frozen=True)
class CrpoOptions:
    dual_stream: bool
    adaptive_exploitation: bool
    anchors: int
    task_share: float
    style_in_group: bool
    history_decay: float
    entropy_gate: float
    entropy_of: Literal["mean", "sum"]
    kl_target: float
    kl_horizon_steps: float
    kl_horizon: float | None
    ratio: RatioLevel
    mean: LossAggregation


def dual_stream(task: Tensor, style: Tensor, task_share: float) -> Tensor:
    """The dual-stream advantage: A = λ·A_task + (1 - λ)·A_style. [replies] each."""
    return task_share * task + (1 - task_share) * style


def identification_entropy(logprobs: Tensor, anchor_logprob: Tensor) -> Tensor:
    """Equation 3: the entropy in nats of p = sigmoid(ℓ - ℓ_anchor), for the replies' log-probabilities ℓ.

    [replies], [] -> [replies].
    """
    margin = logprobs - anchor_logprob
    return torch.special.entr(margin.sigmoid()) + torch.special.entr((-margin).sigmoid())


class Crpo(Method):
    def __init__(self, setup: Setup, **options: Any) -> None:
        super().__init__(setup)
        self.options, self._character_group = CrpoOptions(**options), setup.character_group
        self.ratio, self.mean = self.options.ratio, self.options.mean
        self.histories = Histories(setup.character_group, self.options.history_decay, "style")
        replies, steps = self.options.kl_horizon, self.options.kl_horizon_steps
        self.control = KlControl(setup.kl_coefficient, self.options.kl_target, replies or steps, in_steps=not replies)

    def origins(self) -> Mapping[Origin, int]:
        return self.group_with(anchor=self.options.anchors)

    def advantages(self, groups: Sequence[Group]) -> list[Tensor]:
        if not self.options.dual_stream:
            return grpo_advantages(groups)
        self.histories.update(groups)
        tasks = [group_z_score(reward_tensor(group.scores.totals("task"))) for group in groups]
        # A stream with no reward in the whole step would only shrink the other's advantages against the KL term.
        streams = {reward.stream for group in groups for reward in group.scores.rewards}
        share = self.options.task_share if len(streams) > 1 else float("task" in streams)
        return [
            dual_stream(task, self._style_advantages(group), share) for task, group in zip(tasks, groups, strict=True)
        ]

    def compared(self, group: Group) -> Sequence[int]:
        return super().compared(group) or [at for at, one in enumerate(group.rollouts) if one.origin == "anchor"]

    def reweight(self, advantages: Tensor, trace: Trace) -> Tensor:
        """Gate the advantages by identification entropy: Â = A·(1 - γ·H). Without an anchor there is no H."""
        if not (self.options.adaptive_exploitation and self.options.anchors):
            return advantages
        return advantages * (1 - self.options.entropy_gate * self._entropy(trace))[:, None]

    def beta(self, trace: Trace) -> float:
        return self.control.beta(self._character_group(trace.group.prompt))

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        metrics = {"anchors": float(self.options.anchors)}
        if self.options.anchors:
            entropies = torch.cat([self._entropy(trace)[trace.of_origin("policy")] for trace in traces])
            metrics["identification_entropy"] = float(entropies.mean())
        if self.options.adaptive_exploitation and (step := self._observations(traces)):
            self.control.update(step)
            metrics |= {f"beta/{name}": self.control.beta(name) for name in step}
            metrics |= {f"relative_entropy/{name}": self.control.relative_entropy(name) for name in step}
        return metrics

    def state(self) -> dict[str, Any]:
        return {"histories": self.histories.state(), "control": asdict(self.control)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.histories.restore(state["histories"])
        self.control = KlControl(**state["control"])

    def _style_advantages(self, group: Group) -> Tensor:
        if self.options.style_in_group:
            return group_z_score(self.histories.scaled_sum(group))
        return self.histories.scaled_sum(group, alone=True).nan_to_num(0.0)

    def _entropy(self, trace: Trace) -> Tensor:
        logprobs = reply_means(trace.old, trace.mask)
        if self.options.entropy_of == "sum":
            logprobs = logprobs * trace.mask.sum(-1)
        return identification_entropy(logprobs, logprobs[trace.of_origin("anchor")].mean())

    def _observations(self, traces: Sequence[Trace]) -> dict[str, "Observation"]:
        parts: defaultdict[str, list[tuple[Tensor, Tensor, int]]] = defaultdict(list)
        for trace in traces:
            if trace.reference is not None:
                kl = low_variance_kl(trace.old, trace.reference)
                replies = int(trace.of_origin("policy").sum())
                parts[self._character_group(trace.group.prompt)].append(
                    (-trace.own(trace.reference), trace.own(kl), replies)
                )
        observations = {}
        for name, rows in parts.items():
            surprises, kls, counts = zip(*rows, strict=True)
            surprise = torch.cat(surprises)
            observations[name] = Observation(
                float(surprise.mean()), float(torch.cat(kls).mean()), sum(counts), len(surprise)
            )
        return observations


def relaxed_target(base: float, relative_entropy: float) -> float:
    """A character group's KL target: d_targ^c = d_targ^base · clamp(H_c / H_global, 0.5, 2)."""
    return base * min(max(relative_entropy, 0.5), 2.0)


def next_beta(beta: float, kl: float, target: float, gain: float) -> float:
    """The next KL coefficient, by equations 4 and 5: KL above its target raises β."""
    return beta * (1 + gain * min(max(kl / target - 1, -0.2), 0.2))


def running_mean(previous: float | None, value: float, rate: float) -> float:
    return value if previous is None else (1 - rate) * previous + rate * value


@dataclass(frozen=True)
class Observation:
    """The mean token entropy and KL of one character group's own rollouts in one step."""

    entropy: float
    kl: float
    replies: int
    tokens: int


@dataclass
class KlControl:
    """An adaptive KL controller, with a coefficient β and an entropy-scaled target for each character group."""

    initial: float
    target: float
    horizon: float
    in_steps: bool = False
    """Whether the horizon counts steps, and so grows with their size. Otherwise it counts replies."""
    betas: dict[str, float] = field(default_factory=dict)
    entropies: dict[str, float] = field(default_factory=dict)
    global_entropy: float | None = None

    def beta(self, group: str) -> float:
        return self.betas.get(group, self.initial)

    def relative_entropy(self, group: str) -> float:
        return self.entropies[group] / self.global_entropy if self.global_entropy else 1.0

    def update(self, step: Mapping[str, Observation]) -> None:
        overall = sum(seen.entropy * seen.tokens for seen in step.values()) / sum(seen.tokens for seen in step.values())
        self.global_entropy = running_mean(self.global_entropy, overall, GLOBAL_RATE)
        horizon = self.horizon * (sum(seen.replies for seen in step.values()) if self.in_steps else 1)
        for group, seen in step.items():
            self.entropies[group] = running_mean(self.entropies.get(group), seen.entropy, GROUP_RATE)
            target = relaxed_target(self.target, self.relative_entropy(group))
            # A gain past 1 could turn β negative; it takes more replies in one step than the whole horizon.
            self.betas[group] = next_beta(self.beta(group), seen.kl, target, min(seen.replies / horizon, 1.0))
