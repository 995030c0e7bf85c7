"""A heavy stage that needs no model, so that a worker starts in a second."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from rpa_assets.engine.stage import Outcome, Stage
from rpa_core.types.errors import UserError


@dataclass(frozen=True, eq=False)
class Chore(Stage):
    does: str = "work"
    gpus: int = 1
    reads: tuple = ()

    kind = "chore"
    version = 1

    @property
    def devices(self):
        return self.gpus

    def sources(self):
        return {source.name: source for source in self.reads}

    def build(self, run, folder, progress):
        resumed = (folder / "checkpoint").exists()
        print("A library's own words", flush=True)
        progress(1, 2)
        if self.does == "mistake":
            raise UserError("s.yaml: a mistake")
        if self.does == "hang" and not resumed:
            child = subprocess.Popen(["sleep", "600"])
            (folder / "pids").write_text(f"{os.getpid()} {child.pid}")
            (folder / "pids").rename(folder / "checkpoint")
            time.sleep(600)
        seen = {name: os.environ.get(name, "")[::-1] for name in ("JUDGE_KEY", "LISTED", "UNLISTED")}
        return Outcome({"resumed": int(resumed), "cwd": str(Path.cwd()), **seen})
