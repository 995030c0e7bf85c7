"""A character's rubric, and the check that it prefers that character's lines to other people's."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

from rpa_core.config.rubrics import Criterion, Rubric, RubricStage
from rpa_core.data.card import Card
from rpa_core.rubrics.scoring import Shares, grade
from rpa_core.rubrics.verify_replies import Verifiers, verify
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt, Split, Stream

HELD_OUT = "held out"
"""The stage that evaluation scores and training never sees."""
OWN_LINES = 24
OTHER_LINES = 48
"""The most that a rubric is tried on, so that the cost grows with the characters and not with their square."""
FEWEST_LINES = 4
"""With fewer of its character's lines, a rubric could fail by chance."""


def stream_of(stage: RubricStage) -> Stream:
    return "style" if stage.name.casefold() == "style" else "task"


def held_out_stages(rubric: Rubric) -> tuple[RubricStage, ...]:
    return tuple(stage for stage in rubric.staged() if re.sub(r"[\W_]", "", stage.name.casefold()) == "heldout")


def held_out_criteria(rubric: Rubric) -> list[Criterion]:
    return [criterion for stage in held_out_stages(rubric) for criterion in stage.criteria]


def trained_part(rubric: Rubric) -> Rubric:
    held_out = held_out_stages(rubric)
    stages = tuple(stage for stage in rubric.staged() if stage not in held_out)
    return Rubric(description=rubric.description, stages=stages)


def without_lines(rubric: Rubric, lines: Container[str]) -> Rubric:
    """The rubric with these lines removed from the examples of its trained criteria."""

    def cleared(criterion: Criterion) -> Criterion:
        if criterion.classifier != "likeness":
            return criterion
        if not (kept := tuple(example for example in criterion.examples if example not in lines)):
            raise UserError(f"every example of the criterion '{criterion.name}' is a held-out line; give it others")
        return criterion.model_copy(update={"examples": kept})

    held_out = held_out_stages(rubric)
    stages = tuple(
        stage if stage in held_out else stage.model_copy(update={"criteria": tuple(map(cleared, stage.criteria))})
        for stage in rubric.staged()
    )
    return rubric if stages == rubric.staged() else Rubric(description=rubric.description, stages=stages)


def refuse_unusable(rubric: Rubric) -> None:
    """Raise unless each of the rubric's criteria can be a reward of its own."""
    held_out = held_out_stages(rubric)
    if not any(stage.attainable for stage in rubric.staged() if stage not in held_out):
        raise UserError(f"outside the stage '{HELD_OUT}', no criterion has a positive weight")
    if rubric.max_points or any(stage.max_points or stage.pass_points is not None for stage in rubric.staged()):
        raise UserError("each criterion is a reward of its own, so `max_points` and `pass_points` would do nothing")
    trained = {criterion.identity(): criterion.name for criterion in trained_part(rubric).every_criterion()}
    for criterion in held_out_criteria(rubric):
        if twin := trained.get(criterion.identity()):
            raise UserError(f"the held-out criterion '{criterion.name}' is the same as '{twin}', which is trained on")
    for criterion in rubric.every_criterion():
        if criterion.needs_files:
            raise UserError(f"the criterion '{criterion.name}' looks at files, and a reward sees only a reply")
        if not re.fullmatch(r"\w([\w -]{0,62}\w)?", criterion.name):
            rule = "use at most 64 letters, digits, spaces, dashes and underscores"
            raise UserError(f"'{criterion.name}' cannot name a metric in MLflow: {rule}")


@dataclass(frozen=True)
class PreferenceCount:
    """In how many pairs a rubric preferred the character's own line."""

    preferred: int = 0
    """The pairs in which the character's own line scored higher. A tie is not one."""
    pairs: int = 0

    @property
    def share(self) -> float | None:
        return self.preferred / self.pairs if self.pairs else None

    def __add__(self, other: "PreferenceCount") -> "PreferenceCount":
        return PreferenceCount(self.preferred + other.preferred, self.pairs + other.pairs)


class CharacterLines:
    """Prompts whose `reference` is a line that their character spoke, in a seeded order."""

    def __init__(self, prompts: Iterable[Prompt]) -> None:
        spoken = (prompt for prompt in prompts if prompt.reference and prompt.character)
        self._by_character: dict[str, list[Prompt]] = {}
        for prompt in sorted(spoken, key=lambda prompt: stable_seed(prompt.item)):
            self._by_character.setdefault(prompt.character, []).append(prompt)

    def own(self, character: str) -> list[Prompt]:
        return self._by_character.get(character, [])[:OWN_LINES]

    def others(self, character: str) -> list[Prompt]:
        """Other characters' lines, round-robin, so that the most talkative does not stand for them all."""
        names = sorted(self._by_character.keys() - {character}, key=lambda name: stable_seed(character, name))
        lines = (line for n in range(OWN_LINES) for name in names for line in self._by_character[name][n : n + 1])
        return list(islice(lines, OTHER_LINES))


def verify_lines(rubric: Rubric, card: Card, lines: Sequence[Prompt], verifiers: Verifiers) -> list[Shares]:
    """Verify each line as this character's answer in the line's own dialogue, so that relevance favours nobody."""
    groups = [(card.prompt(line.item, line.turns), [line.reference or ""]) for line in lines]
    return [shares for (shares,) in verify(rubric, groups, verifiers)]


def tally(rubric: Rubric, own: Sequence[Shares], others: Sequence[Shares]) -> PreferenceCount:
    """Compare every own line with every other. A line with an unscored criterion is in no pair."""
    pairs = list(product(_scores(rubric, own), _scores(rubric, others)))
    return PreferenceCount(sum(first > second + 1e-9 for first, second in pairs), len(pairs))


def constant_criteria(verified: Sequence[Mapping[str, float | None]]) -> list[str]:
    values: dict[str, list[float]] = {}
    for name, share in (pair for shares in verified for pair in shares.items()):
        values.setdefault(name, []).extend([] if share is None else [share])
    return [name for name, seen in values.items() if len(seen) > 1 and len(set(seen)) == 1]


@dataclass(frozen=True)
class RubricCheck:
    """How well one character's rubric tells its lines from other characters' and an assistant's."""

    lines: int
    """The character's own, in the check."""
    other: PreferenceCount
    assistant: PreferenceCount
    heldout: PreferenceCount
    """Against other characters, on the held-out lines of cards and chats."""
    heldout_written: PreferenceCount
    constant: list[str]
    unscored: int
    verified: int

    def failures(self, least: float) -> list[str]:
        against = {"another character's": self.other, "a generic assistant's": self.assistant}
        return [
            f"it prefers the character's own line to {whose} in {found.preferred} of {found.pairs} pairs"
            for whose, found in against.items()
            if self.lines >= FEWEST_LINES and found.share is not None and found.share < least
        ]


def check_rubrics(
    rubrics: Mapping[str, Rubric],
    cards: Sequence[Card],
    splits: Mapping[Split, Sequence[Prompt]],
    assistant: Sequence[Prompt],
    verifiers: Verifiers,
) -> dict[str, RubricCheck]:
    """Check each character's rubric. Lines that are some rubric's examples are left out: they would be recognised."""
    examples = {text for rubric in rubrics.values() for c in rubric.every_criterion() for text in c.examples}

    def lines(prompts: Sequence[Prompt], *, written: Sequence[bool]) -> CharacterLines:
        return CharacterLines(p for p in prompts if p.reference not in examples and p.model_written in written)

    checked = lines([*splits["train"], *splits["validation"]], written=[False, True])
    heldout, heldout_written = (lines(splits["heldout"], written=[kind]) for kind in (False, True))
    sets = checked, CharacterLines(assistant), heldout, heldout_written
    return {card.name: _trial(trained_part(rubrics[card.name]), card, verifiers, *sets) for card in cards}


def _scores(rubric: Rubric, verified: Sequence[Shares]) -> list[float]:
    graded = (grade(rubric, shares, gates=False).score for shares in verified if None not in shares.values())
    return [score for score in graded if score is not None]


def _trial(
    rubric: Rubric,
    card: Card,
    verifiers: Verifiers,
    checked: CharacterLines,
    assistant: CharacterLines,
    *held_out: CharacterLines,
) -> RubricCheck:
    everything: list[Shares] = []

    def verified(lines: Sequence[Prompt]) -> list[Shares]:
        everything.extend(found := verify_lines(rubric, card, lines, verifiers))
        return found

    def against_others(lines: CharacterLines) -> tuple[list[Shares], PreferenceCount]:
        own = verified(lines.own(card.name))
        return own, tally(rubric, own, verified(lines.others(card.name) if own else []))

    own, other = against_others(checked)
    to_assistant = tally(rubric, own, verified(assistant.own(card.name)))
    constant = constant_criteria(everything)
    heldout, heldout_written = (against_others(lines)[1] for lines in held_out)
    unscored = sum(None in shares.values() for shares in everything)
    return RubricCheck(len(own), other, to_assistant, heldout, heldout_written, constant, unscored, len(everything))
