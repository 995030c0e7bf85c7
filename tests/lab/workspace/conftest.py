import os

import pytest

from rpa_assets.results.tables import seed_tables
from tests.assets.lab import INHERITED
from tests.lab.workspace.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch, tiny_model):
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        monkeypatch.delenv(name)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    # Users' own database of views plays no part here, and writing it would be most of each test's time.
    monkeypatch.setattr("rpa_assets.results.store.refresh_database", seed_tables)
    return Project(tmp_path / "project", monkeypatch, tiny_model)
