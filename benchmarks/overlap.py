"""An RL step whose judge is a server that takes a fixed time a call, with judging beside sampling and after it."""

import argparse
import json
import os
import runpy
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from small_study import TESTS, build_study, write_study

from rpa_assets.stages.judges import StudyJudge
from rpa_core.types.rows import read_rows

RUBRIC = "criteria: [{name: warm, judge: 'Is it warm?'}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=32)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="that the server takes for a call")
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    # A judge with no concurrency to tell of is asked only once sampling has ended.
    with patch.object(StudyJudge, "concurrency", None):
        after = train(given)
    beside = train(given)
    same = after.pop("rollouts") == beside.pop("rollouts")
    if given.json:
        print(json.dumps({"after": after, "beside": beside, "same_rollouts": same}))
        return
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. The rollouts and rewards are the same: {same}.")
    for name, run in {"after sampling": after, "beside sampling": beside}.items():
        phases = f"sampling {run['time/sampling']:.2f} s, judging {run['time/judging']:.2f} s"
        print(f"{name:<16} a step {run['seconds']:.2f} s ({phases}), {run['calls']} calls, {run['at_once']} at once")


def train(given: argparse.Namespace) -> dict[str, Any]:
    fake = runpy.run_path(str(TESTS / "server.py"))
    serving = fake["serve"](lambda call: fake["rating"](len(call.text) % 5), delay=given.seconds)
    with TemporaryDirectory() as scratch, serving as server:
        folder = Path(scratch)
        (folder / "voice.yaml").write_text(RUBRIC)
        rl = {"steps": given.steps, "groups_per_step": given.groups, "max_new_tokens": 128, "validation_items": 0}
        study = {
            "judges": {"slow": server.settings(kind="endpoint", concurrency=given.concurrency)},
            "rewards": {"voice": {"weight": 1, "rubric": "voice.yaml", "judge": "slow"}},
            "rl": {"methods": "grpo", **rl},
            "evaluate": {"max_new_tokens": 1, "benchmarks": [{"name": "heldout", "max_items": 1}]},
        }
        build_study(write_study(folder, study, num_hidden_layers=4))
        (policy,) = (folder / ".rpa/stages/policy").iterdir()
        values = defaultdict(list)
        for row in read_rows(policy / "training_steps.jsonl"):
            values[row["metric"]].append(row["value"])
        return {
            **{metric: median(values[metric]) for metric in ("seconds", "time/sampling", "time/judging")},
            "calls": json.loads((policy / "manifest.json").read_bytes())["facts"]["judge_calls"],
            "at_once": server.most_at_once,
            "rollouts": list(read_rows(policy / "rollouts.jsonl")),
        }


if __name__ == "__main__":
    main()
