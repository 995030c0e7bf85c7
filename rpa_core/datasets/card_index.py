"""Telling cards of one name apart, and finding the card that a chat means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath

from rpa_core.datasets.card import Card
from rpa_core.datasets.card_fields import ReadCard
from rpa_core.datasets.traits import name_key

_ADDRESSED = re.compile(r"(?:\bYou are|\bYou're|\bYour name is|你是)\s*(.{1,100})", re.IGNORECASE)


@dataclass(frozen=True)
class Filed:
    card: Card
    written_name: str
    """The name in the file, which a namesake may have too."""
    file: PurePath
    """Below the folder."""
    where: str
    repaired: bool = False
    read: ReadCard | None = None
    """None for a character that is known only from its dialogues."""


class CardIndex:
    def __init__(self, cards: Iterable[Filed]) -> None:
        self._names: defaultdict[str, list[Filed]] = defaultdict(list)
        self._other_names: defaultdict[str, list[Filed]] = defaultdict(list)
        for one in cards:
            for key in {name_key(one.card.name), name_key(one.written_name)}:
                self._names[key].append(one)
            for key in {name_key(one.card.called), name_key(one.file.stem)}:
                self._other_names[key].append(one)

    def named(self, name: str) -> list[Filed]:
        """By the name, or else by the nickname or the file's name."""
        key = name_key(name)
        return self._names.get(key) or self._other_names.get(key, [])

    def for_chat(self, names: Sequence[str], system: str, file: PurePath) -> tuple[list[Filed], str]:
        """The cards that fit, and the name by which they were found. Only a chat that names no one is guessed at."""
        places = [*reversed(file.parent.parts), *_beginnings(file.stem)]
        addressed = _ADDRESSED.search(system)
        for name in names or chain(_beginnings(addressed[1]) if addressed else (), places):
            found = self.named(name)
            if len(found) > 1:
                # SillyTavern keeps a character's chats in a folder that is named for the card's file.
                filed = ([one for one in found if name_key(one.file.stem) == name_key(place)] for place in places)
                found = next(filter(None, filed), found)
            if len(found) == 1 or (found and name_key(name) in self._names):
                return found, name
        return [], names[0] if names else ""


def _beginnings(text: str) -> Iterator[str]:
    """`Mira Holt - May` gives `Mira Holt May`, `Mira Holt` and `Mira`."""
    words = re.findall(r"[^\W_]+(?:['’][^\W_]+)*", text)[:8]
    return (" ".join(words[:end]) for end in range(len(words), 0, -1))
