"""Which data a study uses."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rpa_core.config.settings import PositiveShare, Seed, Settings
from rpa_core.rollouts import Language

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
    """`starter`, `troupe`, `characterbench`, `personagym`, a file or folder of [characters](data.md) relative to the
    study, or `module:Class` for [a source of your own](extending.md#a-data-source)."""
    language: Language = "en"
    """The language of the prompts."""
    dimensions: tuple[DimensionName, ...] | None = Field(None, min_length=1)
    """The CharacterBench dimensions to use. By default, all that are present."""
    split_by: Literal["character", "dialogue"] = "character"
    """`character` holds out whole characters. `dialogue` trains every character, and [holds out](data.md#splits) some
    of each one's chats and examples."""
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
