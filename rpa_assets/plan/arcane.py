"""An ARCANE study's stages: the tasks, the managers, and each condition's rubrics, candidates and grades."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.engine.sources.source import errors_located_at
from rpa_assets.engine.stage import Label, Stage
from rpa_assets.stages.arcane.agents import Agents, Role
from rpa_assets.stages.arcane.attempts import AttemptsStage
from rpa_assets.stages.arcane.consultations import DialoguesStage, RubricsStage
from rpa_assets.stages.arcane.grades import GradesStage
from rpa_assets.stages.arcane.managers import ManagerPolicyStage, ManagerSftStage
from rpa_assets.stages.arcane.tasks import TaskSplitStage
from rpa_assets.stages.judges import StudyJudge, judge_named
from rpa_assets.stages.models import AnyModel, Model, named_model
from rpa_core.arcane.candidates import family_warning
from rpa_core.benchmarks.gdpval import GDPVAL
from rpa_core.config.arcane import ArcaneSettings
from rpa_core.config.evaluation import ChatModelSettings
from rpa_core.inference.chat import UNSTYLED
from rpa_core.study.study import Study


class ArcanePlan:
    def __init__(self, file: Path, study: Study, arcane: ArcaneSettings, judges: Mapping[str, StudyJudge]) -> None:
        self._file, self._study, self._arcane = file, study, arcane
        agents: dict[Role, ChatModelSettings | None] = {
            "teacher": arcane.teacher,
            "stakeholder": arcane.stakeholder,
            "worker": arcane.worker,
        }
        models = {role: named_model(one, UNSTYLED, file, ("arcane", role)) for role, one in agents.items() if one}
        with errors_located_at(file, "arcane", "judge"):
            self._cast = Agents(arcane, models, judge_named(arcane.judge, judges), study.compute)
        label = Label(f"split/{study.name}", "The tasks of each split, with their gold rubrics.", study.name)
        self._split = TaskSplitStage(label, file, arcane.tasks, bool(arcane.sft or arcane.gspo))

    def warnings(self) -> tuple[str, ...]:
        worker, judge = self._arcane.worker, self._cast.judge
        name = worker.endpoint.model if worker.endpoint else str(worker.source)
        judges = (getattr(one.chosen, "model", "") for one in judge.members or (judge,))
        return tuple(warning for model in judges if (warning := family_warning(model, name)))

    def stages(self) -> list[Stage]:
        """Each condition's grades stage, in the order in which the report compares them."""
        study = self._study.name
        graded = [self._graded("none", Label("", "", study, "none"), None)]
        for name, label, manager in self._managers():
            graded.append(self._graded(name, label, self._rubrics(name, label, manager)))
        gold = Label("", "", study, "gold")
        last = self._graded("gold", gold, self._rubrics("gold", gold, None))
        return [*graded, replace(last, cautions=self.warnings())]

    def _managers(self) -> Iterator[tuple[str, Label, AnyModel]]:
        """Yield each manager, given or trained: its part of a key, its label, and its model."""
        study, arcane, file = self._study, self._arcane, self._file
        for index, chosen in enumerate(arcane.managers):
            model = named_model(chosen, UNSTYLED, file, ("arcane", "managers", index))
            yield chosen.name, Label("", "", study.name, chosen.name), model
        if not self._split.trains:
            return
        base = ModelSource(study.model[0].source, file.parent, study.model[0].revision, named_at=(file, ("model",)))
        label = Label(f"teacher/{study.name}", "A teacher's dialogues that lead to the gold rubrics.", study.name)
        dialogues = DialoguesStage(label, self._split, self._cast)
        for seed in study.seeds:
            start, shared = Model(base, UNSTYLED), (self._split, UNSTYLED, study.lora, study.compute, seed)
            if arcane.sft:
                name, label = self._trained("sft", "sft", seed, "Supervised fine-tuning on the manager's turns.")
                start = ManagerSftStage(label, start, *shared, arcane.sft, dialogues, gpus=study.gpus).result()
                yield name, label, start
            if arcane.gspo:
                name, label = self._trained("policy", "gspo", seed, f"GSPO, for {arcane.gspo.steps} steps.")
                policy = ManagerPolicyStage(label, start, *shared, arcane.gspo, self._cast, gpus=study.gpus)
                yield name, label, policy.result()

    def _trained(self, kind: str, model: str, seed: int, description: str) -> tuple[str, Label]:
        name = model if len(self._study.seeds) == 1 else f"{model}_seed{seed}"
        return name, Label(f"{kind}/{self._study.name}/{name}", description, self._study.name, model, seed, model)

    def _rubrics(self, name: str, label: Label, manager: AnyModel | None) -> RubricsStage:
        description = f"The rubrics that {name} writes after consulting." if manager else "The gold rubrics."
        return RubricsStage(self._label("rubrics", name, label, description), self._split, self._cast, manager)

    def _graded(self, name: str, label: Label, rubrics: RubricsStage | None) -> GradesStage:
        made = self._label("candidates", name, label, f"{self._arcane.candidates} attempts at each held-out task.")
        graded = self._label("eval", name, label, "Each candidate's points, and what choosing among them is worth.")
        attempts = AttemptsStage(made, self._split, self._cast, rubrics)
        return GradesStage(replace(graded, key=f"{graded.key}/{GDPVAL}"), attempts)

    def _label(self, kind: str, name: str, label: Label, description: str) -> Label:
        return replace(label, key=f"{kind}/{self._study.name}/{name}", description=description, benchmark=GDPVAL)
