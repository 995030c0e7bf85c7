"""Noticing new and edited studies, so that `rpa ui` can have Dagster load them again."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rpa_assets.plan.catalog import files_run_by_path
from rpa_assets.storage.study_files import SUFFIXES, users_folder
from rpa_assets.storage.workspace import Workspace

WATCHED = (*SUFFIXES, ".py", ".json", ".png")
"""Studies, and the rubrics, code and cards that they name."""
MOST_FILES = 5000


class StudyWatcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._reported = self._last = self._look()

    def has_changed(self) -> bool:
        """True once after a change, when two calls in a row find the same files: an editor may be halfway through."""
        before, self._last = self._last, self._look()
        if self._last != before or self._last == self._reported:
            return False
        self._reported = self._last
        return True

    def _look(self) -> dict[Path, tuple[int, int]]:
        found = {}
        for file in (*files_run_by_path(self._workspace).values(), *islice(self._walk(), MOST_FILES)):
            with suppress(OSError):
                if file.suffix in WATCHED:
                    found[file] = (status := file.stat()).st_mtime_ns, status.st_size
        return found

    def _walk(self) -> Iterator[Path]:
        """The files in the folder of studies, its own first."""
        for folder, inner, names in os.walk(users_folder()):
            inner[:] = sorted(one for one in inner if one[0] != "." and Path(folder, one) != self._workspace.root)
            yield from (Path(folder, name) for name in sorted(names) if name[0] != ".")
