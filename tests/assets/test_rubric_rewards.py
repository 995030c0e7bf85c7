import json

import pytest

from rpa_assets.plan.plan import load_plan
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.assets.lab import code_version
from tests.server import Answer, rating, serve

STUDY = """
model: some/model
judges:
  big: {kind: endpoint, url: "http://127.0.0.1:9/v1", model: first}
  light: {kind: light}
rewards:
  voice: {weight: 1, rubric: voice.yaml, judge: big}
rl: {methods: grpo}
"""
RUBRIC = "description: Ours.\ncriteria: [{name: warm, judge: 'Is it warm?'}]\n"


def policy_version(folder, study=STUDY, rubric=RUBRIC):
    (folder / "study.yaml").write_text(study)
    (folder / "voice.yaml").write_text(rubric)
    return next(code_version(stage) for stage in load_plan(folder / "study.yaml").stages if stage.kind == "policy")


def test_a_policy_is_trained_again_for_another_question_or_judge_and_not_for_a_description(tmp_path):
    first = policy_version(tmp_path)
    assert policy_version(tmp_path, rubric=RUBRIC.replace("Ours", "Mine")) == first
    assert policy_version(tmp_path, rubric=RUBRIC.replace("it warm", "it cold")) != first
    assert policy_version(tmp_path, STUDY.replace("model: first", "model: second")) != first


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (", judge: big", "", "'warm' is a question for a judge"),
        ("judge: big", "judge: bog", "no 'bog'.*'big'"),
        ("judge: big", "judge: light", "reads no templates or rubrics"),
        ("voice.yaml", "role_stile", "no shipped rubric.*'role_style'"),
    ],
)
def test_a_rubric_that_cannot_be_decided_is_refused(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=f"study.yaml:7: rewards.voice: .*{cause}"):
        policy_version(tmp_path, STUDY.replace(old, new))


def test_a_judged_reward_is_evaluated_with_its_judges_failures_server_and_rubric(lab):
    def evaluated(rubric):
        lab.write("voice.yaml", rubric)
        folder = lab.build(study)[1]["eval/s/m/heldout"]
        (row,) = (row for row in read_rows(folder / "item_scores.jsonl") if row["metric"] == "voice")
        return row, json.loads((folder / "manifest.json").read_bytes())

    lab.write_cast()
    with serve("Good day.") as model, serve(Answer("overloaded", status=500)) as judge:
        study = {
            "data": {"source": "cast"},
            "judges": {"big": judge.settings(kind="endpoint")},
            "rewards": {"voice": {"weight": 1, "rubric": "voice.yaml", "judge": "big"}},
            "evaluate": {"models": {"name": "m", "endpoint": model.settings()}},
        }
        failed, manifest = evaluated(RUBRIC)
        assert (failed["score"], failed["status"]) == (None, "unscored")
        assert "big: The judge failed on 1 of 1 cases: 1 × status 500: overloaded" in manifest["warnings"]
        judge.answer = rating(3)
        scored, manifest = evaluated(RUBRIC)
        assert (scored["score"], scored["served_by"], manifest["facts"]["judge_calls"]) == (0.75, "fake-1", 1)
        assert (
            failed["judge_id"] == scored["judge_id"] != evaluated(RUBRIC.replace("it warm", "it cold"))[0]["judge_id"]
        )
