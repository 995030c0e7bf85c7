"""Finding and leasing devices: a file lock for each GPU, or one for the CPU, freed when its holder dies."""

import fcntl
import itertools
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rpa_core.types.errors import UserError

CPU = "cpu"
POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Lease:
    """The devices that a job holds: the environment that selects them, and their locks."""

    environment: dict[str, str]
    descriptors: tuple[int, ...]
    """The locks. A process that inherits them holds the devices until it, too, is gone."""


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    try:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        present = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError):
        return []
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    # CUDA reads the list up to its first invalid entry, which is how "-1" hides every GPU.
    entries = dict.fromkeys(entry.strip() for entry in chosen.split(","))
    return list(itertools.takewhile(lambda entry: entry in present or entry.startswith(("GPU-", "MIG-")), entries))


def gpu_gigabytes() -> float | None:
    """The memory of the machine's smallest GPU: 0 if the driver does not say, and None if no GPU is visible."""
    if not visible_gpus():
        return None
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    sizes = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    return min((int(size) / 1024 for size in sizes if size.isdigit()), default=0)


@contextmanager
def lease_devices(
    locks: Path, count: int, on_wait: Callable[[], None], pause: Callable[[float], None] = time.sleep
) -> Iterator[Lease]:
    """Hold `count` GPUs, or the one CPU slot where there is none. `on_wait` is called once, if they are busy."""
    gpus = visible_gpus()
    if gpus and count > len(gpus):
        raise UserError(f"a stage needs {count} GPUs, and {len(gpus)} are visible")
    wanted = (locks, gpus, count) if gpus else (locks, [CPU], 1)
    turn: int | None = None
    try:
        # Only the job whose turn it is takes devices, or small jobs could starve one that needs them all.
        for attempt in itertools.count():
            turn = _try_lock(locks / "turn-for-devices.lock") if turn is None else turn
            if turn is not None and (held := _take_all_or_none(*wanted)):
                break
            if not attempt:
                on_wait()
            pause(POLL_SECONDS)
    finally:
        if turn is not None:
            os.close(turn)
    try:
        yield Lease({"CUDA_VISIBLE_DEVICES": ",".join(held)} if gpus else {}, tuple(held.values()))
    finally:
        for descriptor in held.values():
            os.close(descriptor)


def _take_all_or_none(locks: Path, devices: list[str], count: int) -> dict[str, int]:
    """Lock `count` devices, or none: keeping some while waiting for the rest could deadlock with another job."""
    held: dict[str, int] = {}
    for device in devices:
        if (descriptor := _try_lock(locks / f"device-{device.replace('/', '_')}.lock")) is not None:
            held[device] = descriptor
        if len(held) == count:
            return held
    for descriptor in held.values():
        os.close(descriptor)
    return {}


def _try_lock(path: Path) -> int | None:
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
