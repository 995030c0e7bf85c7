"""GDPVal's tasks and ARCANE's gold rubrics."""

import hashlib
import json
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from rpa_core.arcane.gdpval import downloads as task_sources
from rpa_core.arcane.gdpval.downloads import locate_gdpval, locate_gold_rubrics, reference_files
from rpa_core.arcane.gdpval.readers import read_gdpval, read_gold_rubrics
from rpa_core.data.downloads import Repository
from rpa_core.rubrics.files import dump_rubric, parse_rubric
from rpa_core.rubrics.scoring import grade
from rpa_core.types.errors import UserError
from tests.core.data.records import needs_real_data, real_data
from tests.core.rubrics.files import (
    code_rule,
    gdpval_row,
    gold_record,
    gold_stage,
    judged_rule,
    write_gdpval,
    write_gold,
)

GOOD = gold_record("good", gold_stage("one", judged_rule("a\u2028b")))


def gold(tmp_path, *stages, **changes):
    return read_gold_rubrics(write_gold(tmp_path / "a.jsonl", gold_record("t", *stages, **changes))).rubrics["t"]


@pytest.mark.parametrize(
    ("gate", "points"),
    [
        ({"min_score_to_pass": 2}, 2),
        ({"min_score_to_pass": 2, "on_failure_action": "zero_category"}, 0),
        ({"min_score_to_pass": 2, "on_failure_action": "zero_category", "on_failure_score": 0.5}, 0.5),
        ({"min_score_to_pass": 2, "on_failure_action": "continue"}, 6),
        ({"min_score_to_pass": 2, "is_required": False}, 6),
        ({"min_score_to_pass": 1}, 6),
        ({"min_score_to_pass": 5}, 6),
        ({"min_score_to_pass": 9, "max_points": 8}, 2),
        ({"min_score_to_pass": 6, "max_points": 8}, 2),
    ],
)
def test_stages_score_as_their_authors_describe(tmp_path, gate, points):
    """2 points before the gate, 1 of 4 in it, and 4 after it that are capped at 3."""
    last = gold_stage("last", judged_rule("c", 4), max_points=3)
    stages = gold_stage("first", judged_rule("a", 2)), gold_stage("gate", judged_rule("b", 4), **gate), last
    rubric = gold(tmp_path, *stages, max_total_score=10).rubric
    assert grade(rubric, {"a": 1, "b": 0.25, "c": 1}, gates=True).score == pytest.approx(points / 10)


def test_a_rule_that_was_escaped_twice_is_repaired_and_a_broken_one_stays(tmp_path):
    sound = code_rule("escaped", 'return bool(re.search(r"\\d\\b", "\\n1"))')
    escaped = sound | {"code": json.dumps(sound["code"])[1:-1]}
    found = gold(tmp_path, gold_stage("one", escaped, code_rule("broken", "return ("), sound))
    assert (found.repaired, found.invalid) == (("escaped",), ("broken",))
    codes = {criterion.name: criterion.code for criterion in found.rubric.every_criterion()}
    assert codes["escaped"] == codes["escaped (2)"] == sound["code"]


def test_a_bad_line_is_named_and_the_rest_are_read_with_their_split(tmp_path):
    folder = tmp_path / "arcane/staged_v2"
    wrong = gold_record("wrong", gold_stage("one", judged_rule("a")) | {"rules": [judged_rule("a", "heavy")]})
    train = write_gold(folder / "train_rubrics.jsonl", GOOD, wrong, [], GOOD)
    train.write_bytes(b"\xef\xbb\xbf" + train.read_bytes().replace(b"\n", b"\r\n\r\n") + b'{"task_id": "cut')
    write_gold(folder / "eval_rubrics.jsonl", GOOD | {"task_id": "other"})
    read = read_gold_rubrics(tmp_path)
    assert {task: found.split for task, found in read.rubrics.items()} == {"good": "train", "other": "heldout"}
    assert [(record.where.removeprefix(str(train)), record.reason) for record in read.rejected] == [
        (":3 (task wrong)", "stages[0].rules[0].weight: expected a number, but found 'heavy'"),
        (":5", "expected an object with a task_id and a rubric"),
        (":7 (task good)", f"{train}:1 has the same id"),
        (":9", "expected one whole JSON object on each line: Unterminated string starting"),
    ]


def test_peoples_rubrics_keep_their_penalties_and_a_bad_row_costs_no_other(tmp_path):
    rows = [
        gdpval_row("a", [("It has a title.", 2), ("It names a rival.", -85), ("It has a title.", 1), ("Idle.", 0)]),
        gdpval_row("b", rubric_json="[{"),
        gdpval_row("c", prompt=" "),
        gdpval_row("d", reference_files=["../secret.txt"]),
        gdpval_row("a"),
    ]
    read = read_gdpval(write_gdpval(tmp_path / "gdpval/data/train.parquet", *rows).parents[2])
    assert [(c.judge, c.weight) for c in read.tasks["a"].rubric.criteria] == [
        *(("It has a title.", 2), ("It names a rival.", -85), ("It has a title.", 1))
    ]
    assert (list(read.tasks), read.tasks["b"].rubric) == (["a", "b"], None)
    assert "row 1 (task b): its rubric cannot be read" in read.warnings[0]
    assert [record.reason.partition(":")[0] for record in read.rejected[:2]] == ["prompt", "reference_files"]
    assert "same id" in read.rejected[2].reason


def test_a_file_that_is_not_gdpvals_is_refused_with_the_cause(tmp_path):
    path = write_gdpval(tmp_path / "a.parquet", {"task_id": "a"})
    with pytest.raises(UserError, match="no column prompt"):
        read_gdpval(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="cut off"):
        read_gdpval(path)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The folder that a local server gives out as both repositories."""
    folder = tmp_path / "published/abc"
    rubrics = write_gold(folder / "v2/eval_rubrics.jsonl", GOOD)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)) as server:
        url, hashes = f"http://127.0.0.1:{server.server_port}", {rubrics.name: hashlib.sha256(rubrics.read_bytes())}
        sources = {
            "GDPVAL": Repository(url, "abc", "data", {"train.parquet": None}),
            "GOLD_RUBRICS": Repository(url, "abc", "v2", {name: own.hexdigest() for name, own in hashes.items()}),
        }
        for name, source in sources.items():
            monkeypatch.setattr(task_sources, name, replace(getattr(task_sources, name), source=source))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder
        server.shutdown()


def test_tasks_rubrics_and_reference_files_are_downloaded_once(published, tmp_path):
    name, cache = "R&D [1] $5 #2.TXT", tmp_path / "cache"
    write_gdpval(published / "data/train.parquet", gdpval_row("a", reference_files=[f"reference_files/{name}"]))
    (published / "reference_files").mkdir()
    (published / "reference_files" / name).write_text("Figures")
    with pytest.raises(UserError, match=r"not downloaded yet.*RPA_DATA_DIR/gdpval/data"):
        locate_gdpval(None, cache, download=False)
    task = read_gdpval(locate_gdpval(None, cache)).tasks["a"]
    assert reference_files(task.reference_files, locate_gdpval(None, cache)) == ({}, [f"reference_files/{name}"])
    for _ in range(2):
        present, absent = reference_files(task.reference_files, locate_gdpval(None, cache), download=True)
        assert (present[name].read_text(), absent) == ("Figures", [])
        assert list(read_gold_rubrics(locate_gold_rubrics(None, cache)).rubrics) == ["good"]
        if published.exists():
            published.rename(tmp_path / "gone")


def test_a_bad_download_is_not_kept(published, tmp_path):
    tasks = write_gdpval(published / "data/train.parquet", gdpval_row("a"))
    tasks.write_bytes(tasks.read_bytes()[:-20])
    (published / "v2/eval_rubrics.jsonl").write_text("{}")
    for locate, cause in ((locate_gdpval, "cut off"), (locate_gold_rubrics, "pinned SHA-256")):
        with pytest.raises(UserError, match=cause):
            locate(None, tmp_path / "cache")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


@needs_real_data
def test_every_published_gold_rubric_loads():
    read = read_gold_rubrics(real_data())
    found = list(read.rubrics.values())
    assert (read.rejected, read.warnings) == ((), ())
    assert Counter(each.split for each in found) == {"train": 176, "heldout": 44}
    assert Counter(c.kind for each in found for c in each.rubric.every_criterion()) == {"judge": 1931, "code": 670}
    assert sum(len(each.repaired) + len(each.invalid) for each in found) == 75
    assert all(parse_rubric(dump_rubric(each.rubric)) == each.rubric for each in found[::22])


@needs_real_data
def test_both_revisions_of_gdpval_load():
    files = sorted((real_data() / "gdpval").glob("*/*.parquet"))
    for read in map(read_gdpval, files):
        assert (read.rejected, read.warnings) == ((), ())
        assert len(read.tasks) in (105, 220)
        assert all(bool(task.rubric) == (read.file.parent.name == "data") for task in read.tasks.values())
    assert files
