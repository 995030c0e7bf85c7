"""Studies that only evaluate: folders, adapters, servers and judges, built in this process."""

import json
import shutil

import pytest

from rpa_assets.engine.sources.registered import RegisteredSource
from rpa_assets.engine.stage import in_order
from rpa_assets.plan.plan import load_plan
from rpa_assets.stages.train.base import TrainingStage
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from rpa_lab.cli.check import check_study
from tests.assets.lab import character, small_study
from tests.core.data.records import characterbench_record, dialogue, write_json
from tests.server import Answer, rating, serve
from tests.tiny import save_tiny_model, tiny_network, with_random_lora

ENDPOINT = {"url": "http://127.0.0.1/never-called", "model": "m"}


def statuses(folder, metric=None):
    rows = read_rows(folder / "item_scores.jsonl")
    return [(row["status"], row["score"]) for row in rows if metric in (None, row["metric"])]


def write_characterbench(lab):
    records = [characterbench_record(n, en={"dialogue": dialogue(("user", f"Question {n}?"))}) for n in range(3)]
    write_json(lab.root / "data/characterbench/eval_data/raw_data/memory_consistency_test.json", records)


def test_only_what_failed_is_asked_again_and_a_new_judge_generates_nothing(lab):
    write_characterbench(lab)
    with (
        serve(lambda call: Answer(status=500) if "Question 0" in call.text else "Yes.") as model,
        serve(lambda call: "Who knows." if "Question 1" in call.text else rating(4)) as judge,
    ):
        study = {
            "judges": {"a": judge.settings(kind="endpoint", reasks=0)},
            "evaluate": {"models": {"name": "m", "endpoint": model.settings()}, "benchmarks": "characterbench"},
        }
        verdicts = lab.build(study)[1]["verdicts/s/m/characterbench/a"]
        assert sorted(statuses(verdicts)) == [("model_failed", None), ("scored", 5), ("unscored", None)]

        model.answer, judge.answer, model.calls, judge.calls = "Late.", rating(2), [], []
        lab.build(study)
        assert (len(model.calls), len(judge.calls)) == (1, 2)
        assert sorted(statuses(verdicts)) == [("scored", 2.5), ("scored", 2.5), ("scored", 5)]

        study["judges"]["b"] = judge.settings(kind="endpoint", model="another")
        assert lab.build(study)[0] == {"verdicts/s/m/characterbench/b"}
        assert (len(model.calls), len(judge.calls)) == (1, 5)


def test_scores_follow_a_servers_replies_when_those_are_deleted_and_asked_again(lab):
    write_characterbench(lab)
    with serve("Yes.") as model:
        study = {"evaluate": {"models": {"name": "m", "endpoint": model.settings()}, "benchmarks": "characterbench"}}
        shutil.rmtree(lab.build(study)[1]["replies/s/m/characterbench"])
        assert lab.build(study)[0] == {"replies/s/m/characterbench", "eval/s/m/characterbench"}


def test_a_conversation_goes_on_from_the_turn_at_which_the_simulated_user_failed(lab, tiny_model):
    lab.write("cast.yaml", character("Cy", "heldout"))
    with serve(["And then?", Answer(status=500)]) as user, serve(rating(4)) as judge:
        conversations = {"user": {"endpoint": user.settings()}, "turns": 3}
        models = {"name": "m", "source": str(tiny_model), "form": "plain"}
        study = {
            "data": {"source": "cast.yaml"},
            # In float32 the model breaks in two turns. Otherwise `first_break` would be unscored, and fail the run.
            "compute": {"dtype": "float32"},
            "judges": {"a": judge.settings(kind="endpoint")},
            "evaluate": {"models": models, "benchmarks": [], "conversations": conversations, "max_new_tokens": 8},
        }
        stages, run = lab.resolve(lab.write("s.yaml", study))
        result, drift = lab.rpa("run", "s"), run.path(stages["verdicts/s/m/conversations/a"])
        assert result.returncode == 0, result.stderr
        assert "The simulated user failed in 1 of 1 conversations (status 500)" in result.stdout
        assert statuses(drift) == [("scored", 0.25), ("scored", 0.25), ("unscored", None)]
        user.answer, user.calls, judge.calls = "Really?", [], []
        folders = lab.build(study)[1]
        assert (len(user.calls), len(judge.calls)) == (1, 1)
        assert lab.build(study)[0] == set()
    assert statuses(drift) == [("scored", 0.25)] * 3
    assert statuses(folders["eval/s/m/conversations"], "recall") == [("scored", 0)] * 2
    rows = read_rows(folders["replies/s/m/conversations"] / "replies.jsonl")
    assert [(row["item"], row["turn"], row["query"]) for row in rows][1:] == [
        ("cast:0", 2, "And then?"),
        ("cast:0", 3, "Really?"),
    ]


@pytest.fixture
def adapted(lab, tiny_model):
    shutil.copytree(tiny_model, lab.studies / "base")
    network = with_random_lora(tiny_network())
    network.peft_config["default"].base_model_name_or_path = "base"
    network.save_pretrained(lab.studies / "adapter", save_embedding_layers=False)
    lab.write_cast()
    models = [{"name": name, "source": name} for name in ("adapter", "base")]
    return {"data": {"source": "cast"}, "evaluate": {"models": models, "max_new_tokens": 8}}


def test_an_adapter_in_a_folder_answers_on_its_base_and_misses_when_that_changes(lab, adapted):
    folders = lab.build(adapted)[1]
    texts = {next(read_rows(folders[f"replies/s/{m}/heldout"] / "replies.jsonl"))["text"] for m in ("adapter", "base")}
    assert len(texts) == 2
    save_tiny_model(lab.studies / "base", seed=1)
    assert "replies/s/adapter/heldout" in lab.build(adapted)[0]


@pytest.mark.parametrize("given", [{"num_virtual_tokens": 4}, {"alora_invocation_tokens": [5]}])
def test_an_adapter_that_would_be_scored_as_its_base_is_refused(lab, adapted, given):
    file = lab.studies / "adapter/adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | given))
    with pytest.raises(UserError, match=f"adapter_config.json sets {next(iter(given))}"):
        lab.build(adapted)


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("base/config.json", "the base that .* names cannot be used"),
        ("adapter/adapter_model.safetensors", "no weights"),
    ],
)
def test_an_adapter_that_cannot_load_is_named(lab, adapted, lost, message):
    (lab.studies / lost).unlink()
    with pytest.raises(UserError, match=rf"s\.yaml:\d+: evaluate\.models\[0\]: .*{message}"):
        lab.resolve(lab.write("s.yaml", adapted))


def test_a_studys_base_and_the_same_weights_under_test_share_their_replies(lab, adapted):
    stages, run = lab.resolve(lab.write("s.yaml", adapted))
    own, own_run = lab.resolve(lab.write("s.yaml", adapted | {"model": "base", "evaluate": {"max_new_tokens": 8}}))
    assert run.fingerprint(stages["replies/s/base/heldout"]) == own_run.fingerprint(own["replies/s/base/heldout"])


def test_a_server_holds_no_device_and_a_local_judge_does(lab):
    study = {
        "judges": {"near": {"kind": "local", "model": "org/judge"}, "far": {"kind": "endpoint", **ENDPOINT}},
        "evaluate": {"models": {"name": "m", "endpoint": ENDPOINT}, "benchmarks": "characterbench"},
    }
    stages = load_plan(lab.write("s.yaml", study)).stages
    assert [stage.label.key for stage in stages if stage.devices] == ["verdicts/s/m/characterbench/near"]


def test_a_registered_model_is_evaluated_without_any_training(lab):
    study = small_study("org/a")
    study["evaluate"]["conversations"] = {"user": "org/user"}
    plan = load_plan(lab.write("s.yaml", study))
    stages = in_order(plan.evaluations("champion", RegisteredSource("models:/s@champion", None)))
    assert {stage.label.benchmark for stage in stages} == {None, "heldout", "conversations"}
    assert not any(isinstance(stage, TrainingStage) for stage in stages)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({}, "`model` is missing. A study that only evaluates"),
        ({"sft": {}, "evaluate": {"models": {"name": "m", "source": "a"}}}, "the model that training starts from"),
        ({"evaluate": {"models": ["org/a"]}}, "a model needs a name"),
        ({"evaluate": {"models": [{"name": "m"}]}}, "either a `source` or an `endpoint`"),
        ({"evaluate": {"models": [{"name": "m", "source": "http://a/v1"}]}}, "a server is given as `endpoint"),
        ({"evaluate": {"models": [{"name": "m", "source": "models:/a/1", "form": "plain"}]}}, "as it was trained"),
        ({"model": "a", "evaluate": {"models": [{"name": "Base", "source": "b"}]}}, "would be called 'base'"),
        ({"model": "a", "evaluate": {"benchmarks": []}}, "empty only beside `conversations`"),
        ({"model": "a", "evaluate": {"conversations": None}}, "conversations: it needs a `user`"),
        ({"model": "a", "evaluate": {"conversations": {"user": "b", "judges": "j"}}}, "`judges` has no 'j'"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_its_place(lab, study, message):
    with pytest.raises(UserError, match=rf"s\.yaml:\d+: .*{message}"):
        load_plan(lab.write("s.yaml", {"seeds": 0} | study))


def test_check_lists_a_missing_key_too_few_gpus_and_a_reply_past_the_window(lab, tiny_model, capsys, monkeypatch):
    monkeypatch.chdir(lab.root)
    monkeypatch.delenv("SOME_KEY", raising=False)
    models = [{"name": "far", "endpoint": ENDPOINT | {"key_variable": "SOME_KEY"}}]
    lab.write(
        "s.yaml", {"model": str(tiny_model), "min_gpus": 999, "evaluate": {"models": models, "max_new_tokens": 4096}}
    )
    check_study("s", as_json=True)
    key, gpus, window = json.loads(capsys.readouterr().out)["missing"]
    assert "SOME_KEY" in key and "needs 999 GPUs" in gpus
    assert "evaluate.max_new_tokens: 4096 leaves no room for a prompt" in window


def test_check_lists_what_qlora_lacks(lab, tiny_model, capsys, monkeypatch):
    monkeypatch.chdir(lab.root)
    monkeypatch.setattr("rpa_assets.plan.preflight.find_spec", lambda _: None)
    lab.write("s.yaml", {"model": str(tiny_model), "sft": {"tuning": "qlora"}})
    check_study("s", as_json=True)
    gpu, extra = json.loads(capsys.readouterr().out)["missing"]
    assert "needs a GPU" in gpu and "the extra `qlora`" in extra
