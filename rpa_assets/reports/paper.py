"""The leaderboard as tables for a paper: in LaTeX, Markdown or CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rpa_assets.reports.boards import CONSTANT, CONSTANT_REMARK, LOWER_REMARK, Board, read_boards
from rpa_assets.reports.figures import heading_of
from rpa_assets.reports.markdown import markdown_row, markdown_text, markdown_title
from rpa_assets.reports.samples import read_sql
from rpa_assets.results.store import Query, Row, grouped
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.spreadsheets import csv_text

Spread = Literal["interval", "seeds", "none"]
CELL = ("model", "benchmark", "metric", "judge", "language")
CSV_COLUMNS = (
    *("study", "benchmark", "part", "language", "judge", "model", "metric", "mean", "low", "high", "seed_sd"),
    *("seeds", "items", "coverage", "better", "calibration", "arm", "overrides"),
)
SPREADS = {
    "interval": "Means with 95% confidence intervals.",
    "seeds": "Means, with the standard deviation over seeds where there are several.",
    "none": "Means.",
}
LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "↓": r"$\downarrow$"},
        # After the `\\` that ends a row, these two would be its arguments.
        **{"[": "{[}", "*": "{*}"},
    }
)
RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
"""With them, a table needs no package, and takes the rules of booktabs if that is loaded."""


@dataclass(frozen=True)
class PaperTable:
    """One board, with the figures that its cells show."""

    board: Board
    spread: Spread
    digits: int

    def cells(self, row: Row | None) -> tuple[str, str, bool]:
        """An estimate's mean, its spread, and whether it is the best of its column."""
        if row is None:
            return "–", "", False
        mean, low, high, sd = (f"{row[name] or 0:z.{self.digits}f}" for name in ("mean", "low", "high", "seed_sd"))
        spreads = {"interval": f"[{low}, {high}]" * (row["low"] is not None), "seeds": f"± {sd}" * (row["seeds"] > 1)}
        return mean, spreads.get(self.spread, ""), self.board.place(row) == 1

    def lines(self) -> Iterator[tuple[str, list[tuple[str, str, bool]], str]]:
        """Each row's name, cells and count of items."""
        board = self.board
        for line in board.lines:
            yield line.model, [self.cells(line.estimates.get(metric)) for metric in board.columns], str(line.items)
        if board.constant.keys() & board.columns.keys():
            means = (board.constant.get(metric) for metric in board.columns)
            yield CONSTANT, [("–" if one is None else f"{one:z.{self.digits}f}", "", False) for one in means], ""

    def headings(self) -> list[str]:
        return ["Model", *self.board.columns.values(), "Items"]

    def notes(self) -> str:
        marks = (f"{line.model}: {', '.join(line.marks)}." for line in self.board.lines if line.marks)
        bold = "The best mean is bold, even where the difference is chance."
        has_arrow = any("↓" in heading for heading in self.headings())
        # The constant output is text from the data, too long for a caption.
        remarks = (one for one in self.board.remarks if not one.startswith(CONSTANT_REMARK))
        shown = (remark for remark in remarks if has_arrow or remark != LOWER_REMARK)
        return " ".join([SPREADS[self.spread], bold, *self.board.fewer_items(), *marks, *shown])


def read_paper_boards(run: Query, study: str, benchmarks: Sequence[str], metrics: Sequence[str]) -> list[Board]:
    """The study's boards, cut down to these benchmarks and metrics if any are given. Estimates gain `seed_sd`."""
    boards, spreads = read_boards(run, study), grouped(run(read_sql("seed_spread"), [study]), *CELL)
    if not boards:
        raise UserError(
            f"'{study}' has no scores in this workspace. `rpa run` makes them, and `rpa status` lists studies."
        )
    _refuse_unknown("benchmark", benchmarks, {board.benchmark for board in boards})
    boards = [board for board in boards if not benchmarks or board.benchmark in benchmarks]
    _refuse_unknown("metric", metrics, {metric for board in boards for metric in board.attempted})
    for row in (row for board in boards for line in board.lines for row in line.estimates.values()):
        row["seed_sd"] = spreads[tuple(row[name] for name in CELL)][0]["seed_sd"]
    cut = (replace(board, columns=_columns(board, metrics or list(board.columns))) for board in boards)
    return [board for board in cut if board.columns]


def as_csv(boards: Sequence[Board]) -> str:
    """One row for each estimate, with all its digits."""
    rows = (row for board in boards for metric in board.columns for row in board.estimates(metric))
    return csv_text([CSV_COLUMNS, *([row[name] for name in CSV_COLUMNS] for row in rows)])


def as_markdown(table: PaperTable) -> str:
    rows = [map(markdown_text, table.headings()), ["---", *["---:"] * (len(table.headings()) - 1)]]
    for model, cells, items in table.lines():
        figures = (f"{f'**{mean}**' if best else mean} {spread}".strip() for mean, spread, best in cells)
        rows.append([markdown_text(model), *figures, items])
    if agreement := table.board.agreement_row(table.board.columns):
        rows.append(map(markdown_text, agreement))
    title = markdown_title(table.board.title, table.board.tags)
    return "\n".join([title, "", *map(markdown_row, rows), "", markdown_text(table.notes()), ""])


def as_latex(table: PaperTable) -> str:
    def row(cells: Sequence[str]) -> str:
        return "    " + " & ".join(cells) + r" \\"

    board, body = table.board, []
    for model, cells, items in table.lines():
        body.append(row([latex_text(model), *(_latex_cell(*cell) for cell in cells), items]))
    if agreement := board.agreement_row(board.columns):
        body += [r"    \midrule", row(list(map(latex_text, agreement)))]
    caption = latex_text(f"{board.title} ({', '.join(board.tags)}). {table.notes()}")
    return "\n".join(
        [
            r"\begin{table}",
            r"  \centering\small",
            f"  {RULES}",
            rf"  \caption{{{caption}}}\smallskip",
            rf"  \begin{{tabular}}{{l{'c' * len(board.columns)}r}}",
            r"    \toprule",
            row(list(map(latex_text, table.headings()))),
            r"    \midrule",
            *body,
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def latex_text(text: str) -> str:
    """Text that LaTeX prints as it is."""
    return " ".join(text.split()).translate(LATEX)


def _latex_cell(mean: str, spread: str, best: bool) -> str:
    if mean == "–":
        return "--"
    small = r"\,{\scriptsize$" + spread.replace("±", r"\pm") + "$}" if spread else ""
    return (rf"$\mathbf{{{mean}}}$" if best else f"${mean}$") + small


def _columns(board: Board, metrics: Sequence[str]) -> dict[str, str]:
    scored = {metric: rows[0] for metric in metrics if (rows := board.estimates(metric))}
    return {metric: board.columns.get(metric) or heading_of(row) for metric, row in scored.items()}


def _refuse_unknown(what: str, names: Sequence[str], known: set[str]) -> None:
    for name in (name for name in names if name not in known):
        raise UserError(f"--{what}: the study has no scores on '{name}'. {suggestion(name, known)}")
