"""What a step leaves in a job's folder for the node: its order, its sealed variables, and two locks.

Ray keeps a job's environment in its records, and a workspace is copied and backed up. So Ray is given random bytes, and
the workspace the variables XORed with them, in a file that the job deletes. Neither half tells anything but the length.
"""

import fcntl
import hashlib
import io
import json
import pickle
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

ORDER, PLAN = "order.json", "plan.pickle"
STEP_LOCK, NODE_LOCK = "step.lock", "node.lock"
REFUSAL = "Refused: "
"""Begins the line in Ray's log by which a node says why it cannot work. It may have no workspace to say it in."""
PAD_VARIABLE = "RPA_JOB_PAD"
SEALED = "variables.sealed"


@dataclass(frozen=True)
class NodeRequirements:
    """What a node checks before it takes a job. It is JSON, since only the same code can read a pickle."""

    code: str
    directory: str
    """The step's working directory, where a user's code expects to run."""
    reads: dict[str, str]
    """The name in the study of each path outside the workspace."""

    def write(self, folder: Path) -> None:
        (folder / ORDER).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / ORDER).read_bytes()))


def code_identity() -> str:
    """A hash of this project's source. A version number would not tell two commits apart."""
    root, digest = Path(__file__).parents[3], hashlib.sha256()
    for package in ("rpa_core", "rpa_assets"):
        for file in sorted((root / package).rglob("*.py")):
            digest.update(file.relative_to(root).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


@contextmanager
def holding(lock: Path) -> Iterator[None]:
    with lock.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def key_variables(work: object) -> set[str]:
    """Every `key_variable` in the settings of a stage or a plan, however deep. Pickle does the walking."""
    from rpa_core.config.settings import Settings

    names: set[str] = set()

    class Finder(pickle.Pickler):
        def persistent_id(self, value: object) -> None:
            if isinstance(value, Settings) and (name := getattr(value, "key_variable", None)):
                names.add(name)

    Finder(io.BytesIO()).dump(work)
    return names


def seal(folder: Path, variables: Mapping[str, str]) -> str:
    """Write the variables encrypted with a one-time pad, and return the pad in hex."""
    plain = json.dumps(variables).encode()
    pad = secrets.token_bytes(len(plain))
    (folder / SEALED).write_bytes(_xor(plain, pad))
    return pad.hex()


def unseal(folder: Path, pad: str) -> dict[str, str]:
    sealed = (folder / SEALED).read_bytes()
    (folder / SEALED).unlink()
    return json.loads(_xor(sealed, bytes.fromhex(pad)))


def _xor(first: bytes, second: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(first, second, strict=True))
