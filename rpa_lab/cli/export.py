"""`rpa export`: a model, written out for serving."""

import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from rpa_assets.engine.sources.model_files import base_of
from rpa_assets.storage.workspace import Workspace
from rpa_core.data.leakage import read_digests, write_digests
from rpa_core.serving.commands import MODELFILE, Base, Exported, serving_commands
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import CharacterOption, JsonOption, ModelArgument
from rpa_lab.cli._terminal import console, print_json, printable
from rpa_lab.tools.find_model import Found, find_character, find_model, write_note

app = typer.Typer()


@app.command()
def export(
    model: ModelArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    character: CharacterOption = None,
    merged: Annotated[bool, typer.Option("--merged", help="Write whole weights in place of an adapter.")] = False,
    gguf: Annotated[
        bool, typer.Option("--gguf", help="Write whole weights, and also a GGUF file and an Ollama Modelfile.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a model with its tokenizer, a character's system prompt, and a model card of its measured results."""
    export_to(model, folder, character, merged=merged or gguf, gguf=gguf, as_json=as_json)


def export_to(given: str, folder: Path, character: str | None, *, merged: bool, gguf: bool, as_json: bool) -> None:
    target = folder.expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{folder}: it exists already, and nothing is overwritten. Name a new or empty folder.")
    if gguf:
        from rpa_lab.tools.gguf import find_converter

        find_converter()
    workspace = Workspace.from_environment()
    found = find_model(given, workspace)
    card = find_character(character, found, workspace)
    base, name = None if merged else _base(found, workspace), re.sub(r"\W+", "-", found.title, flags=re.ASCII)
    name = name.strip("-") or "model"

    from transformers.utils.logging import disable_progress_bar

    from rpa_core.serving.export import export_model
    from rpa_lab.tools.model_card import measured_results, write_model_card

    disable_progress_bar()
    results = measured_results(found, workspace)
    try:
        target.mkdir(parents=True, exist_ok=True)
        # Inside the folder, which may be the one that the user's shell is in, and so must not be replaced.
        with TemporaryDirectory(dir=target, prefix=".") as scratch:
            partial = Path(scratch, "model")
            exported = export_model(found.weights, found.style, card, base, partial)
            notes = _write_gguf(partial, name, found, exported) if gguf else []
            write_note(partial, found.style, card)
            write_digests(partial, read_digests(found.weights.own_folder))
            commands = serving_commands(partial, name, base, exported.rank)
            write_model_card(partial, name, found, base, exported, results, commands, notes)
            for file in list(partial.iterdir()):
                file.rename(target / file.name)
    except OSError as error:
        raise UserError(f"{folder}: cannot be written: {error.strerror or error}") from None

    warnings = list(exported.caveats)
    if found.weights.adapter and not (merged or base):
        warnings.append("The adapter sits on weights that only the workspace has, so it was merged into them.")
    if found.style.form != "plain":
        warnings.append(
            f"The model writes in the form `{found.style.form}`, so a chat client will show its thought and its tags. "
            "For a plain reply, train it with `prompt: {form: plain}`."
        )
    if results is None:
        warnings.append("The workspace holds no scores of these weights, so the model card has no results.")
    kind = "adapter" if base else "whole weights"
    if as_json:
        told = {"model": found.title, "character": card.name, "folder": str(target), "merged": base is None}
        print_json({**told, "commands": commands, "warnings": warnings, "notes": notes})
        return
    output = console()
    output.print(printable(f"Exported {found.title} as {card.name} ({kind}). Its model card: {folder / 'README.md'}"))
    for note in notes:
        output.print(printable(note))
    for warning in warnings:
        output.print(warning, style="yellow")
    for server, lines in commands.items():
        where = ", where LLAMA_CPP is its checkout" if "LLAMA_CPP" in "".join(lines) else ""
        output.print(f"\nTo serve it with {server}{where}:", style="bold")
        output.print(printable("\n".join(f"  {line}" for line in (f"cd {shlex.quote(str(target))}", *lines))))


def _write_gguf(folder: Path, name: str, found: Found, exported: Exported) -> list[str]:
    """Add the GGUF file and the Modelfile to an export. Returns what a user should know of them."""
    from rpa_core.data.prompts.renderer import Renderer
    from rpa_core.serving.modelfile import modelfile
    from rpa_lab.tools.gguf import QUESTIONS, SERVER, check_replies, convert

    file, renderer = folder / f"{name}.gguf", Renderer.from_folder(found.weights.folder, found.style)
    convert(folder, file)
    if (differences := check_replies(folder, file, renderer, exported.opening)) is None:
        notes = [f"The GGUF file's replies are not checked, since {SERVER} is not on the PATH."]
    else:
        same = f"{len(QUESTIONS) - len(differences)} of {len(QUESTIONS)}"
        notes = [f"Through {SERVER}, the GGUF file gave the model's greedy reply to {same} questions."]
        notes += map(str, differences)
    if text := modelfile(file.name, renderer, exported.opening, exported.stop_tokens):
        (folder / MODELFILE).write_text(text, encoding="utf-8")
        return notes
    return [*notes, "No Modelfile is written, since Ollama's templates cannot lay out a chat as this model's does."]


def _base(found: Found, workspace: Workspace) -> Base | None:
    """The base model for an exported adapter. None for whole weights, or if it has no name outside the workspace."""
    if found.weights.adapter is None:
        return None
    named = Base(*base_of(found.weights.adapter))
    if not Path(named.name).is_absolute() and not Path(named.name).is_dir():
        return named
    is_ours = found.weights.source is None or found.weights.folder.is_relative_to(workspace.root)
    return None if is_ours else Base(str(found.weights.folder))
