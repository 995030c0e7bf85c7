"""The `data` and `prompt` sections: which data a study uses, and how an item becomes a prompt."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rpa_core.config.settings import Count, PositiveShare, Seed, Settings
from rpa_core.types.form import Form
from rpa_core.types.rollouts import Language

DimensionName = Literal[
    "memory_consistency",
    "fact_accuracy",
    "boundary_consistency",
    "attribute_consistency_bot",
    "attribute_consistency_human",
    "behavior_consistency_bot",
    "behavior_consistency_human",
    "emotion_self_regulation",
    "empathetic_responsiveness",
    "morality_stability",
    "morality_robustness",
    "human_likeness",
    "engagement",
]


class DataSettings(Settings):
    source: str = Field("starter", min_length=1)
    """`starter`, `troupe`, `characterbench`, `personagym`, a file or folder of [characters](guide/data.md) relative to
    the study, or `module:Class` for [a source of your own](extending.md#a-data-source)."""
    language: Language = "en"
    """The language of the prompts."""
    dimensions: tuple[DimensionName, ...] | None = Field(None, min_length=1)
    """The CharacterBench dimensions to use. By default, all that are present."""
    split_by: Literal["character", "dialogue"] = "character"
    """`character` holds out whole characters. `dialogue` trains every character, and [holds out](guide/data.md#splits)
    some of each one's chats and examples."""
    validation: PositiveShare = 0.1
    """The share of the characters that is for validation, of those whose file names no split."""
    heldout: PositiveShare = 0.2
    """The share of the characters that is held out, of those whose file names no split."""
    seed: Seed = 0
    """The seed of the split."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation + self.heldout >= 1:
            raise ValueError("validation and heldout together leave no characters to train on")
        return self


class PromptStyle(Settings):
    """How one model is prompted."""

    max_tokens: int
    long_profile: Literal["keep", "cut"]
    explain_form: bool
    form: Form = "focus"


class PromptSettings(Settings):
    form: Form = "focus"
    """[The form](guide/data.md#forms) that training teaches. A model that was not taught it answers plainly."""
    max_tokens: Count = 2048
    """A longer prompt loses its oldest turns. The explanation of the form is not counted."""
    long_profile: Literal["keep", "cut"] = "keep"
    """`cut` shortens a long profile before it drops turns, and `keep` leaves it whole."""
    explain_form: Literal["always", "unless_taught"] = "always"
    """`unless_taught` saves [the explanation's](guide/data.md#forms) tokens for models that learn the form in SFT."""

    def style(self, *, taught: bool, form: Form | None = None) -> PromptStyle:
        """A model's prompt style. `taught`: it is an SFT stage, or comes after one. `form`: its own, if it has one."""
        explain = self.explain_form == "always" or not taught
        return PromptStyle(
            max_tokens=self.max_tokens, long_profile=self.long_profile, explain_form=explain, form=form or self.form
        )

    def untaught(self, form: Form | None = None) -> PromptStyle:
        """The prompt style of a model that is evaluated as it is: plain, unless the user names a `form`."""
        return self.style(taught=False, form=form or "plain")
