"""RL's validation: the reward and the guards of each validated step, early stopping, and which step is kept."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from rpa_core import ranks
from rpa_core.characters.guards import Guarded, clearly_lost, measure_guards, reference_logprobs
from rpa_core.characters.probes import CHAT
from rpa_core.config.methods import MethodSettings
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.inference.sampler import Request
from rpa_core.models.embedder import Embed
from rpa_core.models.policy import Policy
from rpa_core.training.rl.collector import Task
from rpa_core.training.rl.journal import Journal, reward_metrics
from rpa_core.training.rl.step import Learner
from rpa_core.training.summary import UNCHANGED
from rpa_core.types.hashing import stable_seed
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import ConversationRollout, Prompt

Decode = Callable[[Sequence[int]], str]
Guard = Callable[[Sequence[Prompt], Sequence[str]], Guarded]


def guard_of(policy: Policy, renderer: Renderer, embed: Embed) -> Guard:
    def measure(prompts: Sequence[Prompt], replies: Sequence[str]) -> Guarded:
        return ranks.on_rank_zero(
            lambda: measure_guards(prompts, replies, reference_logprobs(policy, renderer, prompts), embed)
        )

    return measure


def validation_reward(start: Sequence[float | None], now: Sequence[float | None]) -> float | None:
    """The mean reward of the items that were scored at the start. One that has lost its score counts as the worst."""
    worst = min([0.0, *(total for total in (*start, *now) if total is not None)])
    totals = [worst if new is None else new for old, new in zip(start, now, strict=True) if old is not None]
    return fmean(totals) if totals else None


def stopping_step(rewards: Mapping[int, float | None], lost: Collection[int], patience: int | None) -> int | None:
    """The first validated step that ends `patience` in a row with no new best. A `lost` step cannot be the best."""
    best, waited = -math.inf, 0
    for step, reward in rewards.items():
        if reward is not None and reward > best and step not in lost:
            best, waited = reward, 0
        elif step:
            waited += 1
        if waited == patience:
            return step
    return None


def would_reach(patience: int | None, state: Mapping[str, Any]) -> bool:
    """Whether a run with this patience would last until another run's checkpoint."""
    return stopping_step(state.get("rewards", {}), state.get("lost", {}), patience) in (None, state["step"])


@dataclass(frozen=True)
class Kept:
    step: int
    reward: float
    weights: dict[str, Any]


class Validator:
    def __init__(
        self,
        learner: Learner,
        task: Task,
        decode: Decode,
        settings: MethodSettings,
        guard: Guard | None,
        journal: Journal,
    ) -> None:
        self._learner, self._task, self._decode, self._settings = learner, task, decode, settings
        self._guard, self._journal = guard, journal
        self.rewards: dict[int, float | None] = {}
        """By step, the validation reward."""
        self._lost: dict[int, list[str]] = {}
        """By step, the guards on which it has clearly lost."""
        self._best: Kept | None = None
        """The best step after the start. The start's weights need no copy, as they are the KL reference."""
        self._start_guards: Guarded = {}
        self._start_totals: list[float | None] = []

    def validate(self, step: int, prompts: Sequence[Prompt]) -> None:
        """Validate the present weights, and keep them if they are the best since the start."""
        reward = self.rewards[step] = self._measure(step, prompts)
        is_candidate = step and step not in self._lost
        if is_candidate and reward is not None and (self._best is None or reward >= self._best.reward):
            self._best = Kept(step, reward, self._learner.weights.snapshot())

    def is_out_of_patience(self) -> bool:
        return stopping_step(self.rewards, self._lost, self._settings.patience) is not None

    def choose(self, last_step: int) -> Kept | None:
        """The step that `keep` asks for, which is the start if none beat it. None leaves the weights as they are."""
        start, last, weights = self.rewards.get(0), self.rewards.get(last_step), self._learner.weights
        if self._settings.keep == "last":
            self._best = None if last is None else Kept(last_step, last, weights.snapshot())
        elif start is not None and (self._best.reward <= start if self._best else self._lost):
            with weights.as_reference():
                return Kept(0, start, weights.snapshot())
        return self._best

    def about_the_choice(self, kept_step: int, start: float) -> Iterator[str]:
        best = self._best
        figures = f"{best.reward:.3f} on the validation split, against {start:.3f} at the start" if best else ""
        if not kept_step:
            why = f"its best step scored {figures}" if best else "every validated step lost on a guard"
            yield f"{UNCHANGED}: {why}, so this is the model that it began with."
        elif best and best.reward <= start:
            yield f"The last step is kept, though it scored {figures}."
        if self._lost:
            losses = "; ".join(f"step {step} on {', '.join(names)}" for step, names in self._lost.items())
            fate = ", so they were no candidates" if self._settings.keep == "best" else ""
            yield f"Some checkpoints clearly lost on a guard{fate}: {losses}."

    def state(self) -> dict[str, Any]:
        return {
            "kept": self._best and vars(self._best),
            "rewards": self.rewards,
            "start_totals": self._start_totals,
            "start_guards": self._start_guards,
            "lost": self._lost,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rewards = state["rewards"] if "rewards" in state else {0: state["start_reward"]}
        self._best = Kept(**state["kept"]) if state["kept"] else None
        self._start_guards, self._lost = state.get("start_guards", {}), state.get("lost", {})
        self._start_totals = state.get("start_totals", [])

    def _measure(self, step: int, prompts: Sequence[Prompt]) -> float | None:
        """Log validation metrics and return the reward: one reply an item, with the same seeds every time."""
        sampling = replace(
            self._learner.settings.sampling, temperature=self._settings.validation_temperature, top_p=1.0
        )
        requests = [
            Request(self._task.render(prompt, "policy"), 1, stable_seed(prompt.item), item=prompt) for prompt in prompts
        ]
        sampled = self._learner.sample(requests, sampling)
        groups = ranks.map_shards(self._task.groups, list(zip(prompts, sampled, strict=True)))
        metrics, totals = reward_metrics(groups), [group.scores.reported_totals()[0] for group in groups]
        if step == 0:
            self._start_totals = totals
        self._journal.metrics(step, {f"validation/{k.removeprefix('reward/')}": v for k, v in metrics.items()})
        replies = [split_output(self._decode(one.segments[0].tokens)).reply for (one,) in sampled]
        self._watch_guards(step, prompts, replies)
        for at, (one,) in enumerate(sampled):
            # A simulated user's failure is neither the policy's fault nor its gain.
            if isinstance(one, ConversationRollout) and one.failure and self._start_totals:
                totals[at] = self._start_totals[at]
        return validation_reward(self._start_totals or totals, totals)

    def _watch_guards(self, step: int, prompts: Sequence[Prompt], replies: Sequence[str]) -> None:
        chats = [at for at, prompt in enumerate(prompts) if prompt.column == CHAT]
        if not (self._guard and chats):
            return
        guards = self._guard([prompts[at] for at in chats], [replies[at] for at in chats])
        known = {name: [score for score in scores if score is not None] for name, scores in guards.items()}
        self._journal.metrics(step, {f"validation/{name}": fmean(own) for name, own in known.items() if own})
        if step == 0:
            self._start_guards = guards
        elif lost := clearly_lost(self._start_guards, guards):
            self._lost[step] = lost
