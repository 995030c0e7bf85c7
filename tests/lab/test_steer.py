import json
from dataclasses import replace
from textwrap import indent

import pytest
from typer.testing import CliRunner

from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.candidates import Candidate, TaskCandidates
from rpa_core.rubrics.files import parse_rubric
from rpa_core.types.errors import UserError
from rpa_lab.cli import build_app
from tests.assets.reports.conditions import GOLD, results, study
from tests.server import rating, serve

RUBRIC = """criteria:
  - {name: right, weight: 3, judge: 'Is the total right?'}
  - {name: brief, weight: 1, check: {max_words: 5}}
"""
NEW = "  - {name: polite, weight: 9, judge: 'Is it polite?'}\n"
TEXTS = {"long": "After checking every line, the total is seven.", "short": "Eight, thanks."}


def answer(call):
    return rating(4 * (("thanks" in call.text) == ("polite" in call.text)))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rubric.yaml").write_text(RUBRIC)
    for name, text in TEXTS.items():
        (tmp_path / "home/work" / name).mkdir(parents=True)
        (tmp_path / "home/work" / name / "memo.md").write_text(text)
    return Workspace.from_environment()


@pytest.fixture
def stored(workspace):
    rubric = parse_rubric(RUBRIC)
    candidates = [
        Candidate(name, results(rubric, shares), results(GOLD, shares[:1]), f"work/{name}", ["memo.md"])
        for name, shares in {"long": [1, 0], "short": [0, 1]}.items()
    ]
    task = TaskCandidates("41f6", "", "Add it up.", rubric, GOLD, candidates)
    study(workspace, 2, gspo=[task, replace(task, task="41aa", rubric=None, candidates=(), failure="line 1: no kind")])


def printed(*arguments):
    return CliRunner().invoke(build_app(), ["steer", *arguments], catch_exceptions=False).stdout


def steer(*arguments):
    found = json.loads(printed(*arguments, "--json"))
    return found | {"scores": {one["name"]: one["score"] for one in found["candidates"]}}


def test_an_edited_weight_changes_a_studys_choice_with_no_call_and_no_file_read(workspace, stored):
    (workspace.root / "work").rename(workspace.root / "gone")
    with serve(answer) as server:
        found = steer("s/gspo", "--task", "41f", "--weight", "brief=9", "--judge", f"fake@{server.url}")
    assert (found["before"], found["choice"], found["verified"]) == ("long", "short", [])
    assert found["scores"] == {"short": 0.75, "long": 0.25} and (server.calls, server.listings) == ([], 0)
    assert [(one["before"], one["gold"]) for one in found["candidates"]] == [(0.25, 0), (0.75, 1)]


def test_in_a_saved_and_edited_rubric_only_the_new_criterion_is_judged(tmp_path, stored):
    printed("s/gspo", "--task", "41f6", "--save", "own.yaml")
    saved = (tmp_path / "own.yaml").read_text()
    (tmp_path / "own.yaml").write_text(saved.replace("name: right", "name: correct").replace("ht: 3", "ht: 2") + NEW)
    with serve(answer) as server:
        found = steer("s/gspo", "--task", "41f6", "--rubric", "own.yaml", "--judge", f"fake@{server.url}")
    assert ["Is it polite?" in call.text for call in server.calls] == [True, True]
    assert found["verified"] == ["polite"] and found["scores"] == pytest.approx({"short": 10 / 12, "long": 2 / 12})


def test_a_folders_candidates_are_judged_once_for_each_criterion_whatever_its_weight(tmp_path, workspace):
    with serve(answer) as server:
        given = ["home/work", "--rubric", "rubric.yaml", "--judge", f"fake@{server.url}"]
        assert (steer(*given)["scores"], len(server.calls)) == ({"long": 0.75, "short": 0.25}, 2)
        (tmp_path / "rubric.yaml").write_text(RUBRIC.replace("weight: 3", "weight: 0.25"))
        assert (steer(*given)["scores"], len(server.calls)) == ({"short": 0.8, "long": 0.2}, 2)
        (tmp_path / "rubric.yaml").write_text(RUBRIC + NEW)
        assert (steer(*given)["choice"], len(server.calls)) == ("short", 4)


def test_a_new_criterion_with_no_judge_is_unscored_and_a_tie_is_called_one(tmp_path, stored):
    (tmp_path / "rubric.yaml").write_text(RUBRIC + NEW)
    text = " ".join(printed("s/gspo", "--task", "41f6", "--rubric", "rubric.yaml", "--weight", "brief=3").split())
    assert "polite 9 unscored unscored Place 1 1 Score 0.500 0.500 Before 0.750 0.250" in text
    assert "Coverage 0.400 0.400" in text and "long is tied with short" in text and "is long, as before" in text


def test_a_verdict_that_the_studys_judge_did_not_give_is_not_taken_from_another(tmp_path, workspace):
    rubric = parse_rubric(RUBRIC)
    candidates = [
        Candidate(name, results(rubric, shares), results(GOLD, [1]), f"work/{name}", ["memo.md"])
        for name, shares in {"long": [None, 0], "short": [0, 1]}.items()
    ]
    study(workspace, 2, gspo=[TaskCandidates("41f6", "", "Add it up.", rubric, GOLD, candidates)])
    (tmp_path / "rubric.yaml").write_text(RUBRIC + NEW)
    with serve(answer) as server:
        found = steer("s/gspo", "--rubric", "rubric.yaml", "--judge", f"fake@{server.url}")
    assert ["Is it polite?" in call.text for call in server.calls] == [True, True]
    assert found["scores"] == pytest.approx({"short": 10 / 13, "long": 0})


def test_gates_that_are_ignored_are_shown_so(tmp_path, stored):
    (tmp_path / "rubric.yaml").write_text("stages:\n- name: first\n  pass_points: 2\n" + indent(RUBRIC, "  "))
    given = ["s/gspo", "--task", "41f6", "--rubric", "rubric.yaml"]
    assert "Gates failed first" in " ".join(printed(*given).split())
    assert "Gates failed (ignored) first" in " ".join(printed(*given, "--ignore-gates").split())


def test_a_cap_that_hides_an_edit_is_named(tmp_path, stored):
    (tmp_path / "rubric.yaml").write_text("stages:\n- name: all\n  max_points: 2\n" + indent(RUBRIC, "  "))
    text = printed("s/gspo", "--task", "41f6", "--rubric", "rubric.yaml")
    assert "The stage 'all' counts at most 2 points, and a candidate has 3." in text


def test_a_judge_that_fails_fails_the_command(workspace):
    with serve("I cannot say.") as server, pytest.raises(UserError, match="2 results are lacking"):
        printed("home/work", "--rubric", "rubric.yaml", "--judge", f"fake@{server.url}")


def test_mistakes_are_named(tmp_path, stored):
    task = ["s/gspo", "--task", "41f6"]
    mistakes = {
        "Did you mean 's/gspo'": ["s/gsp"],
        "needs --task. Its tasks: 41f6, 41aa": ["s/gspo"],
        "has 2 tasks whose id begins with '41'": ["s/gspo", "--task", "41"],
        "no candidate for the task 41aa. line 1: no kind": ["s/gspo", "--task", "41aa"],
        "Did you mean 'brief'": [*task, "--weight", "breif=1"],
        "brief=nan: expected NAME=NUMBER": [*task, "--weight", "brief=nan"],
        "brief=1,5: expected NAME=NUMBER": [*task, "--weight", "brief=1,5"],
        "rubric.yaml: cannot be written": [*task, "--save", "rubric.yaml"],
        "Give one with --rubric": ["home/work"],
        "found no folder": ["home/work/long", "--rubric", "rubric.yaml"],
    }
    for message, arguments in mistakes.items():
        with pytest.raises(UserError, match=message):
            printed(*arguments)
    assert (tmp_path / "rubric.yaml").read_text() == RUBRIC
