"""Which metrics each benchmark's averages are taken over."""

from rpa_assets.storage.tables import literal
from rpa_core.benchmarks.benchmark import Average
from rpa_core.benchmarks.registry import BENCHMARKS, reported


def average_of(benchmark: str, metric: str) -> Average | None:
    """The average that the metric is, or is a column of."""
    return next((one for one in reported(benchmark).averages if metric in (one.metric, *one.columns)), None)


def averaged_columns_view() -> str:
    averages = ((name, average) for name, benchmark in BENCHMARKS.items() for average in benchmark.averages)
    rows = ((name, average.metric, column) for name, average in averages for column in average.columns)
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    return f"CREATE OR REPLACE VIEW averaged_columns AS FROM (VALUES {values}) AS given (benchmark, average, metric);"
