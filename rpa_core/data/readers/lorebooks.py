"""A card's `character_book`, or a World Info file, as a lorebook."""

import re
from collections.abc import Callable
from math import isfinite
from typing import Any

from rpa_core.data.card import SCAN_DEPTH, SLASHED, Lorebook, LoreEntry, Needed
from rpa_core.data.readers.field_names import words_of
from rpa_core.data.readers.records import BadRecord, as_text
from rpa_core.data.reading import Notice, notice_for

_DECORATOR = re.compile(r"^[ \t]*@@@?(\w+).*\n?", re.MULTILINE)
_SELECTIVE_LOGIC: dict[float, Needed] = {0: "any", 1: "not all", 2: "none", 3: "all"}
"""SillyTavern's, which it writes into each entry's extensions."""
_WORLD_INFO = {"key": "keys", "keysecondary": "secondary keys", "order": "insertion order"}
_NOT_FOLLOWED = ("group", "sticky", "cooldown", "delay", "delay until recursion", "vectorized")


def is_lorebook(value: Any) -> bool:
    return isinstance(value, dict) and ("entries" in value or value.get("spec") == "lorebook_v3")


def read_lorebook(book: Any, expand: Callable[[str], str]) -> tuple[list[str], Lorebook, list[Notice]]:
    """The entries that every prompt holds, those that a key must trigger, and the settings that have no effect."""
    settings = book if isinstance(book, dict) else {"entries": book}
    settings = settings["data"] if isinstance(settings.get("data"), dict) else settings
    entries = settings.get("entries") or []
    entries = list(entries.values()) if isinstance(entries, dict) else entries
    if not isinstance(entries, list) or not all(isinstance(entry, dict | None) for entry in entries):
        raise BadRecord("character_book.entries: expected a list of objects")
    constant, keyed, not_followed = [], [], []
    for entry in sorted(map(_settings, filter(None, entries)), key=lambda one: _number(one.get("insertion order"), 0)):
        written = as_text(entry.get("content"), "character_book: content")
        decorators = set(_DECORATOR.findall(written))
        chance = _number(entry.get("probability"), 100) if _flag(entry.get("use probability"), default=True) else 100
        silenced = ("dont_activate" in decorators and "activate" not in decorators) or chance <= 0
        if silenced or not _flag(entry.get("enabled"), default=True) or _flag(entry.get("disable")):
            continue
        not_followed += ["probability"] * (chance < 100) + [name for name in _NOT_FOLLOWED if entry.get(name)]
        content, keys = expand(_DECORATOR.sub("", written)), _keys(entry.get("keys"), expand)
        if content and (_flag(entry.get("constant")) or "activate" in decorators):
            constant.append(content)
        elif content and keys:
            keyed.append(_entry(entry, content, keys, _keys(entry.get("secondary keys"), expand)))
    depth, budget = _number(settings.get("scan_depth"), SCAN_DEPTH), _number(settings.get("token_budget"), 0)
    lore = Lorebook(tuple(keyed), max(int(depth), 0), int(budget) if budget >= 1 else None)
    return constant, lore, notice_for(not_followed, "these settings of lorebook entries have no effect")


def _settings(entry: dict[Any, Any]) -> dict[str, Any]:
    """An entry's settings under normalized names, from a card's extensions or from World Info's camel case."""
    extensions = entry["extensions"] if isinstance(entry.get("extensions"), dict) else {}
    settings: dict[str, Any] = {}
    for key, value in (*entry.items(), *extensions.items()):
        name = _WORLD_INFO.get(key) or words_of(str(key))
        if settings.get(name) in (None, [], "") or (name == "case sensitive" and _flag(value)):
            settings[name] = value
    return settings


def _entry(entry: dict[str, Any], content: str, keys: tuple[str, ...], secondary: tuple[str, ...]) -> LoreEntry:
    secondary = secondary if _flag(entry.get("selective")) else ()
    logic, use_regex = entry.get("selective logic"), _flag(entry.get("use regex"))
    if logic is not None:
        # SillyTavern sets `use_regex` on every entry, and means only the keys between slashes.
        use_regex = any(map(SLASHED.fullmatch, (*keys, *secondary)))
    depth = int(_number(entry.get("scan depth"), -1))
    return LoreEntry(
        content,
        keys,
        secondary,
        case_sensitive=_flag(entry.get("case sensitive")),
        use_regex=use_regex,
        priority=_number(entry.get("priority"), _number(entry.get("insertion order"), 0)),
        secondary_needed=_SELECTIVE_LOGIC.get(_number(logic, 0), "any"),
        whole_words=_flag(entry.get("match whole words")),
        scan_depth=depth if depth >= 0 else None,
    )


def _keys(value: Any, expand: Callable[[str], str]) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else as_text(value, "character_book: keys").split(",")
    return tuple(filter(None, (expand(as_text(key, "character_book: keys")) for key in listed)))


def _flag(value: Any, *, default: bool = False) -> bool:
    """Parse a boolean. In YAML, every value arrives as text."""
    return default if value is None else str(value).lower() in ("true", "yes", "1")


def _number(value: Any, default: float) -> float:
    try:
        return float(value) if isfinite(float(value)) else default
    except (TypeError, ValueError, OverflowError):
        return default
