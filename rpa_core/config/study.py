"""A study: one YAML file's worth of settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from rpa_core.config.arcane import ArcaneSettings
from rpa_core.config.benchmarks import by_key
from rpa_core.config.characters import CharactersSettings
from rpa_core.config.data import DataSettings
from rpa_core.config.evaluation import REGISTRY_SCHEME, EvaluationSettings
from rpa_core.config.judges import Judges
from rpa_core.config.method_conflicts import method_conflict
from rpa_core.config.nightly import NightlySettings
from rpa_core.config.probes import ProbeSettings
from rpa_core.config.prompts import PromptSettings
from rpa_core.config.rewards import RewardSettings, resolve_rewards
from rpa_core.config.settings import Count, Name, Seed, Settings, Whole, as_list
from rpa_core.config.supervised import SftSection, TeacherSettings
from rpa_core.config.training import ComputeSettings, LoraSettings, RlSection

_SECTIONS = (
    *("data", "prompt", "characters", "judges", "rewards", "probes", "lora", "teacher"),
    *("sft", "rl", "evaluate", "arcane", "nightly", "compute"),
)
MOST_MODELS = 2000
_GPU_KEYS = ("gpus", "min_gpus")
_BESIDE_ARCANE = {"format", "name", "description", "model", "seeds", "judges", "lora", "arcane", "compute", *_GPU_KEYS}


class ModelSettings(Settings):
    source: str = Field(min_length=1)
    """A name on the Hugging Face hub, or a folder relative to the study's file."""
    revision: str | None = None
    """A branch, a tag or a commit on the hub."""
    name: Name | None = None
    """Needed in a list of several: it goes before the names of the models trained from this one."""

    @field_validator("source")
    @classmethod
    def _can_be_trained(cls, source: str) -> str:
        if source.startswith((REGISTRY_SCHEME, "http://", "https://")):
            raise ValueError("a study starts from a hub name or a folder; list other models under `evaluate.models`")
        return source


def _model_by_source(value: Any) -> Any:
    return {"source": value} if isinstance(value, str) else value


def _weight_alone(value: Any) -> Any:
    return value if isinstance(value, dict | RewardSettings) else {"weight": value}


class Study(Settings):
    format: Literal[1] = 1
    """The version of this format. A newer one is refused."""
    name: Name
    """Letters, digits and underscores, starting with a letter. By default, the file's name."""
    description: str = ""
    """Shown in the report and the UI."""
    model: Annotated[
        tuple[Annotated[ModelSettings, BeforeValidator(_model_by_source)], ...],
        Field(min_length=1),
        BeforeValidator(as_list),
    ] = ()
    """What training starts from: a hub name, a folder, or `{source, revision, name}`. In a list of several, each needs
    a `name`, which goes before its models' names: `qwen_sft`."""
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1), BeforeValidator(as_list)] = (0,)
    """Every training stage runs once for each, and the leaderboard pools them."""
    data: DataSettings = DataSettings()
    """[The characters](studies.md#data) to train on, and how they are split."""
    prompt: PromptSettings = PromptSettings()
    """[How an item becomes a prompt](studies.md#prompt)."""
    characters: CharactersSettings | None = None
    """With it, models write [dialogues and rubrics](characters.md) from the cards."""
    judges: Judges = Field(default_factory=dict)
    """The study's [judges](judges.md), by name."""
    rewards: dict[Name, Annotated[RewardSettings, BeforeValidator(_weight_alone)]] = Field(default_factory=dict)
    """Changes to [the rewards](rewards.md), by name. By default, they are Character-R1's ten."""
    probes: ProbeSettings = ProbeSettings()
    """What the reward and the benchmark [`probes`](probes.md) share."""
    lora: LoraSettings = LoraSettings()
    """[The adapter](studies.md#lora) that training adds."""
    teacher: TeacherSettings | None = None
    """The model that writes thoughts and replies for [supervised training](supervised.md)."""
    sft: SftSection | None = None
    """With it, the study has [supervised training](supervised.md)."""
    rl: RlSection | None = None
    """With it, the study has [reinforcement learning](studies.md#rl)."""
    evaluate: EvaluationSettings = EvaluationSettings()
    """[Which models answer which benchmarks](studies.md#evaluate), and how."""
    arcane: ArcaneSettings | None = None
    """With it, the study is about [a manager that writes rubrics](methods/arcane.md), which starts from `model`."""
    nightly: NightlySettings = NightlySettings()
    """What [the nightly run](nightly.md) does with the study."""
    compute: ComputeSettings = ComputeSettings()
    """[How the work is laid out](studies.md#compute) on the hardware."""
    gpus: Count = 1
    """How many [GPUs of one machine](gpus.md) each training stage runs on. It changes results only by rounding."""
    min_gpus: Whole = 0
    """With fewer in all, the study does not start. A study with `gpus` above 1 needs that many without saying so."""

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, values: Any) -> Any:
        """A heading with nothing under it asks for the defaults. A stage is left out by leaving out its heading."""
        if not isinstance(values, dict):
            return values
        return {key: {} if value is None and key in _SECTIONS else value for key, value in values.items()}

    @field_validator("model")
    @classmethod
    def _models_named_apart(cls, models: tuple[ModelSettings, ...]) -> tuple[ModelSettings, ...]:
        names = {model.name for model in models}
        if len(models) > 1 and (None in names or len(names) < len(models)):
            raise ValueError("in a list of several models, each needs a `name` of its own beside its `source`")
        return models

    @field_validator("seeds")
    @classmethod
    def _seeds_differ(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice")
        return seeds

    @field_validator("rewards")
    @classmethod
    def _rewards_resolve(cls, rewards: dict[str, RewardSettings]) -> dict[str, RewardSettings]:
        resolve_rewards(rewards)
        return rewards

    @field_validator("evaluate")
    @classmethod
    def _benchmarks_differ(cls, evaluate: EvaluationSettings, known: ValidationInfo) -> EvaluationSettings:
        if data := known.data.get("data"):
            by_key(evaluate.benchmarks, data.language)
        return evaluate

    @model_validator(mode="after")
    def _a_manager_or_characters(self) -> Self:
        if not self.arcane:
            return self
        if other := self.model_fields_set - _BESIDE_ARCANE:
            raise ValueError(f"`{min(other)}` is for a study of characters, and cannot stand beside `arcane`")
        if len(self.model) != bool(self.arcane.sft or self.arcane.gspo):
            raise ValueError("give one `model` if `arcane` has `sft` or `gspo`, which train it, and otherwise none")
        return self

    @model_validator(mode="after")
    def _can_be_planned(self) -> Self:
        methods = sum(len(section.methods) for section in (self.sft, self.rl) if section)
        models = max(1, len(self.model)) * len(self.seeds) * max(1, methods) + len(self.evaluate.models)
        if models > MOST_MODELS:
            raise ValueError(
                f"its models, methods and seeds come to {models:,}, and a study may have {MOST_MODELS:,}: "
                "divide it into several, which share their stages"
            )
        return self

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if not self.model and (self.sft or self.rl):
            raise ValueError("`model` is missing: it names the model that training starts from")
        if not (self.model or self.evaluate.models or self.arcane):
            raise ValueError("`model` is missing. A study that only evaluates may have `evaluate.models` instead")
        if reason := method_conflict(self):
            raise ValueError(reason)
        return self
