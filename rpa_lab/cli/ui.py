"""`rpa ui`: the servers of Dagster's and MLflow's UIs."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from rpa_assets.assets.home import dagster_environment
from rpa_assets.launchers.supervisor import supervised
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

app = typer.Typer()
LOOPBACK = "127.0.0.1"
PYTHON = (sys.executable, "-P", "-m")


@app.command()
def ui(
    dagster_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of Dagster's UI.")] = 3000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of MLflow's UI.")] = 5000,
) -> None:
    """Serve the Dagster and MLflow UIs for the workspace, to this machine only."""
    serve(dagster_port, mlflow_port)


def serve(dagster_port: int, mlflow_port: int) -> None:
    workspace = Workspace.from_environment().create()
    # MLflow's job runner is several more processes, for features that are not used here.
    environment = dagster_environment(workspace) | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ports = {"Dagster": dagster_port} if is_server(workspace) else {"Dagster": dagster_port, "MLflow": mlflow_port}
    _require_free(ports)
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
        starting = dict(ports)
        while not (ended := [name for name, server in servers.items() if server.poll() is not None]):
            for name in [name for name, port in starting.items() if _answers(port)]:
                output.print(f"{name}: http://{LOOPBACK}:{starting.pop(name)}")
            time.sleep(0.5)
        raise UserError(f"{ended[0]} stopped. The details are in {log}")


def _require_free(ports: dict[str, int]) -> None:
    if len(set(ports.values())) < len(ports):
        raise UserError("--dagster-port and --mlflow-port must differ")
    for name, port in ports.items():
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            raise UserError(f"Port {port}: {reason}. Choose another with --{name.lower()}-port.") from None


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
