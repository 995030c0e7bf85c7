"""Stores a small workspace of today's format, beside the study, the rubric and the tiny model that made it.

Run `python -m tests.compatibility.store` once after raising the workspace's format. The folders of earlier formats
stay as they are: they stand for what users have on their disks.
"""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from rpa_assets.engine.building import build_stage
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.plan.plan import load_plan
from rpa_assets.results.store import StudyStage, publish, query, record_study
from rpa_assets.storage.stage_folders import listed
from rpa_assets.storage.workspace import FORMAT, Workspace
from tests.core.training.runs import Killed, kill_at
from tests.tiny import save_tiny_model

INTERRUPTED = "policy/stored/grpo"
"""Killed after its first step, so that its checkpoint is stored."""
FIGURES = "SELECT model, metric, mean, low, high, items FROM leaderboard ORDER BY ALL"

STUDY = """\
format: 1
model: model
data: {source: cast}
prompt: {form: plain}
rewards:
  built_in: 0
  marks: {weight: 1, rubric: rubric.yaml}
lora: {rank: 2, modules: [q_proj, v_proj]}
sft: {epochs: 1, batch_size: 2, validation_items: 0, learning_rate: 0.01}
rl:
  methods: [crpo, grpo]
  character_groups: null
  steps: 2
  groups_per_step: 2
  group_size: 4
  max_new_tokens: 8
  validation_items: 0
  learning_rate: 0.01
  checkpoint_every: 1
evaluate: {max_new_tokens: 8, temperature: 1}
compute: {dtype: float32}
"""
RUBRIC = """\
format: 1
description: Random weights meet these now and then.
stages:
  - name: letters
    pass_points: 1
    criteria:
      - {name: small, weight: 2, check: {pattern: '[a-z]'}}
      - {name: capital, check: {pattern: '[A-Z]'}}
  - name: digits
    criteria:
      - {name: any, check: {pattern: '[0-9]'}}
      - {name: zero, weight: -1, check: {required: 0}}
"""


def resolved(folder):
    """The stored study's stages by key, and their run."""
    plan, workspace = load_plan(folder / "stored.yaml"), Workspace(folder / "workspace")
    found = require_all(plan.sources(), lambda source: source.resolve(workspace, download=False))
    return {stage.label.key: stage for stage in plan.stages if stage.stored}, Resolution(workspace, found)


def write_inputs(folder):
    (folder / "cast").mkdir(parents=True)
    (folder / "stored.yaml").write_text(STUDY)
    (folder / "rubric.yaml").write_text(RUBRIC)
    for name, split in {"Ann": "train", "Bo": "validation", "Cy": "heldout", "Di": "heldout"}.items():
        dialogues = [
            {"focus": "Style", "turns": [{"user": f"{word}, {name}."}], "reply": f"{word}. {name} here."}
            for word in ("Hello", "Morning", "Evening")
        ]
        character = {"name": name, "split": split, "profile": f"{name} is a baker.", "dialogues": dialogues}
        (folder / "cast" / f"{name}.yaml").write_text(yaml.safe_dump(character, sort_keys=False))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    save_tiny_model(folder / "model", tie_word_embeddings=True, **sizes)


def build(folder):
    Workspace(folder / "workspace").create()
    stages, run = resolved(folder)
    rows = [
        StudyStage(key, stage.kind, run.fingerprint(stage), at.model, at.seed, at.method, at.benchmark, at.part)
        for key, stage in stages.items()
        if (at := stage.label)
    ]
    record_study(run.workspace, "stored", rows)
    built = {key: stage for key, stage in stages.items() if "grpo" not in key}
    for stage in built.values():
        build_stage(stage, run, kill_at(None))
        publish(run.workspace, run.folder(stage))
    with suppress(Killed):
        build_stage(stages[INTERRUPTED], run, kill_at(1))
    then = {"versions": {key: stage.version for key, stage in built.items()}, "figures": query(run.workspace, FIGURES)}
    (folder / "then.json").write_text(json.dumps(then, indent=1) + "\n")


def forget_the_place(folder):
    """Leaves out the caches and the locks, and with them every path of the machine that made it."""
    workspace = folder / "workspace"
    for entry in [*workspace.iterdir(), workspace / "results" / "views.sha256"]:
        if entry.name not in ("stages", "results", "workspace.json"):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for config in workspace.rglob("adapter_config.json"):
        config.write_text(config.read_text().replace(f"{folder}/", ""))
        if (file := config.parents[1] / "manifest.json").exists():
            manifest = json.loads(file.read_bytes())
            manifest["files"]["model/adapter_config.json"] = listed(Workspace(workspace), config)
            file.write_text(json.dumps(manifest, indent=2))
    assert not [file for file in folder.rglob("*") if file.is_file() and bytes(folder) in file.read_bytes()]


if __name__ == "__main__":
    target = Path(__file__).parent / f"format_{FORMAT}"
    if target.exists():
        sys.exit(f"{target} exists, and must stay as it is.")
    with TemporaryDirectory() as scratch:
        made = Path(scratch).resolve() / "stored"
        write_inputs(made)
        build(made)
        forget_the_place(made)
        shutil.copytree(made, target)
