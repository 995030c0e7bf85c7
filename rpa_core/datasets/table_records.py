"""The rows of a CSV file of characters, or of chosen and rejected replies."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

from rpa_core.datasets.field_names import card_field, is_for_people, words_of
from rpa_core.datasets.json_records import Record
from rpa_core.datasets.records import BadRecord

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50
_FORMULA = re.compile(r"=[A-Z]+\(")


def table_records(text: str) -> list[Record]:
    """The header is the first row that names the columns needed, with whichever separator makes it so."""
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


def _only_characters(rows: list[Record]) -> list[Record]:
    """Neither a row of totals is a character, nor each of one character's many lines."""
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
