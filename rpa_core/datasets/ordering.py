"""A seeded order of prompts in which every stretch holds each kind about equally often."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest

from rpa_core.rollouts import Prompt


def stable_seed(*parts: object) -> int:
    """A 63-bit number that depends only on `parts`, on any machine and in any process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1


def balanced_order(prompts: Iterable[Prompt], seed: int) -> list[Prompt]:
    """Each prompt once, taking turns among the benchmark columns (or the focus labels) while each lasts."""
    kinds: defaultdict[str, list[Prompt]] = defaultdict(list)
    for prompt in sorted(prompts, key=lambda prompt: stable_seed(seed, prompt.item)):
        kinds[prompt.column or ",".join(prompt.focus)].append(prompt)
    return [prompt for row in zip_longest(*kinds.values()) for prompt in row if prompt is not None]


def sampled(prompts: Iterable[Prompt], most: int | None) -> list[Prompt]:
    """A fixed, balanced sample. With no limit, all the prompts in their own order."""
    return balanced_order(prompts, 0)[:most] if most else list(prompts)
