"""The records of a user's JSON, JSON Lines, CSV, Parquet or Arrow file, each with its line or row."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from rpa_core.config.loader.binary_files import binary_kind
from rpa_core.config.loader.yaml_file import MAX_NESTING
from rpa_core.data.readers.field_names import card_field, is_for_people
from rpa_core.data.readers.records import MAX_MEGABYTES, BadRecord
from rpa_core.types.errors import excerpt

JSON_LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv")
COLUMNAR = (".parquet", ".arrow")
ROWS = (".json", *JSON_LINES, *TABLES, *COLUMNAR)
BATCH_ROWS = 1000
LONGEST_COLUMN_NAME = 80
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


def streamed_records(file: Path) -> Iterator[Record]:
    """The records of a Parquet, Arrow or JSON Lines file, of which only a few are in memory at a time."""
    return _column_records(file) if file.suffix.lower() in COLUMNAR else _line_records(file)


def table_records(text: str, is_header: Callable[[list[str]], bool]) -> list[Record]:
    """Parse CSV. The header is the first row that `is_header`, with whichever separator makes it so.

    Failing that it is the first full row of the commonest width, so that the caller can say which columns there are.
    """
    if not text.strip():
        raise BadRecord("the file is empty")
    lines = [line[:10_000] for line in islice(io.StringIO(text), ROWS_ABOVE_HEADER)]
    headers: list[tuple[tuple[int, ...], int, str]] = []
    for separator in SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        widths = Counter(map(len, rows))
        for number, cells in enumerate(rows):
            names = [cell for cell in map(str.strip, cells) if 0 < len(cell) <= LONGEST_COLUMN_NAME]
            is_sparse = 2 * len(names) <= max(len(cells), 2)
            rank = (0, number, -len(cells)) if is_header(names) else (1, is_sparse, -widths[len(cells)], number)
            headers.append((rank, number, separator))
    _, above, separator = min(headers)
    return list(_rows(text, above, separator))


def _column_records(file: Path) -> Iterator[Record]:
    import pyarrow
    from pyarrow import ipc, parquet

    number = 0
    try:
        with file.open("rb") as stream:
            if file.suffix.lower() == ".parquet":
                reader = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
                batches = reader.iter_batches(BATCH_ROWS, use_threads=False)
            else:
                batches = ipc.open_stream(stream)
            for batch in batches:
                for row in batch.to_pylist(maps_as_pydicts="lossy"):
                    yield Record(number := number + 1, row)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        kind = "" if _starts_with(file, b"PAR1", b"\xff" * 4) else binary_kind(file)
        if _starts_with(file, b"version https://git-lfs"):
            kind = "this is a Git LFS pointer, not the data. Run `git lfs pull`"
        damage = (
            f"not a whole {file.suffix[1:].capitalize()} file ({excerpt(error, None, 120)}). Download or copy it again"
        )
        yield Record(number + 1, None, kind or damage)


def _starts_with(file: Path, *signatures: bytes) -> bool:
    with file.open("rb") as stream:
        return stream.read(max(map(len, signatures))).startswith(signatures)


def _line_records(file: Path) -> Iterator[Record]:
    if kind := binary_kind(file):
        raise BadRecord(kind)
    longest = MAX_MEGABYTES * 1_000_000
    with file.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(longest), ""), 1):
            if len(line) == longest:
                raise BadRecord(f"line {number} is over the limit of {MAX_MEGABYTES} MB")
            if not line.isascii() and _SURROGATE.search(line):
                yield Record(number, None, "not UTF-8 text; save it as UTF-8")
            elif line.strip():
                record = _parse(line.rstrip("\n"), number)
                yield _without_halves(record) if _ESCAPED_SURROGATE.search(line) else record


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


def only_characters(rows: list[Record]) -> list[Record]:
    """Mark as problems the rows that are no character: totals, and each of one character's many lines."""
    alike: defaultdict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
    cards = [row for row in rows if row.value]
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
                "A table has one row a character; for a row a reply, name its `prompt` and `reply` in `data.columns`"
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
