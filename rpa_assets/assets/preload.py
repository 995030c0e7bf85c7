"""Prepares the process that Dagster forks a run's steps from. Importing this module is the only hook that it offers."""

import gc
from contextlib import suppress
from importlib import import_module

from rpa_assets.garbage import collect_rarely

collect_rarely()

from rpa_assets.assets.head_start import worth_preloading  # noqa: E402

FOR_EVERY_STEP = (
    "dagster._core.executor.multiprocess",
    "rpa_assets.definitions",
    "dagster._core.storage.sqlite_storage",
    "dagster._core.storage.local_compute_log_manager",
    "dagster._core.launcher.default_run_launcher",
    "dagster._core.run_coordinator",
    "dagster._core.scheduler",
)
"""The definitions load once, so all steps see the same studies too."""

# The step that needs a missing library meets the error again, and reports it.
for module in (*FOR_EVERY_STEP, *worth_preloading()):
    with suppress(ImportError):
        import_module(module)
# Otherwise each step would walk all these objects, and so copy the pages that the steps share.
gc.freeze()
