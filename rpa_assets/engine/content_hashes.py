"""Content hashes of prompts and cards, so that an edit outdates only the stages that read what it changed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rpa_assets.storage.files import write_text
from rpa_assets.storage.stage_folders import Manifest, StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_core.data.card import read_cards
from rpa_core.data.reading import read_prompts
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint

CONTENT = "content"
"""The fact that names what a data or split stage holds."""
DATA = ("prompts", "cards")
TRAINING = ("train", "validation")
CHARACTERS = (*TRAINING, "heldout", "cards")


class Digest:
    """A running hash of dataclass records. Empty fields are left out, so that a new optional field changes none."""

    def __init__(self) -> None:
        self._hashed = hashlib.sha256()
        self._encode = json.JSONEncoder(sort_keys=True, default=_filled_fields).encode

    def add(self, record: Any) -> None:
        self._hashed.update(self._encode(record).encode())

    def __str__(self) -> str:
        return self._hashed.hexdigest()[:20]


def digest(records: Iterable[Any]) -> str:
    hashed = Digest()
    for record in records:
        hashed.add(record)
    return str(hashed)


def _filled_fields(record: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if value}


def content_name(settings: Mapping[str, Any], digests: Mapping[str, str], stems: Iterable[str]) -> str:
    return fingerprint([settings, [digests[stem] for stem in stems]])


def cached_digests(workspace: Workspace, key: Any, compute: Callable[[], dict[str, str]]) -> dict[str, str]:
    """Cache the digests from `compute` on disk. Every step and command needs them, and they can take many seconds."""
    note = workspace.downloads / "digests" / f"{fingerprint(key)}.json"
    with suppress(OSError, ValueError):
        digests, checksum = json.loads(note.read_bytes())
        if fingerprint(digests) == checksum:
            return digests
    digests = compute()
    if workspace.downloads.exists():
        # A workspace that can only be read still answers.
        with suppress(OSError):
            write_text(note, json.dumps([digests, fingerprint(digests)]))
    return digests


def earlier_names(workspace: Workspace) -> dict[str, list[str]]:
    """Map each content hash to its fingerprints in stages stored without the fact `content`, the latest last.

    Such stages fingerprint a split by the bytes of all the data's files. The models trained on it stay valid.
    """
    with suppress(OSError, ValueError):
        return json.loads(workspace.earlier_names.read_bytes())
    stored = (
        (manifest, path)
        for kind in ("data", "split")
        for path in (workspace.stages / kind).glob("*")
        if (manifest := StageFolder(workspace, kind, path.name).manifest()) and CONTENT not in manifest.facts
    )
    names: dict[str, list[str]] = {}
    own: dict[str, dict[str, str]] = {}
    for manifest, path in sorted(stored, key=lambda one: (one[0].kind, one[0].created_at)):
        # A damaged stage tells nothing of its content.
        with suppress(OSError, ValueError, KeyError, TypeError, UserError):
            if manifest.settings.get("form") == "characters":
                own[manifest.fingerprint] = _digests_in(path) | {"cards": _cards_digest(path)}
                names.setdefault(content_name({}, own[manifest.fingerprint], DATA), []).append(manifest.fingerprint)
            elif manifest.kind == "split" and (data := own.get(manifest.inputs.get("data", ""))):
                for name, earlier in _parts(manifest, data | _digests_in(path)):
                    names.setdefault(name, []).append(earlier)
    return names


def keep_earlier_names(workspace: Workspace) -> None:
    """Save `earlier_names` to a file, since `rpa clean` may delete the folders that they are read from."""
    if not workspace.earlier_names.exists() and (names := earlier_names(workspace)):
        write_text(workspace.earlier_names, json.dumps(names))


def _digests_in(folder: Path) -> dict[str, str]:
    return {file.stem: digest(read_prompts(file)) for file in folder.glob("*.jsonl") if file.stem != "cards"}


def _cards_digest(folder: Path) -> str:
    return digest(read_cards(file) if (file := folder / "cards.jsonl").exists() else ())


def _parts(split: Manifest, digests: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    settings = {key: value for key, value in split.settings.items() if key not in ("benchmarks", "trains", "needed")}
    parts: list[tuple[dict[str, Any], tuple[str, ...]]] = [(settings, TRAINING), (settings, CHARACTERS)]
    parts += [(settings | {"benchmark": one}, (f"items_{key}",)) for key, one in split.settings["benchmarks"].items()]
    for own, stems in parts:
        yield content_name(own, digests, stems), fingerprint(["split", 2, own, {"data": split.inputs["data"]}, {}])
