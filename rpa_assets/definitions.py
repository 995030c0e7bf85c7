"""What Dagster loads. It reads the studies' YAML, and imports neither torch nor MLflow."""

from dagster import Definitions

from rpa_assets.assets.executor import forking_executor
from rpa_assets.assets.factory import build_assets
from rpa_assets.assets.resources import RESOURCES
from rpa_assets.catalog import load_catalog
from rpa_assets.nightly.job import nightly_definitions

catalog = load_catalog()
defs = Definitions.merge(
    Definitions(assets=build_assets(catalog), resources=RESOURCES, executor=forking_executor()),
    nightly_definitions(catalog),
)
