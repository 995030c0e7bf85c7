import os

import pytest

from tests.assets.lab import INHERITED
from tests.lab.workspace.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch, tiny_model):
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        monkeypatch.delenv(name)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    return Project(tmp_path / "project", monkeypatch, tiny_model)
