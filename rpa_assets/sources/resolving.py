"""Finding all of a study's sources. This is the preflight: what is missing is named before any training."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from rpa_assets.sources.source import Resolved, Source
from rpa_assets.storage.files import write_text
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.fingerprints import fingerprint
from rpa_core.errors import UserError


def find_all(sources: Iterable[Source], find: Callable[[Source], Resolved]) -> tuple[dict[Source, Resolved], list[str]]:
    """What was found, and a message for each source that was not."""
    found, missing = {}, []
    for source in sources:
        try:
            found[source] = find(source)
        except UserError as error:
            missing.append(str(error))
    return found, missing


def require_all(sources: Iterable[Source], find: Callable[[Source], Resolved]) -> dict[Source, Resolved]:
    found, missing = find_all(sources, find)
    if missing:
        raise UserError("\n".join(missing))
    return found


def resolve_once(source: Source, workspace: Workspace, run_id: str) -> Resolved:
    """The run's first step to ask resolves the source. The others read its answer, so they all agree."""
    answer = workspace.runs / run_id / f"{fingerprint(repr(source))}.json"
    answer.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(answer.with_suffix(".lock")):
        if not answer.exists():
            write_text(answer, json.dumps(asdict(source.resolve(workspace, download=True)), default=str))
    stored = json.loads(answer.read_bytes())
    return Resolved(stored["identity"], Path(stored["path"]), stored["revision"], tuple(stored["quirks"]))
