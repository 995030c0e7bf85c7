"""Showing what a cleaning would free, asking, and doing it."""

import sys
from collections.abc import Sequence

import typer
from rich.console import Console

from rpa_assets.cli.terminal import console, print_json, print_table, printable, table
from rpa_assets.housekeeping.folders import size_of, size_text
from rpa_assets.housekeeping.keeping import Choices, Survey, Unused, survey
from rpa_assets.housekeeping.removing import Removal, remove
from rpa_assets.journal import duration
from rpa_assets.storage.results import Row
from rpa_assets.storage.workspace import Workspace
from rpa_core.errors import UserError


def clean_workspace(choices: Choices, *, yes: bool, dry_run: bool, as_json: bool) -> int:
    """Returns the exit status."""
    if yes and dry_run:
        raise UserError("give only one of --yes and --dry-run")
    workspace = Workspace.from_environment()
    if not (workspace.root / "workspace.json").is_file():
        raise UserError(f"{workspace.root} is no workspace, so nothing is cleaned. RPA_HOME names the one to clean.")
    found = survey(workspace, choices)
    # Sizes are taken now, while the folders are there.
    listed, size = _as_json(workspace, found), _size(found.unused) + sum(map(size_of, found.half_removed))
    due = bool(found.unused or found.half_removed or choices.forget)
    if as_json:
        removal = remove(workspace, found, choices) if yes and due else Removal()
        deleted = [str(one.stored.path.relative_to(workspace.root)) for one in removal.removed]
        print_json(
            listed | {"bytes": size, "deleted": deleted, "freed": _size(removal.removed), "failures": removal.failures}
        )
        return int(bool(removal.failures))
    output = console()
    _show(output, workspace, found, choices)
    if not due:
        return 0
    asks = sys.stdin.isatty() and not (yes or dry_run)
    if not (yes or (asks and typer.confirm(f"\nDelete {size_text(size)} for good?"))):
        output.print(f"\nNothing was deleted. With --yes, this frees {size_text(size)}.")
        return 0
    removal = remove(workspace, found, choices)
    freed = size - _size(found.unused) + _size(removal.removed)
    output.print(f"\nDeleted {len(removal.removed)} folders, and freed {size_text(freed)}.")
    if removal.spared:
        output.print(f"{len(removal.spared)} are kept after all, since the workspace has changed meanwhile.")
    for failure in removal.failures:
        console(stderr=True).print(printable(f"Not deleted: {failure}"))
    return int(bool(removal.failures))


def _show(output: Console, workspace: Workspace, found: Survey, choices: Choices) -> None:
    output.print(printable(f"Workspace {workspace.root}"), style="bold")
    for note in found.notes:
        output.print(printable(note), style="yellow")
    if found.unused:
        output.print("\nNothing uses these:")
        _list(output, workspace, found.unused)
    elif not found.half_removed:
        output.print(f"\nNothing to free. {len(found.kept)} stages are kept.")
    if found.half_removed:
        output.print(f"\n{len(found.half_removed)} folders were left half deleted by a kill, and go too.")
    if found.costly:
        output.print(
            "\nNothing uses these either, but each may have cost money or more than an hour. --costly frees them:"
        )
        _list(output, workspace, found.costly)
    if copies := found.spare_copies:
        output.print(
            f"\nMLflow holds {len(copies)} unused models, of {size_text(_size(copies))}. --versions frees them."
        )
    for name in choices.forget:
        output.print(printable(f"\n{name} will leave the leaderboard. Its scores stay in the history."))


def _list(output: Console, workspace: Workspace, unused: Sequence[Unused]) -> None:
    def cells(one: Unused) -> list[str]:
        stored = one.stored
        versions = ", ".join(f"{name} v{number}" for name, number in one.versions)
        what = (
            f"MLflow's copy{f', {versions}' * bool(versions)}"
            if stored.run_id
            else "unfinished" * (not stored.manifest)
        )
        took = "unknown" if one.seconds is None else duration(one.seconds)
        place = str(stored.path.relative_to(workspace.root))
        return [f"{one.key} ({what})" if what else one.key, place, size_text(stored.size), took]

    print_table(output, table(["Was", "Folder", "Disk", "Took at most"], map(cells, unused)))


def _as_json(workspace: Workspace, found: Survey) -> Row:
    def listed(unused: Sequence[Unused]) -> list[Row]:
        return [
            {
                "key": one.key,
                "path": str(one.stored.path.relative_to(workspace.root)),
                "bytes": one.stored.size,
                "seconds": one.seconds,
                "versions": [f"models:/{name}/{number}" for name, number in one.versions],
            }
            for one in unused
        ]

    return {
        "workspace": str(workspace.root),
        "unused": listed(found.unused),
        "costly": listed(found.costly),
        "spare_copies": listed(found.spare_copies),
        "kept": {str(path.relative_to(workspace.root)): reason for path, reason in found.kept.items()},
        "notes": found.notes,
    }


def _size(unused: Sequence[Unused]) -> int:
    return sum(one.stored.size for one in unused)
