"""Replies that were made elsewhere, as rows that the scorers take, and the columns that come of their scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from rpa_core.benchmarks.benchmark import Benchmark
from rpa_core.datasets.answers import missing_ids, read_replies
from rpa_core.errors import UserError
from rpa_core.form import split_output
from rpa_core.rollouts import Prompt
from rpa_core.rows import ReplyRow, ScoreRow


@dataclass(frozen=True)
class Answered:
    prompts: list[Prompt]
    replies: list[ReplyRow]
    warnings: list[str]


@dataclass(frozen=True)
class Column:
    score: float | None
    items: int
    """Those in the mean, unparsed ones included."""
    unparsed: int
    model_failed: int
    unscored: int
    judge: str | None


def read_answered(
    path: Path, benchmark: Benchmark, prompts: Sequence[Prompt], known: Iterable[str], *, partial: bool
) -> Answered:
    """A column that the file touches must be whole, unless `partial`. `known` has the other language's ids too."""

    def column_of(prompt: Prompt) -> str | None:
        return prompt.column if prompt.column in benchmark.columns else None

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


def summarise(benchmark: Benchmark, rows: Iterable[ScoreRow]) -> dict[str, Column]:
    """Each metric's mean and counts, with the benchmark's own columns first."""
    by_metric: defaultdict[str, list[ScoreRow]] = defaultdict(list, {column: [] for column in benchmark.columns})
    for row in rows:
        by_metric[row.metric].append(row)
    return {metric: _column(own) for metric, own in by_metric.items() if own}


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
