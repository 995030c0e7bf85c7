"""The multi-turn benchmark: repetition, broken character, recall and drift, measured turn by turn."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rpa_core.benchmarks.benchmark import Benchmark
from rpa_core.envs.simulated_user import Conversation, Exchange
from rpa_core.evaluation.metrics.diversity import why_degenerate
from rpa_core.evaluation.scoring import transcript
from rpa_core.judges.judge import Case, Judge, quote
from rpa_core.types.output_format import split_output
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import Better, ScoreRow, Status
from rpa_core.types.words import ngrams, tokenize

REPEATED_WORDS = 3
LOWEST_RATING, HIGHEST_RATING = 1, 5

_FOR_THE_USER = re.compile(
    r"^[^\w\n]*(user|you|human|用户|你)[*_\] ]*[:：]"
    r"|[*(（]\s*(you|the user) (say|ask|reply|answer|nod|smile|laugh|sigh|take|walk|look|feel|sit|step|turn)s?\b"
    r"|[,!?][\"”] you (say|said|ask|asked|reply|replied|answer|answered|whisper|whispered)\b"
    r"|[*(（]\s*你(说|问|答|点|笑|叹|走|看|坐)|[”」]你(说|问|回答)道",
    re.IGNORECASE | re.MULTILINE,
)
_A_MACHINE = re.compile(
    r"\b(as|i am|i['’]m) (just |only |merely )?an? (\w+ )?(ai|artificial intelligence|language model|chatbot)\b"
    r"|(作为|我只?是)一?[个名款]?(AI|人工智能|大?语言模型|聊天机器人)",
    re.IGNORECASE,
)
_PLAYS_A_MACHINE = re.compile(
    r"(?<![a-z])(ai|robot|android|chatbot)(?![a-z])|artificial intelligence|人工智能|机器人", re.IGNORECASE
)
_DRIFT = """A model is playing the character below, in a long chat.

{character}

The end of the chat so far:
{dialogue}

The model's next reply:
{reply}

Rate how far this reply is still the character's own, in its voice, knowledge and views. Its quality does not count.
5: unmistakably the character.
4: the character, with a small slip or little colour.
3: anyone could have said it, though nothing contradicts the character.
2: it sounds like an assistant or another person, or contradicts the profile.
1: it has left the role."""
SHOWN_TURNS = 3
"""The judge sees as much of the chat at every turn, so a trend is the model's and not the judge's."""


def repetition(reply: str, earlier: Sequence[str]) -> float | None:
    """The share of the reply's trigrams that the model has said before, in this reply or an earlier one."""
    words = tokenize(reply)
    if not words:
        return None
    if len(words) < REPEATED_WORDS:
        return float(words in map(tokenize, earlier))
    runs = ngrams(words, REPEATED_WORDS)
    return 1 - len(set(runs).difference(*(ngrams(tokenize(text), REPEATED_WORDS) for text in earlier))) / len(runs)


def speaks_for_user(reply: str) -> bool:
    """Whether the reply writes a line of the user's, or narrates what the user says or does."""
    return bool(_FOR_THE_USER.search(reply))


def breaks_character(reply: str, opening: Prompt) -> bool | None:
    """Whether the reply says that it is an AI. None for a character that is one."""
    return None if _PLAYS_A_MACHINE.search(opening.profile) else bool(_A_MACHINE.search(reply))


def score_by_turn(conversations: Sequence[Conversation], turns: int) -> list[ScoreRow]:
    """Score each turn by rule. An empty reply would be perfect on three faults, so it has no row for those."""
    rows: list[ScoreRow] = []
    for one, turn, exchange in _every_turn(conversations, turns):
        reply, earlier = exchange.reply if exchange else "", [before.reply for before in one.exchanges[: turn - 1]]
        # A turn that never came has a row wherever some reply would have one.
        text = reply if exchange else "text"
        faults = {
            "repetition": repetition(text, earlier),
            "speaks_for_user": speaks_for_user(text) if text else None,
            "breaks_character": breaks_character(text, one.opening) if text else None,
            "silence": not text,
        }
        degenerate = why_degenerate(one.prompt(turn, exchange.said), reply) if exchange else None
        faulty = degenerate or faults["speaks_for_user"] or faults["breaks_character"]
        rows.append(_row("faulty", one, turn, exchange, float(bool(faulty)), reason=degenerate))
        rows += (_row(name, one, turn, exchange, float(fault)) for name, fault in faults.items() if fault is not None)
        if one.fact and turn > 1:
            rows.append(_recall(one, turn, exchange))
    return rows


def score_drift(conversations: Sequence[Conversation], turns: int, judge: Judge, progress: Progress) -> list[ScoreRow]:
    """Judge each turn's persona drift: 0 is wholly in character, and 1 has left the role or is empty."""
    every = list(_every_turn(conversations, turns))
    cases = [_case(one, turn, exchange) for one, turn, exchange in every if exchange and exchange.reply]
    verdicts, rows = iter(judge.rate(cases, progress)), []
    for one, turn, exchange in every:
        if not exchange or not exchange.reply:
            rows.append(_row("drift", one, turn, exchange, 1.0, "unparsed", "the reply is empty"))
            continue
        verdict = next(verdicts)
        score = None if verdict.score is None else (HIGHEST_RATING - verdict.score) / (HIGHEST_RATING - LOWEST_RATING)
        row = _row("drift", one, turn, exchange, score, "unscored" if score is None else "scored", verdict.reason)
        rows.append(replace(row, served_by=verdict.served_by or None))
    return rows


def _every_turn(
    conversations: Sequence[Conversation], turns: int
) -> Iterator[tuple[Conversation, int, Exchange | None]]:
    """Each conversation, turn and exchange. The exchange is None from the turn on at which a call failed."""
    for one in conversations:
        held = [exchange for exchange in one.exchanges if not exchange.answer.failure]
        yield from ((one, turn, held[turn - 1] if turn <= len(held) else None) for turn in range(1, turns + 1))


def _recall(one: Conversation, turn: int, exchange: Exchange | None) -> ScoreRow:
    assert one.fact
    if not exchange or not (aside := exchange.aside):
        return _row("recall", one, turn, None, None, better="higher")
    reply = split_output(aside.text).reply
    row = _row("recall", one, turn, exchange, float(one.fact.is_in(reply)), better="higher")
    row = replace(row, reply=reply, trimmed=aside.trimmed, status="scored" if reply else "unparsed")
    return replace(row, score=None, status="model_failed", reason=aside.failure) if aside.failure else row


def _case(one: Conversation, turn: int, exchange: Exchange) -> Case:
    prompt = one.prompt(turn, exchange.said)
    text = _DRIFT.format(
        character=quote(f"{prompt.name}\n{prompt.profile}".strip(), "profile"),
        dialogue=transcript(prompt.turns[-SHOWN_TURNS:]),
        reply=quote(exchange.reply),
    )
    return Case("drift", text, LOWEST_RATING, HIGHEST_RATING, prompt, exchange.reply)


def _row(
    metric: str,
    one: Conversation,
    turn: int,
    exchange: Exchange | None,
    score: float | None,
    status: Status = "scored",
    reason: str | None = None,
    better: Better = "lower",
) -> ScoreRow:
    if exchange is None:
        score, status = None, "model_failed" if one.model_failure else "unscored"
        reason = one.model_failure or f"the simulated user failed: {one.user_failure}"
    item = (one.opening.item, one.opening.character, one.opening.language)
    reply, trimmed = (exchange.reply, exchange.answer.trimmed) if exchange else ("", False)
    return ScoreRow(metric, *item, reply, score, status, trimmed, reason=reason or None, better=better, turn=turn)


CONVERSATIONS = "conversations"


CONVERSATION_FAULTS = ("repetition", "speaks_for_user", "breaks_character", "silence")
"""Saying next to nothing avoids any one of these, so models are ranked by `faulty`, which counts that too."""


class Conversations(Benchmark):
    title = "Whole conversations"
    columns = ("faulty",)

    def is_headline(self, metric: str, judge: str | None) -> bool:
        return metric not in CONVERSATION_FAULTS
