import json
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from rpa_assets.storage.stage_folders import CURVES, Manifest, StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.runs import LiveRun, track, track_scores, track_untrained
from rpa_assets.tracking.store import TrackingError, open_client, prepare_tracking, remember_ui, ui_address
from rpa_assets.tracking.version_lookup import find_version
from rpa_core.types.errors import UserError
from rpa_core.types.rows import StepRow, append_rows
from tests.assets.results.built import AWKWARD, build, outputs, start

STEPS = [StepRow(step, "validation/reward", step / 10) for step in range(3)]


@pytest.fixture(scope="module", autouse=True)
def migrated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        workspace = Workspace(tmp_path_factory.mktemp("migrated") / AWKWARD)
        prepare_tracking(workspace)
        yield workspace


@pytest.fixture
def workspace(workspace, migrated):
    """A copy, since the first migration takes seconds."""
    shutil.copytree(migrated.root, workspace.root)
    return workspace


def trained(workspace, fingerprint="a", **more):
    return build(workspace, "policy", fingerprint, training_steps=STEPS, **more)


def weights(workspace, alias="crpo-seed0"):
    """What MLflow itself fetches for the alias."""
    from mlflow.artifacts import download_artifacts

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", prepare_tracking(workspace))
        folder = download_artifacts(f"models:/demo@{alias}")
    return (Path(folder) / "adapter_model.safetensors").read_text()


def test_long_and_odd_params_survive(workspace):
    rubric = "".join(f"准则 {number}: stay in character.\n" for number in range(400))
    settings = {"rl": {"steps": 3, "seed": None}, "rubric": rubric, "who": "O'Brien (v2)", "a@1": [1], "a+1": {}}
    tracked = track(workspace, trained(workspace, settings=settings), "demo", "crpo", 0)
    track_scores(workspace, tracked.run_id, {"heldout/reward": 0.25, "pass@1": 0.5, "none": float("nan")})
    track_scores(workspace, tracked.run_id, {"heldout/reward": 0.125})

    data = open_client(workspace).get_run(tracked.run_id).data
    assert len(rubric) > 10_000
    assert data.params.pop("rubric") + data.params.pop("rubric.part2") == rubric
    assert [data.params.pop(key) for key in ("rl.steps", "rl.seed", "who")] == ["3", "null", "O'Brien (v2)"]
    assert sorted(data.params.values()) == ["[1]", "{}"]
    assert data.metrics["heldout/reward"] == 0.125
    assert sorted(data.metrics.values()) == [0.125, 0.2, 0.5]
    page = f"http://127.0.0.1:5000/#/experiments/{tracked.experiment_id}/runs/{tracked.run_id}"
    assert tracked.url == f"{page}?workflowType=machine_learning"


def test_a_characters_name_may_be_the_key_of_a_param_and_of_a_score(workspace):
    stage = trained(workspace, settings={"characters": {"O'Brien (v2)": 1, "O_Brien _v2_": 2}})
    tracked = track(workspace, stage, "demo", "crpo", 0)
    track_scores(workspace, tracked.run_id, {"heldout/O'Brien (v2)": 0.75})

    data = open_client(workspace).get_run(tracked.run_id).data
    assert sorted(value for key, value in data.params.items() if "Brien" in key) == ["1", "2"]
    assert [value for key, value in data.metrics.items() if "Brien" in key] == [0.75]


def test_tracking_resumes_into_the_same_run_wherever_it_stopped(workspace, monkeypatch):
    client, stage = open_client(workspace), trained(workspace, settings={"steps": 3})

    def stop(*_, **__):
        raise KeyboardInterrupt

    for call in ("log_batch", "log_artifacts", "set_terminated", "create_model_version", "set_registered_model_alias"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(type(client), call, stop)
            track(workspace, stage, "demo", "crpo", 0)
    tracked = track(workspace, stage, "demo", "crpo", 0)

    assert [run.info.status for run in client.search_runs([tracked.experiment_id])] == ["FINISHED"]
    assert len(client.search_model_versions()) == 1
    curve = client.get_metric_history(tracked.run_id, "validation/reward")
    assert sorted((point.step, point.value) for point in curve) == [(0, 0), (1, 0.1), (2, 0.2)]


def test_the_alias_follows_an_edit_and_its_undoing(workspace):
    first, second = trained(workspace, "a"), trained(workspace, "b")
    seen = [(track(workspace, one, "demo", "crpo", 0).version, weights(workspace)) for one in (first, second, first)]
    assert seen == [("1", "a"), ("2", "b"), ("1", "a")]
    client = open_client(workspace)
    experiment = client.get_experiment_by_name("demo")
    names = {run.info.run_name for run in client.search_runs([experiment.experiment_id])}
    assert names == {"crpo-seed0-v1", "crpo-seed0-v2"}
    assert experiment.tags["mlflow.experimentKind"] == "custom_model_development"


def test_curves_arrive_while_training_and_a_resume_leaves_one_run_with_each_step_once(workspace):
    client, stage = open_client(workspace), StageFolder(workspace, "policy", "a")
    (stage.partial / "model").mkdir(parents=True)
    (stage.partial / "model/adapter_model.safetensors").write_text("a")

    def log(*values):
        (stage.partial / CURVES).unlink(missing_ok=True)
        append_rows(stage.partial / CURVES, [StepRow(step, "reward", value) for step, value in enumerate(values)])

    def shown():
        (run,) = client.search_runs([client.get_experiment_by_name("demo").experiment_id])
        points = sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "reward"))
        return run.info.status, run.data.params, [value for _, value in points]

    live = LiveRun(stage, "demo", "crpo", 0, {"steps": 4})
    for values in ([1], [1, 2, 3]):
        log(*values)
        live.update()
        assert shown() == ("RUNNING", {"steps": "4"}, values)
    live.end("KILLED")
    resumed = LiveRun(stage, "demo", "crpo", 0, {"steps": 4})
    resumed.update()
    assert shown() == ("KILLED", {"steps": "4"}, [1, 2, 3])
    log(1, 5, 6)
    resumed.update()
    assert shown() == ("RUNNING", {"steps": "4"}, [1, 5, 6])
    log(1, 5, 6, 7)
    stage.commit(Manifest("policy", "a", {"steps": 4}))
    track(workspace, stage, "demo", "crpo", 0)
    assert shown() == ("FINISHED", {"steps": "4"}, [1, 5, 6, 7])


def test_an_untrained_model_has_one_run_until_that_is_deleted(workspace):
    def base(identity):
        return track_untrained(workspace, "demo", "base", identity, {"source": {"name": "org/model"}})

    first = base("a")
    assert base("a") == first != base("b")
    open_client(workspace).delete_run(first)
    assert base("a") != first


def test_a_moved_workspace_keeps_its_models_and_a_rerun_needs_no_mlflow(workspace, tmp_path):
    tracked = track(workspace, trained(workspace), "demo", "crpo", 0)
    track_scores(workspace, tracked.run_id, {"reward": 0.5})
    moved = Workspace(workspace.root.rename(tmp_path / AWKWARD))
    code = """
        from rpa_assets.storage.stage_folders import StageFolder
        from rpa_assets.tracking.runs import track, track_scores
        tracked = track(workspace, StageFolder(workspace, "policy", "a"), "demo", "crpo", 0)
        track_scores(workspace, tracked.run_id, {"reward": 0.5})
        print(tracked.run_id, "mlflow" in sys.modules)
    """
    assert outputs(start(code, moved.root)) == [f"{tracked.run_id} False"]
    track(moved, trained(moved, "b"), "demo", "grpo", 0)
    assert (weights(moved), weights(moved, "grpo-seed0")) == ("a", "b")
    assert list(tmp_path.iterdir()) == [moved.root]


def test_another_store_or_a_deleted_database_is_noticed(workspace, tmp_path, monkeypatch):
    stage, database = trained(workspace), workspace.mlflow / "mlflow.db"
    shutil.copy(database, tmp_path / "other.db")
    runs = [track(workspace, stage, "demo", "crpo", 0).run_id]
    database.unlink()
    runs.append(track(workspace, stage, "demo", "crpo", 0).run_id)
    assert weights(workspace) == "a"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/other.db")
    runs.append(track(workspace, stage, "demo", "crpo", 0).run_id)
    assert weights(workspace) == "a"
    assert len(set(runs)) == 3


def test_a_link_follows_the_ui_even_from_a_receipt(workspace, monkeypatch):
    stage = trained(workspace)

    def address():
        return track(workspace, stage, "demo", "crpo", 0).url.partition("/#/")[0]

    assert address() == "http://127.0.0.1:5000"
    remember_ui(workspace, "http://127.0.0.1:5123")
    assert address() == "http://127.0.0.1:5123"
    monkeypatch.setenv("RPA_MLFLOW_UI", "https://ada:hunter2@lab.example/mlflow/")
    assert address() == "https://lab.example/mlflow"


def test_a_shared_store_is_asked_since_another_workspace_may_have_moved_the_alias(workspace, tmp_path, monkeypatch):
    # Under this name it is opened as any other database is, and not read directly.
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", f"sqlite+pysqlite:///{shutil.copy(workspace.mlflow / 'mlflow.db', tmp_path)}"
    )
    other = Workspace(tmp_path / "other")
    ours, theirs = trained(workspace, "a"), trained(other, "b")
    for stage in (ours, theirs, ours):
        track(stage.workspace, stage, "demo", "crpo", 0)
    assert weights(workspace) == "a"


def test_a_suggestion_comes_from_every_page_of_models(workspace):
    client = open_client(workspace)
    for name in [*(f"a{number}" for number in range(100)), "zebra"]:
        client.create_registered_model(name)
    with pytest.raises(UserError, match="Did you mean 'zebra'"):
        find_version(client, "models:/zebar/1")


def test_four_processes_on_an_empty_workspace_all_register(tmp_path):
    code = """
        import mlflow.store.model_registry.sqlalchemy_store, mlflow.store.tracking.sqlalchemy_store
        from rpa_assets.tracking.runs import track
        from tests.assets.results.built import build, race

        print(*race(lambda seed: track(workspace, build(workspace, "sft", str(seed)), "demo", "sft", seed).version, 4))
    """
    workspace = Workspace(tmp_path / "empty")
    assert outputs(start(code, workspace.root)) == ["1 2 3 4"]
    with closing(sqlite3.connect(workspace.mlflow / "mlflow.db")) as connection:
        assert connection.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone() == (4,)


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(403)
        self.end_headers()
        self.wfile.write(json.dumps({"error_code": "PERMISSION_DENIED", "message": "hunter2 is wrong"}).encode())

    def log_message(self, *_):
        pass


def test_a_tracking_failure_loses_no_training_and_shows_no_password(workspace, monkeypatch):
    stage = trained(workspace)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@{address}")
        with pytest.raises(TrackingError, match=f"http://{address} failed") as caught:
            track(workspace, stage, "demo", "crpo", 0)
        server.shutdown()
    assert "hunter2" not in str(caught.value)
    assert ui_address(workspace) == f"http://{address}"
    assert stage.manifest() is not None

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert track(workspace, stage, "demo", "crpo", 0).version == "1"
