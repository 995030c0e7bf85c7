"""Replies and verdicts that were made elsewhere, read from JSON Lines, and the summary of their scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from rpa_core.data.readers.records import BadRecord, as_text, read_lines
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow, ScoreRow

SHOWN_IDS = 10
Value = TypeVar("Value")


def read_replies(path: Path, known: Collection[str], *, partial: bool = False) -> dict[str, str | None]:
    """Read replies by id. A null is a failed model call. With `partial`, some of the `known` ids may be missing."""
    return _read(path, "reply", _reply, known, partial)


def read_verdicts(path: Path, known: Collection[str], *, partial: bool = False) -> dict[str, float | None]:
    """Read verdicts by id. A null is a failed judge call."""
    return _read(path, "verdict", _verdict, known, partial)


def missing_ids(path: Path, known: Collection[str], found: Collection[str]) -> str | None:
    missing = [item for item in known if item not in found]
    return f"{path}: {_listed('missing', missing)}" if missing else None


@dataclass(frozen=True)
class Answered:
    """The prompts that a file answers, with its replies."""

    prompts: list[Prompt]
    replies: list[ReplyRow]
    warnings: list[str]


@dataclass(frozen=True)
class Column:
    """One metric's mean and counts."""

    score: float | None
    items: int
    """Those in the mean, unparsed ones included."""
    unparsed: int
    model_failed: int
    unscored: int
    judge: str | None


def read_answered(
    path: Path, columns: Sequence[str], prompts: Sequence[Prompt], known: Iterable[str], *, partial: bool
) -> Answered:
    """Match a file's replies to prompts, in whole columns unless `partial`. `known` has both languages' ids."""

    def column_of(prompt: Prompt) -> str | None:
        return prompt.column if prompt.column in columns else None

    texts = read_replies(path, dict.fromkeys(known), partial=True)
    answered = [prompt for prompt in prompts if prompt.item in texts]
    if not answered:
        raise UserError(f"{path}: no reply is to an item in this language")
    touched = set(map(column_of, answered))
    due = [prompt.item for prompt in prompts if column_of(prompt) in touched]
    if not partial and (missing := missing_ids(path, due, texts)):
        raise UserError(f"{missing}\nGive --partial to score the replies that are there.")
    warnings = [missing_ids(path, [prompt.item for prompt in prompts], texts)]
    if others := len(texts) - len(answered):
        warnings.append(f"{path}: {others} replies are to items in the other language, and are left out")
    return Answered(answered, [_row(prompt, texts[prompt.item]) for prompt in answered], list(filter(None, warnings)))


def summarise(columns: Sequence[str], rows: Iterable[ScoreRow]) -> dict[str, Column]:
    """Each metric's mean and counts, with the benchmark's own columns first."""
    by_metric: defaultdict[str, list[ScoreRow]] = defaultdict(list, {column: [] for column in columns})
    for row in rows:
        by_metric[row.metric].append(row)
    return {metric: _column(own) for metric, own in by_metric.items() if own}


def _read(
    path: Path, field: str, value_of: Callable[[Any], Value], known: Collection[str], partial: bool
) -> dict[str, Value]:
    values: dict[str, Value] = {}
    lines: defaultdict[str, list[int]] = defaultdict(list)
    for number, row in read_lines(path).items():
        try:
            if not isinstance(row, dict) or not {"id", field} <= row.keys():
                raise BadRecord(f'expected an object with "id" and "{field}"')
            item = as_text(row["id"], "id")
            values[item] = value_of(row[field])
        except BadRecord as error:
            raise UserError(f"{path}:{number}: {error}") from None
        lines[item].append(number)
    expected = set(known)
    wrong = {
        "unknown": [f"'{item}' (line {at[0]})" for item, at in lines.items() if item not in expected],
        "repeated": [f"'{item}' (lines {at[0]} and {at[1]})" for item, at in lines.items() if len(at) > 1],
        "missing": [] if partial else [item for item in known if item not in values],
    }
    problems = [f"{path}: {_listed(kind, items)}" for kind, items in wrong.items() if items]
    if wrong["unknown"] and known:
        problems.append(f"An id looks like '{next(iter(known))}'.")
    if problems:
        raise UserError("\n".join(problems))
    return values


def _listed(kind: str, items: Sequence[str]) -> str:
    more = f", and {len(items) - SHOWN_IDS} more" if len(items) > SHOWN_IDS else ""
    return f"{len(items)} {kind} id{'s' if len(items) > 1 else ''}: {', '.join(items[:SHOWN_IDS])}{more}"


def _reply(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return as_text(value, "reply")


def _verdict(value: Any) -> float | None:
    if value is None:
        return None
    try:
        number = float(as_text(value, "verdict"))
    except (BadRecord, ValueError):
        number = math.inf
    if math.isinf(number):
        raise BadRecord(f"verdict: expected a number or null, but found {value!r:.40}")
    # Python's own JSON writer spells a missing number NaN.
    return None if math.isnan(number) else number


def _row(prompt: Prompt, text: str | None) -> ReplyRow:
    return ReplyRow(
        item=prompt.item,
        character=prompt.character,
        name=prompt.name,
        language=prompt.language,
        query=prompt.turns[-1].text,
        gold_focus=None,
        reference=prompt.reference,
        text=text or "",
        reply=split_output(text or "").reply,
        tokens=0,
        finished=True,
        trimmed=False,
        failure="the file gives no reply" if text is None else None,
    )


def _column(rows: Sequence[ScoreRow]) -> Column:
    scores = [row.score for row in rows if row.score is not None]
    counts = Counter(row.status for row in rows)
    failures = (counts["unparsed"], counts["model_failed"], counts["unscored"])
    return Column(fmean(scores) if scores else None, len(scores), *failures, rows[0].judge)
