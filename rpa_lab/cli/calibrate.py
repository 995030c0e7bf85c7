"""`rpa calibrate`: measuring a judge against people's labels."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from rpa_assets.engine.sources.data import LabelFiles
from rpa_assets.stages.evaluate.calibration import LABELS
from rpa_core.benchmarks.characterbench.calibration import (
    Agreement,
    agreements,
    judge_labelled,
    read_verdicts_on,
    sample,
)
from rpa_core.benchmarks.characterbench.reader import DIMENSIONS, Labelled, read_labels
from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Language
from rpa_lab.cli._options import JUDGE_HELP, JsonOption, find_judge, open_judge
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table

app = typer.Typer()
SHOWN_RECORDS = 3


@app.command()
def calibrate(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="characterbench.")],
    data: Annotated[Path, typer.Option(metavar="PATH", help="The benchmark's files, or one of them.")],
    language: Annotated[Literal["en", "zh"], typer.Option(help="The language of the replies.")] = "en",
    judge: Annotated[str | None, typer.Option("--judge", metavar="JUDGE", help=JUDGE_HELP)] = None,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help='JSON Lines of {"id", "verdict"}, in place of a judge.')
    ] = None,
    max_items: Annotated[
        int | None, typer.Option(min=10, metavar="N", help="Ask the judge about N records of each dimension.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a judge against people's labels, for each dimension."""
    from rpa_core.benchmarks.registry import reported

    if not reported(benchmark).labelled:
        raise UserError(f"Only characterbench has human labels to calibrate against, and '{benchmark}' is not it.")
    if judge is not None and verdicts is None:
        calibrate_judge(data, language, judge, max_items, as_json=as_json)
    elif verdicts is not None and judge is None:
        if max_items:
            raise UserError("--max-items applies only to --judge")
        calibrate_verdicts(data, language, verdicts, as_json=as_json)
    else:
        raise UserError("Give either --judge or --verdicts.")


def calibrate_verdicts(data: Path, language: Language, file: Path, *, as_json: bool) -> None:
    records, warnings = _read(data, language)
    found = agreements(records, read_verdicts_on(records, file))
    if absent := _left_out(records, found):
        warnings.append(f"{file} has no verdict for {absent}")
    _print(found, warnings, [], as_json=as_json)


def calibrate_judge(data: Path, language: Language, given: str, max_items: int | None, *, as_json: bool) -> None:
    from rpa_assets.storage.workspace import Workspace
    from rpa_lab.cli._terminal import progress_bar

    records, warnings = _read(data, language)
    chosen = find_judge(given)
    if reason := chosen.refusal(BENCHMARKS[LABELS.name], language):
        raise UserError(f"--judge: {reason}")
    chosen = chosen.fitted_on(LabelFiles(str(data), None, LABELS.name))
    with progress_bar("Judging") as progress:
        judge = open_judge(chosen, Workspace.from_environment(), progress)
        found = agreements(records, judge_labelled(judge, sample(records, max_items), progress))
    if absent := _left_out(records, found):
        warnings.append(f"The judge cannot rate {absent}")
    notes = [judge.usage.summary()]
    if chosen.inputs():
        notes.append("Cross-validated: each reply was rated by a fit that never saw its character.")
    _print(found, [*warnings, *judge.usage.warnings()], notes, as_json=as_json)
    if unscored := sum(agreement.unscored for agreement in found.values()):
        raise UserError(f"{unscored} verdicts are missing. The same command asks the judge for those alone.")


def _read(data: Path, language: Language) -> tuple[list[Labelled], list[str]]:
    records, rejected = read_labels(data, language)
    reasons = [f"{record.where}: {record.reason}" for record in rejected[:SHOWN_RECORDS]]
    if not records:
        raise UserError("\n".join([f"{data}: no record has a labelled reply in {language}", *reasons]))
    return records, [f"{len(rejected)} records are left out, among them {'; '.join(reasons)}"] if rejected else []


def _left_out(records: Sequence[Labelled], found: Mapping[str, Agreement]) -> str:
    return ", ".join(sorted({record.dimension for record in records} - found.keys()))


def _print(found: Mapping[str, Agreement], warnings: list[str], notes: list[str], *, as_json: bool) -> None:
    if as_json:
        dimensions = {dimension: asdict(agreement) for dimension, agreement in found.items()}
        print_json({"dimensions": dimensions, "warnings": warnings, "notes": notes})
        return
    output = console()
    headings = ["Dimension", "Column", "Pearson r", "95% interval", "Score", "People's score", "Items", "Unscored"]
    print_table(output, table(headings, map(_cells, found, found.values())))
    output.print()
    if any(agreement.pearson is None for agreement in found.values()):
        output.print("There is no r where the verdicts or the labels do not vary, or too few were scored.")
    for note in notes:
        output.print(printable(note))
    for warning in warnings:
        output.print(printable(f"Warning: {warning}"), style="yellow")


def _cells(dimension: str, agreement: Agreement) -> list[str]:
    def shown(figure: float | None) -> str:
        return "none" if figure is None else f"{figure:.3f}"

    interval = "" if agreement.pearson is None else f"{agreement.low:.2f} to {agreement.high:.2f}"
    figures = [shown(agreement.pearson), interval, shown(agreement.score), shown(agreement.label_score)]
    return [dimension, DIMENSIONS[dimension].column, *figures, str(agreement.items), str(agreement.unscored)]
