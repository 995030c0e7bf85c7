import shutil
from dataclasses import asdict, fields

import duckdb
import pytest

from rpa_assets.results.store import StudyStage, publish, query, record_study
from rpa_assets.results.tables import STAGE_ROWS
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError
from rpa_core.types.rows import (
    CalibrationRow,
    CandidateRow,
    CharacterRubricRow,
    CriterionRow,
    PointRow,
    ReplyRow,
    RolloutRow,
    ScoreRow,
    StepRow,
    TaskRubricRow,
)
from tests.assets.results.built import AWKWARD, build, evaluated, outputs, score, start

PROMISED = {
    "leaderboard": "study, model, benchmark, metric, mean, low, high, items, seeds, judge, language",
    "item_scores": "study, model, benchmark, metric, item, character, reply, score, status, seed, fingerprint, judge, "
    "language",
    "training_steps": "study, model, step, metric, value, seed, fingerprint",
    "rollouts": "study, model, step, item, character, origin, reply, reward, advantage, seed, fingerprint",
    "nightly_scores": "run_at, study, model, benchmark, metric, mean, low, high, items",
}
NOTEBOOK = """
    import duckdb
    connection = duckdb.connect(workspace.database, read_only=sys.argv[2] == "True")
    print(flush=True), input()
    print(connection.sql(sys.argv[3]).fetchall())
"""


@pytest.fixture(autouse=True)
def users_database():
    """Unlike the other tests, these have `results.duckdb` written."""


def means(workspace):
    return [tuple(row.values()) for row in query(workspace, "SELECT study, model, mean FROM leaderboard")]


def test_the_promised_columns_exist_on_a_workspace_that_does_not(workspace):
    assert [query(workspace, f"SELECT {columns} FROM {view}") for view, columns in PROMISED.items()] == [[]] * 5
    assert not workspace.root.exists()


def test_every_field_of_a_row_is_stored():
    rows = {"training_steps": StepRow, "rollouts": RolloutRow, "replies": ReplyRow, "item_scores": ScoreRow}
    rows |= {"calibrations": CalibrationRow, "reply_points": PointRow, "task_rubrics": TaskRubricRow}
    rows |= {"candidates": CandidateRow, "criterion_points": CriterionRow, "character_rubrics": CharacterRubricRow}
    stored = {table: list(columns) for table, columns in STAGE_ROWS.items()}
    assert stored == {table: [field.name for field in fields(row)] for table, row in rows.items()}


def test_rows_come_back_as_written_whatever_they_look_like(workspace):
    text = 'a\u2028b\x00\n"角色" 😀'
    rollout = RolloutRow(1, "007", "2024-01-01", "anchor", "null", text, "", 3, None, 0.1 + 0.2, {"a b": None, "c": 1})
    publish(workspace, build(workspace, "policy", "f", rollouts=[rollout], training_steps=[]))
    record_study(workspace, "s", [StudyStage("policy/s/crpo", "policy", "f", "crpo", 0)])
    assert query(workspace, f"SELECT {', '.join(asdict(rollout))} FROM rollouts") == [asdict(rollout)]


def test_publishing_and_recording_again_write_nothing(workspace):
    stage = build(workspace, "eval", "f", item_scores=[score(1, 0.5)])
    seen = []
    for _ in range(2):
        publish(workspace, stage)
        record_study(workspace, "s", [StudyStage("eval/s/sft", "eval", "f", "sft")])
        seen.append({path: path.stat().st_mtime_ns for path in workspace.results.rglob("*.*")})
    assert seen[0] == seen[1]


def test_after_an_edit_the_leaderboard_holds_no_row_of_the_old_setting(workspace):
    base, old = evaluated(workspace, "base", [score(1, 0.1)], "base"), evaluated(workspace, "old", [score(1, 0.2)])
    record_study(workspace, "s", [base, old])
    record_study(workspace, "s", [base, StudyStage(**{**asdict(old), "fingerprint": "new"})])
    assert means(workspace) == [("s", "base", 0.1)]

    evaluated(workspace, "new", [score(1, 0.9)])
    assert means(workspace) == [("s", "base", 0.1), ("s", "sft", 0.9)]

    record_study(workspace, "s", [base, old])
    assert means(workspace) == [("s", "base", 0.1), ("s", "sft", 0.2)]

    record_study(workspace, "s", [])
    assert means(workspace) == []
    history = "SELECT score FROM study_history JOIN stored_item_scores USING (fingerprint) WHERE model = 'sft'"
    assert [row["score"] for row in query(workspace, history + " ORDER BY snapshot")] == [0.2, 0.9, 0.2]


def test_a_stage_that_two_studies_share_shows_in_both(workspace):
    shared = evaluated(workspace, "f", [score(1, 0.5)])
    record_study(workspace, "one", [shared])
    record_study(workspace, "one_more", [shared])
    assert means(workspace) == [("one", "sft", 0.5), ("one_more", "sft", 0.5)]
    record_study(workspace, "one", [])
    assert means(workspace) == [("one_more", "sft", 0.5)]


def test_a_stage_that_is_built_again_shows_only_its_new_rows(workspace):
    record_study(workspace, "s", [evaluated(workspace, "f", [score(1, 0.2), score(2, None, status="unscored")])])
    evaluated(workspace, "f", [score(1, 0.2), score(2, 0.6)])
    assert query(workspace, "SELECT mean, items, unscored FROM leaderboard") == [
        {"mean": 0.4, "items": 2, "unscored": 0}
    ]


def test_a_cut_off_file_is_named_and_none_of_its_stage_shows(workspace):
    stage = build(workspace, "eval", "f", training_steps=[StepRow(1, "loss", 1)], item_scores=[score(1, 0.5)] * 2)
    rows = stage.path / "item_scores.jsonl"
    rows.write_bytes(rows.read_bytes()[:-20])
    record_study(workspace, "s", [StudyStage("eval/s/sft", "eval", "f", "sft")])
    with pytest.raises(UserError, match=r"item_scores\.jsonl: damaged"):
        publish(workspace, stage)
    assert query(workspace, "FROM training_steps") == []


@pytest.mark.parametrize(
    ("sql", "message"),
    [("SELEC 1", "syntax error"), ("FROM leaderbord", "leaderboard"), ("SELECT mena FROM leaderboard", "mena")],
)
def test_a_wrong_query_gets_a_short_message(workspace, sql, message):
    with pytest.raises(UserError, match=message) as caught:
        query(workspace, sql)
    assert len(str(caught.value)) < 500


def test_an_empty_query_is_refused(workspace):
    with pytest.raises(UserError, match="empty"):
        query(workspace, " -- nothing")


def test_columns_with_one_name_both_come_back(workspace):
    assert query(workspace, "SELECT ? AS a, 2 AS a, 3 AS a_1", [1]) == [{"a": 1, "a_2": 2, "a_1": 3}]


def test_eight_runs_at_once_with_a_notebook_open_lose_nothing(workspace):
    code = """
        from rpa_assets.results.store import record_study
        from tests.assets.results.built import evaluated, race, score

        def job(run):
            rows = [score(item, 0.5) for item in range(10)]
            record_study(workspace, f"s{run}", [evaluated(workspace, f"{run}-{n}", rows, f"m{n}") for n in range(3)])
            return run

        race(job, 8)
    """
    record_study(workspace, "empty", [])
    notebook = start(NOTEBOOK, workspace.root, False, "SELECT count(*), sum(items) FROM leaderboard")
    notebook.stdout.readline()
    outputs(start(code, workspace.root))
    assert query(workspace, "SELECT count(*) AS n FROM item_scores") == [{"n": 240}]
    notebook.stdin.write("\n")
    assert outputs(notebook) == ["[(24, 240)]"]


@pytest.mark.parametrize(("before", "after"), [(AWKWARD, "plain"), ("plain", AWKWARD)])
def test_a_moved_workspace_answers_and_mends_its_database(tmp_path, before, after):
    workspace = Workspace(tmp_path / before)
    record_study(workspace, "s", [evaluated(workspace, "f", [score(1, 0.5)])])
    moved = Workspace(workspace.root.rename(tmp_path / after))
    assert means(moved) == [("s", "sft", 0.5)]
    with duckdb.connect(moved.database, read_only=True) as connection:
        assert connection.sql("SELECT mean FROM leaderboard").fetchall() == [(0.5,)]
        assert connection.sql("FROM duckdb_tables()").fetchall() == []


def test_the_database_is_never_changed_under_a_reader(workspace, tmp_path):
    record_study(workspace, "s", [evaluated(workspace, "f", [score(1, 0.5)])])
    copy = Workspace(shutil.copytree(workspace.root, tmp_path / "copy"))
    notebook = start(NOTEBOOK, copy.root, True, "SELECT 1")
    notebook.stdout.readline()
    before = copy.database.read_bytes()
    record_study(copy, "s", [evaluated(copy, "g", [score(1, 0.7)])])
    assert copy.database.read_bytes() == before
    notebook.stdin.write("\n")
    outputs(notebook)

    with duckdb.connect(copy.database):
        assert means(copy) == [("s", "sft", 0.7)]
    means(copy)
    with duckdb.connect(copy.database) as connection:
        assert connection.sql("SELECT mean FROM leaderboard").fetchall() == [(0.7,)]
