"""A user's own code as a source: a reward function or a class, with the files that it reads."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rpa_core
from rpa_assets.sources.reads import Reads
from rpa_assets.sources.source import Resolved, Source
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError
from rpa_core.plugins import forget_objects, function_files, function_identity, load_class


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
        from rpa_core.rewards.custom import load_function

        return load_function(self.name, self.folder)

    def _reads(self, workspace: Workspace) -> Reads:
        return Reads(workspace, self.folder, self.name, function_identity(self.name, self.folder))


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
        from rpa_core.training.methods import load_method

        return load_method(self.name, self.folder, self.options)


@dataclass(frozen=True)
class EnvSource(FunctionSource):
    def load(self) -> Any:
        from rpa_core.envs.chat import ChatEnv

        env = load_class(self.name, self.folder, ChatEnv, tuple(inspect.signature(ChatEnv).parameters))
        if not isinstance(env.turns, int) or env.turns < 2:
            raise UserError(f"'{self.name}' must set `turns`, the most replies in an episode, to 2 or more")
        return env
