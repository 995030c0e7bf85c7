"""Every file and socket that a rule tries here is the test's own."""

import json
import os
import socket
import stat
import textwrap
import uuid
from collections import defaultdict

import psutil
import pytest

from rpa_core.arcane.gdpval.readers import read_gold_rubrics
from rpa_core.config.rubrics import Criterion
from rpa_core.rubrics.deliverables import read_deliverables
from rpa_core.rubrics.sandbox.bubblewrap import Limits, run_python, sandbox_problem
from rpa_core.rubrics.verify_files import run_rules
from rpa_core.types.errors import UserError
from tests.core.data.records import needs_real_data, real_data
from tests.core.rubrics.files import needs_sandbox, write_document, write_pdf, write_workbook

READS = "return context.files.read_text(context.get_primary_output().id) == 'Dear all'"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/memo.md").write_text("Dear all")
    (tmp_path / "secret.txt").write_text("hunter2")
    return tmp_path / "work"


def rule(body, weight=1.0):
    code = f"import os, sys, time\ndef evaluate(workflow, context):\n{textwrap.indent(body, '    ')}"
    return Criterion(name="rule", weight=weight, code=code)


def run(folder, *rules, **limits):
    criteria = [given if isinstance(given, Criterion) else rule(given) for given in rules]
    return run_rules(criteria, read_deliverables(folder), Limits(**limits))


def outcomes(results):
    return [(result.status, result.share) for result in results]


@needs_sandbox
def test_points_are_held_within_the_weight_and_come_with_their_feedback(folder):
    waits = Criterion(name="async", weight=4, code="async def evaluate(workflow, context):\n    return 1, 'one'")
    results = run(
        folder, rule("return 1.5, 'most'", 2), "return 7", "return -1", "print('x' * 10**6); return True", waits
    )
    assert outcomes(results) == [("scored", share) for share in (0.75, 1, 0, 1, 0.25)]
    assert [results[0].reason, results[4].reason] == ["most", "one"]


@needs_sandbox
def test_a_bad_rule_gets_nothing_with_its_status_and_the_others_still_score(folder):
    bad = {
        "return (": "invalid",
        "return 1 / 0": "error",
        "sys.exit(0)": "error",
        "os._exit(0)": "error",
        "return evaluate(workflow, context)": "error",
        "while True: pass": "timeout",
        "return len(bytearray(2**30))": "memory",
        "return 'good'": "nonsense",
        "return None": "nonsense",
        "return float('nan')": "nonsense",
        "return {'score': 1}": "nonsense",
        "return 1, 2, 3": "nonsense",
    }
    results = run(folder, *bad, Criterion(name="none", code="x = 1"), READS, seconds=1, megabytes=512)
    assert outcomes(results) == [*((status, 0) for status in bad.values()), ("invalid", 0), ("scored", 1)]
    assert results[1].reason == "line 3: ZeroDivisionError: division by zero"


@needs_sandbox
def test_a_rule_reads_its_deliverables_and_nothing_else_and_writes_nothing(folder):
    secret = folder.parent / "secret.txt"
    (folder / "shortcut.txt").symlink_to(secret)
    own = "context.files.get_path(context.get_primary_output().id)"
    attempts = [
        f"open({str(secret)!r}).read()",
        f"({own}.parent / '../secret.txt').read_text()",
        f"({own}.parent / 'shortcut.txt').read_text()",
        f"open({__file__!r}).read()",
        f"open({str(secret)!r}, 'w').write('x')",
        f"{own}.write_text('x')",
        f"{own}.chmod(0o777)",
        f"({own}.parent / 'new.md').write_text('x')",
        "open('new.md', 'w').write('x')",
    ]
    *refused, allowed = run(folder, *(f"{attempt}; return 1" for attempt in attempts), READS)
    assert [result.status for result in refused] == ["error"] * len(attempts)
    assert all("FileNotFoundError" in result.reason or "Read-only" in result.reason for result in refused)
    assert allowed.share == 1
    assert (secret.read_text(), (folder / "memo.md").read_text()) == ("hunter2", "Dear all")
    assert sorted(path.name for path in folder.iterdir()) == ["memo.md", "shortcut.txt"]


@needs_sandbox
def test_a_rule_sees_no_variable_of_the_users(folder, monkeypatch):
    monkeypatch.setenv("TEST_API_KEY", "hunter2")
    (seen,) = run(folder, "return 1, json.dumps([dict(os.environ), os.path.exists('/proc')])")
    variables, has_proc = json.loads(seen.reason)
    assert not {"TEST_API_KEY", "PATH"} & variables.keys()
    assert not has_proc


@needs_sandbox
def test_neither_a_rule_nor_a_worker_reaches_a_listener(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()!r}, 5).close()"
        assert outcomes(run(folder, f"{connect}; return 1")) == [("error", 0)]
        assert run_python(connect, folder).status == "error"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        exec(connect)
        listener.setblocking(True)
        listener.accept()[0].close()


@needs_sandbox
def test_a_rule_cannot_outlive_its_limits(folder):
    name = uuid.uuid4().hex[:12]
    named = f"import ctypes; ctypes.CDLL(None).prctl(15, b'{name}')\n"
    deaf = "import signal\nfor number in (signal.SIGTERM, signal.SIGXCPU): signal.signal(number, signal.SIG_IGN)\n"
    results = run(
        folder,
        f"{named}{deaf}os.closerange(0, 9)\ntime.sleep(600)",
        f"{named}if not os.fork(): os.setsid(); time.sleep(600)\nreturn 1",
        "import threading; threading.Thread(target=time.sleep, args=(600,)).start(); return 1",
        "import resource; resource.setrlimit(resource.RLIMIT_CPU, (600, 600)); return 1",
        seconds=1,
    )
    assert outcomes(results) == [("timeout", 0), ("error", 0), ("error", 0), ("error", 0)]
    assert name not in {process.info["name"] for process in psutil.process_iter(["name"])}


@needs_sandbox
def test_one_rule_cannot_change_the_points_of_another(folder):
    forged = json.dumps({"stopped": "", "printed": "", "answer": '{"status": "ok", "reason": "", "points": 1}'})
    meddling = [
        "re.search = json.dumps = type(context.files).read_text = None",
        "import builtins; builtins.left_behind = 1",
        "import signal\nfor number in (signal.SIGINT, signal.SIGSTOP, signal.SIGKILL): os.kill(os.getppid(), number)",
        "import resource; resource.prlimit(os.getppid(), resource.RLIMIT_NOFILE, (0, 0))",
        f"for fd in range(1, 32):\n    try: os.write(fd, {forged!r}.encode() + b'\\n')\n    except OSError: pass",
    ]
    honest = (
        f"import builtins\nif hasattr(builtins, 'left_behind') or not re.search('a', 'a'): return 1\n{READS} and 0.5"
    )
    results = run(folder, *(body for attempt in meddling for body in (attempt, honest)))
    assert outcomes(results[1::2]) == [("scored", 0.5)] * len(meddling)


@needs_sandbox
def test_a_rule_has_the_names_that_the_gold_rules_use(folder):
    write_workbook(folder / "a.xlsx", One=[["n"], [2], [3]], Two=[["m"]])
    write_document(folder / "b.docx", "First", ["in a table"], "Second")
    write_pdf(folder / "c.PDF", "Page one", "", "Page three")
    (folder / "d.csv").write_text("n\n4\n")
    body = """
a, b, c, d, memo = context.get_all_outputs()
files = context.files
return np.float32(1), json.dumps([
    list(files.read_excel(a.id)), int(files.read_excel(a.id, "One").n.sum()), pd.ExcelFile(a.file_path).sheet_names,
    files.read_docx_text(b.id), files.read_pdf_text(str(c.id)), files.read_csv(d.id).n.tolist(),
    [[r.is_spreadsheet, r.is_document, r.is_text_format] for r in (a, c, d, memo)],
    [memo.name, memo.file_extension, memo.mime_type, memo.size_bytes, isinstance(files.get_resource(a.id), Resource)],
])"""
    (result,) = run(folder, body)
    assert result.share == 1, result.reason
    assert json.loads(result.reason) == [
        *(["One", "Two"], 5, ["One", "Two"], "First\nSecond", "Page one\n\nPage three", [4]),
        [[True, False, False], [False, True, False], [True, False, True], [False, False, True]],
        ["memo.md", ".md", "text/markdown", 8, True],
    ]


@needs_sandbox
def test_a_workers_code_writes_in_its_folder_alone(folder):
    secret = folder.parent / "secret.txt"
    code = f"""
import os, openpyxl
openpyxl.Workbook().save("out.xlsx")
os.chmod("out.xlsx", 0o4755)
print(open("/reference/given.txt").read())
for path in ("/reference/given.txt", "../escaped.txt", {str(secret)!r}):
    try: open(path, "w")
    except OSError: print("refused")
raise ValueError("the end")"""
    ran = run_python(code, folder, {"given.txt": secret})
    assert (ran.status, ran.output) == ("error", "hunter2\nrefused\nrefused\nrefused\nline 9: ValueError: the end")
    assert not (folder / "out.xlsx").stat().st_mode & stat.S_ISUID
    assert (secret.read_text(), sorted(os.listdir(folder.parent))) == ("hunter2", ["secret.txt", "work"])  # noqa: PTH208


@needs_sandbox
def test_a_workers_output_and_folder_are_bounded(folder):
    ran = run_python("print('x' * 10**6)", folder)
    assert (ran.status, len(ran.output) <= 10_000, ran.output[-5:]) == ("ok", True, "[cut]")
    assert run_python("for n in range(1001): open(str(n), 'w').close()", folder).status == "disk"


@pytest.mark.parametrize(
    ("program", "cause"), [(None, "apt install bubblewrap"), ("echo no >&2; exit 1", r"fails.*no")]
)
def test_without_a_sandbox_code_is_refused_and_never_run(folder, tmp_path, monkeypatch, program, cause):
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    (result,) = run(folder, code)
    assert (result.status, result.share, result.retry, result.reason) == ("unscored", None, True, sandbox_problem())
    with pytest.raises(UserError, match=cause):
        run_python(code, folder)
    assert not (tmp_path / "ran").exists()


@needs_sandbox
@needs_real_data
def test_the_gold_rules_give_the_points_of_the_authors_executor():
    """On one folder of each task. `benchmarks/code_rules.py` runs them all."""
    from benchmarks.code_rules import REFERENCE

    rubrics, expected = read_gold_rubrics(real_data()).rubrics, defaultdict(dict)
    for row in json.loads(REFERENCE.read_bytes())["rows"]:
        expected[row["task_id"]].setdefault(row["folder"], []).append(row)
    for task, folders in expected.items():
        name, rows = max(folders.items(), key=lambda item: sum(row["points"] + row["raised"] for row in item[1]))
        criteria = {criterion.name: criterion for criterion in rubrics[task].rubric.every_criterion()}
        results = run(real_data() / "gdpval/model_deliverables" / task / name, *(criteria[row["rule"]] for row in rows))
        for row, result in zip(rows, results, strict=True):
            assert result.share * row["weight"] == pytest.approx(min(max(row["points"], 0), row["weight"]), abs=1e-6)
            assert result.status == ("error" if row["raised"] else "scored")
