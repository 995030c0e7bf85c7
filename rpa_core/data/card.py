"""`Card`: a character as the model will see it, with its lorebook, whatever file it came from."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import regex

from rpa_core.config.rubrics import compile_pattern
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Language, Prompt, Split, Turn
from rpa_core.types.rows import append_rows, read_rows

SCAN_DEPTH = 2
BYTES_A_TOKEN = 4
"""Cards are read before any tokenizer is known."""
MATCH_SECONDS = 1.0
SLASHED = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)
Needed = Literal["any", "not all", "none", "all"]


@dataclass(frozen=True)
class LoreEntry:
    content: str
    keys: tuple[str, ...]
    secondary_keys: tuple[str, ...] = ()
    case_sensitive: bool = False
    use_regex: bool = False
    priority: float = 0.0
    secondary_needed: Needed = "any"
    """How many of the secondary keys must be mentioned too, if there are any."""
    whole_words: bool = False
    scan_depth: int | None = None
    """In place of the book's."""

    def matches(self, text: str, folded: str) -> bool:
        if not self._mentioned(self.keys, text, folded):
            return False
        found = [self._mentioned([key], text, folded) for key in self.secondary_keys]
        met = {"any": any(found), "not all": not all(found), "none": not any(found), "all": all(found)}
        return not found or met[self.secondary_needed]

    def _mentioned(self, keys: Sequence[str], text: str, folded: str) -> bool:
        for key in keys:
            if self.use_regex and not key.replace(" ", "").isalnum():
                if _search(key, self.case_sensitive, text):
                    return True
            elif self._holds(text, key) if self.case_sensitive else self._holds(folded, key.casefold()):
                return True
        return False

    def _holds(self, text: str, key: str) -> bool:
        """Whether the text holds the key. As in SillyTavern, only ASCII makes words, so Chinese matches anywhere."""
        if key not in text or not self.whole_words:
            return key in text
        return bool(re.search(rf"(?<!\w){re.escape(key)}(?!\w)", text, re.ASCII))


@dataclass(frozen=True)
class Lorebook:
    entries: tuple[LoreEntry, ...] = ()
    """In the order in which they are inserted."""
    scan_depth: int = SCAN_DEPTH
    token_budget: int | None = None

    def triggered(self, turns: Sequence[Turn]) -> list[str]:
        """The content of the entries that the last turns trigger. Over the budget, the lowest priorities go."""
        texts: dict[int, tuple[str, str]] = {}
        matched = []
        for entry in self.entries:
            if depth := self.scan_depth if entry.scan_depth is None else entry.scan_depth:
                if depth not in texts:
                    text = "\n".join(turn.text for turn in turns[-depth:])
                    texts[depth] = text, text.casefold()
                if entry.matches(*texts[depth]):
                    matched.append(entry)
        if self.token_budget:
            excess = sum(len(entry.content.encode()) for entry in matched) - self.token_budget * BYTES_A_TOKEN
            for entry in sorted(matched, key=lambda entry: entry.priority):
                if excess > 0:
                    matched.remove(entry)
                    excess -= len(entry.content.encode())
        return list(dict.fromkeys(entry.content for entry in matched))


@dataclass(frozen=True)
class Card:
    name: str
    """What identifies the character. No two cards of a folder share it."""
    called: str
    """What the model is told that it is called: the nickname, if there is one."""
    profile: str
    greetings: tuple[str, ...] = ()
    """The first message, then its alternatives."""
    examples: tuple[tuple[Turn, ...], ...] = ()
    """They are items to train on or to hold out, so they are never in the prompt."""
    lore: Lorebook = field(default_factory=Lorebook)
    language: Language = "en"
    split: Split | None = None

    def prompt(self, item: str, turns: Sequence[Turn] = (), **fields: Any) -> Prompt:
        """A prompt for this character and these turns. Lore comes last, so that its prompts share a prefix."""
        lore = self.lore.triggered(turns)
        # A chat's many items trigger the same few entries, and then hold one text between them.
        profile = sys.intern("\n".join([self.profile, *lore]).strip()) if lore else self.profile
        fields.setdefault("split", self.split)
        return Prompt(item, self.name, self.called, profile, tuple(turns), self.language, **fields)


def cards_of(prompts: Iterable[Prompt]) -> list[Card]:
    """Build cards from prompts: one for each character and language, whose examples are its answered items."""
    characters: dict[tuple[str, Language], list[Prompt]] = {}
    for prompt in prompts:
        if prompt.character:
            characters.setdefault((prompt.character, prompt.language), []).append(prompt)
    return [
        Card(
            name,
            own[0].name,
            own[0].profile,
            examples=tuple((*one.turns, Turn("character", one.reference)) for one in own if one.reference),
            language=language,
            split=own[0].split,
        )
        for (name, language), own in characters.items()
    ]


def write_cards(path: Path, cards: Iterable[Card]) -> None:
    path.unlink(missing_ok=True)
    append_rows(path, cards)


def read_cards(path: Path) -> list[Card]:
    cards = []
    for row in read_rows(path):
        entries = tuple(
            LoreEntry(**entry | {name: tuple(entry[name]) for name in ("keys", "secondary_keys")})
            for entry in row["lore"]["entries"]
        )
        row["lore"] = Lorebook(**row["lore"] | {"entries": entries})
        row["examples"] = tuple(tuple(Turn(**turn) for turn in example) for example in row["examples"])
        row["greetings"] = tuple(row["greetings"])
        cards.append(Card(**row))
    return cards


def _search(key: str, case_sensitive: bool, text: str) -> bool:
    pattern = _pattern(key, case_sensitive)
    try:
        return bool(pattern and pattern.search(text, timeout=MATCH_SECONDS))
    except TimeoutError:
        raise UserError(f"the lorebook key {key} takes over {MATCH_SECONDS:g} s to match; simplify it") from None


@lru_cache(maxsize=4096)
def _pattern(key: str, case_sensitive: bool) -> Any:
    """Compile a bare pattern or JavaScript's `/pattern/flags`. None if invalid, which V3 says never matches."""
    written = SLASHED.fullmatch(key)
    source, letters = written.groups() if written else (key, "" if case_sensitive else "i")
    flags = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
    try:
        return compile_pattern(source, sum(flags.get(letter, 0) for letter in set(letters)))
    except ValueError:
        return None
