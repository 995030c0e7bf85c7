"""The Python API, on the stored workspace."""

import json

import pytest

import rpa_lab
from tests.lab.serving.commands import as_json


def test_the_leaderboard_is_the_view_and_the_items_give_its_means(stored):
    figures = json.loads((stored / "then.json").read_text())["figures"]
    expected = {row["model"]: row["mean"] for row in figures if row["metric"] == "reward"}
    board, items = rpa_lab.leaderboard("stored"), rpa_lab.item_scores("stored")
    assert board.query("metric == 'reward'").set_index("model")["mean"].to_dict() == pytest.approx(expected)
    assert items.query("metric == 'reward'").groupby("model").score.mean().to_dict() == pytest.approx(expected)
    assert board.equals(rpa_lab.leaderboard()) and len(board) == len(figures)


def test_steps_come_in_order(stored):
    steps = rpa_lab.training_steps("stored").query("model == 'crpo' and metric == 'reward'")
    assert list(steps.step) == [1, 2] and steps.value.dtype == float


def test_a_parameter_stays_a_value_and_no_rows_keep_their_columns(stored):
    sql = "SELECT model, mean FROM leaderboard WHERE model = ? AND metric = 'reward'"
    assert list(rpa_lab.query(sql, ["sft"]).model) == ["sft"]
    none = rpa_lab.query(sql, ["sft' OR 'a' = 'a"])
    assert none.empty and list(none.columns) == ["model", "mean"] and none["mean"].dtype == float


def test_compare_says_what_the_command_does(stored):
    (said,) = as_json("compare", "sft", "base", "--metric", "distinct-1")
    (row,) = rpa_lab.compare("stored/sft", "base", metric="distinct-1").to_dict("records")
    assert row == said | {"first": "stored/sft", "second": "stored/base"}
    assert list(row)[:19] == [
        *("first", "second", "benchmark", "metric", "judge", "language", "calibration", "partial", "outcome", "reason"),
        *("first_mean", "second_mean", "difference", "low", "high", "detectable", "items", "clusters", "seeds"),
    ]


def test_a_workspace_that_is_given_wins(stored, monkeypatch):
    monkeypatch.setenv("RPA_HOME", "elsewhere")
    assert set(rpa_lab.leaderboard(workspace="workspace").model) == {"base", "sft", "crpo"}
    with pytest.raises(rpa_lab.UserError, match="elsewhere is not a workspace"):
        rpa_lab.leaderboard()
    assert not (stored / "elsewhere").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rpa_lab.item_scores("stord"), "Did you mean 'stored'"),
        (lambda: rpa_lab.query("FROM leaderbord"), "The query failed"),
        (lambda: rpa_lab.query(" "), "The query is empty"),
        (lambda: rpa_lab.compare("sft", "base", benchmark="socialbench"), "Neither model has the benchmark"),
    ],
)
def test_a_mistake_is_named(stored, call, message):
    with pytest.raises(rpa_lab.UserError, match=message):
        call()
