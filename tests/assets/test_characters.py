"""From cards with no dialogue to a model trained on each character's rubric, in this process."""

import json
import shutil

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from rpa_assets.engine.stage import CheckFailed
from rpa_assets.plan.plan import load_plan
from rpa_core.data.reading import read_prompts
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rows import read_rows
from rpa_core.types.words import tokenize
from rpa_lab.cli import build_app
from tests.core.judges.labelled import save_tiny_encoder
from tests.server import rating, serve

TRADES = {"Ann": "oven flour dough crust", "Bo": "anchor mast tide harbour"}
POLICY, EVAL = "policy/s/moa", {f"eval/s/{model}/heldout" for model in ("base", "moa")}
RUBRICS = "rubrics/s/character"


def seats(call):
    """Every seat that a server can take. It tells them apart by their system prompts."""
    system, last = call.messages[0]["content"], call.messages[-1]["content"]
    mark = f"w{stable_seed(call.text) % 10**6} x{stable_seed(last) % 10**6}"
    if "one chat message" in system:
        return f"{last.partition(',')[0] if 'open question' in last else last} {mark}, you and me?"
    if "Write the rubric" in system:
        return "3 is: It is warm.\n1 under: 30 words" if "Now write" in last else "ask: How long is a reply?"
    if "private notes" in call.text:
        return "Short, please."
    if "helpful assistant" in system:
        return "Here are some tips."
    trade = next(words for name, words in TRADES.items() if f"You are {name}." in system)
    return f"No, my {trade} {mark} y{mark[1:4]}."


def bag_of_letters(folder, texts):
    """Stands in for the embedder. Unlike words, letters tell a random model's replies apart."""
    vectors = np.full((len(texts), 64), 1e-3)
    for row, text in zip(vectors, texts, strict=True):
        np.add.at(row, [stable_seed(piece) % 64 for piece in [*tokenize(text), *text[:4]]], 1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture
def server():
    with serve(seats) as running:
        yield running


@pytest.fixture
def study(lab, server, tiny_model, monkeypatch):
    monkeypatch.setattr("rpa_core.models.embedder.embed", bag_of_letters)
    monkeypatch.setenv("RPA_HOME", str(lab.workspace.root))
    for name, trade in TRADES.items():
        facts = " ".join(f"{name} loves the {word} of {word}ton, since {word}day." for word in trade.split())
        card = {"name": name, "description": facts, "first_mes": f"Mind my {trade}.", "creator_notes": "SECRET"}
        lab.write(f"cards/{name}.json", json.dumps(card))
    rl = {"steps": 1, "groups_per_step": 2, "group_size": 3, "max_new_tokens": 8, "validation_items": 0}
    return {
        "model": str(tiny_model),
        "data": {"source": "cards", "split_by": "dialogue"},
        "prompt": {"form": "plain"},
        "characters": {"teacher": {"endpoint": server.settings()}, "dialogues": 3, "structured": False},
        "rewards": {"built_in": 0, "character": {"weight": 1, "embedder": str(save_tiny_encoder(lab.root / "e"))}},
        "rl": {"methods": "moa", "learning_rate": 0.01, **rl},
        "evaluate": {"max_new_tokens": 8},
    }


def build(lab, study):
    """As a run does, it leaves the drafts where their author can edit them."""
    built, folders = lab.build(study)
    stages, run = lab.resolve(lab.studies / "s.yaml")
    stages["drafts/s/character"].present(run)
    return built, folders


def edit(lab, name, change):
    path = lab.studies / "rubrics" / "s" / f"{name}.yaml"
    rubric = yaml.safe_load(text := path.read_text())
    change(rubric)
    path.write_text(text.partition("\n")[0] + "\n" + yaml.safe_dump(rubric))


def evaluating_only(study, server):
    return {key: value for key, value in study.items() if key not in ("model", "rl")} | {
        "evaluate": {"models": {"name": "m", "endpoint": server.settings()}}
    }


def test_cards_become_a_model_trained_on_their_rubrics_and_an_edit_builds_only_what_it_must(lab, study, server):
    _, folders = build(lab, study)
    assert not any("SECRET" in call.text for call in server.calls)
    train, heldout = (read_prompts(folders["split/s"] / f"{split}.jsonl") for split in ("train", "heldout"))
    assert all(prompt.model_written and prompt.item.startswith("model-written/") for prompt in train + heldout)
    assert {(prompt.character, *prompt.focus) for prompt in heldout} >= {
        (name, focus) for name in TRADES for focus in ("Knowledge",)
    }
    gold = [{p.attribute for p in split if p.focus} for split in (train, heldout)]
    assert gold[0].isdisjoint(gold[1])

    facts = json.loads((folders[RUBRICS] / "manifest.json").read_bytes())["facts"]
    assert facts["prefers_own_to_assistant"] == 1 and facts["heldout_written_own_to_other"] > 0.9
    steps = {row["metric"] for row in read_rows(folders[POLICY] / "training_steps.jsonl")}
    assert {f"weight/rubric/{name}" for name in ("voice", "own_words", "knowledge", "wanted", "length")} <= steps
    metrics = {row["metric"] for row in read_rows(folders["eval/s/moa/heldout"] / "item_scores.jsonl")}
    assert {"reward", "unseen_chrF", "words", "repetition"} <= metrics

    assert build(lab, study)[0] == set()
    edit(lab, "ann", lambda rubric: rubric.update(description="Mine."))
    assert build(lab, study)[0] == set()
    brief = {"name": "held out", "criteria": [{"name": "brief", "check": {"max_words": 2}}]}
    edit(lab, "ann", lambda rubric: rubric["stages"].append(brief))
    built, folders = build(lab, study)
    assert built == {RUBRICS, *EVAL}
    rows = read_rows(folders["eval/s/moa/heldout"] / "item_scores.jsonl")
    assert {row["character"] for row in rows if "brief" in row["metric"]} == {"Ann"}
    edit(lab, "ann", lambda rubric: rubric["stages"][0]["criteria"][0].update(weight=9))
    built, folders = build(lab, study)
    assert built == {RUBRICS, POLICY, "replies/s/moa/heldout", *EVAL}
    assert not any("brief" in row["metric"] for row in read_rows(folders[POLICY] / "training_steps.jsonl"))
    assert "weight: 9" in (lab.studies / "rubrics/s/ann.yaml").read_text()

    shutil.rmtree(folders["data/s/written"])
    assert POLICY in build(lab, study)[0]


def test_a_rubric_that_prefers_another_character_is_refused_and_a_constant_criterion_is_named(lab, study, server):
    study = evaluating_only(study, server)
    own = {"name": "words", "classifier": "own_words", "examples": ["oven"]}
    lab.write("rubrics/s/ann.yaml", {"criteria": [own, {"name": "short", "check": {"max_words": 999}}]})
    lab.write("rubrics/s/nobody.yaml", {"criteria": [own]})
    warnings = json.loads((build(lab, study)[1][RUBRICS] / "manifest.json").read_bytes())["warnings"]
    assert "Ann (short)" in warnings[0] and "nobody.yaml" in warnings[-1]
    lab.write("rubrics/s/ann.yaml", {"criteria": [own | {"examples": ["anchor"]}]})
    with pytest.raises(CheckFailed, match=r"ann.yaml: it prefers the character's own line to another .* in 0 of"):
        build(lab, study)


def test_a_held_out_line_or_character_is_never_trained_on_and_a_nameless_chat_is_no_character(lab, study, server):
    study = evaluating_only(study, server)
    study["characters"]["min_preferred"] = 0
    lines = [f"My oven is {heat}." for heat in ("hot", "warm", "cold")]
    examples = "".join(f"<START>\nUser: Day {day}?\nAnn: {line}\n" for day, line in enumerate(lines))
    lab.write("cards/Ann.json", json.dumps({"name": "Ann", "description": "Ann bakes.", "mes_example": examples}))
    lab.write("cards/Bo.json", json.dumps({"name": "Bo", "description": "Bo sails.", "split": "heldout"}))
    chat = [{"role": role, "content": "Arr."} for role in ("system", "user", "assistant")]
    lab.write("cards/log.json", json.dumps({"messages": chat}))
    voice = {"name": "voice", "classifier": "likeness", "examples": lines}
    lab.write("rubrics/s/ann.yaml", {"criteria": [voice]})
    folders = build(lab, study)[1]
    train, heldout = (read_prompts(folders["split/s"] / f"{split}.jsonl") for split in ("train", "heldout"))
    assert {prompt.character for prompt in train if prompt.model_written} == {"Ann"}
    assert "Bo" in {prompt.character for prompt in heldout}
    (held,) = {prompt.reference for prompt in heldout} & set(lines)
    rubrics = {row["character"]: row["rubric"] for row in read_rows(folders[RUBRICS] / "character_rubrics.jsonl")}
    assert rubrics.keys() == TRADES.keys()
    assert rubrics["Ann"]["stages"][0]["criteria"][0]["examples"] == [line for line in lines if line != held]
    *_, moved, cardless = json.loads((folders[RUBRICS] / "manifest.json").read_bytes())["warnings"]
    assert moved.endswith(": ann.yaml.") and cardless.endswith(": log.json:0.")
    lab.write("rubrics/s/ann.yaml", {"criteria": [voice | {"examples": [held]}]})
    with pytest.raises(UserError, match=r"ann.yaml: every example .* is a held-out line"):
        build(lab, study)
    stages = [{"name": name, "criteria": [voice | {"name": name}]} for name in ("style", "held out")]
    lab.write("rubrics/s/ann.yaml", {"stages": stages})
    with pytest.raises(UserError, match="is the same as 'style', which is trained on"):
        build(lab, study)


def test_a_judge_that_training_never_saw_is_told_the_gold_and_a_rewards_judge_is_refused(lab, study, server):
    study = evaluating_only(study, server)
    with serve(rating(3)) as judge:
        study["judges"] = {"big": judge.settings(kind="endpoint")}
        study["evaluate"]["benchmarks"] = [{"name": "heldout", "judges": "big"}]
        rows = list(read_rows(build(lab, study)[1]["verdicts/s/m/heldout/big"] / "item_scores.jsonl"))
        assert {(row["metric"], row["score"]) for row in rows} == {("unseen_rating", 0.75)}
        assert any("agree with this fact? Ann loves" in call.text for call in judge.calls)
    study["rewards"]["character"]["judge"] = "big"
    with pytest.raises(UserError, match="'big' gives a reward"):
        load_plan(lab.write("s.yaml", study))


def test_the_authors_answers_reach_the_manager_and_its_rubric_becomes_theirs(lab, study, server):
    lab.write("s.yaml", study)
    result = CliRunner().invoke(build_app(), ["interview", "s", "ann"], input="Two words at most.\n")
    assert result.exit_code == 0, result.exception
    assert "Two words at most." in server.calls[-1].text
    assert "It is warm." in (lab.studies / "rubrics/s/ann.yaml").read_text()
    assert "--overwrite" in str(CliRunner().invoke(build_app(), ["interview", "s", "ann"]).exception)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"characters": None}, "teacher"),
        ({"characters": {"teacher": "a/b", "dialogues": 2}}, "at least 3"),
        ({"characters": {"teacher": "a/b", "dialogues": 0}}, "would do nothing"),
        ({"rewards": {"character": 1}}, "need a manager"),
        ({"rewards": {"character": {"weight": 1, "stream": "style"}}}, "no `stream`"),
        ({"characters": {"teacher": "a/b"}, "data": {"source": "characterbench"}}, "its own characters"),
    ],
)
def test_settings_that_cannot_work_are_refused_when_the_study_loads(lab, changes, cause):
    with pytest.raises(UserError, match=cause):
        load_plan(lab.write("s.yaml", {"model": "a/b", "sft": {}} | changes))
