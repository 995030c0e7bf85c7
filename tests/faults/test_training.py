"""Faults in and around training, on a tiny model."""

import logging

import pytest

from rpa_assets.engine.building import build_stage
from rpa_assets.engine.sources.registered import RegisteredSource
from rpa_assets.results.store import query
from rpa_assets.storage.stage_folders import StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.runs import track
from rpa_core.training.supervised.fit import trainer_arguments
from rpa_core.types.errors import UserError
from tests.assets.lab import small_study
from tests.assets.results.built import AWKWARD
from tests.faults.findings import numbers

SFT, POLICY = "sft/s/sft", "policy/s/crpo"
WEIGHTS = "model/adapter_model.safetensors"


class Killed(BaseException):
    pass


@pytest.fixture
def study(tiny_model):
    study = small_study(tiny_model)
    study["sft"]["checkpoint_every"] = 1
    study["evaluate"]["benchmarks"][0]["max_items"] = 2
    return study


@pytest.fixture
def unbroken(steps, study, finished):
    steps.finish(study, finished)
    return numbers(steps.workspace.root, "s")


def killed_before_its_commit(steps, study, key, monkeypatch):
    """Gives the unfinished folder of a stage that is built again for a cut file."""

    def die(*_):
        raise Killed

    steps.cut(steps.folders[key].path / WEIGHTS)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(StageFolder, "commit", die)
        steps.run(study)
    return steps.folders[key].partial


@pytest.mark.parametrize(
    ("key", "file", "resumed"),
    [
        (SFT, None, "step 2."),
        (SFT, "checkpoints/checkpoint-2/optimizer.pt", "step 1."),
        (POLICY, None, "step 2 of 2"),
        (POLICY, "rollouts.jsonl", "step 1 of 2"),
    ],
)
def test_training_resumes_from_the_last_sound_checkpoint_and_nothing_after_it_is_built_again(
    steps, study, unbroken, key, file, resumed, monkeypatch, caplog
):
    partial = killed_before_its_commit(steps, study, key, monkeypatch)
    if file:
        steps.cut(partial / file, 0.9)
    with caplog.at_level(logging.INFO, "rpa_core"):
        assert steps.run(study) == {key}
    assert f"Resumed from {resumed}" in caplog.text
    assert not file or f"{partial / file}: damaged" in caplog.text
    assert numbers(steps.workspace.root, "s") == unbroken
    assert not (steps.folders[key].path / "checkpoints").exists()


def test_nothing_of_a_model_outlives_its_training_to_other_weights(steps, study, unbroken, monkeypatch, caplog):
    """On a GPU, two trainings differ by themselves. Here another learning rate stands in for that."""

    def otherwise(stage, run, *_):
        slower = {"learning_rate": 0.005}
        with monkeypatch.context() as patch:
            patch.setattr(
                "rpa_core.training.supervised.sft.trainer_arguments", lambda *given: trainer_arguments(*given) | slower
            )
            build_stage(stage, run, lambda *_: None)

    killed_before_its_commit(steps, study, POLICY, monkeypatch)
    steps.cut(steps.folders[SFT].path / WEIGHTS)
    steps.launch = otherwise
    steps.run(study, only=lambda key: key == SFT)
    assert query(steps.workspace, "SELECT DISTINCT model FROM leaderboard") == [{"model": "base"}]
    assert query(steps.workspace, "FROM rollouts") == []
    with caplog.at_level(logging.INFO, "rpa_core"):
        after = {f"{kind}/s/{model}/heldout" for kind in ("replies", "eval") for model in ("sft", "crpo")}
        assert steps.run(study) == {POLICY, *after}
    assert "starts from the beginning" in caplog.text and "Resumed" not in caplog.text


def test_a_registered_model_loads_after_a_move_a_cut_copy_and_a_cut_registry(steps, study, unbroken, tmp_path, caplog):
    def register():
        track(moved, StageFolder(moved, "sft", steps.folders[SFT].fingerprint), "s", "sft", 0)

    def load():
        source = RegisteredSource("models:/s@sft-seed0", None)
        return source.weights(source.resolve(moved, download=False)).adapter / "adapter_model.safetensors"

    trained = (steps.folders[SFT].path / WEIGHTS).read_bytes()
    track(steps.workspace, steps.folders[SFT], "s", "sft", 0)
    weights = steps.cut(steps.folders[SFT].path / WEIGHTS)
    assert steps.run(study) == set() and weights.read_bytes() == trained and f"{weights}: damaged" in caplog.text
    moved = Workspace(steps.workspace.root.rename(tmp_path / AWKWARD))
    assert load().read_bytes() == trained and numbers(moved.root, "s") == unbroken

    for name in (WEIGHTS, "manifest.json"):
        file = steps.cut(load().parents[1] / name)
        with pytest.raises(UserError, match="copies it again") as refused:
            load()
        assert f"{file}: damaged" in str(refused.value)
        register()
    database = steps.cut(moved.mlflow / "mlflow.db")
    register()
    assert f"{database}: damaged" in caplog.text
    assert load().read_bytes() == trained
