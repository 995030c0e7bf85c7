import json

import pytest
from typer.testing import CliRunner

from rpa_core.arcane.manager import task_brief
from rpa_core.config.agents import ManagerSettings
from rpa_core.rubrics.files import load_rubric
from rpa_core.types.errors import UserError
from rpa_lab.cli import build_app
from tests.server import serve

TURNS = ["ask: Who reads it?\nask: How long?", "gate 2 file: docx\nquality 1 judge: It suits the board."]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RPA_HOME", str(tmp_path / "home"))
    (tmp_path / "task.md").write_bytes("\ufeffWrite the memo.\r\nBe brief.\r\n".encode())
    return tmp_path


def consult(manager, *options, task="task.md", typed=""):
    return CliRunner().invoke(build_app(), ["consult", task, "--manager", str(manager), *options], input=typed)


def test_a_persons_answers_reach_the_manager_and_its_rubric_is_saved(folder):
    with serve(TURNS) as server:
        result = consult(f"fake@{server.url}", "--save", "memo.yaml", typed="The board\n")
    assert result.exit_code == 0, result.exception
    assert "Who reads it?" in result.stderr and "How long?" in result.stderr
    task, _, answer = (message["content"] for message in server.calls[1].messages[1:])
    assert (task, answer) == ("Write the memo.\nBe brief.", "Who reads it? The board")
    assert result.stdout == (folder / "memo.yaml").read_text()
    assert [criterion.weight for criterion in load_rubric("memo.yaml").every_criterion()] == [2, 1]


def test_a_rubric_that_does_not_parse_is_reported_and_not_saved(folder):
    with serve("No.\x1b[2J") as server:
        result = consult(f"fake@{server.url}", "--save", "memo.yaml", "--json")
    assert json.loads(result.stdout)["status"] == "unparsed"
    assert "line 1: expected" in str(result.exception) and "\x1b" not in str(result.exception)
    assert not (folder / "memo.yaml").exists()


def test_a_file_names_a_local_manager_and_its_settings(folder, tiny_model):
    settings = {"source": str(tiny_model), "questions": 1, "min_criteria": 1, "max_criteria": 1, "line_tokens": 16}
    (folder / "manager.yaml").write_text(json.dumps(settings))
    result = consult("manager.yaml", "--json")
    held = json.loads(result.stdout)
    assert held["status"] == "written" and held["exchanges"] and "\n" not in held["text"]


def test_a_studys_manager_is_prompted_with_the_studys_settings(folder):
    with serve(TURNS) as server:
        served = {"endpoint": server.settings()}
        arcane = {"stakeholder": served, "worker": served, "judge": "judge", "manager": {"max_criteria": 7}}
        study = {"judges": {"judge": {"kind": "endpoint", **server.settings()}}}
        study["arcane"] = arcane | {"managers": [{"name": "big", **served}]}
        (folder / "study.yaml").write_text(json.dumps(study))
        assert consult("study.yaml:big").exit_code == 0
        trained_with = task_brief("", "Any task.", ManagerSettings(max_criteria=7)).opening()[0]["content"]
        assert "3 to 7 lines" in trained_with and server.calls[0].messages[0]["content"].startswith(trained_with)
        assert "Did you mean 'big'?" in str(consult("study.yaml:bug").exception)


@pytest.mark.parametrize(
    ("arguments", "task", "cause"),
    [
        (["x@http://127.0.0.1/v1"], "absent.md", "absent.md: no such file"),
        (["x@http://127.0.0.1/v1", "--save", "task.md"], "task.md", "task.md exists"),
        (["x@http://127.0.0.1/v1", "--save", "no/a.yaml"], "task.md", "no: no such folder"),
        (["http://127.0.0.1/v1"], "task.md", "MODEL@URL"),
        (["x@ftp://127.0.0.1"], "task.md", "--manager: expected an address"),
        (["smoke:gspo"], "task.md", "Only a study with `arcane`"),
    ],
)
def test_a_mistake_is_named_before_any_question(arguments, task, cause, monkeypatch):
    monkeypatch.setattr("rpa_lab.cli.consult.open_agent", lambda *_: pytest.fail("a seat was opened"))
    error = consult(*arguments, task=task).exception
    assert isinstance(error, UserError) and cause in str(error)
