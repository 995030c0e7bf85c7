"""A card's lorebook: text that joins the prompt while the latest turns mention one of its keys."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import regex

from rpa_core.config.patterns import compile_pattern
from rpa_core.errors import UserError
from rpa_core.rollouts import Turn

SCAN_DEPTH = 2
BYTES_A_TOKEN = 4
"""Cards are read before any tokenizer is known."""
MATCH_SECONDS = 1.0
SLASHED = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)
Needed = Literal["any", "not all", "none", "all"]


@dataclass(frozen=True)
class Entry:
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
        """As in SillyTavern, only ASCII letters make a word, so a Chinese key matches in running text."""
        if key not in text or not self.whole_words:
            return key in text
        return bool(re.search(rf"(?<!\w){re.escape(key)}(?!\w)", text, re.ASCII))


@dataclass(frozen=True)
class Lorebook:
    entries: tuple[Entry, ...] = ()
    """In the order in which they are inserted."""
    scan_depth: int = SCAN_DEPTH
    token_budget: int | None = None

    def triggered(self, turns: Sequence[Turn]) -> list[str]:
        """Over the budget, the entries of lowest priority are left out."""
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


def _search(key: str, case_sensitive: bool, text: str) -> bool:
    pattern = _pattern(key, case_sensitive)
    try:
        return bool(pattern and pattern.search(text, timeout=MATCH_SECONDS))
    except TimeoutError:
        raise UserError(f"the lorebook key {key} takes over {MATCH_SECONDS:g} s to match; simplify it") from None


@lru_cache(maxsize=4096)
def _pattern(key: str, case_sensitive: bool) -> Any:
    """A bare pattern, or JavaScript's `/pattern/flags`. None for an invalid one, which V3 says never matches."""
    written = SLASHED.fullmatch(key)
    source, letters = written.groups() if written else (key, "" if case_sensitive else "i")
    flags = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
    try:
        return compile_pattern(source, sum(flags.get(letter, 0) for letter in set(letters)))
    except ValueError:
        return None
