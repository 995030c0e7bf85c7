"""A user's `module:function`."""

from dataclasses import dataclass
from pathlib import Path

from rpa_assets.sources.reads import Reads
from rpa_assets.sources.source import Resolved, Source
from rpa_assets.storage.workspace import Workspace
from rpa_core.rewards.custom import function_files, function_identity, load_function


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

    def load(self) -> None:
        """Raises `UserError` unless it is what a stage can call."""
        load_function(self.name, self.folder)

    def _reads(self, workspace: Workspace) -> Reads:
        return Reads(workspace, self.folder, self.name, function_identity(self.name, self.folder))
