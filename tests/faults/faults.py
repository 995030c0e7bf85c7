"""Each fault: what is done to a run or its workspace, and what must hold afterwards."""

import math
import os
import shutil
import socket
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import count, groupby

from rpa_assets.results.store import record_study
from rpa_assets.storage.workspace import Workspace
from tests.assets.built_here import teach
from tests.assets.lab import wait_until
from tests.assets.results.built import outputs, start
from tests.faults import findings
from tests.faults.runs import VICTIMS, Started
from tests.faults.studies import KEY
from tests.server import Answer

PAGE = 4096
ON_A_SMALL_DISK = """
    mount -t tmpfs -o "size=$DISK_BYTES" tmpfs "$RPA_HOME" || exit 99
    "$@"; status=$?
    cp -a "$RPA_HOME" "$RPA_HOME.left" && exit $status
"""
NOTEBOOK = """
    import duckdb
    connection = duckdb.connect(workspace.database)
    print(flush=True), input()
    print(connection.execute("SELECT count(*) FROM item_scores").fetchone()[0])
"""
AT_ONCE = 8


def kill(trial):
    """SIGKILL at a random moment, for the command, Dagster, a step, a worker, Dagster's process group, or all."""
    _interrupt(trial)
    trial.recover()
    trial.expect_each_built_once()


def _interrupt(trial):
    timeline = trial.unbroken.timeline
    # The first kill is in the trial's band, and the others anywhere.
    for share in sorted([trial.share(), *(trial.random.random() for _ in range(trial.times - 1))]):
        moment, victims = share * timeline[-1], trial.random.sample(VICTIMS, len(VICTIMS))
        while True:
            run = trial.start()
            victim = run.wait_for(moment, timeline) and run.kill(victims)
            if trial.end(run).process.returncode and victim:
                break
            assert not run.process.returncode, run.text
            # It finished all the same, and that is no trial.
            shutil.rmtree(trial.home)
            moment *= 0.9
        trial.done.append(f"killed {victim} at {moment:.1f} s, after {len(run.keys('built ', 'cached '))} stages")


def tear(trial):
    """A kill, and then a file of the unfinished stage is cut short, as a power cut may leave it."""
    _interrupt(trial)
    unfinished = [file for file in _files(trial.home) if ".partial" in str(file)]
    _cut(trial, unfinished or _files(trial.home))
    trial.recover()


def cut(trial):
    """Files of a finished workspace are cut short. Each part of the workspace is as likely as any other."""
    trial.copy_unbroken()
    before, parts = findings.manifests(trial.home), _parts(trial.home)
    damaged = [_cut(trial, part) for part in trial.random.sample(parts, min(trial.times, len(parts)))]
    run = trial.recover()
    for folder, manifest in findings.manifests(trial.home).items():
        own = [file for file in damaged if file.is_relative_to(folder)]
        if manifest["created_at"] != before[folder]["created_at"] and manifest["inputs"] == before[folder]["inputs"]:
            trial.expect(any(f"{file}: damaged" in run.text for file in own), f"{folder} was built with no cause named")
        for name, listed in manifest["files"].items():
            trial.expect((folder / name).stat().st_size == listed["size"], f"{folder / name} is still cut short")


def _files(home):
    return sorted(file for file in home.rglob("*") if file.is_file() and file.stat().st_size)


def _parts(home):
    return [list(files) for _, files in groupby(_files(home), lambda file: file.relative_to(home).parts[0])]


def _cut(trial, files):
    if not files:
        return None
    file = trial.random.choice(files)
    size = file.stat().st_size
    os.truncate(file, left := trial.random.choice([0, trial.random.randrange(size), size - 1]))
    trial.done.append(f"cut {file.relative_to(trial.home)} from {size} to {left} bytes")
    return file


def disk(trial):
    """The workspace is on a tmpfs that is too small, in a mount namespace of the run's own. Then there is room."""
    _fill(trial)
    trial.recover()
    trial.expect_each_built_once()


def _fill(trial):
    needed = sum(math.ceil(file.stat().st_size / PAGE) for file in _files(trial.unbroken.home))
    size = max(1, int(trial.share() * needed)) * PAGE
    trial.home.mkdir()
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh"]
    run = trial.end(trial.start(wrapper=wrapper, DISK_BYTES=size))
    trial.home.with_name(f"{trial.home.name}.left").replace(trial.home)
    trial.done.append(f"{size // 1024} of {needed * PAGE // 1024} kB: {len(run.keys('built '))} stages were built")
    trial.expect(not run.process.returncode or "Make room" in run.text, f"no word of the disk: {run.text[-600:]}")


def mixed(trial):
    """A full disk, then a kill, then a cut file in every part of the workspace, and only then the next run."""
    _fill(trial)
    _interrupt(trial)
    for part in _parts(trial.home):
        _cut(trial, part)
    trial.recover()


def judge(trial):
    """From a random call on, the server that judges hangs up, or fails with the key in its message. Then it is back."""
    assert trial.unbroken.calls, "this study asks no server"
    last, calls = int(trial.share() * trial.unbroken.calls), count()
    failures = [Answer(hang_up=True), Answer(f"no use: {KEY}", status=500)]
    trial.server.answer = lambda call: teach(call) if (number := next(calls)) < last else failures[number % 2]
    run = trial.end(trial.start())
    trial.done.append(f"gone after {last} of {trial.unbroken.calls} calls")
    trial.expect("next run" in run.text, "nothing was said of the failed calls")
    trial.server.answer, before = teach, len(trial.server.calls)
    trial.recover()
    trial.expect(len(trial.server.calls) - before == trial.unbroken.calls - last, "an answer was paid for twice")


def mlflow(trial):
    """A real MLflow server is killed at a random moment, and is back for the next run, which trains nothing."""
    assert trial.unbroken.aliases, "this study trains no model"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    uri, timeline = f"http://ada:{KEY}@127.0.0.1:{port}", trial.unbroken.timeline
    with _mlflow_server(trial.folder, port):
        run = trial.start(MLFLOW_TRACKING_URI=uri)
        run.wait_for(moment := trial.share() * timeline[-1], timeline)
    trial.done.append(f"gone at {moment:.1f} s, after {len(run.keys('built '))} stages")
    trial.expect(not trial.end(run).process.returncode, "the run failed with its tracking")
    with _mlflow_server(trial.folder, port):
        trial.recover(trial.folder / "server.db", MLFLOW_TRACKING_URI=uri)
    trial.expect_each_built_once()


@contextmanager
def _mlflow_server(folder, port):
    def listens():
        assert server.process.poll() is None, server.text
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", port))

    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    places = ["--backend-store-uri", "sqlite:///server.db", "--artifacts-destination", "artifacts"]
    server = Started([*command, *places], folder / "mlflow.txt", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    try:
        wait_until(listens)
        yield
    finally:
        server.kill_all()
        server.end(60)


def crowd(trial):
    """Eight runs start at once: two each of four studies that share every stage. A notebook holds the results open."""
    record_study(Workspace(trial.home), "empty", [])
    notebook = start(NOTEBOOK, trial.home)
    try:
        notebook.stdout.readline()
        names = [f"trial_{number // 2}" for number in range(AT_ONCE)]
        runs = [trial.end(run) for run in [trial.start(name) for name in names]]
        notebook.stdin.write("\n")
        seen = int(outputs(notebook)[0])
    finally:
        notebook.kill()
    trial.expect(not any(run.process.returncode for run in runs), "a run failed")
    trial.expect(seen == len(set(names)) * len(trial.unbroken.numbers["item_scores"]), f"the notebook sees {seen} rows")
    built = Counter(key.replace(name, "") for name, run in zip(names, runs, strict=True) for key in run.keys("built "))
    trial.expect(built.pop("report/", 0) == AT_ONCE and set(built.values()) == {1}, f"builds: {built}")
    trial.expect(len(trial.server.calls) == trial.unbroken.calls, "a server was asked twice")
    trial.done.append(f"{AT_ONCE} runs built {[len(run.keys('built ')) - 1 for run in runs]} stages; {seen} rows")
    for name in sorted(set(names)):
        trial.check(name)


def move(trial):
    """The finished workspace is somewhere else."""
    trial.copy_unbroken()
    run = trial.recover()
    trial.expect(len(run.keys("built ")) == 1, f"more than the report was built: {run.keys('built ')}")


FAULTS = {fault.__name__: fault for fault in (kill, tear, cut, disk, mixed, judge, mlflow, crowd, move)}
