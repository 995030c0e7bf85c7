import os
import pickle
import shutil

import pytest

from rpa_assets.assets import step
from rpa_assets.engine.building import build_stage
from rpa_assets.results.tables import seed_tables
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import prepare_tracking
from tests.assets.lab import INHERITED, Lab
from tests.assets.nightly.team import Team


def launch_here(_, stage, run, *__):
    build_stage(*pickle.loads(pickle.dumps((stage, run))), lambda *_: None)


@pytest.fixture(autouse=True)
def users_database(monkeypatch):
    """In this process, `results.duckdb` is not written: no query of ours reads it, and it is most of a short test."""
    monkeypatch.setattr("rpa_assets.results.store.refresh_database", seed_tables)


@pytest.fixture(scope="session")
def empty_registry(tmp_path_factory):
    """To be copied, since the first migration takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        workspace = Workspace(tmp_path_factory.mktemp("registry"))
        prepare_tracking(workspace)
    return workspace.mlflow


@pytest.fixture
def team(tmp_path, monkeypatch, empty_registry, tiny_model):
    """Its stages are built in this process, where a worker would spend its time on imports."""
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        monkeypatch.delenv(name)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    monkeypatch.setattr(step, "launch", launch_here)
    # A plot takes longer than a night of these models.
    monkeypatch.setattr("rpa_assets.reports.nightly_markdown", lambda *_: "")
    team = Team(tmp_path / "project", monkeypatch)
    shutil.copytree(empty_registry, team.workspace.mlflow)
    shutil.copytree(tiny_model, team.studies / "tiny")
    return team


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_STUDIES", str(tmp_path / "studies"))
    monkeypatch.setenv("RPA_DATA_DIR", str(tmp_path / "data"))
    return Lab(tmp_path)
