"""The baseline of the rewards: what one output earns if it is given for every item, without reading any."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from rpa_core.config.rewards import FORM_REWARDS
from rpa_core.datasets.ordering import balanced_order
from rpa_core.evaluation.rewards import reward_metrics
from rpa_core.form import BOX, END_BOX, FOCUS_LABELS, write_thought
from rpa_core.rewards.overlap import bleu
from rpa_core.rewards.vector import RewardVector
from rpa_core.rollouts import Prompt
from rpa_core.words import tokenize

SEARCHED_ITEMS = 48
LENGTHS = (1, 2, 4, 8, 16, 32)
STOCK_REPLY = "I see, and I will think about that."


@dataclass(frozen=True)
class ConstantOutput:
    text: str
    means: dict[str, float]
    """By metric, over all the items."""


def best_constant_output(prompts: Sequence[Prompt], vector: RewardVector, left_out: Set[str]) -> ConstantOutput:
    """The labels are the best of all. The attribute and the reply are the best of a few, tried on a sample."""
    sample, kept = balanced_order(prompts, 0)[:SEARCHED_ITEMS], vector.without(left_out)

    def means(text: str, items: Sequence[Prompt]) -> dict[str, float]:
        values: defaultdict[str, list[float]] = defaultdict(list)
        for scores in kept.score_groups([(prompt, [text]) for prompt in items]):
            for metric, value in reward_metrics(scores, vector, left_out).items():
                values[metric] += [] if value is None else [value]
        return {metric: fmean(own) for metric, own in values.items() if own}

    replies = [STOCK_REPLY, *_candidates(prompt.reference for prompt in prompts)]
    if any(reward.name in FORM_REWARDS for reward in kept.rewards):
        golds = [prompt.attribute for prompt in sample if prompt.attribute]
        attributes = _candidates(prompt.attribute for prompt in prompts)
        attribute = max(attributes, key=lambda text: sum(bleu(text, gold, 1) for gold in golds), default="x")
        thought = write_thought(best_labels(prompt.focus for prompt in prompts if prompt.focus), attribute)
        replies = [thought + BOX + reply + END_BOX for reply in replies]
    best = max(replies, key=lambda text: means(text, sample).get("reward", 0))
    return ConstantOutput(best, means(best, prompts))


def best_labels(gold_focus: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """The labels that earn the most when given for every item. The focus is an F1, so several may beat any one."""
    golds = Counter(map(frozenset, gold_focus))
    seen = [label for label in FOCUS_LABELS if any(label in gold for gold in golds)]

    def earned(labels: tuple[str, ...]) -> float:
        shares = (times * len(gold.intersection(labels)) / (len(gold) + len(labels)) for gold, times in golds.items())
        return round(sum(shares), 12)

    guesses = (labels for size in range(1, len(seen) + 1) for labels in combinations(seen, size))
    return max(guesses, key=earned, default=())


def _candidates(golds: Iterable[str | None]) -> list[str]:
    """The commonest gold text, and the golds' commonest words at several lengths."""
    texts = Counter(gold for gold in golds if gold)
    words = Counter(word for text in texts.elements() for word in dict.fromkeys(tokenize(text)))
    common = [" ".join(word for word, _ in words.most_common(length)) for length in LENGTHS]
    return [text for text in dict.fromkeys([*(text for text, _ in texts.most_common(1)), *common]) if text]
