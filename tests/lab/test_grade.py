import json
import re

import pytest
from typer.testing import CliRunner

from rpa_core.types.errors import UserError
from rpa_lab.cli import build_app
from tests.core.rubrics.files import (
    code_rule,
    gdpval_row,
    gold_record,
    gold_stage,
    judged_rule,
    needs_sandbox,
    write_gdpval,
    write_gold,
)
from tests.server import rating, serve

TASK = "0123456789-a"


@pytest.fixture(autouse=True)
def own_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_HOME", str(tmp_path / "home"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/memo.md").write_text("Dear all")
    return tmp_path / "work"


@pytest.fixture
def gold(tmp_path):
    gate = gold_stage("shape", judged_rule("memo", 2), min_score_to_pass=1, on_failure_action="zero_category")
    rules = gold_stage("facts", code_rule("sums", "return 1.5, '[b]ok'", 2), code_rule("broken", "return ("))
    other = gold_record("other", gold_stage("all", judged_rule("memo")))
    return write_gold(tmp_path / "eval_rubrics.jsonl", gold_record(TASK, gate, rules), other)


def rpa(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)))
    assert isinstance(result.exception, UserError | None), result.exception
    return result


def grade(*arguments):
    """What it printed, and why it failed if it did."""
    result = rpa("grade", *arguments, "--json")
    return json.loads(result.stdout or "null"), result.exception and str(result.exception)


def points(card):
    return [(line["name"], line["weight"], line["points"], line["status"]) for line in card["criteria"]]


@needs_sandbox
def test_with_no_judge_the_score_is_over_the_code_rules_and_a_gate_acts_unless_ignored(gold, folder):
    card, error = grade(gold, "--task", TASK, folder)
    assert (card["score"], card["coverage"], error) == (0.5, 0.6, None)
    assert points(card) == [("memo", 2, None, "unscored"), ("sums", 2, 1.5, "scored"), ("broken", 1, 0, "invalid")]
    with serve(rating(0.5)) as server:
        judged = (gold.parent, "--task", TASK[:8], folder, "--judge", f"fake@{server.url}")
        assert grade(*judged, "--ignore-gates")[0]["score"] == 2 / 5
        shown = rpa("grade", *judged).stdout
    assert all(part in shown for part in ("[b]ok", "Failed the gate 'shape'", "Score 0.000, coverage 100.0%"))


@needs_sandbox
def test_a_saved_rubric_scores_alike_and_an_edited_weight_asks_the_judge_nothing(gold, folder, tmp_path):
    saved = tmp_path / "mine.yaml"
    with serve(rating(2)) as server:
        judge = ("--judge", f"fake@{server.url}")
        first = grade(gold, "--task", TASK, folder, *judge, "--save", saved)
        assert grade(saved, folder, *judge) == first
        saved.write_text(saved.read_text().replace("weight: 2", "weight: 4"))
        assert grade(saved, "--task", TASK, folder, *judge)[0]["score"] == pytest.approx((4 + 3) / 9)
    assert len(server.calls) == 1
    assert "exists" in grade(gold, "--task", TASK, folder, "--save", saved)[1]


def test_without_a_sandbox_code_is_refused_and_the_rest_is_scored(gold, folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with serve(rating(2)) as server:
        card, error = grade(gold, "--task", TASK, folder, "--judge", f"fake@{server.url}")
    assert [line["status"] for line in card["criteria"]] == ["scored", "unscored", "invalid"]
    assert "bubblewrap is not installed" in error


def test_a_long_rubric_keeps_its_weights_and_only_its_failed_verdicts_are_asked_again(tmp_path, folder):
    weights = {n: -2 if n % 10 == 0 else 1 + n % 3 for n in range(60)}
    rubric = [(f"Statement {n} holds.", weight) for n, weight in weights.items()]
    tasks = write_gdpval(tmp_path / "tasks.parquet", gdpval_row(TASK, rubric))
    failing = set(range(0, 60, 4))

    def answer(call):
        n = int(re.search(r"Statement (\d+)", call.text)[1])
        return "It is hard to say." if n in failing else rating(4 if n < 30 else 1)

    def by_hand(numbers):
        earned = sum(weights[n] * (1 if n < 30 else 0.25) for n in numbers)
        coverage = sum(abs(weights[n]) for n in numbers) / sum(map(abs, weights.values()))
        return pytest.approx((earned / sum(max(weights[n], 0) for n in numbers), coverage))

    with serve(answer) as server:
        command = (tasks, "--task", TASK, folder, "--judge", f"fake@{server.url}")
        card, error = grade(*command)
        assert (card["score"], card["coverage"]) == by_hand(weights.keys() - failing)
        assert "15 of 60 criteria could not be verified" in error
        failing.clear()
        server.calls.clear()
        card, error = grade(*command)
        assert (card["score"], card["coverage"]) == by_hand(weights)
        assert (len(server.calls), error) == (15, None)

        (folder / "memo.md").rename(folder / "memo.pdf")
        card, error = grade(*command)
        assert (card["score"], {line["status"] for line in card["criteria"]}) == (0, {"unreadable"})
        assert card["warnings"][0].startswith("memo.pdf is corrupt")
        (folder / "memo.pdf").rename(folder / "memo.mp4")
        card, error = grade(*command, "--min-coverage", 0.5)
        assert (card["score"], card["coverage"], len(server.calls)) == (None, 0, 15)
        assert "under --min-coverage" in error


def test_a_mistake_in_the_arguments_is_named(gold, folder, tmp_path):
    earlier = write_gdpval(tmp_path / "earlier.parquet", gdpval_row(TASK))
    write_gold(tmp_path / "bad.jsonl", gold_record(TASK, gold_stage("one", judged_rule("a") | {"type": "guess"})))
    mistakes = {
        (gold, folder): "Name one with --task",
        (gold, "--task", "nobody", folder): "no task 'nobody'",
        (gold, "--task", TASK, folder / "memo.md"): "expected a folder",
        (folder / "memo.md", folder): "expected a rubric",
        (earlier, "--task", TASK, folder): "has no rubric",
        (tmp_path / "bad.jsonl", "--task", TASK, folder): f"bad.jsonl:1 (task {TASK}): stages[0].rules[0].type",
        (gold, "--task", TASK, folder, "--judge", "light"): "The light judge",
    }
    for arguments, message in mistakes.items():
        assert message in grade(*arguments)[1]


def test_inspect_counts_rules_and_reference_files(gold, tmp_path):
    rubrics = json.loads(rpa("inspect", "rubrics", gold, "--items", "--json").stdout)
    assert [rubrics[key] for key in ("read", "heldout", "criteria", "code_rules", "invalid_rules")] == [2, 2, 4, 2, 1]
    assert rubrics["items"][0]["invalid_rules"] == ["broken"]
    assert "judge: Is memo met?" in rpa("inspect", "rubrics", gold, "--items").stdout

    (tmp_path / "files").mkdir()
    for name in ("a.txt", "b.wav"):
        (tmp_path / "files" / name).write_text("x")
    row = gdpval_row(TASK, [("Good.", 1)], reference_files=["files/a.txt", "files/b.wav", "files/c.pdf"])
    write_gdpval(tmp_path / "data/train.parquet", row)
    tasks = json.loads(rpa("inspect", "gdpval", tmp_path, "--items", "--json").stdout)
    assert [tasks[key] for key in ("read", "criteria", "absent_files", "unreadable_files")] == [1, 1, 1, 1]
    assert tasks["items"][0]["prompt"] == "Write a memo."
