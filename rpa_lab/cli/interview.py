"""`rpa interview`: a character's author answers the manager's questions."""

from typing import Annotated

import typer

from rpa_assets.engine.sources.rubrics import file_stems
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.plan.catalog import find_plan
from rpa_assets.stages.characters.rubrics import rubrics_stage
from rpa_assets.stages.characters.synthetic_dialogues import described, shown_items
from rpa_assets.stages.models import open_agent
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.character_drafts import consult_authors, draft, summarise_characters
from rpa_core.data.hub import is_on_hub
from rpa_core.data.readers.folder import read_cast
from rpa_core.rubrics.files import dump_rubric
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import StudyArgument
from rpa_lab.cli._terminal import console, printable
from rpa_lab.cli.consult import at_the_terminal

app = typer.Typer()


@app.command()
def interview(
    study: StudyArgument,
    character: Annotated[str, typer.Argument(metavar="CHARACTER", help="A name in the study's data.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a rubric that you have edited.")] = False,
) -> None:
    """Answer the manager's questions about a character. The rubric that it writes takes its draft's place."""
    interview_author(study, character, overwrite=overwrite)


def interview_author(study: str, character: str, *, overwrite: bool) -> None:
    plan, workspace = find_plan(study), Workspace.from_environment().create()
    if (rubrics := rubrics_stage(plan.stages)) is None:
        raise UserError(
            f"{plan.file}: the study has no reward `character`, so it has no rubric. Add `character: 1` to `rewards`"
        )
    drafts, data = rubrics.drafts, plan.study.data
    assert drafts.split.data
    folder = drafts.split.data.source.resolve(workspace, download=False).path
    cast = read_cast(folder, data.columns, split_folders=is_on_hub(data.source))
    name = cast.card(character).name
    everyone = {
        one.card.name: one for one in summarise_characters(described(cast.cards, data), shown_items(cast.prompts, data))
    }
    if name not in everyone:
        raise UserError(f"'{name}' has no description in the language '{data.language}' for the manager to read")
    stem = file_stems(everyone)[name]
    if (file := drafts.editable.read().get(stem)) and file.is_edited and not overwrite:
        raise UserError(f"{file.path} is already your own. Add --overwrite to replace it")
    found = require_all([drafts.manager.base], lambda source: source.resolve(workspace, download=True))
    manager = open_agent(drafts.manager, Resolution(workspace, found), drafts.compute)
    (held,) = consult_authors([everyone[name]], manager, at_the_terminal(), drafts.drafting)
    if held.rubric is None:
        raise UserError(f"the manager wrote no rubric: {held.problem}")
    rubric = draft(everyone[name], held.rubric)
    path = drafts.editable.keep(stem, rubric)
    console().print(printable(f"\n{dump_rubric(rubric)}\nSaved as {path}. The next run checks it, and trains on it."))
