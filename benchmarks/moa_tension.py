"""MOA beside fixed weights, on two rewards in tension, from a tiny model of random weights that is poor on both.

Both tasks pay for each different token of a set of eight that a reply holds. In `two_sets`, `facts` and `style`
compete for a reply's eight places. In `brevity`, the second reward pays for each token that a reply does not use.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from comparison import hardware, say
from scipy import stats
from workload import build_network

from rpa_core.algorithms.losses import Clipping
from rpa_core.algorithms.method import Setup
from rpa_core.algorithms.registry import METHODS
from rpa_core.config.methods import RlSection
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.models.policy import Policy
from rpa_core.models.policy_reader import PolicyReader
from rpa_core.training.rl.collector import Task
from rpa_core.training.rl.journal import reward_metrics
from rpa_core.training.rl.step import Learner, StepSettings
from rpa_core.types.rollouts import Prompt, Reward, Rollout, Scores

VOCABULARY, FACTS, STYLE = 128, frozenset(range(1, 9)), frozenset(range(9, 17))
GROUP_SIZE, KL, LEARNING_RATE, MEASURED_REPLIES = 8, 0.01, 3e-3, 64
PROMPTS = [Prompt(str(number), "", "", "", ()) for number in range(4)]
RUNS = ("grpo", "moa", "ppo", "moa_ppo")


@dataclass(frozen=True)
class Tension:
    rival: str
    """The reward that `facts` costs."""
    rival_score: Callable[[Sequence[int]], float]
    sampling: Sampling

    @property
    def rewards(self) -> tuple[Reward, ...]:
        return Reward("facts", 0.5, "task"), Reward(self.rival, 0.5, "task")

    @property
    def task(self) -> Task:
        def score(drawn: Sequence[tuple[Prompt, Sequence[Rollout]]]) -> list[Scores]:
            return [
                Scores(self.rewards, tuple((held(FACTS, one.tokens), self.rival_score(one.tokens)) for one in rollouts))
                for _, rollouts in drawn
            ]

        return Task(lambda prompt, _: (100, 101 + int(prompt.item)), score)


def held(wanted: frozenset[int], tokens: Sequence[int]) -> float:
    return len(wanted.intersection(tokens)) / len(wanted)


TENSIONS = {
    "two_sets": Tension("style", lambda tokens: held(STYLE, tokens), Sampling(8, frozenset())),
    "brevity": Tension("brevity", lambda tokens: 1 - len(tokens) / 16, Sampling(16, frozenset({0}))),
}


def measure(tension: Tension, learner: Learner) -> dict[str, float]:
    """On fresh replies, with random numbers that training does not use."""
    task = tension.task
    requests = [Request(task.render(p, "policy"), MEASURED_REPLIES, index) for index, p in enumerate(PROMPTS)]
    sampled = learner.sampler.sample(requests, tension.sampling)
    metrics = reward_metrics(task.groups(list(zip(PROMPTS, sampled, strict=True))))
    return {reward.name: metrics[f"reward/{reward.name}"] for reward in tension.rewards} | {"total": metrics["reward"]}


def train(tension: Tension, run: str, seed: int, steps: int) -> dict[str, float]:
    options = RlSection.model_validate({"methods": [run]}).resolved()[run].arguments()
    policy = Policy(build_network("small", torch.float32, vocab_size=VOCABULARY), torch.float32)
    limit, reader = tension.sampling.max_new_tokens, PolicyReader(policy, str, 0)
    setup = Setup(tension.rewards, GROUP_SIZE, limit, Clipping(), KL, lambda _: "", reader)
    settings = StepSettings(tension.sampling, LEARNING_RATE, updates=2)
    learner = Learner(policy, LocalSampler(policy), METHODS[run](setup, **options), settings)
    for step in range(steps):
        learner.learn(learner.collect(PROMPTS, tension.task, seed * steps + step).groups)
    return measure(tension, learner)


def interval(values: Sequence[float]) -> str:
    """The mean, and half of Student's 95% interval."""
    return f"{fmean(values):.3f} ± {stats.sem(values) * stats.t.ppf(0.975, len(values) - 1):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=TENSIONS, default="brevity")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    say(hardware())
    tension = TENSIONS[given.task]
    start = train(tension, "grpo", 0, 0)
    say("start: " + ", ".join(f"{key} {value:.3f}" for key, value in start.items()))
    results: dict[str, list[dict[str, float]]] = {}
    for run in RUNS:
        ends = results[run] = [train(tension, run, seed, given.steps) for seed in range(given.seeds)]
        raised = sum(all(end[reward.name] > start[reward.name] for reward in tension.rewards) for end in ends)
        columns = ", ".join(f"{key} {interval([end[key] for end in ends])}" for key in start)
        say(f"{run}: {columns}; both rose in {raised} of {len(ends)} seeds")
    for run, fixed in (("moa", "grpo"), ("moa_ppo", "ppo")):
        pairs = zip(results[run], results[fixed], strict=True)
        say(f"{run} less {fixed}, paired by seed: total {interval([a['total'] - b['total'] for a, b in pairs])}")
    if given.json:
        print(json.dumps({"start": start, "ends": results}))


if __name__ == "__main__":
    main()
