"""What a later version wrote is refused by its format, before anything else in it is judged, and is left as it is."""

import json
import shlex

import pytest
import torch

import rpa_lab
from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.stage import in_order
from rpa_core.types.errors import UserError
from tests.compatibility.store import INTERRUPTED, resolved
from tests.core.training.runs import Killed, base, kill_at, sft
from tests.lab.serving.commands import rpa


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "run stored.yaml",
        "check stored.yaml",
        "ui",
        "sql 'FROM leaderboard'",
        "compare crpo sft",
        "explain stored/crpo",
        "status",
        "clean --yes",
        "promote stored/crpo",
        "chat stored/crpo",
        "export stored/crpo out",
        "ratings export stored crpo sft",
    ],
)
def test_commands_refuse_a_newer_workspace(stored, command):
    (stored / "workspace" / "workspace.json").write_text('{"format": 99, "more": true}')
    before = contents(stored)
    with pytest.raises(UserError, match=r"workspace.json: the workspace has format 99.*Upgrade"):
        rpa(*shlex.split(command))
    assert contents(stored) == before


def test_python_refuses_a_newer_workspace_that_is_laid_out_otherwise(tmp_path):
    (tmp_path / "workspace.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="has format 99"):
        rpa_lab.leaderboard(workspace=tmp_path)


@pytest.mark.parametrize("written", ["2", "'2'", "1.1"])
@pytest.mark.parametrize(
    ("file", "kind", "command"),
    [
        ("stored.yaml", "study", "run stored.yaml"),
        ("stored.yaml", "study", "check stored.yaml"),
        ("rubric.yaml", "rubric", "run stored.yaml"),
        ("rubric.yaml", "rubric", "grade rubric.yaml cast"),
    ],
)
def test_a_newer_file_is_refused_before_its_unknown_keys(stored, file, kind, command, written):
    (stored / file).write_text((stored / file).read_text().replace("format: 1", f"new_key: 1\nformat: {written}"))
    with pytest.raises(UserError, match=rf"{file}:2: format: the {kind} is in format [\d.]+,.*Upgrade") as refusal:
        rpa(*command.split())
    assert "new_key" not in str(refusal.value)


def test_a_newer_checkpoint_of_rl_is_refused_and_kept(stored):
    stages, run = resolved(stored)
    policy = stages[INTERRUPTED]
    for stage in in_order(policy.upstream()):
        if not is_complete(stage, run):
            build_stage(stage, run, lambda *_: None)
    (checkpoints := run.folder(policy).partial / "checkpoints").mkdir(parents=True, exist_ok=True)
    torch.save({"format": 99}, checkpoints / "step_00000002.pt")
    before = contents(checkpoints)
    with pytest.raises(UserError, match=r"step_00000002.pt: a newer rpa-lab .*format 99"):
        build_stage(policy, run, lambda *_: None)
    assert contents(checkpoints) == before


def test_a_newer_checkpoint_of_sft_is_refused_and_todays_resumes(stored):
    start, folder, steps = base(stored / "model"), stored / "sft", []
    with pytest.raises(Killed):
        sft(start, folder, epochs=1, progress=kill_at(2))
    (marker,) = folder.glob("checkpoints/*/whole")
    written = marker.read_text()
    assert json.loads(written)["format"] == 1
    marker.write_text('{"format": 99}')
    before = contents(marker.parent)
    with pytest.raises(UserError, match=r"checkpoint-1.*: a newer rpa-lab .*format 99"):
        sft(start, folder, epochs=1)
    assert contents(marker.parent) == before
    marker.write_text(written)
    sft(start, folder, epochs=1, progress=lambda done, *_: steps.append(done))
    assert steps == [1, 2, 3]
