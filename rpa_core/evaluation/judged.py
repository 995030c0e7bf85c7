"""Replies rated by a judge, on any benchmark. The model's failures and the judge's stay apart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rpa_core.evaluation.matching import match_replies, score_row
from rpa_core.judges.judge import Case, Judge, Verdict
from rpa_core.judges.quoting import quote
from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt, Turn
from rpa_core.rows import ReplyRow, ScoreRow


@dataclass(frozen=True)
class Question:
    """A case, and the column that its verdict counts in."""

    metric: str
    case: Case
    factor: float = 1.0
    """A verdict times this is the score."""
    lacks: str = ""
    """What keeps the case from being put to a judge yet, which leaves it unscored."""


JudgePrompts = Callable[[Prompt, str], list[Question]]
"""What a benchmark asks about one reply."""


@dataclass(frozen=True)
class Judged:
    rows: list[ScoreRow]
    asked: list[tuple[Question, Verdict]]
    left_out: list[Question]
    """Those that the judge does not cover."""


def judge_replies(
    prompts: Iterable[Prompt],
    replies: Sequence[ReplyRow],
    examiner: JudgePrompts,
    judge: Judge,
    progress: Progress | None = None,
) -> Judged:
    """An empty reply gets the scale's lowest score without a call: left out, it would reward silence on hard items."""
    covered, left_out = [], []
    for prompt, reply in match_replies(prompts, replies):
        for question in examiner(prompt, reply.reply):
            if judge.covers(question.case):
                covered.append((question, reply))
            else:
                left_out.append(question)
    due = [question for question, reply in covered if reply.reply and not reply.failure and not question.lacks]
    verdicts = dict(zip(due, judge.rate([question.case for question in due], progress), strict=True))
    rows = [_row(question, reply, verdicts.get(question)) for question, reply in covered]
    return Judged(rows, list(verdicts.items()), left_out)


def transcript(turns: Iterable[Turn]) -> str:
    return "\n".join(quote(turn.text, turn.role) for turn in turns)


def _row(question: Question, reply: ReplyRow, verdict: Verdict | None) -> ScoreRow:
    case, factor = question.case, question.factor
    if not reply.reply:
        row = score_row(question.metric, case.prompt, reply, case.low * factor, "unparsed", "the reply is empty")
    elif verdict is None or verdict.score is None:
        why = verdict.reason if verdict else question.lacks
        row = score_row(question.metric, case.prompt, reply, None, "unscored", why)
    else:
        row = score_row(question.metric, case.prompt, reply, verdict.score * factor, "scored", verdict.reason)
    served_by = verdict.served_by if verdict else ""
    return replace(row, lowest=case.low * factor, highest=case.high * factor, served_by=served_by or None)
