"""A project whose studies are planned and recorded as usual, and whose stages only pretend to do their work."""

import json
import os
import time
from dataclasses import asdict

from typer.testing import CliRunner

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.stage import Outcome
from rpa_assets.results.store import StudyStage, record_study
from rpa_assets.results.tables import connect, write_rows
from rpa_assets.stages.train.base import TrainingStage
from rpa_lab.cli import build_app
from tests.assets.lab import Lab


def _pretend(stage, run, folder, progress):
    if isinstance(stage, TrainingStage):
        (folder / "model").mkdir()
        (folder / "model" / "weights").write_bytes(b"0" * 50_000)
    return Outcome()


def age(folder, seconds):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (time.time() - seconds,) * 2)


class Project(Lab):
    def __init__(self, root, monkeypatch, model):
        super().__init__(root)
        self.monkeypatch, self.model = monkeypatch, model
        monkeypatch.setenv("RPA_HOME", str(self.workspace.root))
        monkeypatch.setenv("RPA_STUDIES", str(self.studies))
        self.write_cast()

    def edit(self, rate, name="s.yaml", **changes):
        study = {"model": str(self.model), "data": {"source": str(self.studies / "cast")}}
        return self.write(name, study | {"sft": {"learning_rate": rate}} | changes)

    def run(self, rate, name="s.yaml", until=None, **changes):
        """Each stage's folder, by its key. The run stops before the first stage of the kind `until`."""
        file = self.edit(rate, name, **changes)
        stages, run = self.resolve(file)
        stored = [stage for stage in stages.values() if stage.stored]
        rows = [StudyStage(s.label.key, s.kind, run.fingerprint(s), s.label.model) for s in stored]
        record_study(self.workspace, file.stem, rows)
        self.workspace.remember_study(file.stem, file)
        built = []
        for stage in stored:
            if stage.kind == until:
                break
            if not is_complete(stage, run):
                with self.monkeypatch.context() as patch:
                    patch.setattr(type(stage), "build", _pretend)
                    build_stage(stage, run, None)
                manifest = run.folder(stage).finished()
                built.append(asdict(manifest) | {"build": manifest.build})
        if built:
            with connect() as connection:
                write_rows(connection, self.workspace.results / "builds" / f"{time.time_ns()}.parquet", "builds", built)
        return {stage.label.key: run.folder(stage) for stage in stored}

    def invoke(self, *arguments):
        return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)

    def json(self, *arguments):
        return json.loads(self.invoke(*arguments, "--json").stdout)

    def unused(self, *flags):
        return sorted(one["key"] for one in self.json("clean", *flags)["unused"])
