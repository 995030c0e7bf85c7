"""A character's rubric: the criteria that follow from its card, and those that the manager adds after asking."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rpa_core.arcane.manager import Consultation, ManagerPrompt, hold_consultations
from rpa_core.arcane.output_grammar import SENTENCE, listed, one_of
from rpa_core.arcane.rubric_form import KINDS, Kind, LineRubricFormat
from rpa_core.arcane.stakeholder import ModelStakeholder, Preferences, Stakeholder
from rpa_core.config.agents import ManagerSettings, StakeholderSettings
from rpa_core.config.characters import DraftSettings
from rpa_core.config.rubrics import Criterion, Rubric, RubricStage
from rpa_core.data.card import Card
from rpa_core.data.vocabulary import distinctive_words
from rpa_core.inference.chat import ChatModel
from rpa_core.types.hashing import stable_seed
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt
from rpa_core.types.words import without_middle

EXAMPLE_LINES = 12
QUOTED_LINES = 2
OWN_WORDS = 40
MANAGERS_WEIGHT = 3
"""What its criteria weigh together, beside the card's 9."""
MANAGER_CRITERION_NOTE = "The manager's."
INSTRUCTIONS = (
    "A model will play this character, whose author is the stakeholder. Write the rubric that scores its replies."
)
_AUTHORS_NOTES = "You want replies in the voice of the card, true to its facts, and never like an assistant's."


@dataclass(frozen=True)
class CharacterSummary:
    """All that a character's rubric is made from."""

    card: Card
    lines: tuple[str, ...]
    words: tuple[str, ...]


def summarise_characters(cards: Sequence[Card], shown: Sequence[Prompt]) -> list[CharacterSummary]:
    """Each card's example lines and distinctive words. Pass no held-out item in `shown`; synthetic ones are skipped."""
    spoken: dict[str, list[str]] = {card.name: [] for card in cards}
    for prompt in sorted(shown, key=lambda prompt: stable_seed(prompt.item)):
        if prompt.reference and not prompt.model_written and prompt.character in spoken:
            spoken[prompt.character].append(prompt.reference)
    lines = {
        card.name: tuple(dict.fromkeys(filter(str.strip, [*spoken[card.name], *card.greetings])))[:EXAMPLE_LINES]
        for card in cards
    }
    words = distinctive_words({card.name: [card.profile, *lines[card.name]] for card in cards}, OWN_WORDS)
    return [CharacterSummary(card, lines[card.name], tuple(words[card.name])) for card in cards]


def simulated_author(model: ChatModel, cast: Sequence[CharacterSummary], settings: DraftSettings) -> Stakeholder:
    preferences = {one.card.name: Preferences("the author of this character", _AUTHORS_NOTES) for one in cast}
    answering = StakeholderSettings(
        manner="clear",
        max_new_tokens=settings.line_tokens * max(settings.questions, 1),
        task_characters=settings.card_characters,
        temperature=settings.temperature,
    )
    return ModelStakeholder(model, preferences, answering)


def consult_authors(
    cast: Sequence[CharacterSummary],
    manager: ChatModel,
    author: Stakeholder,
    settings: DraftSettings,
    progress: Progress | None = None,
) -> list[Consultation]:
    episodes = [(_brief(one, settings), stable_seed(settings.seed, one.card.name)) for one in cast]
    deciding = ManagerSettings(temperature=settings.temperature, structured=settings.structured)
    return hold_consultations(episodes, manager, author, deciding, progress)


def draft(summary: CharacterSummary, written: Rubric | None) -> Rubric:
    """A character's rubric, from its card and the manager's `written` one.

    Criteria are named by kind, so that MOA sees one dimension across the characters.
    """
    added = _named_and_weighed(list(written.every_criterion()) if written else [])
    style = [*_style_from_card(summary), *(criterion for criterion in added if not criterion.check)]
    task = [*_TASK_FROM_CARD, *(criterion for criterion in added if criterion.check)]
    stages = RubricStage(name="style", criteria=tuple(style)), RubricStage(name="task", criteria=tuple(task))
    return Rubric(description=f"How {summary.card.called} should reply.", stages=stages)


def _brief(summary: CharacterSummary, settings: DraftSettings) -> ManagerPrompt:
    card, asks = summary.card, int(settings.questions > 0)
    quoted = [f'{card.called}: "{line}"' for line in summary.lines[:QUOTED_LINES]]
    task = without_middle("\n".join([f"The character: {card.called}", card.profile, *quoted]), settings.card_characters)
    form = LineRubricFormat(_kinds(summary), (), min(2, settings.criteria), settings.criteria, settings.line_tokens)
    return ManagerPrompt(card.name, INSTRUCTIONS, task, form, max(settings.questions, 1), asks, asks)


def _kinds(summary: CharacterSummary) -> tuple[Kind, ...]:
    """The kinds of criterion that the manager may write, each with a light verifier: a small judge is weak and slow.

    Sentences have fixed beginnings, or a small manager would copy their explanations.
    """
    words, name = summary.words, one_of([" ".join(summary.card.called.split())])
    about, speaking = (name, "我") if summary.card.language == "zh" else (f"{name} ", "(I|I'm|My) ")
    uses = Kind("uses", "words, from the card", listed(one_of(words)), _uses)
    return (
        Kind("is", "the name, and how the character talks or behaves", about + SENTENCE, _is),
        Kind("says", "a new line of theirs, in the first person", speaking + SENTENCE, _says),
        *([uses] if words else []),
        KINDS["avoids"],
        replace(KINDS["under"], argument="[2-9][0-9] words"),
    )


def _is(text: str) -> dict[str, Any]:
    return {"judge": f"Does the reply fit this? {text}", "classifier": "likeness", "examples": [text]}


def _says(text: str) -> dict[str, Any]:
    return {"classifier": "likeness", "examples": [text]}


def _uses(text: str) -> dict[str, Any]:
    return {"classifier": "own_words", "examples": [word.strip() for word in text.split(",") if word.strip()]}


def _named_and_weighed(criteria: Sequence[Criterion]) -> list[Criterion]:
    total, seen, named = sum(criterion.weight for criterion in criteria), Counter[str](), []
    for criterion in criteria:
        if criterion.check:
            kind = "avoids" if criterion.check.forbidden else "length"
        else:
            kind = "wanted_words" if criterion.classifier == "own_words" else "wanted"
        seen[kind] += 1
        name = kind if seen[kind] == 1 else f"{kind}_{seen[kind]}"
        weight = max(round(MANAGERS_WEIGHT * criterion.weight / total, 2), 0.01)
        named.append(
            criterion.model_copy(update={"name": name, "weight": weight, "description": MANAGER_CRITERION_NOTE})
        )
    return named


def _style_from_card(summary: CharacterSummary) -> list[Criterion]:
    criteria = [Criterion(name="in_role", weight=1, classifier="role_style")]
    if summary.words:
        criteria.insert(0, Criterion(name="own_words", weight=2, classifier="own_words", examples=summary.words))
    if summary.lines:
        question = "Would a reader who knows the character recognise them from the reply's words, tone and attitude?"
        criteria.insert(
            0, Criterion(name="voice", weight=3, judge=question, classifier="likeness", examples=summary.lines)
        )
    return criteria


_TASK_FROM_CARD = (
    Criterion(
        name="knowledge",
        weight=2,
        judge="Does the reply draw on the character's own life, and contradict nothing in the profile or the dialogue?",
        classifier="role_knowledge",
    ),
    Criterion(
        name="answers",
        weight=1,
        judge="Does the reply respond to the user's last message, without repeating it?",
        classifier="instruction_following",
    ),
)
