"""The types that every other module uses: prompt, rollout, reward, group and verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from os.path import commonprefix
from typing import Any, Final, Literal

Language = Literal["en", "zh"]
Split = Literal["train", "validation", "heldout"]
Stream = Literal["task", "style"]
Origin = Literal["policy", "anchor", "teacher", "replay", "greedy"]


class NotApplicable(Enum):
    NOT_APPLICABLE = "not applicable"


NOT_APPLICABLE: Final = NotApplicable.NOT_APPLICABLE
"""What a reward returns when the prompt gives it nothing to measure. `None` means that it tried and failed."""

SYSTEM: Final = "(system)"
"""The `speaker` of a system message in the middle of a chat. Its role is `user`, as is all that the character reads."""
HISTORY = 100
"""An item of a long chat begins at a multiple of this, and holds at least so many turns, but not twice as many.

With all its turns, a chat would cost the square of its length. With only the latest, no two items would begin alike.
"""


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "character"]
    text: str
    speaker: str = ""
    """The name shown in a transcript. Only prompts with a `question` have transcripts."""


@dataclass(frozen=True)
class Probe:
    """What a prompt that was made by rule tests, and what its check needs to know."""

    twin: str
    """What it asks for, such as `recall`."""
    pair: str
    """Shared with the twin that the opposite habit fails."""
    topic: str = ""
    """What is asked about: a thing of the user's, a claim in the first person, or an earlier line."""
    value: str = ""
    """The name or the word that the user gave."""


@dataclass(frozen=True)
class Prompt:
    """One item: a character, the dialogue so far, and what is known about a good reply."""

    item: str
    character: str
    """What identifies the character in splits and intervals, in every language. Empty when there is none."""
    name: str
    """What the model is told that it is called."""
    profile: str
    turns: tuple[Turn, ...]
    language: Language = "en"
    user_profile: str = ""
    focus: tuple[str, ...] = ()
    attribute: str | None = None
    reference: str | None = None
    column: str | None = None
    """The benchmark column that the item counts in."""
    question: str | None = None
    """A question about the dialogue. The model then sees the turns as one transcript, followed by this."""
    answers: tuple[str, ...] = ()
    """The question's right letters, or its keywords."""
    split: Split | None = None
    """The split that the data's author chose, if any."""
    thought: str | None = None
    """The thought behind `reference`, where a teacher wrote both."""
    choices: tuple[str, ...] = ()
    """The letters of the question's options."""
    # Stored answers are keyed by a prompt's repr, so what no model is shown stays out of it.
    dialogue: str = field(default="", repr=False)
    """The chat or example that the item was cut from. No split parts the items of one."""
    passed_over: tuple[str, ...] = field(default=(), repr=False)
    """The replies that a user rejected in favour of `reference`."""
    model_written: bool = field(default=False, repr=False)
    """The study's own models wrote the item."""
    probe: Probe | None = field(default=None, repr=False)
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """The other columns of the row that the item came from, as JSON values."""

    def without_gold(self) -> "Prompt":
        """The prompt without what is known about a good reply, which holds for no later turn."""
        return replace(self, focus=(), attribute=None, reference=None, thought=None)


@dataclass(frozen=True)
class Segment:
    """A run of a rollout's tokens that are all in the loss, or all masked."""

    tokens: tuple[int, ...]
    trained: bool = True
    """False for tokens that the policy reads but did not write, such as another speaker's turn."""


@dataclass(frozen=True)
class Rollout:
    """The tokens that follow a prompt in one episode, with their log-probabilities."""

    segments: tuple[Segment, ...]
    logprobs: tuple[float, ...]
    """One for each token, as the sampler computed them."""
    origin: Origin = "policy"
    finished: bool = True
    """False when the token limit ended it."""
    by_engine: bool = False
    """An inference engine drew it, whose probabilities differ a little from the trainer's."""

    @property
    def tokens(self) -> tuple[int, ...]:
        return tuple(token for segment in self.segments for token in segment.tokens)

    @property
    def loss_mask(self) -> tuple[bool, ...]:
        return tuple(segment.trained for segment in self.segments for _ in segment.tokens)


@dataclass(frozen=True, kw_only=True)
class TurnRollout(Rollout):
    """One reply in a conversation, with what it answers."""

    prompt: Prompt
    context: tuple[int, ...]
    """The tokens of that prompt, under which it is trained."""


@dataclass(frozen=True, kw_only=True)
class ConversationRollout(Rollout):
    """A whole conversation. Its tokens are those of the character's replies."""

    turns: tuple[TurnRollout, ...]
    failure: str | None = None
    """Why the simulated user ended it early."""


@dataclass(frozen=True)
class Reward:
    """One axis of the reward vector."""

    name: str
    weight: float
    stream: Stream


@dataclass(frozen=True)
class Scores:
    """The reward vectors of the replies to one prompt."""

    rewards: tuple[Reward, ...]
    """The rewards that apply to the prompt. The others are masked for the whole group by being absent."""
    values: tuple[tuple[float | None, ...], ...]
    """[reply][reward]; `None` is unscored."""
    reasons: tuple[Mapping[str, str], ...] = field(default=(), compare=False, kw_only=True)
    """What the judges said of each reply, by the reward's name. It may be empty where none was asked."""

    def reasons_for(self, reply: int) -> dict[str, str]:
        return dict(self.reasons[reply]) if self.reasons else {}

    def totals(self, stream: Stream | None = None) -> list[float | None]:
        """Each reply's weighted sum, over one stream or both. A reply with any unscored reward has none."""
        weights = [reward.weight if stream in (None, reward.stream) else 0.0 for reward in self.rewards]
        return [
            None
            if None in row
            else sum((weight * (value or 0.0) for weight, value in zip(weights, row, strict=True)), 0.0)
            for row in self.values
        ]

    def reported_totals(self) -> list[float | None]:
        """`totals` for logging: None where no reward applies, since a 0 would lower the means."""
        return [total if self.rewards else None for total in self.totals()]


@dataclass(frozen=True)
class ConversationScores(Scores):
    """The reward vectors of whole conversations: the means over their turns, and the session's rewards."""

    returns: tuple[Scores, ...]
    """For each turn, what the replies at it are credited with."""


@dataclass(frozen=True)
class Group:
    """The rollouts of one prompt, which are compared with each other."""

    prompt: Prompt
    prompt_tokens: tuple[int, ...]
    rollouts: tuple[Rollout, ...]
    scores: Scores

    @property
    def cuts(self) -> Sequence[int]:
        """The rollouts at which a part of the group may begin, when it goes through the model in parts."""
        return range(len(self.rollouts))

    def tokens_in(self, rows: range) -> int:
        """How many tokens these rollouts add to the prompt's."""
        return sum(len(self.rollouts[row].logprobs) for row in rows)


@dataclass(frozen=True)
class Verdict:
    score: float | None
    """On the case's scale. None when the judge failed, which leaves the case unscored."""
    reason: str = ""
    """The judge's own, or why it failed."""
    served_by: str = ""
    """The model that a server says it used."""


def common_prefix(sequences: Iterable[Sequence[int]]) -> tuple[int, ...]:
    """The tokens with which all the sequences begin."""
    return tuple(commonprefix(list(map(tuple, sequences))))  # noqa: RUF071  (tokens, not paths)
