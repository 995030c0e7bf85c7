"""Which studies the nightly job evaluates, and the models that a study names."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rpa_assets.catalog import SHIPPED, Broken
from rpa_assets.nightly.promotions import Succession, known_champions, succession_of
from rpa_assets.stages.plan import Plan, load_plan
from rpa_assets.stages.speakers import AnyModel, named_model
from rpa_assets.storage.mlflow_store import is_empty, registry
from rpa_assets.storage.results import query
from rpa_assets.storage.tracking import model_alias
from rpa_assets.storage.versions import registered_models
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError, suggestion

ONLY = "RPA_NIGHTLY_STUDIES"

Catalog = Mapping[str, Plan | Broken]


@dataclass(frozen=True)
class StudyModel:
    name: str
    """With its seed, where there are several."""
    pooled: str
    """Its name on the leaderboard."""
    model: AnyModel
    alias: str | None = None
    """Of its latest version, if the study trains it."""


def watched_studies(workspace: Workspace, catalog: Catalog) -> list[str]:
    """Those with a champion, even a lost one, or a list to track."""
    if only := os.environ.get(ONLY, "").replace(",", " ").split():
        return list(dict.fromkeys(only))
    entries = {name: _entry(name, workspace, catalog) for name in (*catalog, *workspace.remembered_studies())}
    names = {name for name, entry in entries.items() if isinstance(entry, Plan) and entry.study.nightly.track}
    if broken := {name for name, entry in entries.items() if isinstance(entry, Broken)}:
        # Its list cannot be read, and a slip in the file must not take it out of the gate.
        names |= broken & {row["study"] for row in query(workspace, "SELECT DISTINCT study FROM nightly_scores")}
    # On a shared server, other tools have champions too.
    names |= {name for name, one in _successions(workspace) if one.line and (one.logged or name in catalog)}
    return sorted(names | known_champions(workspace).keys())


def _successions(workspace: Workspace) -> Iterator[tuple[str, Succession]]:
    if is_empty(workspace):
        return
    with registry(workspace) as client:
        models = registered_models(client)
    yield from ((model.name, succession_of(model)) for model in models)


def _entry(name: str, workspace: Workspace, catalog: Catalog) -> Plan | Broken | None:
    """The user's study of this name, or else the file that was last run under it, or else the shipped one."""
    entry, file = catalog.get(name), workspace.remembered_study(name)
    if file is None or (entry and entry.file.parent != SHIPPED):
        return entry
    try:
        plan = load_plan(file)
    except UserError as error:
        return Broken(file, str(error))
    return plan if plan.study.name == name else entry


def plan_of(name: str, workspace: Workspace, catalog: Catalog) -> Plan:
    if (entry := _entry(name, workspace, catalog)) is None:
        raise UserError(f"There is no study called '{name}' in RPA_STUDIES, or run here. {suggestion(name, catalog)}")
    if isinstance(entry, Broken):
        raise UserError(entry.error)
    return entry


def study_models(plan: Plan) -> list[StudyModel]:
    found = []
    for entrant in plan.entrants:
        pooled, trained = str(entrant.label.model), entrant.model.trained
        alias = model_alias(pooled, trained.seed) if trained else None
        found.append(StudyModel(entrant.name, pooled, entrant.model, alias))
    for index, chosen in enumerate(plan.study.evaluate.models):
        style = plan.study.prompt.untaught(chosen.form)
        model = named_model(chosen, style, plan.file, ("evaluate", "models", index))
        found.append(StudyModel(chosen.name, chosen.name, model))
    return found


def models_called(name: str, plan: Plan) -> list[StudyModel]:
    """One, or each seed's."""
    models = study_models(plan)
    if found := [model for model in models if name in (model.name, model.pooled)]:
        return found
    raise UserError(f"'{plan.study.name}' has no model '{name}'. {suggestion(name, [one.name for one in models])}")
