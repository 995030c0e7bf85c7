"""Reading the files that a worker leaves, as text. One that cannot be read says why, and raises nothing."""

import csv
import os
import stat
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from rpa_core.types.errors import UserError

State = Literal["read", "empty", "corrupt", "scan", "image", "too_large", "unsupported", "not_a_file"]
MAX_UNPACKED_MEGABYTES = 100
MAX_CELLS = 2_000_000
MAX_PAGES = 1000
MAX_MEGAPIXELS = 80
HEADING_ROWS = 20
IMAGE_FORMATS = ("PNG", "JPEG")
_TEXT = (".md", ".markdown", ".txt", ".json", ".yaml", ".yml", ".xml", ".html", ".tex", ".py", ".sql", ".js", ".ipynb")
MAX_MEGABYTES = 50
MAX_FILES = 200
_STATES: dict[State, str] = {
    "empty": "is empty",
    "corrupt": "is corrupt",
    "scan": "is a scan, with no text",
    "image": "is an image",
    "too_large": "is too large",
    "unsupported": "is of a type that cannot be read",
    "not_a_file": "is a link or some other thing than a file",
}


class TooLarge(Exception):
    """Raised for a file that is past a limit. The message says which."""


@dataclass(frozen=True)
class Content:
    """What a format's reader extracts from a file."""

    text: str
    note: str = ""
    sheets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    pages: int = 0
    without_text: State = "empty"


def _plain(path: Path) -> Content:
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise UnicodeError
    return Content(text)


def _csv(path: Path) -> Content:
    text = _plain(path).text
    lines = [line[:100_000] for line in islice((line for line in text.split("\n") if line.strip()), 5 * HEADING_ROWS)]
    tables = ([*csv.reader(lines, delimiter=separator)] for separator in ",;\t")
    # The right separator gives the most rows of one width.
    rows = max(tables, key=lambda rows: max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0))
    return Content(text, sheets={"": _headings(rows)})


def _workbook(path: Path) -> Content:
    _check_unpacked(path)
    sheets = _cells(path, stored=False)
    formulas = any(kind == "f" for rows in sheets.values() for row in rows for _, kind in row)
    values = _cells(path, stored=True) if formulas else sheets
    tables, uncomputed = {}, 0
    for name, rows in sheets.items():
        table = []
        for row, stored in zip(rows, values[name], strict=True):
            cells = []
            for (written, kind), (value, stored_kind) in zip(row, stored, strict=True):
                # A formula that came out as empty text has no value either, but says that it is text.
                if kind == "f" and value is None and stored_kind != "str":
                    value, uncomputed = getattr(written, "text", written), uncomputed + 1
                cells.append(_cell(value))
            table += [cells] if any(cells) else []
        tables[name] = table
    parts = [[f"Sheet: {name}", *(" | ".join(row).rstrip(" |") for row in rows)] for name, rows in tables.items()]
    text = "\n\n".join("\n".join(part) for part in parts) if any(tables.values()) else ""
    note = f"formulas with no stored value, shown as written: {uncomputed:,}" if uncomputed else ""
    return Content(text, note, {name: _headings(rows[:HEADING_ROWS]) for name, rows in tables.items()})


def _document(path: Path) -> Content:
    import docx

    _check_unpacked(path)
    with path.open("rb") as file:
        document = docx.Document(file)
    margins = [
        link.target_part for link in document.part.rels.values() if link.reltype.endswith(("/header", "/footer"))
    ]
    parts: list[Any] = [document.element.body, *(getattr(margin, "element") for margin in margins)]  # noqa: B009
    text = "\n".join(line for part in parts for line in _lines(part) if line.strip(" |"))
    pictures = len(parts[0].xpath(".//w:drawing"))
    note = f"pictures, not shown: {pictures}" if pictures else ""
    return Content(text, note, without_text="scan" if pictures else "empty")


def _pdf(path: Path) -> Content:
    import pypdfium2

    texts, scanned = [], 0
    with closing(pypdfium2.PdfDocument(path)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise TooLarge(f"{len(pdf):,} pages, and the limit is {MAX_PAGES:,}")
        for page in pdf:
            with closing(page):
                texts.append(page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip())
                scanned += not texts[-1] and next(page.get_objects(), None) is not None
    note = f"pages: {len(texts)}" + (f", of which pictures with no text: {scanned}" if scanned else "")
    text = "\n\n".join(filter(None, texts))
    return Content(text, note, pages=len(texts) if text or scanned else 0, without_text="scan" if scanned else "empty")


def _image(path: Path) -> Content:
    from PIL import Image

    too_large = TooLarge(f"more than {MAX_MEGAPIXELS} million pixels")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=IMAGE_FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
                raise too_large
            image.load()
            return Content("", f"{image.width} × {image.height} pixels", pages=1, without_text="image")
    except Image.DecompressionBombError:
        raise too_large from None


READERS: dict[str, Callable[[Path], Content]] = {
    **dict.fromkeys(_TEXT, _plain),
    **dict.fromkeys((".csv", ".tsv"), _csv),
    **dict.fromkeys((".xlsx", ".xlsm"), _workbook),
    ".docx": _document,
    ".pdf": _pdf,
    **dict.fromkeys((".png", ".jpg", ".jpeg"), _image),
}


@dataclass(frozen=True)
class Deliverable:
    """One of a worker's files: its text, or why there is none."""

    name: str
    """Its path in the folder."""
    path: Path
    state: State
    note: str = ""
    text: str = ""
    sheets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each sheet's headings. The one table of a CSV file has no name."""
    pages: int = 0
    """How many images it makes for a vision judge."""

    @property
    def extension(self) -> str:
        return self.path.suffix.lower().removeprefix(".")

    @property
    def is_file(self) -> bool:
        return self.state != "not_a_file" and self.path.is_file()

    @property
    def broken(self) -> bool:
        """Whether it is unreadable by the worker's fault. Any other file with no text may still be good work."""
        return self.state in ("empty", "corrupt", "not_a_file")

    @property
    def problem(self) -> str:
        if self.state == "read":
            return ""
        return f"{self.name} {_STATES[self.state]}" + (f" ({self.note})" if self.note else "")


def read_file(path: Path, name: str | None = None) -> Deliverable:
    """Read one file as a `Deliverable`. A link is not followed: sandboxed code can make one to any path."""
    name = _text(name or path.name)
    try:
        found = path.lstat()
        if not stat.S_ISREG(found.st_mode):
            return Deliverable(name, path, "not_a_file")
        if not found.st_size:
            return Deliverable(name, path, "empty")
        if found.st_size > MAX_MEGABYTES * 1_000_000:
            raise TooLarge(f"{found.st_size:,} bytes, and the limit is {MAX_MEGABYTES} MB")
        if not (reader := READERS.get(path.suffix.lower())):
            return Deliverable(name, path, "unsupported")
        content = reader(path)
    except TooLarge as error:
        return Deliverable(name, path, "too_large", str(error))
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        # Each format's library has errors of its own, and lets Python's through.
        cause = "not UTF-8 text" if isinstance(error, UnicodeError) else str(error) or type(error).__name__
        return Deliverable(name, path, "corrupt", _text(cause.replace(str(path), name))[:200])
    state = "read" if content.text.strip() else content.without_text
    return Deliverable(name, path, state, content.note, _text(content.text), content.sheets, content.pages)


def read_deliverables(folder: Path, order: Sequence[str] = ()) -> tuple[Deliverable, ...]:
    """Read a folder's files: those in `order`, then the rest by name. The first is a code rule's primary output."""
    if not folder.is_dir():
        raise UserError(f"{folder}: {'expected a folder of deliverables' if folder.exists() else 'no such folder'}")
    found: list[Path] = []
    folders = [folder]
    while folders and len(found) <= MAX_FILES:
        try:
            with os.scandir(current := folders.pop(0)) as entries:
                # Office leaves `~$name` beside a file that is open.
                for entry in (entry for entry in entries if not entry.name.startswith((".", "~$", "__pycache__"))):
                    (folders if entry.is_dir(follow_symlinks=False) else found).append(Path(entry.path))
        except OSError as error:
            if current == folder:
                raise UserError(f"{folder}: cannot be read: {error.strerror}") from None
            found.append(current)
    if len(found) > MAX_FILES:
        return (Deliverable("the folder", folder, "too_large", f"more than {MAX_FILES} files"),)
    names = {path.relative_to(folder).as_posix(): path for path in found}
    ordered = dict.fromkeys([*(name for name in order if name in names), *sorted(names)])
    return tuple(read_file(names[name], name) for name in ordered)


def _headings(rows: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """A table's headings: the cells down to the first of the fullest rows, since a title may stand above it."""
    filled = [cells for row in rows if (cells := [cell.strip() for cell in row if cell.strip()])][:HEADING_ROWS]
    last = filled.index(max(filled, key=len)) if filled else 0
    return tuple(cell for row in filled[: last + 1] for cell in row)


def _cells(path: Path, *, stored: bool) -> dict[str, list[list[tuple[Any, str]]]]:
    """Each cell's value and type. A formula's value is what it last came to if `stored`, and else the formula."""
    import openpyxl

    sheets: dict[str, list[list[tuple[Any, str]]]] = {}
    count = 0
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=stored, keep_links=False)) as book,
    ):
        for sheet in book.worksheets:
            # The size that a sheet states is often wrong, and would cut it.
            sheet.reset_dimensions()
            rows = sheets[sheet.title] = []
            for row in sheet.iter_rows():
                if (count := count + max(len(row), 1)) > MAX_CELLS:
                    raise TooLarge(f"more than {MAX_CELLS:,} cells")
                rows += [[(cell.value, cell.data_type) for cell in row]] if row else []
    return sheets


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else " ".join(str(value).split())


def _lines(part: Any) -> Iterator[str]:
    """Paragraphs and the rows of tables, in order. The library's own lists pass over those in a content control."""
    for block in part.xpath(".//*[self::w:p or self::w:tr][not(ancestor::w:tr or ancestor::w:p)]"):
        if block.tag.endswith("}p"):
            yield block.text
        else:
            yield " | ".join(" ".join(p.text for p in cell.xpath(".//w:p")) for cell in block.xpath("./w:tc"))


def _check_unpacked(path: Path) -> None:
    with zipfile.ZipFile(path) as packed:
        size = sum(entry.file_size for entry in packed.infolist())
    if size > MAX_UNPACKED_MEGABYTES * 1_000_000:
        raise TooLarge(f"{size:,} bytes unpacked, and the limit is {MAX_UNPACKED_MEGABYTES} MB")


def _text(text: str) -> str:
    """Replace lone surrogates, which a name or a PDF may hold, and nothing can store."""
    return text.encode(errors="replace").decode()
