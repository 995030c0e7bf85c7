"""Does one piece of work in several processes, one for each GPU, and ends them all as soon as one fails.

The caller's process does none of the work, so it is never stuck waiting for a rank, and hears at once of a lost one.
"""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

from rpa_assets.engine.devices import visible_gpus
from rpa_core import ranks
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress

Result = TypeVar("Result")

LAST_WORDS_SECONDS = 1
EXIT_SECONDS = 30


class RankFailed(Exception):
    """A rank was lost, or crashed."""


def run_ranks(count: int, work: Callable[[Progress], Result], progress: Progress) -> Result:
    """Run `work` on `count` ranks of one process group, and return rank 0's result. A single rank is this process."""
    if count == 1:
        return work(progress)
    with tempfile.TemporaryDirectory(prefix="rpa-ranks-") as folder:
        return run_in_processes(count, partial(_as_rank, work, count, Path(folder, "meeting")), progress)


def _as_rank(work: Callable[[Progress], Result], count: int, meeting: Path, index: int, progress: Progress) -> Result:
    ranks.join(index, count, meeting)
    result = work(progress)
    ranks.leave()
    return result


def run_in_processes(count: int, work: Callable[[int, Progress], Result], progress: Progress) -> Result:
    """Run `work` in `count` processes. The result, progress and notes come from the first, and warnings from all."""
    gpus = visible_gpus()
    if 0 < len(gpus) < count:
        raise UserError(f"a stage needs {count} GPUs, and {len(gpus)} are visible")
    context, job = multiprocessing.get_context("spawn"), pickle.dumps(work)
    processes: list[BaseProcess] = []
    lines: list[Connection] = []
    try:
        for index in range(count):
            line, theirs = context.Pipe(duplex=False)
            process = context.Process(target=_be_rank, args=(index, count, gpus[index] if gpus else "", job, theirs))
            process.start()
            theirs.close()
            processes.append(process)
            lines.append(line)
        result = _listen(processes, lines, progress)
        for started in processes:
            started.join(EXIT_SECONDS)
        return result
    finally:
        for started in processes:
            started.kill()
        for started in processes:
            started.join()


def _listen(processes: Sequence[BaseProcess], lines: Sequence[Connection], progress: Progress) -> Any:
    results: dict[int, Any] = {}
    warned: dict[str, int] = {}
    while working := [index for index in range(len(lines)) if index not in results]:
        # A line stays open after its rank's death if a child of the rank has inherited it.
        wait([lines[index] for index in working], LAST_WORDS_SECONDS)
        for index in working:
            alive = processes[index].is_alive()
            match _next_message(lines[index]):
                case "progress", given:
                    progress(*given)
                case "log", (name, level, text):
                    # What all the ranks warn of is said once.
                    if warned.setdefault(text, index) == index:
                        logging.getLogger(name).log(level, "%s", text)
                case "done", result:
                    results[index] = result
                case "mistake", error:
                    raise error
                case "crash", (summary, details):
                    # The ranks that were waiting for a lost one crash too, and it is the loss that matters.
                    time.sleep(LAST_WORDS_SECONDS)
                    if lost := [at for at in working if processes[at].exitcode]:
                        raise _lost(processes, lost[0])
                    raise RankFailed(f"rank {index} of {len(lines)} crashed: {summary}") from RuntimeError(details)
                case None if not alive:
                    raise _lost(processes, index)
    return results[0]


def _next_message(line: Connection) -> Any:
    with suppress(EOFError, OSError):
        return line.recv() if line.poll() else None
    return None


def _lost(processes: Sequence[BaseProcess], index: int) -> RankFailed:
    status = processes[index].exitcode
    how = "was killed, most likely for lack of memory" if status == -signal.SIGKILL else f"ended with status {status}"
    return RankFailed(f"rank {index} of {len(processes)} {how}. Run again to resume.")


class _Teller(logging.Handler):
    """Sends a rank's messages and logs down its pipe, under a lock so that its threads' messages do not mix."""

    def __init__(self, line: Connection) -> None:
        super().__init__()
        self._line, self._writing = line, threading.Lock()

    def tell(self, what: str, value: Any) -> None:
        with self._writing:
            self._line.send((what, value))

    def emit(self, record: logging.LogRecord) -> None:
        self.tell("log", (record.name, record.levelno, record.getMessage()))


def _be_rank(index: int, count: int, gpu: str, job: bytes, line: Connection) -> None:
    # Before the job is unpickled, since that may import torch.
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    os.environ.setdefault("OMP_NUM_THREADS", str(max(cores // count, 1)))
    gc.set_threshold(200_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    teller = _Teller(line)
    for package in ("rpa_core", "rpa_assets"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.WARNING if index else logging.INFO)
        logger.addHandler(teller)

    def progress(done: int, total: int, note: str = "") -> None:
        if not index:
            teller.tell("progress", (done, total, note))

    try:
        result = pickle.loads(job)(index, progress)
        teller.tell("done", None if index else result)
        gc.freeze()
        return
    except UserError as error:
        teller.tell("mistake", error)
    except Exception as error:
        teller.tell("crash", (f"{type(error).__name__}: {error}", traceback.format_exc()))
    # To exit would crash the ranks that are waiting for this one, and they might be heard first.
    threading.Event().wait()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
