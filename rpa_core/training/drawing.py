"""From prompts to scored groups, with rollouts of whichever origins a method asks for."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from accelerate.utils import set_seed

from rpa_core import ranks
from rpa_core.generation.opening import Opening
from rpa_core.generation.sampling import Request, Sampler, Sampling
from rpa_core.rollouts import Group, Origin, Prompt, Rollout, Scores
from rpa_core.training.overlap import Ahead, Expect, Gathering
from rpa_core.training.timing import StepClock
from rpa_core.training.tuning import TrainedWeights


@dataclass(frozen=True)
class Task:
    """How prompts become tokens, and rollouts rewards."""

    render: Callable[[Prompt, Origin], tuple[int, ...]]
    score: Callable[[Sequence[tuple[Prompt, Sequence[Rollout]]]], list[Scores]]
    """Many groups at once, so that judges can work side by side."""
    guide: Callable[[Prompt], Rollout | None] = lambda prompt: None
    """The teacher's or the data's answer, if the prompt has one."""
    ahead: Ahead = nullcontext

    def groups(self, drawn: Sequence[tuple[Prompt, Sequence[Rollout]]]) -> list[Group]:
        """Whatever prompt a rollout was sampled under, it is scored and trained under the character's."""
        return [
            Group(prompt, self.render(prompt, "policy"), tuple(rollouts), scores)
            for (prompt, rollouts), scores in zip(drawn, self.score(drawn) if drawn else [], strict=True)
        ]


class Drawer:
    """One step's `Draw`. Each rank samples and scores its own prompts, and all get every group."""

    def __init__(
        self,
        task: Task,
        sampler: Sampler,
        sampling: Sampling,
        weights: TrainedWeights,
        seed: int,
        clock: StepClock,
        opening: Opening | None = None,
    ) -> None:
        self._task, self._sampler, self._sampling, self._weights = task, sampler, sampling, weights
        self._random, self._clock, self._opening = np.random.default_rng(seed), clock, opening
        self.sampled_tokens = 0
        self.first: tuple[Group, ...] = ()
        """The first draw, before any choice among its groups: a fair sample of the policy."""

    def __call__(self, prompts: Sequence[Prompt], origins: Mapping[Origin, int]) -> list[Group]:
        wanted = [origin for origin, count in origins.items() if count]
        seeds = self._random.integers(2**63, size=(len(prompts), len(wanted))).tolist()
        groups = ranks.divided(lambda own: self._draw(own, origins), list(zip(prompts, seeds, strict=True)))
        if seeds:
            # Rewards that draw random numbers leave the ranks in different states, and the method must find one.
            set_seed(seeds[0][0] % 2**32)
        self.sampled_tokens += sum(
            len(rollout.tokens) for group in groups for rollout in group.rollouts if rollout.origin != "teacher"
        )
        self.first = self.first or tuple(groups)
        return groups

    def _draw(self, seeded: Sequence[tuple[Prompt, Sequence[int]]], origins: Mapping[Origin, int]) -> list[Group]:
        """Each prompt comes with a seed for each origin that is wanted."""
        with self._task.ahead() as expect:
            with self._clock.phase("sampling"):
                drawn = self._rollouts(seeded, origins, expect)
            with self._clock.phase("judging"):
                return self._task.groups(drawn)

    def _rollouts(
        self, seeded: Sequence[tuple[Prompt, Sequence[int]]], origins: Mapping[Origin, int], expect: Expect | None
    ) -> list[tuple[Prompt, list[Rollout]]]:
        wanted = [origin for origin, count in origins.items() if count]
        requests: dict[tuple[int, Origin], Request] = {}
        rollouts: dict[tuple[int, Origin], list[Rollout]] = {}
        for index, (prompt, seeds) in enumerate(seeded):
            counts, gathering = dict(origins), Gathering(prompt, len(wanted), expect)
            if guided := counts.pop("teacher", 0):
                guide = self._task.guide(prompt)
                rollouts[index, "teacher"] = [guide] if guide else []
                counts["policy"] += guided - len(rollouts[index, "teacher"])
            for part, (origin, seed) in enumerate(zip(wanted, seeds, strict=True)):
                if origin in counts:
                    tokens = self._task.render(prompt, origin)
                    request = Request(tokens, counts[origin], seed, origin, opening=self._opening, item=prompt)
                    requests[index, origin] = gathering.awaiting(part, request)
                else:
                    gathering.add(part, rollouts[index, origin])
        rollouts |= self._sample(requests, replayed=False)
        # A replayed rollout comes from the weights that RL began with. A rank with no prompt must swap its shards too.
        if "replay" in wanted:
            with self._weights.as_reference():
                rollouts |= self._sample(requests, replayed=True)
        return [
            (prompt, [rollout for origin in wanted for rollout in rollouts[index, origin]])
            for index, (prompt, _) in enumerate(seeded)
        ]

    def _sample(
        self, requests: Mapping[tuple[int, Origin], Request], *, replayed: bool
    ) -> dict[tuple[int, Origin], list[Rollout]]:
        chosen = {key: request for key, request in requests.items() if (request.origin == "replay") == replayed}
        if not chosen:
            return {}
        return dict(zip(chosen, self._sampler.sample(list(chosen.values()), self._sampling), strict=True))
