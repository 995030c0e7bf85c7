"""Which files of a folder hold cards, characters or chats."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from rpa_core.datasets.notices import Notice, about
from rpa_core.datasets.reading import Rejected
from rpa_core.errors import UserError

YAML = (".yaml", ".yml")
JSON_LINES = (".jsonl", ".ndjson")
MARKDOWN = (".md", ".markdown")
TABLES = (".csv", ".tsv")
SUFFIXES = (".json", *JSON_LINES, ".png", ".apng", ".charx", *YAML, *MARKDOWN, *TABLES)
_ABOUT_THE_FOLDER = ("readme", "license", "licence", "changelog", "contributing")
_MARKS_OF_OTHER_FOLDERS = {"adapter_config.json", "tokenizer_config.json", "pyvenv.cfg", "results.duckdb"}
_DIALOGUES = re.compile(rb"""(^|[{,]|\xef\xbb\xbf)[ \t]*["']?dialogues["']?[ \t]*:""", re.MULTILINE)
_CHARACTER = re.compile(
    rb"^(\xef\xbb\xbf)?(profile|personality|scenario|first_mes|greeting|examples|dialogues|spec) *:",
    re.I | re.MULTILINE,
)
_STUDY_OR_RUBRIC = re.compile(rb"^(\xef\xbb\xbf)?(model|evaluate|criteria|stages) *:", re.MULTILINE)


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    """Links and folders that cannot be followed."""
    notices: list[Notice] = field(default_factory=list)


def cast_files(path: Path) -> list[Path]:
    return list_files(path).files


def list_files(path: Path) -> Listing:
    """The file itself, or those in the folder and below it."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if not path.is_dir():
        return Listing([path])
    found = _walk(path)
    known = [file for file in found.files if file.suffix.lower() in SUFFIXES and not _is_study_or_rubric(file)]
    unread = (file.name for file in found.files if file.suffix.lower() not in SUFFIXES)
    # Beside files of dialogues, YAML in a subfolder is what their author has put aside. A link is made to be read.
    has_dialogues = any(file.parent == path and holds_dialogues(file) for file in known)
    aside = {file for file in known if has_dialogues and file.suffix.lower() in YAML and _is_put_aside(file, path)}
    if not known:
        causes = (f"{one.where}: {one.reason}" for one in found.rejected[:1])
        kinds = ", ".join(SUFFIXES)
        raise UserError("\n".join([f"{path}: holds no card, character or chat. Their files end in {kinds}", *causes]))
    notices = about(unread, "files of other kinds are not read") + about(
        sorted(file.relative_to(path).as_posix() for file in aside),
        "beside labelled dialogues, YAML in a subfolder is taken to be put aside, and is not read",
    )
    notices = [replace(notice, where=str(path)) for notice in notices]
    return Listing([file for file in known if file not in aside], found.rejected, notices)


def holds_dialogues(file: Path) -> bool:
    """Whether it is a YAML character with `dialogues`."""
    return file.suffix.lower() in YAML and bool(_DIALOGUES.search(_beginning(file)))


def _is_study_or_rubric(file: Path) -> bool:
    if file.suffix.lower() not in YAML:
        return False
    text = _beginning(file)
    return bool(_STUDY_OR_RUBRIC.search(text)) and not _CHARACTER.search(text)


def _beginning(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(1_000_000)
    except OSError:
        # Its reader will name the cause.
        return b""


def _is_put_aside(file: Path, root: Path) -> bool:
    return file.parent != root and file.parent.resolve() == root.resolve() / file.parent.relative_to(root)


def _walk(path: Path) -> Listing:
    """Without hidden files, an office program's lock files, and folders of models or results.

    Linked folders come last, so that a folder with two names is read once, under its real one.
    """
    found, tops, root = Listing(), [path], path.resolve()
    seen: dict[Path, Path] = {}

    def refuse(place: object, reason: str) -> None:
        found.rejected.append(Rejected(str(place), reason))

    for top in tops:
        if top != path and any(inner.is_relative_to(top.resolve()) for inner in (root, top.parent.resolve())):
            refuse(top, "the link leads to a folder that holds it, which is a loop")
            continue
        for name, below, names in os.walk(top, onerror=lambda e: refuse(e.filename, f"cannot be read: {e.strerror}")):
            folder = Path(name)
            if (first := seen.setdefault(folder.resolve(), folder)) != folder:
                refuse(folder, f"through a link, this is the folder '{first}', which is already read")
            if first != folder or (folder != path and not _MARKS_OF_OTHER_FOLDERS.isdisjoint(names)):
                below.clear()
                continue
            below[:] = sorted(name for name in below if not name.startswith((".", "__")))
            tops += [folder / name for name in below if (folder / name).is_symlink()]
            for file in (folder / name for name in sorted(names) if not name.startswith((".", "~$"))):
                if not file.exists():
                    refuse(file, "the link leads nowhere, or in a loop")
                elif file.is_file() and (file.stem.lower() not in _ABOUT_THE_FOLDER or file.suffix.lower() in YAML):
                    found.files.append(file)
    return found
