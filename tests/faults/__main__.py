"""Break runs of a study at seeded random moments, and hold the next run against an unbroken one.

    python -m tests.faults smoke kill --trials 20 --jobs 2 --folder /tmp/kills

The same command goes on where it was stopped. A failed trial keeps its workspace and its output, and is
tried again only once its record is deleted.
"""

import argparse
import json
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from rpa_assets.engine.provenance import running_code
from rpa_assets.storage.files import write_text
from tests.faults.faults import FAULTS
from tests.faults.runs import stop_every_run
from tests.faults.trial import trial_in, unbroken_run


def main():
    about = "\n".join(f"  {name:8}{fault.__doc__}" for name, fault in FAULTS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", help="a shipped study, `tiny` (random weights) or `served` (endpoints only)")
    parser.add_argument("faults", nargs="+", choices=FAULTS, metavar="fault")
    parser.add_argument("--folder", type=Path, required=True, help="for the unbroken run and the trials' records")
    parser.add_argument("--trials", type=int, default=1, help="of each fault")
    parser.add_argument("--times", type=int, default=1, help="kills in each trial, or files cut")
    parser.add_argument("--jobs", type=int, default=1, help="trials at once, each on one thread")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    folder = given.folder.resolve() / given.study
    code, stamp = json.dumps(running_code()), folder / "code.json"
    if stamp.exists() and stamp.read_text() != code:
        parser.error(f"{folder} holds trials of another commit or other libraries. Give another --folder.")
    write_text(stamp, code)
    unbroken = unbroken_run(folder, given.study)
    print(f"The unbroken run took {unbroken.timeline[-1]:.0f} s.", flush=True)

    def attempt(name, fault, number):
        band = (number / given.trials, (number + 1) / given.trials)
        with trial_in(folder, given.study, name, times=given.times, band=band, unbroken=unbroken) as trial:
            try:
                FAULTS[fault](trial)
            # A run that hangs fails its own trial, and not the others.
            except Exception as error:
                trial.problems.append(repr(error))
        return trial

    trials = {
        f"{fault}-{number + 1}of{given.trials}-x{given.times}-seed{given.seed}": (fault, number)
        for fault in given.faults
        for number in range(given.trials)
    }
    records = {name: folder / f"{name}.json" for name in trials}
    passed = sum(show(record) for record in records.values() if record.exists())
    with ThreadPoolExecutor(given.jobs) as pool:
        try:
            due = [pool.submit(attempt, name, *trials[name]) for name in trials if not records[name].exists()]
            # Recorded by this thread, so that a trial which Ctrl-C breaks is not taken for a failure.
            for trial in (future.result() for future in as_completed(due)):
                record = records[trial.folder.name]
                write_text(record, json.dumps({"done": trial.done, "problems": trial.problems}))
                if not trial.problems:
                    shutil.rmtree(trial.folder)
                passed += show(record)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stop_every_run()
    print(f"{passed} of {len(trials)} trials passed.")
    return passed != len(trials)


def show(record):
    """Gives whether the trial passed."""
    found = json.loads(record.read_bytes())
    line = f"{'FAILED' if found['problems'] else 'ok':7}{record.stem}: {'; '.join(found['done'])}"
    print("\n       ".join([line, *found["problems"]]), flush=True)
    return not found["problems"]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on.")
