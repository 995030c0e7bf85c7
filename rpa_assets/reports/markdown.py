"""The leaderboard, a stage's main curve and the nightly history, as Markdown."""

import re
from collections.abc import Iterable, Sequence

from rpa_assets.reports.boards import Board, board_grid, board_notes, read_boards
from rpa_assets.reports.charts import Subplot, downsampled, picture
from rpa_assets.reports.curves import model_curves
from rpa_assets.reports.figures import history_figures
from rpa_assets.results.store import querying
from rpa_assets.storage.stage_folders import CURVES, StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.rows import read_rows

BARS, SPARKS = "▁▂▃▄▅▆▇█", 12


def leaderboard_markdown(workspace: Workspace, study: str) -> str:
    """A table for each benchmark: the report's headline columns, each mean with its 95% interval."""
    with querying(workspace, [study]) as run:
        return boards_markdown(read_boards(run, study))


def boards_markdown(boards: Sequence[Board]) -> str:
    return "\n\n".join(map(_table, boards)) or "No scores yet."


def curve_markdown(workspace: Workspace, stage: StageFolder) -> str:
    """An inline image of a policy's reward, or of SFT's loss. Empty when the stage logged neither."""
    panels = _main_panels(stage)
    return _image(workspace, panels, 5.6) if panels else ""


def sparklines(stage: StageFolder) -> dict[str, str]:
    """The same curves as lines of text, which Dagster shows without a click: `0.31 ▁▃▄▇ 0.52`."""
    lines = {}
    for panel in _main_panels(stage):
        for series in (series for series in panel.series if series.style != "star"):
            values = [value for _, value in downsampled(series.seeds[0], SPARKS)]
            low, span = min(values), max(values) - min(values) or 1
            bars = "".join(BARS[round((value - low) / span * (len(BARS) - 1))] for value in values)
            name = series.label if " " in series.label else f"{series.label} {panel.title.lower()}"
            lines[f"curve/{name.replace(' ', '_')}"] = f"{values[0]:.3f} {bars} {values[-1]:.3f}"
    return lines


def nightly_markdown(workspace: Workspace, study: str) -> str:
    """The study's nightly scores over time, with the first few metrics of each benchmark. Empty with no history."""
    with querying(workspace, [study]) as run:
        figures = [(figure, figure.panels[:4]) for figure in history_figures(run, study)]
    return "\n\n".join(
        f"{markdown_title(figure.title, figure.tags)}\n\n{_image(workspace, panels, 3.2 * len(panels))}"
        for figure, panels in figures
    )


def _main_panels(stage: StageFolder) -> tuple[Subplot, ...]:
    steps = stage.path / CURVES
    rows = [{**row, "seed": None} for row in read_rows(steps)] if steps.exists() else []
    return model_curves("", stage.kind, rows).main[:1]


def _image(workspace: Workspace, panels: Sequence[Subplot], inches: float) -> str:
    # PNG, since Markdown renderers drop inline SVG.
    return f"![{markdown_text(panels[0].title)}]({picture(workspace, panels, (inches, 2.8), 'png')})"


def _table(board: Board) -> str:
    headings, *lines = board_grid(board)
    rows = [markdown_row(map(markdown_text, headings)), markdown_row(["---"] * len(headings))]
    rows += (markdown_row([markdown_text(model), *figures]) for model, *figures in lines)
    return "\n".join([markdown_title(board.title, board.tags), "", *rows, "", markdown_text(board_notes(board))])


def markdown_title(title: str, tags: Sequence[str]) -> str:
    return f"**{markdown_text(title)}**" + (f" ({markdown_text(', '.join(tags))})" if tags else "")


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|*`<\[\]&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
