"""Limits on tokens must not change what is measured."""

import json
from dataclasses import replace

import pytest

from rpa_assets.plan.plan import load_plan
from rpa_core.types.rows import read_rows
from tests.assets.lab import small_study


def facts(folder):
    return json.loads((folder / "manifest.json").read_text())["facts"]


def test_evaluation_allows_as_many_tokens_as_training_unless_it_is_told_otherwise(lab, tiny_model):
    study = small_study(tiny_model)
    study["rl"]["max_new_tokens"] = 1024
    assert "it may cut off replies" in load_plan(lab.write("s.yaml", study)).warnings[0]
    del study["evaluate"]["max_new_tokens"]
    plan = load_plan(lab.write("s.yaml", study))
    assert {stage.decoding.max_new_tokens for stage in plan.stages if stage.kind == "replies"} == {1024}


@pytest.fixture
def forgetful(lab, tiny_model):
    """Of each character's two items about memory, the first loses the turn that it asks about."""

    def dialogues(name):
        told = [{"user": f"My dog is called Pickle{name}."}, {"character": "Good."}]
        filler = [{"user": f"Nice weather, {name}. " * 30}, {"character": "It is."}]
        asked = {"focus": "Memory", "attribute": f"dog Pickle{name}", "reply": f"Pickle{name}."}
        return [
            asked | {"turns": [*one, *other, {"user": "My dog?"}]} for one, other in ((told, filler), (filler, told))
        ]

    for name, split in (("Ann", "train"), ("Bo", "validation"), ("Cy", "heldout")):
        lab.write(
            f"cast/{name}.yaml", {"name": name, "split": split, "profile": "Bakes.", "dialogues": dialogues(name)}
        )
    study = small_study(tiny_model) | {"data": {"source": "cast"}, "prompt": {"max_tokens": 200}}
    study["sft"]["epochs"] = 2
    return study


def test_an_item_that_has_lost_its_evidence_is_left_out_and_counted(lab, forgetful):
    folders = lab.build(forgetful)[1]
    assert {row["item"] for row in read_rows(folders["policy/s/crpo"] / "rollouts.jsonl")} == {"Ann:1"}
    assert {row["item"] for row in read_rows(folders["eval/s/base/heldout"] / "item_scores.jsonl")} == {"Cy:1"}
    assert facts(folders["sft/s/sft"])["examples"] == 1
    assert [
        facts(folders[key])["lost_evidence"] for key in ("sft/s/sft", "policy/s/crpo", "replies/s/sft/heldout")
    ] == [1] * 3


@pytest.mark.parametrize(("kept", "stands"), [(0.431, False), (0.5, True)])
def test_a_stored_checkpoint_that_was_no_better_than_its_start_is_built_again(lab, tiny_model, kept, stands):
    from rpa_assets.storage.stage_folders import Manifest

    stages, run = lab.resolve(lab.write("s.yaml", small_study(tiny_model)))
    stored = Manifest(
        "policy", "f", facts={"kept_step": 4, "validation_reward": kept, "validation_reward_at_start": 0.431}
    )
    assert stages["policy/s/crpo"].is_still_valid(stored, run) == stands
    assert stages["policy/s/crpo"].is_still_valid(replace(stored, settings={"keep": "last"}), run)


@pytest.mark.parametrize(
    ("stored", "stands"), [({}, True), ({"turns_dropped": 3}, False), ({"turns_dropped": 3, "ended_by_user": 0}, True)]
)
def test_stored_conversations_whose_turns_were_dropped_one_by_one_are_held_again(lab, tiny_model, stored, stands):
    from rpa_assets.storage.stage_folders import Manifest

    study = small_study(tiny_model)
    study["evaluate"]["conversations"] = {"user": "scripted"}
    stages, run = lab.resolve(lab.write("s.yaml", study))
    stage = next(stage for stage in stages.values() if stage.kind == "conversations")
    run.path(stage).mkdir(parents=True)
    (run.path(stage) / "conversations.jsonl").touch()
    assert stage.is_still_valid(Manifest("conversations", "f", facts=stored), run) == stands
