import os
import sys

import pytest

from tests.assets.lab import INHERITED
from tests.assets.launchers.fake_cluster import TOKEN, serve


@pytest.fixture
def home(lab, monkeypatch):
    """The lab, with its steps run in this process."""
    for name in [name for name in os.environ if name.startswith((*INHERITED, "RAY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(lab.root)
    monkeypatch.setenv("RPA_JOURNAL", str(lab.root / "journal"))
    lab.workspace.create()
    return lab


@pytest.fixture
def cluster(home, monkeypatch):
    with serve() as served:
        given = {"RPA_RAY_ADDRESS": served.url, "RAY_AUTH_TOKEN": TOKEN, "RPA_RAY_PYTHON": sys.executable}
        for name, value in (given | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("rpa_assets.launchers.ray.launcher.POLL_SECONDS", 0.1)
        yield served
