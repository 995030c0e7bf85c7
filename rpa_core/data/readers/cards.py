"""Reading a card's fields (V1, V2, V3 or a plain character) into a `Card`, and finding a card by its name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import PurePath
from typing import Any, cast, get_args

from rpa_core.config.loader.yaml_file import MAX_NESTING, TextLoader
from rpa_core.data.card import Card
from rpa_core.data.leakage import name_key
from rpa_core.data.readers.card_examples import START, as_examples, has_reply, parse_examples, take_examples
from rpa_core.data.readers.card_formats import MAX_UNPACKED_MEGABYTES, as_card_fields
from rpa_core.data.readers.field_names import (
    FRONT_END_FIELDS,
    addressed_name,
    card_field,
    is_for_people,
    is_name,
    is_speech,
    words_of,
)
from rpa_core.data.readers.lorebooks import read_lorebook
from rpa_core.data.readers.macros import Macros
from rpa_core.data.readers.records import BadRecord, as_text, lookup
from rpa_core.data.reading import Notice, notice_for
from rpa_core.types.errors import suggestion
from rpa_core.types.rollouts import Language, Split

MAX_NAME = 200
USER: dict[Language, str] = {"en": "User", "zh": "用户"}
_LABELS = {
    "en": {"personality": "Personality: ", "scenario": "Scenario: ", "example": "Example: "},
    "zh": {"personality": "性格：", "scenario": "场景：", "example": "示例："},
}
_DESCRIBING = ("description", "personality", "scenario")
_FIGURE = re.compile(r"\d[\d\s:./TZ+-]*")
_ADDRESSED = re.compile(r"(?:\bYou are|\bYou're|\bYour name is|你是)\s*(.{1,100})", re.IGNORECASE)


class CardLoader(TextLoader):
    """A YAML loader that keeps values as text, but for `null`, which programs write for an empty field."""


CardLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|NULL)$"), None)


@dataclass(frozen=True)
class ReadCard:
    """A parsed `Card`, with its profile's parts and the reader's notices."""

    card: Card
    parts: Mapping[str, str]
    """The profile, by field and in order."""
    notices: tuple[Notice, ...] = ()
    repaired: bool = False
    world: str = ""
    """The name of the World Info file that it links."""

    def with_fields(self, fields: Mapping[str, str], user: str = "") -> "ReadCard":
        """A copy with a chat's own scenario, system prompt or note."""
        macros, label = Macros(self.card.called, user or USER[self.card.language]), _LABELS[self.card.language]
        given = {field: label.get(field, "") + text for field, one in fields.items() if (text := macros.expand(one))}
        return self._with_parts(given, macros)

    def with_world(self, book: Any) -> "ReadCard":
        """A copy with a World Info file merged in. Of two entries with the same keys, the file's is kept."""
        macros, own = Macros(self.card.called, USER[self.card.language]), self.card.lore
        constant, lore, notices = read_lorebook(book, macros.expand)
        keys = {entry.keys for entry in lore.entries}
        entries = (*(entry for entry in own.entries if entry.keys not in keys), *lore.entries)
        card = replace(self.card, lore=replace(own if own.entries else lore, entries=entries))
        held = self.parts["lore"]
        always = "\n".join(filter(None, (held, *(text for text in constant if text not in held))))
        return replace(self, card=card, notices=(*self.notices, *notices))._with_parts({"lore": always}, macros)

    def _with_parts(self, given: Mapping[str, str], macros: Macros) -> "ReadCard":
        parts = {**self.parts, **given}
        return replace(
            self,
            card=replace(self.card, profile=_profile(parts)),
            parts=parts,
            notices=(*self.notices, *macros.notices()),
            repaired=self.repaired or bool(macros.unknown),
        )


def is_card(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    fields = {card_field(str(key)) for key in _data(value)} - {None, "language", "split"}
    is_eliza = "name" in value and "bio" in value
    return str(value.get("spec")).startswith("chara_card") or bool(fields - {"name"}) or is_eliza


def profiles_by_name(value: Any) -> list[dict[str, Any]]:
    """The plain characters of a record that maps each name to its fields, or to its description. Otherwise none."""
    if not isinstance(value, dict) or not value:
        return []
    if all(isinstance(one, str) for one in value.values()):
        is_cast = 2 * sum(is_name(name) and is_speech(text) for name, text in value.items()) > len(value)
        return [{"name": name, "description": text} for name, text in value.items()] if is_cast else []
    if not all(isinstance(one, dict) for one in value.values()):
        return []
    fields = [set(map(card_field, one)) - {None} for one in value.values()]
    if not all(fields) or not any(is_name(name) or is_card(one) for name, one in value.items()):
        return []
    return [
        one if "name" in own else {"name": name, **one} for (name, one), own in zip(value.items(), fields, strict=True)
    ]


def language_of(text: str) -> Language:
    """Guess a text's language: Chinese if its characters outnumber other words and kana are rare, else English."""
    sample = text[:2000]
    if sample.isascii():
        return "en"
    chinese, kana, words = (len(re.findall(kind, sample)) for kind in ("[一-鿿]", "[ぁ-ヺ]", "[A-Za-z]+"))
    return "zh" if chinese > words and chinese > 10 * kana else "en"


def read_card(values: Mapping[Any, Any], *, plain: bool = False) -> ReadCard:
    """Parse a card's fields. An unknown one, such as `age`, is ignored, or joins a `plain` character's profile."""
    if plain:
        _check_size(values)
    data, notices = (_data(values), []) if plain or "spec" in values else as_card_fields(_data(values))
    fields, extras, remarks = _sort_fields(data, plain=plain and "spec" not in values)
    notices += remarks
    if not plain and "spec" not in values:
        ignored = (str(key) for key, value in data.items() if value and _describes(str(key)))
        notices += notice_for(ignored, "these fields are not a card's, and are left out")
    if re.fullmatch(r"3\.\d*[1-9]\d*|[4-9](\.\d+)?", version := str(values.get("spec_version"))):
        notices.append(Notice(f"the card is of version {version}, and is read as 3.0"))
    fields.setdefault("character_note", [lookup(data, "extensions.depth_prompt.prompt")])

    def text(field: str) -> str:
        """A card that is written for several programs has one text under several names."""
        earlier = _DESCRIBING[: _DESCRIBING.index(field)] if field in _DESCRIBING else ()
        said = {"", *(_flatten(value, other) for other in earlier for value in fields.get(other, []))}
        texts = dict.fromkeys(_flatten(value, field) for value in fields.get(field, []))
        return "\n".join(one for one in texts if one not in said)

    declared = text("language").lower()
    sample = text("description") + text("personality") + text("first_mes")
    language = cast("Language", declared) if declared in get_args(Language) else language_of(sample)
    name, nickname = (_name(fields, field, language) for field in ("name", "nickname"))
    if not name:
        raise BadRecord("the character has no name")
    macros = Macros(nickname or name, USER[language])

    def expand(written: str) -> str:
        return START.sub("", macros.expand(written)).strip()

    names, label = (name, nickname or name), _LABELS[language]
    written = [macros.expand("\n<START>\n".join(dict.fromkeys(map(as_examples, fields.get("mes_example", [])))))]
    constant, lore, remarks = read_lorebook(fields.get("character_book", [None])[0], expand)
    parts = {"system_prompt": expand(text("system_prompt"))}
    for field in _DESCRIBING:
        prose, dialogues = take_examples(macros.expand(text(field)), names)
        parts[field] = label.get(field, "") + prose if (prose := START.sub("", prose).strip()) else ""
        written += dialogues
        remarks += notice_for([field] * bool(dialogues), "the dialogue in these fields is read as examples")
    examples, strangers, doubtful = parse_examples("\n<START>\n".join(written), names, USER[language])
    remarks += notice_for(strangers, "in the examples, these are taken for other speakers than the character")
    remarks += notice_for(
        doubtful, "in the examples, these are not taken for speakers, so their lines join the turn above"
    )
    # With no question that it answers, an example makes no item, and would otherwise be lost.
    unasked = (turn.text for one in examples if not has_reply(one) for turn in one if turn.role == "character")
    parts |= {
        "extras": "\n".join(f"{key}: {value}" for key, given in extras.items() if (value := expand(given))),
        "lore": "\n".join(constant),
        "examples": "\n".join(label["example"] + one for one in unasked),
        "character_note": expand(text("character_note")),
        "author_note": "",
        "post_history_instructions": expand(text("post_history_instructions")),
    }
    listed = (one for value in fields.get("alternate_greetings", []) for one in _listed(value))
    others = [as_text(one, "alternate_greetings") for one in listed]
    figures = list(filter(_FIGURE.fullmatch, others))
    remarks += [Notice(f"the alternate greeting '{one}' is a number or a date, and is left out") for one in figures]
    greetings = map(expand, (text("first_mes"), *(one for one in others if one not in figures)))
    card = Card(
        name=name,
        called=nickname or name,
        profile=_profile(parts),
        greetings=tuple(dict.fromkeys(filter(None, greetings))),
        examples=tuple(dict.fromkeys(filter(has_reply, examples))),
        lore=lore,
        language=language,
        split=_split(text("split").lower()),
    )
    if not card.profile:
        if plain and not card.greetings and not card.examples:
            raise BadRecord(f"'{name}' has no description")
        remarks.append(Notice(f"'{name}' has no description, so the model is told only the name"))
    world = as_text(lookup(data, "extensions.world") or None, "extensions.world")
    return ReadCard(card, parts, (*notices, *remarks, *macros.notices()), bool(macros.unknown or figures), world)


@dataclass(frozen=True)
class Filed:
    """A card, and the file that it came from."""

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
    """Finds cards by name, nickname or file name."""

    def __init__(self, cards: Iterable[Filed]) -> None:
        self._names: defaultdict[str, list[Filed]] = defaultdict(list)
        self._other_names: defaultdict[str, list[Filed]] = defaultdict(list)
        for one in cards:
            for key in {name_key(one.card.name), name_key(one.written_name)}:
                self._names[key].append(one)
            for key in {name_key(one.card.called), name_key(one.file.stem)}:
                self._other_names[key].append(one)

    def add(self, one: Filed) -> None:
        """Add a card that its name alone finds."""
        self._names[name_key(one.card.name)].append(one)

    def named(self, name: str) -> list[Filed]:
        """The cards with this name, or else with this nickname or file name."""
        key = name_key(name)
        return self._names.get(key) or self._other_names.get(key, [])

    def for_chat(self, names: Sequence[str], system: str, file: PurePath) -> tuple[list[Filed], str]:
        """The cards that fit, and the name by which they were found. Only a chat that names no one is guessed at."""
        places = _places(file)
        addressed = None if names else _ADDRESSED.search(system)
        told = chain(_beginnings(addressed[1]) if addressed else (), filter(None, [addressed_name(system)]))
        for name in names or chain(told, places):
            found = self.named(name)
            if len(found) > 1:
                # SillyTavern keeps a character's chats in a folder that is named for the card's file.
                filed = ([one for one in found if name_key(one.file.stem) == name_key(place)] for place in places)
                found = next(filter(None, filed), found)
            if len(found) == 1 or (found and name_key(name) in self._names):
                return found, name
        return [], names[0] if names else ""


def _profile(parts: Mapping[str, str]) -> str:
    return "\n".join(filter(None, parts.values()))


def _check_size(values: Mapping[Any, Any]) -> None:
    """Raise if the values are too large or too deep with YAML's aliases expanded."""
    level: list[Any] = [values]
    size = 0
    for _ in range(MAX_NESTING):
        level = [member for one in level for member in _members(one)]
        if (size := size + sum(len(one) for one in level if isinstance(one, str))) > MAX_UNPACKED_MEGABYTES * 10**6:
            raise BadRecord(f"with its aliases written out, it is over the limit of {MAX_UNPACKED_MEGABYTES} MB")
        if not level:
            return
    raise BadRecord(f"the values are nested more than {MAX_NESTING} deep")


def _members(value: Any) -> list[Any]:
    return [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []


def _data(values: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A card's fields. V2 and V3 keep them under `data`; copies beside it are for V1 readers, and may be stale."""
    return values["data"] if isinstance(values.get("data"), dict) else values


def _sort_fields(data: Mapping[Any, Any], *, plain: bool) -> tuple[dict[str, list[Any]], dict[str, str], list[Notice]]:
    fields: dict[str, list[Any]] = {}
    extras, left_out = {}, []
    for key, value in data.items():
        label = str(key).strip()
        if value is None or value == "":
            continue
        if field := card_field(label):
            fields.setdefault(field, []).append(value)
        elif plain and words_of(label) and not is_for_people(label):
            extras[label[0].upper() + label[1:].replace("_", " ")] = _flatten(value, label)
        elif plain and words_of(label) != "creator notes":
            left_out.append(label or "one with no name")
    joined = notice_for(extras, "these fields join the profile")
    return fields, extras, joined + notice_for(left_out, "these fields are taken for notes, and left out")


def _describes(key: str) -> bool:
    return not (card_field(key) or is_for_people(key) or words_of(key) in FRONT_END_FIELDS)


def _flatten(value: Any, field: str) -> str:
    """A value as text. People write traits as a list, and a description as a table."""
    if isinstance(value, list):
        return "; ".join(filter(None, (_flatten(member, field) for member in value)))
    if isinstance(value, dict):
        shown = {key: _flatten(member, field) for key, member in value.items() if not is_for_people(str(key))}
        return "\n".join(f"{as_text(key, field)}: {text}" for key, text in shown.items() if text)
    return as_text(value, field)


def _name(fields: Mapping[str, list[Any]], field: str, language: Language) -> str:
    written = as_text(fields.get(field, [None])[0], field)
    if len(written) > MAX_NAME:
        raise BadRecord(f"{field}: longer than the limit of {MAX_NAME} characters")
    return " ".join(Macros("", USER[language]).expand(written).split())


def _split(written: str) -> Split | None:
    if written and written not in get_args(Split):
        raise BadRecord(f"split: unknown value '{written}'. {suggestion(written, get_args(Split))}")
    return cast("Split", written) if written else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@lru_cache(maxsize=1)
def _places(file: PurePath) -> list[str]:
    """The names that a file's folders and its own name may stand for."""
    return [*reversed(file.parent.parts), *_beginnings(file.stem)]


def _beginnings(text: str) -> Iterator[str]:
    """A text's word prefixes: `Mira Holt - May` gives `Mira Holt May`, `Mira Holt` and `Mira`."""
    words = re.findall(r"[^\W_]+(?:['’][^\W_]+)*", text)[:8]
    return (" ".join(words[:end]) for end in range(len(words), 0, -1))
