"""A data set: the starter data, a published benchmark, or a user's own cards and chats."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rpa_assets.sources.digests import content_identity
from rpa_assets.sources.source import Resolved, Source
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.data import TRAINABLE_BENCHMARKS
from rpa_core.config.fingerprints import fingerprint
from rpa_core.errors import UserError, suggestion

if TYPE_CHECKING:
    from rpa_core.datasets.reading import Reading

STARTER = Path(__file__).parents[1] / "studies" / "starter"
TROUPE = STARTER.with_name("troupe")
EXAMPLE_CARDS = STARTER.with_name("cards")
PUBLISHED = ("characterbench", "personagym", "socialbench", "rolemrc")
SHARED = ("starter", *PUBLISHED)
CARD_READERS = 2
"""Raise it with any change to what is read from cards and chats. Only the splits that then differ outdate anything."""


def read_data(form: str, path: Path) -> "Reading":
    from rpa_core.datasets.cast import read_own_data
    from rpa_core.datasets.characterbench import read_characterbench
    from rpa_core.datasets.personagym import read_personagym
    from rpa_core.datasets.rolemrc import read_rolemrc
    from rpa_core.datasets.socialbench import read_socialbench

    readers = {
        "characterbench": read_characterbench,
        "socialbench": read_socialbench,
        "personagym": read_personagym,
        "rolemrc": read_rolemrc,
        "characters": read_own_data,
    }
    return readers[form](path)


@dataclass(frozen=True)
class DataSource(Source):
    @property
    def form(self) -> str:
        return self.name if self.name in PUBLISHED else "characters"

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.datasets import personagym_files, sources
        from rpa_core.datasets.cast_files import cast_files, holds_dialogues

        given = os.environ.get("RPA_DATA_DIR")
        data_dir = Path(given).expanduser().absolute() if given else None
        if self.name == "personagym":
            path = personagym_files.locate(data_dir, workspace.downloads, download=download)
            files = personagym_files.question_files(path)
        elif self.name in PUBLISHED:
            published = cast("sources.Published", self.name)
            path = sources.locate(published, data_dir, workspace.downloads, download=download)
            files = sources.files(published, path)
        else:
            path = STARTER if self.name == "starter" else self.as_path
            if self.name == TROUPE.name and not path.exists():
                path = TROUPE
            if not path.exists():
                hint = suggestion(self.name, ("starter", TROUPE.name, *TRAINABLE_BENCHMARKS))
                raise UserError(f"there is no file or folder {path}. {hint}")
            files = cast_files(path)
        identity = content_identity(workspace, files, path if path.is_dir() else path.parent)
        if self.form == "characters" and not all(map(holds_dialogues, files)):
            identity = fingerprint([identity, CARD_READERS])
        return Resolved(identity, path)

    def find_local(self, workspace: Workspace) -> Resolved | None:
        return None if self.name in PUBLISHED else self.find(workspace, download=False)

    def describe(self, resolved: Resolved) -> dict[str, Any]:
        return {"name": self.name} | (published_revision(resolved, self.name) if self.name in PUBLISHED else {})


def published_revision(resolved: Resolved, name: str) -> dict[str, str]:
    """A download lies in `<name>/<commit>`. Of files that the user put in place, only the content is known."""
    downloaded = re.search(rf"/downloads/{name}/([0-9a-f]{{40}}|main)(/|$)", resolved.path.as_posix())
    return {"revision": downloaded[1]} if downloaded else {"from": "RPA_DATA_DIR"}
