"""Rubric synthesis: each held-out task's rubric, as a manager writes it or as it was published, and its shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from rpa_assets.sources.source import Source
from rpa_assets.stages.arcane.cast import Seats
from rpa_assets.stages.arcane.consultations import ConsultationsStage, consulted
from rpa_assets.stages.display import verbatim
from rpa_assets.stages.speakers import AnyModel, open_agent
from rpa_assets.stages.stage import Audit, Outcome, Part, Resolution, Stage
from rpa_assets.stages.training import Model
from rpa_core.agents.manager import Consultation, consult, task_brief
from rpa_core.datasets.gold_tasks import GoldTask
from rpa_core.datasets.ordering import stable_seed
from rpa_core.progress import Progress
from rpa_core.rubrics.files import dump_rubric
from rpa_core.rubrics.shape import count_problem, shares_problem, verifier_problem


@dataclass(frozen=True, eq=False)
class RubricsStage(ConsultationsStage):
    manager: AnyModel | None
    """None for the gold rubrics."""

    kind = "synthesis"
    version = 1
    tools = ("huggingface",)
    audits = (
        Audit("parses", "Each rubric parses.", "unparsed"),
        Audit("criteria_count", "Each rubric has from min_criteria to max_criteria criteria.", "wrong_count"),
        Audit("stage_shares", "Gate, verification and quality hold 20-30, 40-50 and 20-30%.", "wrong_shares"),
        Audit("verifiable", "Each criterion can be verified.", "unverifiable"),
    )

    @property
    def devices(self) -> int:
        return max(isinstance(self.manager, Model), self.cast.devices("stakeholder")) if self.manager else 0

    def settings(self) -> dict[str, Any]:
        arcane = self.cast.arcane
        if self.manager is None:
            return {"criteria": [arcane.manager.min_criteria, arcane.manager.max_criteria]}
        dtype = {"dtype": self.cast.compute.dtype} if self.devices else {}
        return {"manager": arcane.manager, "seed": arcane.seed, **self.cast.settings("stakeholder"), **dtype}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"tasks": self.split.heldout(), **(self.manager.inputs() if self.manager else {})}

    def sources(self) -> Mapping[str, Source]:
        return {"base": self.manager.base, **self.cast.sources("stakeholder")} if self.manager else {}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        arcane, seats = self.cast.arcane, Seats(self.cast, run)

        def write(tasks: Sequence[GoldTask]) -> list[Consultation]:
            if self.manager is None:
                return [Consultation(task.id, (), "", task.gold, "written", "") for task in tasks]
            episodes = [
                (task_brief(task.id, task.prompt, arcane.manager), stable_seed(arcane.seed, "consultation", task.id))
                for task in tasks
            ]
            manager = open_agent(self.manager, run, self.cast.compute)
            return consult(episodes, manager, seats.stakeholder(tasks), arcane.manager, progress)

        consultations = self.hold(run, folder, self.split.read(run, "heldout"), write)
        for one in consultations:
            if one.rubric:
                (folder / f"{one.item}.yaml").write_text(dump_rubric(one.rubric), encoding="utf-8")
        held, shape = consulted(consultations), self._shape(consultations)
        return Outcome(held.facts | shape.facts, [*held.warnings, *shape.warnings])

    def present(self, run: Resolution) -> dict[str, Any]:
        rubrics = [one.rubric for one in self.read(run).values() if one.rubric]
        return {"sample": verbatim([dump_rubric(rubrics[0])])} if rubrics else {}

    def _shape(self, consultations: Sequence[Consultation]) -> Outcome:
        manager = self.cast.arcane.manager
        rubrics = {one.item: one.rubric for one in consultations if one.rubric}
        found = {
            "wrong_count": [count_problem(one, manager.min_criteria, manager.max_criteria) for one in rubrics.values()],
            "wrong_shares": list(map(shares_problem, rubrics.values())),
            "unverifiable": list(map(verifier_problem, rubrics.values())),
        }
        facts: dict[str, int | float | str] = {}
        warnings = []
        for fact, problems in found.items():
            failed = [f"{item}: {problem}" for item, problem in zip(rubrics, problems, strict=True) if problem]
            facts[fact] = len(failed)
            if failed:
                warnings.append(f"{len(failed)} of {len(rubrics)} rubrics fail a check on shape. {failed[0]}")
        if rubrics:
            facts["criteria_a_rubric"] = fmean(len(list(one.every_criterion())) for one in rubrics.values())
        return Outcome(facts, warnings)
