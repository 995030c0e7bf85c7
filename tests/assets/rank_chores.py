"""What the tests give to processes side by side. It imports little, since each of them imports it."""

import logging
import os
import signal
import time

from rpa_core.types.errors import UserError

log = logging.getLogger("rpa_core.chores")


def report(folder, index, progress):
    (folder / f"rank_{index}").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    progress(index, 7, "a note")
    log.info("note of %d", index)
    log.warning("warning of all")
    log.warning("warning of %d", index)
    return f"result of {index}"


def end(how, folder, index, progress):
    """The last of two ends, and the first would wait for ever."""
    if index == 0:
        (folder / "writing").write_text(str(os.getpid()))
        (folder / "writing").rename(folder / "first")
        time.sleep(600)
    while not (folder / "first").exists():
        time.sleep(0.01)
    if how == "mistake":
        raise UserError("the key is wrong")
    if how == "crash":
        raise KeyError("name")
    if how == "exit":
        os._exit(3)
    os.kill(os.getppid() if how == "worker killed" else os.getpid(), signal.SIGKILL)
    time.sleep(600)
