"""`rpa ui`: the servers of Dagster's and MLflow's UIs, and of the reports."""

import json
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from rpa_assets.assets.history import cancel_dead_runs, relink_assets, terminate_runs
from rpa_assets.assets.home import dagster_environment
from rpa_assets.engine.score_tracking import send_due_scores
from rpa_assets.launchers.supervisor import supervised
from rpa_assets.reports.server import LOOPBACK, USUAL_PORT, serving_reports
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import (
    TrackingError,
    artifact_root,
    is_server,
    prepare_tracking,
    remember_ui,
    ui_address,
)
from rpa_core.types.errors import UserError
from rpa_lab.cli._terminal import console
from rpa_lab.tools.study_watcher import StudyWatcher

if TYPE_CHECKING:
    from dagster import DagsterInstance

app = typer.Typer()
PYTHON = (sys.executable, "-P", "-m")
UPKEEP_SECONDS = 2
RELOAD = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"})


@app.command()
def ui(
    dagster_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of Dagster's UI.")] = 3000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of MLflow's UI.")] = 5000,
    reports_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help=f"The reports' port: {USUAL_PORT}, or else any that is free.")
    ] = None,
) -> None:
    """Serve Dagster, MLflow and the reports for the workspace, to this machine only."""
    serve(dagster_port, mlflow_port, reports_port)


def serve(dagster_port: int, mlflow_port: int, reports_port: int | None) -> None:
    workspace = Workspace.from_environment().create()
    # MLflow's job runner is several more processes, for features that are not used here.
    environment = dagster_environment(workspace) | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ports = {"Dagster": dagster_port} if is_server(workspace) else {"Dagster": dagster_port, "MLflow": mlflow_port}
    _require_free(ports | ({"Reports": reports_port} if reports_port else {}))
    reports_port = reports_port or (0 if USUAL_PORT in ports.values() or _why_taken(USUAL_PORT) else USUAL_PORT)
    commands = {"Dagster": [*PYTHON, "dagster", "dev", "-m", "rpa_assets.definitions"]}
    output = console()
    if is_server(workspace):
        output.print(f"MLflow: {ui_address(workspace)}")
    else:
        commands["MLflow"] = [*PYTHON, "mlflow", "server", "--workers", "1", "--no-serve-artifacts"]
        commands["MLflow"] += ["--default-artifact-root", artifact_root(workspace)]
        try:
            # Not on the command line, where other users could read a database's password.
            environment["MLFLOW_BACKEND_STORE_URI"] = prepare_tracking(workspace)
        except TrackingError as error:
            raise UserError(str(error)) from None
        remember_ui(workspace, f"http://{LOOPBACK}:{mlflow_port}")
    log = workspace.runs / "ui.log"
    output.print(f"Starting on {workspace.root}. Ctrl-C stops the UIs, and any run started from them.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), log.open("ab") as noise, ExitStack() as stack:
        output.print(f"Reports: {stack.enter_context(serving_reports(workspace, reports_port))}")
        home, watcher = Path(environment["DAGSTER_HOME"]), StudyWatcher(workspace)
        instance, attempt = stack.enter_context(_instance(home)), partial(_attempt, noise)
        attempt(relink_assets, workspace, home)
        # A home of the user's own may be shared with machines whose processes cannot be seen from here.
        is_own_home = home.resolve() == workspace.dagster_home
        if is_own_home:
            stack.callback(attempt, cancel_dead_runs, instance, 0)
        servers = {
            name: stack.enter_context(
                supervised(
                    [*command, "--host", LOOPBACK, "--port", str(ports[name])],
                    env=environment,
                    stdout=noise,
                    stderr=subprocess.STDOUT,
                )
            )
            for name, command in commands.items()
        }
        stack.callback(attempt, terminate_runs, instance, servers["Dagster"].pid)
        starting = dict(ports)
        while not (ended := [name for name, server in servers.items() if server.poll() is not None]):
            for name in [name for name, port in starting.items() if _answers(port)]:
                output.print(f"{name}: http://{LOOPBACK}:{starting.pop(name)}")
            if "Dagster" not in starting and watcher.has_changed():
                output.print("The studies have changed, so Dagster loads them again.")
                _reload(dagster_port)
            if is_own_home:
                attempt(cancel_dead_runs, instance)
            attempt(send_due_scores, workspace)
            time.sleep(0.5 if starting else UPKEEP_SECONDS)
        raise UserError(f"{ended[0]} stopped. The details are in {log}")


def _attempt(log: BinaryIO, chore: Callable[..., None], *arguments: Any) -> None:
    """Do a chore, and only log its failure. A busy database must not stop the servers, and with them every run."""
    try:
        chore(*arguments)
    except Exception:
        log.write(traceback.format_exc().encode())
        log.flush()


def _instance(home: Path) -> "DagsterInstance":
    from dagster import DagsterError, DagsterInstance

    try:
        return DagsterInstance.from_config(str(home))
    except (DagsterError, OSError) as error:
        raise UserError(f"Dagster cannot use its home, {home}: {error}") from None


def _reload(port: int) -> None:
    """Press Dagster's "Reload definitions". If that fails, its UI shows why."""
    with suppress(OSError, HTTPException), closing(HTTPConnection(LOOPBACK, port, timeout=300)) as connection:
        connection.request("POST", "/graphql", RELOAD, {"Content-Type": "application/json"})
        connection.getresponse()


def _require_free(ports: dict[str, int]) -> None:
    if len(set(ports.values())) < len(ports):
        raise UserError(f"{' and '.join(f'--{name.lower()}-port' for name in ports)} must differ")
    for name, port in ports.items():
        if reason := _why_taken(port):
            raise UserError(f"Port {port}: {reason}. Choose another with --{name.lower()}-port.")


def _why_taken(port: int) -> str | None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        return (error.strerror or "taken").partition(" (")[0]
    return None


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
