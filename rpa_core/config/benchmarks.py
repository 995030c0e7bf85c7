"""Each benchmark's own settings."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.settings import Count, Name, Plugin, Settings, as_list
from rpa_core.rollouts import Language


class BertScoreSettings(Settings):
    model: str = Field(min_length=1)
    """A text encoder: a name on the Hugging Face hub, or a folder relative to the study's file."""
    layer: Count
    """The layer whose output is compared."""


BERTSCORE = BertScoreSettings(model="FacebookAI/roberta-large", layer=17)
"""What the `bert-score` package uses for English, as RoleMRC's authors did."""


class BenchmarkSettings(Settings):
    name: Name
    """`heldout` and `validation` are splits of the study's data, and [`probes`](probes.md) are made from its cards. The
    others are [published](benchmarks.md), or [your own](extending.md#a-benchmark), as `module:Class`. A benchmark that
    the study trains on is its held-out part."""
    implementation: Plugin | None = None
    """`module:Class`. Writing that as the `name` sets it, and names the benchmark after the class."""
    language: Language | None = None
    """By default, the language of the study's data."""
    max_items: Count | None = None
    """A seeded sample, as even over the benchmark's columns as it can be. `probes` has 504 by default."""
    judges: Annotated[tuple[Name, ...], BeforeValidator(as_list)] | None = None
    """Which of the study's judges rate the replies. By default, all that evaluate; on the study's splits, none."""
    templates: str | None = Field(None, min_length=1)
    """A checkout of CharacterBench, relative to the study's file, whose judge templates stand in for ours."""
    likelihood: bool = False
    """Also score SocialBench by the likelihood of each option, which needs the model's weights."""
    examples: EndpointSettings | None = None
    """The model that writes PersonaGym's example answers for each score."""
    bertscore: BertScoreSettings | None = BERTSCORE
    """The encoder of RoleMRC's BERTScore. `null` leaves BERTScore out."""

    def choice_of_items(self) -> dict[str, Any]:
        """What decides the items. The rest only scores them, and must not have them answered again."""
        return self.model_dump(include={"name", "language", "max_items"})

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.judges and len(set(self.judges)) < len(self.judges):
            raise ValueError("a judge is listed twice")
        return self

    @property
    def source(self) -> str:
        """What the registry finds it by."""
        return self.implementation or self.name
