"""Printing. Text from models and data files is never read as markup, and never as the terminal's control codes."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

UNBOUNDED = 10_000


class _Outlasting(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit. Hours of work go on unseen when a reader such as `head` has had enough."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def console(*, stderr: bool = False, outlasting: bool = False) -> Console:
    """Lines are left for the terminal to wrap, so that a path can be copied whole."""
    output = (_Outlasting if outlasting else Console)(
        stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    if not output.is_terminal:
        output.width = UNBOUNDED
    return output


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Cells fold where the terminal is narrow: a number is never cut short."""
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        shown.add_column(heading, overflow="fold")
    for row in rows:
        shown.add_row(*map(printable, row))
    return shown


def print_table(output: Console, shown: Table) -> None:
    output.print(shown, soft_wrap=False)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))
