"""The `characters` and `probes` sections: what is made from a study's cards."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rpa_core.config.agents import MIN_LINE_TOKENS, Characters
from rpa_core.config.evaluation import ChatModelSettings, by_source
from rpa_core.config.rewards import DEFAULT_EMBEDDER
from rpa_core.config.settings import Count, NonNegative, Seed, Settings, Share, Whole
from rpa_core.types.rollouts import Language

Role = Literal["teacher", "user", "manager", "author"]
Speaker = Annotated[ChatModelSettings, BeforeValidator(by_source)]
ENGLISH_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


class _Sampled(Settings):
    temperature: NonNegative = 0.7
    """The temperature of sampling, for all four models."""
    seed: Seed = 0
    """The seed of sampling, for all four models."""


class DialogueSettings(_Sampled):
    dialogues: Whole = 8
    """For each character, of each of the two kinds. At least 3, or 0 for none."""
    turns: Count = 2
    """The exchanges in a dialogue of the kind `chat`."""
    reply_tokens: Count = 96
    """The teacher's limit. A sentence that it cuts off is left out."""

    @field_validator("dialogues")
    @classmethod
    def _one_for_each_split(cls, count: int) -> int:
        if count in (1, 2):
            raise ValueError("write at least 3 of each kind, one for each split, or 0 for none")
        return count


class DraftSettings(_Sampled):
    questions: Annotated[Whole, Field(le=20)] = 3
    """The most that the manager asks the author, in one turn."""
    criteria: Annotated[Count, Field(le=20)] = 4
    """The most that the manager adds to those which follow from the card."""
    line_tokens: Annotated[Count, Field(ge=MIN_LINE_TOKENS)] = 40
    """A local manager's limit for a question or a criterion."""
    card_characters: Characters = 6000
    """A longer card loses its middle, for the manager and the simulated author."""
    structured: bool = True
    """Send an endpoint a JSON schema. False for a server that refuses one."""


class CharactersSettings(DialogueSettings, DraftSettings):
    teacher: Speaker
    """Writes the character's replies. A hub name, a folder, or `{endpoint: {url, model}}`."""
    user: Speaker | None = None
    """The simulated user. By default, the teacher."""
    manager: Speaker | None = None
    """The writer of rubrics. By default, the teacher."""
    author: Speaker | None = None
    """The simulated author, whom the manager asks. By default, the teacher."""
    rubrics: str | None = Field(None, min_length=1)
    """The folder of the editable rubrics, relative to the study's file. By default, `rubrics/<study>`."""
    min_preferred: Share = 0.5
    """[The check](guide/characters.md#the-check) refuses a rubric that prefers its character's lines in a smaller share
    of pairs."""

    def agent(self, role: Role) -> Role:
        """The key that names the role's model."""
        return role if getattr(self, role) else "teacher"

    def writing(self) -> DialogueSettings:
        return DialogueSettings(**self.model_dump(include=set(DialogueSettings.model_fields)))

    def drafting(self) -> DraftSettings:
        return DraftSettings(**self.model_dump(include=set(DraftSettings.model_fields)))

    @model_validator(mode="before")
    @classmethod
    def _a_heading_alone(cls, values: Any) -> Any:
        if not values:
            raise ValueError("it needs a `teacher`: the model that writes from the cards")
        return values


class ProbeSettings(Settings):
    sft_pairs: Whole = 14
    """With the reward `probes`, SFT also learns answers to this many pairs of each kind, and to six times as many of
    `facts` and `memory`, so that RL samples the right behaviour."""
    entailment: str = Field("cross-encoder/nli-deberta-v3-small", min_length=1)
    """The English model that decides what a rule cannot: a hub name or a folder."""
    embedder: str | None = Field(None, min_length=1)
    """The sentence embedder of the guard on relevance. By default, a small one for the data's language."""

    def embedder_for(self, language: Language) -> str:
        return self.embedder or (ENGLISH_EMBEDDER if language == "en" else DEFAULT_EMBEDDER)
