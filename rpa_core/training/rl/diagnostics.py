"""Measurements for the CRPO paper's figures, which any method can take. They change nothing in training."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import torch

from rpa_core import ranks
from rpa_core.algorithms.crpo import identification_entropy
from rpa_core.inference.sampler import Request
from rpa_core.training.rl.collector import Task
from rpa_core.training.rl.step import Learner
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Group, Prompt, Rollout
from rpa_core.types.rows import PointRow, append_rows

PERPLEXITY = 30


@torch.no_grad()
def identification_metrics(learner: Learner, task: Task, groups: Sequence[Group], seed: int) -> dict[str, float]:
    """The identification entropy of Figure 3c, from an anchor for each group that is neither rewarded nor trained on.

    The anchors are sampled apart from the groups, whose numbers would otherwise change in their last bits.
    """
    if learner.method.origins().get("anchor"):
        return {}
    sampling = learner.settings.sampling
    requests = [
        Request(task.render(group.prompt, "anchor"), 1, stable_seed(seed, "anchor", index), "anchor")
        for index, group in enumerate(groups)
    ]

    def entropy(group: Group, anchor: Rollout) -> torch.Tensor:
        own = torch.tensor([fmean(rollout.logprobs) for rollout in group.rollouts if rollout.origin == "policy"])
        in_character = learner.policy.logprobs(group.prompt_tokens, [anchor.tokens], sampling.temperature)
        return identification_entropy(own, in_character.mean().cpu())

    anchors = [anchor for (anchor,) in learner.sample(requests, sampling)]
    entropies = ranks.each(entropy, groups, anchors)
    return {"identification_entropy": float(torch.cat(entropies).mean())}


@torch.no_grad()
def write_reply_points(learner: Learner, task: Task, train: Sequence[Prompt], count: int, folder: Path) -> None:
    """Write Figure 6: t-SNE of the mean last hidden state of `count` replies, to the same prompts for every method."""
    if not count:
        return
    from sklearn.manifold import TSNE

    prompts, setup = list(islice(cycle(train), count)), learner.method.setup
    requests = [Request(task.render(prompt, "policy"), 1, index) for index, prompt in enumerate(prompts)]

    def state(request: Request, reply: Rollout) -> torch.Tensor:
        return setup.model.states(request.prompt, [setup.model.embed(reply.tokens)])[0].float().mean(0).cpu()

    states = ranks.each(state, requests, [reply for (reply,) in learner.sample(requests, learner.settings.sampling)])
    if not ranks.is_first():
        return
    points = TSNE(perplexity=min(PERPLEXITY, (count - 1) / 3), random_state=0).fit_transform(
        torch.stack(states).numpy()
    )
    path = folder / "reply_points.jsonl"
    path.unlink(missing_ok=True)
    append_rows(
        path,
        (
            PointRow(prompt.item, prompt.character, setup.character_group(prompt), x, y)
            for prompt, (x, y) in zip(prompts, points.tolist(), strict=True)
        ),
    )
