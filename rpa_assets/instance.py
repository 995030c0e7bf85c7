"""The instance that `dagster.yaml` names, for Dagster's own commands when DAGSTER_HOME is unset."""

from collections.abc import Mapping
from typing import Any

from dagster import DagsterInstance
from dagster._core.instance.ref import InstanceRef

from rpa_assets.assets.home import prepare_home
from rpa_assets.storage.workspace import Workspace


class WorkspaceInstance(DagsterInstance):
    """Stores its history in the workspace, and not in the temporary folder that Dagster offers."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, Any]:
        return InstanceRef.config_defaults(str(prepare_home(Workspace.from_environment())))
