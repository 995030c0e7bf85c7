import re

import pytest

from rpa_assets.results.store import StudyStage, publish, record_study
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.rows import CharacterRubricRow
from tests.assets.reports.parsed import Page
from tests.assets.results.built import build, evaluated, scores

BASE = [0.2, 0.3, 0.4, 0.5] * 3
RUBRIC = {
    "criteria": [
        {"name": "salty", "weight": 3, "judge": "<b>Salty?</b>"},
        {"name": "brief", "check": {"max_words": 9}},
        {"name": "voice", "judge": "In voice?", "classifier": "role_style"},
    ]
}


def rows(recall, reward, words):
    return [
        *scores(
            [one + recall + index % 2 / 100 * bool(recall) for index, one in enumerate(BASE)], metric="unseen_chrF"
        ),
        *scores([one + reward for one in BASE]),
        *scores([one + reward for one in BASE], metric="rubric/salty"),
        *scores([words] * 12, metric="words", better="neither"),
    ]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("characters"))
    rubric = CharacterRubricRow("ada", "Ada", RUBRIC, 0.8, 0.5, None, ["brief"], ["salty"])
    publish(workspace, build(workspace, "written", "w", facts={"summary": "A model wrote these items."}))
    publish(workspace, build(workspace, "rubrics", "r", facts={"summary": "It passed."}, character_rubrics=[rubric]))
    stages = [
        StudyStage("written", "written", "w"),
        StudyStage("rubrics", "rubrics", "r"),
        evaluated(workspace, "b", rows(0, 0, 10), model="base"),
        evaluated(workspace, "m", rows(-0.1, 0.3, 25), model="moa"),
    ]
    record_study(workspace, "s", stages)
    return Page(workspace, "s")


def test_a_loss_on_what_training_never_used_stands_first_beside_the_reward_and_the_length(page):
    section = page.text[page.text.index("Against the prompted base") : page.text.index("Means with 95%")]
    assert re.search(
        r"No reward used these unseen_chrF 12 items 0\.350 worse -0\.095 .* aimed at reward 12 items 0\.350 better "
        r"\+0\.300 .* Length and repetition words 12 items 10\.000 higher \+15\.000",
        section,
    )


def test_a_criterions_metric_is_folded_away(page):
    above, lineage = page.text.split("What each line of the leaderboard rests on")
    assert above.count("rubric/salty") == 1 and above.index("The other metrics") < above.index("rubric/")
    assert lineage.count("rubric/salty") == 2, "once for each model"


def test_the_data_is_marked_as_model_written_and_each_rubric_has_its_checks(page):
    assert page.text.index("A model wrote these items.") < page.text.index("Against the prompted base")
    assert "It passed. Ada prefers its own lines: 80% to another character's 50% to an assistant's Crit" in page.text
    assert "salty kept from training 3 judge <b>Salty?</b> brief never varied 1 check max_words: 9" in page.text


def test_a_criterion_that_a_classifier_may_decide_is_not_shown_as_judged(page):
    assert "voice 1 role_style, unless the reward has a judge In voice?" in page.text
