"""A study of a small model of random weights, built in this process by the stages' own code."""

import json
import runpy
import time
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from rpa_assets.engine.building import build_stage
from rpa_assets.engine.sources.data import STARTER
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.plan.plan import load_plan
from rpa_assets.results.store import StudyStage, publish, record_study
from rpa_assets.storage.workspace import Workspace
from rpa_core.data.source import OWN_FILES

TESTS = Path(__file__).parents[1] / "tests"
# The built-in rewards are 0 for every reply of random weights.
REWARD = "def checksum(prompt, output):\n    return sum(output.text.encode(errors='replace')) % 101 / 100\n"


def write_study(folder: Path, study: dict[str, Any], items: int = 20, **sizes: int) -> Path:
    """With `items` held-out items, and 20 to train on."""
    runpy.run_path(str(TESTS / "tiny.py"))["save_tiny_model"](folder / "model", **sizes)
    (folder / "mine.py").write_text(REWARD)
    (folder / "cast").mkdir()
    starter = [prompt for prompt in OWN_FILES.read(STARTER).prompts if prompt.reference]
    prompts = cycle(starter)
    for split, count in {"train": 20, "validation": 10, "heldout": items}.items():
        for number in range(count // 10):
            name, own = f"{split} {number}", list(islice(prompts, 10))
            dialogues = [
                {"turns": [{"user": f"{name}, {one.turns[-1].text}"}], "reply": f"{name}: {one.reference}"}
                for one in own
            ]
            character = {"name": name, "split": split, "profile": f"{name}. {own[0].profile}", "dialogues": dialogues}
            (folder / "cast" / f"{split}{number}.yaml").write_text(json.dumps(character))
    rewards = {"checksum": {"weight": 1, "function": "mine:checksum"}} | study.get("rewards", {})
    whole = {"model": "./model", "data": {"source": "cast"}, **study, "rewards": rewards}
    (folder / "small.yaml").write_text(json.dumps(whole))
    return folder / "small.yaml"


def build_study(file: Path, clock: Callable[[], float] = time.perf_counter) -> dict[str, float]:
    """The seconds of each kind of stage, with its publication, and with no library left to import."""
    from rpa_assets.reports import write_report

    for module in ("rpa_core.training.rl.loop", "rpa_core.inference.local_model", "matplotlib.figure", "scipy.special"):
        import_module(module)
    plan, workspace = load_plan(file), Workspace(file.parent / ".rpa").create()
    run = Resolution(workspace, require_all(plan.sources(), lambda source: source.resolve(workspace, download=False)))
    stages = [stage for stage in plan.stages if stage.stored]
    rows = [
        StudyStage(at.key, stage.kind, run.fingerprint(stage), at.model, at.seed, at.method, at.benchmark, at.part)
        for stage in stages
        if (at := stage.label)
    ]
    record_study(workspace, plan.study.name, rows)
    seconds: defaultdict[str, float] = defaultdict(float)
    for stage in stages:
        began = clock()
        build_stage(stage, run, lambda done, total, note="": None)
        publish(workspace, run.folder(stage))
        seconds[stage.kind] += clock() - began
    began = clock()
    write_report(workspace, plan.study.name, "", [])
    return {**seconds, "report": clock() - began}
