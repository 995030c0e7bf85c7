"""A model that was never taught the form, beside one that was, and beside a constant output."""

import pytest

from rpa_assets.plan.plan import load_plan
from rpa_assets.reports.boards import board_grid, read_boards
from rpa_assets.results.comparisons import Side, compare, headline
from rpa_assets.results.store import StudyStage, publish, querying, record_study
from rpa_core.types.rows import read_rows
from tests.assets.lab import character, small_study
from tests.server import serve

IN_FORM = "<think><focus>Style</focus></think>\\boxed{Cy is here.}"


@pytest.fixture
def scored(lab):
    """Both models give the same reply."""
    lab.write("cast.yaml", character("Cy", "heldout"))
    with serve(lambda call: IN_FORM if "<think>" in call.text else "Cy is here.") as server:
        untaught = {"name": "untaught", "endpoint": server.settings()}
        models = [untaught, {**untaught, "name": "taught", "form": "focus"}]
        lab.build({"data": {"source": "cast.yaml"}, "evaluate": {"models": models}})
    stages, run = lab.resolve(lab.studies / "s.yaml")
    scoring = [stage for stage in stages.values() if stage.kind == "eval"]
    for stage in scoring:
        publish(lab.workspace, run.folder(stage))
    places = [
        StudyStage(stage.label.key, "eval", run.fingerprint(stage), stage.label.model, None, None, "heldout")
        for stage in scoring
    ]
    record_study(lab.workspace, "s", places)
    with querying(lab.workspace) as query:
        yield query


def test_the_base_answers_plainly_and_still_learns_the_studys_form(lab, tiny_model):
    plan = load_plan(lab.write("s.yaml", small_study(tiny_model)))
    assert {one.name: one.model.style.form for one in plan.grid_models} == {
        "base": "plain",
        "sft": "focus",
        "crpo": "focus",
    }


def test_the_form_earns_no_verdict_over_a_model_that_was_not_taught_it(scored):
    found = {one.metric: one for one in compare(scored, [(Side("s", "taught"), Side("s", "untaught"))], headline)}
    assert found.pop("reward").outcome == "not comparable"
    assert {metric: one.difference for metric, one in found.items()} == dict.fromkeys(
        ("style", "words", "repetition", "copied"), 0
    )
    metrics = {row["metric"] for row in scored("FROM leaderboard WHERE model = 'untaught'")}
    assert "reward" in metrics and metrics.isdisjoint({"format", "focus", "task"})


def test_the_board_has_length_repetition_copying_and_the_best_constant_output(scored):
    (board,) = read_boards(scored, "s")
    headings, untaught, _, constant = board_grid(board)
    assert headings[1:] == ["Reward", "Form", "Focus", "Style", "words", "repetition", "copied", "Items"]
    assert untaught[:4] == ["untaught", "–", "–", "–"]
    # With one item, a constant can be its gold. It has no attribute, whose weight is 0.2.
    assert constant[1:5] == ["0.800", "1.000", "1.000", "1.000"]


def test_a_users_reward_keeps_its_name_and_is_not_called_for_the_constant(lab):
    lab.write("cast.yaml", character("Cy", "heldout"))
    lab.write("own.py", "def only_aye(prompt, output): return {'Aye.': 0.5}[output.reply]")
    with serve("Aye.") as server:
        study = {
            "data": {"source": "cast.yaml"},
            "rewards": {"repetition": {"weight": 1, "function": "own:only_aye"}},
            "evaluate": {"models": {"name": "m", "endpoint": server.settings()}},
        }
        rows = read_rows(lab.build(study)[1]["eval/s/m/heldout"] / "item_scores.jsonl")
    assert [row["score"] for row in rows if row["metric"] == "repetition"] == [0.5]
