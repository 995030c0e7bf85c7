"""A character's author in the stakeholder's seat."""

from rpa_assets.catalog import find_plan
from rpa_assets.cli.consult import at_the_terminal
from rpa_assets.cli.terminal import console, printable
from rpa_assets.sources.resolving import require_all
from rpa_assets.sources.rubrics import file_stems
from rpa_assets.stages.character_rubrics import rubrics_stage
from rpa_assets.stages.speakers import open_agent
from rpa_assets.stages.stage import Resolution
from rpa_assets.stages.written import described, shown_items
from rpa_assets.storage.workspace import Workspace
from rpa_core.agents.character_rubrics import consult_authors, draft, portraits
from rpa_core.datasets.cast import read_cast
from rpa_core.errors import UserError
from rpa_core.rubrics.files import dump_rubric


def interview_author(study: str, character: str, *, overwrite: bool) -> None:
    plan, workspace = find_plan(study), Workspace.from_environment().create()
    if (rubrics := rubrics_stage(plan.stages)) is None:
        raise UserError(
            f"{plan.file}: the study has no reward `character`, so it has no rubric. Add `character: 1` to `rewards`"
        )
    drafts, data = rubrics.drafts, plan.study.data
    assert drafts.split.data
    cast = read_cast(drafts.split.data.source.resolve(workspace, download=False).path)
    name = cast.card(character).name
    everyone = {one.card.name: one for one in portraits(described(cast.cards, data), shown_items(cast.prompts, data))}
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
