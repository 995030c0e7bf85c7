import logging
import os
import shutil
from types import SimpleNamespace
from uuid import uuid4

import pytest

from rpa_assets.assets import step
from rpa_assets.stages.building import build_stage
from rpa_assets.stages.plan import load_plan
from tests.assets.lab import Lab
from tests.faults.studies import KEY, KEY_VARIABLE


class Steps(Lab):
    """Runs a study's steps in this process, as Dagster would, with each worker's build in it too."""

    def run(self, study, only=lambda key: True):
        """Gives the keys that were built."""
        plan, run_id, built = load_plan(self.write("s.yaml", study)), uuid4().hex, set()
        job = SimpleNamespace(asset_layer=SimpleNamespace(selected_asset_keys=()))
        context = SimpleNamespace(log=logging.getLogger("steps"), run=SimpleNamespace(run_id=run_id), job_def=job)
        self.folders = {}
        for stage in (stage for stage in plan.stages if stage.stored):
            run = step._resolve(context, stage, plan)
            self.folders[stage.label.key] = run.folder(stage)
            if only(stage.label.key) and step.ensure_built(context, stage, run):
                built.add(stage.label.key)
        return built

    def finish(self, study, copy):
        """Run it, unless an earlier test has left its workspace in `copy`."""
        if copy.exists():
            shutil.copytree(copy, self.workspace.root)
            assert self.run(study) == set()
        else:
            self.run(study)
            shutil.copytree(self.workspace.root, copy)

    @staticmethod
    def cut(file, share=0.5):
        os.truncate(file, int(file.stat().st_size * share))
        return file


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return tmp_path_factory.mktemp("finished") / "workspace"


@pytest.fixture
def steps(tmp_path, monkeypatch):
    steps = Steps(tmp_path)
    monkeypatch.setenv("RPA_HOME", str(steps.workspace.root))
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(step, "launch", lambda context, stage, run: build_stage(stage, run, lambda *_: None))
    return steps
