"""The models that one study's night evaluates."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from rpa_assets.nightly.promotions import require_champion, succession_of
from rpa_assets.nightly.studies import StudyModel, models_called, study_models
from rpa_assets.sources.registered import RegisteredSource, is_registered
from rpa_assets.sources.source import placed
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.speakers import AnyModel, ServedModel
from rpa_assets.stages.training import Model
from rpa_assets.storage.tracking import model_alias
from rpa_assets.storage.versions import Origin, aliases_of, find_version, origin_of, registered_model
from rpa_assets.storage.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

Role = Literal["champion", "former champion", "tracked"]


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    model: AnyModel
    """It has no stage behind it, so nothing that evaluates it can train."""
    version: str | None = None
    origin: Origin | None = None

    @property
    def title(self) -> str:
        """What tells it from the night's others."""
        title = f"{self.name} v{self.version}" if self.version else self.name
        return title if self.role == "tracked" else f"{title} ({self.role})"


class Lineup:
    """Each alias is read once, so a promotion during the night changes nothing in it."""

    def __init__(self, client: "MlflowClient", workspace: Workspace, plan: Plan, run_id: str) -> None:
        self._client, self._workspace, self._plan, self._run_id = client, workspace, plan, run_id
        registered = registered_model(client, plan.study.name)
        self._aliases, succession = aliases_of(registered), succession_of(registered)
        require_champion(workspace, plan.study.name, succession)
        self.warnings: list[str] = []
        self.champion = self._own(succession.champion, "champion") if succession.champion else None
        self.former = self._own(succession.former, "former champion") if succession.former else None
        with placed(plan.file, "nightly", "track"):
            tracked = self._listed() if plan.study.nightly.track is not None else self._successor()
        champion = self.champion and replace(self.champion, role="tracked").title
        self.tracked = list({one.title: one for one in tracked if one.title != champion}.values())

    def _listed(self) -> list[Contender]:
        found = []
        for name in self._plan.study.nightly.track or ():
            if is_registered(name):
                found.append(self._version(name, "tracked"))
            else:
                found += (one for model in models_called(name, self._plan) for one in self._present(model))
        return found

    def _successor(self) -> list[Contender]:
        """The champion's own model and seed, as the study has them now."""
        if not (self.champion and (origin := self.champion.origin)):
            return []
        same = [model for model in study_models(self._plan) if model.pooled == origin.model]
        same = [model for model in same if model.alias == model_alias(origin.model, origin.seed)] or same
        if not same:
            self.warnings.append(f"The study no longer has '{origin.model}'. Name its successor in `nightly.track`.")
        return [one for model in same for one in self._present(model)]

    def _present(self, chosen: StudyModel) -> list[Contender]:
        model = chosen.model
        if chosen.alias in self._aliases:
            return [self._own(self._aliases[chosen.alias], "tracked")]
        if chosen.alias:
            self.warnings.append(f"'{chosen.name}' is not trained yet, so it is left out.")
            return []
        if isinstance(model.base, RegisteredSource):
            return [self._version(model.base.name, "tracked")]
        if isinstance(model, ServedModel):
            # A server can change behind its name, so its replies of earlier nights will not do.
            model = replace(model, base=replace(model.base, name=f"{model.base.name} {self._run_id}"))
        return [Contender(chosen.name, "tracked", model)]

    def _own(self, number: str, role: Role) -> Contender:
        return self._version(f"models:/{self._plan.study.name}/{number}", role)

    def _version(self, uri: str, role: Role) -> Contender:
        study, version = self._plan.study, find_version(self._client, uri)
        origin = origin_of(self._client, self._workspace, version)
        name = origin.model if origin else version.name
        if origin and version.name != study.name:
            name = f"{version.name}/{name}"
        source = RegisteredSource(f"models:/{version.name}/{version.version}", None)
        return Contender(name, role, Model(source, study.prompt.untaught()), str(version.version), origin)
