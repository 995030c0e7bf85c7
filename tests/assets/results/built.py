"""Small finished stages, and processes that race, for the tests of storage and reports."""

import multiprocessing
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE
from textwrap import dedent

from rpa_assets.engine.provenance import running_code
from rpa_assets.results.store import StudyStage, publish
from rpa_assets.storage.stage_folders import Manifest, StageFolder
from rpa_core.types.rows import CalibrationRow, ScoreRow, append_rows

AWKWARD = """it's "a" [b] *? {c,d} 100%20 #1 seed=3 角色"""


def build(workspace, kind, fingerprint, *, settings=None, inputs=None, facts=None, warnings=(), **tables):
    stage = StageFolder(workspace.create(), kind, fingerprint)
    stage.partial.mkdir(parents=True)
    for table, rows in tables.items():
        append_rows(stage.partial / f"{table}.jsonl", rows)
    if kind in ("sft", "policy"):
        (stage.partial / "model").mkdir()
        (stage.partial / "model" / "adapter_model.safetensors").write_bytes(fingerprint.encode())
    ran = {"code": running_code(), "hardware": {"processor": "a test's"}}
    stage.commit(Manifest(kind, fingerprint, settings or {}, inputs or {}, facts or {}, list(warnings), **ran))
    return stage


def score(item, value, character="", metric="reward", status="scored", language="en", trimmed=False, **more):
    return ScoreRow(metric, str(item), character, language, f"reply {item}", value, status, trimmed, **more)


def scores(values, characters=None, **more):
    return [score(item, value, characters[item] if characters else "", **more) for item, value in enumerate(values)]


def calibrated(workspace, pearsons, judge="gpt", language="en", served_by=None):
    """Build and publish a judge's agreement on some of CharacterBench's columns."""
    rows = [
        CalibrationRow(
            "characterbench", f"of {metric}", metric, language, r, r - 0.1, r + 0.1, 3, 99, 1, judge, served_by
        )
        for metric, r in pearsons.items()
    ]
    fingerprint = f"calibration-{judge}-{language}"
    publish(workspace, build(workspace, "calibration", fingerprint, calibrations=rows))
    return StudyStage(fingerprint, "calibration", fingerprint)


def evaluated(workspace, fingerprint, rows, model="sft", seed=0, benchmark="heldout", part=None, facts=None):
    """Build and publish a stage of scores, and give its place in a study."""
    publish(workspace, build(workspace, "eval", fingerprint, facts=facts, item_scores=rows))
    return StudyStage(f"eval/{model}/{seed}/{benchmark}", "eval", fingerprint, model, seed, None, benchmark, part)


def start(code, *arguments):
    """Run Python code in a process of its own, with `workspace` made from the first argument."""
    prelude = "import sys\nfrom rpa_assets.storage.workspace import Workspace\nworkspace = Workspace(sys.argv[1])\n"
    command = [sys.executable, "-c", prelude + dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[3], stdin=PIPE, stdout=PIPE, text=True)


def outputs(*processes):
    texts = [process.communicate(timeout=300)[0].strip() for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes)
    return texts


def race(job, count):
    """The results of `job(0)`, `job(1)` and so on, in processes that start together. Call it inside `start`.

    They are forked, so that they pay for their imports once.
    """
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(count), context.SimpleQueue()

    def run(number):
        barrier.wait()
        results.put(job(number))

    processes = [context.Process(target=run, args=(number,)) for number in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * count
    return sorted(results.get() for _ in processes)
