"""The device, the workspace, the sandbox and the benchmarks' files."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator

from rpa_assets.doctor.finding import Finding
from rpa_assets.housekeeping.folders import size_text
from rpa_assets.launchers.devices import visible_gpus
from rpa_assets.sources.data import data_folder
from rpa_assets.storage.provenance import running_code, running_hardware
from rpa_assets.storage.tables import damaged_results
from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.registry import PUBLISHED
from rpa_core.datasets import task_sources
from rpa_core.errors import UserError
from rpa_core.rubrics.sandbox.bubblewrap import sandbox_problem

LOW_BYTES, FULL_BYTES = 10e9, 0.2e9
COUNT_GPUS = "import torch; print(torch.cuda.device_count() if torch.cuda.is_available() else 0)"
"""It allocates nothing, so it takes no memory from a run."""


def check_device() -> Iterator[Finding]:
    gpus = visible_gpus()
    hardware, torch = running_hardware(gpus), running_code()["libraries"].get("torch", "")
    yield Finding("device", "ok", f"{hardware['processor']}, {hardware['cores']} cores, {hardware['memory_gb']} GB")
    if not gpus:
        if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            advice = f"CUDA_VISIBLE_DEVICES is '{chosen}'. Unset it to use any GPU that there is."
        else:
            advice = "If there is one, `nvidia-smi` must list it." if shutil.which("nvidia-smi") else ""
        yield Finding("device", "note", "No GPU: stages run on the CPU, which suits only small models.", advice)
        return
    cards = ", ".join(f"{count} × {name}" for name, count in Counter(hardware["gpus"]).items())
    install = "Install a build of PyTorch for this driver's CUDA: see pytorch.org."
    if torch.endswith("+cpu"):
        yield Finding("device", "fail", f"{cards}, but torch {torch} is built for CPUs alone.", install)
    elif (usable := _usable_gpus()) < len(gpus):
        yield Finding("device", "fail", f"{cards}, but torch {torch} can use {usable}.", install)
    else:
        yield Finding("device", "ok", f"{cards}, driver {hardware['driver']}, torch {torch}")


def _usable_gpus() -> int:
    try:
        command = [sys.executable, "-P", "-c", COUNT_GPUS]
        return int(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    except (subprocess.SubprocessError, ValueError):
        return 0


def check_workspace(workspace: Workspace) -> Iterator[Finding]:
    root = workspace.root
    existing = next(path for path in (root, *root.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        yield Finding("workspace", "fail", f"{root} cannot be written.", "Set RPA_HOME to another folder.")
        return
    free = shutil.disk_usage(existing).free
    found = f"{root}{' (not made yet)' * (existing != root)}, with {size_text(free)} free"
    if free >= LOW_BYTES:
        yield Finding("workspace", "ok", found)
    else:
        advice = "`rpa clean` frees unused stages, or set RPA_HOME to a larger disk."
        yield Finding("workspace", "fail" if free < FULL_BYTES else "note", found, advice)
    for path in damaged_results(workspace):
        yield Finding("workspace", "fail", f"{path} is damaged.", "The next `rpa run` mends it.")


def check_sandbox() -> Iterator[Finding]:
    """A study that needs the sandbox fails its own check."""
    if problem := sandbox_problem():
        yield Finding("sandbox", "note", problem, "Only ARCANE's code rules and Python tool need it.")
    else:
        yield Finding("sandbox", "ok", "bubblewrap runs Python")


def check_data(workspace: Workspace) -> Iterator[Finding]:
    """A study that needs a benchmark which cannot be had fails its own check."""
    given = data_folder()
    if given and not given.is_dir():
        yield Finding("data", "fail", f"RPA_DATA_DIR is {given}, which is no folder.", "Correct it, or unset it.")
        return
    present, absent = [], []
    for name, source in PUBLISHED.items():
        try:
            part = source.absent_files(source.locate(given, workspace.downloads, download=False))
            present.append(f"{name} ({part})" if part else name)
        except UserError:
            absent.append(name)
    try:
        for locate in (task_sources.locate_gdpval, task_sources.locate_gold_rubrics):
            locate(given, workspace.downloads, download=False)
        present.append("gdpval")
    except UserError:
        absent.append("gdpval")
    if present:
        yield Finding("data", "ok", f"In {given or workspace.downloads}: {', '.join(present)}")
    if absent and given:
        advice = "Put their files there as docs/data.md lays them out, or unset RPA_DATA_DIR to have them downloaded."
        yield Finding("data", "note", f"Not in {given}: {', '.join(absent)}", advice)
    elif absent:
        advice = "A run that needs one downloads it. Without a network, set RPA_DATA_DIR."
        yield Finding("data", "note", f"Not downloaded: {', '.join(absent)}", advice)
