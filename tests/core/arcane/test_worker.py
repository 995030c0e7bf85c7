import csv
import json
import re

import docx
import openpyxl
import pdfplumber
import pytest
from PIL import Image

from rpa_core.arcane.rewards import proxy_scores
from rpa_core.arcane.worker import Assignment, Work, Worker
from rpa_core.config.agents import WorkerSettings
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.rubrics import Rubric
from rpa_core.inference.chat import Completion
from rpa_core.inference.endpoint.model import EndpointModel
from rpa_core.rubrics.sandbox.bubblewrap import sandbox_problem
from rpa_core.types.errors import UserError
from tests.core.arcane.scripted import GOLD, ScriptedModel, text_of
from tests.server import Answer, serve

NO_PYTHON = ["write", "calculate", "read", "search", "chart"]
MARKDOWN = (
    "# Café plan\n\nSpend **€5** on <b>it</b> ![x](a.png)\n\n3. Third\n- Point\n\n| Item | Cost |\n|-|-|\n| Tea | 2 |"
)
needs_sandbox = pytest.mark.skipif(bool(sandbox_problem()), reason="needs bubblewrap")


@pytest.fixture
def do(tmp_path):
    def work(*calls, references=(), rubric=None, **changes):
        seat = work.seat = ScriptedModel(calls)
        worker = Worker(seat, WorkerSettings(**{"turns": len(calls), "tools": NO_PYTHON} | changes))
        (done,) = worker.work([Assignment("task", "Plan it.", tuple(references), rubric, tmp_path / "work", 0)])
        return done

    return work


def test_files_keep_the_order_in_which_they_were_first_written(do, tmp_path):
    work = do("write z.md\nOne", "```\nwrite a.md\nTwo\n```", "write z.md\n```md\nThree\n```", "done", "never")
    assert (work.names, work.ending, len(work.steps)) == (("z.md", "a.md"), "done", 4)
    assert [file.read_text() for file in work.files] == ["Three\n", "Two\n"]
    assert do("read z.md").names == () and not list((tmp_path / "work").iterdir())


def test_an_entity_that_xml_cannot_hold_becomes_a_space(do):
    assert docx.Document(do("write plan.docx\nOne&#12;two").files[0]).paragraphs[0].text == "One two"


def test_markdown_becomes_a_word_document(do):
    document = docx.Document(do(f"write plan.docx\n{MARKDOWN}\x00").files[0])
    assert [(paragraph.style.name, paragraph.text) for paragraph in document.paragraphs] == [
        ("Heading 1", "Café plan"),
        ("Normal", "Spend €5 on <b>it</b> ![x](a.png)"),
        ("Normal", "3. Third"),
        ("Normal", "• Point"),
    ]
    assert [run.text for run in document.paragraphs[1].runs if run.bold] == ["€5"]
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == [["Item", "Cost"], ["Tea", "2"]]


def test_markdown_becomes_a_pdf(do):
    with pdfplumber.open(do(f"write plan.pdf\n{MARKDOWN}\n\n{{nb}} 茶 {'w' * 200}").files[0]) as pdf:
        (page,) = pdf.pages
        assert page.extract_text().startswith("Café plan\nSpend €5 on <b>it</b> ![x](a.png)\n3. Third\n• Point")
        assert page.extract_table() == [["Item", "Cost"], ["Tea", "2"]]
        assert "{nb} \ufffd" in page.extract_text()


def test_a_workbook_has_sheets_and_numbers_and_codes_stay_text(do):
    book = openpyxl.load_workbook(do('write a.xlsx\n# Q1/Q2\nId, "A, b"\n007,-2.5\n\n# Sum\n|N|\n|--|\n|3|').files[0])
    assert {sheet.title: list(sheet.values) for sheet in book} == {
        "Q1 Q2": [("Id", "A, b"), ("007", -2.5)],
        "Sum": [("N",), (3,)],
    }


def test_text_is_a_formula_only_when_the_worker_asks(do):
    row = "=1+1,+A1,-A1,@SUM(A1),-5,-3%,#N/A"
    text, asked, plain = do(f"write a.xlsx\n{row}", f"calculate b.xlsx\n{row}", f"write c.csv\n{row}").files
    assert [cell.data_type for cell in openpyxl.load_workbook(text).active[1]] == list("ssssnss")
    assert [cell.data_type for cell in openpyxl.load_workbook(asked).active[1]] == list("fsssnss")
    assert list(csv.reader(plain.read_text().splitlines())) == [
        ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "-5", "-3%", "#N/A"]
    ]


def test_a_chart_is_an_image_of_its_rows(do):
    rows = "Month,In,Out\nMay,1,2\nJune,3,4"
    work = do(
        f"chart a.png\nbar: $\\bad{{ $\n{rows}",
        f"chart b.png\nline: Cash\n{rows}",
        "chart c.png\nbar: X\nA,B\nMay,lots",
    )
    assert [Image.open(file).format for file in work.files] == ["PNG", "PNG"]
    assert [step.failed for step in work.steps] == [False, False, True]


def test_references_are_read_in_parts_and_searched(do, tmp_path):
    notes = tmp_path / "Q1 notes (v2) & $.txt"
    notes.write_text("The usual filler is here.\n" * 100 + "The walrus budget is 40.\n")
    (link := tmp_path / "cached.md").symlink_to(notes)
    (broken := tmp_path / "broken.xlsx").write_bytes(b"no zip")
    calls = [f"read {notes.name}\n3", "search the walrus", "search penguin", "read cached.md\n9", "read broken.xlsx"]
    part, found, nothing, past, corrupt = do(*calls, references=[notes, link, broken], result_characters=1000).steps
    assert "walrus" in part.result and part.result.endswith("(Part 3 of 3.)") and len(part.result) < 700
    assert found.result.startswith(f"In {notes.name}") and "walrus" in found.result[:500]
    assert "none of those words" in nothing.result
    assert (past.result, past.failed) == ("cached.md has parts 1 to 3.", True)
    assert "corrupt" in corrupt.result


def test_no_path_leads_out_of_the_folder(do, tmp_path):
    (outside := tmp_path / "outside.md").write_text("private")
    names = ["../outside.md", str(outside), "..\\outside.md", "sub/a.md", ".hidden.md", "a" * 300 + ".md"]
    work = do(*(f"{tool} {name}\nChanged" for name in names for tool in ("write", "read")))
    assert all(step.failed and "private" not in step.result for step in work.steps)
    assert outside.read_text() == "private"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["outside.md", "work"]


def test_a_link_in_the_folder_is_neither_read_nor_written_through(tmp_path):
    (outside := tmp_path / "outside.md").write_text("private")
    worker = Worker(
        ScriptedModel(["write a.md\nOne", "read a.md", "write a.md\nTwo"]), WorkerSettings(turns=3, tools=NO_PYTHON)
    )
    (tmp_path / "work").mkdir()
    (work,) = worker.advance([Work(Assignment("task", "", (), None, tmp_path / "work", 0))])
    work.files[0].unlink()
    work.files[0].symlink_to(outside)
    (work,) = worker.finish([work])
    assert work.steps[1].failed and "private" not in work.steps[1].result
    assert (outside.read_text(), work.files[0].read_text()) == ("private", "Two\n")


@needs_sandbox
def test_python_reads_references_and_leaves_only_plain_files(do, tmp_path):
    (given := tmp_path / "given.txt").write_text("21")
    (outside := tmp_path / "outside.md").write_text("private")
    code = (
        "import os\nopen('a.txt', 'w').write(str(2 * int(open('/reference/given.txt').read())) + open('z.md').read())\n"
        f"os.remove('old.md')\nos.symlink({str(outside)!r}, 'link.md')\nprint('ran')\n1 / 0"
    )
    calls = ["write z.md\n!", "write old.md\nGone", f"python\n```python\n{code}\n```", "read link.md"]
    work = do(*calls, references=[given], tools=["write", "read", "python"])
    assert work.names == ("z.md", "a.txt") and work.files[1].read_text() == "42!\n"
    assert sorted(path.name for path in (tmp_path / "work").iterdir()) == ["a.txt", "z.md"]
    assert work.steps[2].failed and all(part in work.steps[2].result for part in ("ran", "ZeroDivision", "not link.md"))
    assert work.steps[3].failed


def test_python_without_a_sandbox_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("rpa_core.arcane.worker.sandbox_problem", lambda: "There is no bubblewrap.")
    with pytest.raises(UserError, match="leave python out"):
        Worker(ScriptedModel([]), WorkerSettings())
    Worker(ScriptedModel([]), WorkerSettings(tools=NO_PYTHON))


def test_a_bad_call_is_explained_and_costs_only_its_turn(do):
    cut = [
        Completion("chart a.png\nbar: T\nA,B\nx,1", finished=False),
        Completion("write a.md\nHalf of", finished=False),
    ]
    work = do("Sure! Here it is.", "done", "python\nprint(1)", "write a.exe\nMZ", "write a.md", *cut)
    assert [step.failed for step in work.steps] == [True] * 6 + [False]
    assert (work.ending, work.names) == ("out of turns", ("a.md",))
    assert do.seat.asks[2].messages[-1]["content"] == "You have written no file yet.\n\nTurns left: 5."


def test_the_worker_sees_the_rubrics_words_and_not_its_code(do):
    do("done", rubric=GOLD)
    seen = text_of(do.seat.asks[0])
    assert "- (6 points) Totals add up | Within 0.5%. Be strict. | Do they?" in seen
    assert "(-8 points)" in seen and "SECRET-CODE" not in seen


def test_only_calls_that_can_help_are_offered(do, tmp_path):
    (given := tmp_path / "a (1).txt").write_text("Words")
    do("search words", "write b.md\nText", "done", references=[given])
    calls = [
        "done",
        "read a (1).txt",
        "read b.md",
        "search tax rate",
        "write c.pdf\n" + "x" * 40,
        "write ../c.md\n" + "x" * 40,
    ]
    offered = [[int(bool(re.fullmatch(ask.shape.pattern, call))) for call in calls] for ask in do.seat.asks]
    assert offered == [[0, 1, 0, 1, 1, 0], [0, 1, 0, 1, 1, 0], [1, 0, 0, 0, 1, 0]]


def test_a_served_worker_writes_files_and_a_failed_call_is_not_its_fault(tmp_path):
    with serve(
        [json.dumps({"call": "write a.md", "content": "One\nTwo \ud83d"}), Answer("Busy", status=503)]
    ) as server:
        worker = Worker(EndpointModel(EndpointSettings(**server.settings())), WorkerSettings(tools=NO_PYTHON))
        (work,) = worker.work([Assignment("task", "Plan it.", (), None, tmp_path, 0)])
    assert work.files[0].read_text() == "One\nTwo ?\n"
    assert (work.ending, work.problem) == ("failed", "status 503: Busy")


def test_in_a_search_work_that_only_a_check_can_see_has_no_score(do):
    criteria = [{"name": "chart", "check": {"file_type": "png"}}, {"name": "right", "weight": 3, "judge": "Is it?"}]
    work = do("chart a.png\nbar: Tea\nDay,Cups\nMonday,2", rubric=Rubric(criteria=criteria))
    assert [proxy_scores([work], None, least) for least in (0.25, 0.8)] == [[1], [None]]
