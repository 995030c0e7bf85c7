import json
import logging
import shutil
import socket
from types import SimpleNamespace

import pytest

from rpa_assets.engine.journal import JournalEntry, StageProgress, new_entries
from rpa_core.types.errors import UserError
from rpa_lab.cli.check import check_study
from tests.assets.lab import character, refusal, small_study


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seedz: 1", "s.yaml:2: seedz: unknown key"),
        ("seeds: many", "s.yaml:2: seeds"),
        ("rl: {methods: [{method: grpo, name: latest}]}", "MLflow reserves the name 'latest'"),
        ("data: {source: nowhere}", "s.yaml:2: data.source: there is no file or folder"),
        ("data: {source: characterbench}", "holds no characterbench file"),
        ("rewards: {mine: {weight: 1, function: 'mine:cheksum'}}", "s.yaml:2: rewards.mine.function"),
        ("rl: {methods: [crpo]}", "HF_HUB_OFFLINE forbids a download"),
    ],
)
def test_bad_input_is_refused_before_any_stage(lab, tiny_model, line, message):
    lab.write("s.yaml", f"model: {tiny_model}\n{line}\n")
    assert message in refusal(lab.rpa("run", "s"))
    assert lab.stage_kinds() == set()


def test_a_cut_off_data_file_stops_the_run_before_any_training(lab, tiny_model):
    file = lab.root / "data/socialbench/data/emotional_perception.json"
    file.parent.mkdir(parents=True)
    file.write_text('[{"dialogue": [{"from": "A", "val')
    lab.write("s.yaml", small_study(tiny_model) | {"evaluate": {"benchmarks": ["socialbench"]}})
    assert str(file) in refusal(lab.rpa("run", "s"))
    assert lab.stage_kinds() <= {"data"}


@pytest.mark.parametrize(
    ("name", "keep", "message"),
    [
        ("model.safetensors", None, "has no weights"),
        ("model.safetensors", 50_000, "cut off or damaged"),
        ("model.safetensors", 3, "cut off or damaged"),
        ("config.json", None, "no config.json"),
        ("config.json", 20, "cut off or damaged"),
        ("tokenizer.json", None, "no tokenizer files"),
        ("chat_template.jinja", None, "no chat template"),
    ],
)
def test_an_unusable_model_folder_is_named(lab, tiny_model, name, keep, message):
    file = shutil.copytree(tiny_model, lab.studies / "model") / name
    file.write_bytes(file.read_bytes()[:keep]) if keep else file.unlink()
    with pytest.raises(UserError, match=rf"s\.yaml:1: model: .*{message}"):
        lab.resolve(lab.write("s.yaml", {"model": "model"}))


def test_an_unknown_study_gets_a_suggestion(lab):
    lab.write("mine.yaml", {"model": "org/a"})
    assert "Did you mean 'mine'?" in refusal(lab.rpa("check", "mien"))


def test_check_lists_what_is_missing_exits_0_and_writes_nothing(lab):
    lab.write("mine.py", "print('noise')\ndef checksum(prompt, output): return 0")
    lab.write("s.yaml", small_study("org/a") | {"evaluate": {"benchmarks": ["socialbench"]}})
    result = lab.rpa("check", "s", "--json")
    checked = json.loads(result.stdout)
    assert result.returncode == 0
    assert {"name": "policy/s/crpo", "kind": "policy", "method": "crpo", "state": "to run"} in checked["stages"]
    assert ["socialbench" in checked["missing"][0], "'org/a'" in checked["missing"][1]] == [True, True]
    assert not lab.workspace.root.exists()


def test_a_validation_character_may_not_be_held_out_too(lab):
    profile = "A lamplighter in a river town, who whistles on his rounds, and counts each moth that he meets."
    lab.write_cast(Bo=profile, Cy=profile)
    lab.write("s.yaml", {"model": "org/a", "data": {"source": "cast"}, "sft": {}})
    missing = json.loads(lab.rpa("check", "s", "--json").stdout)["missing"]
    assert "Cy:0 (Cy) has the same profile as the validation item Bo:0" in missing[-1]


def test_check_marks_the_trained_tokens(lab, tiny_model, capsys, monkeypatch):
    monkeypatch.chdir(lab.root)
    lab.write_cast()
    lab.write("s.yaml", small_study(tiny_model) | {"data": {"source": "cast"}})
    check_study("s", as_json=False)
    prompt, trained = capsys.readouterr().out.rsplit("⟦", 1)
    assert prompt.endswith("Hello, Ann.<|im_end|>\n<|im_start|>assistant\n")
    assert trained.endswith("\\boxed{Ann here.}<|im_end|>⟧\n")


def test_inspect_names_a_bad_record_and_reads_the_rest(lab):
    ann = character("Ann", "train")
    ann["dialogues"].append({"turns": []})
    result = lab.rpa("inspect", "characters", lab.write("ann.yaml", ann), "--items", "--json")
    read = json.loads(result.stdout)
    assert (result.returncode, read["read"], read["repaired"]) == (0, 1, 0)
    assert ["dialogues" in record["where"] and bool(record["reason"]) for record in read["rejected"]] == [True]
    assert [(item["id"], item["messages"][-1]) for item in read["items"]] == [
        ("ann:0", {"role": "user", "content": "Hello, Ann."})
    ]


def test_inspect_fails_when_it_reads_nothing(lab):
    file = lab.write("ann.yaml", character("Ann", "train") | {"dialogues": [{"turns": []}]})
    assert "no record could be read" in refusal(lab.rpa("inspect", "characters", file))
    assert "Did you mean 'socialbench'?" in refusal(lab.rpa("inspect", "socialbnch", file))


def test_sql_gives_strict_json_and_a_short_error(lab):
    query = "SELECT 1.5 AS a, 'nan'::DOUBLE AS b, DATE '2024-01-02' AS c, [1] AS d, count(*) AS e FROM leaderboard"
    assert lab.sql(query) == [{"a": 1.5, "b": None, "c": "2024-01-02", "d": [1], "e": 0}]
    assert "leaderbord" in refusal(lab.rpa("sql", "FROM leaderbord"))


def test_sql_prints_a_models_text_as_text(lab):
    assert "[red]a\ufffd[2J" in lab.rpa("sql", "SELECT '[red]a' || chr(27) || '[2J' AS reply").stdout


def test_ui_names_a_port_that_is_taken(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = refusal(lab.rpa("ui", "--dagster-port", taken.getsockname()[1]))
    assert "Choose another with --dagster-port" in message


def test_the_time_left_counts_only_the_work_since_a_resume(tmp_path, monkeypatch):
    clock = iter([100.0, 130.0])
    monkeypatch.setattr("rpa_assets.engine.journal.time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setenv("RPA_JOURNAL", str(tmp_path / "journal"))
    progress = StageProgress("policy", logging.getLogger(__name__))
    progress(50, 60)
    progress(52, 60, "reward 0.5")
    with (tmp_path / "journal").open("rb") as file:
        assert list(new_entries(file))[1] == JournalEntry("policy", "progress", "52/60, 02:00 left, reward 0.5", 52, 60)
