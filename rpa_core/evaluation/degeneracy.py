"""Length, repetition and copying: the signs of a reply that says nothing of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rpa_core.evaluation.matching import match_replies, score_row
from rpa_core.rollouts import Prompt
from rpa_core.rows import ReplyRow, ScoreRow
from rpa_core.rubrics.classifiers import COPIED_WORDS, uncopied, unrepeated
from rpa_core.words import tokenize

DEGENERACY_METRICS = ("words", "repetition", "copied")
MOSTLY = 0.5


def score_degeneracy(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[ScoreRow]:
    """They describe, and rank nothing: an empty reply would be the best at two of them."""
    rows = []
    for prompt, reply in match_replies(prompts, replies):
        words = len(tokenize(reply.reply))
        copied = _copied(prompt, reply.reply) if words >= COPIED_WORDS else 0.0
        for metric, score in zip(DEGENERACY_METRICS, (words, 1 - unrepeated(reply.reply), copied), strict=True):
            rows.append(replace(score_row(metric, prompt, reply, score, "scored"), better="neither"))
    return rows


def why_degenerate(prompt: Prompt, reply: str) -> str | None:
    """None for a reply that says something of its own. A metric that only finds faults gives any other its worst."""
    if len(words := tokenize(reply)) < 2:
        return "the reply is one word" if words else "the reply has no word"
    if 1 - unrepeated(reply) > MOSTLY:
        return "the reply mostly repeats itself"
    return "the reply is mostly copied from its prompt" if _copied(prompt, reply) > MOSTLY else None


def _copied(prompt: Prompt, reply: str) -> float:
    return 1 - uncopied(reply, "\n".join([prompt.profile, *(turn.text for turn in prompt.turns)]))
