"""A workspace that the first release made in `/project`: with MLflow, a champion and a half-finished training."""

import shutil
import sqlite3
import sys
from collections import OrderedDict
from contextlib import closing
from pathlib import Path

import pytest

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.sources.registered import RegisteredSource
from rpa_assets.tracking.store import tracking_uri
from rpa_core.inference.local.sampler import LocalSampler
from tests.compatibility.store import INTERRUPTED, resolved
from tests.compatibility.test_stored import as_json


@pytest.fixture
def released(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name("released"), tmp_path / "project")
    store = folder / "workspace" / "mlflow"
    with closing(sqlite3.connect(store / "mlflow.db")) as database:
        database.executescript((store / "mlflow.sql").read_text())
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RPA_HOME", "workspace")
    monkeypatch.setenv("RPA_STUDIES", str(tmp_path / "none"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    # MLflow remembers where each run's files are, and every copy of this workspace has the same runs.
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._artifact_repos_cache", OrderedDict())
    return resolved(folder)


def test_its_champion_loads_and_tracking_registers_nothing_again(released):
    stages, run = released
    sft, champion = stages["sft/stored/sft"], RegisteredSource("models:/stored@champion", None)
    weights = champion.weights(champion.resolve(run.workspace, download=False))
    assert is_complete(sft, run) and sft.track(run).version == "1"
    own, registered = (folder / "adapter_model.safetensors" for folder in (run.path(sft) / "model", weights.adapter))
    assert registered.is_relative_to(run.workspace.mlflow) and registered.read_bytes() == own.read_bytes()
    assert "sft" in str(as_json("promote", "stored", "--log"))


def test_its_champion_becomes_an_mlflow_model_on_the_next_run_and_stays_the_same_source(released, monkeypatch):
    import mlflow

    stages, run = released
    champion = RegisteredSource("models:/stored@champion", None)
    before = champion.resolve(run.workspace, download=False).identity
    stages["sft/stored/sft"].track(run)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(run.workspace))
    monkeypatch.setattr(sys, "path", list(sys.path))
    mlflow.tracing.disable()
    asked = {"input": [{"role": "user", "content": "Hi"}], "custom_inputs": {"character": "Ann"}}
    answer = mlflow.pyfunc.load_model(champion.name).predict(asked | {"max_output_tokens": 6})
    options = ("--character", "Ann", "--temperature", 0, "--max-new-tokens", 6)
    (said,) = as_json("chat", champion.name, *options, typed="Hi")
    assert answer["output"][0]["content"][0]["text"] == said["reply"] != ""
    assert champion.resolve(run.workspace, download=False).identity == before


def test_its_cached_answers_keep_their_keys(released, monkeypatch):
    stages, run = released
    replies = stages["replies/stored/sft/heldout"]
    before = replies.read(run)
    monkeypatch.setattr(LocalSampler, "sample", lambda *_: pytest.fail("a cached answer was generated again"))
    build_stage(replies, run, lambda *_: None)
    assert len(before) == 6 and replies.read(run) == before


def test_its_half_finished_training_goes_on_under_its_own_fingerprint(released):
    stages, run = released
    steps = []
    assert run.folder(stages[INTERRUPTED]).partial.is_dir()
    build_stage(stages[INTERRUPTED], run, lambda done, *_: steps.append(done))
    assert steps == [1, 2]
