"""A worker's files: its working directory, and its text written as Word, PDF, CSV, a workbook or a chart.

A name from a model is looked up among the known ones, or must be a plain file name, so no path leads elsewhere.
"""

import csv
import io
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from rpa_core.rubrics.deliverables import MAX_MEGABYTES
from rpa_core.types.errors import suggestion

MAX_FILES = 50
_PLAIN_NAME = re.compile(r"\w[\w .,&()+-]{0,59}")
Runs = tuple[tuple[str, bool], ...]
"""Stretches of text, and whether each is bold."""
_Table = list[list[str]]
MAX_COLUMNS = 1000
_SHEET = re.compile(r"^#+ +([^,\n]+)$", re.MULTILINE)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
"""Not `007`, or sixteen digits: those are codes, which a number would change."""
_FORMULA = re.compile(r"[=@]|[+-](?![$€£]?[0-9,.]*%?$)")


class ToolError(Exception):
    """A call that cannot be done. The worker is told why, and may try again."""


class Workdir:
    def __init__(self, folder: Path, references: Iterable[Path], names: Sequence[str]) -> None:
        self.folder = folder
        # A reference may be a link into a download cache. That one is the user's own, so it is followed.
        self.references = {path.name: path.resolve() for path in references}
        self.names = list(names)
        """Its own files, in the order in which each was first written."""

    def path(self, name: str) -> Path:
        if name in self.names:
            return self.folder / name
        if name in self.references:
            return self.references[name]
        known = [*self.references, *self.names]
        raise ToolError(f"There is no file '{name}'. {suggestion(name, known) if known else ''}".strip())

    def save(self, name: str, content: bytes) -> None:
        if not _PLAIN_NAME.fullmatch(name):
            raise ToolError(f"'{name}' is not a plain file name of at most 60 characters, with no folder.")
        if name not in self.names and len(self.names) >= MAX_FILES:
            raise ToolError(f"There are {MAX_FILES} files already.")
        path = self.folder / name
        # Made anew, since opening a link that is there would write to its target.
        path.unlink(missing_ok=True)
        with path.open("xb") as stream:
            stream.write(content)
        if name not in self.names:
            self.names.append(name)

    def copy_to(self, folder: Path) -> None:
        for name in self.names:
            shutil.copyfile(self.folder / name, folder / name, follow_symlinks=False)

    def take_from(self, folder: Path) -> list[str]:
        """Replace its files with those of a folder in which code has run. Returns the names that it refused."""
        entries = {path: path.lstat() for path in folder.iterdir() if not path.name.startswith(".")}
        taken, refused = set(), []
        for path, status in sorted(entries.items(), key=lambda entry: (entry[1].st_mtime_ns, entry[0])):
            readable = stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IRUSR
            room = path.name in self.names or len(self.names) < MAX_FILES
            if readable and room and status.st_size <= MAX_MEGABYTES * 1e6 and _PLAIN_NAME.fullmatch(path.name):
                self.save(path.name, path.read_bytes())
                taken.add(path.name)
            else:
                refused.append(path.name.encode(errors="replace").decode())
        for name in set(self.names) - taken:
            (self.folder / name).unlink()
            self.names.remove(name)
        return refused


@dataclass(frozen=True)
class _Paragraph:
    runs: Runs
    heading: int = 0
    depth: int = 0
    """In how many lists it stands."""

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.runs)


def docx_bytes(markdown: str) -> bytes:
    from docx import Document
    from docx.shared import Pt

    document = Document()
    for block in _blocks(markdown):
        if isinstance(block, list):
            table = document.add_table(0, len(block[0]), "Light Grid Accent 1")
            for texts in block:
                for cell, text in zip(table.add_row().cells, texts, strict=True):
                    cell.text = text
        elif block.heading:
            document.add_heading(block.text, block.heading)
        else:
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.left_indent = Pt(18 * block.depth)
            for text, bold in block.runs:
                paragraph.add_run(text).bold = bold or None
    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def pdf_bytes(markdown: str) -> bytes:
    """Markdown as a PDF, in DejaVu Sans, since PDF's own fonts have only Latin-1. A missing character becomes �."""
    from fpdf import FPDF
    from fpdf.errors import FPDFException
    from matplotlib import get_data_path

    pdf: Any = FPDF()
    for style, name in (("", "DejaVuSans.ttf"), ("B", "DejaVuSans-Bold.ttf")):
        pdf.add_font("text", style, Path(get_data_path(), "fonts", "ttf", name))
    known = set.intersection(*(set(font.cmap) for font in pdf.fonts.values())) | {ord("\n")}
    drawable = "".join(c if ord(c) in known else "\ufffd" for c in markdown.expandtabs(4))
    pdf.alias_nb_pages(None)
    pdf.add_page()
    try:
        for block in _blocks(drawable):
            _draw(pdf, block)
    except (FPDFException, ValueError) as error:
        raise ToolError(f"It does not fit a PDF's page: {error}.") from None
    return bytes(pdf.output())


def csv_bytes(text: str) -> bytes:
    """Rows as a CSV file. A cell that a spreadsheet would run as a formula gets an apostrophe before it."""
    stream = io.StringIO()
    csv.writer(stream).writerows([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows(text))
    return stream.getvalue().encode()


def xlsx_bytes(text: str, *, formulas: bool = False) -> bytes:
    """CSV rows as a workbook. A line `# Name` begins a sheet."""
    from openpyxl import Workbook

    before, *named = _SHEET.split(text)
    sheets = list(zip(named[::2], named[1::2], strict=True))
    book = Workbook()
    book.remove(book.active)
    for title, content in [("Sheet1", before), *sheets] if before.strip() or not sheets else sheets:
        sheet = book.create_sheet(re.sub(r"[\\/*?:\[\]]", " ", title)[:28].strip("' ") or "Sheet")
        for row, texts in enumerate(rows(content), 1):
            for column, written in enumerate(texts, 1):
                number = _number(written)
                cell = sheet.cell(row, column, (written or None) if number is None else number)
                if written and number is None and not (formulas and written.startswith("=")):
                    # openpyxl takes a leading = for a formula, and so would Excel once the cell is edited.
                    cell.data_type, cell.quotePrefix = "s", bool(_FORMULA.match(written))
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def chart_bytes(text: str) -> bytes:
    """A PNG chart from `bar: Title` or `line: Title`, and then rows: headings, and for each label its numbers."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    first, _, rest = text.partition("\n")
    kind, _, title = (part.strip() for part in first.partition(":"))
    headings, *data = rows(rest) or [[]]
    values = [[_number(cell) for cell in row[1:]] for row in data]
    complete = all(len(row) == len(headings) - 1 > 0 and None not in row for row in values)
    if kind not in ("bar", "line") or not values or not complete:
        raise ToolError("A chart is `bar: Title` or `line: Title`, a row of headings, and rows of a label and numbers.")
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes, width = figure.subplots(), 0.8 / len(values[0])
        for index, (heading, series) in enumerate(zip(headings[1:], zip(*values, strict=True), strict=True)):
            if kind == "bar":
                axes.bar([at - 0.4 + (index + 0.5) * width for at in range(len(data))], series, width, label=heading)
            else:
                axes.plot(series, marker="o", label=heading)
        axes.set_xticks(range(len(data)), [row[0] for row in data], rotation=30, ha="right")
        axes.set(title=title, xlabel=headings[0])
        axes.legend()
        stream = io.BytesIO()
        figure.savefig(stream, format="png", dpi=120)
    return stream.getvalue()


def rows(text: str) -> list[list[str]]:
    """Parse CSV, or a Markdown table, which models often write when asked for CSV."""
    lines = [line for line in text.split("\n") if line.strip()]
    found: Sequence[Sequence[str]]
    if lines and all(line.startswith("|") for line in lines):
        found = [line.strip().strip("|").split("|") for line in lines if line.strip("|-: ")]
    else:
        try:
            found = list(csv.reader((f"{line}\n" for line in lines), skipinitialspace=True))
        except csv.Error as error:
            raise ToolError(f"The rows are not CSV: {error}.") from None
    if any(len(row) > MAX_COLUMNS for row in found):
        raise ToolError(f"A row has over {MAX_COLUMNS} cells.")
    return [[cell.strip() for cell in row] for row in found]


def _draw(pdf: Any, block: _Paragraph | _Table) -> None:
    if isinstance(block, list):
        pdf.set_font("text", size=9)
        with pdf.table(block, text_align="LEFT"):
            pass
        pdf.ln(3)
        return
    size = max(20 - 3 * block.heading, 11) if block.heading else 10
    pdf.set_x(pdf.l_margin + 6 * block.depth)
    for text, bold in block.runs:
        pdf.set_font("text", "B" if bold or block.heading else "", size)
        pdf.write(size / 2, text)
    pdf.ln(size / 2 + 2)


def _blocks(markdown: str) -> Iterator[_Paragraph | _Table]:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "image", "reference"])
    return _within(SyntaxTreeNode(parser.parse(markdown)), 0)


def _within(parent: SyntaxTreeNode, depth: int) -> Iterator[_Paragraph | _Table]:
    for node in parent.children:
        if node.type in ("heading", "paragraph"):
            opens_item = parent.type == "list_item" and node.previous_sibling is None
            marker = ((f"{parent.info}. " if parent.info else "• ", False),) if opens_item else ()
            yield _Paragraph((*marker, *_runs(node)), int(node.tag[1]) if node.type == "heading" else 0, depth)
        elif node.type in ("fence", "code_block"):
            yield _Paragraph(((node.content.rstrip("\n"), False),), 0, depth)
        elif node.type == "table":
            table_rows = (row for part in node.children for row in part.children)
            yield [["".join(text for text, _ in _runs(cell)) for cell in row.children] for row in table_rows]
        else:
            yield from _within(node, depth + (node.type == "list_item"))


def _runs(node: SyntaxTreeNode, bold: bool = False) -> Iterator[tuple[str, bool]]:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield "\n", bold
        elif child.type in ("text", "code_inline"):
            # `&#12;` is the one entity that Markdown allows and XML does not.
            yield child.content.replace("\f", " "), bold
        else:
            yield from _runs(child, bold or child.type == "strong")


def _number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    return float(text) if "." in text else int(text)
