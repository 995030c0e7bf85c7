"""The code and the hardware that a manifest records. Neither enters a fingerprint."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from typing import Any

LIBRARIES = (
    *("torch", "transformers", "tokenizers", "peft", "trl", "accelerate", "numpy", "vllm", "bitsandbytes"),
    *("sentence-transformers", "scikit-learn", "sacrebleu", "rouge-score", "openai"),
)
"""The libraries whose version can change a figure."""
CHECKOUT = Path(__file__).parents[2]
PATIENCE_SECONDS = 20


@cache
def running_code() -> dict[str, Any]:
    """The commit (None for a wheel), whether the checkout is `modified`, and Python's and the libraries' versions."""
    libraries = {}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            libraries[name] = version(name)
    commit, modified = commit_of(CHECKOUT)
    if commit is None:
        installed_from = json.loads(distribution("rpa-lab").read_text("direct_url.json") or "{}")
        commit = installed_from.get("vcs_info", {}).get("commit_id")
    return {"commit": commit, "modified": modified, "python": platform.python_version(), "libraries": libraries}


def commit_of(checkout: Path) -> tuple[str | None, bool]:
    """A checkout's commit, and whether its packages have uncommitted changes."""
    # Git would look further up, and give the commit of a user's project that only holds our installed copy.
    if not (checkout / ".git").exists():
        return None, False
    status = ["status", "--porcelain=v2", "--branch", "--", "rpa_core", "rpa_assets", "rpa_lab"]
    said = _output(["git", "-C", str(checkout), "--no-optional-locks", *status])
    commit = re.search(r"^# branch\.oid (\w+)$", said, re.MULTILINE)
    return commit[1] if commit else None, any(not line.startswith("#") for line in said.splitlines())


def running_hardware(gpus: Sequence[str]) -> dict[str, Any]:
    """This machine's processor, memory and GPUs. `gpus` are those in use, as CUDA_VISIBLE_DEVICES names them."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    cards = [card for line in _output(query).splitlines() if len(card := line.split(", ")) == 4] if gpus else []
    names = {key: name for index, uuid, name, _ in cards for key in (index, uuid)}
    return {
        "processor": _processor(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "gpus": [names.get(gpu, "an unnamed GPU") for gpu in gpus],
        "driver": cards[0][3] if cards else None,
    }


def _processor() -> str:
    """The CPU's model name. On Linux, `platform` gives only the architecture."""
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1].strip()
    return platform.processor() or platform.machine()


def _output(command: Sequence[str]) -> str:
    """A command's stdout, or "" if it is missing or fails: missing provenance must not fail a stage."""
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=True, timeout=PATIENCE_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
