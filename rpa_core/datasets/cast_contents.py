"""What one of a user's files holds. Its records' shape decides, since JSON may be cards or chats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from rpa_core.config.text_file import read_text
from rpa_core.config.yaml_file import read_yaml
from rpa_core.datasets import characters
from rpa_core.datasets.card_containers import charx_text, png_text
from rpa_core.datasets.card_fields import CardLoader, ReadCard, is_card, read_card
from rpa_core.datasets.card_lore import is_lorebook
from rpa_core.datasets.cast_files import JSON_LINES, MARKDOWN, SUFFIXES, TABLES, YAML, holds_dialogues
from rpa_core.datasets.chat_logs import BadMessage, Log, is_chat, is_message, read_log, read_messages
from rpa_core.datasets.field_names import words_of
from rpa_core.datasets.json_records import Record, json_records
from rpa_core.datasets.markdown_cards import markdown_fields
from rpa_core.datasets.reading import Reading
from rpa_core.datasets.records import MAX_MEGABYTES, BadRecord
from rpa_core.datasets.table_records import table_records
from rpa_core.errors import UserError

Kind = Literal["cards", "chats"]
_Read = TypeVar("_Read", bound=ReadCard | Log)
_QUESTIONS = ("instruction", "question", "prompt", "query", "input", "user", "human")
_ANSWERS = ("output", "response", "answer", "completion", "reply", "assistant", "generated")


@dataclass(frozen=True)
class Bad:
    reason: str
    kind: Kind | None
    """None where the file is too broken to tell."""


@dataclass(frozen=True)
class World:
    """A lorebook in a file of its own. Its macros stand for each character that links it."""

    book: dict[str, Any]


@dataclass(frozen=True)
class Content:
    where: str
    value: ReadCard | Log | World | Reading | Bad
    """A `Reading` is that of a character with dialogues."""
    position: int | None = None
    """From 0, in a file of several records."""


def read_contents(file: Path, stem: str) -> list[Content]:
    """`stem` starts the ids of a YAML character's dialogues."""
    suffix = file.suffix.lower()
    kind: Kind | None = "chats" if suffix in JSON_LINES else None if suffix in (".json", *TABLES) else "cards"
    try:
        return list(_contents(file, stem, kind))
    except BadRecord as error:
        return [Content(str(file), Bad(str(error), kind))]
    except UserError as error:
        place, _, cause = str(error).removeprefix(str(file)).partition(": ")
        return [Content(f"{file}{place}", Bad(cause, kind))]
    except OSError as error:
        return [Content(str(file), Bad(f"cannot be read: {error.strerror}", kind))]


def _contents(file: Path, stem: str, kind: Kind | None) -> Iterator[Content]:
    suffix = file.suffix.lower()
    if suffix in (".png", ".apng", ".charx"):
        records = json_records(charx_text(file) if suffix == ".charx" else png_text(file))
        if len(records) != 1 or not is_card(records[0].value):
            problem = next((record.problem for record in records if record.problem), "not a character card")
            raise BadRecord(f"the text inside: {problem}")
        yield Content(str(file), _repaired(read_card(records[0].value), records))
    elif suffix in MARKDOWN:
        yield Content(str(file), read_card(markdown_fields(read_text(file, characters.MAX_MEGABYTES)), plain=True))
    elif suffix in TABLES:
        rows = table_records(read_text(file, MAX_MEGABYTES))
        yield from _records(file, [Record(row.line, _row(row.value), row.problem) for row in rows], kind, plain=True)
    elif holds_dialogues(file):
        yield Content(str(file), characters.read_character_file(file, stem))
    elif suffix in YAML or suffix not in SUFFIXES:
        values = read_yaml(file, characters.MAX_MEGABYTES, CardLoader).values
        labelled = _has_dialogues(values)
        yield Content(
            str(file), characters.read_character_file(file, stem) if labelled else read_card(values, plain=True)
        )
    else:
        records = json_records(read_text(file, MAX_MEGABYTES), lines=suffix in JSON_LINES)
        first = next((record.value for record in records if not record.problem), None)
        if len(records) == 1 and _has_dialogues(first):
            yield Content(str(file), characters.read_character_file(file, stem))
        elif is_message(first):
            yield from _one_chat(file, records)
        else:
            yield from _records(file, records, kind, plain=False)


def _records(file: Path, records: Sequence[Record], kind: Kind | None, *, plain: bool) -> Iterator[Content]:
    if not records:
        raise BadRecord("the file holds no record")
    # A line that cannot be read was most likely of its neighbours' kind.
    if any(is_chat(record.value) for record in records):
        kind = "chats"
    elif any(is_card(record.value) for record in records):
        kind = "cards"
    elif len(records) > 1 and not any(record.problem for record in records):
        records = records[:1]
    for position, record in enumerate(records):
        yield Content(f"{file}:{record.line}", _record(record, kind, plain=plain), position)


def _record(record: Record, kind: Kind | None, *, plain: bool) -> ReadCard | Log | World | Bad:
    chat = is_chat(record.value)
    if not chat and (columns := _question_and_answer(record.value)):
        return Bad(f"a row of a question and its answer ({columns}) is not read. Write a chat, with `messages`", None)
    if record.problem:
        return Bad(record.problem, kind)
    if not chat and is_lorebook(record.value):
        return World(record.value)
    if not chat and not is_card(record.value):
        return Bad("neither a card (`name`, `description`) nor a chat (`messages`, `conversations`, `chosen`)", kind)
    try:
        return _repaired(read_log(record.value) if chat else read_card(record.value, plain=plain), [record])
    except BadRecord as error:
        return Bad(str(error), "chats" if chat else "cards")


def _question_and_answer(value: Any) -> str:
    """Such a row may name and describe its character too, and would pass for a card."""
    keys = {words_of(key): key for key in value} if isinstance(value, dict) else {}
    found = [next((keys[name] for name in names if name in keys), "") for names in (_QUESTIONS, _ANSWERS)]
    return ", ".join(f"`{key}`" for key in found) if all(found) else ""


def _repaired(read: _Read, records: Sequence[Record]) -> _Read:
    return replace(read, repaired=True) if any(record.repaired for record in records) else read


def _one_chat(file: Path, records: Sequence[Record]) -> Iterator[Content]:
    """One message a record. It ends at a broken line: past a gap, a reply would answer the wrong turn."""
    end = next((at for at, record in enumerate(records) if record.problem), len(records))
    if end < len(records):
        reason = f"{records[end].problem}. The chat is read up to this line"
        yield Content(f"{file}:{records[end].line}", Bad(reason, "chats"))
    try:
        log = read_messages([record.value for record in records[:end]])
    except BadMessage as error:
        yield Content(f"{file}:{records[error.position].line}", Bad(str(error), "chats"))
        return
    if log.lines or end == len(records):
        yield Content(str(file), _repaired(replace(log, repaired=log.repaired or end < len(records)), records))


def _row(cells: dict[str, str] | None) -> dict[str, str] | None:
    """A preference's columns go by the keys that it has in JSON."""
    keyed = {words_of(column).replace(" ", "_"): cell for column, cell in (cells or {}).items()}
    return keyed if "chosen" in keyed else cells


def _has_dialogues(values: Any) -> bool:
    """Under a misspelt key too, which their reader then names."""
    lists = (value for value in values.values() if isinstance(value, list)) if isinstance(values, dict) else ()
    return any(isinstance(member, dict) and "turns" in member for members in lists for member in members)
