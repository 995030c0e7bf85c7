"""A workspace's results as a lab leaves them: many studies, each edited once, so that half of the rows are history.

The files are those that `publish` writes, one a stage, but a whole study's come from one query.
"""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection

from rpa_assets.engine.sources.data import STARTER
from rpa_assets.results.store import StudyStage, record_study
from rpa_assets.results.tables import TABLES, connect, given_rows, literal
from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.characterbench.benchmark import CharacterBench
from rpa_core.config.rewards import BUILT_IN_REWARDS
from rpa_core.data.source import OWN_FILES
from rpa_core.types.hashing import fingerprint

MODELS, SEEDS, EDITS = ("sft", "grpo", "dapo", "gspo", "crpo"), (0, 1), 2
BENCHMARKS = {"heldout": "eval", "characterbench": "verdicts"}
STAGE_ROWS = 2500
STUDY_ROWS = EDITS * len(MODELS) * len(SEEDS) * len(BENCHMARKS) * STAGE_ROWS

# The held-out split has ten metrics an item, and CharacterBench one judged column.
_SCORES = f"""
SELECT
    fingerprint, build, n + 1 AS position,
    if(judged, $columns[1 + n % len($columns)], $rewards[1 + n % len($rewards)]) AS metric,
    'item:' || if(judged, n, n // len($rewards)) AS item,
    'character ' || if(judged, n, n // len($rewards)) % 97 AS character,
    'en' AS language,
    $lines[1 + (hash(fingerprint, item) % len($lines))::INT] || ' ' || $lines[1 + (hash(item) % len($lines))::INT]
        AS reply,
    hash(fingerprint, n) % 1000 AS chance,
    if(judged AND chance = 0, 'unscored', 'scored') AS status,
    CASE WHEN status = 'scored' THEN if(judged, 1 + chance % 5, chance / 999) END AS score,
    chance < 20 AS trimmed,
    if(judged, 'judge', NULL) AS judge, if(judged, 'f00d', NULL) AS judge_id, if(judged, 'served', NULL) AS served_by,
    if(judged, $lines[1 + (chance % len($lines))::INT], NULL) AS reason,
    if(judged, 1, NULL) AS lowest, if(judged, 5, NULL) AS highest, 'higher' AS better, NULL AS turn
FROM (SELECT *, kind = 'verdicts' AS judged FROM given WHERE kind IN ('eval', 'verdicts')), range({STAGE_ROWS}) AS r (n)
"""
_BUILDS = "SELECT *, '{}' AS facts, 1 AS seconds, '2026-01-01' AS created_at FROM given UNION ALL BY NAME "


def fill(workspace: Workspace, rows: int) -> list[str]:
    """Gives the studies' names."""
    lines = [prompt.reference for prompt in OWN_FILES.read(STARTER).prompts if prompt.reference]
    lists = {"lines": lines, "columns": list(CharacterBench.columns), "rewards": list(BUILT_IN_REWARDS)}
    studies = [f"study{number}" for number in range(max(rows // STUDY_ROWS, 1))]
    with connect() as connection:
        for study in studies:
            edits = [list(_stages(study, edit)) for edit in range(EDITS)]
            for stages in edits:
                record_study(workspace, study, stages)
            given = [
                {"fingerprint": one.fingerprint, "build": one.fingerprint[:12], "kind": one.kind}
                for stages in edits
                for one in stages
            ]
            connection.execute(
                "CREATE OR REPLACE TABLE given AS SELECT unnest(?::JSON::STRUCT("
                "fingerprint VARCHAR, build VARCHAR, kind VARCHAR)[], recursive := true)",
                [json.dumps(given)],
            )
            _write(connection, workspace, "item_scores", _SCORES, lists)
            _write(connection, workspace, "builds", _BUILDS + given_rows("builds", []), {})
    return studies


def _stages(study: str, edit: int) -> Iterator[StudyStage]:
    for model, seed in product(MODELS, SEEDS):
        scoring = ((kind, name) for name, scored in BENCHMARKS.items() for kind in ("replies", scored))
        for kind, benchmark in [("policy", None), *scoring]:
            key = f"{kind}/{study}/{model}_seed{seed}/{benchmark}"
            yield StudyStage(key, kind, fingerprint([key, edit]), model, seed, model, benchmark)


def _write(connection: DuckDBPyConnection, workspace: Workspace, table: str, rows: str, lists: dict) -> None:
    columns = ", ".join(f'"{name}"::{kind} AS "{name}"' for name, kind in TABLES[table].items())
    with TemporaryDirectory(dir=workspace.root) as scratch:
        connection.execute(
            f"COPY (SELECT {columns}, fingerprint || '.' || build AS file FROM ({rows})) TO {literal(scratch)} "
            "(FORMAT parquet, COMPRESSION zstd, PARTITION_BY file)",
            lists,
        )
        for folder in Path(scratch).iterdir():
            (written,) = folder.iterdir()
            written.rename(workspace.results / table / f"{folder.name.removeprefix('file=')}.parquet")
