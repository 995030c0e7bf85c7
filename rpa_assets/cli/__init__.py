"""The `rpa` command. Each command imports its module when it is called, so that the light ones answer at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rpa_assets.cli import (
    calibrate,
    chat,
    compare,
    consult,
    explain,
    export,
    grade,
    init,
    interview,
    promote,
    ratings,
    schema,
    score,
    steer,
    workspace,
)
from rpa_assets.cli.options import JsonOption, StudyArgument
from rpa_core.errors import UserError

app = typer.Typer(
    help="Post-train and evaluate role-playing models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def run(
    study: StudyArgument,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the study's name from another file that has it.")
    ] = False,
) -> None:
    """Build what has changed in a study, and print its leaderboard."""
    from rpa_assets.cli.run import run_study

    raise typer.Exit(run_study(study, replace=replace))


@app.command()
def check(study: StudyArgument, as_json: JsonOption = False) -> None:
    """Validate a study, and show what would run and what is missing. Loads no weights, and downloads nothing."""
    from rpa_assets.cli.check import check_study

    check_study(study, as_json=as_json)


@app.command()
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="For example: SELECT * FROM leaderboard")],
    as_json: JsonOption = False,
) -> None:
    """Query the results with DuckDB."""
    from rpa_assets.cli.sql import print_query

    print_query(query, as_json=as_json)


@app.command()
def ui(
    dagster_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of Dagster's UI.")] = 3000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of MLflow's UI.")] = 5000,
) -> None:
    """Serve the Dagster and MLflow UIs for the workspace, to this machine only."""
    from rpa_assets.cli.ui import serve

    serve(dagster_port, mlflow_port)


@app.command()
def inspect(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="cards, chats, characters, characterbench, socialbench, personagym, rolemrc, gdpval or rubrics.",
        ),
    ],
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file or a folder.")],
    items: Annotated[bool, typer.Option("--items", help="Show the items too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Read data as ingestion would, and name each record that is rejected."""
    from rpa_assets.cli.inspect import inspect_data

    inspect_data(kind, path, items=items, as_json=as_json)


for commands in (
    init,
    interview,
    chat,
    export,
    score,
    calibrate,
    compare,
    explain,
    workspace,
    promote,
    ratings,
    consult,
    grade,
    steer,
    schema,
):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app()
    except Exception as error:
        from rpa_assets.cli.terminal import printable
        from rpa_assets.storage.disk import disk_failure
        from rpa_assets.storage.workspace import Workspace

        message = str(error) if isinstance(error, UserError) else disk_failure(Workspace.from_environment(), error)
        if message is None:
            raise
        print(printable(f"Error: {message}"), file=sys.stderr)
        sys.exit(1)
