"""Rows of the leaderboard with the builds that scored them, and their items."""

from collections.abc import Sequence

from rpa_assets.storage.averages import average_of
from rpa_assets.storage.results import Query, Row

FIGURE = ("model", "benchmark", "metric", "judge", "language", "part")
BEHIND = f"""
SELECT {", ".join(FIGURE)}, list(fingerprint || '.' || build ORDER BY seed, fingerprint) AS builds
FROM (SELECT DISTINCT {", ".join(FIGURE)}, seed, fingerprint FROM measurements WHERE study = ?)
JOIN stages USING (fingerprint)
GROUP BY ALL
"""
ITEMS = """
SELECT item, character, metric, turn, score, status, trimmed, reply, reason, fingerprint
FROM stored_item_scores
WHERE list_contains($1::VARCHAR[], fingerprint || '.' || build) AND list_contains($2::VARCHAR[], metric)
    AND judge IS NOT DISTINCT FROM $3::VARCHAR AND language IS NOT DISTINCT FROM $4::VARCHAR
ORDER BY list_position($1::VARCHAR[], fingerprint || '.' || build), position
"""


def with_builds(run: Query, study: str, figures: Sequence[Row]) -> list[Row]:
    """Each of these rows of `leaderboard` gains `builds`: `<fingerprint>.<build>` of each seed's scores."""
    behind = {tuple(row[column] for column in FIGURE): row["builds"] for row in run(BEHIND, [study])}
    return [row | {"builds": behind.get(tuple(row[column] for column in FIGURE))} for row in figures]


def items_of(run: Query, figure: Row) -> list[Row]:
    """For an average, the items of all its columns."""
    average = average_of(figure["benchmark"], figure["metric"])
    metrics = list(average.columns) if average and average.metric == figure["metric"] else [figure["metric"]]
    return run(ITEMS, [figure["builds"] or [], metrics, figure["judge"], figure["language"]])
