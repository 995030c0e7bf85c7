"""Seeded, balanced orders and samples of prompts, and preference pairs among them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest

from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt


def balanced_order(prompts: Iterable[Prompt], seed: int) -> list[Prompt]:
    """Shuffle the prompts, then interleave them round-robin by benchmark column (or focus labels)."""
    kinds: defaultdict[str, list[Prompt]] = defaultdict(list)
    for prompt in sorted(prompts, key=lambda prompt: stable_seed(seed, prompt.item)):
        kinds[prompt.column or ",".join(prompt.focus)].append(prompt)
    return [prompt for row in zip_longest(*kinds.values()) for prompt in row if prompt is not None]


def sampled(prompts: Iterable[Prompt], most: int | None) -> list[Prompt]:
    """A fixed, balanced sample. With no limit, all the prompts in their own order."""
    return balanced_order(prompts, 0)[:most] if most else list(prompts)


@dataclass(frozen=True)
class Pair:
    """A preference pair: two copies of one item that differ only in their `thought` and `reference`."""

    chosen: Prompt
    rejected: Prompt


def preferences(prompts: Iterable[Prompt]) -> list[Pair]:
    """One preference pair for each reply that a user rejected."""
    return [Pair(prompt, replace(prompt, reference=reply)) for prompt in prompts for reply in prompt.passed_over]
