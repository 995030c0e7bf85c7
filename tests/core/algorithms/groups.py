"""Methods, groups and traces with given rewards and log-probabilities."""

import torch

from rpa_core.algorithms.losses import Clipping
from rpa_core.algorithms.method import Setup, Trace
from rpa_core.algorithms.registry import METHODS
from rpa_core.config.methods import RlSection
from rpa_core.types.rollouts import Group, Prompt, Reward, Rollout, Scores, Segment

TASK, STYLE = Reward("task", 1.0, "task"), Reward("style", 1.0, "style")


class Blank:
    """A model whose states say nothing, and whose replies have no thought."""

    width = 4

    def embed(self, tokens):
        return torch.zeros(len(tokens), self.width)

    def states(self, prompt, replies):
        return torch.nn.utils.rnn.pad_sequence(replies, batch_first=True)

    def spans(self, tokens):
        return None


def method(name, rewards=(TASK, STYLE), kl=0.0, clipping=None, size=4, limit=10, model=None, **options):
    clipping, model = clipping or Clipping(), model or Blank()
    settings = RlSection(methods=[name]).resolved()[name]
    guidance = options.pop("guidance", settings.guidance)
    setup = Setup(rewards, size, limit, clipping, kl, lambda prompt: prompt.character, model, guidance)
    return METHODS[name](setup, **settings.arguments() | options)


def group(values, rewards=(TASK,), character="a", anchors=0, lengths=None, origins=None):
    rows = tuple(tuple(row) if isinstance(row, list | tuple) else (row,) for row in values)
    origins = origins or ["policy"] * (len(rows) - anchors) + ["anchor"] * anchors
    rollouts = tuple(
        Rollout((Segment((1,) * length),), (-1.0,) * length, origin)
        for origin, length in zip(origins, lengths or [1] * len(rows), strict=True)
    )
    return Group(Prompt("item", character, character, "", ()), (1,), rollouts, Scores(tuple(rewards), rows))


def trace(of, old, reference=None, mask=None):
    old = torch.tensor(old)
    mask = torch.ones_like(old, dtype=torch.bool) if mask is None else torch.tensor(mask, dtype=torch.bool)
    return Trace(of, mask, old, None if reference is None else torch.tensor(reference))


def advantages(of, *groups):
    return torch.cat([values.flatten() for values in of.advantages(groups)]).tolist()
