import pytest

from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Turn
from rpa_lab.tools.find_model import find_character, find_model, find_scorer
from tests.assets.test_characters import server, study  # noqa: F401
from tests.lab.serving.commands import as_json, rpa

STEERED = ("chat", "s", "--character", "Ann", "--best-of", 5, "--max-new-tokens", 12)


def test_best_of_n_keeps_the_reply_that_the_characters_rubric_scores_highest(lab, study):  # noqa: F811
    untrained = {key: value for key, value in study.items() if key != "rl"}
    lab.write("s.yaml", untrained)
    with pytest.raises(UserError, match="the rubrics are not built"):
        rpa(*STEERED)
    lab.build(untrained)
    (said,) = as_json(*STEERED, "--no-greeting", typed="Hi.")
    found = find_model("s", lab.workspace)
    card = find_character("Ann", found, lab.workspace)
    (own,) = find_scorer(card, found, lab.workspace)(card.prompt("", [Turn("user", "Hi.")]), [said["reply"]])
    assert len(said["scores"]) == 5 and min(said["scores"]) < max(said["scores"]) == pytest.approx(own)
