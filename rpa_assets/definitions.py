"""What Dagster loads. It reads the studies' YAML, and imports neither torch nor MLflow."""

from dagster import Definitions

from rpa_assets.assets.factory import RESOURCES, build_assets, forking_executor
from rpa_assets.assets.nightly import nightly_definitions
from rpa_assets.plan.catalog import load_catalog

catalog = load_catalog()
defs = Definitions.merge(
    Definitions(assets=build_assets(catalog), resources=RESOURCES, executor=forking_executor()),
    nightly_definitions(catalog),
)
