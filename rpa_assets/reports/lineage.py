"""What each model's figures rest on, as `rpa explain` gives it."""

from collections.abc import Sequence
from dataclasses import dataclass

from rpa_assets.lineage.builds import Builds
from rpa_assets.lineage.facts import Explanation, explain
from rpa_assets.lineage.figures import with_builds
from rpa_assets.lineage.wording import fact_lines
from rpa_assets.reports.boards import Board
from rpa_assets.storage.results import Query, grouped


@dataclass(frozen=True)
class Lineage:
    explanation: Explanation
    topics: dict[str, list[tuple[str, str]]]


def read_lineages(run: Query, study: str, boards: Sequence[Board]) -> dict[str, list[Lineage]]:
    """By the anchor of each line of each board. Both are counted from 1, as a template's loops count."""
    figures = [
        row | {"anchor": f"lineage-{across}-{down}"}
        for across, board in enumerate(boards, 1)
        for down, line in enumerate(board.lines, 1)
        for row in line.estimates.values()
    ]
    builds = Builds(run)
    lines = grouped(with_builds(run, study, figures), "anchor")
    return {
        anchor: [Lineage(one, fact_lines(one.facts)) for one in explain(builds, own)]
        for (anchor,), own in lines.items()
    }
