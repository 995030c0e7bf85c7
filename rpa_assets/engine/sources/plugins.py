"""A user's own code as a source: a reward function or a class, with the files that it reads.

Each file is recorded with its first content, and counts in the code's identity whenever it differs from that. So
finding one more file outdates nothing, an edit to it does, and an edit that is taken back loses nothing.
"""

import inspect
import json
import os
import re
import sqlite3
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

import rpa_core
from rpa_assets.engine.sources.source import Resolved, Source
from rpa_assets.storage.stage_folders import file_digest
from rpa_assets.storage.workspace import Workspace
from rpa_core.plugins import forget_objects, function_files, function_identity, is_library, load_class
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint

WRITTEN = "written"
"""In place of a digest. What the code writes, such as a log or a cache, is no input."""
SYSTEM = ("/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr")
LISTINGS = ("os.listdir", "os.scandir")
TEMPORARIES = ("tempfile.mkdtemp", "tempfile.mkstemp")
DATABASES = ("sqlite3.connect", "sqlite3.connect/handle")
EVENTS = frozenset({"open", "os.mkdir", "os.rename", *LISTINGS, *TEMPORARIES, *DATABASES})
SQL_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_watchers: dict[str, dict[str, "FileAccessTracker"]] = {}
"""The active `FileAccessTracker`, by file of code and then by the name of its source."""
_hearing = threading.local()
_real = cache(os.path.realpath)


@dataclass(frozen=True)
class FunctionSource(Source):
    folder: Path

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        self.watch(workspace)
        self.load()
        return self.find_local(workspace)

    def find_local(self, workspace: Workspace) -> Resolved:
        return Resolved(self._reads(workspace).identity(), self.folder)

    def watch(self, workspace: Workspace) -> None:
        self._reads(workspace).watch(function_files(self.name, self.folder).values())

    def load(self) -> Any:
        """Import it. Raises `UserError` unless it is what a stage can call."""
        from rpa_core.rewards.vector import load_function

        return load_function(self.name, self.folder)

    def _reads(self, workspace: Workspace) -> "FileAccessTracker":
        return FileAccessTracker(workspace, self.folder, self.name, function_identity(self.name, self.folder))


@dataclass(frozen=True)
class ClassSource(FunctionSource):
    base: str
    """The name in `rpa_core` of the class that it extends."""
    options: tuple[str, ...] = ()
    """The names of the options that the study gives it."""

    def load(self) -> Any:
        return load_class(self.name, self.folder, getattr(rpa_core, self.base), options=self.options)

    def watch(self, workspace: Workspace) -> None:
        super().watch(workspace)
        forget_objects()


@dataclass(frozen=True)
class MethodSource(FunctionSource):
    options: tuple[str, ...]

    def load(self) -> Any:
        from rpa_core.algorithms.registry import load_method

        return load_method(self.name, self.folder, self.options)


@dataclass(frozen=True)
class EnvSource(FunctionSource):
    def load(self) -> Any:
        from rpa_core.envs.chat import ChatEnv

        env = load_class(self.name, self.folder, ChatEnv, tuple(inspect.signature(ChatEnv).parameters))
        if not isinstance(env.turns, int) or env.turns < 2:
            raise UserError(f"'{self.name}' must set `turns`, the most replies in an episode, to 2 or more")
        return env


class FileAccessTracker:
    """Tracks the files that a user's code reads and writes, through an audit hook, for the code's identity."""

    def __init__(self, workspace: Workspace, folder: Path, name: str, code_identity: str) -> None:
        self._workspace, self._folder, self._name = workspace, folder.resolve(), name
        self._code_identity, self._notes = code_identity, workspace.reads / f"{code_identity}.jsonl"
        self._code: set[Path] = set()
        self._read: set[Path] = set()
        self._written: set[Path] = set()

    def identity(self) -> str:
        first, damaged = self._noted()
        now = {places: self._state(self._locate(places)) for places in first}
        changed = {places[0]: state for places, state in now.items() if state != first[places]}
        return fingerprint([self._code_identity, changed, damaged]) if changed or damaged else self._code_identity

    def watch(self, code: Iterable[Path]) -> None:
        """From now on, note what this process reads with one of these files on the stack."""
        _install_hook()
        self._read = set(map(self._locate, self._noted()[0]))
        self._code = set(code)
        for file in self._code | {path for path in self._read if path.suffix == ".py"}:
            self._follow(file)

    def hear(self, event: str, path: Path, *, writes: bool) -> None:
        if path in self._code or self._is_written(path) or self._is_foreign(path):
            return
        if writes:
            self._written.add(path)
            if event not in TEMPORARIES:
                self._note(path, WRITTEN)
        elif path not in self._read and (event in LISTINGS or not path.is_dir()):
            if path.suffix == ".py":
                self._follow(path)
            self._note(path, self._state(path))
            self._read.add(path)

    def _follow(self, file: Path) -> None:
        _watchers.setdefault(os.path.realpath(file), {})[self._name] = self

    def _noted(self) -> tuple[dict[tuple[str, ...], str | None], list[str]]:
        """Each input's first state, by its places; and the lines that are damaged, which may have named any file."""
        first: dict[tuple[str, ...], str | None] = {}
        damaged = []
        for line in self._notes.read_text(errors="replace").splitlines() if self._notes.exists() else ():
            try:
                *places, state = json.loads(line)
                if state == WRITTEN:
                    self._written.add(self._locate(places))
                else:
                    first.setdefault(tuple(places), state)
            except (ValueError, TypeError):
                damaged += [line] if line else []
        return {places: state for places, state in first.items() if not self._is_written(self._locate(places))}, damaged

    def _note(self, path: Path, state: str | None) -> None:
        """Record a file's state. One outside the study's folder may move with it or stay, so both paths are kept."""
        places = [os.path.relpath(path, self._folder), *([] if path.is_relative_to(self._folder) else [str(path)])]
        if self._workspace.root.exists():
            self._notes.parent.mkdir(exist_ok=True)
            with self._notes.open("a") as notes:
                # A line that was cut short must not swallow this one.
                notes.write(f"\n{json.dumps([*places, state])}")

    def _locate(self, places: Iterable[str]) -> Path:
        paths = [Path(os.path.normpath(self._folder / place)) for place in places]
        return next(filter(os.path.exists, paths), paths[0])

    def _state(self, path: Path) -> str | None:
        """A hash of a file or of a folder's listing. None if absent: the code may do otherwise once it is there."""
        with suppress(OSError):
            if path.is_dir():
                entries = (one for one in path.iterdir() if not one.name.startswith((".", "__pycache__")))
                return fingerprint(sorted(one.name for one in entries if not self._is_written(one)))
            if path.is_file():
                return file_digest(self._workspace, path)
        return None

    def _is_written(self, path: Path) -> bool:
        return not self._written.isdisjoint((path, *path.parents))

    def _is_foreign(self, path: Path) -> bool:
        """Whether to ignore a path: libraries, the system, the workspace, and hidden files (keys and caches)."""
        roots = (root for root in (*SYSTEM, self._workspace.root) if not self._folder.is_relative_to(root))
        hidden = (
            part for part in Path(os.path.relpath(path, self._folder)).parts if part.strip(".") and part[0] == "."
        )
        return is_library(path) or any(map(path.is_relative_to, roots)) or any(hidden)


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in EVENTS or getattr(_hearing, "now", False):
        return
    _hearing.now = True
    try:
        # A workspace that can only be read builds nothing, so no note is lost there.
        with suppress(OSError, ValueError):
            files = list(_files_on_stack(sys._getframe(1)))
            listeners = {one for file in set(files) for one in _watchers.get(_real(file), {}).values()}
            if listeners and event == "sqlite3.connect/handle":
                _hear_writes(arguments[0], _hearing.database, listeners)
            elif listeners and (
                touched := _touched(event, arguments, importing=files[0].startswith("<frozen importlib"))
            ):
                for listener in listeners:
                    listener.hear(event, touched[0], writes=touched[1])
    finally:
        _hearing.now = False


def _hear_writes(connection: sqlite3.Connection, database: Path, listeners: Iterable[FileAccessTracker]) -> None:
    """Mark a database as written (a log or a cache) once a statement writes: audit hooks miss SQLite's own I/O."""

    def authorize(action: int, *_: str | None) -> int:
        for listener in listeners if action in SQL_WRITES else ():
            listener.hear("open", database, writes=True)
        return sqlite3.SQLITE_OK

    # Python announces a connection before it can be used, so this waits for the next call of any function.
    def attach(*_: object) -> None:
        sys.setprofile(profiler)
        with suppress(sqlite3.ProgrammingError):
            connection.set_authorizer(authorize)

    profiler = sys.getprofile()
    sys.setprofile(attach)


def _files_on_stack(frame: FrameType | None) -> Iterator[str]:
    while frame:
        yield frame.f_code.co_filename
        frame = frame.f_back


def _touched(event: str, arguments: tuple[Any, ...], *, importing: bool) -> tuple[Path, bool] | None:
    """The path that an audit event touches, and whether it is written. None if the event does not count."""
    given = arguments[1 if event == "os.rename" else 0]
    if not isinstance(given, str | bytes | os.PathLike):
        return None
    name = os.path.abspath(os.fsdecode(given))  # noqa: PTH100  (a link counts by what it leads to on each run)
    if event in DATABASES:
        _hearing.database = Path(re.sub(r"^file:(//)?|\?.*", "", os.fsdecode(given))).absolute()
        return _hearing.database, False
    if event in LISTINGS:
        # Python lists the folders that it imports from, and one more study there is no change to a reward.
        return None if importing or name in map(os.path.abspath, sys.path) else (Path(name), False)
    if event != "open":
        return None if event == "os.mkdir" and Path(name).exists() else (Path(name), True)
    writes = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    return Path(source_from_cache(name) if importing and name.endswith(".pyc") and not writes else name), writes
