"""The records of a user's JSON, each with its line: one value, a list, or JSON Lines, whatever the file is called."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from rpa_core.config.text_file import MAX_NESTING
from rpa_core.datasets.records import BadRecord

_TOO_DEEP = f"the values are nested more than {MAX_NESTING} deep"
_BETWEEN = re.compile(r"[\s,]*")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Not strict, since people who edit a card by hand type real line breaks into its texts.
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Record:
    line: int
    value: Any
    problem: str = ""
    """Why there is no value."""
    repaired: bool = False


def json_records(text: str, *, lines: bool = False) -> list[Record]:
    """With `lines`, or when a second value follows the first, a bad line spoils only its own record."""
    records = _records(text, lines=lines)
    return list(map(_without_halves, records)) if _ESCAPED_SURROGATE.search(text) else records


def _without_halves(record: Record) -> Record:
    """JavaScript leaves half of an emoji where it cuts a text short, and no UTF-8 file can hold that."""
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
    """For a list that is known to be valid."""
    line, counted, end = 1, 0, text.index("[") + 1
    while (gap := _BETWEEN.match(text, end)) and text[start := gap.end()] != "]":
        line, counted = line + text.count("\n", counted, start), start
        yield line
        end = _DECODER.raw_decode(text, start)[1]
