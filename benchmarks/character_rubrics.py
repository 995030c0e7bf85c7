"""Do synthesised rubrics know real characters? python benchmarks/character_rubrics.py [--manager MODEL]

A rubric is made from a CharacterBench character's profile and one of its dialogues. It is then tried on the
character's lines in another dialogue, against the other characters' lines, beside one generic rubric.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from scipy import stats

from rpa_assets.engine.sources.data import DataFiles
from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.character_drafts import (
    CharacterSummary,
    consult_authors,
    draft,
    simulated_author,
    summarise_characters,
)
from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.config.characters import DraftSettings
from rpa_core.config.rewards import DEFAULT_EMBEDDER
from rpa_core.config.rubrics import Criterion, Rubric
from rpa_core.config.training import ComputeSettings
from rpa_core.data.card import Card, cards_of
from rpa_core.inference.local_model import StoredModel
from rpa_core.models.embedder import Embedder
from rpa_core.rubrics.character_rubrics import CharacterLines, PreferenceCount, tally, verify_lines
from rpa_core.rubrics.verify_replies import Verifiers
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt

LINES = 4
"""The fewest in each of a character's two dialogues, and how many of the second are tried."""
DRAFTING = DraftSettings(questions=1, criteria=3, line_tokens=24, card_characters=800)
GENERIC = Rubric(
    criteria=(
        Criterion(name="knowledge", classifier="role_knowledge"),
        Criterion(name="style", classifier="role_style"),
        Criterion(name="answers", classifier="instruction_following"),
    )
)


def spoken(record: Prompt) -> list[Prompt]:
    """An item for each of the character's turns that answers the user."""
    return [
        replace(record, item=f"{record.item}/{at}", turns=record.turns[:at], reference=turn.text)
        for at, turn in enumerate(record.turns)
        if at and turn.role == "character" and record.turns[at - 1].role == "user"
    ]


def choose(records: Sequence[Prompt], skip: int, count: int) -> tuple[list[Card], list[Prompt], list[Prompt]]:
    """A seeded sample of the characters that have two dialogues with no line in common: cards, shown, held out."""
    dialogues = defaultdict(list)
    for record in sorted(records, key=lambda record: stable_seed(record.item)):
        if record.language == "en" and len(lines := spoken(record)) >= LINES:
            dialogues[record.character].append(lines)
    found: dict[str, tuple[list[Prompt], list[Prompt]]] = {}
    for character in sorted(dialogues, key=stable_seed):
        shown, *others = dialogues[character]
        seen = {line.reference for line in shown}
        if held := next((lines for lines in others if seen.isdisjoint(line.reference for line in lines)), None):
            # Some characters are there twice, under two Chinese names.
            found.setdefault(shown[0].name.casefold(), (shown, held[:LINES]))
    chosen = list(found.values())[skip : skip + count]
    shown_lines, held_lines = ([line for pair in chosen for line in pair[side]] for side in (0, 1))
    return cards_of(shown_lines), shown_lines, held_lines


def measure(
    cast: Sequence[CharacterSummary],
    rubric_of: Callable[[CharacterSummary], Rubric | None],
    held: CharacterLines,
    verifiers: Verifiers,
) -> str:
    tallies = []
    for one in cast:
        if rubric := rubric_of(one):
            sides = held.own(one.card.name), held.others(one.card.name)
            tallies.append(tally(rubric, *(verify_lines(rubric, one.card, side, verifiers) for side in sides)))
    shares = [found.share for found in tallies if found.share is not None]
    low, high = stats.t.interval(0.95, len(shares) - 1, fmean(shares), stats.sem(shares))
    total = sum(tallies, PreferenceCount())
    return f"{total.share:.1%} ({max(low, 0):.1%} to {min(high, 1):.1%}) | {total.pairs} | {len(shares)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manager", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="Also the simulated author.")
    parser.add_argument("--embedder", default=DEFAULT_EMBEDDER)
    parser.add_argument("--characters", type=int, default=30)
    parser.add_argument("--skip", type=int, default=0, help="Give 30 while developing, to leave the first 30 unseen.")
    given, workspace = parser.parse_args(), Workspace.from_environment().create()
    data = DataFiles("characterbench", None).resolve(workspace, download=True)
    cards, shown, held = choose(BENCHMARKS["characterbench"].read(data.path).prompts, given.skip, given.characters)
    cast, model = summarise_characters(cards, shown), ModelSource(given.manager, Path.cwd())
    agent = StoredModel(model.weights(model.resolve(workspace, download=True)), ComputeSettings())
    consultations = consult_authors(cast, agent, simulated_author(agent, cast, DRAFTING), DRAFTING)
    written = {one.item: one.rubric for one in consultations}
    embedder = ModelSource(given.embedder, Path.cwd(), chat=False).resolve(workspace, download=True)
    rubrics: dict[str, Callable[[CharacterSummary], Rubric | None]] = {
        "synthesised": lambda one: draft(one, written[one.card.name]),
        "its criteria from the card alone": lambda one: draft(one, None),
        "its manager's criteria alone": lambda one: written[one.card.name],
        "generic": lambda one: GENERIC,
    }
    verifiers = Verifiers(None, Embedder(embedder.path))
    print("rubric | own line preferred (95% interval over characters) | pairs | characters")
    for name, rubric_of in rubrics.items():
        print(name, measure(cast, rubric_of, CharacterLines(held), verifiers), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
