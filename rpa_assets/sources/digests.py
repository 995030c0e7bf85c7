"""Hashes of files' content."""

from collections.abc import Iterable
from pathlib import Path

from rpa_assets.storage.inventory import REMEMBER_FROM_BYTES, file_digest
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.fingerprints import fingerprint
from rpa_core.errors import UserError


def content_identity(workspace: Workspace, files: Iterable[Path], root: Path) -> str:
    """A hash of the files' bytes, and of their names below `root`."""
    try:
        return fingerprint({file.relative_to(root).as_posix(): file_digest(workspace, file) for file in files})
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None


def quick_identity(workspace: Workspace, files: Iterable[Path], root: Path) -> str:
    """The same, but a large file counts by its size and time: hashing weights can take minutes."""
    statuses = {file: file.stat() for file in sorted(files)}
    large = {
        file: (one.st_size, one.st_mtime_ns) for file, one in statuses.items() if one.st_size >= REMEMBER_FROM_BYTES
    }
    return fingerprint([content_identity(workspace, statuses.keys() - large, root), list(large.values())])
