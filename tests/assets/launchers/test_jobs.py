import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from dagster import MaterializeResult, asset, materialize

import rpa_assets
from rpa_assets.assets.factory import RESOURCES
from rpa_assets.assets.pipes import launch
from rpa_assets.engine.sources.models import EndpointSource
from rpa_assets.engine.sources.plugins import FunctionSource
from rpa_assets.engine.sources.source import Resolved
from rpa_assets.engine.stage import Label, Resolution
from rpa_assets.launchers.launcher import WorkerCrashed
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.types.errors import UserError
from tests.assets.lab import survivors, wait_until
from tests.assets.launchers.chores import Chore
from tests.assets.launchers.fake_cluster import TOKEN, Job

LABEL = Label("policy/s/m", "")
KEY = "sk-a-key-that-must-not-be-stored"
STEP = """
from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.launchers.launcher import Job, job_folder
from rpa_assets.engine.stage import Label, Resolution
from rpa_assets.storage.workspace import Workspace
from tests.assets.launchers.chores import Chore
import base64, pickle, time
from dagster_pipes import encode_param

stage, run = Chore(Label("policy/s/m", ""), "hang"), Resolution(Workspace.from_environment(), {})
with job_folder(run, remote=True) as folder:
    context = {"data": {"extras": {"job": base64.b64encode(pickle.dumps((stage, run))).decode()}}}
    messages = {"path": str(folder / "pipes.jsonl")}
    pipes = {"DAGSTER_PIPES_CONTEXT": encode_param(context), "DAGSTER_PIPES_MESSAGES": encode_param(messages)}
    chosen_launcher().run(Job(stage, run, "a-run", folder, pipes, time.sleep))
"""


@pytest.fixture
def run(home):
    return Resolution(home.workspace, {})


def build(stage, run, **options):
    @asset(required_resource_keys={"launcher"})
    def step(context):
        try:
            launch(context, stage, run, **options)
        except Exception as error:
            raised.append(error)
        return MaterializeResult()

    raised = []
    materialize([step], resources=RESOURCES)
    if raised:
        raise raised[0]
    return run.folder(stage).finished().facts


def hanging(stage, run):
    """The worker and its child, once they have written a checkpoint."""
    checkpoint = run.folder(stage).partial / "checkpoint"
    wait_until(checkpoint.exists)
    return [psutil.Process(int(pid)) for pid in checkpoint.read_text().split()]


def test_a_job_gets_its_gpus_and_keys_and_its_words_reach_the_step(cluster, home, monkeypatch, capsys):
    cluster.nodes = [{"CPU": 4.0}, {"CPU": 8.0, "GPU": 4.0}]
    for name, value in {"JUDGE_KEY": KEY, "LISTED": "yes", "UNLISTED": "no", "RPA_RAY_ENV": "LISTED"}.items():
        monkeypatch.setenv(name, value)
    judge = EndpointSource.of(EndpointSettings(url=cluster.url, model="m", key_variable="JUDGE_KEY"))
    stage, run = Chore(LABEL, gpus=2, reads=(judge,)), Resolution(home.workspace, {judge: Resolved(judge.name, Path())})
    stored = []

    def note_what_is_stored(entrypoint):
        stored.extend(file.read_bytes() for file in home.workspace.root.rglob("*") if file.is_file())
        return entrypoint

    cluster.on_the_node = note_what_is_stored
    facts = build(stage, run)
    assert [facts[name][::-1] for name in ("JUDGE_KEY", "LISTED", "UNLISTED")] == [KEY, "yes", ""]
    assert facts["cwd"] == str(home.root)
    ((name, job),) = cluster.jobs.items()
    assert run.fingerprint(stage) in name and job.request["entrypoint_num_gpus"] == 2
    said = capsys.readouterr().err
    assert "A library's own words" in said and '"done": 1, "total": 2' in (home.root / "journal").read_text()
    everything = b"".join(stored) + (json.dumps(job.request) + job.log.read_text() + said).encode()
    assert stored and KEY.encode() not in everything and TOKEN.encode() not in everything
    assert not any(home.workspace.runs.glob("job-*"))


def test_a_users_mistake_is_not_tried_again(cluster, run):
    cluster.nodes = [{}, {"CPU": 8.0}, {"CPU": 4.0}]
    with pytest.raises(UserError, match=r"^s\.yaml: a mistake$"):
        build(Chore(LABEL, "mistake"), run)
    assert [job.request["entrypoint_num_cpus"] for job in cluster.jobs.values()] == [4]


def test_a_job_that_is_lost_with_its_node_resumes_though_the_head_falters(cluster, run):
    stage, cluster.nodes = Chore(LABEL, "hang"), [{"CPU": 2.0}, {"GPU": 1.0}]
    with ThreadPoolExecutor() as pool:
        facts = pool.submit(build, stage, run)
        family, cluster.outages = hanging(stage, run), 2
        wait_until(lambda: not cluster.outages)
        (first,) = cluster.jobs.values()
        cluster.nodes.pop()
        first.end(status="FAILED", error_type="JOB_SUPERVISOR_ACTOR_DIED", message="Job supervisor actor died")
        assert survivors(family) == []
        assert facts.result()["resumed"] == 1
    assert {name[-2:]: job.request["entrypoint_num_gpus"] for name, job in cluster.jobs.items()} == {"-1": 1, "-2": 1}


def test_cancelling_stops_the_job(cluster, run):
    stage, cancelled = Chore(LABEL, "hang"), threading.Event()
    with ThreadPoolExecutor() as pool:
        launched = pool.submit(build, stage, run, cancelled=cancelled)
        family = hanging(stage, run)
        cancelled.set()
        with pytest.raises(CancelledError):
            launched.result()
    assert survivors(family) == []
    assert [job.state()["status"] for job in cluster.jobs.values()] == ["STOPPED"]


def test_no_process_outlives_a_step_that_is_killed(cluster, run):
    with subprocess.Popen([sys.executable, "-c", STEP], env=os.environ | cluster.environment) as step:
        family = hanging(Chore(LABEL, "hang"), run)
        step.send_signal(signal.SIGKILL)
    (job,) = cluster.jobs.values()
    assert survivors([*family, psutil.Process(job.process.pid)]) == []


def test_waiting_too_long_is_no_attempt_and_losses_are_counted(cluster, run):
    waited = {"status": "FAILED", "error_type": "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"}
    killed = {"status": "FAILED", "driver_exit_code": 137}
    cluster.fates = [waited, killed, waited, killed, killed, {"status": "STOPPED"}]
    with pytest.raises(WorkerCrashed, match=r"was killed.* last of 3 attempts"):
        build(Chore(LABEL), run)
    assert len(cluster.jobs) == 5
    cluster.outages = 1
    with pytest.raises(WorkerCrashed, match="-6 was stopped"):
        build(Chore(LABEL), run)


def test_a_head_that_falters_over_a_submission_gets_the_job_once(cluster, run):
    cluster.refusals, cluster.lost_answers, cluster.fates = 1, 1, [{"status": "STOPPED"}]
    with pytest.raises(WorkerCrashed, match="-1 was stopped"):
        build(Chore(LABEL), run)
    assert len(cluster.jobs) == 1


def test_a_rerun_stops_the_orphan_of_its_own_workspace(cluster, run, tmp_path):
    other = Resolution(type(run.workspace)(tmp_path / "other").create(), {})
    cluster.fates = [{"status": "STOPPED"}] * 3
    for where in (run, other):
        with pytest.raises(WorkerCrashed):
            build(Chore(LABEL), where)
    own, others = cluster.jobs
    cluster.jobs = {name: Job({}, status="PENDING") for name in (own, others)}
    with pytest.raises(WorkerCrashed):
        build(Chore(LABEL), run)
    assert [cluster.jobs[name].state()["status"] for name in (own, others)] == ["STOPPED", "PENDING"]


def test_a_node_that_cannot_see_the_workspace_says_so(cluster, run):
    cluster.on_the_node = lambda entrypoint: entrypoint.replace(".rpa", "elsewhere")
    with pytest.raises(UserError, match=r"On Ray's node .*: the workspace .* is not there.* Put RPA_HOME on storage"):
        build(Chore(LABEL), run)


def test_a_node_whose_locks_are_its_own_is_refused(cluster, run, tmp_path):
    def with_a_copy(entrypoint):
        shutil.copytree(run.workspace.runs, tmp_path / "copy" / "runs")
        return entrypoint.replace(".rpa", "copy")

    cluster.on_the_node = with_a_copy
    with pytest.raises(UserError, match=r"file locks .* do not show"):
        build(Chore(LABEL), run)


def test_a_node_with_other_code_is_refused(cluster, run, tmp_path):
    for package in ("rpa_assets", "rpa_core"):
        source = Path(rpa_assets.__file__).parents[1] / package
        shutil.copytree(source, tmp_path / "older" / package, ignore=shutil.ignore_patterns("studies"))
    with (tmp_path / "older/rpa_core/algorithms/grpo.py").open("a") as file:
        file.write("EPSILON = 1\n")
    cluster.environment["PYTHONPATH"] = str(tmp_path / "older")
    with pytest.raises(UserError, match=r"has other code of rpa-lab .* Install the same"):
        build(Chore(LABEL), run)
    assert not run.folder(Chore(LABEL)).partial.exists()


def test_a_node_that_cannot_read_a_source_names_it(cluster, home):
    reward = FunctionSource("mine:checksum", home.studies)
    cluster.on_the_node = lambda entrypoint: f"rm -r {shlex.quote(str(home.studies))}; {entrypoint}"
    with pytest.raises(UserError, match=r"cannot read 'mine:checksum' \(.*studies\)"):
        build(Chore(LABEL, reads=(reward,)), Resolution(home.workspace, {reward: Resolved("x", home.studies)}))


def test_a_node_without_the_project_says_what_to_install(cluster, run, monkeypatch):
    monkeypatch.setenv("RPA_RAY_PYTHON", "/no such/python")
    with pytest.raises(UserError, match=r"cannot start rpa-lab .*not found.* the extra `ray`.* RPA_RAY_PYTHON"):
        build(Chore(LABEL), run)
