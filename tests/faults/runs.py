"""One `rpa run` that can be watched and killed, with every process that it starts."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.assets.lab import RPA, survivors
from tests.faults.studies import KEY, KEY_VARIABLE

MARK = "RPA_FAULTS_RUN"
"""Its children inherit this variable, so they are found even in another session, or with their parent gone."""
NOT_INHERITED = ("RPA_STUDIES", "RPA_RAY_", "DAGSTER_HOME", "MLFLOW_TRACKING_URI")
VICTIMS = ("run", "dagster", "step", "worker", "group", "all")
POLL_SECONDS = 0.05
_stopped = threading.Event()


def stop_every_run():
    """The trials in progress then fail at once."""
    _stopped.set()
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            child.kill()


class Started:
    """A command on one thread. What it prints goes to `output`."""

    def __init__(self, command, output, **variables):
        assert not _stopped.is_set()
        self.output = output
        # A killed process leaves its temporary files.
        self._scratch = tempfile.mkdtemp(prefix="faults-")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        own = {MARK: self._scratch, "TMPDIR": self._scratch, KEY_VARIABLE: KEY, "NO_PROXY": "127.0.0.1"}
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        environment = inherited | own | threads | {name: str(value) for name, value in variables.items()}
        with output.open("wb") as file:
            self.process = subprocess.Popen(
                command, cwd=output.parent, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    @property
    def text(self):
        return self.output.read_text(encoding="utf-8", errors="replace")

    def family(self):
        processes = psutil.process_iter(["environ"])
        return [process for process in processes if (process.info["environ"] or {}).get(MARK) == self._scratch]

    def kill_all(self):
        """All are stopped first, so that none sees another die."""
        family = self.family()
        for how in (signal.SIGSTOP, signal.SIGKILL):
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(how)

    def end(self, seconds):
        """Wait for it, and give the commands of the processes that it left. Those are then killed."""
        try:
            self.process.wait(seconds)
            return survivors(self.family())
        finally:
            self.kill_all()
            self.process.wait()
            shutil.rmtree(self._scratch, ignore_errors=True)


class Run(Started):
    def __init__(self, study: Path, home: Path, output: Path, wrapper=(), **variables):
        super().__init__([*wrapper, *RPA, "run", str(study)], output, RPA_HOME=home, **variables)

    def keys(self, *states):
        return [line.split()[1] for line in self.text.splitlines() if line.startswith(states)]

    def timeline(self):
        """Watch it to its end. Gives the second of its start, of each stage's end, and of its own."""
        began, times = time.monotonic(), [0.0]
        while self.process.poll() is None:
            time.sleep(POLL_SECONDS)
            times += [time.monotonic() - began] * (self._stages_done() + 1 - len(times))
        return [*times, time.monotonic() - began]

    def wait_for(self, moment, timeline):
        """Until it is where the unbroken run was at that second. False if it ended first.

        Counted from the last stage that had ended by then, so that a slower or a resumed run gets as far.
        """
        done = sum(ended <= moment for ended in timeline[1:-1])
        while self.process.poll() is None and self._stages_done() < done:
            time.sleep(POLL_SECONDS)
        due = time.monotonic() + moment - timeline[done]
        while self.process.poll() is None and time.monotonic() < due and self._stages_done() < len(timeline) - 2:
            time.sleep(POLL_SECONDS)
        return self.process.poll() is None

    def kill(self, victims):
        """SIGKILL for the first of these that exists. Gives its name, or None if the run is over."""
        for victim in victims:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if self.process.poll() is None and self._kill(victim):
                    return victim
        return None

    def _kill(self, victim):
        if victim == "all":
            self.kill_all()
            return True
        target = psutil.Process(self.process.pid) if victim == "run" else self._find(victim)
        if target and victim == "group":
            os.killpg(os.getpgid(target.pid), signal.SIGKILL)
        elif target:
            target.kill()
        return target is not None

    def _find(self, victim):
        commands = {process: " ".join(process.cmdline()) for process in self.family()}
        if victim == "step":
            forked = [process for process, command in commands.items() if "forkserver" in command]
            return next((process for process in forked if process.parent() in forked), None)
        if victim == "worker":
            named = [process for process, command in commands.items() if "rpa_assets.worker" in command]
            return next((process for process in named if process.parent() in named), None)
        return next((one for one, line in commands.items() if "materialize" in line and "supervisor" not in line), None)

    def _stages_done(self):
        return len(self.keys("built ", "cached "))
