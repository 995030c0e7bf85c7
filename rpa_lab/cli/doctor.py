"""`rpa doctor`: running every check, and printing what each found."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import distribution
from typing import Annotated

import typer
from rich.text import Text

from rpa_assets.storage.workspace import Workspace
from rpa_lab.cli._options import JsonOption
from rpa_lab.cli._terminal import console, print_json, printable
from rpa_lab.tools.doctor import (
    check_cluster,
    check_data,
    check_device,
    check_endpoints,
    check_packages,
    check_sandbox,
    check_study,
    check_tracking,
    check_workspace,
    chosen_studies,
    endpoints_of,
)

app = typer.Typer()
STYLES = {"ok": "green", "note": "yellow", "fail": "bold red"}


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
    raise typer.Exit(print_checks(studies or [], as_json=as_json))


def print_checks(given: Sequence[str], *, as_json: bool) -> int:
    """Run every check and print the findings. Returns the exit status."""
    workspace = Workspace.from_environment()
    studies = chosen_studies(given, workspace)
    findings = [
        *check_device(),
        *check_workspace(workspace),
        *check_sandbox(),
        *check_data(workspace),
        *check_packages(distribution("rpa-lab")),
        *check_cluster(),
        *check_tracking(workspace),
        *(finding for study in studies for finding in check_study(study)),
        *check_endpoints(endpoint for study in studies for endpoint in endpoints_of(study)),
    ]
    failures = sum(finding.status == "fail" for finding in findings)
    if as_json:
        print_json({"ok": not failures, "checks": list(map(asdict, findings))})
        return int(bool(failures))
    output, width = console(), max(len(finding.area) for finding in findings)
    for one in findings:
        lines = printable("\n".join(filter(None, (one.found, one.advice)))).replace("\n", "\n" + " " * (width + 8))
        output.print(Text.assemble((f"{one.status:<6}", STYLES[one.status]), f"{one.area:<{width}}  {lines}"))
    output.print(f"\n{failures} failed." if failures else "\nNo check failed.", style="bold")
    if not studies:
        output.print("You have no study of your own here. `rpa doctor STUDY` checks a shipped one.", style="dim")
    return int(bool(failures))
