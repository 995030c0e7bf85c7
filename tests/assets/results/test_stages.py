import pytest

from rpa_assets.storage.stage_folders import Manifest, StageFolder
from tests.assets.results.built import build, outputs, start


def test_a_stage_is_complete_only_once_committed(workspace):
    stage = StageFolder(workspace, "sft", "abc")
    stage.partial.mkdir(parents=True)
    (stage.partial / "weights").write_text("1")
    assert stage.manifest() is None

    manifest = Manifest("sft", "abc", {"name": "角色"}, {"data": "def"}, {"device": "cpu"}, ["short"], 1.5)
    stage.commit(manifest)
    assert stage.manifest() == manifest
    assert (stage.path / "weights").read_text() == "1"
    assert not stage.partial.exists()
    assert str(workspace.root) not in (stage.path / "manifest.json").read_text()


@pytest.mark.parametrize("damage", ["", '{"kind": "sft"', "[]", "{}"])
def test_a_stage_with_a_damaged_manifest_is_built_again_from_nothing(workspace, damage):
    stage = build(workspace, "sft", "abc", training_steps=[])
    (stage.path / "manifest.json").write_text(damage)
    assert stage.manifest() is None
    build(workspace, "sft", "abc")
    assert stage.manifest().fingerprint == "abc"
    assert not (stage.path / "training_steps.jsonl").exists()


def test_a_folder_copied_to_another_fingerprint_is_not_complete(workspace):
    other = StageFolder(workspace, "sft", "def")
    build(workspace, "sft", "abc").path.rename(other.path)
    assert other.manifest() is None


def test_racing_runs_build_a_stage_once(workspace):
    code = """
        from rpa_assets.storage.stage_folders import StageFolder
        from tests.assets.results.built import build, race

        def job(_):
            stage = StageFolder(workspace, "data", "abc")
            with stage.lock():
                return stage.manifest() is None and bool(build(workspace, "data", "abc"))

        print(sum(race(job, 8)))
    """
    assert outputs(start(code, workspace.root)) == ["1"]


def test_a_kill_frees_the_lock_and_leaves_the_checkpoints(workspace):
    code = """
        from rpa_assets.storage.stage_folders import StageFolder
        stage = StageFolder(workspace, "policy", "abc")
        with stage.lock():
            (stage.partial / "checkpoint").mkdir(parents=True)
            print(flush=True), input()
    """
    stage = StageFolder(workspace, "policy", "abc")
    with start(code, workspace.root) as holder:
        holder.stdout.readline()
        with pytest.raises(TimeoutError):
            stage.lock().acquire(blocking=False)
        holder.kill()
    with stage.lock().acquire(blocking=False):
        assert (stage.partial / "checkpoint").is_dir()
