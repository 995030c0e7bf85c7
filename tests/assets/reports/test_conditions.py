import re
import shutil
from base64 import b64decode
from dataclasses import replace

import pytest

from rpa_assets.reports import arcane as tasks
from rpa_assets.reports import leaderboard_markdown
from rpa_assets.reports.curves import read_curves
from rpa_assets.results.store import query, querying, record_study
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.candidates import TaskCandidates, measure_task
from rpa_core.rubrics.files import parse_rubric
from rpa_core.rubrics.scoring import Result
from rpa_core.types.rows import StepRow
from tests.assets.reports.conditions import GOLD, graded, results, study, task
from tests.assets.reports.example import trained
from tests.assets.reports.parsed import Page
from tests.assets.results.built import evaluated, scores

TRUE = {"a": [0.0, 0.2, 0.4, 0.6], "b": [0.1, 0.1, 0.5, 0.9]}
RISING, FALLING, FLAT = [0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1], [0.5] * 4
UNPARSED = TaskCandidates("b", "", "", None, GOLD, (), failure="line 2: no weight")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("four"))
    study(
        workspace,
        4,
        none=[task(name, FLAT, true, guided=False) for name, true in TRUE.items()],
        sft=[task("a", FALLING, TRUE["a"], questions=3, cost=0.5), UNPARSED],
        gspo=[task(name, RISING, true, questions=1, cost=0.25) for name, true in TRUE.items()],
        gold=[task(name, true, true, GOLD) for name, true in TRUE.items()],
    )
    return workspace


@pytest.fixture(scope="module")
def page(four):
    return Page(four, "s")


def test_the_leaderboard_has_each_condition_at_each_n_and_a_rubric_that_does_not_parse_counts_nothing(four):
    rows = query(four, "FROM leaderboard WHERE metric LIKE 'best_of%'")
    means = {model: [row["mean"] for row in rows if row["model"] == model] for model in ("none", "sft", "gspo")}
    assert means["none"] == pytest.approx([0.35] * 3)
    assert means["gspo"] == pytest.approx([0.35, (2.8 + 3.8) / 12, 0.75])
    assert means["sft"] == pytest.approx([0.15, 0.8 / 12, 0])
    assert {(row["calibration"], row["items"]) for row in rows} == {("not calibrated", 2)}


def test_the_table_says_what_the_figure_is_and_how_little_it_rests_on(four, page):
    assert "Model N = 1 N = 2 N = 4 N = 8 Items none 0.350" in page.text
    assert "absent 2 1 unparsed gspo" in page.text
    for text in (page.text, leaderboard_markdown(four, "s")):
        assert "not GDPVal's win rate" in text and "only 2 tasks" in text and "not calibrated" in text


def test_the_plot_has_the_sizes_on_its_axis_and_names_its_judge_as_not_calibrated(page):
    (source,) = page.all("img", "src")
    drawn = re.findall(r">([^<]+)</text>", b64decode(source.partition(",")[2]).decode())
    assert drawn[:3] == ["1", "2", "4"] and "Gold rubric score (not calibrated)" in drawn


def test_the_wilcoxon_test_owns_up_to_two_tasks_and_to_no_difference(page):
    assert "gspo against sft +0.750 2 0 0 3 0.25 cannot be under 0.25" in page.text
    assert "sft against none -0.350 0 2 0 0 1 cannot be under 0.25" in page.text
    assert "gold against gspo +0.000 0 0 2 – no test: no task differs" in page.text


def test_the_measures_and_the_rubrics_sizes_are_shown(page):
    assert "Gain for each doubling NDCG@2 NDCG@4 Precision@1 Precision@2 Swapped pairs ↓ Utility gap ↓" in page.text
    measures = page.text[page.text.index("How well each") : page.text.index("Size and cost")]
    means = re.findall(r"(\S+) (?:\S+ to \S+|no interval) \d tasks?", measures[measures.index("gspo") :])
    assert means[:7] == ["0.200", "1.000", "1.000", "1.000", "1.000", "0.000", "0.150"]
    assert "cost sft 1 for 2 tasks 1.5 1.0 1.0 4.0 0.500 gspo 2 for 2 tasks 1.0 1.0 1.0 4.0 0.250 gold" in page.text


def test_a_failure_leaves_its_task_out_and_is_tried_again(workspace):
    whole = task("whole", RISING, TRUE["a"])
    first, *others = whole.candidates
    no_verdict = {identity: Result(None, "unscored", retry=True) for identity in first.gold}
    failures = [
        replace(whole, task="worker", candidates=[replace(first, failure="HTTP 500", proxy={}, gold={}), *others]),
        replace(whole, task="judge", candidates=[replace(first, gold=no_verdict), *others]),
        replace(UNPARSED, task="manager", call_failed=True),
    ]
    stage, outcome = graded(workspace, "sft", [whole, *failures], 4)
    record_study(workspace, "s", [stage])
    (row,) = query(workspace, "FROM leaderboard WHERE metric = 'best_of_4'")
    assert (row["mean"], row["items"], row["model_failed"], row["unscored"]) == (0.6, 1, 2, 1)
    assert outcome.facts["unscored"] == 3
    assert "Only 90% of the weight of the gold rubrics was scored." in outcome.warnings
    assert len(Page(workspace, "s").samples["tasks"]["entries"]) == 4


@pytest.mark.parametrize(("retry", "best"), [(False, 0.4), (True, None)])
def test_a_candidate_that_cannot_be_judged_comes_last_unless_the_judge_only_failed(retry, best):
    whole = task("a", RISING, TRUE["a"])
    *others, last = whole.candidates
    last = replace(last, proxy={identity: Result(None, "unscored", retry=retry) for identity in last.proxy})
    rows = measure_task(replace(whole, candidates=[*others, last]), 4, gates=True)
    assert {row.metric: row.score for row in rows}["best_of_4"] == best


@pytest.mark.parametrize(("least", "best"), [(0.25, 1), (0.8, None)])
def test_a_gold_score_from_too_little_of_the_rubric_does_not_count(least, best):
    gold = parse_rubric("criteria: [{name: a, check: {file_type: png}}, {name: b, weight: 3, judge: 'Is it right?'}]")
    whole = task("a", [0.1, 0.9], [0, 0])
    shares = zip(whole.candidates, ([1, 0.5], [1, None]), strict=True)
    candidates = [replace(one, gold=results(gold, own)) for one, own in shares]
    rows = measure_task(replace(whole, gold=gold, candidates=candidates), 2, gates=True, min_coverage=least)
    assert {row.metric: row.score for row in rows}["best_of_2"] == best


def test_a_fifth_condition_takes_no_pair_out_of_the_wilcoxon_test(workspace):
    models = ("none", "other", "sft", "gspo", "gold")
    study(workspace, 4, **{model: [task("a", RISING, TRUE["a"])] for model in models})
    assert "gspo against sft +0.000 0 0 1" in Page(workspace, "s").text


def test_a_task_that_no_run_can_score_is_named_and_is_not_tried_again(workspace):
    _, outcome = graded(workspace, "sft", [task("scan", [0.1, 0.9], [None, 1])], 2)
    assert outcome.facts["unscored"] == 0
    assert outcome.warnings[0] == "1 of 1 items are unscored, and another run would not change that"


def test_a_rubric_that_does_not_parse_is_a_result_and_is_not_tried_again(workspace):
    _, outcome = graded(workspace, "sft", [UNPARSED], 4)
    assert (outcome.facts["unscored"], outcome.facts["unparsed"]) == (0, 1)


def test_seeds_are_pooled_for_the_test_and_the_first_is_shown_in_a_sample_of_tasks(workspace, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_TASKS", 1)
    stages = [
        graded(workspace, model, [task(name, proxy, true) for name, true in TRUE.items()], 4, seed, judge_id=judge)[0]
        for model, proxy, seed, judge in [
            ("sft", FALLING, 0, "one"),
            ("gspo", RISING, 0, "one"),
            ("gspo", FALLING, 1, "one"),
            ("other", RISING, 0, "another"),
        ]
    ]
    record_study(workspace, "s", stages)
    page = Page(workspace, "s")
    assert "gspo against sft +0.350 2 0 0 3 0.25 cannot be under 0.25 Wilcoxon" in page.text
    assert "A sample: 1 of 2 tasks" in page.text
    _, gspo, _ = page.samples["tasks"]["entries"]
    assert [one["share"] for one in gspo["rubrics"][0]["stages"][0]["criteria"][0]["results"]] == RISING


def test_points_are_in_a_view(four):
    sql = "SELECT points FROM criterion_points WHERE (model, item, rubric) = ('sft', 'a', 'proxy') ORDER BY candidate"
    assert [row["points"] for row in query(four, sql)] == FALLING


def test_a_workspace_from_before_these_tables_still_answers_and_gains_them(workspace):
    record_study(workspace, "old", [evaluated(workspace, "f", scores([0.5, 1]))])
    for table in ("task_rubrics", "candidates", "criterion_points", "character_rubrics"):
        shutil.rmtree(workspace.results / table)
    assert query(workspace, "SELECT mean, (SELECT count(*) FROM candidates) AS n FROM leaderboard") == [
        {"mean": 0.75, "n": 0}
    ]
    study(workspace, 4, gold=[task("a", RISING, TRUE["a"])])
    assert len(query(workspace, "FROM candidates")) == 4


def test_a_manager_has_its_sft_loss_and_the_parts_of_its_return_drawn(workspace):
    parts = [StepRow(1, name, 0.5) for name in ("reward", "reward/utility", "reward/questions")]
    stages = [
        trained(workspace, "manager_sft", "sft", [StepRow(1, "loss", 2)]),
        trained(workspace, "manager_policy", "gspo", parts),
    ]
    record_study(workspace, "s", stages)
    with querying(workspace) as run:
        gspo, sft = read_curves(run, "s")
    assert [series.label for series in gspo.main[1].series] == ["questions", "utility"]
    assert sft.caption.startswith("Supervised") and sft.main[0].title == "Loss"
