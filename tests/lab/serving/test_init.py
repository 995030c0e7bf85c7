import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from rpa_assets.plan.catalog import find_plan
from rpa_core.types.errors import UserError
from tests.core.data.cast_folder import jsonl, openai, write
from tests.lab.serving.commands import as_json, rpa
from tests.lab.serving.crew import write_card, write_chats


@pytest.fixture(autouse=True)
def gpu(tmp_path, monkeypatch):
    """An empty folder on a machine with no GPU, until this is called with one's megabytes."""
    script = tmp_path / "bin" / "nvidia-smi"
    script.parent.mkdir()
    script.write_text("#!/bin/sh\nexit 9\n")
    script.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
    for variable in ("RPA_STUDIES", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)
    return lambda size: script.write_text(f'#!/bin/sh\ncase "$1" in *memory*) echo {size};; *) echo 0;; esac\n')


def init(folder, *more):
    told = as_json("init", folder, *more)
    plan = find_plan(told["file"])
    return told, plan.study, [grid_model.name for grid_model in plan.grid_models]


def test_the_examples_give_a_study_that_runs_by_its_name(tmp_path):
    output = rpa("init", "crew", "--examples").stdout
    plan = find_plan("crew")
    assert "cards: 3" in output and "for a CPU" in output and output.endswith("Next: rpa run crew\n")
    assert (plan.file.parent / plan.study.data.source).resolve() == tmp_path / "crew"
    assert [grid_model.name for grid_model in plan.grid_models] == ["base", "sft", "moa"]
    assert plan.study.prompt.form == "plain" and plan.study.characters.dialogues >= 3


def test_chats_whose_system_messages_name_one_character_give_a_study():
    told, study, _ = init(Path(__file__).parents[2] / "core/data/cases/play-the-role")
    assert (told["replies"], study.data.split_by) == (3, "dialogue")


def test_characters_of_one_chat_each_are_held_out_whole(tmp_path):
    chats = (openai(("system", f"Be a {job}."), ("user", "Hi"), ("assistant", job)) for job in ("cook", "spy", "nun"))
    assert init(write(tmp_path / "jobs", {"a.jsonl": jsonl(*chats)}))[1].data.split_by == "character"


def test_a_file_s_columns_go_into_the_study(tmp_path):
    write(tmp_path, {"quiz.csv": "who,task,#input,no\n" + "".join(f"Bo,Sum.,{n} 1,{n + 1}\n" for n in range(3))})
    _, study, _ = init("quiz.csv", "--columns", "character=who, prompt=task, prompt=#input, reply=no")
    expected = {"character": ("who",), "prompt": ("task", "#input"), "reply": ("no",)}
    assert (study.name, study.data.columns.given) == ("quiz", expected)
    with pytest.raises(UserError, match=r"--columns: there is no field 'promt'\. Did you mean 'prompt'"):
        init("quiz.csv", "--columns", "promt=task")


def test_the_study_points_an_editor_to_a_schema_that_it_fits(tmp_path):
    rpa("init", "crew", "--examples")
    text = (tmp_path / "studies" / "crew.yaml").read_text()
    named = re.search(r"^# yaml-language-server: \$schema=(.+)", text, re.MULTILINE)[1]
    schema = json.loads((tmp_path / "studies" / named).read_text())
    assert schema == json.loads(rpa("schema", "study").stdout) != json.loads(rpa("schema", "rubric").stdout)
    jsonschema.validate(yaml.safe_load(text), schema)


@pytest.mark.parametrize(("megabytes", "model"), [(8192, "360M"), ("'[N/A]'", "360M"), (81559, "1.5B")])
def test_a_gpu_gets_a_model_by_its_memory(gpu, megabytes, model):
    gpu(megabytes)
    _, study, _ = init("crew", "--examples")
    assert model in study.model[0].source and study.rl.steps == 100


def test_plenty_of_chats_need_no_written_dialogues_and_their_swipes_bring_dpo(tmp_path):
    write_card(tmp_path / "crew", "Ann")
    write_chats(tmp_path / "crew", "Ann", 40, exchanges=5, swipes=True)
    told, study, models = init("crew")
    assert [told[key] for key in ("cards", "chats", "replies", "pairs")] == [1, 40, 200, 200]
    assert models == ["base", "sft", "dpo", "moa"] and study.rl.start == "dpo" and study.characters is None


def test_chats_without_a_card_get_sft_alone_and_hear_how_little_they_measure(tmp_path):
    write_chats(tmp_path / "crew", "Ann", 4, swipes=True)
    told, study, models = init("crew")
    assert models == ["base", "sft"] and study.characters is None
    assert all(words in " ".join(told["warnings"]) for words in ("Too little is held out", "DPO is left out"))


def test_one_chinese_card_gets_a_model_that_reads_it_and_enough_to_hold_out(tmp_path):
    write_card(
        tmp_path / "角色", "小安", description="小安是一位面包师，每天清晨起来烤面包。", first_mes="你好，欢迎光临。"
    )
    told, study, _ = init("角色")
    assert (told["study"], study.data.language) == ("characters", "zh") and "Qwen" in study.model[0].source
    assert study.characters.dialogues == 16 and study.evaluate.benchmarks[0].name == "probes"


def test_too_little_data_writes_no_study(tmp_path):
    write_chats(tmp_path / "crew", "Ann", 2)
    with pytest.raises(UserError, match="too little to train on"):
        rpa("init", "crew")
    assert not (tmp_path / "studies").exists()


def test_a_broken_file_is_named_and_a_name_stays_text(tmp_path):
    write_card(tmp_path / "crew", "[red]Ann\x1b[2J")
    (tmp_path / "crew" / "broken.json").write_text("{")
    output = rpa("init", "crew").stdout
    assert "Could not read crew/broken.json" in output and "[red]Ann" in output and "\x1b" not in output


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ('a: "b" #c\nrl: \\{d}\x85', "a_b_c_rl_d"),
        ("studies/starter", "starter"),
        ("2 cards", "my_2_cards"),
        ("demo", "my_demo"),
        ("latest", "my_latest"),
    ],
)
def test_any_folder_name_gives_a_study_that_finds_the_folder(tmp_path, folder, name):
    told, study, _ = init(folder, "--examples")
    assert told["study"] == study.name == name and study.data.source != "starter"
    assert (tmp_path / "studies" / study.data.source).resolve() == tmp_path / folder


def test_nothing_is_overwritten(tmp_path):
    rpa("init", "crew", "--examples")
    (tmp_path / "studies/crew.yaml").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        rpa("init", "crew")
    with pytest.raises(UserError, match="needs a new or empty folder"):
        rpa("init", "crew", "--examples", "--name", "other")
    assert (tmp_path / "studies/crew.yaml").read_text() == "mine"
    assert init("crew", "--name", "other")[0]["cards"] == 3


def test_like_refusals_are_one_line(tmp_path):
    write_card(tmp_path / "crew", "Ann")
    row = {"messages": [{"role": "tool", "content": "Hi"}]}
    (tmp_path / "crew" / "rows.jsonl").write_text(f"{json.dumps(row)}\n" * 500)
    output = " ".join(rpa("init", "crew").stdout.split())
    assert output.count("unknown role") == 1 and "and 497 more (500 in all)" in output
