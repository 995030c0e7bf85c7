"""What benchmarks and metrics are called in tables and figures, and their order."""

import re
from collections.abc import Iterable

from rpa_assets.storage.results import Row
from rpa_core.benchmarks.benchmark import Average, Benchmark
from rpa_core.benchmarks.gdpval import BEST_OF
from rpa_core.benchmarks.registry import REPORTED, reported
from rpa_core.config.rewards import BUILT_IN_REWARDS
from rpa_core.evaluation.degeneracy import DEGENERACY_METRICS

REWARD_COLUMNS = {"reward": "Reward", "format": "Form", "focus": "Focus", "style": "Style"}


def title_of(benchmark: str) -> str:
    return reported(benchmark).title or benchmark


def tags_of(row: Row) -> tuple[str, ...]:
    tags = (row.get("part"), row["language"], row["judge"] and f"judge: {row['judge']}")
    return tuple(tag for tag in tags if tag)


def heading_of(row: Row) -> str:
    return REWARD_COLUMNS.get(row["metric"], row["metric"]) + " ↓" * (row["better"] == "lower")


def panel_title(row: Row) -> str:
    """A judged figure never stands without its judge's agreement."""
    name = "partial " * bool(row["partial"]) + heading_of(row)
    return f"{name} ({row['calibration']})" if row["judge"] else name


def average_columns(benchmark: Benchmark, average: Average, present: int) -> dict[str, str]:
    """The heading of each column, then the average's, as in the CRPO paper's tables 3 and 4."""
    name, whole = average.metric.removesuffix(average.suffix), len(average.columns)
    heading = name[0].upper() + name[1:] if present == whole else f"Partial {name} ({present} of {whole})"
    columns = {column: column.removesuffix(average.suffix) for column in average.columns}
    if not benchmark.column_groups:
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
    averages = [average for benchmark in REPORTED.values() for average in benchmark.averages]
    averaged = (column for average in averages for column in average.columns)
    known = [*(average.metric for average in averages), *REWARD_COLUMNS, *averaged, "task", *BUILT_IN_REWARDS]
    known += (column for benchmark in REPORTED.values() for column in benchmark.columns)
    if metric in DEGENERACY_METRICS:
        return len(known) + 1 + DEGENERACY_METRICS.index(metric), metric
    return known.index(metric) if metric in known else len(known), metric
