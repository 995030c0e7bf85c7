"""Each benchmark's own settings."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.settings import Count, Name, Settings, as_list
from rpa_core.rollouts import Language

OWN_SPLITS = ("heldout", "validation")
OF_OWN_DATA = (*OWN_SPLITS, "probes")
JUDGED = ("characterbench", "personagym", "rolemrc")
ENGLISH_ONLY = ("personagym", "rolemrc")
_ONLY_FOR = {
    "judges": (*JUDGED, *OWN_SPLITS),
    "templates": ("characterbench",),
    "likelihood": ("socialbench",),
    "examples": ("personagym",),
    "bertscore": ("rolemrc",),
}


class BertScoreSettings(Settings):
    model: str = Field(min_length=1)
    """A text encoder: a name on the Hugging Face hub, or a folder relative to the study's file."""
    layer: Count
    """The layer whose output is compared."""


BERTSCORE = BertScoreSettings(model="FacebookAI/roberta-large", layer=17)
"""What the `bert-score` package uses for English, as RoleMRC's authors did."""


class BenchmarkSettings(Settings):
    name: Literal["heldout", "validation", "probes", "characterbench", "socialbench", "personagym", "rolemrc"]
    """The first two are splits of the study's data, and [`probes`](probes.md) are made from its cards. A benchmark
    that the study trains on is its held-out part."""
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
        for setting, names in _ONLY_FOR.items():
            if self.name not in names and getattr(self, setting) != type(self).model_fields[setting].default:
                raise ValueError(f"{setting} applies only to {', '.join(names)}")
        if self.name in ENGLISH_ONLY and self.language not in (None, "en"):
            raise ValueError(f"{self.name} is in English only")
        if self.judges and len(set(self.judges)) < len(self.judges):
            raise ValueError("a judge is listed twice")
        return self


def _benchmark_by_name(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


Benchmarks = Annotated[
    tuple[Annotated[BenchmarkSettings, BeforeValidator(_benchmark_by_name)], ...],
    BeforeValidator(as_list),
]


def by_key(benchmarks: Sequence[BenchmarkSettings], data_language: Language) -> dict[str, BenchmarkSettings]:
    """Each with its language, under its name in asset keys. That holds the language where both are listed."""
    listed = Counter(benchmark.name for benchmark in benchmarks)
    keyed: dict[str, BenchmarkSettings] = {}
    for benchmark in benchmarks:
        language = "en" if benchmark.name in ENGLISH_ONLY else benchmark.language or data_language
        if benchmark.name in OF_OWN_DATA and language != data_language:
            raise ValueError(f"the benchmark '{benchmark.name}' is in the data's language, {data_language}")
        key = f"{benchmark.name}_{language}" if listed[benchmark.name] > 1 else benchmark.name
        if key in keyed:
            raise ValueError(f"the benchmark '{benchmark.name}' is listed twice in one language")
        keyed[key] = benchmark.model_copy(update={"language": language})
    return keyed
