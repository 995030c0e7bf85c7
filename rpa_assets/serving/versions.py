"""Which registered version a study's file means by one of its trained models."""

import logging

from rpa_assets.housekeeping.studies import KnownStudy
from rpa_assets.nightly.studies import StudyModel
from rpa_assets.stages.plan import Plan
from rpa_assets.storage.mlflow_store import is_empty, registry
from rpa_assets.storage.results import query
from rpa_assets.storage.versions import aliases_of, registered_model
from rpa_assets.storage.workspace import Workspace
from rpa_assets.study_files import is_shipped
from rpa_core.errors import UserError

log = logging.getLogger(__name__)


def own_version(plan: Plan, chosen: StudyModel, workspace: Workspace) -> str:
    """The version that the file describes. After an edit, the one that this file last trained, and no other file's.

    An alias will not do: it follows the last run under the study's name, from whatever file and settings.
    """
    study, stage = plan.study.name, chosen.model.inputs()["model"]
    untrained = UserError(f"{study}/{chosen.name} is not trained yet in {workspace.root}. `rpa run` trains it.")
    if is_empty(workspace):
        raise untrained
    with registry(workspace) as client:
        latest = aliases_of(registered_model(client, study)).get(str(chosen.alias))
        if latest is None:
            raise untrained
        last = client.get_model_version(study, latest).tags.get("fingerprint")
        run = KnownStudy(workspace, study, [], plan).run
        described = run.fingerprint(stage) if run.knows(stage) else None
        manifest = run.folder(stage).manifest() if described else None
        if manifest and not stage.stands(manifest, run):
            raise UserError(
                f"this version of rpa-lab trains {study}/{chosen.name} otherwise. `rpa run` trains it again."
            )
        if described == last:
            return latest
        if same := described and client.search_model_versions(f"name = '{study}' AND tags.fingerprint = '{described}'"):
            return str(max(int(version.version) for version in same))
    if not _has_trained(plan, last, workspace):
        raise UserError(
            f"{plan.file} has not trained its {chosen.name}: models:/{study}/{latest} may be that of another file "
            f"called '{study}'. `rpa run {plan.file} --replace` trains it."
        )
    log.warning(
        "%s/%s is the model of the study's last run, which an edit or an upgrade has since outdated.",
        study,
        chosen.name,
    )
    return latest


def _has_trained(plan: Plan, fingerprint: str | None, workspace: Workspace) -> bool:
    own = [
        file.resolve() == plan.file.resolve() or (is_shipped(file) and is_shipped(plan.file))
        for file in workspace.study_files(plan.study.name)
    ]
    if all(own):
        return True
    recorded = query(workspace, "SELECT fingerprint FROM study_stages WHERE study = ?", [plan.study.name])
    return own[0] and {"fingerprint": fingerprint} in recorded
