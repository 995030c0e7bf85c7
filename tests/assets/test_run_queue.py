"""Dagster leaves a killed run STARTED for ever, and counts it against its limit on runs at once."""

import shutil
from pathlib import Path

import pytest
from dagster import DagsterInstance

from rpa_assets.assets.home import prepare_home
from rpa_assets.storage.workspace import Workspace

ROOT = Path(__file__).parents[2]


def most_runs(home):
    with DagsterInstance.from_config(str(home)) as instance:
        assert not instance.telemetry_enabled
        return instance.get_concurrency_config().run_queue_config.max_concurrent_runs


def test_killed_runs_cannot_fill_the_queue_unless_the_user_limits_it(tmp_path):
    home = prepare_home(workspace := Workspace(tmp_path))
    assert most_runs(home) == -1
    (home / "dagster.yaml").write_text(cut := "telemetry:\n  enabled: false\n")
    assert most_runs(home) == 10
    assert most_runs(prepare_home(workspace)) == -1
    (home / "dagster.yaml").write_text(cut + "concurrency: {runs: {max_concurrent_runs: 3}}\n")
    assert most_runs(prepare_home(workspace)) == 3


@pytest.mark.parametrize("file", ["dagster.yaml", "infra/dagster.yaml"])
def test_nor_that_of_a_shipped_configuration(file, tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_HOME", str(tmp_path / "workspace"))
    shutil.copy(ROOT / file, tmp_path)
    assert most_runs(tmp_path) == -1
