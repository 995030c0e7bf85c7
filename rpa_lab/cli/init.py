"""`rpa init`: from a folder of cards and chats to a study."""

import json
import os
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rpa_assets.engine.devices import gpu_gigabytes
from rpa_assets.engine.sources.data import EXAMPLE_CARDS
from rpa_assets.storage.study_files import SHIPPED, SUFFIXES, users_folder
from rpa_core.config.data import Columns
from rpa_core.data.hub import is_on_hub
from rpa_core.data.readers.folder import Cast, read_cast
from rpa_core.data.reading import Notice, summarise
from rpa_core.study.schema import study_schema
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import ColumnsOption, JsonOption, find_data, parse_columns
from rpa_lab.cli._terminal import console, print_json, printable
from rpa_lab.tools.first_study import Draft, draft_study
from rpa_lab.tools.templates import render

app = typer.Typer()
MOST_LISTED = 10
NAME_LETTERS = 60
SCHEMA = ".study.schema.json"


@app.command()
def init(
    folder: Annotated[
        str,
        typer.Argument(metavar="FOLDER", help="Cards, chats and rows: a folder, a file or hf://datasets/OWNER/NAME."),
    ],
    examples: Annotated[
        bool, typer.Option("--examples", help="First copy three example cards into FOLDER, which is new or empty.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The study's name. By default, the folder's.")] = None,
    columns: ColumnsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a study that fits a folder's data and this machine, and say what was found."""
    start_study(folder, name, parse_columns(columns), examples=examples, as_json=as_json)


def start_study(given: str, name: str | None, columns: Columns | None, *, examples: bool, as_json: bool) -> None:
    on_hub = is_on_hub(given)
    if on_hub and examples:
        raise UserError("--examples needs a folder to copy them into")
    named = Path(given).expanduser().resolve()
    file = _new_file(name, named.stem if on_hub or named.is_file() else named.name)
    folder = find_data(given)
    try:
        if examples:
            _copy_examples(folder)
        cast = read_cast(folder, columns, split_folders=on_hub)
        if not as_json:
            _print_reading(cast, given)
        draft = draft_study(cast, gpu_gigabytes())
        file.parent.mkdir(parents=True, exist_ok=True)
        # With its dot, a folder called `starter` or `~` is not taken for something else.
        source = os.path.relpath(folder.resolve(), file.parent.resolve())
        source = given if on_hub else source if source.startswith("..") else f"./{source}"
        text = render("study.yaml.j2", source=source, columns=columns, schema=SCHEMA, **vars(draft))
        file.with_name(SCHEMA).write_text(json.dumps(study_schema()) + "\n", encoding="utf-8")
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
    if as_json:
        counts = {"cards": len(cast.cards), "chats": len(cast.chats), "replies": _replies(cast), "pairs": _pairs(cast)}
        said = {"rejected": list(map(asdict, cast.rejected)), "warnings": [*cast.warnings, *draft.warnings]}
        print_json({"study": file.stem, "file": str(file), **counts, **said})
    else:
        _print_draft(draft, file)


def _new_file(name: str | None, default: str) -> Path:
    usable = _study_name(name or default)
    if name and name != usable:
        raise UserError(f"--name: '{name}' cannot name a new study. '{usable}' can.")
    file = users_folder() / f"{usable}.yaml"
    if taken := next(filter(os.path.lexists, map(file.with_suffix, SUFFIXES)), None):
        raise UserError(f"{taken} exists already, and is left as it is. Delete it, or choose another --name.")
    return file


def _study_name(wanted: str) -> str:
    """Make a study name that Dagster and MLflow accept, and that hides no shipped study."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", wanted)) or "characters"
    shipped = {file.stem for file in SHIPPED.glob("*.yaml")}
    is_taken = name in shipped or re.fullmatch(r"\d.*|latest|v\d+", name, re.IGNORECASE)
    return (f"my_{name}" if is_taken else name)[:NAME_LETTERS]


def _copy_examples(folder: Path) -> None:
    if folder.is_dir() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise UserError(f"{folder}: --examples needs a new or empty folder, so that they do not mix with your cards")
    folder.mkdir(parents=True, exist_ok=True)
    for card in sorted(EXAMPLE_CARDS.glob("*.json")):
        shutil.copyfile(card, folder / card.name)


def _print_reading(cast: Cast, folder: str) -> None:
    output = console()
    names = ", ".join(card.name for card in cast.cards[:MOST_LISTED]) + ", …" * (len(cast.cards) > MOST_LISTED)
    without = sum(chat.card is None for chat in cast.chats)
    output.print(printable(f"Found in {folder}:"), style="bold")
    output.print(printable(f"  cards: {len(cast.cards)}" + f" ({names})" * bool(names)))
    output.print(f"  chats: {len(cast.chats)}" + f" ({without} with no card)" * bool(without))
    output.print(f"  replies to learn from or hold out: {_replies(cast)}")
    output.print(f"  pairs of a chosen and a rejected reply: {_pairs(cast)}")
    refusals = summarise(Notice(rejected.reason, where=rejected.where) for rejected in cast.rejected)
    unread = [f"Could not read {line}" for line in refusals]
    for lines, style in ((unread, "red"), (cast.warnings, "yellow")):
        for line in lines[:MOST_LISTED]:
            output.print(printable(line), style=style)
        if more := len(lines[MOST_LISTED:]):
            output.print(f"And {more} more, which `rpa inspect cards` and `rpa inspect chats` list.", style=style)


def _print_draft(draft: Draft, file: Path) -> None:
    output = console()
    output.print(printable(f"\nWrote {file}, for {'a GPU' if draft.gpu else 'a CPU'}:"), style="bold")
    if draft.dialogues:
        output.print(f"  {draft.teacher} writes dialogues for each card.")
    output.print(f"  {draft.model} is trained by {', then '.join(method.upper() for method in draft.methods)}.")
    for warning in draft.warnings:
        output.print(printable(warning), style="yellow")
    output.print(f"\nNext: rpa run {file.stem}")


def _replies(cast: Cast) -> int:
    return sum(prompt.reference is not None for prompt in cast.prompts)


def _pairs(cast: Cast) -> int:
    return sum(len(prompt.passed_over) for prompt in cast.prompts)
