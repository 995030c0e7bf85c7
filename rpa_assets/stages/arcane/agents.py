"""The models around the manager, and what the stages that ask them share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Resolution
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.models import AnyModel, Model, open_agent
from rpa_core import ranks
from rpa_core.arcane.gdpval.tasks import GoldTask
from rpa_core.arcane.stakeholder import ModelStakeholder, Preferences, outline
from rpa_core.config.agents import StakeholderSettings, WorkerSettings
from rpa_core.config.arcane import ArcaneSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.inference.chat import ChatModel
from rpa_core.inference.endpoint.adaptations import adaptation_fact

if TYPE_CHECKING:
    from rpa_core.arcane.worker import Worker

Role = Literal["teacher", "stakeholder", "worker", "judge"]


@dataclass(frozen=True, eq=False)
class Agents:
    """The model for each role, and the judge. Only the roles that a stage names enter its fingerprint."""

    arcane: ArcaneSettings
    models: Mapping[Role, AnyModel]
    judge: StudyJudge
    compute: ComputeSettings

    def devices(self, *roles: Role) -> int:
        """How many devices these roles need. Local models share one."""
        local = any(isinstance(self.models.get(role), Model) for role in roles)
        return max(int(local), self.judge.devices if "judge" in roles else 0)

    def settings(self, *roles: Role) -> dict[str, Any]:
        behaviours = {
            "teacher": {},
            "stakeholder": self.stakeholder_settings(),
            "worker": self.arcane.worker.model_dump(mode="json", include=set(WorkerSettings.model_fields)),
            "judge": self.judge.settings(),
        }
        local = any(isinstance(self.models.get(role), Model) for role in roles)
        return {role: behaviours[role] for role in roles} | ({"dtype": self.compute.dtype} if local else {})

    def stakeholder_settings(self) -> dict[str, Any]:
        return self.arcane.stakeholder.model_dump(mode="json", include=set(StakeholderSettings.model_fields))

    def sources(self, *roles: Role) -> dict[str, Source]:
        models: dict[str, Source] = {role: self.models[role].base for role in roles if role != "judge"}
        return {**models, **(self.judge.sources() if "judge" in roles else {})}


class OpenAgents:
    """Opens the agents' chat models for one stage, on first use. Roles that name one model share its weights."""

    def __init__(self, cast: Agents, run: Resolution) -> None:
        self._cast, self._run = cast, run
        self._open: dict[Source, ChatModel] = {}

    def agent(self, role: Role) -> ChatModel:
        model = self._cast.models[role]
        if model.base not in self._open:
            self._open[model.base] = open_agent(model, self._run, self._cast.compute)
        return self._open[model.base]

    def stakeholder(self, tasks: Sequence[GoldTask]) -> ModelStakeholder:
        preferences = {task.id: Preferences(task.occupation, outline(task.gold)) for task in tasks}
        return ModelStakeholder(self.agent("stakeholder"), preferences, self._cast.arcane.stakeholder)

    def worker(self) -> "Worker":
        from rpa_core.arcane.worker import Worker

        return Worker(self.agent("worker"), self._cast.arcane.worker)

    def facts(self) -> dict[str, int | float | str]:
        counts = [counted for own in ranks.gather([agent.facts() for agent in self._open.values()]) for counted in own]
        names = ("calls", "input_tokens", "output_tokens", "trimmed", "failed") if counts else ()
        adapted = adaptation_fact((note for agent in self._open.values() for note in agent.adapted), "agents_adapted")
        return {**{f"agents_{name}": sum(int(each.get(name, 0)) for each in counts) for name in names}, **adapted}
