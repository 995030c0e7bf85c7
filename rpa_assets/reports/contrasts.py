"""Which models the report compares, and their paired differences on each board."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from rpa_assets.reports.boards import Board
from rpa_assets.storage.differences import Comparison, compare_families, scope_notes
from rpa_assets.storage.results import Query, Row

ALL_PAIRS_UP_TO = 4


@dataclass(frozen=True)
class Contrasts:
    """One board's comparisons, which are corrected together."""

    board: Board
    columns: dict[str, str]
    lines: dict[tuple[str, str], dict[str, Comparison]]
    count: int
    notes: list[str]


def read_contrasts(run: Query, boards: Sequence[Board]) -> list[Contrasts]:
    families = compare_families(run, [_family(board) for board in boards])
    return [_contrasts(board, family) for board, family in zip(boards, families, strict=True) if family]


def _family(board: Board) -> list[tuple[Row, Row]]:
    models = {line.model: line.estimates for line in board.lines if line.estimates}
    return [
        (models[first][metric], models[second][metric])
        for first, second in pairs_of(list(models))
        for metric in board.columns
        if metric in models[first] and metric in models[second]
    ]


def _contrasts(board: Board, comparisons: Sequence[Comparison]) -> Contrasts:
    lines: dict[tuple[str, str], dict[str, Comparison]] = {}
    for comparison in comparisons:
        lines.setdefault(comparison.names(), {})[comparison.metric] = comparison
    # The lead goes first here, where a wide table may have to scroll.
    columns = {metric: board.columns[metric] for metric in (board.lead, *board.columns) if board.estimates(metric)}
    count = sum(comparison.items > 0 for comparison in comparisons)
    return Contrasts(board, columns, lines, count, scope_notes(comparisons))


def pairs_of(models: Sequence[str]) -> list[tuple[str, str]]:
    """Chosen by name and order alone, since choosing by score would favour chance differences."""
    if len(models) <= ALL_PAIRS_UP_TO:
        return [(later, earlier) for earlier, later in combinations(models, 2)]
    return [(model, _reference(model, models[:place])) for place, model in enumerate(models) if place]


def _reference(model: str, earlier: Sequence[str]) -> str:
    """Its own pretrained model's SFT, or else that model itself, or else the study's first."""
    for suffix in ("sft", "base"):
        own = [one for one in earlier if one.endswith(suffix) and model.startswith(one.removesuffix(suffix))]
        if own:
            return min(own, key=len)
    return earlier[0]
