"""Items without a score, and what a verdict is about."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from rpa_assets.nightly.gate import Findings, check_regressions
from rpa_assets.reports.boards import read_boards
from rpa_assets.results.comparisons import compare_families
from rpa_assets.results.store import StudyStage, grouped, publish, query, querying, record_study
from rpa_core.config.evaluation import NightlySettings
from rpa_lab.cli.compare import app
from tests.assets.results.built import build, score, scores
from tests.assets.results.test_comparisons import GAINED, HARD, A, B, compared, study


def without(values, lost, status="model_failed", **more):
    return [
        score(item, None, status=status, **more) if item in lost else score(item, float(value), **more)
        for item, value in enumerate(values)
    ]


def gate(workspace):
    findings = Findings()
    with querying(workspace) as run:
        check_regressions(run, run("FROM leaderboard"), [(A, B)], NightlySettings(), findings)
    return findings.failures["no_regression"]


def test_a_model_does_not_win_by_leaving_the_hard_items_unanswered(workspace, monkeypatch):
    other = np.random.default_rng(0).uniform(0.3, 0.7, 120)
    study(workspace, [without(other + np.linspace(0.04, 0.05, 120), range(36))], [scores(other.tolist())])
    monkeypatch.setenv("RPA_HOME", str(workspace.root))
    (row,) = json.loads(CliRunner().invoke(app, ["a", "b", "--json"]).stdout)
    assert (row["outcome"], row["missing"], row["items"]) == ("cannot tell", 36, 84)
    assert "36 of a's, 0 of b's" in CliRunner().invoke(app, ["a", "b"]).stdout


def test_a_verdict_that_holds_whatever_the_missing_items_scored_stands(workspace):
    (found,) = compared(workspace, [without([0.9] * 60, {0, 1})], [without([0.2, 0.3] * 30, {2})]).values()
    assert (found.outcome, found.missing) == ("better", 3)
    assert found.low < (57 * 0.65 - 1.2) / 60 < found.high


def test_a_judge_that_refuses_the_abusive_replies_gives_no_perfect_score_and_fails_the_gate(workspace):
    study(workspace, [without([1] * 120, range(10), "unscored")], [scores([1] * 118 + [0] * 2)])
    refused, _ = query(workspace, "FROM leaderboard")
    assert refused["mean_floor"] == pytest.approx(110 / 120) and refused["low"] < 110 / 120
    assert "a has clearly more items without a score than b" in gate(workspace)[0]
    with querying(workspace) as run:
        assert read_boards(run, "s")[0].place(refused) != 1


def test_missing_items_do_not_hide_a_regression_from_the_gate(workspace):
    lost = range(8, 11)
    study(workspace, [without([*HARD, 0, 0, 0], lost)], [without([*GAINED, 0, 0, 0], lost)])
    assert "a is worse than b on the items that have a score" in gate(workspace)[0]


def test_no_pattern_of_missing_items_makes_the_truly_worse_model_better(workspace):
    draw, rows, worse_first = np.random.default_rng(0), ([], []), {}
    for trial in range(300):
        count, better = draw.integers(8, 60), draw.choice(["higher", "lower"])
        first = draw.uniform(size=count)
        # The first is a little ahead on most items, and far behind on a few.
        second = np.clip(first + np.where(draw.random(count) < 0.25, 0.6, -draw.uniform(0, 0.2)), 0, 1)
        if trial % 3 == 0:
            first, second = (first > 0.5) * 1.0, (second > 0.5) * 1.0
        worse_first[str(trial)] = np.sign(second.mean() - first.mean()) * (1 if better == "higher" else -1)
        for own, values in zip(rows, (first, second), strict=True):
            order = [first - second, second - first, values, -values, draw.random(count)][draw.integers(5)]
            lost = set(np.argsort(order)[: draw.choice([0, draw.integers(count)])].tolist())
            found = without(values, lost, draw.choice(["model_failed", "unscored"]), metric=str(trial), better=better)
            own += [row for row in found if row.score is not None or trial % 2]
    study(workspace, [rows[0]], [rows[1]])
    with querying(workspace) as run:
        pairs = grouped(run("FROM leaderboard"), "metric").values()
        found = [one for (one,) in compare_families(run, [[tuple(pair)] for pair in pairs])]
    decided = [one for one in found if one.outcome in ("better", "worse")]
    assert len(decided) > 5
    assert [one.outcome for one in decided] == ["worse" if worse_first[one.metric] > 0 else "better" for one in decided]


@pytest.mark.parametrize(("seeds", "about"), [(1, "weights"), (2, "weights"), (3, "method")])
def test_a_verdict_is_about_the_method_only_from_three_seeds(workspace, seeds, about):
    (found,) = compared(workspace, [scores(GAINED)] * seeds, [scores(HARD)] * seeds).values()
    assert (found.outcome, found.about) == ("better", about)
    assert ("cannot rank the methods" in found.sentence()) == (about == "weights")


def test_a_model_that_rl_left_unchanged_says_so_on_the_leaderboard_and_in_a_comparison(workspace, monkeypatch):
    stages = study(workspace, [scores(HARD)], [scores(HARD)])
    publish(workspace, build(workspace, "policy", "kept", facts={"kept_step": 0}))
    record_study(workspace, "s", [*stages, StudyStage("policy/s/a", "policy", "kept", "a", 0)])
    with querying(workspace) as run:
        assert [line.marks for line in read_boards(run, "s")[0].lines] == [("RL changed nothing",), ()]
    monkeypatch.setenv("RPA_HOME", str(workspace.root))
    assert "a: RL changed nothing." in CliRunner().invoke(app, ["a", "b"]).stdout


def test_items_that_are_left_out_for_one_model_only_are_missing_from_its_mean(workspace):
    from tests.assets.results.built import evaluated

    values = [0.8, 0.8, 0, 0, 0, 0, 0, 0]
    stages = [evaluated(workspace, name, scores(values[:count]), name) for name, count in (("few", 2), ("all", 8))]
    record_study(workspace, "s", stages)
    rows = query(workspace, "SELECT model, coverage, mean_floor FROM leaderboard ORDER BY model")
    assert [tuple(row.values()) for row in rows] == [("all", 1, 0.2), ("few", 0.25, 0.2)]
