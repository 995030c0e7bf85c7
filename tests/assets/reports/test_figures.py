import pytest

from rpa_assets.reports import leaderboard_markdown, nightly_markdown
from rpa_assets.reports.boards import pairs_of
from rpa_assets.reports.moa_figures import pareto_front, steps_to_reach, trailing_mean
from rpa_assets.reports.page import read_contents
from rpa_assets.results.store import querying
from rpa_assets.storage.workspace import Workspace
from tests.assets.reports.example import papers_study
from tests.assets.reports.parsed import Page


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("papers"))
    papers_study(workspace)
    return workspace


@pytest.fixture(scope="module")
def contents(papers):
    with querying(papers) as run:
        return read_contents(run, "papers")


@pytest.fixture(scope="module")
def page(papers):
    return Page(papers, "papers")


def panels(contents, title):
    (figure,) = (figure for figure in contents["figures"] if figure.title.startswith(title))
    return {panel.title: panel for panel in figure.panels}


def across(series):
    return [x for x, _ in series.seeds[0]]


def test_characterbench_is_laid_out_as_the_papers_table_with_its_judges_agreement(papers, page):
    aspects = "Memory Knowledge Persona Emotion Morality Believability"
    assert f"{aspects} Model MC FA BC_K AC_b AC_h BC_b BC_h ES ER MS MR HL EG Average Items" in page.text
    agreement = ["r = 0.80", *["not calibrated"] * 11, "r = 0.25", "not calibrated"]
    assert f"agreement with people {' '.join(agreement)} Items scored" in page.text
    assert f"agreement with people not calibrated {' '.join(agreement[:-1])} Corrected" in page.text
    assert f"| {' | '.join(agreement)} |" in leaderboard_markdown(papers, "papers")
    assert "258 1 model failed 1 unscored 99% coverage" in page.text


def test_the_report_words_each_difference_by_the_metrics_direction(contents, page):
    judged, talked = contents["contrasts"]
    outcomes = {first: line["average"].outcome for (first, _), line in judged.lines.items()}
    assert outcomes == {**dict.fromkeys(("crpo_none", "crpo_fast", "moa"), "cannot tell"), "crpo_two": "better"}
    assert "faulty ↓ moa against crpo worse +0.1" in page.text and "these 56 comparisons" in page.text
    best = talked.board.lines[0]
    assert (best.model, talked.board.place(best.estimates["faulty"])) == ("crpo", 1)


def test_many_models_are_each_held_against_their_own_start():
    models = ["a_base", "a_sft", "a_crpo", "b_base", "b_sft", "b_crpo", "gpt"]
    expected = ["a_base", "a_sft", "a_base", "b_base", "b_sft", "a_base"]
    assert pairs_of(models) == list(zip(models[1:], expected, strict=True))


def test_conversations_are_drawn_and_shown_by_turn(contents, page):
    ((panel,),) = (figure.panels for figure in contents["turns"])
    assert [(series.label, across(series), len(series.bars)) for series in panel.series] == [
        (model, [1, 2, 3, 4], 4) for model in ("crpo", "moa")
    ]
    replies = page.samples["replies"]["entries"][0]["replies"]
    assert [(row["reply"], len(row["scores"])) for row in replies[:4]] == [
        (f"crpo in turn {n}", 1) for n in range(1, 5)
    ]


def test_the_nightly_line_breaks_where_the_judge_changed(papers, contents):
    (figure,) = contents["history"]
    assert [panel.title for panel in figure.panels] == ["average (not calibrated)", "MC (r = 0.80)"]
    assert [len(across(series)) for series in figure.panels[0].series] == [2, 1]
    assert "data:image/png" in nightly_markdown(papers, "papers") and nightly_markdown(papers, "other") == ""


def test_a_figure_holds_only_the_models_that_logged_its_data(contents):
    dynamics = panels(contents, "Training dynamics")
    assert [len(panel.series) for panel in dynamics.values()] == [5, 5, 1]
    assert list(panels(contents, "Relative entropy")) == list(panels(contents, "Replies by character")) == ["crpo"]
    assert list(panels(contents, "Each rubric")) == ["diversity", "role_knowledge", "role_style"]


def test_the_anchors_line_joins_only_models_that_differ_in_nothing_else(contents):
    ((series,),) = (panel.series for panel in panels(contents, "Score against").values())
    assert across(series) == [0, 1, 2]
    assert max(series.seeds[0], key=lambda point: point[1])[0] == 2


def test_the_pivot_is_marked_on_its_rubrics_weight(contents):
    dots = [series for series in panels(contents, "Weights")["moa"].series if series.style == "dots"]
    assert [across(series) for series in dots] == [[*range(3, 7)], [*range(7, 14)], [*range(14, 21)]]


def test_the_pareto_front_drops_what_is_beaten_or_merely_matched():
    assert pareto_front(((1, 5), (2, 2), (3, 4), (3, 1), (2, 4), (0, 5), (4, 0))) == ((1, 5), (3, 4), (4, 0))


def test_a_score_is_reached_only_when_every_seed_reaches_it():
    smooth = trailing_mean(((1, 0), (2, 8), (3, 0), (4, 10)), 2)
    assert smooth == ((2, 4), (3, 4), (4, 5))
    assert [steps_to_reach([smooth, ((1, 4), (6, 9))], score) for score in (4, 5, 6)] == [1.5, 5, None]
