"""A board as rows of plain text, for the terminal and for Markdown."""

from rpa_assets.reports.boards import Board
from rpa_assets.storage.results import Row

AGREEMENT = "Judge's agreement with people"
CONSTANT = "Best constant"


def board_grid(board: Board, separator: str = " ") -> list[list[str]]:
    """The headings first. `separator` parts a figure from what qualifies it."""
    columns = {metric: heading for metric, heading in board.columns.items() if not board.is_absent(metric)}
    grid = [["Model", *columns.values(), "Items"]]
    for line in board.lines:
        items = f"{line.items}{separator}({', '.join(line.marks)})" if line.marks else str(line.items)
        grid.append([line.model, *(_cell(line.estimates.get(metric), separator) for metric in columns), items])
    if board.constant:
        means = (f"{board.constant[metric]:.3f}" if metric in board.constant else "" for metric in columns)
        grid.append([CONSTANT, *means, ""])
    if board.calibrations:
        grid.append([AGREEMENT, *(board.calibrations.get(metric, "") for metric in columns), ""])
    return grid


def board_notes(board: Board) -> str:
    notes = ["Means with 95% intervals.", *board.fewer_items(), *board.remarks]
    if absent := [heading for metric, heading in board.columns.items() if board.is_absent(metric)]:
        notes.append(f"Absent: {', '.join(absent)}.")
    return " ".join(notes)


def _cell(estimate: Row | None, separator: str) -> str:
    if estimate is None:
        return "–"
    interval = "no interval" if estimate["low"] is None else f"{estimate['low']:.3f}, {estimate['high']:.3f}"
    return f"{estimate['mean']:.3f}{separator}[{interval}]"
