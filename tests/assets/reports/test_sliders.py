import random
from dataclasses import replace

import pytest

from benchmarks.sliders import CHROMIUM, agree, engine_ranking, opened, random_weights
from rpa_assets.reports import write_report
from rpa_assets.results.store import record_study
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.candidates import Candidate, TaskCandidates
from rpa_core.config.rubrics import Criterion, Rubric
from rpa_core.rubrics.scoring import Result
from tests.assets.reports.conditions import GOLD, STAGED, graded, results, staged_task

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>bold</b>"
TASKS = [staged_task(name, seed) for seed, name in enumerate("ab")]
TRADE = Rubric(criteria=(Criterion(name="right", weight=2, judge="Right?"), Criterion(name="brief", judge="Brief?")))


def marked_up():
    rubric = Rubric(criteria=(Criterion(name=MARKUP, judge=MARKUP + "?"),))
    found = dict.fromkeys([*results(rubric, [1]), *results(GOLD, [1])], Result(1, "scored", MARKUP))
    candidates = [Candidate(name, found, found, "", [MARKUP], MARKUP) for name in (MARKUP, "2")]
    return TaskCandidates("markup", MARKUP, MARKUP, rubric, GOLD, candidates, [("manager", MARKUP)])


def trade():
    shares = {"long": [1, 0], "short": [0.25, 1]}
    candidates = [Candidate(name, results(TRADE, own), results(GOLD, [1])) for name, own in shares.items()]
    return TaskCandidates("trade", "", "", TRADE, GOLD, candidates)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("sliders"))
    unparsed = replace(trade(), task="unparsed", rubric=None, candidates=(), failure=MARKUP)
    stages = [
        graded(workspace, "gated", TASKS, 8),
        graded(workspace, "ungated", TASKS, 8, gates=False),
        graded(workspace, "other", [marked_up(), trade(), unparsed], 2),
    ]
    record_study(workspace, "s", [stage for stage, _ in stages])
    with opened(write_report(workspace, "s", "", []).path) as report:
        yield report


@pytest.fixture(autouse=True)
def nothing_is_fetched_and_nothing_fails(report):
    yield
    assert report.errors == []
    assert [url for url in report.requests if not url.startswith("data:")] == [report.page.url.partition("?")[0]]


@pytest.mark.parametrize("model", ["gated", "ungated"])
def test_the_page_ranks_as_the_engine_does_under_random_weights(report, model):
    chance, rankings = random.Random(0), []
    for task in TASKS:
        report.show(task.task, model)
        found = {one.name: one.proxy for one in task.candidates}
        own = {one.name: one.weight for one in STAGED.every_criterion()}
        alone = [dict.fromkeys(own, 0) | {name: weight} for name, weight in own.items()]
        for weights in [own, *alone, *(random_weights(STAGED, chance) for _ in range(40))]:
            expected = engine_ranking(STAGED, weights, found, model == "gated")
            assert agree(shown := report.ranking(weights), expected), (weights, shown, expected)
            rankings.append(expected)
    # The draws must reach every choice, a refusal, and a candidate with no score.
    assert len({ranking[0][0] for ranking in rankings if ranking}) >= 6 and [] in rankings
    assert any(ranking[-1][2] is None for ranking in rankings if ranking)


def test_a_slider_changes_the_choice_and_the_reset_brings_it_back(report):
    page = report.page
    report.show("trade", "other")
    assert page.locator(".chosen").all_inner_texts()[0].split() == ["1", "long", "0.667", "gold", "1.000"]
    page.get_by_role("slider", name="Weight of brief").press("End")
    assert page.locator(".chosen").all_inner_texts()[0].split()[:3] == ["1", "short", "0.750"]
    assert page.locator(".points tbody tr").last.locator("td").all_inner_texts()[1:] == ["0", "4"]
    page.get_by_role("button", name="Reset the weights").click()
    assert page.locator(".chosen b").inner_text() == "long"


@pytest.mark.parametrize(("task", "places"), [("markup", 13), ("unparsed", 1)])
def test_what_a_model_wrote_stays_text(report, task, places):
    report.show(task, "other")
    assert report.page.locator(".task").text_content().count(MARKUP) >= places
    assert report.page.locator(".task img").count() == 0 and report.page.title() != "run"
