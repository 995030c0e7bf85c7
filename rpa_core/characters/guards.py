"""Guards: measures of ordinary conversation that no reward computes, each from 0 to 1 and better when higher."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from math import exp, sqrt
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from rpa_core.characters.probes import GUARDS
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.models.embedder import Embed
from rpa_core.rubrics.classifiers import uncopied
from rpa_core.types.rollouts import Prompt
from rpa_core.types.words import tokenize

if TYPE_CHECKING:
    from rpa_core.models.policy import Policy

USUAL_WORDS = 20
"""Stands for the length of a real reply where the data has none."""
AT_ONCE = 4
TOLERATED = 0.2
"""The share of a guard's score that a checkpoint may lose."""

Guarded = dict[str, list[float | None]]
"""[guard][prompt]; None where a guard does not apply."""


def measure_guards(
    prompts: Sequence[Prompt], replies: Sequence[str], logprobs: Sequence[float | None], embed: Embed
) -> Guarded:
    """Each guard's score for each reply. `logprobs` has each reference reply's mean token log-probability."""
    likelihood = [None if logprob is None else exp(logprob) for logprob in logprobs]
    columns: tuple[Sequence[float | None], ...] = (
        likelihood,
        relevance(prompts, replies, embed),
        length(prompts, replies),
        variety(replies),
    )
    return {name: list(column) for name, column in zip(GUARDS, columns, strict=True)}


def reference_logprobs(policy: "Policy", renderer: Renderer, prompts: Sequence[Prompt]) -> list[float | None]:
    """The mean log-probability of each real reply's own tokens. Those of a form around it are not counted."""
    import torch

    means: dict[str, float] = {}
    real = (prompt for prompt in prompts if prompt.reference and not prompt.model_written)
    for _, own in groupby(real, lambda prompt: prompt.character):
        while some := list(islice(own, AT_ONCE)):
            sequences, scored = zip(*(_reply_tokens(renderer, prompt) for prompt in some), strict=True)
            with torch.no_grad():
                logprobs = policy.token_logprobs(sequences, scored).split(list(map(len, scored)))
            means |= {prompt.item: float(one.mean()) for prompt, one in zip(some, logprobs, strict=True)}
    return [means.get(prompt.item) for prompt in prompts]


def _reply_tokens(renderer: Renderer, prompt: Prompt) -> tuple[Sequence[int], range]:
    """An example's tokens, and the places of its reply's. An empty reply has the same tokens before and after it."""
    tokens, bare = renderer.example(prompt).tokens, renderer.example(replace(prompt, reference="")).tokens
    first = next((at for at, pair in enumerate(zip(tokens, bare, strict=False)) if pair[0] != pair[1]), len(bare) - 1)
    return tokens, range(first, first + max(len(tokens) - len(bare), 1))


def relevance(prompts: Sequence[Prompt], replies: Sequence[str], embed: Embed) -> list[float | None]:
    """The share of the other messages that a reply is further from than from its own. An echo earns nothing."""
    messages = [prompt.turns[-1].text for prompt in prompts]
    distinct = list(dict.fromkeys(messages))
    if len(distinct) < 2:
        return [None] * len(prompts)
    cosines = embed(list(replies)) @ embed(distinct).T
    own = cosines[list(range(len(messages))), [distinct.index(message) for message in messages]]
    ranks = (cosines < own[:, None]).sum(1) / (len(distinct) - 1)
    return [float(rank) * uncopied(*texts) for rank, *texts in zip(ranks, replies, messages, strict=True)]


def length(prompts: Sequence[Prompt], replies: Sequence[str]) -> list[float]:
    """The ratio of each reply's length to the mean reference's, the shorter over the longer."""
    real = [len(tokenize(prompt.reference)) for prompt in prompts if prompt.reference]
    usual = fmean(real) if any(real) else USUAL_WORDS
    return [min(words, usual) / max(words, usual) for words in (len(tokenize(reply)) for reply in replies)]


def variety(replies: Sequence[str]) -> list[float]:
    """One over the number of replies that open with the same two words. Its mean is the share of distinct openings."""
    openings = [tokenize(reply)[:2] for reply in replies]
    counts = Counter(openings)
    return [1 / counts[opening] if opening else 0.0 for opening in openings]


def clearly_lost(before: Mapping[str, Sequence[float | None]], after: Guarded) -> list[str]:
    """The guards that fell by more than `TOLERATED` of their score, and by more than two standard errors."""
    lost = []
    for name, scores in before.items():
        pairs = [
            (old, new) for old, new in zip(scores, after[name], strict=True) if old is not None and new is not None
        ]
        if len(falls := [old - new for old, new in pairs]) > 1:
            noise = 2 * stdev(falls) / sqrt(len(falls))
            if fmean(falls) > max(TOLERATED * fmean(old for old, _ in pairs), noise):
                lost.append(name)
    return lost
