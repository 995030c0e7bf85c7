import gc
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

import rpa_assets
from rpa_assets.plan.plan import load_plan
from rpa_assets.stages.train.base import TrainingStage
from rpa_core.types.rows import read_rows
from tests.assets.built_here import build, teach
from tests.assets.lab import Lab
from tests.core.data import records
from tests.server import serve
from tests.tiny import save_tiny_model

STUDIES = Path(rpa_assets.__file__).parent / "studies"
ONCE_A_BACKBONE = "neeko rar character_r1 ppo reinforce_pp rloo remax grpo dr_grpo dapo gspo gdpo oar_g oar_p"
RUNS = {
    "crpo_paper": dict.fromkeys(ONCE_A_BACKBONE.split(), 2) | {"sft": 4, "crpo": 12},
    "moa_paper": {"sft": 2, "ppo": 1, "grpo": 1, "moa": 5, "moa_ppo": 3},
}


def assert_fits_its_hardware(study, estimate):
    needs = re.search(
        r"needs (\d+) GPUs? of (\d+) GB and (\d+) ([GT])B of disk", (STUDIES / f"{study}.yaml").read_text()
    )
    assert estimate["not_estimated"] == [] and estimate["gpus"] == int(needs[1])
    assert estimate["memory_gb"] < int(needs[2])
    assert 0.5 < estimate["disk_gb"] / (int(needs[3]) * {"G": 1, "T": 1000}[needs[4]]) < 1


@pytest.mark.parametrize(("study", "weights"), [("crpo_paper", "Llama-3.2-3B-Instruct"), ("moa_paper", "Qwen3-8B")])
def test_check_passes_with_no_weights_and_lists_every_run(tmp_path, study, weights):
    result = Lab(tmp_path).rpa("check", study, "--json")
    assert result.returncode == 0, result.stderr
    listed = json.loads(result.stdout)
    assert Counter(stage["method"] for stage in listed["stages"] if stage["method"]) == RUNS[study]
    assert any(weights in message for message in listed["missing"])
    assert_fits_its_hardware(study, listed["estimate"])


@pytest.mark.parametrize(("study", "models"), [("crpo_paper", 17), ("moa_paper", 2)])
def test_the_other_models_can_be_switched_on(tmp_path, study, models):
    kept, heading, rest = (STUDIES / f"{study}.yaml").read_text().partition("  # models:")
    (tmp_path / "s.yaml").write_text(kept + re.sub(r"(?m)^  # ", "  ", heading + rest))
    assert len(load_plan(tmp_path / "s.yaml").study.evaluate.models) == models


def write_data(folder):
    names = [f"Keeper {letter}" for letter in "ABCDEFGHIJ"]
    cast = [
        records.characterbench_record(
            number,
            character_name=name,
            character_profile=name,
            dialogue=records.dialogue(("user", f"{name}？")),
            en={"character_name": name, "character_profile": name, "dialogue": records.dialogue(("user", f"{name}?"))},
        )
        for number, name in enumerate(names)
    ]
    records.write_json(folder / "characterbench/eval_data/raw_data/attribute_consistency_bot_test.json", cast)
    records.write_json(folder / "socialbench/data/emotional_perception.json", [records.socialbench_record()])
    records.write_personagym(folder / "personagym", names)
    records.write_lines(folder / "rolemrc/roleMRC_test.jsonl", [records.rolemrc_record()])


def shrunk(study, backbones, server):
    """Only the models and the sizes change. Random weights earn no built-in reward, so a checksum joins those."""
    settings = yaml.safe_load((STUDIES / f"{study}.yaml").read_text())
    models = settings["model"] if isinstance(settings["model"], list) else [{}]
    settings["model"] = [model | {"source": str(folder)} for model, folder in zip(models, backbones, strict=False)]
    settings["judges"] = {name: server.settings(kind="endpoint") for name in settings["judges"]}
    settings["teacher"] = {"endpoint": server.settings(), "max_items": 2, "validation_items": 0}
    settings.setdefault("rewards", {"checksum": {"weight": 1, "function": "mine:checksum"}})
    settings["sft"] |= {"max_items": 2, "epochs": 2, "validation_items": 0, "warmup": 0}
    settings["rl"] |= {"max_items": 2, "steps": 1, "groups_per_step": 2, "updates_per_step": 2, "group_size": 5}
    settings["rl"] |= {"max_new_tokens": 4, "validation_items": 0, "character_groups": None, "reply_states": 0}
    chosen = ({"name": given} if isinstance(given, str) else given for given in settings["evaluate"]["benchmarks"])
    benchmarks = [
        given | {"max_items": 1} | ({"bertscore": None} if "rolemrc" in str(given) else {}) for given in chosen
    ]
    settings["evaluate"] |= {"max_new_tokens": 2, "benchmarks": benchmarks}
    return settings | {"compute": {"dtype": "float32"}, "gpus": 1}


@pytest.mark.parametrize(("study", "column"), [("crpo_paper", "AC_b"), ("moa_paper", "knowledge_range")])
def test_every_run_trains_and_is_judged_with_a_tiny_model_put_in(tmp_path, tiny_model, monkeypatch, study, column):
    write_data(tmp_path / "data")
    monkeypatch.setenv("RPA_DATA_DIR", str(tmp_path / "data"))
    # Freeing memory between models would take longer than training them.
    monkeypatch.setattr(gc, "collect", lambda: 0)
    backbones = save_tiny_model(tmp_path / "qwen", "qwen3"), tiny_model
    with serve(teach) as server:
        stages, run = build(Lab(tmp_path).write(f"{study}.yaml", shrunk(study, backbones, server)))
    trained = [stage for stage in stages.values() if isinstance(stage, TrainingStage)]
    assert Counter(stage.label.method for stage in trained) == RUNS[study]
    assert all(run.folder(stage).finished().facts["logprob_change"] > 0 for stage in trained)
    judged = {
        stage.label.model
        for stage in stages.values()
        if stage.kind == "verdicts"
        for row in read_rows(run.path(stage) / "item_scores.jsonl")
        if row["metric"] == column and row["score"] is not None
    }
    assert judged > {stage.label.model for stage in trained}
