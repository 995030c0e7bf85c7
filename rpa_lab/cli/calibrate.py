"""`rpa calibrate`: measuring a judge, or the metrics of conversations, against people's labels."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.table import Table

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
from rpa_core.benchmarks.conversations import CONVERSATIONS
from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Language
from rpa_lab.cli._options import JUDGE_HELP, JsonOption, find_judge, open_judge
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table

if TYPE_CHECKING:
    from rpa_core.benchmarks.dialogue_eval import ChatAgreement

app = typer.Typer()
SHOWN_RECORDS = 3


@app.command()
def calibrate(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="characterbench, or conversations.")],
    data: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="The benchmark's files, or one of them. For conversations, a file of Dialogue-Eval."
        ),
    ],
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
    """Measure a judge, or the metrics of conversations, against people's labels, for each dimension."""
    from rpa_core.benchmarks.registry import reported

    if benchmark == CONVERSATIONS:
        if verdicts or language != "en":
            raise UserError("Conversations are calibrated on English chats, by their own metrics or by --judge.")
        calibrate_conversations(data, judge, max_items, as_json=as_json)
    elif not reported(benchmark).labelled:
        raise UserError(f"Only characterbench and conversations have human labels, and '{benchmark}' is neither.")
    elif judge is not None and verdicts is None:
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
    _print(found, warnings, [], _table(found), as_json=as_json)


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
    _print(found, [*warnings, *judge.usage.warnings()], notes, _table(found), as_json=as_json)
    if unscored := sum(agreement.unscored for agreement in found.values()):
        raise UserError(f"{unscored} verdicts are missing. The same command asks the judge for those alone.")


def calibrate_conversations(data: Path, given: str | None, max_items: int | None, *, as_json: bool) -> None:
    from rpa_assets.engine.sources.models import ModelSource
    from rpa_assets.storage.workspace import Workspace
    from rpa_core.benchmarks.dialogue_eval import RATINGS, chat_agreements, judge_chats, measure_chats, read_rated_chats
    from rpa_core.characters.entailment import Entailment
    from rpa_core.config.characters import ProbeSettings
    from rpa_lab.cli._terminal import progress_bar

    chats, workspace = read_rated_chats(data.expanduser())[:max_items], Workspace.from_environment()
    notes, warnings = ["The quality-control bot is left out. These bots are older, and played no character."], []
    with progress_bar("Measuring") as progress:
        if given is None:
            model = ModelSource(ProbeSettings().entailment, None, chat=False).resolve(workspace, download=True)
            measured = measure_chats(chats, Entailment(model.path, progress).contradiction)
        else:
            if reason := (chosen := find_judge(given)).refusal():
                raise UserError(f"--judge: {reason}")
            judge = open_judge(chosen, workspace, progress)
            measured = judge_chats(chats, judge, progress)
            notes, warnings = [*notes, judge.usage.summary()], judge.usage.warnings()
    found = chat_agreements(chats, measured)
    rows = ([name, RATINGS[name], *_pearson(one), str(one.items), str(one.unscored)] for name, one in found.items())
    headings = ["Metric", "People's rating", "Pearson r", "95% interval", "Chats", "Unscored"]
    _print(found, warnings, notes, table(headings, rows), as_json=as_json)
    if given and (unscored := sum(one.unscored for one in found.values())):
        raise UserError(f"{unscored} verdicts are missing. The same command asks the judge for those alone.")


def _read(data: Path, language: Language) -> tuple[list[Labelled], list[str]]:
    records, rejected = read_labels(data, language)
    reasons = [f"{record.where}: {record.reason}" for record in rejected[:SHOWN_RECORDS]]
    if not records:
        raise UserError("\n".join([f"{data}: no record has a labelled reply in {language}", *reasons]))
    return records, [f"{len(rejected)} records are left out, among them {'; '.join(reasons)}"] if rejected else []


def _left_out(records: Sequence[Labelled], found: Mapping[str, Agreement]) -> str:
    return ", ".join(sorted({record.dimension for record in records} - found.keys()))


def _print(
    found: Mapping[str, "Agreement | ChatAgreement"],
    warnings: list[str],
    notes: list[str],
    shown: Table,
    *,
    as_json: bool,
) -> None:
    if as_json:
        dimensions = {dimension: asdict(agreement) for dimension, agreement in found.items()}
        print_json({"dimensions": dimensions, "warnings": warnings, "notes": notes})
        return
    output = console()
    print_table(output, shown)
    output.print()
    if any(agreement.pearson is None for agreement in found.values()):
        output.print("There is no r where the verdicts or the labels do not vary, or too few were scored.")
    for note in notes:
        output.print(printable(note))
    for warning in warnings:
        output.print(printable(f"Warning: {warning}"), style="yellow")


def _table(found: Mapping[str, Agreement]) -> Table:
    headings = ["Dimension", "Column", "Pearson r", "95% interval", "Score", "People's score", "Items", "Unscored"]
    return table(headings, map(_cells, found, found.values()))


def _figure(figure: float | None) -> str:
    return "none" if figure is None else f"{figure:.3f}"


def _pearson(agreement: "Agreement | ChatAgreement") -> list[str]:
    interval = "" if agreement.pearson is None else f"{agreement.low:.2f} to {agreement.high:.2f}"
    return [_figure(agreement.pearson), interval]


def _cells(dimension: str, agreement: Agreement) -> list[str]:
    figures = [*_pearson(agreement), _figure(agreement.score), _figure(agreement.label_score)]
    return [dimension, DIMENSIONS[dimension].column, *figures, str(agreement.items), str(agreement.unscored)]
