"""From completions to rows of replies, and from those to rows of scores, by any scorer or by a judge."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from string import Formatter

from rpa_core.inference.chat import Completion, Facts
from rpa_core.judges.judge import Case, Judge, quote
from rpa_core.types.errors import UserError, commonest_causes, suggestion
from rpa_core.types.output_format import split_output
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt, Turn, Verdict
from rpa_core.types.rows import ReplyRow, ScoreRow, Status


def match_replies(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[tuple[Prompt, ReplyRow]]:
    """Pair each prompt with its one reply, in order. Raises on any mismatch, which would quietly shift a mean."""
    ordered = list(prompts)
    asked, answered = Counter(prompt.item for prompt in ordered), Counter(reply.item for reply in replies)
    mismatches = {
        "items listed twice": [item for item, count in asked.items() if count > 1],
        "items with several replies": [item for item, count in answered.items() if count > 1],
        "replies to unknown items": [item for item in answered if item not in asked],
        "items without a reply": [item for item in asked if item not in answered],
    }
    if found := [f"{kind}: {len(items)}, such as {items[0]}" for kind, items in mismatches.items() if items]:
        raise UserError(f"the replies do not match the items ({'; '.join(found)})")
    by_item = {reply.item: reply for reply in replies}
    return [(prompt, by_item[prompt.item]) for prompt in ordered]


def score_row(
    metric: str, prompt: Prompt, reply: ReplyRow, score: float | None, status: Status, reason: str = ""
) -> ScoreRow:
    """Build a `ScoreRow`. If the model's call failed it has no score, whatever a scorer made of the empty text."""
    if reply.failure:
        score, status, reason = None, "model_failed", reply.failure
    item = (prompt.item, prompt.character, prompt.language)
    row = ScoreRow(metric, *item, reply.reply, score, status, reply.trimmed)
    return replace(row, reason=reason or None, dialogue=prompt.dialogue or None, extra=dict(prompt.extra) or None)


def reply_row(prompt: Prompt, answer: Completion) -> ReplyRow:
    return ReplyRow(
        item=prompt.item,
        character=prompt.character,
        name=prompt.name,
        language=prompt.language,
        query="\n\n".join([turn.text for turn in prompt.turns[-1:]] + [prompt.question or ""]).strip(),
        gold_focus=",".join(prompt.focus) or None,
        reference=prompt.reference,
        text=answer.text,
        reply=split_output(answer.text).reply,
        tokens=answer.tokens,
        finished=answer.finished,
        trimmed=answer.trimmed,
        failure=answer.failure,
        served_by=answer.served_by,
        extra=dict(prompt.extra) or None,
    )


def reply_facts(rows: Sequence[ReplyRow]) -> Facts:
    """Counts of replies for the manifest. Failures count as `unscored`, which has the next run ask for them again."""
    served = {"served_by": ", ".join(models)} if (models := _served(rows)) else {}
    counts = {"items": len({row.item for row in rows}), "unfinished": sum(not row.finished for row in rows)}
    return {**counts, "unscored": sum(bool(row.failure) for row in rows), **served}


def reply_warnings(rows: Sequence[ReplyRow], max_new_tokens: int) -> list[str]:
    warnings = []
    if failures := Counter(row.failure for row in rows if row.failure):
        causes = commonest_causes(failures)
        warnings.append(f"{failures.total()} of {len(rows)} replies are missing ({causes}). The next run asks again.")
    if (unfinished := sum(not row.finished for row in rows)) > len(rows) / 10:
        warnings.append(f"{unfinished} of {len(rows)} replies were cut off at max_new_tokens ({max_new_tokens}).")
    if len(models := _served(rows)) > 1:
        warnings.append(f"The server answered as several models: {', '.join(models)}.")
    return warnings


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
    """A judge's score rows for some replies, with its verdicts."""

    rows: list[ScoreRow]
    asked: list[tuple[Question, Verdict]]
    left_out: list[Question]
    """Those that the judge does not cover."""


def judge_replies(
    prompts: Iterable[Prompt],
    replies: Sequence[ReplyRow],
    judge_prompts: JudgePrompts,
    judge: Judge,
    progress: Progress | None = None,
) -> Judged:
    """Score replies with a judge. An empty one gets the lowest score unasked, or silence on hard items would pay."""
    covered, left_out = [], []
    for prompt, reply in match_replies(prompts, replies):
        for question in judge_prompts(prompt, reply.reply):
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


def check_template(template: str, where: str, known: Sequence[str], reply: str) -> str:
    """Validate a judge template's placeholders. `reply` is the one that it must have."""
    try:
        fields = [field for _, field, _, _ in Formatter().parse(template) if field is not None]
        if unknown := [field for field in fields if field not in known]:
            raise UserError(f"{where}: unknown placeholder {{{unknown[0]}}}. {suggestion(unknown[0], known)}")
        template.format(**dict.fromkeys(known, ""))
    except (ValueError, KeyError, IndexError) as error:
        raise UserError(f"{where}: {error}. Write a brace that is no placeholder twice") from None
    if reply not in fields:
        raise UserError(f"{where}: there is no {{{reply}}} in it, so a judge would never see the reply")
    return template


def _served(rows: Sequence[ReplyRow]) -> list[str]:
    return sorted({row.served_by for row in rows if row.served_by})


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
