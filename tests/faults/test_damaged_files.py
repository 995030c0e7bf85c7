"""Files of a finished workspace are damaged. The study asks only endpoints."""

import shutil
from datetime import UTC, datetime

import duckdb
import pytest

from rpa_assets.assets.home import DATABASES, prepare_home
from rpa_assets.results.store import query, record_nightly, record_study, repair_results
from rpa_assets.storage import stage_folders as inventory
from rpa_core.damage import is_damaged_database
from rpa_core.types.errors import UserError
from tests.assets.built_here import teach
from tests.assets.results.built import evaluated, score
from tests.faults.findings import numbers
from tests.faults.studies import study_of
from tests.server import Answer, serve

REPLIES, VERDICTS = "replies/s/served/heldout", "verdicts/s/served/heldout/fake"


@pytest.fixture
def server():
    with serve(teach) as server:
        yield server


@pytest.fixture
def study(steps, server, finished):
    study = study_of("served", server, None)
    steps.finish(study, finished)
    return study


def means(workspace):
    return [tuple(row.values()) for row in query(workspace, "SELECT study, mean FROM leaderboard ORDER BY 1")]


def test_a_cut_file_of_a_stage_is_named_and_that_stage_alone_is_built_again(steps, study, caplog):
    unbroken = numbers(steps.workspace.root, "s")
    files = {"manifest.json": REPLIES, "answers.jsonl": REPLIES, "heldout.jsonl": "split/s", "asked.jsonl": VERDICTS}
    for name, key in files.items():
        file = steps.cut(steps.folders[key].path / name)
        assert steps.run(study) == {key}
        assert f"{file}: damaged" in caplog.text
    assert numbers(steps.workspace.root, "s") == unbroken


def test_changed_bytes_and_a_lost_file_are_damage_too_and_no_answer_is_paid_for_twice(steps, study, server, caplog):
    replies, calls = steps.folders[REPLIES].path / "replies.jsonl", len(server.calls)
    replies.write_bytes(replies.read_bytes().replace(b"I say", b"I lie"))
    (steps.folders[VERDICTS].path / "item_scores.jsonl").unlink()
    assert steps.run(study) == {REPLIES, VERDICTS}
    assert "its content has changed" in caplog.text and "it is gone" in caplog.text
    assert len(server.calls) == calls


def test_scores_of_replies_that_came_out_otherwise_leave_the_views_until_they_are_built(steps, study, server):
    steps.cut(steps.folders[REPLIES].path / "answers.jsonl")
    server.answer = lambda call: teach(call) if "response_format" in call.body else "Another reply."
    steps.run(study, only=lambda key: key == REPLIES)
    assert query(steps.workspace, "FROM leaderboard") == []
    assert steps.run(study) == {VERDICTS, "eval/s/served/heldout"}
    assert query(steps.workspace, "SELECT DISTINCT reply FROM item_scores") == [{"reply": "Another reply."}]


def test_with_every_other_file_cut_a_query_names_one_and_a_run_builds_nothing(steps, study, caplog):
    unbroken, root = numbers(steps.workspace.root, "s"), steps.workspace.root
    for file in root.rglob("*"):
        if file.is_file() and not file.is_relative_to(steps.workspace.stages):
            steps.cut(file)
    with pytest.raises(UserError, match=r"results/\w+/[\w.]+\.parquet: damaged"):
        query(steps.workspace, "FROM leaderboard")
    assert steps.run(study) == set()
    with duckdb.connect(steps.workspace.database) as notebook:
        assert len(notebook.sql("FROM item_scores").fetchall()) == len(unbroken["item_scores"])
    assert numbers(root, "s") == unbroken
    assert all(f"{root / name}: damaged" in caplog.text for name in ("workspace.json", "results.duckdb"))


def test_a_cut_cache_of_verdicts_is_set_aside_and_the_judge_is_asked_again(steps, study, server, caplog):
    cache, calls = steps.cut(steps.workspace.verdicts / "verdicts.sqlite"), len(server.calls)
    shutil.rmtree(steps.folders[VERDICTS].path)
    assert steps.run(study) == {VERDICTS}
    assert f"{cache}: damaged" in caplog.text and len(server.calls) > calls
    assert steps.folders[VERDICTS].finished().facts["unscored"] == 0


def test_a_judge_that_goes_away_is_asked_only_for_what_is_missing(steps, server):
    study, judged = study_of("served", server, None), []

    def answer(call):
        judged.extend([call] if "response_format" in call.body else [])
        return Answer(hang_up=True) if len(judged) > 2 else teach(call)

    server.answer = answer
    steps.run(study)
    rows = steps.folders[VERDICTS].finished().facts
    assert rows["unscored"] > 0
    server.answer, calls = teach, len(server.calls)
    assert steps.run(study) == {VERDICTS}
    assert not {call.text for call in server.calls[calls:]} & {call.text for call in judged[:2]}
    assert steps.folders[VERDICTS].finished().facts["unscored"] == 0


def test_rows_that_cannot_be_written_again_leave_the_views_and_no_older_ones_take_their_place(steps):
    workspace, results = steps.workspace, steps.workspace.results
    record_study(workspace, "kept", [evaluated(workspace, "kept", [score(1, 0.5)])])
    for fingerprint, value in (("old", 0.1), ("new", 0.2)):
        record_study(workspace, "edited", [evaluated(workspace, fingerprint, [score(1, value)])])
    for value in (0.3, 0.4):
        record_study(workspace, "gone", [evaluated(workspace, "gone", [score(1, value)])])
    record_nightly(workspace, datetime.now(UTC), [{"study": "kept"}])
    (build,) = query(workspace, "SELECT build FROM stages WHERE fingerprint = 'gone'")
    shutil.rmtree(workspace.stages / "eval" / "gone")
    for pattern in ("*/kept.????????????.*", "*/edited.000002.*", f"*/gone.{build['build']}.*", "nightly_scores/2*"):
        assert [steps.cut(file) for file in results.glob(pattern)]
    repair_results(workspace)
    assert means(workspace) == [("kept", 0.5)]
    assert query(workspace, "FROM nightly_scores") == []


def test_a_cut_digest_of_a_large_file_is_not_believed(steps, monkeypatch):
    monkeypatch.setattr(inventory, "REMEMBER_FROM_BYTES", 1)
    file, workspace = steps.write("weights", "abc"), steps.workspace.create()
    inventory.file_digest(workspace, file)
    (remembered,) = (workspace.downloads / "digests").iterdir()
    steps.cut(remembered)
    assert inventory.file_digest(workspace, file) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def test_dagsters_databases_are_made_anew(steps):
    home = prepare_home(steps.workspace)
    settings = (home / "dagster.yaml").read_text()
    for name, share in zip((*DATABASES, "dagster.yaml"), (0, 0.5, 0.999, 0.5), strict=True):
        steps.cut(home / name, share)
    prepare_home(steps.workspace)
    assert (home / "dagster.yaml").read_text() == settings
    for name in DATABASES:
        assert (home / name).exists() and (home / f"{name}.damaged").exists() and not is_damaged_database(home / name)
