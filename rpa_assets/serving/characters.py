"""The character that a model is to play, and its rubric."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rpa_assets.serving.finding import Found, plan_behind
from rpa_assets.sources.data import DataFiles
from rpa_assets.sources.resolving import require_all
from rpa_assets.stages.character_rubrics import rubrics_stage
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.stage import Resolution, in_order
from rpa_assets.storage.workspace import Workspace
from rpa_core.datasets.card import Card, cards_of
from rpa_core.datasets.card_index import Filed
from rpa_core.datasets.cast import Cast, read_cast
from rpa_core.errors import UserError
from rpa_core.rollouts import Prompt

MOST_LISTED = 12


def find_character(given: str | None, found: Found, workspace: Workspace) -> Card:
    """`given` is a name or a file, and may be missing where there is one character."""
    if given and Path(given).suffix and (file := Path(given).expanduser()).is_file():
        return _only(read_cast(file), f"{given} holds")
    if found.card:
        return _as_cast([found.card]).card(given) if given else found.card
    if (plan := plan_behind(found, workspace)) is None:
        raise UserError(f"{found.title} comes with no character. Give a card's file with --character.")
    cast = _cast_of(plan, workspace)
    return cast.card(given) if given else _only(cast, f"The study '{plan.study.name}' has")


def find_scorer(
    card: Card, found: Found, workspace: Workspace
) -> Callable[[Prompt, Sequence[str]], Sequence[float | None]]:
    plan = plan_behind(found, workspace)
    if (stage := rubrics_stage(plan.stages if plan else ())) is None:
        raise UserError(f"--best-of needs a study with the reward `character`, and {found.title} has none")
    sources = dict.fromkeys(source for needed in in_order([stage]) for source in needed.sources().values())
    run = Resolution(workspace, require_all(sources, lambda source: source.resolve(workspace, download=False)))
    score = stage.scorer(run)
    if card.name not in stage.read(run):
        raise UserError(f"--best-of: the study '{found.study}' has no rubric for {card.name}")
    return score


def _cast_of(plan: Plan, workspace: Workspace) -> Cast:
    data = plan.study.data
    source = DataFiles(data.source, plan.file.parent, named_at=(plan.file, ("data", "source")))
    resolved = source.resolve(workspace, download=False)
    if source.data.has_cards:
        return read_cast(resolved.path)
    prompts = source.read(resolved).prompts
    return _as_cast(cards_of(prompt for prompt in prompts if prompt.language == data.language))


def _as_cast(cards: Sequence[Card]) -> Cast:
    return Cast([Filed(card, card.name, Path(), "") for card in cards])


def _only(cast: Cast, owner: str) -> Card:
    if len(cast.cards) == 1:
        return cast.cards[0]
    if not cast.cards:
        cause = "".join(f" ({rejected.where}: {rejected.reason})" for rejected in cast.rejected[:1])
        raise UserError(f"{owner} no character{cause}. Give a card's file with --character.")
    names = ", ".join(card.name for card in cast.cards[:MOST_LISTED]) + ", …" * (len(cast.cards) > MOST_LISTED)
    raise UserError(f"{owner} {len(cast.cards)} characters. Choose one with --character: {names}")
