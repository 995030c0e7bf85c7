"""`rpa calibrate`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from rpa_assets.cli.judge_argument import find_judge, open_judge
from rpa_assets.cli.terminal import console, print_json, print_table, printable, table
from rpa_assets.sources.data import LabelFiles
from rpa_assets.stages.calibration import LABELS
from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.datasets.characterbench import DIMENSIONS
from rpa_core.datasets.characterbench_labels import Labelled, read_labels
from rpa_core.errors import UserError
from rpa_core.evaluation.calibration import Agreement, agreements, judge_labelled, read_verdicts_on, sample
from rpa_core.rollouts import Language

SHOWN_RECORDS = 3


def calibrate_verdicts(data: Path, language: Language, file: Path, *, as_json: bool) -> None:
    records, warnings = _read(data, language)
    found = agreements(records, read_verdicts_on(records, file))
    if absent := _left_out(records, found):
        warnings.append(f"{file} has no verdict for {absent}")
    _print(found, warnings, [], as_json=as_json)


def calibrate_judge(data: Path, language: Language, given: str, max_items: int | None, *, as_json: bool) -> None:
    from rpa_assets.cli.progress_bar import progress_bar
    from rpa_assets.storage.workspace import Workspace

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
