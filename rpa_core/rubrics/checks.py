"""Declarative checks: verifiers that need neither a model nor a sandbox."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

from rpa_core.config.rubrics import Check
from rpa_core.rubrics.deliverables import Deliverable
from rpa_core.rubrics.scoring import Result
from rpa_core.types.words import ngrams, tokenize

PATTERN_SECONDS = 1
_SPELLINGS = {"jpg": "jpeg", "markdown": "md"}
_TABLES = ("xlsx", "xlsm", "xls", "ods", "csv", "tsv")


def run_check(check: Check, text: str) -> float | None:
    """Apply a check to a text: 1 or 0, or None when the pattern times out."""
    try:
        return float(next(_text_faults(check, text), None) is None)
    except TimeoutError:
        return None


def check_files(check: Check, deliverables: Sequence[Deliverable]) -> Result:
    """Apply a check to the files, and to all their text together. What only an unread file could decide is unscored."""
    whole = [given for given in deliverables if not given.broken]
    unread = [given for given in whole if not given.text]
    types = {_SPELLINGS.get(given.extension, given.extension) for given in whole}
    if check.file_type and types.isdisjoint(_SPELLINGS.get(wanted, wanted) for wanted in check.file_type):
        return Result(0.0, "scored", f"no file is of type {' or '.join(check.file_type)}")
    if fault := next(_table_faults(check, whole), None):
        hidden = [given.problem for given in unread if given.extension in _TABLES]
        return Result(None, "unscored", "; ".join(hidden)) if hidden else Result(0.0, "scored", fault)
    if not check.reads_text:
        return Result(1.0, "scored", "every condition holds")
    if len(unread) == len(whole):
        return Result(None, "unscored", "; ".join(given.problem for given in unread))
    try:
        fault = next(_text_faults(check, "\n\n".join(given.text for given in whole if given.text)), None)
    except TimeoutError:
        return Result(None, "unscored", f"the pattern took more than {PATTERN_SECONDS} s")
    cut = "; ".join(f"all of {given.name}" for given in unread)
    return Result(float(fault is None), "scored", fault or "every condition holds", cut)


def _text_faults(check: Check, text: str) -> Iterator[str]:
    words = len(tokenize(text))
    if words < (check.min_words or 0):
        yield f"it has {words:,} words, fewer than {check.min_words:,}"
    if check.max_words is not None and words > check.max_words:
        yield f"it has {words:,} words, more than {check.max_words:,}"
    yield from (f"it lacks '{phrase}'" for phrase in check.required if not _says(text, phrase))
    yield from (f"it has '{phrase}'" for phrase in check.forbidden if _says(text, phrase))
    if check.pattern and not regex.search(check.pattern, text, timeout=PATTERN_SECONDS):
        yield "nothing matches the pattern"


def _table_faults(check: Check, deliverables: Sequence[Deliverable]) -> Iterator[str]:
    tables = [(_label(name), headings) for given in deliverables for name, headings in given.sheets.items()]
    yield from (f"no sheet is called '{name}'" for name in check.sheet if _label(name) not in dict(tables))
    among = [headings for name, headings in tables if not check.sheet or name in _labels(check.sheet)]
    if check.column and not any(_labels(check.column) <= _labels(headings) for headings in among):
        yield f"no {'such sheet' if check.sheet else 'table'} has every column of: {', '.join(check.column)}"


def _label(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _labels(names: Iterable[str]) -> set[str]:
    return set(map(_label, names))


def _says(text: str, phrase: str) -> bool:
    """Whether the text has the phrase, as whole words in any case. One with no word, such as `!`, is taken as it is."""
    wanted = tokenize(phrase)
    return wanted in ngrams(tokenize(text), len(wanted)) if wanted else phrase in text
