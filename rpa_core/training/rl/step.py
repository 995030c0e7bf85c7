"""One RL step for any method: sample groups, then learn from them. It takes plain values, and does no I/O.

With several ranks, each holds all of the step's groups for its method to see, and puts only its own through the model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from rpa_core import ranks
from rpa_core.algorithms.losses import low_variance_kl, reply_means, token_weights
from rpa_core.algorithms.method import Method, Trace
from rpa_core.algorithms.turns import all_turns, are_conversations
from rpa_core.inference.sampler import Request, Sampler, Sampling
from rpa_core.models.policy import Policy
from rpa_core.models.prefill import Prefill
from rpa_core.training.fsdp import trained_weights
from rpa_core.training.rl.collector import RolloutCollector, Task
from rpa_core.training.rl.group_loss import GroupLoss
from rpa_core.training.rl.micro_batches import shares_prefix
from rpa_core.training.rl.passes import Passes
from rpa_core.training.timing import StepClock
from rpa_core.training.trainable_weights import clip_gradients, without_dropout
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Group, Prompt, Rollout

TOLERANCE = 1e-6


@dataclass(frozen=True)
class StepSettings:
    sampling: Sampling
    learning_rate: float
    updates: int = 1
    passes: int = 1
    weight_decay: float = 0.0
    max_grad_norm: float = 1.0
    gradient_checkpointing: bool = False
    training_tokens: int | None = None
    """The most that go through the model at once. By default, it depends on the device."""
    sharded: bool = True
    """Whether several ranks that train all the weights keep a part of them each."""


@dataclass(frozen=True)
class Batch:
    """The scored groups of one RL step."""

    groups: Sequence[Group]
    """What the method chose to learn from."""
    first_draw: Sequence[Group]
    """A fair sample of the policy, which the method's choice may not be."""
    sampled_tokens: int = 0


@dataclass(frozen=True)
class UpdateResult:
    """The advantages and the metrics of one step's updates."""

    advantages: list[list[float]]
    """[group][reply], as the loss used them. In conversations, each turn is a reply."""
    metrics: dict[str, float]


class Learner:
    """A policy with its optimizer and RL method: `collect` samples a step's groups, and `learn` trains on them."""

    def __init__(self, policy: Policy, sampler: Sampler, method: Method, settings: StepSettings) -> None:
        self.policy, self.sampler, self.method, self.settings = policy, sampler, method, settings
        self.clock = StepClock(policy.device)
        self._prefill: Prefill | None = None
        without_dropout(policy.network)
        if settings.gradient_checkpointing:
            policy.network.gradient_checkpointing_enable({"use_reentrant": False})
        self.weights = trained_weights(policy.network, policy.dtype, sharded=settings.sharded)
        self._passes = Passes(policy, settings.sampling.temperature, settings.training_tokens)
        parts = method.parts()
        self._parts = torch.nn.ModuleList(parts).to(policy.device)
        self._rates = [settings.learning_rate, *parts.values()]
        trained = [self.weights.parameters.values(), *(part.parameters() for part in parts)]
        self._accelerator = Accelerator()
        optimizer = torch.optim.AdamW(
            [{"params": list(weights)} for weights in trained], weight_decay=settings.weight_decay, fused=True
        )
        self.weights.serve(optimizer)
        self.optimizer = self._accelerator.prepare_optimizer(optimizer)

    def collect(self, prompts: Sequence[Prompt], task: Task, seed: int) -> Batch:
        # The first prompt's prefill serves both sampling and the update. Only a CPU's sampler can go on from it.
        self._prefill = None
        shared = len(prompts) > 1 and shares_prefix(*(task.render(prompt, "policy") for prompt in prompts[:2]))
        if prompts and ranks.count() == 1 and self.policy.device.type == "cpu" and not shared:
            with self.clock.phase("sampling"):
                self._prefill = self.policy.prefill(task.render(prompts[0], "policy"))
        draw = RolloutCollector(
            task, self.sampler, self.settings.sampling, self.weights, seed, self.clock, self._prefill
        )
        return Batch(self.method.collect(prompts, draw), draw.first, draw.sampled_tokens)

    def sample(self, requests: Sequence[Request], sampling: Sampling) -> list[list[Rollout]]:
        """Every request's rollouts, whichever rank sampled them."""
        return ranks.map_shards(lambda own: self.sampler.sample(own, sampling) if own else [], requests)

    def learn(self, groups: Sequence[Group], warmup: float = 1.0) -> UpdateResult:
        """Divide the groups among the updates, and make each pass over them. `warmup` scales the learning rates."""
        conversations = groups if are_conversations(groups) else ()
        groups = list(map(all_turns, conversations)) or groups
        self._passes.begin(groups, self._prefill)
        self._prefill = None
        if not groups:
            return UpdateResult([], {})
        for parameters, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            parameters["lr"] = rate * warmup
        method, device = self.method, self.policy.device
        credited = method.turn_advantages(conversations) if conversations else method.advantages(groups)
        advantages = [values.float().to(device).reshape(len(values), -1) for values in credited]
        divided = np.array_split(np.arange(len(groups)), min(self.settings.updates, len(groups)))
        batches = [part.tolist() for part in divided]
        references = self._references(batches)
        losses = [GroupLoss(method, group, at, advantages[at], references.get(at)) for at, group in enumerate(groups)]
        # An update of idle groups alone keeps one, so that the optimizer still takes its step.
        active = [[index for index in batch if not losses[index].is_idle] or batch[:1] for batch in batches]

        def settle(olds: dict[int, Tensor]) -> None:
            for index, old in olds.items():
                losses[index].take(range(len(old)), old)
                losses[index].reweight()

        # The first update still has the weights that sampled, so its own pass gives its old log-probabilities.
        with self.clock.phase("update"):
            settle(self._logprobs(active[1:]))
        totals: list[float] = []
        norms, clipped = [], []
        for batch, working in list(zip(batches, active, strict=True)) * self.settings.passes:
            weights = token_weights([losses[index].mask for index in batch], method.mean, method.setup.max_new_tokens)
            mine = {index: losses[index] for index in working if ranks.owns(index)}
            with self.clock.phase("update"):
                shares = dict(zip(batch, weights, strict=True))
                total = self._passes.gradient(mine, shares, self._zero_gradients, self._accelerator.backward)
            clipped += [loss.outside_clip() for loss in mine.values()]
            if not totals:
                settle(self._exchanged({index: loss.trace.old for index, loss in mine.items()}))
            totals.append(sum(ranks.gather(total)))
            with self.clock.phase("optimizer"):
                norms.append(self._update(totals[-1]))
        clip_share = float(torch.cat([part for own in ranks.gather(clipped) for part in own]).mean())
        metrics = {"loss": fmean(totals), "grad_norm": fmean(norms), "clip_share": clip_share}
        metrics |= self._drift([losses[index].trace for batch in active for index in batch])
        return UpdateResult(
            [reply_means(loss.advantages, loss.mask).tolist() for loss in losses],
            metrics | agreed_metrics(method, method.observe([loss.trace for loss in losses])),
        )

    def state(self) -> dict[str, Any]:
        """All that the next step depends on, for a checkpoint. Every rank must call it; only rank 0's is complete."""
        return {
            "weights": self.weights.snapshot(),
            "parts": self._parts.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "method": self.method.state(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.weights.restore(state["weights"])
        self._parts.load_state_dict(state["parts"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.method.restore(state["method"])

    def _zero_gradients(self) -> None:
        self.optimizer.zero_grad()
        self.policy.network.zero_grad()

    def _logprobs(self, batches: Sequence[Sequence[int]], *, of_reference: bool = False) -> dict[int, Tensor]:
        """Each update's groups are read apart from the others', as that update will read them."""
        mine: dict[int, Tensor] = {}
        for batch in batches:
            mine |= self._passes.logprobs(list(filter(ranks.owns, batch)), of_reference=of_reference)
        return self._exchanged(mine)

    @staticmethod
    def _exchanged(mine: dict[int, Tensor]) -> dict[int, Tensor]:
        """All-gather tensors by group index, in the order of the groups."""
        everyone = {index: values for own in ranks.gather(mine) for index, values in own.items()}
        return dict(sorted(everyone.items()))

    def _references(self, batches: Sequence[Sequence[int]]) -> dict[int, Tensor]:
        if not self.method.setup.kl_coefficient:
            return {}
        with self.clock.phase("reference"), self.weights.as_reference():
            return self._logprobs(batches, of_reference=True)

    def _update(self, loss: float) -> float:
        """Take an optimizer step, and return the policy's gradient norm. Each part is clipped by itself."""
        self.weights.sum_gradients(list(self._parts.parameters()))
        norms = [clip_gradients(group["params"], self.settings.max_grad_norm) for group in self.optimizer.param_groups]
        if not math.isfinite(loss + sum(norms)):
            raise UserError(
                f"the loss ({loss}) or its gradient ({sum(norms)}) is not finite; try a lower learning_rate"
            )
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.weights.changed()
        return norms[0]

    @staticmethod
    def _drift(traces: Sequence[Trace]) -> dict[str, float]:
        """How far the trainer is from the sampler, and from the reference, as means over the policy's own tokens."""
        gaps = [t.own(t.old - t.sampled()).abs() for t in traces]
        kls = [t.own(low_variance_kl(t.old, t.reference)) for t in traces if t.reference is not None]
        return {name: float(torch.cat(parts).mean()) for name, parts in (("sampler_gap", gaps), ("kl", kls)) if parts}


def agreed_metrics(method: Method, metrics: dict[str, float]) -> dict[str, float]:
    """The mean over ranks of the method's `metrics`. Raises if the method's state differs between ranks."""
    if ranks.count() == 1:
        return metrics
    states, observed = zip(*ranks.gather((method.state(), metrics)), strict=True)
    if not all(_same(states[0], state) for state in states[1:]):
        raise UserError(
            f"the state() of {type(method).__name__} differs between GPUs. Each computes the loss of its own groups "
            "only, so update what lasts in `collect`, `advantages` or `observe`, which see all. Or set `gpus: 1`."
        )
    values = {name: [own[name] for own in observed if name in own] for each in observed for name in each}
    return {name: seen[0] if len(set(seen)) == 1 else fmean(seen) for name, seen in values.items()}


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, torch.Tensor) and isinstance(other, torch.Tensor):
        return one.shape == other.shape and one.allclose(other, TOLERANCE, TOLERANCE, equal_nan=True)
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE) or (math.isnan(one) and math.isnan(other))
    # What a checkpoint cannot hold is refused when one is written, with better advice.
    return one == other if isinstance(one, int | float | str | set | None) else type(one) is type(other)
