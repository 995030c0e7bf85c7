"""`rpa clean`: showing what can be freed, asking, and freeing it."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.console import Console

from rpa_assets.engine.journal import duration
from rpa_assets.results.store import Row
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import JsonOption
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table
from rpa_lab.tools.clean.folders import size_of, size_text
from rpa_lab.tools.clean.retention import Choices, Removal, Survey, Unused, remove, survey

app = typer.Typer()


@app.command()
def clean(
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show, and do not ask.")] = False,
    costly: Annotated[
        bool,
        typer.Option(
            "--costly", help="Also unused stages that a server answered, or that may have taken over an hour."
        ),
    ] = False,
    versions: Annotated[
        bool, typer.Option("--versions", help="Also unused versions in the workspace's MLflow, with their weights.")
    ] = False,
    keep_days: Annotated[int, typer.Option(min=0, help="Keep whatever was written in the last so many days.")] = 0,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="STUDY", help="Give up a study that is no longer wanted. May be repeated."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Free the stages that no study, alias, champion or run in progress uses.

    It shows them first, and deletes only if you confirm or give --yes. Every score and its lineage stay.
    """
    from rpa_lab.tools.clean.retention import Choices

    choices = Choices(costly, versions, keep_days, tuple(dict.fromkeys(forget or ())))
    raise typer.Exit(clean_workspace(choices, yes=yes, dry_run=dry_run, as_json=as_json))


def clean_workspace(choices: Choices, *, yes: bool, dry_run: bool, as_json: bool) -> int:
    """Show what can be freed, ask, and delete it. Returns the exit status."""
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
