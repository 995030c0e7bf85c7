"""GDPVal's tasks, their reference files, and ARCANE's gold rubrics."""

from dataclasses import dataclass
from typing import Any

from rpa_assets.sources.data import data_folder, published_revision
from rpa_assets.sources.digests import content_identity
from rpa_assets.sources.source import Resolved, Source
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.fingerprints import fingerprint


@dataclass(frozen=True)
class GdpvalSource(Source):
    """It resolves to the table of tasks. Reference files are downloaded only when a study uses them."""

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.datasets.task_sources import locate_gdpval

        given = data_folder()
        table = locate_gdpval(given, workspace.downloads, download=download)
        references = None
        if given:
            root = given / "gdpval" / "reference_files"
            references = content_identity(workspace, (file for file in root.rglob("*") if file.is_file()), root)
        return Resolved(fingerprint([content_identity(workspace, [table], table.parent), references]), table)

    def describe(self, resolved: Resolved) -> dict[str, Any]:
        return {"name": self.name} | published_revision(resolved, "gdpval")


@dataclass(frozen=True)
class GoldRubricsSource(Source):
    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.datasets.task_sources import locate_gold_rubrics

        folder = locate_gold_rubrics(data_folder(), workspace.downloads, download=download)
        return Resolved(content_identity(workspace, folder.glob("*.jsonl"), folder), folder)

    def describe(self, resolved: Resolved) -> dict[str, Any]:
        return {"name": self.name} | published_revision(resolved, "arcane")
