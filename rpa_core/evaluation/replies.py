"""A model's answers as rows, and what is worth saying about them."""

from collections import Counter
from collections.abc import Sequence

from rpa_core.form import split_output
from rpa_core.inference.chat import Completion, Facts
from rpa_core.rollouts import Prompt
from rpa_core.rows import ReplyRow

SHOWN_CAUSES = 3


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
    )


def reply_facts(rows: Sequence[ReplyRow]) -> Facts:
    """Failures count as `unscored`, which has the next run ask for them again."""
    served = {"served_by": ", ".join(models)} if (models := _served(rows)) else {}
    counts = {"items": len({row.item for row in rows}), "unfinished": sum(not row.finished for row in rows)}
    return {**counts, "unscored": sum(bool(row.failure) for row in rows), **served}


def reply_warnings(rows: Sequence[ReplyRow], max_new_tokens: int) -> list[str]:
    warnings = []
    if failures := Counter(row.failure for row in rows if row.failure):
        causes = "; ".join(f"{count} × {cause}" for cause, count in failures.most_common(SHOWN_CAUSES))
        warnings.append(f"{failures.total()} of {len(rows)} replies are missing ({causes}). The next run asks again.")
    if (unfinished := sum(not row.finished for row in rows)) > len(rows) / 10:
        warnings.append(f"{unfinished} of {len(rows)} replies were cut off at max_new_tokens ({max_new_tokens}).")
    if len(models := _served(rows)) > 1:
        warnings.append(f"The server answered as several models: {', '.join(models)}.")
    return warnings


def _served(rows: Sequence[ReplyRow]) -> list[str]:
    return sorted({row.served_by for row in rows if row.served_by})
