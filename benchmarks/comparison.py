"""Runs us and a peer on one workload, each in a fresh process, in turn."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import median
from typing import Any

import workload

from rpa_core.models.device import device_name, dtype_name, has_fast_bfloat16, pick_device, pick_dtype

TRL = ("TRL, a group a batch", "TRL, a reply a batch")
STOCK = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "1024", "LRU_CACHE_CAPACITY": "1024", "GOMP_SPINCOUNT": "300000"}
"""The libraries' own values of what `rpa_core` lowers. A peer gets these back, and keeps our huge pages."""


def say(line: str) -> None:
    """To standard error, which leaves standard output to `--json`."""
    print(line, file=sys.stderr, flush=True)


def hardware() -> str:
    device = pick_device()
    support = "has" if has_fast_bfloat16(device) else "lacks"
    return f"{device_name(device)}; {support} bfloat16 instructions; running in {dtype_name(pick_dtype(device))}"


def in_fresh_process(side: str, script: str, *arguments: str) -> Any:
    """The JSON that a script prints last. None if the process fails, as for memory."""
    environment = os.environ | ({} if side.startswith("our") else STOCK)
    done = subprocess.run(
        [sys.executable, script, *arguments], env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        say(f"  {side:<22} failed with exit code {done.returncode}: {done.stderr.strip()[-500:]}")
        return None
    return json.loads(done.stdout.splitlines()[-1])


def measure(side: str, work: workload.Workload) -> dict[str, Any] | None:
    """The median step after the warm-up, and the process's peak memory."""
    result = in_fresh_process(side, workload.__file__, side, json.dumps(asdict(work)))
    if result is None:
        return None
    steps = ", ".join(f"{seconds:.2f}" for seconds in result["steps"])
    say(f"  {side:<22} {median(result['steps']):8.2f} s {result['peak_gb']:6.2f} GB   (steps: {steps})")
    if phases := result.get("phases"):
        say("    " + ", ".join(f"{name} {seconds:.2f}" for name, seconds in phases.items() if seconds >= 0.005))
    return {"seconds": median(result["steps"]), **result}


def compare(work: workload.Workload, peer_name: str, peer_sides: Sequence[str]) -> dict[str, Any]:
    """The peer gets its faster setting's time, and its leaner setting's memory."""
    say(str(work))
    ours = measure("ours", work)
    if ours and not peer_sides:
        return {"ours": ours}
    settings = {side: measure(side, replace(work, profile=False)) for side in peer_sides}
    runs = [run for run in settings.values() if run]
    failed = [side for side, run in settings.items() if run is None]
    if ours is None or not runs:
        raise SystemExit("There is nothing to compare.")
    peer = {key: min(run[key] for run in runs) for key in ("seconds", "peak_gb")}
    speedup = peer["seconds"] / ours["seconds"]
    say(f"  {speedup:.2f} times as fast as {peer_name}, in {ours['peak_gb'] / peer['peak_gb']:.2f} times its memory")
    if failed:
        say(f"  That leaves out {' and '.join(failed)}, which failed, and might have been faster.")
    return {"ours": ours, "peer": {"name": peer_name, **peer, "failed": failed}, "speedup": speedup}
