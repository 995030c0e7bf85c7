import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

# Importing `rpa_assets` also turns telemetry off, before any library loads.
from rpa_assets.garbage import collect_rarely

collect_rarely()

SERVING = Path(__file__).parent / "lab/serving"
"""Its files share one trained study, which each process that ran one of them would train again."""

# Tiny models gain nothing from threads, which spin against each other on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Expected values are those of float32 on a CPU.
if not os.environ.get("RPA_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Give xdist a file at a time, those of few tests first: they run whole studies, and would be the last to end."""

    def group(item):
        return SERVING if item.path.parent == SERVING else item.path

    if hasattr(config, "workerinput"):
        sizes = Counter(map(group, items))
        items.sort(key=lambda item: (group(item) != SERVING, sizes[group(item)]))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group(item).relative_to(config.rootpath).as_posix()))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Every training ends with a full collection, which would walk all that was imported or cached until then."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a two-layer Llama of random weights, and a tokenizer with a ChatML template."""
    from tests.tiny import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny"))
