"""Finding the files in a user's folder, and reading each as cards, characters or chats by its records' shape."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from rpa_core.config.loader.yaml_file import read_text, read_yaml
from rpa_core.data.readers import yaml_characters
from rpa_core.data.readers.card_formats import charx_text, png_text
from rpa_core.data.readers.cards import CardLoader, ReadCard, is_card, read_card
from rpa_core.data.readers.chat_logs import BadMessage, Log, is_chat, is_message, read_log, read_messages
from rpa_core.data.readers.field_names import words_of
from rpa_core.data.readers.lorebooks import is_lorebook
from rpa_core.data.readers.markdown_cards import markdown_fields
from rpa_core.data.readers.records import MAX_MEGABYTES, BadRecord
from rpa_core.data.readers.tables import Record, json_records, table_records
from rpa_core.data.reading import Notice, Reading, Rejected, notice_for
from rpa_core.types.errors import UserError

YAML = (".yaml", ".yml")
JSON_LINES = (".jsonl", ".ndjson")
MARKDOWN = (".md", ".markdown")
TABLES = (".csv", ".tsv")
SUFFIXES = (".json", *JSON_LINES, ".png", ".apng", ".charx", *YAML, *MARKDOWN, *TABLES)
_ABOUT_THE_FOLDER = ("readme", "license", "licence", "changelog", "contributing")
_MARKS_OF_OTHER_FOLDERS = {"adapter_config.json", "tokenizer_config.json", "pyvenv.cfg", "results.duckdb"}
_DIALOGUES = re.compile(rb"""(^|[{,]|\xef\xbb\xbf)[ \t]*["']?dialogues["']?[ \t]*:""", re.MULTILINE)
_CHARACTER = re.compile(
    rb"^(\xef\xbb\xbf)?(profile|personality|scenario|first_mes|greeting|examples|dialogues|spec) *:",
    re.I | re.MULTILINE,
)
_STUDY_OR_RUBRIC = re.compile(rb"^(\xef\xbb\xbf)?(model|evaluate|criteria|stages) *:", re.MULTILINE)
Kind = Literal["cards", "chats"]
_Read = TypeVar("_Read", bound=ReadCard | Log)
_QUESTIONS = ("instruction", "question", "prompt", "query", "input", "user", "human")
_ANSWERS = ("output", "response", "answer", "completion", "reply", "assistant", "generated")


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    """Links and folders that cannot be followed."""
    notices: list[Notice] = field(default_factory=list)


def cast_files(path: Path) -> list[Path]:
    return list_files(path).files


def list_files(path: Path) -> Listing:
    """The file itself, or those in the folder and below it."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if not path.is_dir():
        return Listing([path])
    found = _walk(path)
    known = [file for file in found.files if file.suffix.lower() in SUFFIXES and not _is_study_or_rubric(file)]
    unread = (file.name for file in found.files if file.suffix.lower() not in SUFFIXES)
    # Beside files of dialogues, YAML in a subfolder is what their author has put aside. A link is made to be read.
    has_dialogues = any(file.parent == path and holds_dialogues(file) for file in known)
    aside = {file for file in known if has_dialogues and file.suffix.lower() in YAML and _is_put_aside(file, path)}
    if not known:
        causes = (f"{one.where}: {one.reason}" for one in found.rejected[:1])
        kinds = ", ".join(SUFFIXES)
        raise UserError("\n".join([f"{path}: holds no card, character or chat. Their files end in {kinds}", *causes]))
    notices = notice_for(unread, "files of other kinds are not read") + notice_for(
        sorted(file.relative_to(path).as_posix() for file in aside),
        "beside labelled dialogues, YAML in a subfolder is taken to be put aside, and is not read",
    )
    notices = [replace(notice, where=str(path)) for notice in notices]
    return Listing([file for file in known if file not in aside], found.rejected, notices)


def holds_dialogues(file: Path) -> bool:
    """Whether it is a YAML character with `dialogues`."""
    return file.suffix.lower() in YAML and bool(_DIALOGUES.search(_beginning(file)))


@dataclass(frozen=True)
class Bad:
    """A file or record that could not be read, and why."""

    reason: str
    kind: Kind | None
    """None where the file is too broken to tell."""


@dataclass(frozen=True)
class World:
    """A lorebook in a file of its own. Its macros stand for each character that links it."""

    book: dict[str, Any]


@dataclass(frozen=True)
class FileContent:
    where: str
    value: ReadCard | Log | World | Reading | Bad
    """A `Reading` is that of a character with dialogues."""
    position: int | None = None
    """From 0, in a file of several records."""


def read_contents(file: Path, stem: str) -> list[FileContent]:
    """Read a file's records, with errors as `Bad` values. `stem` starts the ids of a YAML character's dialogues."""
    suffix = file.suffix.lower()
    kind: Kind | None = "chats" if suffix in JSON_LINES else None if suffix in (".json", *TABLES) else "cards"
    try:
        return list(_contents(file, stem, kind))
    except BadRecord as error:
        return [FileContent(str(file), Bad(str(error), kind))]
    except UserError as error:
        place, _, cause = str(error).removeprefix(str(file)).partition(": ")
        return [FileContent(f"{file}{place}", Bad(cause, kind))]
    except OSError as error:
        return [FileContent(str(file), Bad(f"cannot be read: {error.strerror}", kind))]


def _is_study_or_rubric(file: Path) -> bool:
    if file.suffix.lower() not in YAML:
        return False
    text = _beginning(file)
    return bool(_STUDY_OR_RUBRIC.search(text)) and not _CHARACTER.search(text)


def _beginning(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(1_000_000)
    except OSError:
        # Its reader will name the cause.
        return b""


def _is_put_aside(file: Path, root: Path) -> bool:
    return file.parent != root and file.parent.resolve() == root.resolve() / file.parent.relative_to(root)


def _walk(path: Path) -> Listing:
    """List a folder's files, without hidden ones, office lock files, and folders of models or results.

    Linked folders come last, so that a folder with two names is read once, under its real one.
    """
    found, tops, root = Listing(), [path], path.resolve()
    seen: dict[Path, Path] = {}

    def refuse(place: object, reason: str) -> None:
        found.rejected.append(Rejected(str(place), reason))

    for top in tops:
        if top != path and any(inner.is_relative_to(top.resolve()) for inner in (root, top.parent.resolve())):
            refuse(top, "the link leads to a folder that holds it, which is a loop")
            continue
        for name, below, names in os.walk(top, onerror=lambda e: refuse(e.filename, f"cannot be read: {e.strerror}")):
            folder = Path(name)
            if (first := seen.setdefault(folder.resolve(), folder)) != folder:
                refuse(folder, f"through a link, this is the folder '{first}', which is already read")
            if first != folder or (folder != path and not _MARKS_OF_OTHER_FOLDERS.isdisjoint(names)):
                below.clear()
                continue
            below[:] = sorted(name for name in below if not name.startswith((".", "__")))
            tops += [folder / name for name in below if (folder / name).is_symlink()]
            for file in (folder / name for name in sorted(names) if not name.startswith((".", "~$"))):
                if not file.exists():
                    refuse(file, "the link leads nowhere, or in a loop")
                elif file.is_file() and (file.stem.lower() not in _ABOUT_THE_FOLDER or file.suffix.lower() in YAML):
                    found.files.append(file)
    return found


def _contents(file: Path, stem: str, kind: Kind | None) -> Iterator[FileContent]:
    suffix = file.suffix.lower()
    if suffix in (".png", ".apng", ".charx"):
        records = json_records(charx_text(file) if suffix == ".charx" else png_text(file))
        if len(records) != 1 or not is_card(records[0].value):
            problem = next((record.problem for record in records if record.problem), "not a character card")
            raise BadRecord(f"the text inside: {problem}")
        yield FileContent(str(file), _repaired(read_card(records[0].value), records))
    elif suffix in MARKDOWN:
        yield FileContent(
            str(file), read_card(markdown_fields(read_text(file, yaml_characters.MAX_MEGABYTES)), plain=True)
        )
    elif suffix in TABLES:
        rows = table_records(read_text(file, MAX_MEGABYTES))
        yield from _records(file, [Record(row.line, _row(row.value), row.problem) for row in rows], kind, plain=True)
    elif holds_dialogues(file):
        yield FileContent(str(file), yaml_characters.read_character_file(file, stem))
    elif suffix in YAML or suffix not in SUFFIXES:
        values = read_yaml(file, yaml_characters.MAX_MEGABYTES, CardLoader).values
        labelled = _has_dialogues(values)
        yield FileContent(
            str(file), yaml_characters.read_character_file(file, stem) if labelled else read_card(values, plain=True)
        )
    else:
        records = json_records(read_text(file, MAX_MEGABYTES), lines=suffix in JSON_LINES)
        first = next((record.value for record in records if not record.problem), None)
        if len(records) == 1 and _has_dialogues(first):
            yield FileContent(str(file), yaml_characters.read_character_file(file, stem))
        elif is_message(first):
            yield from _one_chat(file, records)
        else:
            yield from _records(file, records, kind, plain=False)


def _records(file: Path, records: Sequence[Record], kind: Kind | None, *, plain: bool) -> Iterator[FileContent]:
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
        yield FileContent(f"{file}:{record.line}", _record(record, kind, plain=plain), position)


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
    """The columns of a question-and-answer row, if it is one. Such a row could otherwise pass for a card."""
    keys = {words_of(key): key for key in value} if isinstance(value, dict) else {}
    found = [next((keys[name] for name in names if name in keys), "") for names in (_QUESTIONS, _ANSWERS)]
    return ", ".join(f"`{key}`" for key in found) if all(found) else ""


def _repaired(read: _Read, records: Sequence[Record]) -> _Read:
    return replace(read, repaired=True) if any(record.repaired for record in records) else read


def _one_chat(file: Path, records: Sequence[Record]) -> Iterator[FileContent]:
    """Read a file with one message a record. It stops at a broken line: past a gap, replies would be misaligned."""
    end = next((at for at, record in enumerate(records) if record.problem), len(records))
    if end < len(records):
        reason = f"{records[end].problem}. The chat is read up to this line"
        yield FileContent(f"{file}:{records[end].line}", Bad(reason, "chats"))
    try:
        log = read_messages([record.value for record in records[:end]])
    except BadMessage as error:
        yield FileContent(f"{file}:{records[error.position].line}", Bad(str(error), "chats"))
        return
    if log.lines or end == len(records):
        yield FileContent(str(file), _repaired(replace(log, repaired=log.repaired or end < len(records)), records))


def _row(cells: dict[str, str] | None) -> dict[str, str] | None:
    """A table's row, with a preference's columns renamed to the keys that it has in JSON."""
    keyed = {words_of(column).replace(" ", "_"): cell for column, cell in (cells or {}).items()}
    return keyed if "chosen" in keyed else cells


def _has_dialogues(values: Any) -> bool:
    """Whether the values hold a list of dialogues, even under a misspelt key, which their reader then names."""
    lists = (value for value in values.values() if isinstance(value, list)) if isinstance(values, dict) else ()
    return any(isinstance(member, dict) and "turns" in member for members in lists for member in members)
