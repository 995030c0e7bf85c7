"""Which models answer which benchmarks, and how."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.settings import Count, Name, NonNegative, PositiveShare, Seed, Settings, as_list
from rpa_core.form import Form

REGISTRY_SCHEME = "models:"


class DecodingSettings(Settings):
    temperature: NonNegative = 0.0
    """The temperature of sampling. 0 is greedy."""
    top_p: PositiveShare = 1.0
    """Only the likeliest tokens that make up this share are sampled."""
    max_new_tokens: Count = 256
    """The most tokens of a reply. The default rises to the longest that training allows. It is refused before any work
    if it fills a model's whole window."""
    seed: Seed = 0
    """The seed of sampling."""

    def in_effect(self) -> dict[str, Any]:
        unused = {"top_p", "seed"} if self.temperature == 0 else set()
        return self.model_dump(include=set(DecodingSettings.model_fields) - unused)


class SpeakerSettings(Settings):
    """A model that the study only asks, and does not train."""

    source: str | None = Field(None, min_length=1)
    """A hub name, a model's or an adapter's folder beside the study, `models:/name@alias` or `models:/name/3`."""
    revision: str | None = None
    """A branch, a tag or a commit on the hub."""
    endpoint: EndpointSettings | None = None
    """An OpenAI-compatible server, in place of a `source`."""

    @property
    def is_registered(self) -> bool:
        return (self.source or "").startswith(REGISTRY_SCHEME)

    @field_validator("source")
    @classmethod
    def _not_an_address(cls, source: str | None) -> str | None:
        if source and source.startswith(("http://", "https://")):
            raise ValueError("a server is given as `endpoint: {url: ..., model: ...}`")
        return source

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.source is None) == (self.endpoint is None):
            raise ValueError("give either a `source` or an `endpoint`")
        if self.revision and (self.endpoint or self.is_registered):
            raise ValueError("only a model on the hub has a `revision`")
        return self


class ModelUnderTest(SpeakerSettings):
    name: Name
    """Its name on the leaderboard."""
    form: Form | None = None
    """The form that it was taught. By default, it answers plainly."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_name(cls, values: Any) -> Any:
        if isinstance(values, str):
            raise ValueError("a model needs a name on the leaderboard: write {name: ..., source: ...}")
        return values

    @model_validator(mode="after")
    def _keeps_its_form(self) -> Self:
        if self.form and self.is_registered:
            raise ValueError("a registered model is prompted as it was trained, so it takes no `form`")
        return self


class SimulatedUser(SpeakerSettings):
    temperature: NonNegative = 0.7
    """The temperature of sampling."""
    max_new_tokens: Count = 64
    """The most tokens of one turn."""

    def decoding(self, seed: int) -> DecodingSettings:
        return DecodingSettings(temperature=self.temperature, max_new_tokens=self.max_new_tokens, seed=seed)


def by_source(value: Any) -> Any:
    return {"source": value} if isinstance(value, str) else value


class ConversationSettings(Settings):
    user: Annotated[SimulatedUser, BeforeValidator(by_source)]
    """The model that plays the user: a `source`, or `{source or endpoint, temperature: 0.7, max_new_tokens: 64}`."""
    turns: Annotated[Count, Field(ge=2)] = 8
    """The replies in each conversation."""
    max_items: Count = 24
    """How many conversations, spread evenly over the characters."""
    split: Literal["heldout", "validation"] = "heldout"
    """The part of the study's data that gives the characters and the openings."""
    recall: bool = True
    """Whether the user's first turn holds a fact, to be asked for aside at each later turn. It doubles the replies to
    generate."""
    judges: Annotated[tuple[Name, ...], BeforeValidator(as_list)] | None = None
    """Which of the study's judges rate `drift`. By default, all but the light judge."""
