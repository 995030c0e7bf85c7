"""What benchmarks and metrics are called in tables and figures, and their order."""

import re
from collections.abc import Iterable

from rpa_assets.storage.averages import AVERAGES, BY_LIKELIHOOD, Average
from rpa_assets.storage.results import Row
from rpa_core.characters.probes import GUARDS, KINDS
from rpa_core.config.rewards import BUILT_IN_REWARDS, PROBES
from rpa_core.evaluation.candidates import BEST_OF
from rpa_core.evaluation.degeneracy import DEGENERACY_METRICS

TITLES = {
    "heldout": "Held-out split",
    "validation": "Validation split",
    "probes": "Probes",
    "characterbench": "CharacterBench",
    "socialbench": "SocialBench",
    "personagym": "PersonaGym",
    "rolemrc": "RoleMRC",
    "conversations": "Whole conversations",
    "gdpval": "GDPVal: gold rubric score of the best of N",
}
REWARD_COLUMNS = {"reward": "Reward", "format": "Form", "focus": "Focus", "style": "Style"}
ASPECTS = {
    "characterbench": {"Memory": 1, "Knowledge": 2, "Persona": 4, "Emotion": 2, "Morality": 2, "Believability": 2},
}
"""How many columns each spans, as in the CRPO paper's table 3."""


def title_of(benchmark: str) -> str:
    return TITLES.get(benchmark) or benchmark


def tags_of(row: Row) -> tuple[str, ...]:
    tags = (row.get("part"), row["language"], row["judge"] and f"judge: {row['judge']}")
    return tuple(tag for tag in tags if tag)


def heading_of(row: Row) -> str:
    return REWARD_COLUMNS.get(row["metric"], row["metric"]) + " ↓" * (row["better"] == "lower")


def panel_title(row: Row) -> str:
    """A judged figure never stands without its judge's agreement."""
    name = "partial " * bool(row["partial"]) + heading_of(row)
    return f"{name} ({row['calibration']})" if row["judge"] else name


def average_columns(average: Average, present: int) -> dict[str, str]:
    """The heading of each column, then the average's, as in the CRPO paper's tables 3 and 4."""
    name, whole = average.metric.removesuffix(BY_LIKELIHOOD), len(average.columns)
    heading = name[0].upper() + name[1:] if present == whole else f"Partial {name} ({present} of {whole})"
    columns = {column: column.removesuffix(BY_LIKELIHOOD) for column in average.columns}
    if average.benchmark not in ASPECTS:
        columns = {column: text.replace("_", " ") for column, text in columns.items()}
    return columns | {average.metric: heading}


def best_of_sizes(metrics: Iterable[str]) -> dict[str, int]:
    """The N of each metric that has one, rising."""
    sizes = {int(found[1]) for metric in metrics if (found := re.fullmatch(rf"{BEST_OF}(\d+)", metric))}
    return {f"{BEST_OF}{size}": size for size in sorted(sizes)}


def best_of_columns(metrics: Iterable[str]) -> dict[str, str]:
    """As in the ARCANE paper, whose sizes are there whether or not the study reached them."""
    sizes = best_of_sizes([*metrics, *(f"{BEST_OF}{size}" for size in (1, 2, 4, 8))])
    return {metric: f"N = {size}" for metric, size in sizes.items()}


def metric_order(metric: str) -> tuple[int, str]:
    """Averages and the reward come first, and what only describes the replies comes last."""
    columns = (column for average in AVERAGES for column in average.columns)
    known = [*(average.metric for average in AVERAGES), *REWARD_COLUMNS, *columns, "task", *BUILT_IN_REWARDS, "faulty"]
    known += [PROBES, *KINDS, *GUARDS]
    if metric in DEGENERACY_METRICS:
        return len(known) + 1 + DEGENERACY_METRICS.index(metric), metric
    return known.index(metric) if metric in known else len(known), metric
