"""The known shapes of rows and of chat programs' exports, each as a mapping of its columns to one reader's fields."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from rpa_core.data.readers.field_names import card_field, words_of
from rpa_core.data.readers.records import lookup


@dataclass(frozen=True, eq=False)
class Shape:
    """A shape of row. In a column's name, `a.b` is nested, `a|b` is the first with a value, and `a+b` joins texts."""

    needs: str
    """The columns that tell this shape, with spaces between them."""
    columns: Mapping[str, str]
    """By field of `rows.read_row`."""
    message: Mapping[str, str] = field(default_factory=dict)
    """A message's keys, where they are not OpenAI's or ShareGPT's."""
    each: str = ""
    """The list of chats, where a record holds several."""
    unspoken: str = ""
    """A pattern for the part of a message that no one is to see."""
    is_export: bool = False
    """Its other keys are a program's own state, and no columns."""
    lists_replies: bool = False
    """Its reply is the first of a list of texts, even in a table's cell."""
    unless_named: bool = False
    """Cards have such columns too, so a record with a name is a card."""


_MESSAGES = "messages|conversations|conversation"
_CHOSEN = "chosen|preferred_output|chosen_response|chosen_messages"
_REJECTED = "rejected|non_preferred_output|rejected_response|rejected_messages"
_QUESTION = "prompt|instruction+input|question|query|user|human"
_ANSWER = "reply|completion|output|response|answer|generated|assistant"
_ANY_ROW = {
    "character": "character|character_name|char_name|char|name",
    "user": "user_name",
    "system": "system|system_prompt",
    "profile": "profile",
    "scenario": "scenario",
}
_EXCHANGE = _ANY_ROW | {"profile": "profile|persona|description|context", "greeting": "greeting", "history": "history"}

SHAPES = {
    "RisuAI": Shape(
        "type data.message|data.0.message",
        {"messages": "data.message", "note": "data.note"},
        {"role": "role", "content": "data", "name": "name", "speaker_id": "saying", "hidden": "disabled|isComment"},
        each="data",
        is_export=True,
    ),
    "Agnai": Shape(
        "messages.0.msg",
        {"messages": "messages", "scenario": "scenario"},
        {"is_user": "userId", "content": "msg", "name": "name|handle", "hidden": "ooc"},
        is_export=True,
    ),
    "text-generation-webui": Shape(
        "internal.0|data.0 visible|data_visible",
        {"messages": "internal|data"},
        unspoken=r"<\|BEGIN-VISIBLE-CHAT\|>",
        is_export=True,
    ),
    "Character.AI": Shape(
        "histories.histories|histories.msgs",
        {
            "character": "info.character.name",
            "profile": "info.character.description+info.character.definition",
            "greeting": "info.character.greeting",
            "messages": "histories.msgs",
        },
        {"is_user": "src.is_human", "content": "text", "name": "src.name"},
        each="histories.histories",
        is_export=True,
    ),
    "PIPPA": Shape(
        "bot_name conversation",
        {
            "character": "bot_name",
            "profile": "bot_description+bot_definitions",
            "greeting": "bot_greeting",
            "messages": "conversation",
        },
        {"is_user": "is_human", "content": "message"},
    ),
    "CoSER": Shape(
        "dialogues.0.character dialogues.0.message",
        {"profiles": "character_profiles", "scenario": "scenario", "messages": "dialogues"},
        {"role": "character", "content": "message"},
        unspoken=r"\[[^\]]*\] ?",
    ),
    "preferences": Shape(
        f"{_CHOSEN}|{_REJECTED}",
        _ANY_ROW
        | {
            "history": "history",
            "messages": _MESSAGES,
            "prompt": "prompt|input.messages|question|instruction+input",
            "reply": _CHOSEN,
            "rejected": _REJECTED,
        },
    ),
    "OpenAI and ShareGPT": Shape(_MESSAGES, _ANY_ROW | {"messages": _MESSAGES}),
    "RoleBench": Shape(
        "role question generated",
        {"character": "role", "prompt": "question", "reply": "generated"},
        lists_replies=True,
    ),
    "Alpaca, TRL and KTO": Shape(
        f"{_QUESTION.replace('+', '|')} {_ANSWER}", _EXCHANGE | {"prompt": _QUESTION, "reply": _ANSWER}
    ),
    "dialogues": Shape("dialogue.0.text", _EXCHANGE | {"messages": "dialogue"}),
    "transcripts": Shape("dialogue", _EXCHANGE | {"messages": "dialogue"}, unless_named=True),
    "CharacterEval": Shape("role context", {"character": "role", "messages": "context"}, unless_named=True),
    "prompts": Shape("prompt", _EXCHANGE | {"prompt": "prompt"}, unless_named=True),
}
"""The first that fits a row is its shape."""

UNREAD_EXPORTS = {
    "savedsettings actions": "a KoboldAI Lite save. Import it into SillyTavern, and export the chat as JSONL",
    "mapping current_node": "a ChatGPT export. Write each conversation as a row with `messages`",
    "members chats": "a SillyTavern group's settings. Only its chats and cards are needed",
}
"""By the keys that tell them."""


def column_key(column: str) -> str:
    """A column's name as the shapes have it: `Bot name` and `botName` are `bot_name`."""
    return words_of(column).replace(" ", "_")


def shape_of(row: Any) -> Shape | None:
    if not isinstance(row, dict):
        return None
    for shape, nested in _fitting(tuple(row)):
        if all(any(_value(row, path) is not None for path in paths) for paths in nested):
            return shape
    return None


def has_shape(header: Collection[str]) -> bool:
    """Whether a table with these columns has a known shape."""
    return any(not nested for _, nested in _fitting(tuple(header)))


def chats_in(record: Any) -> list[Any]:
    """A record for each chat of an export that holds several. Any other record stands alone."""
    shape = shape_of(record)
    if shape and shape.each and isinstance(chats := lookup(record, shape.each), list) and chats:
        return [record | {shape.each.partition(".")[0]: chat} for chat in chats]
    return [record]


def fields_of(row: Mapping[str, Any], shape: Shape) -> tuple[dict[str, Any], dict[str, str], set[str]]:
    """The fields that have a value, the column that each is named for, and all the columns that are spoken for."""
    fields, names, used = {}, {}, set[str]()
    for name, choices in _present(shape, tuple(row)):
        for paths in choices:
            values = [value for path in paths if is_given(value := _value(row, path))]
            used.update(path[0] for path in paths)
            if values:
                fields[name], names[name] = joined(values), ".".join(filter(None, paths[0]))
                break
            names.setdefault(name, paths[0][0])
    return fields, names, used


def is_given(value: Any) -> bool:
    """Whether a cell is filled. pandas writes NaN for one that is not."""
    return value is not None and value == value and value != "" and value != []


def joined(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else "\n".join(str(value).strip() for value in values)


_Path = tuple[str, str]
"""A row's own spelling of a column, and the keys below it."""


def _value(row: Mapping[str, Any], path: _Path) -> Any:
    return lookup(row[path[0]], path[1]) if path[1] else row[path[0]]


def _paths(names: list[str], header: tuple[str, ...]) -> Iterator[_Path]:
    """Those of the named columns that the header has."""
    spelled = _spellings(header)
    for name in names:
        column, _, below = name.partition(".")
        if column in spelled:
            yield spelled[column], below


@lru_cache(maxsize=1)
def _spellings(header: tuple[str, ...]) -> dict[str, str]:
    """Each column by its key. Of two with one key, that which is spelled like it wins."""
    spelled = {column_key(column): column for column in reversed(header)}
    return spelled | {column: column for column in header if column in spelled}


@lru_cache(maxsize=256)
def _fitting(header: tuple[str, ...]) -> list[tuple[Shape, list[list[_Path]]]]:
    """The shapes whose columns the header has, each with what it needs below them. Rows share few headers."""
    is_named = "name" in map(card_field, header) or "content" in header
    found = []
    for shape in SHAPES.values():
        needs = [list(_paths(need.split("|"), header)) for need in shape.needs.split()]
        if all(needs) and not (shape.unless_named and is_named):
            found.append((shape, [paths for paths in needs if all(below for _, below in paths)]))
    return found


@lru_cache(maxsize=256)
def _present(shape: Shape, header: tuple[str, ...]) -> list[tuple[str, list[list[_Path]]]]:
    choices = {
        name: [paths for choice in columns.split("|") if (paths := list(_paths(choice.split("+"), header)))]
        for name, columns in shape.columns.items()
    }
    return [(name, found) for name, found in choices.items() if found]
