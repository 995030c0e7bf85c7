"""`rpa status`, `rpa clean` and `rpa doctor`."""

from typing import Annotated

import typer

from rpa_assets.cli.options import JsonOption

app = typer.Typer()


@app.command()
def status(
    study: Annotated[str | None, typer.Argument(metavar="[STUDY]", help="List each stage of this study.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show which stages are done, running and stale, and the disk that the workspace uses."""
    from rpa_assets.cli.status import print_status

    print_status(study, as_json=as_json)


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
    from rpa_assets.cli.cleaning import clean_workspace
    from rpa_assets.housekeeping.keeping import Choices

    choices = Choices(costly, versions, keep_days, tuple(dict.fromkeys(forget or ())))
    raise typer.Exit(clean_workspace(choices, yes=yes, dry_run=dry_run, as_json=as_json))


@app.command()
def doctor(
    studies: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STUDY]...", help="Names or files. By default, your own studies and no shipped one."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the device, workspace, sandbox, data, extras, studies and endpoints, and say what to do about each fault.

    It downloads nothing and asks no model. It exits with 1 if a check fails.
    """
    from rpa_assets.cli.doctor import print_findings

    raise typer.Exit(print_findings(studies or [], as_json=as_json))
