import json

import pytest

from rpa_assets.results.store import query
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError
from tests.assets.results.built import outputs, start


def test_the_default_is_absolute_and_nothing_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RPA_HOME", raising=False)
    assert Workspace.from_environment().root == tmp_path / ".rpa"
    monkeypatch.setenv("RPA_HOME", "elsewhere")
    assert Workspace.from_environment().root == tmp_path / "elsewhere"
    assert list(tmp_path.iterdir()) == []


def test_creating_twice_leaves_format_one(workspace):
    workspace.create().create()
    assert json.loads((workspace.root / "workspace.json").read_text()) == {"format": 1}
    assert workspace.dagster_home.is_dir()


@pytest.mark.parametrize(("marker", "message"), [('{"format": 2}', "has format 2"), ('{"form', "damaged")])
def test_a_newer_or_damaged_workspace_is_neither_written_nor_read(workspace, marker, message):
    (workspace.create().root / "workspace.json").write_text(marker)
    (workspace.root / ".format-1").unlink()
    with pytest.raises(UserError, match=message):
        workspace.create()
    with pytest.raises(UserError, match=message):
        query(workspace, "FROM leaderboard")


def test_a_cut_format_file_does_not_hide_a_newer_format(workspace):
    (workspace.create().root / "workspace.json").write_text('{"form')
    (workspace.root / ".format-2").touch()
    with pytest.raises(UserError, match="has format 2"):
        workspace.create()


@pytest.mark.parametrize("name", ["file", "back\\slash"])
def test_a_place_that_cannot_hold_a_workspace_is_named(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="RPA_HOME"):
        Workspace(tmp_path / name).create()


def test_importing_loads_no_heavy_library(workspace):
    code = """
        import rpa_assets.reports, rpa_assets.results.store, rpa_assets.tracking.runs
        print(sorted({"torch", "mlflow", "matplotlib", "duckdb"} & set(sys.modules)))
    """
    assert outputs(start(code, workspace.root)) == ["[]"]
