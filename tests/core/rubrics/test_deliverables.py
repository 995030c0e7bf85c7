import os
import zipfile

import pytest

from rpa_core.config.rubrics import Check
from rpa_core.rubrics import deliverables as formats
from rpa_core.rubrics.checks import check_files
from rpa_core.rubrics.deliverables import read_deliverables, read_file
from tests.core.rubrics.files import write_document, write_image, write_pdf, write_workbook

WRITERS = {
    "xlsx": lambda path: write_workbook(path, One=[["a"]]),
    "docx": lambda path: write_document(path, "a"),
    "pdf": lambda path: write_pdf(path, "a"),
    "png": lambda path: write_image(path, (300, 300)),
    "jpg": lambda path: write_image(path, (300, 300)),
}


def rewrite(path, member, old, new):
    with zipfile.ZipFile(path) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    assert old in members[member]
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in (members | {member: members[member].replace(old, new)}).items():
            packed.writestr(name, content)


def test_each_format_gives_its_text_in_order(tmp_path):
    (tmp_path / "a.MD").write_bytes("\ufeff# Café\r\nOpen".encode())
    write_document(tmp_path / "b.docx", "Before", ["x", "y"], "After")
    write_pdf(tmp_path / "c.pdf", "One", None, "Three")
    write_workbook(tmp_path / "d.xlsx", Costs=[["Item", None, "Sum"], [], ["Tea", None, 0.1 + 0.2]])
    found = read_deliverables(tmp_path)
    texts = ["# Café\nOpen", "Before\nx | y\nAfter", "One\n\nThree", "Sheet: Costs\nItem |  | Sum\nTea |  | 0.3"]
    assert [given.text for given in found] == texts
    assert found[2].note == "pages: 3, of which pictures with no text: 1"


def test_a_formula_shows_its_stored_value_or_else_itself(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Sums=[[2, "=A1*2", "=A1*3"]])
    rewrite(path, "xl/worksheets/sheet1.xml", b"A1*2</f><v></v>", b"A1*2</f><v>4</v>")
    rewrite(path, "xl/worksheets/sheet1.xml", b'ref="A1:C1"', b'ref="A1:A1"')
    found = read_file(path)
    assert found.text == "Sheet: Sums\n2 | 4 | =A1*3"
    assert found.note == "formulas with no stored value, shown as written: 1"


@pytest.mark.parametrize("extension", WRITERS)
def test_a_file_that_is_cut_off_or_misnamed_is_corrupt_and_one_of_no_bytes_is_empty(tmp_path, extension):
    path = WRITERS[extension](tmp_path / f"a.{extension}")
    assert read_file(path).state == ("image" if extension in ("png", "jpg") else "read")
    whole = path.read_bytes()
    for content, state in ((whole[: len(whole) // 2], "corrupt"), (b"# Only Markdown", "corrupt"), (b"", "empty")):
        path.write_bytes(content)
        assert read_file(path).problem.startswith(f"a.{extension} is {state}")


def test_a_file_with_nothing_to_read_says_why(tmp_path):
    write_document(tmp_path / "blank.docx", " ")
    write_pdf(tmp_path / "blank.pdf", "")
    write_workbook(tmp_path / "blank.xlsx", Sheet=[])
    (tmp_path / "film.mp4").write_bytes(b"1")
    os.mkfifo(tmp_path / "pipe.md")
    write_pdf(tmp_path / "scan.pdf", None)
    (tmp_path / "to_file.md").symlink_to(__file__)
    (tmp_path / "to_folder").symlink_to(tmp_path)
    (tmp_path / "wide.txt").write_text("Hello", encoding="utf-16")
    states = [given.state for given in read_deliverables(tmp_path)]
    assert states == [*["empty"] * 3, "unsupported", "not_a_file", "scan", "not_a_file", "not_a_file", "corrupt"]


def test_a_file_past_a_limit_is_too_large(tmp_path, monkeypatch):
    with (tmp_path / "a.md").open("wb") as file:
        file.truncate(50_000_001)
    write_document(tmp_path / "b.docx", "a" * 2_000_000)
    write_pdf(tmp_path / "c.pdf", "1", "2")
    write_workbook(tmp_path / "d.xlsx", One=[[1, 2], [3, 4]])
    write_image(tmp_path / "e.png", (1001, 1000))
    for limit, value in {"UNPACKED_MEGABYTES": 1, "PAGES": 1, "CELLS": 3, "MEGAPIXELS": 1}.items():
        monkeypatch.setattr(formats, f"MAX_{limit}", value)
    found = read_deliverables(tmp_path)
    assert [given.state for given in found] == ["too_large"] * 5
    assert found[0].problem == "a.md is too large (50,000,001 bytes, and the limit is 50 MB)"
    for number in range(200):
        (tmp_path / f"{number}.md").touch()
    assert [given.problem for given in read_deliverables(tmp_path)] == ["the folder is too large (more than 200 files)"]


def test_files_come_in_the_order_written_and_then_by_name(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.md", "a.md", "z.md", "sub/c.md", ".DS_Store", "~$a.docx"):
        (tmp_path / name).write_text("x")
    assert [d.name for d in read_deliverables(tmp_path, ["z.md", "gone.md"])] == ["z.md", "a.md", "b.md", "sub/c.md"]


@pytest.mark.parametrize(
    ("check", "share"),
    [
        ({"file_type": ["pdf", ".XLSX"]}, 1),
        ({"file_type": "docx"}, 0),
        ({"file_type": "jpeg"}, 1),
        ({"sheet": ["costs", " Notes"]}, 1),
        ({"sheet": ["Costs", "Income"]}, 0),
        ({"sheet": "Costs", "column": ["item", "Net  sum"]}, 1),
        ({"sheet": "Notes", "column": "Item"}, 0),
        ({"column": ["Item", "Remark"]}, 0),
        ({"column": "Tea"}, 0),
        ({"column": ["Day", "Rate"]}, 1),
        ({"column": "Monday"}, 0),
        ({"required": ["tea", "monday"], "file_type": "csv"}, 1),
        ({"max_words": 5}, 0),
    ],
)
def test_checks_on_files(tmp_path, check, share):
    write_workbook(tmp_path / "a.xlsx", Costs=[["Report"], [], ["Item", "Net sum"], ["Tea", 2]], Notes=[["Remark"]])
    (tmp_path / "b.csv").write_bytes("\ufeffRates, by day\r\n\r\nDay;Rate\r\nMonday;1,5\r\nTuesday;2\r\n".encode())
    (tmp_path / "c.docx").write_text("not a document")
    write_image(tmp_path / "d.jpg")
    assert check_files(Check(**check), read_deliverables(tmp_path)).share == share


def test_what_only_an_unread_file_could_decide_is_unscored(tmp_path):
    write_pdf(tmp_path / "scan.pdf", None)
    (tmp_path / "old.xls").write_bytes(b"1")
    checks = [Check(max_words=9), Check(sheet="Costs"), Check(file_type="pdf")]
    assert [check_files(check, read_deliverables(tmp_path)).share for check in checks] == [None, None, 1]
