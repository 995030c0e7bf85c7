import os
import subprocess
import sys

import pytest
from dagster import AssetKey, AssetMaterialization, DagsterEvent, DagsterInstance, DagsterRun, MetadataValue
from dagster import DagsterRunStatus as Status

from rpa_assets.assets.history import HOST_TAG, cancel_dead_runs, relink_assets
from rpa_assets.assets.home import prepare_home
from rpa_assets.reports.server import serving_reports
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import remember_ui
from rpa_lab.tools.study_watcher import StudyWatcher


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("history"))


@pytest.fixture(scope="module")
def instance(workspace):
    with DagsterInstance.from_config(str(prepare_home(workspace))) as instance:
        yield instance


def test_only_this_machines_runs_without_a_process_are_canceled(instance):
    def started(pid, **tags):
        run = instance.add_run(DagsterRun("job", tags=tags))
        instance.report_dagster_event(DagsterEvent("PIPELINE_START", "job", pid=pid), run.run_id)
        return run.run_id

    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    runs = [started(ended.pid), started(os.getpid()), started(ended.pid, **{HOST_TAG: "another machine"})]
    cancel_dead_runs(instance)
    assert [instance.get_run_by_id(run).status for run in runs] == [Status.CANCELED, Status.STARTED, Status.STARTED]


def test_stored_links_follow_the_servers_ports(workspace, instance, monkeypatch):
    for variable in ("MLFLOW_TRACKING_URI", "RPA_MLFLOW_UI"):
        monkeypatch.delenv(variable, raising=False)
    links = ["http://127.0.0.1:5000/#/experiments/1/runs/a", "http://127.0.0.1:3001/s.html", "http://127.0.0.1:80/v1"]
    metadata = {f"link{place}": MetadataValue.url(link) for place, link in enumerate(links)}
    instance.report_runless_asset_event(AssetMaterialization("a", metadata=metadata))
    remember_ui(workspace, "http://127.0.0.1:5123")
    with serving_reports(workspace, 0) as reports:
        relink_assets(workspace, workspace.dagster_home)
    latest = instance.get_latest_materialization_event(AssetKey("a")).asset_materialization
    listed = instance.fetch_materializations(AssetKey("a"), 1).records[0].asset_materialization
    for event in (latest, listed):
        shown = [value.value for value in event.metadata.values()]
        assert shown == ["http://127.0.0.1:5123/#/experiments/1/runs/a", f"{reports}/s.html", links[2]]


def test_a_new_study_or_an_edited_card_is_noticed_once_it_is_written(lab):
    watcher = StudyWatcher(lab.workspace)
    for name, noticed in [("s.yaml", True), ("cast/Ann.json", True), ("log.txt", False), (".git/a.json", False)]:
        lab.write(name, "anything")
        assert [watcher.has_changed() for _ in range(3)] == [False, noticed, False]
