"""A folder of cards and chats as a study's data, and under `rpa inspect`."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from rpa_assets.engine.building import build_stage
from rpa_assets.engine.sources.data import EXAMPLE_CARDS
from rpa_assets.engine.stage import Resolution
from rpa_assets.results.store import query, record_study
from rpa_assets.stages.data.split import plan_split
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.rewards import RewardSettings, resolve_rewards
from rpa_core.evaluation.metrics.rewards import score_rewards
from rpa_core.evaluation.scoring import reply_row
from rpa_core.inference.chat import Completion
from rpa_core.rewards.vector import RewardVector
from rpa_core.study.study import load_study
from rpa_core.types.errors import UserError
from rpa_lab.cli.inspect import inspect_data
from tests.assets.results.built import evaluated
from tests.core.data.cast_folder import card, jsonl, openai, write

OAK = "name: Oak\nprofile: Old.\ndialogues: [{turns: [{user: Hi}], reply: Hm.}]\n"


def planned(folder, data="split_by: dialogue"):
    file, workspace = folder / "study.yaml", Workspace(folder / ".rpa")
    file.write_text(f"model: unused\ndata: {{source: ., {data}}}\nsft:\n")
    split = plan_split(file, load_study(file), trains=True)
    return split, Resolution(workspace, {split.data.source: split.data.source.resolve(workspace, download=False)})


def built(stage, run):
    build_stage(stage, run, lambda *_: None)
    return run.folder(stage).manifest()


def test_a_study_trains_on_all_the_shipped_cards_and_says_how_little_they_hold(tmp_path):
    write(shutil.copytree(EXAMPLE_CARDS, tmp_path / "cards"), {"broken.png": "words"})
    split, run = planned(tmp_path, "split_by: dialogue, heldout: 0.3")
    assert built(split.data, run).warnings[0].startswith("1 rejected, 3 read")
    assert built(split, run).warnings[0].startswith("Too little is held out")
    names = [one.name for one in split.data.cards(run)]
    assert names == ["Dex Okafor", "Maud Tarrow", "Quill"]
    for part, count in {"train": 7, "validation": 1, "heldout": 4}.items():
        assert Counter(item.character for item in split.read(run, part)) == dict.fromkeys(names, count)
    trained = repr(split.read(run, "train"))
    assert [item for item in split.read(run, "heldout") if item.reference[:25] in trained] == []


def test_the_fingerprint_follows_chats_in_subfolders_and_not_the_study_beside_them(tmp_path):
    def fingerprint(data="seed: 0"):
        split, run = planned(tmp_path, data)
        return run.fingerprint(split.data)

    write(tmp_path, {"mira.json": card()})
    first = fingerprint()
    assert fingerprint("seed: 1") == first
    write(tmp_path, {"chats/a.json": openai(("user", "Hi"))})
    assert fingerprint() != first


def test_a_split_by_character_keeps_the_settings_of_its_fingerprint(tmp_path):
    split, _ = planned(write(tmp_path, {"oak.yaml": OAK}), "seed: 0")
    assert split.training().settings.keys() == {"language", "dimensions", "validation", "heldout", "seed"}


def test_cards_with_no_dialogue_are_read_and_the_split_says_what_to_add(tmp_path):
    split, run = planned(write(tmp_path, {"mira.json": card()}))
    assert built(split.data, run).facts["characters"] == 1
    with pytest.raises(UserError, match=r"study\.yaml:2: data: the cards have no example dialogue"):
        built(split, run)


def test_among_files_of_dialogues_alone_a_broken_one_stops_the_run(tmp_path):
    split, run = planned(write(tmp_path, {"oak.yaml": OAK, "elm.yaml": OAK + "split: tran"}))
    with pytest.raises(UserError, match=r"elm\.yaml:4: split"):
        built(split.data, run)


def test_inspect_shows_each_kind_as_the_model_will_see_it(tmp_path, capsys):
    def inspect(kind):
        inspect_data(kind, tmp_path, items=True, as_json=True)
        found = json.loads(capsys.readouterr().out)
        return found["read"], [Path(record["where"]).name for record in found["rejected"]], found["items"][0]

    chats = jsonl(openai(("user", "Hi, {{char}}"), character="Mira"), openai(("wizard", "Zap")), openai(("user", "Yo")))
    write(tmp_path, {"m.json": card(first_mes="I am <BOT>."), "c.jsonl": chats, "x.png": "words", "y.json": "{"})
    system = "You are Mira. Stay in character.\nKeeps bees."
    *counts, item = inspect("cards")
    assert counts == [1, ["x.png", "y.json:1"]]
    assert (item["name"], item["system_prompt"], item["greeting"]) == ("Mira", system, "I am Mira.")
    *counts, item = inspect("chats")
    assert counts == [2, ["c.jsonl:2", "y.json:1"]]
    assert item["messages"] == [{"role": "system", "content": system}, {"role": "user", "content": "Hi, Mira"}]
    inspect_data("chats", tmp_path, items=True, as_json=False)
    assert "user: Hi, Mira\n(the card of Mira;" in capsys.readouterr().out
    with pytest.raises(UserError, match="try `rpa inspect cards`"):
        inspect_data("chats", tmp_path / "m.json", items=False, as_json=False)


def test_a_refusal_of_the_wrong_kind_is_listed_as_rejected(tmp_path, capsys):
    with pytest.raises(UserError):
        inspect_data("cards", write(tmp_path, {"a.json": openai(("user", "Hi"))}), items=False, as_json=True)
    (rejected,) = json.loads(capsys.readouterr().out)["rejected"]
    assert rejected["reason"] == "it holds chats, and no cards: try `rpa inspect chats`"


def test_other_columns_reach_a_reward_and_the_results(tmp_path):
    table = "who,ask,gold\n" + "".join(f"{name},Sum?,{number}\n" for number, name in enumerate(("Al", "Bo", "Cy")))
    reward = "def hit(prompt, output): return output.reply == prompt.extra['gold']"
    split, run = planned(write(tmp_path, {"a.csv": table, "mine.py": reward}), "columns: {character: who, prompt: ask}")
    assert built(split.data, run).settings["columns"] == {"character": ["who"], "prompt": ["ask"]}
    built(split, run)
    prompts = [item for part in ("train", "validation", "heldout") for item in split.read(run, part)]
    replies = [reply_row(prompt, Completion("1")) for prompt in prompts]
    rewards = RewardVector(resolve_rewards({"hit": RewardSettings(weight=1, function="mine:hit")}), tmp_path)
    record_study(run.workspace, "s", [evaluated(run.workspace, "f", score_rewards(prompts, replies, rewards))])
    rows = query(run.workspace, "SELECT extra ->> 'gold' AS gold, score FROM item_scores WHERE metric = 'hit'")
    assert {row["gold"]: row["score"] for row in rows} == {"0": 0, "1": 1, "2": 0}
    assert sorted(reply.extra["gold"] for reply in replies) == ["0", "1", "2"]


def test_another_mapping_is_other_data_and_a_shipped_source_takes_none(tmp_path):
    def trained_on(reply):
        split, run = planned(tmp_path, f"columns: {{prompt: ask, reply: {reply}}}")
        return run.fingerprint(split.data), run.fingerprint(split.training())

    write(tmp_path, {"a.csv": "ask,short,long\n" + "".join(f"Why {n}?,No {n}.,Never {n}.\n" for n in range(9))})
    assert set(trained_on("short")).isdisjoint(trained_on("long"))
    (tmp_path / "study.yaml").write_text("model: unused\ndata: {columns: {prompt: ask}}")
    with pytest.raises(UserError, match="columns applies only to your own files"):
        load_study(tmp_path / "study.yaml")


@pytest.mark.parametrize(("size", "items"), [("--turns", 118), ("--rows", 200)])
def test_the_ingestion_benchmark_reads_all_that_it_writes(size, items):
    script = Path(__file__).parents[2] / "benchmarks/ingestion.py"
    command = [sys.executable, script, "--cards", "6", size, "200", "--scales", "1"]
    # Three examples a card, and a reply in every other turn.
    assert f"{items} items, 0 rejected" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
