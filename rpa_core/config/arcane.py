"""A study of ARCANE: its tasks, each agent's model, how the manager is trained, and how many candidates are graded."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rpa_core.config.agents import ManagerSettings, StakeholderSettings, SteeringSettings, WorkerSettings
from rpa_core.config.evaluation import ChatModelSettings
from rpa_core.config.methods import PlainSettings
from rpa_core.config.settings import Count, Name, NonNegative, Positive, Seed, Settings, Share, Whole, as_list
from rpa_core.config.supervised import EpochSettings

CONDITIONS = ("none", "sft", "gspo", "gold")
NOT_FOR_A_MANAGER = {
    "method",
    "name",
    "start",
    "keep_steps",
    "form",
    "conversations",
    "guidance",
    "guide_from",
    "env",
    "max_items",
    "max_new_tokens",
    "character_groups",
    "embedder",
    "log_identification_entropy",
    "reply_states",
}
"""The settings of `rl` that are about characters, or that the rest of the section decides."""


class TaskSettings(Settings):
    """Which tasks of the published split are used. A count that is left out takes all that there are."""

    train: Count | None = None
    """How many of the published training tasks. By default, all."""
    validation: Whole = 16
    """Taken from the published training tasks, and not trained on. They pick GSPO's checkpoint."""
    heldout: Count | None = None
    """How many of the published evaluation tasks. By default, all."""
    order: Literal["random", "shortest"] = "random"
    """Which tasks come first. `shortest` goes by the characters of the task's prompt."""
    seed: Seed = 0
    """The seed of the random order."""
    reference_files: bool = True
    """False leaves out the tasks that come with any."""
    code_rules: bool = True
    """False takes them out of the gold rubrics, which then need no sandbox."""
    judged_per_stage: Count | None = None
    """Each stage of a gold rubric keeps only this many of its judged criteria, the heaviest, which take over the weight
    of the rest. By default, all."""


class StakeholderModel(StakeholderSettings, ChatModelSettings):
    pass


class WorkerModel(WorkerSettings, ChatModelSettings):
    pass


class UntrainedManager(ChatModelSettings):
    name: Name
    """Its name on the leaderboard."""


class ManagerSftSettings(EpochSettings):
    learning_rate: Positive = 2e-4


class ManagerGspoSettings(PlainSettings):
    method: Literal["gspo"] = "gspo"
    question_cost: NonNegative = 0.05
    """What asking every question that is allowed takes from the return."""
    verifier_cost: NonNegative = 0.05
    """What a rubric of `max_criteria` judged criteria takes from it."""
    replay: Share = 0.25
    """The share of groups, those of the lowest mean return, that is trained on twice."""

    @model_validator(mode="after")
    def _only_what_applies(self) -> Self:
        if unused := self.model_fields_set & NOT_FOR_A_MANAGER:
            raise ValueError(f"`{min(unused)}` is a setting of `rl`, and does not apply to a manager")
        return self

    def arguments(self) -> dict[str, Any]:
        return {"share": self.replay}


def _by_source(value: Any) -> Any:
    return {"source": value} if isinstance(value, str) else value


class ArcaneSettings(Settings):
    tasks: TaskSettings = TaskSettings()
    """Which tasks of the published split are used."""
    manager: ManagerSettings = ManagerSettings()
    """[The manager's settings](reference/studies.md#arcanemanager), for training and evaluation alike."""
    stakeholder: Annotated[StakeholderModel, BeforeValidator(_by_source)]
    """A hub name or folder, or `{source, …}` or `{endpoint, …}` with
    [the stakeholder's settings](reference/studies.md#arcanestakeholder)."""
    worker: Annotated[WorkerModel, BeforeValidator(_by_source)]
    """A hub name or folder, or `{source, …}` or `{endpoint, …}` with
    [the worker's settings](reference/studies.md#arcaneworker)."""
    teacher: Annotated[ChatModelSettings, BeforeValidator(_by_source)] | None = None
    """The model that writes SFT's dialogues."""
    judge: Name
    """One of the study's [judges](guide/evaluation.md#judges). It decides the judged criteria of every rubric. One of
    the worker's family gets a warning."""
    sft: ManagerSftSettings | None = None
    """With it, the manager [learns from the teacher's dialogues](methods/arcane.md#training-the-manager)."""
    gspo: ManagerGspoSettings | None = None
    """With it, the manager [is trained by GSPO](methods/arcane.md#training-the-manager)."""
    managers: Annotated[tuple[UntrainedManager, ...], BeforeValidator(as_list)] = ()
    """More conditions, evaluated untrained: `{name, source}` or `{name, endpoint}`."""
    candidates: Annotated[Count, Field(le=64)] = 8
    """For each task and condition. N runs over the powers of two up to it."""
    steering: SteeringSettings | None = None
    """[A search's settings](reference/studies.md#arcanesteering). Each candidate is then the choice of one such search,
    so `best_of_1` is the search's own result."""
    gates: bool = True
    """Whether gates act in evaluation. Training and searches ignore them."""
    min_coverage: Share = 0.8
    """The least share of a rubric's weight that must be scored. Under it, work has no gold score, and none in a
    search."""
    seed: Seed = 0
    """Of the teacher's dialogues, and of the consultations and candidates in evaluation."""

    @property
    def needs_sandbox(self) -> bool:
        return self.tasks.code_rules or "python" in self.worker.tools or "code" in self.manager.kinds

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, values: Any) -> Any:
        """Read a heading with nothing under it as asking for the defaults."""
        if not isinstance(values, dict):
            return values
        headings = ("tasks", "manager", "sft", "gspo", "steering")
        return {key: {} if value is None and key in headings else value for key, value in values.items()}

    @field_validator("sft", "gspo")
    @classmethod
    def _can_train(cls, settings: ManagerSftSettings | ManagerGspoSettings) -> Any:
        if conflict := settings.conflict():
            raise ValueError(conflict)
        return settings

    @field_validator("managers")
    @classmethod
    def _named_apart(cls, managers: tuple[UntrainedManager, ...]) -> tuple[UntrainedManager, ...]:
        names = [*CONDITIONS, *(manager.name.lower() for manager in managers)]
        if len(set(names)) < len(names):
            raise ValueError(f"two models would be called '{max(names, key=names.count)}'; change a `name`")
        return managers

    @model_validator(mode="after")
    def _a_teacher_for_sft(self) -> Self:
        if self.sft and not self.teacher:
            raise ValueError("`sft` learns from a teacher's dialogues, and there is no `teacher`")
        if self.sft and "judge" not in self.manager.kinds:
            raise ValueError("`sft` teaches gold rubrics as judged criteria, so the manager's `kinds` needs judge")
        if self.teacher and not self.sft:
            raise ValueError("a `teacher` writes for `sft`, and there is none")
        return self
