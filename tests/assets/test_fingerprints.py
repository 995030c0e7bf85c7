"""What an edit builds again, and what it must leave alone."""

import os
import shutil

import pytest

from rpa_assets.assets.factory import build_assets
from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.plan.catalog import find_plan
from rpa_assets.storage import stage_folders as inventory
from rpa_assets.storage.stage_folders import Manifest
from rpa_core.types.errors import UserError
from rpa_core.types.rows import ReplyRow, append_rows
from tests.assets.lab import REWARD, small_study
from tests.tiny import save_tiny_model


def evaluations(*models, kinds=("replies", "eval")):
    return {f"{kind}/{model}/heldout" for model in models for kind in kinds}


POLICIES = {"policy/grpo", "policy/crpo"} | evaluations("grpo", "crpo")
TRAINED = {"sft/sft"} | evaluations("sft") | POLICIES
MODELS = TRAINED | evaluations("base")


@pytest.fixture
def study(lab, tiny_model):
    shutil.copytree(tiny_model, lab.studies / "model")
    lab.write_cast()
    study = small_study("model") | {"data": {"source": "cast"}}
    study["rl"]["methods"].append({"method": "grpo"})
    return study


def fingerprints(lab, study, name="s"):
    """By key, with the study's name left out."""
    stages, run = lab.resolve(lab.write(f"{name}.yaml", study))
    return {key.replace(f"/{name}", "", 1): run.fingerprint(stage) for key, stage in stages.items() if stage.stored}


def changed(before, after):
    return {key for key in after if after[key] != before.get(key)}


def edit(study, path, value):
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    for part in parents:
        study = study[part] if isinstance(part, int) else study.setdefault(part, {})
    study[last] = value


@pytest.mark.parametrize(
    ("path", "value", "rebuilt"),
    [
        ("rl.methods.0.kl_target", 0.5, {"policy/crpo"} | evaluations("crpo")),
        ("rl.steps", 9, POLICIES),
        ("sft.epochs", 3, TRAINED),
        ("lora.rank", 4, TRAINED),
        ("seeds", 1, TRAINED),
        ("compute.dtype", "float32", MODELS),
        ("prompt.max_tokens", 999, MODELS),
        ("prompt.explain_form", "unless_taught", TRAINED),
        ("data.seed", 5, MODELS | {"split"}),
        ("evaluate.max_new_tokens", 9, evaluations("base", "sft", "grpo", "crpo")),
        ("evaluate.temperature", 0.7, evaluations("base", "sft", "grpo", "crpo")),
        ("evaluate.benchmarks.0.max_items", 5, evaluations("base", "sft", "grpo", "crpo") | {"split"}),
        ("rewards.focus", 0.9, POLICIES | evaluations("base", "sft", kinds=["eval"])),
        ("rl.checkpoint_every", 7, set()),
        ("sft.checkpoint_every", 7, set()),
        ("sft.seed", 0, set()),
        ("compute.sampling_rows", 2, set()),
        ("compute.gradient_checkpointing", True, set()),
        ("description", "Words.", set()),
        ("rl.temperature", 1, set()),
        ("rl.methods.0.embedder", "unused/without-groups", set()),
        ("evaluate.seed", 3, set()),
        ("evaluate.benchmarks.0.language", "en", set()),
    ],
)
def test_a_setting_rebuilds_what_depends_on_it_and_no_more(lab, study, path, value, rebuilt):
    before = fingerprints(lab, study)
    edit(study, path, value)
    assert changed(before, fingerprints(lab, study)) == rebuilt


@pytest.mark.parametrize("change", [{"seed": 3}, {"top_p": 0.9}])
def test_the_decoding_seed_and_top_p_count_once_replies_are_sampled(lab, study, change):
    study["evaluate"]["temperature"] = 0.7
    before = fingerprints(lab, study)
    study["evaluate"] |= change
    assert changed(before, fingerprints(lab, study)) == evaluations("base", "sft", "grpo", "crpo")


def test_another_benchmark_leaves_every_model_and_score(lab, study):
    before = fingerprints(lab, study)
    study["evaluate"]["benchmarks"].append("validation")
    assert changed(before, fingerprints(lab, study)) & set(before) == {"split"}


def test_names_and_paths_stay_out_so_studies_share_stages(lab, study):
    before = fingerprints(lab, study)
    (lab.studies / "model").rename(lab.studies / "moved")
    (lab.studies / "cast").rename(lab.studies / "players")
    study |= {"model": "moved", "data": {"source": "players"}}
    study["rl"]["methods"][1]["name"] = "renamed"
    assert set(fingerprints(lab, study, "other").values()) == set(before.values())


def test_edited_reward_code_scores_again_and_generates_no_reply_before_rl(lab, study):
    before = fingerprints(lab, study)
    lab.write("mine.py", REWARD.replace("101", "103"))
    assert changed(before, fingerprints(lab, study)) == POLICIES | evaluations("base", "sft", kinds=["eval"])


def test_edited_training_data_rebuilds_everything_but_the_bases_results(lab, study):
    before = fingerprints(lab, study)
    lab.write_cast(Ann="Ann is a smith.")
    assert changed(before, fingerprints(lab, study)) == set(before) - evaluations("base")


def test_another_chat_template_beside_the_same_weights_misses(lab, study):
    before, template = fingerprints(lab, study), lab.studies / "model" / "chat_template.jinja"
    template.write_text(template.read_text().replace("assistant", "character"))
    assert changed(before, fingerprints(lab, study)) == MODELS


def test_new_weights_at_an_old_path_miss_even_with_the_old_size_and_time(lab, study, monkeypatch):
    monkeypatch.setattr(inventory, "REMEMBER_FROM_BYTES", 1000)
    lab.workspace.create()
    weights = lab.studies / "model" / "model.safetensors"
    before, old = fingerprints(lab, study), weights.stat()
    assert any((lab.workspace.downloads / "digests").iterdir())
    save_tiny_model(weights.parent, seed=1)
    os.utime(weights, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert weights.stat().st_size == old.st_size
    assert changed(before, fingerprints(lab, study)) == MODELS


@pytest.fixture
def scoring(lab, study):
    """The base model's scoring stage, and a way to put replies before it without running a model."""
    stages, run = lab.resolve(lab.write("s.yaml", study))
    for key in ("data/s/characters", "split/s"):
        build_stage(stages[key], run, print)
    replies = run.folder(stages["replies/s/base/heldout"])

    def answer(text):
        replies.partial.mkdir(parents=True)
        row = ReplyRow("Cy:0", "Cy", "Cy", "en", "Hello, Cy.", "Style", "Cy here.", text, text, 1, True, False)
        append_rows(replies.partial / "replies.jsonl", [row])
        replies.commit(Manifest("replies", replies.fingerprint))

    answer("Hi.")
    return stages["eval/s/base/heldout"], run, answer


def test_a_stage_with_unscored_items_is_not_complete(scoring, monkeypatch):
    stage, run, _ = scoring
    monkeypatch.setenv("JUDGE_IS_DOWN", "1")
    build_stage(stage, run, print)
    assert run.folder(stage).finished().facts["unscored"] == 1
    assert not is_complete(stage, run)
    monkeypatch.delenv("JUDGE_IS_DOWN")
    build_stage(stage, run, print)
    assert is_complete(stage, run)


def test_scores_do_not_outlive_the_replies_that_they_scored(scoring):
    stage, run, answer = scoring
    build_stage(stage, run, print)
    assert is_complete(stage, run)
    answer("Deleted, and generated again.")
    assert not is_complete(stage, run)


def test_code_edited_during_a_run_is_not_stored_under_the_old_fingerprint(lab, scoring):
    stage, run, _ = scoring
    lab.write("mine.py", REWARD.replace("101", "103"))
    with pytest.raises(UserError, match="'mine:checksum' changed after this run began"):
        build_stage(stage, run, print)


@pytest.mark.parametrize("file", ["cast/Ann.yaml", "mine.py"])
def test_dagsters_code_version_follows_local_files(lab, study, file, monkeypatch):
    def version():
        assets = {one.key.to_user_string(): one for one in build_assets({"s": find_plan("s")})}
        return assets["policy/s/crpo"].code_versions_by_key

    monkeypatch.setenv("RPA_HOME", str(lab.workspace.root))
    lab.write("s.yaml", study)
    before = version()
    assert version() == before
    lab.write(file, (lab.studies / file).read_text().replace("a baker", "a smith") + "# Edited.\n")
    assert version() != before


def test_an_edit_to_a_held_out_card_retrains_nothing_and_a_comment_rebuilds_no_model(lab, study):
    before = fingerprints(lab, study)
    lab.write("cast/Cy.yaml", "# A note to self.\n" + (lab.studies / "cast/Cy.yaml").read_text())
    assert changed(before, fingerprints(lab, study)).isdisjoint(MODELS)
    lab.write_cast(Cy="Cy is a smith.")
    assert changed(before, fingerprints(lab, study)) & MODELS == evaluations("base", "sft", "grpo", "crpo")


def test_weights_swapped_during_a_stage_are_not_stored_under_the_old_fingerprint(lab, study):
    stages, run = lab.resolve(lab.write("s.yaml", study))
    for key in ("data/s/characters", "split/s"):
        build_stage(stages[key], run, lambda *_: None)
    template = lab.studies / "model/chat_template.jinja"
    with pytest.raises(UserError, match="changed after this run began"):
        build_stage(stages["replies/s/base/heldout"], run, lambda *_: template.write_text(template.read_text() + " "))
    assert not is_complete(stages["replies/s/base/heldout"], run)
