"""Pairs of conversations, in an order and on sides that tell a rater nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Literal

from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint

TURNS = 4
LETTERS = "bcdfghjkmnpqrstv"
"""A sheet's name has no digit and no vowel, so that no spreadsheet takes it for a number or a date."""

Side = Literal["a", "b"]


@dataclass(frozen=True)
class Transcript:
    """A conversation as a rater sees it."""

    character: str
    profile: str
    turns: tuple[tuple[str, str], ...]
    """What the user said, and the reply without its thought."""


@dataclass(frozen=True)
class BlindPair:
    id: str
    a: Transcript
    b: Transcript


@dataclass(frozen=True)
class SheetKey:
    """What the sheet does not say of a pair."""

    conversation: str
    model: str
    opponent: str
    side: Side
    """Where `model` is."""


@dataclass(frozen=True)
class BlindSheet:
    name: str
    pairs: list[BlindPair]
    key: dict[str, SheetKey]


def blind_sheet(talks: Mapping[str, Mapping[str, Transcript]], most: int, seed: int) -> BlindSheet:
    """Sets the first model against each of the others, on the same conversations. `talks` is by model, then by id."""
    model, *opponents = talks
    whole = ({name for name, talk in own.items() if len(talk.turns) >= TURNS} for own in talks.values())
    if not (shared := sorted(set.intersection(*whole))):
        raise UserError(f"{', '.join(talks)} share no conversation of {TURNS} turns")
    random = Random(seed)
    chosen = random.sample(shared, min(most, len(shared)))
    secrets = []
    for opponent in opponents:
        # Each side equally often, so that a rater's liking for one favours no model.
        sides: list[Side] = ["a", "b"]
        random.shuffle(sides)
        random.shuffle(chosen)
        secrets += [SheetKey(name, model, opponent, sides[index % 2]) for index, name in enumerate(chosen)]
    random.shuffle(secrets)
    shown = [_shown(talks, secret) for secret in secrets]
    digest = fingerprint([[vars(secret) for secret in secrets], [[vars(a), vars(b)] for a, b in shown]])
    name = "".join(LETTERS[int(digit, 16)] for digit in digest[:8])
    ids = [f"{name}-{number:03}" for number in range(1, len(secrets) + 1)]
    pairs = [BlindPair(pair, a, b) for pair, (a, b) in zip(ids, shown, strict=True)]
    return BlindSheet(name, pairs, dict(zip(ids, secrets, strict=True)))


def _shown(talks: Mapping[str, Mapping[str, Transcript]], secret: SheetKey) -> tuple[Transcript, Transcript]:
    whole = (talks[name][secret.conversation] for name in (secret.model, secret.opponent))
    own, other = (Transcript(talk.character, talk.profile, talk.turns[:TURNS]) for talk in whole)
    return (own, other) if secret.side == "a" else (other, own)
