"""A study's judges."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, RootModel, model_validator

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.settings import Count, Name, NonNegative, Plugin, Settings, Whole, expand_plugin
from rpa_core.types.errors import suggestion

MAX_CHARACTERS = 100_000


class CalibrationSettings(Settings):
    max_items: Annotated[Count, Field(ge=10)] = 100
    """Labelled records for each dimension."""


class _JudgeSettings(Settings):
    calibrate: CalibrationSettings | None = None
    """Also measure the judge against people's labels. This changes no verdict."""


class _ReadingJudgeSettings(_JudgeSettings):
    max_characters: Count = MAX_CHARACTERS
    """Of a worker's deliverables, all together. The rest is cut, and that is reported."""

    def sight(self) -> dict[str, Any]:
        """The settings that limit how much of the deliverables it is shown, where they are not the default."""
        return self.model_dump(include={"max_characters", "pages"}, exclude_defaults=True)


class EndpointJudgeSettings(EndpointSettings, _ReadingJudgeSettings):
    kind: Literal["endpoint"]
    """A model behind an OpenAI-compatible server."""
    temperature: NonNegative = 0.0
    """The temperature at which it answers."""
    max_new_tokens: Count = 512
    """The most tokens of its answer."""
    structured: bool = True
    """Send a JSON schema for the verdict. False for a server that refuses one."""
    reasks: Whole = 2
    """How often an unreadable verdict is asked for again."""
    pages: Whole = 0
    """For a model that sees: how many images, and pages of PDFs, go with the deliverables' text."""

    def asking(self) -> dict[str, Any]:
        """The settings that decide a verdict, beside the endpoint's identity and the case."""
        return self.model_dump(include={"temperature", "max_new_tokens", "structured"})


class LocalJudgeSettings(_ReadingJudgeSettings):
    kind: Literal["local"]
    """A language model on this machine."""
    model: str = Field(min_length=1)
    """A name on the Hugging Face hub, or a folder relative to the study's file."""
    revision: str | None = None
    """A branch, a tag or a commit on the hub."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """The precision of its arithmetic. `auto` goes by the device."""


class LightJudgeSettings(_JudgeSettings):
    """The light judge's settings. Each model is a hub name, or a folder relative to the study's file."""

    kind: Literal["light"]
    """Regressions on small encoders, fitted to CharacterBench's labels."""
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A sentence embedder: a hub name or a folder."""
    entailment_model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """A hub name or a folder. It needs the classes `entailment` and `contradiction`."""


class PanelSettings(_JudgeSettings):
    kind: Literal["panel"]
    """The mean of other judges."""
    members: tuple[Name, ...]
    """Other judges of the study."""

    @model_validator(mode="after")
    def _several_and_each_once(self) -> Self:
        if len(set(self.members)) < max(len(self.members), 2):
            raise ValueError("a panel needs two or more members, each listed once")
        return self


class CustomJudgeSettings(_JudgeSettings):
    kind: Literal["custom"]
    """`module:Class` for [a judge of your own](extending.md#a-kind-of-judge)."""
    implementation: Plugin
    """`module:Class`. Writing that as the `kind` sets it."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of the class."""


def _expand_kind(values: Any) -> Any:
    return expand_plugin(values, "kind", "custom")


JudgeSettings = Annotated[
    EndpointJudgeSettings | LocalJudgeSettings | LightJudgeSettings | PanelSettings | CustomJudgeSettings,
    Field(discriminator="kind"),
    BeforeValidator(_expand_kind),
]


class OneJudge(RootModel[JudgeSettings]):
    """A file that holds one judge's settings."""


def _panels_name_judges(judges: dict[str, JudgeSettings]) -> dict[str, JudgeSettings]:
    panels = {name: judge for name, judge in judges.items() if isinstance(judge, PanelSettings)}
    for name, panel in panels.items():
        for member in panel.members:
            if member in panels:
                raise ValueError(f"the panel '{name}' lists the panel '{member}'; list its members")
            if member not in judges:
                others = judges.keys() - panels.keys()
                advice = suggestion(member, others) if others else "Add it under `judges`."
                raise ValueError(f"the panel '{name}' lists '{member}', which is not a judge of the study. {advice}")
    return judges


Judges = Annotated[dict[Name, JudgeSettings], AfterValidator(_panels_name_judges)]
