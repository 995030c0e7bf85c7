"""A folder with a user's studies and a workspace, and the commands as a user types them there."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution, as_loaded
from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.workspace import Workspace

RPA = [str(Path(sys.executable).with_name("rpa"))]
MATERIALIZE = [sys.executable, "-m", "dagster", "asset", "materialize", "-m", "rpa_assets.definitions", "--select"]
INHERITED = ("RPA_", "DAGSTER_HOME", "MLFLOW_TRACKING_URI", "HF_")

REWARD = """
import os, pathlib, subprocess, time

def checksum(prompt, output):
    if os.environ.get("HOLD") and any(pathlib.Path(".rpa/stages/policy").glob("*.partial/checkpoints/*")):
        subprocess.Popen(["sleep", "600"])
        pathlib.Path(os.environ["HOLD"]).touch()
        time.sleep(600)
    if os.environ.get("JUDGE_IS_DOWN"):
        return None
    return sum(output.text.encode(errors="replace")) % 101 / 100
"""


def small_study(model):
    """The built-in rewards are 0 for every reply of random weights, so a checksum makes the rewards vary."""
    return {
        "model": str(model),
        "rewards": {"checksum": {"weight": 1.0, "function": "mine:checksum"}},
        "sft": {"epochs": 1, "max_items": 4, "batch_size": 2, "validation_items": 0, "learning_rate": 0.01},
        "rl": {
            "steps": 2,
            "groups_per_step": 2,
            "group_size": 3,
            "max_new_tokens": 8,
            "validation_items": 0,
            "learning_rate": 0.01,
            "checkpoint_every": 1,
            "methods": [{"method": "crpo", "character_groups": None}],
        },
        "evaluate": {"max_new_tokens": 8, "benchmarks": [{"name": "heldout", "max_items": 6}]},
    }


def code_version(stage):
    return as_loaded([stage], Workspace.named()).fingerprint(stage)


def character(name, split, profile=None):
    dialogue = {"focus": "Style", "turns": [{"user": f"Hello, {name}."}], "reply": f"{name} here."}
    return {"name": name, "split": split, "profile": profile or f"{name} is a baker.", "dialogues": [dialogue]}


class Lab:
    def __init__(self, root):
        self.root = root
        self.studies = root / "studies"
        self.workspace = Workspace(root / ".rpa")
        self.write("mine.py", REWARD)

    def write(self, name, content):
        path = self.studies / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path

    def write_cast(self, **profiles):
        for name, split in (("Ann", "train"), ("Bo", "validation"), ("Cy", "heldout")):
            self.write(f"cast/{name}.yaml", character(name, split, profiles.get(name)))

    def environment(self, **changes):
        """Nothing can reach a network: the hub is offline, and the benchmarks are looked for on disk."""
        own = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(self.root / "hf"), "RPA_DATA_DIR": str(self.root / "data")}
        return own | offline | {"OMP_NUM_THREADS": "1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | changes

    def start(self, command, **variables):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self.environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A test runner in the background ignores Ctrl-C, and its children would too.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def call(self, command, **variables):
        return finish(self.start(command, **variables))

    def rpa(self, *arguments, **variables):
        return self.call([*RPA, *map(str, arguments)], **variables)

    def materialize(self, selection, **variables):
        self.use_the_projects_dagster_yaml()
        return self.call([*MATERIALIZE, selection], **variables)

    def use_the_projects_dagster_yaml(self):
        (self.root / "dagster.yaml").write_bytes((Path(__file__).parents[2] / "dagster.yaml").read_bytes())

    def sql(self, query):
        return json.loads(self.rpa("sql", query, "--json").stdout)

    def resolve(self, file):
        plan = load_plan(file)
        found = require_all(plan.sources(), lambda source: source.resolve(self.workspace, download=False))
        return {stage.label.key: stage for stage in plan.stages}, Resolution(self.workspace, found)

    def build(self, study):
        """The study `s`, in this process and without Dagster. Gives the keys that were built, and each one's folder."""
        stages, run = self.resolve(self.write("s.yaml", study))
        built = set()
        for key, stage in stages.items():
            if stage.stored and not is_complete(stage, run):
                build_stage(stage, run, lambda *_: None)
                built.add(key)
        return built, {key: run.path(stage) for key, stage in stages.items()}

    def stage_kinds(self):
        """Those that wrote anything. The hidden marker that a build begins with is no output."""
        return {file.parents[1].name for file in self.workspace.stages.glob("*/*/[!.]*")}


def finish(process):
    try:
        output, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def wait_until(condition):
    """The deadline only keeps a broken build from hanging."""
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def survivors(processes):
    """Those that have not ended within a generous while. They are then killed, so that a failed test leaves none."""

    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while any(map(lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    alive = {process: process.cmdline() for process in processes if lives(process)}
    for process in alive:
        process.kill()
    return list(alive.values())


def refusal(result):
    """The message of a command that refused its input as it should."""
    assert result.returncode != 0
    assert "Traceback" not in result.stdout + result.stderr
    assert len(result.stderr.splitlines()) <= 6, result.stderr
    return result.stderr
