"""Runs a study on a real Ray cluster of two nodes on this machine, with faults, and compares it with a local run.

A second cluster, whose nodes declare no GPU, then loses a node under an evaluation in shards.

Ray reaches for public addresses whatever its flags say. So the script starts itself again under Linux's `unshare`,
where it has no network but loopback and sees no processes but its own, all of which end with it.

The study's models must be downloaded already. Its RL stage needs three steps, and a checkpoint after each.
"""

import argparse
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx2
import psutil
import yaml

from rpa_assets.launchers.ray.api import ClusterSettings, NoAnswer, RayApi
from rpa_assets.launchers.supervisor import supervised
from rpa_assets.plan.catalog import find_plan
from rpa_core.types.errors import UserError

BIN = Path(sys.executable).parent
HEAD, DASHBOARD = "127.0.0.1:6379", "http://127.0.0.1:8265"
ENTRYPOINT, WORKER = "rpa_assets.launchers.ray.node", "rpa_assets.worker"
PATIENCE_SECONDS = 600
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
INIT = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
"""The shell stays, to reap orphans: Ray takes a zombie for a live process."""
SLOW_MACHINE = {
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "300",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "300",
    "RAY_raylet_start_wait_time_s": "300",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_agent_register_timeout_ms": "300000",
}
"""Some thirty processes start at once, perhaps on one core."""
LEADERBOARD = "FROM leaderboard ORDER BY ALL"

Process = subprocess.Popen[bytes]
failures: list[str] = []


def check(holds: object, claim: str) -> None:
    """A failure does not stop the later checks, since the cluster and the study take minutes."""
    print(f"{time.strftime('%X')} {'ok' if holds else 'FAILED':6} {claim}", flush=True)
    if not holds:
        failures.append(claim)


def wait_for(condition: Callable[[], Any], what: str, process: Process | None = None) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        if time.monotonic() > deadline or (process and process.poll() is not None):
            sys.exit(f"Waited in vain for {what}. The folder has the logs.")
        time.sleep(0.5)
    return found


def processes(*arguments: str) -> list[psutil.Process]:
    """Those whose command has all these arguments."""
    return [one for one in psutil.process_iter(["cmdline"]) if set(arguments) <= set(one.info["cmdline"] or ())]


def ask(path: str) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    return httpx2.get(DASHBOARD + path, headers=headers, timeout=60).raise_for_status().json()


def jobs(kind: str = "", status: str | None = None) -> list[dict[str, Any]]:
    own = [job for job in ask("/api/jobs/") if (job["submission_id"] or "").startswith(f"rpa-{kind}")]
    return sorted((job for job in own if status in (None, job["status"])), key=lambda job: job["start_time"])


def check_devices(device: str) -> None:
    """Ray's record of a job does not say what it held. That of the actor that ran it does."""
    actors = ask("/api/v0/actors?detail=true&limit=10000")["data"]["result"]["result"]
    holds = {actor["name"].partition("job_actor_")[2]: actor["required_resources"] for actor in actors}
    ran = [job for job in jobs() if job["driver_node_id"] and not job["submission_id"].startswith("rpa-check")]
    held = all(holds[job["submission_id"]] == {device: 1} for job in ran)
    nodes = {job["driver_node_id"] for job in ran}
    check(held and len(nodes) == 2, f"{len(ran)} jobs held 1 {device} each, and both nodes had some")


def live_nodes() -> int:
    with suppress(NoAnswer):
        return len(RayApi(ClusterSettings.from_environment()).nodes())
    return 0


def ports(first: int) -> list[str]:
    """A node waits only 15 s for an agent that chooses its own port, and two nodes would race for a worker's."""
    agents = ("dashboard-agent-listen", "dashboard-agent-grpc", "metrics-export", "runtime-env-agent", "min-worker")
    return [*(f"--{agent}-port={port}" for port, agent in enumerate(agents, first)), f"--max-worker-port={first + 99}"]


@contextmanager
def two_nodes(folder: Path, gpus: int) -> Iterator[Process]:
    """Each declares these GPUs, which need not exist. It gives the process that leads the second node's group."""
    # With --block, a node would end when its unused client server is slow to start.
    start = ["sh", "-c", '"$@" && exec sleep infinity', "sh", str(BIN / "ray"), "start", "--disable-usage-stats"]
    start += ["--num-cpus=1", f"--num-gpus={gpus}", "--object-store-memory=100000000", "--node-ip-address=127.0.0.1"]
    with folder.with_suffix(".log").open("wb") as log:
        quiet = {"stdout": log, "stderr": subprocess.STDOUT}
        with supervised([*start, "--head", f"--temp-dir={folder}", *ports(7000)], **quiet) as head:
            wait_for(lambda: live_nodes() == 1, "the head", head)
            with supervised([*start, f"--address={HEAD}", *ports(7100)], **quiet) as second:
                wait_for(lambda: live_nodes() == 2, "the second node", second)
                yield second


class Workspace:
    def __init__(self, home: Path) -> None:
        self.home, self._said = home, home.with_suffix(".out")
        self._environment = os.environ | {"RPA_HOME": str(home)}

    @contextmanager
    def running(self, study: str) -> Iterator[Process]:
        with self._said.open("ab") as said:
            self._start = said.tell()
            run = subprocess.Popen([BIN / "rpa", "run", study], env=self._environment, stdout=said, stderr=said)
        try:
            yield run
        finally:
            run.kill()
            run.wait()

    def finish(self, run: Process) -> str:
        """What this run printed."""
        if run.wait():
            sys.exit(f"The run failed; see {self._said}")
        return self._said.read_bytes()[self._start :].decode()

    def sql(self, query: str) -> list[dict[str, Any]]:
        return json.loads(subprocess.check_output([BIN / "rpa", "sql", query, "--json"], env=self._environment))

    def checkpoint(self) -> int:
        """The last step that the unfinished RL stage has saved."""
        files = self.home.glob("stages/policy/*.partial/checkpoints/step_*.pt")
        return max((int(file.stem.removeprefix("step_")) for file in files), default=0)

    def files(self, pattern: str) -> dict[Path, bytes]:
        return {file.relative_to(self.home): file.read_bytes() for file in self.home.glob(f"stages/*/*/{pattern}")}


def refuse_tokens() -> None:
    for token, message in ((None, "needs a token"), ("another", "refuses the token")):
        said = ""
        try:
            RayApi(replace(ClusterSettings.from_environment(), token=token)).nodes()
        except UserError as error:
            said = str(error)
        check(message in said, f"the cluster {message}")


def interrupt(workspace: Workspace, study: str, how: signal.Signals) -> None:
    """Once a running RL job has a checkpoint. SIGKILL goes to Dagster and its steps too, so none can tell Ray."""
    with workspace.running(study) as run:
        wait_for(workspace.checkpoint, "a checkpoint", run)
        (job,) = wait_for(lambda: processes(WORKER) and jobs("policy", "RUNNING"), "the RL job", run)
        began = time.monotonic()
        if how == signal.SIGKILL:
            os.killpg(os.getpgid(processes("dagster", "materialize")[0].pid), how)
        run.send_signal(how)
        wait_for(lambda: not processes(WORKER) and not processes(ENTRYPOINT), "the workers to end")
        seconds = time.monotonic() - began
        run.wait()
    wait_for(lambda: not jobs(status="RUNNING"), "the jobs to end")
    (status,) = (one["status"] for one in jobs() if one["submission_id"] == job["submission_id"])
    stopped = workspace.checkpoint() and status == ("FAILED" if how == signal.SIGKILL else "STOPPED")
    check(stopped, f"{how.name} to the run: its RL job is {status}, and no worker was left after {seconds:.1f} s")


def kill_a_job(workspace: Workspace, study: str) -> None:
    earlier = workspace.checkpoint()
    with workspace.running(study) as run:
        wait_for(lambda: workspace.checkpoint() > earlier, "another checkpoint", run)
        (job,) = jobs("policy", "RUNNING")
        (entrypoint,) = (one for one in processes(ENTRYPOINT) if one.info["cmdline"][-1] in job["entrypoint"])
        entrypoint.kill()
        step = workspace.checkpoint()
        said = workspace.finish(run)
    check(f"Resumed from step {earlier} " in said, f"the next run resumed from step {earlier}")
    resumed = f"{job['submission_id']} was killed" in said and f"Resumed from step {step} " in said
    check(resumed, f"a killed job was submitted again, and resumed from step {step}")


def compare(local: Workspace, on_ray: Workspace) -> None:
    expected, found = local.sql(LEADERBOARD), on_ray.sql(LEADERBOARD)
    check(expected and found == expected, f"the leaderboard's {len(found)} rows equal the local run's")
    for what, pattern in (("trained models", "model/*.safetensors"), ("files of replies", "replies.jsonl")):
        files = on_ray.files(pattern)
        check(files and files == local.files(pattern), f"{len(files)} {what} equal the local run's, byte for byte")
    logs = on_ray.home.glob("runs/*.log")
    check(any("Resumed from step" in log.read_text() for log in logs), "a worker's messages are in Dagster's log")


def lose_a_node(workspace: Workspace, study: str, node: Process) -> None:
    """While one model's replies are made again in two shards, one on each node."""
    plan = find_plan(study)
    settings = yaml.safe_load(plan.file.read_text())
    settings["compute"] = settings.get("compute", {}) | {"shards": 2}
    sharded = workspace.home.with_name(plan.file.name)
    sharded.write_text(yaml.safe_dump(settings))
    replies = min(workspace.home.glob("stages/replies/*/replies.jsonl"))
    whole = replies.read_text().splitlines()
    shutil.rmtree(replies.parent)
    with workspace.running(str(sharded)) as run:
        wait_for(lambda: len(jobs("shard", "RUNNING")) == 2, "both shards", run)
        os.killpg(node.pid, signal.SIGKILL)
        said = workspace.finish(run)
    check("Resuming, since" in said and live_nodes() == 1, "a shard that was lost with its node was built on the other")
    check(replies.read_text().splitlines() == whole, f"the shards' {len(whole)} replies equal those of one job")
    check(not processes(WORKER) and not processes(ENTRYPOINT), "no worker is left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "folder", type=Path, help="a short path, since Ray's sockets go there; its `local` is used again"
    )
    parser.add_argument("--study", default="smoke")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.unshared:
        os.execvp(UNSHARE[0], [*UNSHARE, *INIT, sys.executable, *sys.argv, "--unshared"])
    if os.getppid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("--unshared is the script's own; leave it out")
    folder, study = arguments.folder.absolute(), arguments.study
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "on_ray").exists():
        parser.error(f"{folder / 'on_ray'} holds an earlier run; delete it")
    # The number of threads changes the order of sums.
    os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", RPA_RAY_ADDRESS="", NO_PROXY="*", no_proxy="*")
    local = Workspace(folder / "local")
    if not any(local.home.glob("reports/*.html")):
        with local.running(study) as run:
            local.finish(run)
    os.environ.update(SLOW_MACHINE, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    os.environ.update(RPA_RAY_ADDRESS=DASHBOARD, RPA_RAY_PYTHON=sys.executable)
    on_ray = Workspace(folder / "on_ray")
    with two_nodes(folder / "gpus", gpus=1):
        refuse_tokens()
        interrupt(on_ray, study, signal.SIGTERM)
        interrupt(on_ray, study, signal.SIGKILL)
        kill_a_job(on_ray, study)
        compare(local, on_ray)
        check_devices("GPU")
    with two_nodes(folder / "cpus", gpus=0) as second:
        lose_a_node(on_ray, study, second)
        check_devices("CPU")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
