"""Studies that train on whole conversations and measure them, with a tiny model, in this process."""

import gc

import pytest
import yaml

from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.study_files import SHIPPED
from rpa_core.benchmarks.side_effects import SIDE_EFFECTS
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.assets.lab import REWARD, character
from tests.assets.reports.parsed import Page
from tests.assets.test_fingerprints import changed, fingerprints
from tests.core.judges.labelled import save_tiny_encoder
from tests.server import Answer, serve

CHECKSUM = {"checksum": {"weight": 0.1, "function": "mine:checksum"}}
SCRIPTED = {"user": "scripted", "turns": 3}


def small(conversations=SCRIPTED, **rl):
    sizes = {"steps": 1, "groups_per_step": 2, "group_size": 3, "max_new_tokens": 6, "validation_items": 0}
    return {
        "model": "tiny",
        "data": {"source": "cast"},
        "prompt": {"form": "plain"},
        "rewards": {"built_in": 0, **CHECKSUM},
        "rl": {"methods": ["grpo"], "learning_rate": 0.01, "conversations": conversations, **sizes, **rl},
        "evaluate": {"max_new_tokens": 4, "benchmarks": [], "conversations": SCRIPTED | {"max_items": 2}},
    }


def test_the_shipped_study_runs_to_its_report_with_a_tiny_model_put_in(team, monkeypatch):
    monkeypatch.setattr(gc, "collect", lambda: 0)
    monkeypatch.setattr("rpa_assets.reports.page._pictures", lambda _, panels, legends: [])
    study = yaml.safe_load((SHIPPED / "conversations_small.yaml").read_text())
    single, whole = study["rl"]["methods"]
    assert single["groups_per_step"] == whole["groups_per_step"] * whole["conversations"]["turns"]

    team.write("mine.py", REWARD)
    encoder = str(save_tiny_encoder(team.root / "encoder"))
    study |= {"model": "tiny", "data": {"source": "cast"}, "rewards": study["rewards"] | CHECKSUM}
    study["probes"] = {"sft_pairs": 0, "entailment": encoder, "embedder": encoder}
    study["sft"] |= {"warmup": 0}
    study["rl"] |= {"steps": 1, "group_size": 2, "max_new_tokens": 4}
    study["evaluate"] |= {"max_new_tokens": 4}
    study["evaluate"]["benchmarks"] = [{"name": name, "max_items": 4} for name in study["evaluate"]["benchmarks"]]
    study["evaluate"]["conversations"]["max_items"] = 2
    team.run(study)

    counts = dict(team.rows("SELECT model, count(*) FROM rollouts GROUP BY model"))
    assert counts == {"crpo": 28, "crpo_single_turn": 28}
    for model in ("base", "sft", "crpo", "crpo_single_turn"):
        scored = {name for (name,) in team.rows(f"SELECT metric FROM leaderboard WHERE model = '{model}'")}
        assert scored >= {*study["nightly"]["metrics"], *SIDE_EFFECTS}
    assert team.rows("SELECT max(turn) FROM turn_scores WHERE metric = 'unbroken'") == [(20,)]
    # The agreement of `contradiction` is that of the default entailment model alone.
    ((metric, agreement),) = team.rows("SELECT DISTINCT metric, calibration FROM leaderboard WHERE agreement > 0")
    assert metric == "repetition" and agreement in team.command("compare", "crpo", "sft", "--metric", metric)
    # The nightly job gates by default on what `rpa compare` shows.
    compared = team.command("compare", "crpo", "base")
    assert all(name in compared for name in SIDE_EFFECTS)

    page = Page(team.workspace, "s")
    assert f"Agreement with people, on Whole conversations (en): repetition {agreement}." in page.text
    assert agreement in page.text.partition("Leaderboard")[2].partition("Agreement with people, on")[0]
    assert "| Agreement with people |" in team.command("table", "s", "--format", "markdown")
    against_base = page.text.partition("Against the prompted base")[2].partition("Leaderboard")[0]
    assert "instructions_followed" in against_base.partition("General instructions")[2]
    turns = [row for entry in page.samples["replies"]["entries"] for row in entry["replies"] if row["turn"]]
    assert len(turns) == 4 * 2 * 20 and any("failed the probe" in mark for row in turns for mark in row["marks"])


def test_an_endpoint_plays_the_user_in_training_and_its_failure_is_nobodys_reward(team):
    team.write("mine.py", REWARD)
    with serve(["And then?", Answer(status=400), "", *["Really?"] * 20]) as user:
        study = small({"user": {"endpoint": user.settings(concurrency=1)}, "turns": 2, "personas": "terse"})
        study["evaluate"] = {"max_new_tokens": 2, "benchmarks": {"name": "heldout", "max_items": 1}}
        rows = list(read_rows(team.build(study)[1]["policy/s/grpo"] / "rollouts.jsonl"))
        assert all("one to four words" in call.text for call in user.calls[-3:])
    assert [row["advantage"] for row in rows if row["reward"] is None] == [0, 0]
    assert sorted(row["query"] for row in rows if row["item"].endswith("/2")) == ["And then?", *["Really?"] * 3]


def test_a_local_model_plays_the_user_in_training_and_in_evaluation(team):
    team.write("mine.py", REWARD)
    talk = {"user": {"source": "tiny", "max_new_tokens": 6}, "turns": 3}
    study = small(talk)
    study["evaluate"]["conversations"] = talk | {"max_items": 1}
    folders = team.build(study)[1]
    rows = [row for row in read_rows(folders["policy/s/grpo"] / "rollouts.jsonl") if row["item"].endswith("/3")]
    assert len({row["query"] for row in rows}) == len(rows) > 3
    assert "checks/s/grpo/conversations" not in folders
    assert {row["turn"] for row in read_rows(folders["replies/s/grpo/conversations"] / "replies.jsonl")} == {1, 2, 3}


def test_a_persona_and_a_held_out_character_are_in_the_fingerprints_of_what_they_change(team):
    team.write("mine.py", REWARD)
    team.write("own.yaml", "lines: [Hello]")
    study = small(SCRIPTED | {"personas": "own.yaml"}) | {"probes": {"entailment": "tiny"}}
    before = fingerprints(team, study)
    team.write("own.yaml", "lines: [Goodbye]")
    edited = fingerprints(team, study)
    assert "policy/grpo" in changed(before, edited) and "replies/base/conversations" not in changed(before, edited)
    team.write("cast/KKK.yaml", character("KKK", "heldout"))
    later = changed(edited, fingerprints(team, study))
    assert "replies/base/conversations" in later and "policy/grpo" not in later


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (small(methods=["oar_p"], form="thought"), "OAR .* takes no `conversations`"),
        (small(methods=["moa"]), "with `conversations`, set `guidance: false`"),
        (small(env="mine:Env"), "each bring a user"),
        (small() | {"rewards": {"built_in": 0, "diversity": 1}}, "compares a group's replies to one prompt"),
        (small(SCRIPTED | {"turns": 1}), "turns: must be at least 2"),
        (small(SCRIPTED | {"session_rewards": "cheksum"}), "'cheksum'.* Did you mean 'checksum'"),
        (small(SCRIPTED | {"personas": "ters"}), "rl.conversations.personas: .* Did you mean 'terse'"),
        (small(SCRIPTED | {"personas": "sceptic"}), "trains with the persona 'sceptic', so it is not held out"),
        (small({"user": {"source": "scripted", "temperature": 1}}), "takes no `temperature`"),
        (small() | {"evaluate": {"conversations": SCRIPTED | {"recall": True}}}, "takes no `recall`"),
    ],
)
def test_what_conversations_cannot_do_is_refused_when_the_study_loads(lab, study, message):
    with pytest.raises(UserError, match=rf"s\.yaml:\d+: .*{message}"):
        load_plan(lab.write("s.yaml", study))
