"""`Repository`: a published data set's files, on disk already or downloaded at a pinned revision."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_core.types.errors import UserError, suggestion


@dataclass(frozen=True)
class Repository:
    """A published data set's files, at a pinned revision."""

    repository: str
    """The address under which the repository's commits are served."""
    commit: str
    folder: str
    """The files' folder in that repository."""
    sha256: Mapping[str, str | None]
    """By file name. A file with no hash is pinned by the commit alone."""
    name: str = ""
    """Its folder in `RPA_DATA_DIR`, and among the downloads."""

    @property
    def url(self) -> str:
        return f"{self.repository}/{self.commit}/{self.folder}".removesuffix("/") + "/"

    def locate(self, data_dir: Path | None, downloads: Path, *, download: bool = True) -> Path:
        """The folder that holds the files. `data_dir` may hold only some of them; a download holds all."""
        if data_dir is not None:
            folder = data_dir / self.name / self.folder
            if not self.files(folder):
                raise UserError(f"{data_dir}: holds no {self.name} file. {self._instructions(folder)}")
            return folder
        folder = downloads / self.name / self.commit
        if download:
            self._download(folder)
        elif len(self.files(folder)) < len(self.sha256):
            raise UserError(f"{self.name} is not downloaded yet; a run downloads it. {self._offline_instructions()}")
        return folder

    def files(self, folder: Path) -> list[Path]:
        return [folder / file for file in self.sha256 if (folder / file).exists()]

    def find_files(self, path: Path) -> tuple[list[Path], list[str]]:
        """The files that `path` stands for, and the names of those that its folder lacks.

        `path` is one file, the files' folder, or any folder above it up to one laid out like `RPA_DATA_DIR`.
        """
        if path.is_file():
            if path.name not in self.sha256:
                cause = f"a file's name says which part of {self.name} it is, and this is none of them"
                raise UserError(f"{path}: {cause}. {suggestion(path.name, self.sha256)}")
            return [path], []
        if not path.is_dir():
            raise UserError(f"{path}: no such file or folder")
        layout = Path(self.name, self.folder).parts
        for start in range(len(layout), -1, -1):
            folder = path.joinpath(*layout[start:])
            if present := self.files(folder):
                return present, [file for file in self.sha256 if folder / file not in present]
        raise UserError(f"{path}: holds no {self.name} file. {self._instructions(path)}")

    def _download(self, folder: Path) -> None:
        import pooch

        # The path is not given to `pooch.create`, which would read braces in it as a template.
        store = pooch.Pooch(folder, self.url, registry=dict(self.sha256))
        for file in self.sha256:
            try:
                store.fetch(file, downloader=_download_whole_json)
            except (OSError, ValueError) as error:
                cause = f"Could not download {self.url}{file}: {download_failure(error)}"
                raise UserError(f"{cause}. {self._offline_instructions()}") from None

    def _instructions(self, folder: Path) -> str:
        return f"Put some or all of {', '.join(self.sha256)} from {self.url} in {folder}"

    def _offline_instructions(self) -> str:
        folder = Path("$RPA_DATA_DIR", self.name, self.folder)
        return f"To work without a network, set RPA_DATA_DIR to a folder of your own. {self._instructions(folder)}"


def _download_whole_json(url: str, temporary: str, store: Any) -> None:
    import pooch

    pooch.HTTPDownloader(timeout=30)(url, temporary, store)
    # Pooch keeps the file only if this returns, and without a hash nothing else would notice a cut-off one.
    content = Path(temporary).read_bytes()
    for value in content.strip().split(b"\n") if url.endswith(".jsonl") else [content]:
        json.loads(value)


def download_failure(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        return "what arrived is cut off, or is not JSON"
    if not isinstance(error, OSError):
        return "what arrived does not have the pinned SHA-256 hash"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return f"{error.strerror}: {error.filename}" if error.filename else "there is no connection, or it broke off"
