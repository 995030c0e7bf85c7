"""A data set: the starter data, a published benchmark, one on the hub, or a user's own cards and chats."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.plugins import ClassSource
from rpa_assets.engine.sources.source import Resolved, Source, content_identity
from rpa_assets.storage.study_files import SHIPPED
from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.registry import BENCHMARKS, DATA_SOURCES, find_data_source
from rpa_core.config.data import Columns
from rpa_core.data.hub import hub_folder, is_on_hub
from rpa_core.data.reading import Reading
from rpa_core.data.source import CardFiles, DataSource
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.hashing import fingerprint
from rpa_core.types.rollouts import Language, Prompt

STARTER = SHIPPED / "starter"
TROUPE = STARTER.with_name("troupe")
EXAMPLE_CARDS = STARTER.with_name("cards")
CARD_READERS = 4
"""Raise it with any change to what is read from cards and chats. Only the splits that then differ outdate anything."""


@dataclass(frozen=True)
class DataFiles(Source):
    """The files, or the user's code, behind a `DataSource`."""

    columns: Columns | None = None

    @property
    def data(self) -> DataSource:
        if self.columns and self.columns.scored:
            return CardFiles(columns=self.columns, on_hub=is_on_hub(self.name))
        found = find_data_source(self.name, self.folder)
        return replace(found, columns=self.columns) if isinstance(found, CardFiles) else found

    @property
    def form(self) -> str:
        """How it is read, as that enters a fingerprint."""
        return "characters" if self.data.has_cards else self.name

    @property
    def plugin(self) -> ClassSource | None:
        is_own_code = self.folder and not (self.data.has_cards or self.data.published)
        return ClassSource(self.name, self.folder, "DataSource") if self.folder and is_own_code else None

    def read(self, resolved: Resolved) -> Reading:
        return self.data.read(resolved.path)

    def stream(self, resolved: Resolved, consume: Callable[[Iterable[Prompt]], None]) -> Reading:
        """Hand the prompts to `consume`, and return all else. A user's rows are never all in memory."""
        if isinstance(data := self.data, CardFiles):
            return data.stream(resolved.path, consume)
        reading = data.read(resolved.path)
        consume(reading.prompts)
        return replace(reading, prompts=())

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.data.readers.files import holds_dialogues

        if self.plugin:
            return self.plugin.find(workspace, download=download)
        if is_on_hub(self.name):
            path = hub_folder(self.name, workspace.downloads, download=download)
            return Resolved(fingerprint([self.name, path.name, CARD_READERS]), path, revision=path.name)
        data = self.data
        path = data.locate(data_folder(), workspace.downloads, download=download) if data.published else self._cards()
        files = data.files(path)
        identity = content_identity(workspace, files, path if path.is_dir() else path.parent)
        if data.has_cards and not all(map(holds_dialogues, files)):
            identity = fingerprint([identity, CARD_READERS])
        return Resolved(identity, path)

    def find_local(self, workspace: Workspace) -> Resolved | None:
        if self.plugin:
            return self.plugin.find_local(workspace)
        return None if self.data.published or is_on_hub(self.name) else self.find(workspace, download=False)

    def watch(self, workspace: Workspace) -> None:
        if self.plugin:
            self.plugin.watch(workspace)

    def describe(self, resolved: Resolved) -> dict[str, Any]:
        return super().describe(resolved) | (published_revision(resolved, self.name) if self.data.published else {})

    def _cards(self) -> Path:
        """The cards' path. A user's folder overrides shipped cards of the same name, unless all studies share them."""
        if self.columns and self.columns.scored:
            if not self.as_path.exists():
                raise UserError(f"there is no file or folder {self.as_path}")
        elif self.name in DATA_SOURCES and (self.data.shared or not self.as_path.exists()):
            return SHIPPED / self.name
        if not self.as_path.exists():
            known = [name for name, source in DATA_SOURCES.items() if source.has_dialogues]
            raise UserError(f"there is no file or folder {self.as_path}. {suggestion(self.name, known)}")
        return self.as_path


@dataclass(frozen=True)
class LabelFiles(Source):
    """A benchmark's files at a path that a command was given. Their identity is the one that a study gives them."""

    benchmark: str

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        files = BENCHMARKS[self.benchmark].files(path := self.as_path.absolute())
        return Resolved(content_identity(workspace, files, files[0].parent), path)


@dataclass(frozen=True)
class TemplateFiles(Source):
    """A benchmark's own judge templates: in the user's checkout, or with no `folder`, those that come with its data.

    They are a source apart from the data, so that an edit to them generates no reply again.
    """

    benchmark: str
    language: Language

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        root = self.as_path if self.folder else DataFiles(self.benchmark, None).find(workspace, download=download).path
        files = BENCHMARKS[self.benchmark].template_files(root, self.language)
        return Resolved(content_identity(workspace, files, root), root)

    def find_local(self, workspace: Workspace) -> Resolved | None:
        return self.find(workspace, download=False) if self.folder else None


def published_revision(resolved: Resolved, name: str) -> dict[str, str]:
    """A data set's revision, from its download folder `<name>/<commit>`. Files in RPA_DATA_DIR have none."""
    downloaded = re.search(rf"/downloads/{name}/([0-9a-f]{{40}}|main)(/|$)", resolved.path.as_posix())
    return {"revision": downloaded[1]} if downloaded else {"from": "RPA_DATA_DIR"}


def data_folder() -> Path | None:
    """The folder that RPA_DATA_DIR names, or None if the files are to be downloaded."""
    given = os.environ.get("RPA_DATA_DIR")
    return Path(given).expanduser().absolute() if given else None
