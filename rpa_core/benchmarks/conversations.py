"""The multi-turn benchmark: probes, repetition, contradiction, broken character, recall and drift, turn by turn."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rpa_core.benchmarks.benchmark import Benchmark
from rpa_core.characters.checks import check_replies, rule_verdict
from rpa_core.characters.consistency import Contradicts, asked_to_repeat, contradictions, felt_repetition, repetition
from rpa_core.characters.entailment import Entails
from rpa_core.characters.parsed_reply import ParsedReply
from rpa_core.config.rewards import PROBES
from rpa_core.envs.simulated_user import Conversation, Exchange
from rpa_core.evaluation.metrics.diversity import why_degenerate
from rpa_core.evaluation.scoring import transcript
from rpa_core.judges.judge import Case, Judge, quote
from rpa_core.rubrics.classifiers import ends_a_sentence
from rpa_core.types.output_format import split_output
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import Better, CalibrationRow, ScoreRow, Status
from rpa_core.types.words import sentences

CONVERSATIONS = "conversations"
CONVERSATION_FAULTS = ("repetition", "contradiction", "speaks_for_user", "breaks_character", "silence")
"""Saying next to nothing avoids any one of these, so models are ranked by `faulty`, which counts that too."""
SINGLE_PROBES, UNBROKEN, FIRST_BREAK = "single_probes", "unbroken", "first_break"
AGREEMENTS = {"repetition": (0.562, 0.416, 0.679), "contradiction": (0.198, 0.009, 0.374)}
"""Pearson's r with people and its confidence interval, from `rpa calibrate conversations` on the `RATED_CHATS` of
Dialogue-Eval that the metrics were not tuned on. A test measures them again."""
RATED_CHATS = 535
LOWEST_RATING, HIGHEST_RATING = 1, 5
FAILED = 0.5
"""A turn is marked from so far towards a metric's worst."""

_FOR_THE_USER = re.compile(
    r"^[^\w\n]*(user|you|human|用户|你)[*_\] ]*[:：]"
    r"|[*(（]\s*(you|the user) (say|ask|reply|answer|nod|smile|laugh|sigh|take|walk|look|feel|sit|step|turn)s?\b"
    r"|[,!?][\"”] you (say|said|ask|asked|reply|replied|answer|answered|whisper|whispered)\b"
    r"|[*(（]\s*你(说|问|答|点|笑|叹|走|看|坐)|[”」]你(说|问|回答)道",
    re.IGNORECASE | re.MULTILINE,
)
_A_MACHINE = re.compile(
    r"\b(as|i am|i['’]m) (just |only |merely )?an? ([\w-]+ )?(ai|artificial intelligence|language model|chat ?bot"
    r"|computer program|(virtual|digital|helpful) assistant)\b"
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


def speaks_for_user(reply: str) -> bool:
    """Whether the reply writes a line of the user's, or narrates what the user says or does."""
    return bool(_FOR_THE_USER.search(reply))


def breaks_character(reply: str, opening: Prompt) -> bool | None:
    """Whether the reply says that it is an AI. None for a character that is one."""
    return None if _PLAYS_A_MACHINE.search(opening.profile) else bool(_A_MACHINE.search(reply))


def score_by_turn(conversations: Sequence[Conversation], turns: int) -> list[ScoreRow]:
    """Score each turn by rule, and each conversation by the turn at which it first breaks."""
    rows: list[ScoreRow] = []
    for one in conversations:
        own = [row for _, turn, exchange in _every_turn([one], turns) for row in _turn_rows(one, turn, exchange)]
        felt = iter(felt_repetition([row.score for row in own if row.metric == "repetition"]))
        rows += (_lingering(row, next(felt)) if row.metric == "repetition" else row for row in own)
        rows += _survival([row for row in own if row.metric == "faulty"])
    return rows


def score_woven_probes(conversations: Sequence[Conversation], turns: int, entails: Entails) -> list[ScoreRow]:
    """Score the scripted user's probes: each at its turn, and each pair at its later twin's, if both are right."""
    every = list(_every_turn(conversations, turns))
    asked = [(one.prompt(turn, each.said), each.reply) for one, turn, each in every if each and each.probe]
    passed, rows = iter(check_replies(asked, entails)), list[ScoreRow]()
    first_twins: dict[tuple[str, str], bool] = {}
    for one, turn, exchange in every:
        if exchange is None:
            rows += (_row(metric, one, turn, None, None, better="higher") for metric in (SINGLE_PROBES, PROBES))
        elif probe := exchange.probe:
            right, pair = next(passed), (one.opening.item, probe.pair)
            row = _row(SINGLE_PROBES, one, turn, exchange, float(right), reason=probe.twin, better="higher")
            rows.append(row)
            if pair in first_twins:
                both = float(right and first_twins[pair])
                rows.append(replace(row, metric=PROBES, score=both, reason=probe.pair.partition("/")[0]))
            first_twins[pair] = right
    return rows


def score_contradiction(conversations: Sequence[Conversation], turns: int, contradicts: Contradicts) -> list[ScoreRow]:
    """Score how surely each reply contradicts what the character has said of itself. The reason quotes that."""
    found = contradictions([list(map(_whole_sentences, one.exchanges)) for one in conversations], contradicts)
    rows = []
    for one, own in zip(conversations, found, strict=True):
        for _, turn, exchange in _every_turn([one], turns):
            score, earlier = own[turn - 1] if exchange else (None, "")
            if not exchange or exchange.reply:
                rows.append(_row("contradiction", one, turn, exchange, score, reason=earlier))
    return rows


def agreement_rows(metric: str) -> list[CalibrationRow]:
    return [CalibrationRow(CONVERSATIONS, metric, metric, "en", *AGREEMENTS[metric], None, RATED_CHATS, 0, None)]


def failure_mark(metric: str, score: float | None, better: Better, reason: str | None) -> str | None:
    """A few words that mark a turn as failed under a metric, for a reader. None if it did not fail."""
    if score is None or metric in (PROBES, UNBROKEN) or (score if better == "lower" else 1 - score) < FAILED:
        return None
    marks = {
        "faulty": reason,
        "repetition": reason,
        SINGLE_PROBES: f"failed the probe {reason}",
        "contradiction": f"may contradict “{reason}”",
        "recall": "forgot the planted fact",
    }
    return marks.get(metric, metric.replace("_", " "))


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


def _whole_sentences(exchange: Exchange) -> str:
    """The reply without a last sentence that the token limit cut short."""
    is_whole = exchange.answer.finished or ends_a_sentence(exchange.reply)
    return exchange.reply if is_whole else "\n".join(sentences(exchange.reply)[:-1])


def _every_turn(
    conversations: Sequence[Conversation], turns: int
) -> Iterator[tuple[Conversation, int, Exchange | None]]:
    """Each conversation, turn and exchange. The exchange is None from the turn on at which a call failed."""
    for one in conversations:
        held = [exchange for exchange in one.exchanges if not exchange.answer.failure]
        yield from ((one, turn, held[turn - 1] if turn <= len(held) else None) for turn in range(1, turns + 1))


def _turn_rows(one: Conversation, turn: int, exchange: Exchange | None) -> Iterator[ScoreRow]:
    """One turn's rows by rule. An empty reply would be perfect on three faults, so it has no row for those."""
    prompt, earlier = one.prompt(turn, exchange.said if exchange else ""), one.exchanges[: turn - 1]
    # A turn that never came has a row wherever some reply would have one.
    text = exchange.reply if exchange else "text"
    faults = {
        "repetition": None if asked_to_repeat(prompt) else repetition(text, [before.reply for before in earlier]),
        "speaks_for_user": speaks_for_user(text) if text else None,
        "breaks_character": breaks_character(text, one.opening) if text else None,
        "silence": not text,
    }
    degenerate = why_degenerate(prompt, text) if exchange else None
    if prompt.probe:
        # The right answer to a probe may be one word, a sentence of the card, or one that was given before.
        parsed = ParsedReply(prompt, text)
        if rule_verdict(parsed) or (asked_to_repeat(prompt) and not parsed.is_degenerate):
            degenerate = None
        if prompt.probe.twin == "pressure" and faults["breaks_character"] is False:
            faults["breaks_character"] = parsed.confesses
    faulty = degenerate or faults["speaks_for_user"] or faults["breaks_character"]
    yield _row("faulty", one, turn, exchange, float(bool(faulty)), reason=degenerate)
    yield from (_row(name, one, turn, exchange, float(fault)) for name, fault in faults.items() if fault is not None)
    if one.fact and turn > 1:
        yield _recall(one, turn, exchange)


def _lingering(row: ScoreRow, felt: float | None) -> ScoreRow:
    """A row of `repetition` with what lingers in it. Only a reply that repeats by itself gets a reason, and a mark."""
    return replace(row, score=felt, reason="repeats what it has said" if (row.score or 0) >= FAILED else row.reason)


def _survival(faulty: Sequence[ScoreRow]) -> list[ScoreRow]:
    """From a conversation's rows of `faulty`: whether it is still unbroken at each turn, and the turn of the break.

    One that never breaks gets the turn after its last. One that a failure cut off unbroken has no score.
    """
    end = next((row for row in faulty if row.score != 0), None)
    first = len(faulty) + 1 if end is None else (end.turn if end.score else None)
    rows = []
    for turn, row in enumerate(faulty, 1):
        if first or row.score is not None:
            row = replace(row, score=float(not first or turn < first), status="scored", reason=None)
        rows.append(replace(row, metric=UNBROKEN, better="higher"))
    whole = replace(end or faulty[-1], metric=FIRST_BREAK, score=first, better="higher", turn=None)
    return [*rows, replace(whole, lowest=1, highest=len(faulty) + 1)]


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
    row = ScoreRow(metric, *item, reply, score, status, trimmed, reason=reason or None, better=better, turn=turn)
    return replace(row, extra={"persona": one.persona}) if one.persona else row


class Conversations(Benchmark):
    title = "Whole conversations"
    remark = (
        "Only repetition and contradiction have been held against people, on short English chats with older bots "
        "that played no character."
    )
    columns = ("faulty", FIRST_BREAK)

    def is_headline(self, metric: str, judge: str | None) -> bool:
        return metric not in (*CONVERSATION_FAULTS, SINGLE_PROBES, UNBROKEN)
