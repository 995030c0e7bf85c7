"""`rpa ratings`: blind ratings by people."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations, takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from rpa_assets.results.store import query
from rpa_assets.storage.files import atomic_write, write_text
from rpa_assets.storage.stage_folders import StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_core.evaluation.ratings.pairs import SheetKey, Transcript, blind_sheet
from rpa_core.evaluation.ratings.sheets import read_sheet, write_csv, write_xlsx
from rpa_core.evaluation.ratings.tally import Tally, agreements, tallies
from rpa_core.types.errors import UserError, suggestion
from rpa_lab.cli._options import JsonOption, StudyArgument
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table

commands = typer.Typer(help="Blind ratings of paired conversations, by people.", no_args_is_help=True)
app = typer.Typer()
WRITERS = {".xlsx": write_xlsx, ".csv": write_csv}
HELD = "SELECT key, fingerprint FROM study_stages WHERE study = ? AND kind = 'conversations' AND built"


app.add_typer(commands, name="ratings")


@commands.command()
def export(
    study: StudyArgument,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The model whose wins are counted.")],
    opponents: Annotated[list[str], typer.Argument(metavar="OPPONENT...", help="Those that it is set against.")],
    to: Annotated[Path, typer.Option(help="The sheet: an .xlsx or .csv file.")] = Path("ratings.xlsx"),
    pairs: Annotated[int, typer.Option(min=1, help="The most pairs for each opponent.")] = 100,
    seed: Annotated[int, typer.Option(help="Decides the sample, its order and the sides.")] = 0,
) -> None:
    """Write a blind sheet of paired four-turn conversations. Its key stays in the workspace."""
    export_sheet(study, [model, *opponents], to, most=pairs, seed=seed)


@commands.command()
def read(
    sheets: Annotated[list[Path], typer.Argument(metavar="SHEET...", help="One filled sheet for each rater.")],
    as_json: JsonOption = False,
) -> None:
    """Count wins, ties and losses in filled sheets, with Fleiss' kappa."""
    read_sheets(sheets, as_json=as_json)


def export_sheet(given: str, models: Sequence[str], path: Path, *, most: int, seed: int) -> None:
    from rpa_assets.plan.catalog import find_plan
    from rpa_assets.storage.study_files import SUFFIXES

    if path.suffix.lower() not in WRITERS:
        raise UserError(f"{path}: a sheet's name ends in .xlsx or .csv")
    if path.exists():
        raise UserError(f"{path} is there already, and may hold someone's ratings. Choose another name with --to.")
    if len(set(models)) < len(models):
        raise UserError("a model is named twice")
    workspace, study = Workspace.from_environment(), find_plan(given).study.name if given.endswith(SUFFIXES) else given
    folders = _conversation_folders(workspace, study, models)
    sheet = blind_sheet({model: _talks(folder) for model, folder in folders.items()}, most, seed)
    key = workspace.ratings / f"{sheet.name}.json"
    stages = {model: folder.fingerprint for model, folder in folders.items()}
    secrets = {pair: asdict(secret) for pair, secret in sheet.key.items()}
    write_text(key, json.dumps({"study": study, "stages": stages, "pairs": secrets}, indent=2))
    try:
        with atomic_write(path) as temporary:
            WRITERS[path.suffix.lower()](temporary, sheet.pairs)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None
    console().print(f"{len(sheet.pairs)} pairs: {path}. Give each rater a copy.\nThe key, not for raters: {key}")


def read_sheets(paths: Sequence[Path], *, as_json: bool) -> None:
    files = sorted(Workspace.from_environment().ratings.glob("*.json"))
    keys = {file.stem: _read_key(file) for file in files}
    key = {pair: SheetKey(**secret) for stored in keys.values() for pair, secret in stored["pairs"].items()}
    filled, problems = [], []
    for path in paths:
        try:
            filled.append(read_sheet(path, key.__contains__))
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError(printable("\n".join(problems)))
    if twice := [second for first, second in combinations(paths, 2) if first.samefile(second)]:
        raise UserError(f"{twice[0]} is given twice, and would agree with itself")
    ratings = [rating for sheet in filled for rating in sheet.ratings]
    stages: dict[str, str] = {}
    for name in sorted({rating.pair.partition("-")[0] for rating in ratings}):
        if other := [
            model for model, stage in keys[name]["stages"].items() if stages.setdefault(model, stage) != stage
        ]:
            raise UserError(f"The sheets come from exports in which '{other[0]}' is not one model. Read them apart.")
    warnings = [warning for sheet in filled for warning in sheet.warnings]
    counts, kappas = tallies(ratings, key), agreements(ratings, key)
    for warning in warnings:
        console(stderr=True).print(printable(warning))
    if as_json:
        raters = [{"file": str(path), "rated": len(sheet.ratings)} for path, sheet in zip(paths, filled, strict=True)]
        print_json({"raters": raters, "results": list(map(asdict, counts)), "agreement": list(map(asdict, kappas))})
        return
    output = console()
    headings = ["Model", "Against", "Criterion", "Wins", "Ties", "Losses", "Pairs"]
    print_table(output, table(headings, map(_row, counts)))
    output.print(f"\n{len(ratings)} ratings from {len(paths)} sheets. Only `both` needs Knowledge and Style to agree.")
    if shared := kappas[0].pairs:
        figures = (f"{one.criterion} {'undefined' if one.kappa is None else f'{one.kappa:.2f}'}" for one in kappas)
        output.print(f"Fleiss' kappa, over the {shared} pairs with two raters or more: {', '.join(figures)}.")
    else:
        output.print("No pair has two raters, so there is no kappa.")


def _conversation_folders(workspace: Workspace, study: str, models: Sequence[str]) -> dict[str, StageFolder]:
    rows = {row["key"].split("/")[2]: row for row in query(workspace, HELD, [study])}
    if not rows:
        raise UserError(f"'{study}' has no conversations here. Give it `evaluate.conversations`, and `rpa run` it.")
    if absent := [model for model in models if model not in rows]:
        raise UserError(f"'{study}' has no conversations of '{absent[0]}'. {suggestion(absent[0], rows)}")
    folders = {model: StageFolder(workspace, "conversations", rows[model]["fingerprint"]) for model in models}
    if gone := [folder.path for folder in folders.values() if folder.manifest() is None]:
        raise UserError(f"{gone[0]} is gone. `rpa run` builds it again.")
    if damage := [one for folder in folders.values() for one in folder.damage()]:
        raise UserError(f"{damage[0]}. `rpa run` builds it again.")
    return folders


def _talks(folder: StageFolder) -> dict[str, Transcript]:
    from rpa_assets.stages.evaluate.conversations import read_conversations

    talks = {}
    for held in read_conversations(folder.path):
        answered = takewhile(lambda exchange: not exchange.answer.failure, held.exchanges)
        turns = tuple((exchange.said, exchange.reply) for exchange in answered)
        talks[held.opening.item] = Transcript(held.opening.name, held.opening.profile, turns)
    return talks


def _read_key(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise UserError(f"{file}: damaged, so its sheets cannot be read. Restore it, or delete it.") from None


def _row(tally: Tally) -> list[str]:
    counts = (tally.wins, tally.ties, tally.losses)
    shares = (f"{count} ({count / sum(counts):.0%})" for count in counts)
    return [tally.model, tally.opponent, tally.criterion, *shares, str(tally.pairs)]
