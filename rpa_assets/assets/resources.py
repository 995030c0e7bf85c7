"""The Dagster resources that every step has: the workspace, and the launcher of heavy stages."""

from dagster import InitResourceContext, resource

from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.launchers.job import Launcher
from rpa_assets.storage.workspace import Workspace


@resource(description="The folder that holds all results: RPA_HOME, or else .rpa")
def workspace(_: InitResourceContext) -> Workspace:
    return Workspace.named()


@resource(description="Where stages that need a device run: here, or on the Ray cluster at RPA_RAY_ADDRESS")
def launcher(_: InitResourceContext) -> Launcher:
    return chosen_launcher()


RESOURCES = {"workspace": workspace, "launcher": launcher}
