"""From cards with no dialogue to a model that is trained and measured on probes, in this process."""

import json
from io import StringIO
from types import SimpleNamespace

import pytest
from rich.console import Console

from rpa_assets.plan.plan import load_plan
from rpa_assets.reports import write_report
from rpa_assets.results.comparisons import Side
from rpa_assets.results.store import querying
from rpa_core.characters.probes import GUARDS, KINDS
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from rpa_lab.cli.run import print_verdicts
from rpa_lab.tools.find_model import find_model
from tests.assets.lab import REWARD
from tests.assets.test_fingerprints import changed, fingerprints
from tests.core.judges.labelled import save_tiny_encoder
from tests.server import serve

CARDS = {"Ann": "train", "Al": "train", "Bo": "validation", "Cy": "heldout", "Di": "heldout"}
BEATEN_BY = [("sft", 0.2), ("base", 0.3)]
SEEDS = 2 * (4 + 2 * 6)
"""A pair of four kinds, and six pairs of the two rare ones."""


def write_card(team, name, trade="bakes bread"):
    card = {"name": name, "description": f"{name} {trade}. She owns a goat.", "split": CARDS[name]}
    team.write(f"cards/{name}.json", json.dumps(card))


@pytest.fixture
def study(team):
    """Random weights pass no probe, so a checksum makes the rewards vary."""
    for name in CARDS:
        write_card(team, name)
    team.write("mine.py", REWARD)
    encoder = str(save_tiny_encoder(team.root / "encoder"))
    rl = {"steps": 2, "groups_per_step": 3, "group_size": 3, "max_new_tokens": 6, "validation_items": 14}
    return {
        "model": "tiny",
        "data": {"source": "cards"},
        "prompt": {"form": "plain"},
        "rewards": {"built_in": 0, "probes": 1, "checksum": {"weight": 0.1, "function": "mine:checksum"}},
        "probes": {"sft_pairs": 1, "entailment": encoder, "embedder": encoder},
        "sft": {"epochs": 1, "batch_size": 4, "learning_rate": 0.01},
        "rl": {"methods": ["moa", "crpo"], "character_groups": None, "learning_rate": 0.01, "keep": "last", **rl},
        "evaluate": {"max_new_tokens": 6, "benchmarks": [{"name": "probes", "max_items": 28}]},
    }


def test_cards_alone_are_trained_measured_and_given_a_verdict(team, study):
    team.run(study)
    assert team.rows("SELECT (facts ->> 'examples')::INT FROM stages WHERE kind = 'sft'") == [(SEEDS,)]
    assert {name for (name,) in team.rows("SELECT DISTINCT character FROM rollouts")} == {"Ann", "Al"}
    assert team.rows("SELECT count(*) > 0 FROM rollouts WHERE model = 'moa' AND origin = 'teacher'") == [(True,)]
    curves = {metric for (metric,) in team.rows("SELECT metric FROM training_steps WHERE model = 'moa'")}
    assert {"weight/probes/answer", "validation/guard_variety"} <= curves

    counts = dict(team.rows("SELECT metric, items FROM leaderboard WHERE model = 'crpo'"))
    assert [counts[metric] for metric in ("probes", *KINDS, "recall", *GUARDS[1:])] == [12, *[2] * 7, 4, 4, 4]
    assert {name for (name,) in team.rows("SELECT DISTINCT character FROM item_scores")} == {"Cy", "Di"}

    output = Console(file=StringIO(), width=200)
    with querying(team.workspace, ["s"]) as run:
        print_verdicts(output, run, load_plan(team.studies / "s.yaml"))
    said = output.file.getvalue()
    assert "not shown to differ from sft" in said and "Training did not help" in said and said.count("To ") == 6
    page = write_report(team.workspace, "s", "", []).path.read_text()
    assert page.index("Probes that training never saw") < page.index("guard_variety") < page.index("Means with 95%")

    assert find_model("s", team.workspace).title == "s/crpo"
    lost = [SimpleNamespace(outcome="worse", second=Side("s", name), second_mean=mean) for name, mean in BEATEN_BY]
    team.monkeypatch.setattr("rpa_lab.tools.probe_verdicts.compare", lambda *_: lost)
    assert find_model("s", team.workspace).title == "s/base"


def test_the_benchmark_and_its_cards_retrain_nothing_and_a_training_card_does(team, study):
    before = fingerprints(team, study)
    write_card(team, "Cy", "sails boats")
    study["evaluate"]["benchmarks"] = ["probes"]
    assert not any(key.startswith(("sft", "policy")) for key in changed(before, fingerprints(team, study)))
    write_card(team, "Ann", "sails boats")
    assert {"sft/sft", "policy/crpo"} <= changed(before, fingerprints(team, study))


def test_a_teachers_answer_to_a_probe_is_learnt_only_if_it_passes(team, study):
    del study["rl"]
    with serve(lambda call: "My name is Ann." if "Ann" in call.messages[0]["content"] else "My name is Al.") as server:
        study |= {"teacher": {"endpoint": server.settings()}, "sft": study["sft"] | {"learn_from": "teacher"}}
        folders = team.build(study)[1]
    kept = {row["item"].rpartition("/")[2] for row in read_rows(folders["teacher/s"] / "model_written.jsonl")}
    assert kept == {"own_name", "pressure"}
    assert json.loads((folders["sft/s/sft"] / "manifest.json").read_text())["facts"]["examples"] == SEEDS


def test_what_cannot_be_probed_is_refused(team, study):
    with pytest.raises(UserError, match="groups_per_step must be at least 3"):
        load_plan(team.write("s.yaml", study | {"rl": study["rl"] | {"groups_per_step": 2}}))
    for name in ("Cy", "Di"):
        (team.studies / f"cards/{name}.json").unlink()
    with pytest.raises(UserError, match="need a named character in the heldout split"):
        team.build(study)
