import os
import shutil

import pytest

from rpa_assets.assets.step import repair_once, start_study
from rpa_assets.engine.runner import StageRunner
from rpa_assets.launchers.local import LocalLauncher
from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.workspace import Workspace
from tests.assets.lab import Lab
from tests.faults.studies import KEY, KEY_VARIABLE


class Steps(Lab):
    """Runs a study's steps in this process, as Dagster would, with each worker's build in it too."""

    launch = None

    def run(self, study, only=lambda key: True):
        """Gives the keys that were built."""
        plan, built, self.folders = load_plan(self.write("s.yaml", study)), set(), {}
        runner = StageRunner(Workspace.from_environment().create(), launch=self.launch)
        repair_once(runner)
        for stage in (stage for stage in plan.stages if stage.stored):
            run = runner.resolve(plan.sources())
            start_study(runner, LocalLauncher(), plan, run, set())
            self.folders[stage.label.key] = run.folder(stage)
            if only(stage.label.key) and runner.ensure_built(stage, run):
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
    return steps
