"""Characters of other programs, under the specification's field names. A name may mean something else there."""

from collections.abc import Mapping
from typing import Any

from rpa_core.datasets.notices import Notice
from rpa_core.datasets.records import as_text, lookup

_BLURB = "its `description` is a blurb for people, and is left out, since it is a character of"


def as_card_fields(data: Mapping[Any, Any]) -> tuple[Mapping[Any, Any], list[Notice]]:
    """What has no counterpart keeps its name, and is reported as any unknown field is."""
    if isinstance(lookup(data, "persona.attributes"), dict):
        return _agnai(data), [Notice(f"{_BLURB} Agnai")] if data.get("description") else []
    if data.get("personality") and "example_dialogs" in data and not {"first_mes", "greeting"} & data.keys():
        return _janitor(data), [Notice(f"{_BLURB} JanitorAI")] if data.get("description") else []
    if "bio" in data and not {"personality", "first_mes", "mes_example"} & data.keys():
        return _eliza(data), []
    return data, []


def _agnai(data: Mapping[Any, Any]) -> dict[Any, Any]:
    attributes, book = data["persona"]["attributes"], data.get("characterBook")
    if isinstance(book, dict) and isinstance(book.get("entries"), list):
        entries = [_agnai_entry(entry) if isinstance(entry, dict) else entry for entry in book["entries"]]
        book = {"entries": entries, "scan_depth": book.get("scanDepth"), "token_budget": book.get("tokenBudget")}
    return _without(data, "kind", "persona", "characterBook", "insert") | {
        "description": attributes["text"] if attributes.keys() == {"text"} else attributes,
        "character_book": book,
        "character_note": lookup(data, "insert.prompt"),
    }


def _agnai_entry(entry: dict[Any, Any]) -> dict[Any, Any]:
    names = {"entry": "content", "keywords": "keys", "weight": "insertion_order", "secondaryKeys": "secondary_keys"}
    return {names.get(key, key): value for key, value in entry.items()}


def _janitor(data: Mapping[Any, Any]) -> dict[Any, Any]:
    return _without(data, "personality", "chat_name", "first_messages") | {
        "description": data["personality"],
        "nickname": data.get("chat_name"),
        "alternate_greetings": data.get("first_messages"),
    }


def _eliza(data: Mapping[Any, Any]) -> dict[Any, Any]:
    style = data.get("style")
    style = [*_listed(style.get("all")), *_listed(style.get("chat"))] if isinstance(style, dict) else style
    facts = [fact for key in ("description", "bio", "lore") for fact in _listed(data.get(key))]
    examples = [
        [_eliza_turn(message, data.get("name")) for message in _listed(example)]
        for example in _listed(data.get("messageExamples"))
    ]
    return _without(data, "bio", "lore", "topics", "style", "adjectives", "messageExamples") | {
        "description": "\n".join(as_text(fact, "bio") for fact in facts),
        "personality": {"traits": data.get("adjectives"), "style": style, "topics": data.get("topics")},
        "mes_example": examples,
    }


def _eliza_turn(message: Any, name: Any) -> dict[str, Any]:
    speaker = as_text(lookup(message, "user") or lookup(message, "name"), "messageExamples: user")
    is_own = speaker.casefold() in (str(name).casefold(), "{{agentname}}", "{{agent}}", "{{char}}")
    return {"character" if is_own else "user": lookup(message, "content.text")}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _without(data: Mapping[Any, Any], *keys: str) -> dict[Any, Any]:
    return {key: value for key, value in data.items() if key not in keys}
