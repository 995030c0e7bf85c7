import gc
import json
import pickle
import re
from collections import Counter

import pyarrow
import pytest
import yaml
from dagster import Definitions
from pyarrow.parquet import write_table

from rpa_assets.assets.factory import RESOURCES, build_assets
from rpa_assets.engine.stage import CheckFailed, Resolution
from rpa_assets.plan.plan import load_plan
from rpa_assets.plan.preflight import preflight_problems
from rpa_assets.results.store import StudyStage, query, record_study
from rpa_assets.storage.study_files import SHIPPED
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.rubrics.files import load_rubric
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.assets.test_paper_studies import assert_fits_its_hardware
from tests.server import Answer, rating, serve
from tests.tiny import tiny_tokenizer

SECRET = "zebra"
PROMPTS = {"t1": "Write a memo.", "t2": "Write a letter.", "h1": "Plan a trip.", "h2": "Plan a long party."}


def gold(task):
    def stage(name, points):
        rule = {"name": f"{SECRET} {name}", "description": f"A {SECRET} is in it.", "weight": points}
        judged = rule | {"type": "llm_judge", "judge_prompt": f"Is there a {SECRET} in the {name}?"}
        return {"name": name, "description": f"All about the {SECRET}.", "max_points": points, "rules": [judged]}

    stages = [stage("form", 2), stage("facts", 5), stage("polish", 3)]
    return json.dumps({"task_id": task, "rubric": {"max_total_score": 10, "stages": stages}}) + "\n"


def write_data(root, prompts=PROMPTS, references=None):
    (root / "gdpval/data").mkdir(parents=True)
    (root / "arcane/staged_v2").mkdir(parents=True)
    rows = [
        {"task_id": task, "occupation": "Clerk", "prompt": text, "reference_files": (references or {}).get(task, [])}
        for task, text in prompts.items()
    ]
    write_table(pyarrow.Table.from_pylist(rows), root / "gdpval/data/train-00000-of-00001.parquet")
    for split, letter in (("train", "t"), ("eval", "h")):
        lines = (gold(task) for task in prompts if task[0] == letter)
        (root / f"arcane/staged_v2/{split}_rubrics.jsonl").write_text("".join(lines))


class Models:
    """Every seat but the trained manager's. The worker delivers a mark from 0 to 4, which the judge reads off."""

    def __init__(self):
        self.down = lambda call: False

    def __call__(self, call):
        if self.down(call):
            return Answer("Down.", status=500)
        match call.body["model"]:
            case "worker":
                mark = 4 if SECRET in call.text else (call.body["seed"] + sum(call.text.encode())) % 4
                return f"write memo.md\nMARK{mark}"
            case "judge":
                full_marks = re.search(r"Full marks are (\d)|$", call.text)[1] or 4
                return rating(int(call.text.partition("MARK")[2][0]) / 4 * int(full_marks))
            case "manager":
                return "gate 3 file: md" if "trip" in call.text else "I would rather not."
        return "Keep it short." if "private notes" in call.text else "ask: Who reads it?"


@pytest.fixture
def models(lab):
    answers = Models()
    with serve(answers) as answers.server:
        yield answers


def study(server, **changes):
    arcane = {
        "tasks": {"validation": 0, "code_rules": False},
        "manager": {"questions": 1, "asking_turns": 1, "min_criteria": 1, "max_criteria": 2, "line_tokens": 24},
        "stakeholder": {"endpoint": server.settings(model="stakeholder")},
        "worker": {"endpoint": server.settings(model="worker"), "turns": 1, "tools": "write"},
        "judge": "fake",
        "candidates": 2,
    }
    return {"judges": {"fake": server.settings(kind="endpoint", model="judge", reasks=0)}, "arcane": arcane | changes}


def calls(server):
    counted = Counter(call.body["model"] for call in server.calls)
    server.calls.clear()
    return counted


def scores(folder):
    rows = read_rows(folder / "item_scores.jsonl")
    return {(row["item"], row["metric"]): (row["score"], row["status"]) for row in rows}


def test_the_whole_chain_and_then_more_candidates(lab, models, tiny_model, monkeypatch):
    write_data(lab.root / "data")
    monkeypatch.setattr(gc, "collect", lambda: 0)
    shown, sample = [], LocalSampler.sample

    def watched(sampler, requests, *rest):
        shown.extend(request.prompt for request in requests)
        return sample(sampler, requests, *rest)

    monkeypatch.setattr(LocalSampler, "sample", watched)
    server = models.server
    trained = {
        "teacher": {"endpoint": server.settings(model="teacher")},
        "sft": {"epochs": 2, "batch_size": 2, "learning_rate": 0.01},
        "gspo": {"steps": 2, "groups_per_step": 2, "group_size": 3, "learning_rate": 0.01, "warmup": 0},
    }
    settings = study(server, **trained) | {"model": str(tiny_model), "compute": {"dtype": "float32"}}
    settings["arcane"]["manager"]["kinds"] = ["judge", "under"]
    _, folders = lab.build(settings)

    prompts = tiny_tokenizer().batch_decode([list(prompt) for prompt in shown])
    assert any("Keep it short." in prompt for prompt in prompts)
    assert not any(SECRET in prompt for prompt in prompts)
    assert all(SECRET in call.text for call in server.calls if call.body["model"] == "stakeholder")
    assert load_rubric("h1.yaml", folders["rubrics/s/gspo"])

    # A worker process gets its stage in this way.
    stages, run = pickle.loads(pickle.dumps(lab.resolve(lab.studies / "s.yaml")))
    stored = [(stage, stage.label) for stage in stages.values() if stage.stored]
    rows = [
        StudyStage(at.key, s.kind, run.fingerprint(s), at.model, at.seed, at.method, at.benchmark) for s, at in stored
    ]
    record_study(lab.workspace, "s", rows)
    monkeypatch.setattr(type(stages["report/s"]), "_track_scores", lambda *_: None)
    assert "Plan a trip." in stages["report/s"].present(run)["report"].read_text()
    board = query(lab.workspace, "SELECT model, mean FROM leaderboard WHERE metric = 'best_of_2'")
    means = {row["model"]: row["mean"] for row in board}
    assert means.pop("gold") == 1 and set(means) == {"none", "sft", "gspo"} and max(means.values()) <= 0.75

    settings["arcane"]["candidates"] = 4
    built, more = lab.build(settings)
    assert {key.partition("/")[0] for key in built} == {"candidates", "eval"}
    for name in ("h1/1/memo.md", "h2/2/memo.md"):
        assert (more["candidates/s/gspo"] / name).read_text() == (folders["candidates/s/gspo"] / name).read_text()
    assert ("h1", "best_of_4") in scores(more["eval/s/gspo/gdpval"])


def test_low_coverage_fails_a_check_and_only_the_failures_are_judged_again(lab, models):
    write_data(lab.root / "data")
    models.down = lambda call: call.body["model"] == "judge" and "in the facts" in call.text
    with pytest.raises(CheckFailed, match="only 50% of the weight of the gold rubrics"):
        lab.build(study(models.server))
    lenient = study(models.server, min_coverage=0.5)
    lab.build(lenient)
    calls(models.server)
    models.down = lambda call: False
    built, _ = lab.build(lenient)
    assert built == {"eval/s/none/gdpval", "eval/s/gold/gdpval"}
    assert models.server.calls and all("in the facts" in call.text for call in models.server.calls)
    assert lab.build(lenient)[0] == set()


def test_only_the_candidates_that_failed_are_made_again(lab, models):
    write_data(lab.root / "data")
    models.down = lambda call: call.body["model"] == "worker" and "party" in call.text
    _, folders = lab.build(study(models.server))
    assert scores(folders["eval/s/gold/gdpval"])["h2", "best_of_1"] == (None, "model_failed")
    calls(models.server)
    models.down = lambda call: False
    lab.build(study(models.server))
    assert calls(models.server)["worker"] == 4
    found = scores(folders["eval/s/gold/gdpval"])
    assert found["h1", "best_of_1"] == found["h2", "best_of_1"] == (1, "scored")


def test_no_rubric_stands_in_for_one_that_does_not_parse(lab, models):
    write_data(lab.root / "data")
    manager = {"name": "big", "endpoint": models.server.settings(model="manager")}
    _, folders = lab.build(study(models.server, managers=manager))
    found = scores(folders["eval/s/big/gdpval"])
    assert found["h2", "best_of_1"] == (0, "unparsed") and found["h1", "best_of_1"][1] == "scored"
    assert not (folders["candidates/s/big"] / "h2").exists()
    facts = {name: json.loads((folders[f"rubrics/s/{name}"] / "manifest.json").read_text()) for name in ("big", "gold")}
    audited = ("unparsed", "wrong_count", "wrong_shares", "unverifiable")
    assert [facts["big"]["facts"][fact] for fact in audited] == [1, 0, 1, 0]
    assert [facts["gold"]["facts"][fact] for fact in audited] == [0, 2, 0, 0]


def test_with_steering_each_candidate_is_a_searchs_choice(lab, models):
    write_data(lab.root / "data")
    _, folders = lab.build(study(models.server, candidates=1, steering={"method": "beam", "width": 6, "branches": 6}))
    marks = [int(file.read_text()[4]) for file in folders["candidates/s/none"].glob("h1/1/*/memo.md")]
    assert len(set(marks)) > 1
    assert scores(folders["eval/s/none/gdpval"])["h1", "best_of_1"][0] == pytest.approx(max(marks) / 4)


def test_tasks_are_chosen_by_the_stated_rule_and_come_with_their_files(lab, models):
    references = {"h1": ["reference_files/a/R&D (1).txt"], "h3": ["reference_files/b/lost.txt"]}
    write_data(lab.root / "data", PROMPTS | {"h3": "Go."}, references)
    (file := lab.root / "data/gdpval" / references["h1"][0]).parent.mkdir(parents=True)
    file.write_text("Costs rose.")
    for with_files, expected in ((True, "h1"), (False, "h2")):
        tasks = {"heldout": 1, "order": "shortest", "reference_files": with_files, "code_rules": False}
        _, folders = lab.build(study(models.server, tasks=tasks))
        (task,) = read_rows(folders["split/s"] / "heldout.jsonl")
        assert task["id"] == expected
        assert [(folders["split/s"] / name).read_text() for name in task["reference_files"]] == [
            "Costs rose."
        ] * with_files
    with pytest.raises(UserError, match=r"s\.yaml:\d+: arcane.tasks: too few held-out tasks: 2 can be used"):
        lab.build(study(models.server, tasks={"heldout": 3}))


def test_a_task_in_two_splits_fails_the_check(lab, models, tiny_model):
    write_data(lab.root / "data", PROMPTS | {"h2": "write  a memo."})
    with pytest.raises(CheckFailed, match="t1 in train has the text of h2"):
        lab.build(study(models.server, gspo={}) | {"model": str(tiny_model)})


def small(**changes):
    settings = yaml.safe_load((SHIPPED / "arcane_small.yaml").read_text())
    return settings | {"arcane": settings["arcane"] | changes}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (small(judge="smal"), r"arcane.judge: .*Did you mean 'small'"),
        (small(teacher=None), "no `teacher`"),
        (small(manager={"kinds": "under"}), "`kinds` needs judge"),
        (small(gspo={"group_size": 1}), "group_size must be at least 2"),
        (small(gspo={"max_new_tokens": 9}), "does not apply to a manager"),
        (small(managers={"name": "Gold", "source": "org/a"}), "two models would be called 'gold'"),
        (small() | {"rl": {"methods": ["grpo"]}}, "`rl` is for a study of characters"),
        ({key: value for key, value in small().items() if key != "model"}, "give one `model`"),
    ],
)
def test_settings_that_cannot_work_are_refused(lab, settings, cause):
    with pytest.raises(UserError, match=cause):
        load_plan(lab.write("s.yaml", settings))


def test_the_asset_graph_and_its_checks(lab):
    plan = load_plan(lab.write("s.yaml", small()))
    graph = Definitions(assets=build_assets({"s": plan}), resources=RESOURCES).resolve_asset_graph()
    parents = {
        node.key.to_user_string(): {key.to_user_string() for key in node.parent_keys} for node in graph.asset_nodes
    }
    assert parents["report/s"] == {
        f"eval/s/{one}/gdpval/{one}_gdpval_scores" for one in ("none", "sft", "gspo", "gold")
    }
    assert parents["rubrics/s/gspo/gspo_rubrics"] == {"policy/s/gspo", "split/s/split"}
    assert parents["candidates/s/none/none_candidates"] == {"split/s/split"}
    checks = {(key.asset_key.path[0], key.name, graph.get_check_spec(key).blocking) for key in graph.asset_check_keys}
    shape = {("rubrics", name, False) for name in ("parses", "criteria_count", "stage_shares", "verifiable")}
    assert checks == shape | {("split", "no_leaks", True), ("eval", "coverage", True)}
    with pytest.raises(UserError, match="play no character"):
        _ = plan.grid_models


def test_a_judge_of_the_workers_family_is_warned_of():
    assert "one family" in load_plan(SHIPPED / "arcane_small.yaml").warnings[0]
    assert load_plan(SHIPPED / "arcane_paper.yaml").warnings == ()


def test_without_a_sandbox_only_a_study_that_runs_code_is_refused(lab, monkeypatch):
    monkeypatch.setenv("PATH", "")
    run = Resolution(lab.workspace, {})
    assert "code_rules: false" in preflight_problems(load_plan(lab.write("s.yaml", small())), run)[0]
    assert preflight_problems(load_plan(lab.write("s.yaml", small(tasks={"code_rules": False}))), run) == []


def test_check_passes_on_the_papers_study_with_no_weights(lab):
    result = lab.rpa("check", "arcane_paper", "--json")
    assert result.returncode == 0, result.stderr
    listed = json.loads(result.stdout)
    assert [stage["method"] for stage in listed["stages"] if stage["method"]] == ["sft", "gspo"]
    assert any("Qwen3-8B" in message for message in listed["missing"])
    assert_fits_its_hardware("arcane_paper", listed["estimate"])
