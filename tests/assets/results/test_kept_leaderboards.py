import pytest

from rpa_assets.results import views as leaderboards
from rpa_assets.results.store import query, querying, record_study
from rpa_lab.cli.sql import print_query
from tests.assets.results.built import calibrated, evaluated, scores


def means(workspace):
    kept = query(workspace, "FROM leaderboard")
    with querying(workspace) as run:
        assert kept == run("FROM leaderboard")
    return {(row["study"], row["model"]): (row["mean"], row["agreement"]) for row in kept}


def test_the_kept_leaderboard_is_the_views_own_after_every_kind_of_change(workspace):
    shared = evaluated(workspace, "shared", scores([0.25, 0.75], metric="EG", judge="gpt"), benchmark="characterbench")
    record_study(workspace, "b", [shared])
    record_study(workspace, "a", [shared, evaluated(workspace, "old", scores([0.0, 0.5]), "crpo")])
    assert means(workspace) == {("a", "sft"): (0.5, None), ("b", "sft"): (0.5, None), ("a", "crpo"): (0.25, None)}
    edited = [shared, evaluated(workspace, "new", scores([1.0, 0.5]), "crpo"), calibrated(workspace, {"EG": 0.4})]
    record_study(workspace, "a", edited)
    expected = {("a", "sft"): (0.5, 0.4), ("b", "sft"): (0.5, None), ("a", "crpo"): (0.75, None)}
    assert means(workspace) == expected
    for file in (workspace.results / "leaderboards").iterdir():
        file.write_bytes(file.read_bytes()[:50])
    next((workspace.results / "item_scores").glob("new.*")).unlink()
    assert means(workspace).keys() == {("a", "sft"), ("b", "sft")}


def test_a_study_is_read_without_any_file_of_another_and_is_not_worked_out_twice(workspace):
    for study in "ab":
        record_study(workspace, study, [evaluated(workspace, study, scores([0.25, 0.75]))])
    first = query(workspace, "FROM leaderboard")
    next((workspace.results / "item_scores").glob("b.*")).write_bytes(b"unreadable")
    with querying(workspace, ["a"]) as run:
        assert run("FROM leaderboard") == first[:1]
    assert query(workspace, "FROM leaderboard") == first
    assert query(workspace, "SELECT count(*) AS n FROM leaderboard JOIN study_stages USING (study)") == [{"n": 2}]


def test_a_workspace_that_cannot_be_written_still_gives_its_leaderboard(workspace, monkeypatch):
    def refuse(*_):
        raise PermissionError

    record_study(workspace, "a", [evaluated(workspace, "a", scores([0.25, 0.75]))])
    monkeypatch.setattr(leaderboards, "write_query", refuse)
    assert query(workspace, "SELECT mean FROM leaderboard") == [{"mean": pytest.approx(0.5)}]


def test_a_long_answer_is_printed_a_line_a_row(workspace, monkeypatch, capsys):
    monkeypatch.setenv("RPA_HOME", str(workspace.root))
    print_query("SELECT range AS n, 'a' || chr(10) || chr(27) AS text FROM range(1001)", as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), lines[0], lines[-1]) == (1002, "n    text", "1000 a\\n\ufffd")
