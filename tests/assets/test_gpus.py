"""`gpus` in a study, and the processes of a stage's ranks. What they compute is in core/training/test_ranks.py."""

import asyncio
import logging
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from dagster._utils.tags import TagConcurrencyLimitsCounter
from safetensors.torch import load_file

from rpa_assets.assets.factory import DEVICE_TAG, _configuration, build_assets
from rpa_assets.engine.ranks import RankFailed, run_in_processes
from rpa_assets.plan.plan import load_plan
from rpa_assets.plan.preflight import preflight_problems
from rpa_assets.stages.train.base import TrainingStage
from rpa_core import ranks
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.inference.endpoint.client import Endpoint
from rpa_core.inference.endpoint.responses import EndpointRequest
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from rpa_core.types.words import tokenize
from tests.assets import rank_chores
from tests.assets.lab import RPA, Lab, finish, small_study, survivors
from tests.assets.test_launchers import gpus  # noqa: F401
from tests.server import rating, serve

WORKER = """
import pathlib, sys
from functools import partial
from rpa_assets.engine.ranks import run_in_processes
from tests.assets.rank_chores import end

run_in_processes(2, partial(end, "worker killed", pathlib.Path(sys.argv[1])), print)
"""
HELD_REWARD = """
import os, pathlib, subprocess, time
from rpa_core import ranks

def checksum(prompt, output):
    saved = any(pathlib.Path(".rpa/stages/policy").glob("*/checkpoints/step_*"))
    if os.environ.get("HOLD") and saved and ranks.count() > 1 and ranks.is_first():
        subprocess.Popen(["sleep", "600"])
        pathlib.Path(os.environ["HOLD"]).touch()
        time.sleep(600)
    return sum(output.text.encode(errors="replace")) % 101 / 100
"""


def planned(lab, study):
    file = lab.write("s.yaml", study)
    return load_plan(file), lab.resolve(file)[1]


def test_training_stages_take_the_gpus_and_no_fingerprint_changes(tmp_path, tiny_model):
    lab, study = Lab(tmp_path), small_study(tiny_model)
    changes = {"gpus": 4, "compute": {"sharding": "data_parallel", "cpu_ranks": True}}
    (one, first), (four, second) = planned(lab, study), planned(lab, study | changes)
    assert list(map(first.fingerprint, one.stages)) == list(map(second.fingerprint, four.stages))
    trains = {(isinstance(stage, TrainingStage), stage.ranks, stage.devices) for stage in four.stages}
    assert trains == {(True, 4, 4), (False, 1, 1), (False, 1, 0)}
    tags = {asset.key.to_user_string(): asset.op.tags.get(DEVICE_TAG) for asset in build_assets({"s": four})}
    keys = ("policy/s/crpo", "replies/s/crpo/heldout/crpo_heldout_replies", "split/s/split")
    assert [tags[key] for key in keys] == ["4", "1", None]


@pytest.mark.parametrize(
    ("present", "cpu_ranks", "advice"),
    [(4, False, None), (0, True, None), (2, True, "set `gpus: 2`"), (0, False, "set `compute.cpu_ranks: true`")],
)
def test_more_gpus_than_there_are_is_refused_before_any_work(tmp_path, tiny_model, gpus, present, cpu_ranks, advice):  # noqa: F811
    gpus(present)
    study = small_study(tiny_model) | {"gpus": 4, "compute": {"cpu_ranks": cpu_ranks, "sampler": "transformers"}}
    found = preflight_problems(*planned(Lab(tmp_path), study))
    assert len(found) == bool(advice)
    for message in found:
        assert "s.yaml:" in message and f"needs 4 GPUs on one machine, and {present} are visible" in message
        assert advice in message


def test_steps_that_cannot_have_their_gpus_leave_their_places_to_those_that_can(gpus):  # noqa: F811
    gpus(8)
    counter, started = TagConcurrencyLimitsCounter(_configuration(None)["tag_concurrency_limits"], []), []
    for size in [3] * 10 + [1] * 2:
        step = type("Step", (), {"tags": {DEVICE_TAG: str(size)}})
        if not counter.is_blocked(step):
            counter.update_counters_with_launched_item(step)
            started.append(size)
    assert started == [3, 3, 1, 1]


def test_each_rank_has_one_gpu_and_the_first_speaks_for_all(tmp_path, gpus, monkeypatch, caplog):  # noqa: F811
    gpus(4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,1")
    progress = []
    with caplog.at_level(logging.INFO):
        result = run_in_processes(2, partial(rank_chores.report, tmp_path), lambda *given: progress.append(given))
    assert [(tmp_path / f"rank_{index}").read_text() for index in range(2)] == ["3", "1"]
    assert result == "result of 0" and progress == [(0, 7, "a note")]
    assert sorted(caplog.messages) == ["note of 0", "warning of 0", "warning of 1", "warning of all"]


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("mistake", UserError, "^the key is wrong$"),
        ("crash", RankFailed, "rank 1 of 2 crashed: KeyError: 'name'"),
        ("exit", RankFailed, "rank 1 of 2 ended with status 3"),
        ("killed", RankFailed, "rank 1 of 2 was killed"),
    ],
)
def test_one_ranks_end_reaches_the_user_and_ends_the_others(tmp_path, how, error, message):
    with pytest.raises(error, match=message):
        run_in_processes(2, partial(rank_chores.end, how, tmp_path), print)
    assert not psutil.pid_exists(int((tmp_path / "first").read_text()))


def test_no_rank_outlives_a_killed_worker(tmp_path):
    """They hold its output open, so reading that to the end is waiting for them."""
    command = [sys.executable, "-c", WORKER, tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, timeout=120).returncode == -9


def test_ranks_keep_to_a_servers_concurrency_and_rate_between_them(monkeypatch):
    monkeypatch.setattr(ranks, "_place", ranks._Place(1, 4))
    waits = []

    async def wait(seconds):
        waits.append(seconds)

    monkeypatch.setattr("rpa_core.inference.endpoint.rate_limits.time", SimpleNamespace(monotonic=lambda: sum(waits)))
    monkeypatch.setattr(
        "rpa_core.inference.endpoint.rate_limits.asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": wait})
    )
    with serve("Yes.", delay=0.05) as server:
        endpoint = Endpoint(EndpointSettings(**server.settings(concurrency=8, requests_per_minute=60)))
        endpoint.complete([EndpointRequest([{"role": "user", "content": "Well?"}], 4)] * 6)
    assert server.most_at_once <= 2 and waits == [4] * 5


@pytest.mark.skipif(not os.environ.get("RPA_TEST_RANKS"), reason="three whole runs: set RPA_TEST_RANKS=1")
def test_a_study_on_two_ranks_loses_one_resumes_and_gives_one_ranks_model(tmp_path, tiny_model):
    two, one, held = Lab(tmp_path / "two"), Lab(tmp_path / "one"), tmp_path / "held"
    with serve(lambda call: rating(len(call.text) % 5)) as server:
        study = small_study(tiny_model) | {"judges": {"far": server.settings(kind="endpoint")}}
        study["rewards"]["role_style"] = {"weight": 1.0, "judge": "far"}
        study["rl"] |= {"tuning": "full", "learning_rate": 1e-4, "groups_per_step": 4}
        del study["sft"]
        study["compute"] = {"dtype": "float32", "cpu_ranks": True}
        two.write("mine.py", HELD_REWARD)
        two.write("s.yaml", study | {"gpus": 2})
        run = two.start([*RPA, "run", "s"], HOLD=str(held))
        while not held.exists():
            assert run.poll() is None, finish(run)
            time.sleep(0.2)
        family = psutil.Process(run.pid).children(recursive=True)
        _, second = (each for each in family if "--multiprocessing-fork" in command_of(each))
        second.kill()
        lost = finish(run)
        assert lost.returncode and "rank 1 of 2 was killed" in lost.stdout + lost.stderr
        assert survivors(family) == []
        resumed = two.rpa("run", "s")
        assert resumed.returncode == 0 and "Resumed from step 1 of 2" in resumed.stdout + resumed.stderr
        one.build(study)
    resolved = (lab.resolve(lab.studies / "s.yaml") for lab in (two, one))
    ours, theirs = (found.folder(stages["policy/s/crpo"]) for stages, found in resolved)
    weights = (load_file(folder.path / "model/model.safetensors") for folder in (ours, theirs))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)
    rollouts, expected = (list(read_rows(folder.path / "rollouts.jsonl")) for folder in (ours, theirs))
    assert [(row["text"], row["reward"]) for row in rollouts] == [(row["text"], row["reward"]) for row in expected]
    facts, judged = ours.finished().facts, sum(row["step"] == 2 and bool(tokenize(row["reply"])) for row in rollouts)
    # Each rank may also have asked whether the server answers.
    assert facts["ranks"] == 2 and 8 < judged <= facts["judge_calls"] + facts["judge_cached"] <= judged + 2


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []
