"""The model that a command names: a study's, a registered version, or a folder."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from rpa_assets.catalog import SUFFIXES, find_plan, load_catalog
from rpa_assets.nightly.studies import StudyModel, models_called, plan_of, study_models
from rpa_assets.serving.notes import read_note
from rpa_assets.serving.versions import own_version
from rpa_assets.sources.adapters import ModelOrAdapterSource
from rpa_assets.sources.model_files import ADAPTER
from rpa_assets.sources.registered import RegisteredSource, is_registered
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.training import Model
from rpa_assets.storage.versions import Origin, parse_uri
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.prompts import PromptSettings, PromptStyle
from rpa_core.datasets.card import Card
from rpa_core.errors import UserError
from rpa_core.generation.weights import Weights
from rpa_core.training.summary import unchanged_note

PLAIN = PromptSettings(form="plain").style(taught=True)
"""For weights that come with no word on how they were prompted."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Found:
    title: str
    weights: Weights
    style: PromptStyle
    study: str | None = None
    origin: Origin | None = None
    """What was recorded when it was registered."""
    card: Card | None = None
    """The character that it was exported as."""
    plan: Plan | None = None
    """The study's file that it was asked for by."""


def find_model(given: str, workspace: Workspace, within: str | None = None) -> Found:
    """With `within`, a bare name is looked for among that study's models first."""
    if is_registered(given):
        found = _load(given, Model(RegisteredSource(given, None), PLAIN), workspace)
        return replace(found, study=parse_uri(given)["name"])
    path = Path(given).expanduser()
    # A study may have the name of its folder of cards, so only a model's files make a folder the one that is meant.
    if (path / "config.json").exists() or (path / ADAPTER).exists():
        return _in_folder(path.resolve(), workspace)
    if given.endswith(SUFFIXES):
        return _of_study(find_plan(given), "", workspace)
    study, _, name = given.rstrip("/").partition("/")
    if not study.isidentifier() or "/" in name:
        raise UserError(f"'{given}' is neither STUDY/MODEL nor a folder with a config.json or an {ADAPTER}")
    catalog = load_catalog()
    if within and not name and study in (one.name for one in study_models(plan_of(within, workspace, catalog))):
        study, name = within, study
    return _of_study(plan_of(study, workspace, catalog), name, workspace)


def plan_behind(found: Found, workspace: Workspace) -> Plan | None:
    return found.plan or (plan_of(found.study, workspace, load_catalog()) if found.study else None)


def _in_folder(folder: Path, workspace: Workspace) -> Found:
    style, card = read_note(folder)
    found = _load(folder.name, Model(ModelOrAdapterSource(str(folder), None), style or PLAIN), workspace)
    return replace(found, card=card)


def _of_study(plan: Plan, name: str, workspace: Workspace) -> Found:
    """What a study trained is taken from the registry, so that an edit to a card does not put it out of reach."""
    study, chosen = plan.study.name, models_called(name, plan)[0] if name else _last_trained(plan)
    title, model = f"{study}/{chosen.name}", chosen.model
    if not isinstance(model, Model):
        raise UserError(f"{title} is an endpoint, and has no weights here")
    if chosen.alias:
        model = Model(RegisteredSource(f"models:/{study}/{own_version(plan, chosen, workspace)}", None), model.style)
    return replace(_load(title, model, workspace), study=study, plan=plan)


def _last_trained(plan: Plan) -> StudyModel:
    models = study_models(plan)
    if not models:
        raise UserError(f"'{plan.study.name}' has no model that plays a character")
    trained = [model for model in models if model.alias]
    return models_called(trained[-1].pooled, plan)[0] if trained else models[0]


def _load(title: str, model: Model, workspace: Workspace) -> Found:
    source = model.base
    try:
        resolved = source.resolve(workspace, download=False)
    except UserError:
        # Only now, so that a chat with weights that are here never waits for a network.
        resolved = source.resolve(workspace, download=True)
    weights = source.weights(resolved)
    if isinstance(source, RegisteredSource):
        origin = source.origin(resolved)
        if origin and (note := unchanged_note(title, origin.manifest["facts"])):
            log.warning("%s", note)
        return Found(title, weights, source.style(resolved) or model.style, origin=origin)
    return Found(title, weights, model.style)
