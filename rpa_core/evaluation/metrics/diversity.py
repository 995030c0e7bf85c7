"""Degenerate replies: length, repetition, copying, distinct-n (Li et al., 2016) and self-BLEU (Zhu et al., 2018)."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rpa_core.evaluation.scoring import match_replies, score_row
from rpa_core.rubrics.classifiers import COPIED_WORDS, uncopied, unrepeated
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow, ScoreRow, Status
from rpa_core.types.words import ngrams, tokenize

DEGENERACY_METRICS = ("words", "repetition", "copied")
MOSTLY = 0.5
Words = Sequence[str]
DISTINCT_ORDERS = (1, 2)
BLEU_ORDER = 4
SMOOTHING = 0.1
"""What stands for a count of no matches, as in Texygen's self-BLEU."""


def score_degeneracy(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[ScoreRow]:
    """Score length, repetition and copying. They rank nothing: an empty reply would be the best at two of them."""
    rows = []
    for prompt, reply in match_replies(prompts, replies):
        words = len(tokenize(reply.reply))
        copied = _copied(prompt, reply.reply) if words >= COPIED_WORDS else 0.0
        for metric, score in zip(DEGENERACY_METRICS, (words, 1 - unrepeated(reply.reply), copied), strict=True):
            rows.append(replace(score_row(metric, prompt, reply, score, "scored"), better="neither"))
    return rows


def why_degenerate(prompt: Prompt, reply: str) -> str | None:
    """Why a reply is degenerate, or None. A metric that only finds faults gives a degenerate one its worst score."""
    if len(words := tokenize(reply)) < 2:
        return "the reply is one word" if words else "the reply has no word"
    if 1 - unrepeated(reply) > MOSTLY:
        return "the reply mostly repeats itself"
    return "the reply is mostly copied from its prompt" if _copied(prompt, reply) > MOSTLY else None


def score_diversity(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[ScoreRow]:
    """Distinct-n within each reply, and its BLEU against all the others.

    Distinct-n ranks nothing, since the shortest reply has the most. A degenerate reply adds no diversity, however
    unlike the others it is, so its self-BLEU is 1.
    """
    pairs = match_replies(prompts, replies)
    texts = [tokenize(reply.reply) for _, reply in pairs]
    rows = []
    for order in DISTINCT_ORDERS:
        for (prompt, reply), words in zip(pairs, texts, strict=True):
            if (share := distinct([words], order)) is not None or reply.failure:
                rows.append(replace(score_row(f"distinct-{order}", prompt, reply, share, "scored"), better="neither"))
    for (prompt, reply), score in zip(pairs, self_bleu(texts), strict=True):
        if (why := why_degenerate(prompt, reply.reply)) or score is not None:
            status: Status = "scored" if reply.reply else "unparsed"
            row = score_row("self-BLEU", prompt, reply, 1.0 if why else score, status, why or "")
            rows.append(replace(row, better="lower"))
    return rows


def corpus_distinct(replies: Iterable[ReplyRow]) -> dict[str, float]:
    """Distinct-n of all the replies together. It is no mean over items, and falls as items are added."""
    texts = [tokenize(reply.reply) for reply in replies]
    shares = {f"corpus_distinct_{order}": distinct(texts, order) for order in DISTINCT_ORDERS}
    return {name: share for name, share in shares.items() if share is not None}


def distinct(texts: Iterable[Words], order: int) -> float | None:
    """The number of different n-grams over the number of n-grams."""
    grams = [gram for words in texts for gram in ngrams(words, order)]
    return len(set(grams)) / len(grams) if grams else None


def self_bleu(texts: Sequence[Words]) -> list[float | None]:
    """Each text's BLEU with all the others as references, in time that grows with their number and not its square."""
    lengths = Counter(len(words) for words in texts if words)
    if lengths.total() < 2:
        return [None] * len(texts)
    matches = zip(*(_matches(texts, order) for order in range(1, BLEU_ORDER + 1)), strict=True)
    return [_bleu(len(words), found, lengths) if words else None for words, found in zip(texts, matches, strict=True)]


def _copied(prompt: Prompt, reply: str) -> float:
    return 1 - uncopied(reply, "\n".join([prompt.profile, *(turn.text for turn in prompt.turns)]))


def _matches(texts: Sequence[Words], order: int) -> list[int]:
    """Each text's clipped n-gram matches with the others. The second largest count of an n-gram is the clip for all."""
    counted = [Counter(ngrams(words, order)) for words in texts]
    largest: defaultdict[tuple[str, ...], list[int]] = defaultdict(lambda: [0, 0])
    for counts in counted:
        for gram, count in counts.items():
            largest[gram] = sorted([*largest[gram], count])[1:]
    return [sum(min(count, largest[gram][0]) for gram, count in counts.items()) for counts in counted]


def _bleu(length: int, matches: Sequence[int], lengths: Counter[int]) -> float:
    """BLEU from match counts. A text of under four words uses the n-grams that it has, so a copy always scores 1."""
    if not matches[0]:
        return 0.0
    others = (other for other, count in lengths.items() if count > (other == length))
    closest = min(others, key=lambda other: (abs(other - length), other))
    precisions = [(found or SMOOTHING) / (length - shorter) for shorter, found in enumerate(matches[:length])]
    return math.exp(min(1 - closest / length, 0) + sum(map(math.log, precisions)) / len(precisions))
