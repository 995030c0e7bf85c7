"""The records of a user's JSON, JSON Lines or CSV file, each with its line."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any

from rpa_core.config.loader.yaml_file import MAX_NESTING
from rpa_core.data.readers.field_names import card_field, is_for_people, words_of
from rpa_core.data.readers.records import BadRecord

_TOO_DEEP = f"the values are nested more than {MAX_NESTING} deep"
_BETWEEN = re.compile(r"[\s,]*")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Not strict, since people who edit a card by hand type real line breaks into its texts.
_DECODER = json.JSONDecoder(strict=False)
SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50
_FORMULA = re.compile(r"=[A-Z]+\(")


@dataclass(frozen=True)
class Record:
    line: int
    value: Any
    problem: str = ""
    """Why there is no value."""
    repaired: bool = False


def json_records(text: str, *, lines: bool = False) -> list[Record]:
    """Parse JSON or JSON Lines. With `lines`, or several top-level values, a bad line spoils only its own record."""
    records = _records(text, lines=lines)
    return list(map(_without_halves, records)) if _ESCAPED_SURROGATE.search(text) else records


def table_records(text: str) -> list[Record]:
    """Parse CSV. The header is the first row that names the columns needed, with whichever separator makes it so."""
    headers = [
        (number, -len(cells), separator)
        for separator in SEPARATORS
        for number, line in enumerate(islice(io.StringIO(text), ROWS_ABOVE_HEADER))
        if _is_header(cells := next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))
    ]
    if not headers:
        raise BadRecord("no header row has the columns `name` and `description`, or `chosen` and `rejected`")
    above, _, separator = min(headers)
    return _only_characters(list(_rows(text, above, separator)))


def _without_halves(record: Record) -> Record:
    """Remove lone surrogates, which JavaScript leaves where it cuts an emoji, and no UTF-8 file can hold."""
    text, halves = _SURROGATE.subn("", json.dumps(record.value, ensure_ascii=False))
    return replace(record, value=json.loads(text), repaired=True) if halves else record


def _records(text: str, *, lines: bool) -> list[Record]:
    if not text.strip():
        raise BadRecord("the file is empty")
    whole = _parse(text, 1)
    if not whole.problem:
        if not isinstance(whole.value, list):
            return [whole]
        return list(map(Record, _lines_of_members(text), whole.value))
    # `splitlines` would also split at U+2028, which JSON allows inside text.
    if lines or not _parse(text.lstrip().partition("\n")[0], 1).problem:
        return [_parse(line, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    return [whole]


def _parse(text: str, line: int) -> Record:
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cut_off = error.msg.startswith("Unterminated string") or not text[error.pos :].strip()
        cause = "it is cut off" if cut_off else f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return Record(line + error.lineno - 1, None, f"not valid JSON: {cause}")
    except RecursionError:
        return Record(line, None, _TOO_DEEP)
    except ValueError as error:
        return Record(line, None, f"not valid JSON: {error}")
    return Record(line, None, _TOO_DEEP) if _too_deep(text, value) else Record(line, value)


def _too_deep(text: str, value: Any) -> bool:
    if text.count("{") + text.count("[") <= MAX_NESTING:
        return False
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        members = (member for one in level for member in (one.values() if isinstance(one, dict) else one))
        if not (level := [member for member in members if isinstance(member, dict | list)]):
            return False
    return True


def _lines_of_members(text: str) -> Iterator[int]:
    """The line number of each member of a JSON list that is known to be valid."""
    line, counted, end = 1, 0, text.index("[") + 1
    while (gap := _BETWEEN.match(text, end)) and text[start := gap.end()] != "]":
        line, counted = line + text.count("\n", counted, start), start
        yield line
        end = _DECODER.raw_decode(text, start)[1]


def _only_characters(rows: list[Record]) -> list[Record]:
    """Mark as problems the rows that are no character: totals, and each of one character's many lines."""
    alike: defaultdict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
    cards = [row for row in rows if row.value and "chosen" not in map(words_of, row.value)]
    for row in cards:
        alike[_card_cells(row.value)].add(tuple(cell for key, cell in row.value.items() if not is_for_people(key)))
    problems = {}
    for row in cards:
        name = next((cell for column, cell in row.value.items() if card_field(column) == "name"), "")
        rest = [cell for column, cell in row.value.items() if card_field(column) != "name" and cell]
        if name and not any(letter.isalpha() for cell in rest if not _FORMULA.match(cell) for letter in cell):
            problems[row.line] = f"'{name}' has no description, and is taken for a total or a heading"
        elif name and len(alike[_card_cells(row.value)]) > 1:
            problems[row.line] = (
                f"several rows describe '{name}' alike, and differ in other columns. "
                "A table has one row a character; write its lines as chats, with `messages`"
            )
    return [replace(row, problem=problems.get(row.line, row.problem)) for row in rows]


def _card_cells(row: dict[str, str]) -> tuple[str, ...]:
    return tuple(cell for column, cell in row.items() if card_field(column))


def _rows(text: str, above: int, separator: str) -> Iterator[Record]:
    lines = islice(io.StringIO(text), above, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = above + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            cause = "a quote is never closed" if "end of data" in str(error) else str(error)
            yield Record(line, None, f"not valid CSV from here on: {cause}")
            return
        if not header:
            header = cells
            if repeated := next((cell for cell, count in Counter(cells).items() if cell and count > 1), None):
                raise BadRecord(f"the header has the column '{repeated}' twice")
        elif any(cells[len(header) :]):
            yield Record(line, None, f"more cells than the header's {len(header)}. Quote text that holds {separator!r}")
        elif any(cells) and cells != header:
            yield Record(line, dict(zip_longest(header, cells[: len(header)], fillvalue="")))


def _is_header(cells: list[str]) -> bool:
    fields = set(map(card_field, cells)) - {None}
    return ("name" in fields and len(fields) > 1) or {"chosen", "rejected"} <= set(map(words_of, cells))
