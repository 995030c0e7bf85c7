"""A study of users' own characters: what training changed on measures that no reward used, and each one's rubric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rpa_assets.reports.boards import Board
from rpa_assets.reports.figures import title_of
from rpa_assets.reports.samples import cut
from rpa_assets.results.comparisons import Comparison, compare_families
from rpa_assets.results.store import Query, Row
from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.benchmarks.side_effects import SIDE_EFFECTS
from rpa_core.characters.probes import GUARDS, KINDS
from rpa_core.config.rewards import PROBES
from rpa_core.config.rubrics import Rubric
from rpa_core.evaluation.metrics.diversity import DEGENERACY_METRICS
from rpa_core.rubrics.editing import wording

UNSEEN = "unseen_"


def _is_unseen(metric: str) -> bool:
    return metric.startswith(UNSEEN) or metric in (*GUARDS, *SIDE_EFFECTS)


GROUPS: dict[str, Callable[[str], bool]] = {
    "Probes that training never saw": lambda metric: metric == PROBES,
    "Each kind of probe": lambda metric: metric in KINDS,
    "No reward used these": _is_unseen,
    "What training aimed at": lambda metric: metric in ("reward", "style"),
    "Length and repetition": lambda metric: metric in DEGENERACY_METRICS,
}
MOST_RUBRICS = 50


@dataclass(frozen=True)
class MetricLine:
    """One metric's row in an `AgainstBase` table."""

    base: Row
    """Its row of `leaderboard`."""
    models: dict[str, Comparison]


@dataclass(frozen=True)
class AgainstBase:
    """A table that compares trained models with their pretrained model."""

    title: str
    base: str
    language: str
    models: list[str]
    groups: dict[str, list[MetricLine]]
    """The comparisons of a group are corrected together."""


def read_against_base(run: Query, boards: Sequence[Board]) -> list[AgainstBase]:
    """A table for each benchmark, pretrained model and language. Empty unless some measure is kept from training."""
    names = [name for name, benchmark in BENCHMARKS.items() if benchmark.against_base]
    names.sort(key=lambda name: not BENCHMARKS[name].of_cards)
    return [table for name in names for table in _of_benchmark(run, boards, name)]


def _of_benchmark(run: Query, boards: Sequence[Board], benchmark: str) -> list[AgainstBase]:
    lines = (line for board in boards if board.benchmark == benchmark for line in board.lines)
    rows = [row for line in lines for row in line.estimates.values()]
    unseen = (row for row in rows if _is_unseen(row["metric"]))
    bases = dict.fromkeys((row["model"], row["language"]) for row in unseen if row["model"].split("_")[-1] == "base")
    tables = (_against(run, base, [row for row in rows if row["language"] == language]) for base, language in bases)
    return [table for table in tables if table.models]


def _against(run: Query, base: str, rows: Sequence[Row]) -> AgainstBase:
    own = {(row["metric"], row["judge"]): row for row in rows if row["model"] == base}
    trained = [row for row in rows if row["model"].startswith(base.removesuffix("base")) and row["model"] != base]
    pairs = [(row, own[key]) for row in trained if (key := (row["metric"], row["judge"])) in own]
    families = [[pair for pair in pairs if belongs(pair[0]["metric"])] for belongs in GROUPS.values()]
    groups = {}
    for title, family in zip(GROUPS, compare_families(run, families), strict=True):
        lines: dict[tuple[str, str | None], MetricLine] = {}
        for comparison in family:
            key = comparison.metric, comparison.judge
            lines.setdefault(key, MetricLine(own[key], {})).models[comparison.first.model] = comparison
        if lines:
            groups[title] = list(lines.values())
    models = list(dict.fromkeys(row["model"] for row, _ in pairs))
    return AgainstBase(title_of(rows[0]["benchmark"]), base, rows[0]["language"], models, groups)


def read_summaries(run: Query, study: str) -> dict[str, list[str]]:
    """What the stages that write data and rubrics say of their work."""
    rows = run(
        "SELECT s.kind, facts ->> 'summary' AS summary FROM study_stages AS s JOIN stages USING (fingerprint) "
        "WHERE study = ? AND summary IS NOT NULL ORDER BY position",
        [study],
    )
    return {kind: [row["summary"] for row in rows if row["kind"] == kind] for kind in ("written", "rubrics")}


def read_character_rubrics(run: Query, study: str) -> list[Row]:
    query = "SELECT *, count(*) OVER () AS total FROM character_rubrics WHERE study = ? ORDER BY position LIMIT ?"
    rows = run(query, [study, MOST_RUBRICS])
    for row in rows:
        criteria = Rubric.model_validate_json(row["rubric"]).every_criterion()
        row["criteria"] = [(criterion, cut(wording(criterion))) for criterion in criteria]
    return rows
