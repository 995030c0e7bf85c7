"""Launching the bubblewrap sandbox: what is mounted in it, and parsing what comes back from it."""

import json
import math
import platform
import re
import shutil
import site
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from rpa_core.rubrics.sandbox.inside.syscalls import MACHINES
from rpa_core.types.errors import UserError

WALL_FACTOR = 3
"""The limit is on processor time, so that a busy machine changes no points. Code that only waits gets this multiple."""
START_SECONDS = 120
TEMPORARY_BYTES = 100_000_000
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")
_VARIABLES = {
    "PYTHONHOME": "/python",
    "LD_LIBRARY_PATH": "/python/lib",
    "PYTHONHASHSEED": "0",
    "HOME": "/tmp",
    "MPLBACKEND": "agg",
    # No thread can be started, and Arrow's own allocator would reserve half of the address space.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
_INSTALL = "Install it with `apt install bubblewrap` or `conda install -c conda-forge bubblewrap`"
OUTPUT_CHARACTERS = 10_000


class NoSandbox(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Code that a model wrote runs only in the sandbox, and {cause}")


@dataclass(frozen=True)
class Limits:
    """The CPU time and memory that each rule or script may use."""

    seconds: int = 10
    megabytes: int = 2048
    """Of address space, with the libraries."""


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class SandboxExit:
    status: Literal["ok", "invalid", "error", "timeout", "memory", "nonsense", "disk"]
    reason: str = ""
    points: float = 0.0
    printed: str = ""


def sandbox_problem() -> str | None:
    """Why no code can be run on this machine, if none can."""
    return _problem(shutil.which("bwrap"))


def run_sandboxed(
    code: Sequence[str],
    read_only: Mapping[str, Path],
    limits: Limits,
    *,
    preload: Sequence[str] = (),
    folder: Path | None = None,
) -> list[SandboxExit]:
    """Run code as rules, or as scripts given a `folder` to write in. `read_only` maps paths inside to files outside."""
    job: dict[str, object] = {
        "code": code,
        "preload": preload,
        "outputs": None if folder else list(read_only),
        "writes": bool(folder),
    }
    job |= {"seconds": limits.seconds, "wall_seconds": WALL_FACTOR * limits.seconds, "megabytes": limits.megabytes}
    try:
        ran = subprocess.run(
            _command(read_only, folder),
            input=json.dumps(job).encode(),
            capture_output=True,
            env={},
            timeout=START_SECONDS + len(code) * WALL_FACTOR * limits.seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise NoSandbox("it did not answer in time") from None
    if ran.returncode:
        said = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {ran.returncode}"
        raise NoSandbox(f"bubblewrap fails here ({said}). It needs Linux with user namespaces allowed")
    return [_ending(json.loads(line), limits) for line in ran.stdout.splitlines()]


@dataclass(frozen=True)
class Ran:
    """The status and the output of a sandboxed script."""

    status: Literal["ok", "error", "timeout", "memory", "disk"]
    output: str
    """What it printed, and then why it failed."""


def run_python(
    code: str, folder: Path, read_only: Mapping[str, Path] | None = None, limits: Limits = DEFAULT_LIMITS
) -> Ran:
    """Run a script in the sandbox, in `folder`, with `read_only` under /reference. Links that it makes stay there."""
    references = {f"/reference/{name}": path for name, path in (read_only or {}).items()}
    # Matplotlib starts a thread to list its fonts, which only the server may do.
    preload = ["matplotlib.pyplot"] if re.search(r"matplotlib|pylab|\.(plot|hist|boxplot)\b", code) else []
    (ending,) = run_sandboxed([code], references, limits, preload=preload, folder=folder)
    room, printed = OUTPUT_CHARACTERS - len(ending.reason[: OUTPUT_CHARACTERS // 2]) - 1, ending.printed.rstrip()
    if len(printed) > room:
        printed = printed[: room - len(" [cut]")] + " [cut]"
    output = "\n".join(filter(None, [printed, ending.reason]))[:OUTPUT_CHARACTERS]
    return Ran("error" if ending.status == "invalid" or ending.status == "nonsense" else ending.status, output)


@cache
def _problem(_program: str | None) -> str | None:
    try:
        run_sandboxed([], {}, DEFAULT_LIMITS)
    except NoSandbox as error:
        return str(error)
    return None


def _command(read_only: Mapping[str, Path], folder: Path | None) -> list[str]:
    if not (program := shutil.which("bwrap")):
        raise NoSandbox(f"bubblewrap is not installed. {_INSTALL}")
    if platform.machine() not in MACHINES:
        raise NoSandbox(f"it is made for {' and '.join(MACHINES)}, not {platform.machine()}")
    installed = [path for path in (*site.getsitepackages(), site.getusersitepackages()) if path in sys.path]
    packages = {f"/packages/{index}": Path(path) for index, path in enumerate(sorted(installed, key=sys.path.index))}
    python = {f"/python/{name}": Path(sys.base_prefix, name) for name in ("lib", sys.platlibdir)}
    python |= {
        "/python/bin/python": Path(sys.executable).resolve(),
        "/sandbox/inside": Path(__file__).parent / "inside",
    }

    command = [program, "--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534", "--cap-drop", "ALL"]
    command += ["--hostname", "sandbox", "--as-pid-1", "--die-with-parent", "--new-session"]
    for name, value in (_VARIABLES | {"PYTHONPATH": ":".join(["/sandbox", *packages])}).items():
        command += ["--setenv", name, value]
    for path in _SYSTEM:
        command += ["--ro-bind-try", path, path]
    for inside, outside in {**python, **packages, **read_only}.items():
        command += ["--ro-bind", str(outside.absolute()), inside]
    if folder:
        command += ["--size", str(TEMPORARY_BYTES), "--tmpfs", "/tmp", "--bind", str(folder.absolute()), "/work"]
    command += ["--remount-ro", "/", "--chdir", "/work" if folder else "/"]
    return [*command, "/python/bin/python", "-SPBu", "-Wignore", "-Xutf8", "-m", "inside.server"]


def _ending(line: dict[str, str], limits: Limits) -> SandboxExit:
    """Parse one line of the sandbox's output. The server wrote it, but the code may have written its `answer`."""
    printed = line["printed"]
    if line["stopped"] == "timeout":
        return SandboxExit("timeout", f"it ran past its limit of {limits.seconds} s", printed=printed)
    if line["stopped"] == "disk":
        return SandboxExit("disk", "it wrote more than its folder may hold", printed=printed)
    try:
        answer = json.loads(line["answer"])
        status, reason, points = answer["status"], answer["reason"], float(answer.get("points", 0))
        if status == "memory":
            return SandboxExit("memory", f"it needed more than {limits.megabytes:,} MB of memory", printed=printed)
        if status in ("ok", "invalid", "error", "nonsense") and math.isfinite(points):
            return SandboxExit(status, reason.encode(errors="replace").decode(), points, printed)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        pass
    return SandboxExit("error", "its process ended with no answer", printed=printed)
