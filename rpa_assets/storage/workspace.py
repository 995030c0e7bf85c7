"""The folder that holds everything the product writes."""

import json
import logging
import os
import re
import shutil
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock

from rpa_assets.storage.files import write_text
from rpa_core.types.errors import UserError

log = logging.getLogger(__name__)
FORMAT = 1
LEAST_BYTES = 2**20
FULL = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full")
DENIED = re.compile(r"(Permission denied|Read-only file system|attempt to write a readonly database).*")


@dataclass(frozen=True)
class Workspace:
    root: Path

    def __post_init__(self) -> None:
        # DuckDB and MLflow keep the locations that they are given, and read them from other working folders.
        object.__setattr__(self, "root", Path(self.root).expanduser().resolve())

    @classmethod
    def named(cls) -> Self:
        """The workspace at RPA_HOME, or else `.rpa`, without checking its format."""
        return cls(Path(os.environ.get("RPA_HOME") or ".rpa"))

    @classmethod
    def from_environment(cls) -> Self:
        """The workspace at RPA_HOME, refused if its format is newer. Every command and step gets it here."""
        workspace = cls.named()
        workspace.check_format()
        return workspace

    @property
    def stages(self) -> Path:
        return self.root / "stages"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def database(self) -> Path:
        """The views, for users' own SQL tools."""
        return self.root / "results.duckdb"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def verdicts(self) -> Path:
        """The judges' cache."""
        return self.root / "verdicts"

    @property
    def nightly(self) -> Path:
        return self.root / "nightly"

    @property
    def ratings(self) -> Path:
        return self.root / "ratings"

    @property
    def dagster_home(self) -> Path:
        return self.root / "dagster"

    @property
    def reads(self) -> Path:
        """The files that users' code has read."""
        return self.root / "reads"

    @property
    def earlier_names(self) -> Path:
        return self.root / "earlier_names.json"

    @property
    def _marker(self) -> Path:
        return self.root / "workspace.json"

    def create(self) -> Self:
        """Make whatever is missing. Any number of processes may call this at once."""
        self.check_format()
        if any("\\" in part for part in self.root.parts[1:]):
            raise UserError(f"{self.root}: DuckDB cannot read below a name with a backslash. Set RPA_HOME elsewhere.")
        folders = (self.stages, self.results, self.downloads, self.locks, self.runs, self.reports, self.mlflow)
        try:
            for folder in (*folders, self.dagster_home):
                folder.mkdir(parents=True, exist_ok=True)
            if self._stated_format() is None:
                if self._marker.exists():
                    log.warning("%s: damaged, and written again.", self._marker)
                write_text(self._marker, json.dumps({"format": FORMAT}) + "\n")
            if self._spare_format() != FORMAT:
                (self.root / f".format-{FORMAT}").touch()
        except OSError as error:
            raise UserError(
                f"{self.root}: cannot make a workspace here ({error.strerror}). Set RPA_HOME to another folder."
            ) from error
        return self

    def check_format(self) -> None:
        """Refuse a workspace that a newer release wrote. One that does not exist yet passes."""
        if not self._marker.is_file():
            return
        if (found := self._stated_format() or self._spare_format()) is None:
            raise UserError(f'{self._marker}: damaged. It should hold {{"format": {FORMAT}}}.')
        if found > FORMAT:
            raise UserError(
                f"{self._marker}: the workspace has format {found}, and this rpa-lab reads up to {FORMAT}. "
                "Upgrade rpa-lab, or set RPA_HOME to another folder."
            )

    def _stated_format(self) -> int | None:
        try:
            return int(json.loads(self._marker.read_bytes())["format"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def _spare_format(self) -> int | None:
        """The format's backup copy: the name of an empty file, which cannot be truncated."""
        return max((int(spare.name.removeprefix(".format-")) for spare in self.root.glob(".format-*")), default=None)

    def remember_study(self, name: str, file: Path) -> None:
        """Record a study's file, so that the nightly job finds one that is run by its path and is in no catalog."""
        with self.lock(f"study-{name}"):
            files = [self.places_of(file)]
            with suppress(UserError):
                files += [places for places in self._study_places(name) if places not in files]
            write_text(self._study_note(name), json.dumps([place for places in files for place in places]))

    def remembered_study(self, name: str) -> Path | None:
        """The file that last ran under the name, if it is still there."""
        return next((file for file in self.study_files(name)[:1] if file.is_file()), None)

    def study_files(self, name: str) -> list[Path]:
        """Every file that has run under the name, the latest first. Some may be gone."""
        files = ([self.root / place for place in places] for places in self._study_places(name))
        return [next(filter(Path.is_file, places), places[-1]) for places in files]

    def _study_places(self, name: str) -> list[list[str]]:
        note = self._study_note(name)
        try:
            places = json.loads(note.read_bytes()) if note.is_file() else []
        except ValueError:
            raise UserError(f"{note}: damaged. `rpa run` with the path of the study writes it again.") from None
        return [places[start : start + 2] for start in range(0, len(places), 2)]

    def _study_note(self, name: str) -> Path:
        return self.nightly / "studies" / f"{name}.json"

    def remembered_studies(self) -> list[str]:
        return sorted(note.stem for note in (self.nightly / "studies").glob("*.json"))

    def places_of(self, path: Path) -> list[str]:
        """Where to look for a user's file later, from `root`: a workspace moves with its project, or alone."""
        return [os.path.relpath(path.resolve(), self.root), str(path.absolute())]

    def lock(self, name: str) -> BaseFileLock:
        """A lock across processes, which the kernel frees when its holder dies."""
        self.locks.mkdir(parents=True, exist_ok=True)
        return FileLock(self.locks / f"{name}.lock")


def full_disk(workspace: Workspace, error: BaseException | None = None) -> str | None:
    """The user's message, if the error or one that led to it tells of a full disk, or the workspace's is full now."""
    nearest = next(folder for folder in (workspace.root, *workspace.root.parents) if folder.exists())
    free = shutil.disk_usage(nearest).free
    said = FULL.search("".join(traceback.format_exception(error, limit=0))) if error else None
    if not said and free >= LEAST_BYTES:
        return None
    return (
        f"{said[0] if said else 'No space left on device'}: {free / 1e6:,.0f} MB are free in {workspace.root}. "
        "Make room there and in the temporary folder (`rpa clean` shows what can go), and type the same command. "
        "Finished stages and checkpoints are kept."
    )


def disk_failure(workspace: Workspace, error: BaseException) -> str | None:
    """The user's message, if the disk is full or refuses to be written."""
    if said := DENIED.search("".join(traceback.format_exception(error, limit=0))):
        return f"{said[0].strip()}. rpa-lab must write in its workspace, {workspace.root}; RPA_HOME names another."
    return full_disk(workspace, error)
