"""The studies of a workspace: what each has recorded there, and what its file asks for now."""

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rpa_assets.catalog import Broken, load_catalog
from rpa_assets.sources.endpoints import EndpointSource
from rpa_assets.sources.resolving import find_all
from rpa_assets.sources.source import Resolved, Source
from rpa_assets.stages.plan import Plan, load_plan
from rpa_assets.stages.stage import Resolution
from rpa_assets.storage.files import write_text
from rpa_assets.storage.results import Query, Row, query, record_study
from rpa_assets.storage.workspace import Workspace
from rpa_assets.study_files import SHIPPED, is_shipped
from rpa_core.errors import UserError

FORGOTTEN = "forgotten"
ELSEWHERE = "its file is no longer where it was run from"


@dataclass(frozen=True)
class KnownStudy:
    workspace: Workspace
    name: str
    snapshots: list[Row]
    """Rows of `stored_studies`, the latest last. None from before it was forgotten."""
    plan: Plan | None
    unreadable: str | None = None
    """Why there is no plan."""
    namesakes: tuple["KnownStudy", ...] = ()
    """The other files of its name: the one in RPA_STUDIES, and those that ran here earlier."""

    @property
    def files(self) -> tuple["KnownStudy", ...]:
        return (self, *self.namesakes)

    @property
    def run(self) -> Resolution:
        return self._resolved[0]

    @property
    def missing(self) -> list[str]:
        return self._resolved[1]

    @property
    def problem(self) -> str | None:
        """Why it cannot be told which stages its file asks for."""
        return self.unreadable or next(iter(self.missing), None)

    @cached_property
    def _resolved(self) -> tuple[Resolution, list[str]]:
        # A user's module may print as it is imported.
        with redirect_stdout(sys.stderr):
            found, missing = find_all(self.plan.sources() if self.plan else (), self._resolve)
        return Resolution(self.workspace, found), missing

    def _resolve(self, source: Source) -> Resolved:
        """An endpoint's identity is in the file, so its key need not be set."""
        if isinstance(source, EndpointSource):
            return Resolved(source.name, Path())
        return source.resolve(self.workspace, download=False)


def read_snapshots(run: Query) -> list[Row]:
    return run("FROM stored_studies ORDER BY snapshot")


def known_studies(workspace: Workspace, snapshots: Iterable[Row]) -> dict[str, KnownStudy]:
    """Those that have run here, and the user's own that have not."""
    catalog = load_catalog()
    forgotten = {file.name for file in (workspace.root / FORGOTTEN).glob("*")}
    recorded: dict[str, list[Row]] = {}
    for row in snapshots:
        recorded.setdefault(row["study"], []).append(row)
        if f"{row['study']}.{row['snapshot']}" in forgotten:
            del recorded[row["study"]]
    own = {name for name, entry in catalog.items() if not is_shipped(entry.file)}
    return {
        name: _study(workspace, name, recorded.get(name, []), catalog.get(name))
        for name in sorted({*recorded, *workspace.remembered_studies(), *own})
    }


def forget_study(workspace: Workspace, name: str) -> None:
    """It leaves the views by an empty snapshot. That is marked, since an empty one also replaces a damaged one."""
    record_study(workspace, name, [])
    (row,) = query(workspace, "SELECT max(snapshot) AS latest FROM stored_studies WHERE study = ?", [name])
    write_text(workspace.root / FORGOTTEN / f"{name}.{row['latest']}", "")
    (workspace.nightly / "studies" / f"{name}.json").unlink(missing_ok=True)
    (workspace.nightly / "champions" / f"{name}.txt").unlink(missing_ok=True)


def _study(workspace: Workspace, name: str, snapshots: list[Row], entry: Plan | Broken | None) -> KnownStudy:
    """By the file that last ran under the name, unless that was a shipped one and the user now has their own."""
    try:
        files = workspace.study_files(name)
    except UserError:
        files = []
    own = entry if entry and not is_shipped(entry.file) else None
    # None stands for a file that is gone, or is no longer this study.
    found = [None if own and is_shipped(file) else _loaded(name, file, own) for file in files]
    last = next(iter(found), None) or own
    others = {one.file.resolve(): one for one in (own, *found) if one}
    if last:
        del others[last.file.resolve()]

    def known(one: Plan | Broken | None) -> KnownStudy:
        if isinstance(one, Plan):
            return KnownStudy(workspace, name, snapshots, one)
        return KnownStudy(workspace, name, snapshots, None, one.error if one else ELSEWHERE)

    return replace(known(last), namesakes=tuple(map(known, others.values())))


def _loaded(name: str, file: Path, own: Plan | Broken | None) -> Plan | Broken | None:
    """The installation that ran a shipped study may be gone, and `rpa run` now takes this one's."""
    file = SHIPPED / file.name if is_shipped(file) else Path(os.path.normpath(file))
    if own and own.file.resolve() == file.resolve():
        return own
    try:
        plan = load_plan(file) if file.is_file() else None
    except UserError as error:
        return Broken(file, str(error))
    return plan if plan and plan.study.name == name else None
