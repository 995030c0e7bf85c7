"""A learner for any method on a tiny model, and a task that needs no text."""

import torch

from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import Sampling
from rpa_core.models.policy import Policy
from rpa_core.models.policy_reader import PolicyReader
from rpa_core.training.rl.collector import Task
from rpa_core.training.rl.step import Learner, StepSettings
from rpa_core.types.rollouts import Reward, Rollout, Scores, Segment
from tests.core.algorithms.groups import method
from tests.tiny import tiny_network, with_random_lora

LIMIT = 8
REWARDS = (Reward("liked", 1.0, "task"), Reward("best", 1.0, "style"))


class Halves(PolicyReader):
    """A random model writes no tags, so the first half of a reply counts as its thought."""

    def spans(self, tokens):
        half = len(tokens) // 2
        return (slice(0, half), slice(half, len(tokens))) if half else None


def alike(network, axes, count):
    """Tokens whose output vectors point one way, so that an adapter can make all of them likelier at once."""
    return network.get_output_embeddings().weight[:, axes].sum(1).topk(count).indices.tolist()


def make_learner(name, share_prompt=True, options=None, dtype=torch.float32, device="cpu", **changes):
    policy = Policy(with_random_lora(tiny_network().to(dtype)).to(device), dtype, share_prompt)
    settings = {"sampling": Sampling(LIMIT, frozenset(alike(policy.network, slice(0, 4), 30))), "learning_rate": 0.02}
    built = method(name, REWARDS, 0.01, size=8, limit=LIMIT, model=Halves(policy, str, 0), **options or {})
    return Learner(policy, LocalSampler(policy), built, StepSettings(**settings | changes))


def render(prompt, origin):
    return (1, 2, 3) if origin == "anchor" else tuple(prompt.profile.encode())


def task(values, guide=None):
    """`values` gives a reply's two rewards from its tokens."""

    def score(drawn):
        return [Scores(REWARDS, tuple(values(rollout.tokens) for rollout in rollouts)) for _, rollouts in drawn]

    return Task(render, score, lambda prompt: guide and Rollout((Segment(guide),), (0.0,) * len(guide), "teacher"))


def by_length(sign, guide=None):
    return task(lambda tokens: (sign * len(tokens) / LIMIT, 0.0), guide)


def by_liked_tokens(network):
    liked = alike(network, slice(4, 8), 60)
    return task(lambda tokens: tuple(sum(t in some for t in tokens) / len(tokens) for some in (liked, liked[:30])))
