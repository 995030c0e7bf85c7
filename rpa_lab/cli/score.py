"""`rpa score`: scoring replies that were made elsewhere."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

import typer

from rpa_assets.engine.sources.data import LabelFiles
from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.benchmark import Benchmark, JudgeMaterial
from rpa_core.benchmarks.registry import PUBLISHED
from rpa_core.config.evaluation import BERTSCORE
from rpa_core.data.source import in_language
from rpa_core.evaluation.imported_replies import Answered, Column, read_answered, summarise
from rpa_core.evaluation.scoring import judge_replies
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.rollouts import Language
from rpa_core.types.rows import ScoreRow
from rpa_lab.cli._options import JUDGE_HELP, JsonOption
from rpa_lab.cli._terminal import console, print_json, print_table, printable, progress_bar, table

app = typer.Typer()
_OPTIONS = {"judge": "judges", "templates": "templates", "export": "export", "bertscore": "bertscore"}
"""The command's options that apply to only some benchmarks, with their names in `Benchmark.options`."""


@app.command()
def score(
    benchmark: Annotated[
        str, typer.Argument(metavar="BENCHMARK", help="characterbench, socialbench, personagym or rolemrc.")
    ],
    data: Annotated[Path, typer.Option(metavar="PATH", help="The benchmark's files, or one of them.")],
    replies: Annotated[Path, typer.Option(metavar="FILE", help='JSON Lines of {"id", "reply"}.')],
    judge: Annotated[str | None, typer.Option("--judge", metavar="JUDGE", help=JUDGE_HELP)] = None,
    language: Annotated[
        Literal["en", "zh"] | None, typer.Option(help="By default English, and for SocialBench both.")
    ] = None,
    partial: Annotated[bool, typer.Option("--partial", help="Score the replies that are there.")] = False,
    templates: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="CharacterBench: judge by this checkout's templates.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="CharacterBench: write the replies for upstream's scripts.")
    ] = None,
    bertscore: Annotated[bool, typer.Option("--bertscore", help="RoleMRC: add BERTScore, by roberta-large.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Score replies that were made elsewhere."""
    score_file(Scoring(benchmark, data, replies, judge, language, partial, templates, export, bertscore), as_json)


@dataclass(frozen=True)
class Scoring:
    """The arguments of `rpa score`."""

    benchmark: str
    data: Path
    replies: Path
    judge: str | None
    language: Language | None
    partial: bool
    templates: Path | None
    export: Path | None
    bertscore: bool


def score_file(asked: Scoring, as_json: bool) -> None:
    benchmark = _check_options(asked)
    answered = _read(asked, benchmark)
    warnings, notes = list(answered.warnings), []
    if asked.export:
        texts = {reply.item: reply.reply for reply in answered.replies if not reply.failure}
        files = benchmark.export(asked.data, texts, asked.language or "en", asked.export)
        notes.append(f"Wrote {', '.join(file.name for file in files)} in {asked.export}")
    by_rules = benchmark.score_replies(answered.prompts, answered.replies)
    rows = by_rules.rows + (_bertscore(answered) if asked.bertscore else [])
    if asked.judge:
        rows += _judge(asked, asked.judge, answered, warnings, notes)
    elif benchmark.judged and not asked.export:
        warnings.append(f"{asked.benchmark}'s judged columns need --judge")
    columns = summarise(benchmark.columns, rows)
    average = _average(benchmark, columns)
    if as_json:
        shown = {metric: asdict(column) for metric, column in columns.items()}
        print_json(
            {"columns": shown, "average": average, "corpus": by_rules.corpus, "warnings": warnings, "notes": notes}
        )
    else:
        _print(columns, average, by_rules.corpus, notes, warnings)
    if unscored := sum(column.unscored for column in columns.values()):
        raise UserError(f"{unscored} verdicts are missing. The same command asks the judge for those alone.")


def _check_options(asked: Scoring) -> Benchmark:
    if (benchmark := PUBLISHED.get(asked.benchmark)) is None:
        raise UserError(f"There is no benchmark called '{asked.benchmark}'. {suggestion(asked.benchmark, PUBLISHED)}")
    for flag, option in _OPTIONS.items():
        if getattr(asked, flag) and option not in benchmark.options:
            names = (name for name, other in PUBLISHED.items() if option in other.options)
            raise UserError(f"--{flag} applies only to {', '.join(names)}")
    if asked.templates and not asked.judge:
        raise UserError("--templates needs --judge")
    return benchmark


def _read(asked: Scoring, benchmark: Benchmark) -> Answered:
    reading = benchmark.read(asked.data)
    rejected = [f"rejected {record.where}: {record.reason}" for record in reading.rejected]
    if not reading.prompts:
        raise UserError("\n".join([f"{asked.data}: no record could be read", *rejected[:3]]))
    items = [prompt.item for prompt in reading.prompts]
    # Where each item has one language, a file may answer both.
    both = asked.language is None and len(set(items)) == len(items)
    prompts = list(reading.prompts) if both else in_language(reading.prompts, asked.language or "en")
    answered = read_answered(asked.replies, benchmark.columns, prompts, items, partial=asked.partial)
    return replace(answered, warnings=[*rejected, *answered.warnings])


def _judge(asked: Scoring, given: str, answered: Answered, warnings: list[str], notes: list[str]) -> list[ScoreRow]:
    from rpa_lab.cli._options import find_judge, open_judge

    benchmark, language, chosen = PUBLISHED[asked.benchmark], asked.language or "en", find_judge(given)
    templates = asked.data if benchmark.templates_with_data else asked.templates
    judge_prompts = benchmark.judge_prompts(JudgeMaterial(language, asked.data, templates))
    if reason := chosen.refusal(benchmark, language, bool(asked.templates)):
        raise UserError(f"--judge: {reason}")
    chosen = chosen.fitted_on(LabelFiles(str(asked.data), None, asked.benchmark))
    with progress_bar("Judging") as progress:
        judge = open_judge(chosen, Workspace.from_environment(), progress)
        judged = judge_replies(answered.prompts, answered.replies, judge_prompts, judge, progress)
    warnings += judge.usage.warnings()
    if columns := ", ".join(dict.fromkeys(question.metric for question in judged.left_out)):
        warnings.append(f"{given} cannot rate {len(judged.left_out)} replies, of {columns}")
    notes.append(judge.usage.summary())
    notes.append("The judged figures are not calibrated here. `rpa calibrate` measures a judge on CharacterBench.")
    return [replace(row, judge=given) for row in judged.rows]


def _bertscore(answered: Answered) -> list[ScoreRow]:
    from rpa_assets.engine.sources.models import ModelSource
    from rpa_core.evaluation.metrics.bertscore import score_bertscore

    encoder = ModelSource(BERTSCORE.model, None, chat=False).resolve(Workspace.from_environment(), download=True)
    with progress_bar("BERTScore") as progress:
        return score_bertscore(answered.prompts, answered.replies, encoder.path, BERTSCORE.layer, progress)


def _average(benchmark: Benchmark, columns: dict[str, Column]) -> dict[str, Any] | None:
    """The mean of the means of the benchmark's own columns."""
    average = benchmark.averages[0]
    scores = [one.score for metric, one in columns.items() if metric in average.columns and one.score is not None]
    counts = {"columns": len(scores), "of": len(average.columns), "partial": len(scores) < len(average.columns)}
    return {"name": average.metric, "score": fmean(scores), **counts} if scores else None


def _print(
    columns: dict[str, Column],
    average: dict[str, Any] | None,
    corpus: dict[str, float],
    notes: list[str],
    warnings: list[str],
) -> None:
    output = console()
    rows = (
        [
            metric,
            "none" if column.score is None else f"{column.score:.4f}",
            *map(str, (column.items, column.unparsed, column.model_failed, column.unscored)),
        ]
        for metric, column in columns.items()
    )
    print_table(output, table(["Column", "Score", "Items", "Unparsed", "Model failed", "Judge failed"], rows))
    output.print()
    if average:
        extent = f" (partial: {average['columns']} of {average['of']} columns)" if average["partial"] else ""
        output.print(f"{average['name']}{extent}: {average['score']:.4f}", style="bold")
    for line in [*(f"{name}: {share:.4f}" for name, share in corpus.items()), *notes]:
        output.print(printable(line))
    for warning in warnings:
        output.print(printable(f"Warning: {warning}"), style="yellow")
