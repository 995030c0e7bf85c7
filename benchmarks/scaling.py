"""Whether ten times the groups, steps or items cost at most eleven times the time, in level memory, and whether the
leaderboard of 10 million stored rows answers in 2 seconds. Each measurement is a fresh process."""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

MOST_TIME, MOST_MEMORY, MOST_SECONDS = 11.0, 1.15, 2.0
SIZES = {"groups": 8, "steps": 10, "items": 200}
TIMED = {"groups": ("policy",), "steps": ("policy",), "items": ("data", "split", "replies", "eval")}
"""The stages whose work grows. The others' fixed cost would flatter the ratio."""
RPA = Path(sys.executable).with_name("rpa")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*SIZES, "leaderboard"], default=[*SIZES, "leaderboard"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--workspace", type=Path, help="keep the stored rows here, or use those that are here")
    parser.add_argument("--cpu-time", action="store_true", help="in place of the clock's, for a busy machine")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        print(json.dumps(one_run(given.one[0], int(given.one[1]), given.cpu_time)))
        return
    say(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    results = {what: tenfold(what, given.cpu_time) for what in SIZES if what in given.only}
    if "leaderboard" in given.only:
        with TemporaryDirectory() as scratch:
            results["leaderboard"] = leaderboard(given.workspace or Path(scratch), given.rows, given.cpu_time)
    if given.json:
        print(json.dumps(results))
    sys.exit(not all(result["holds"] for result in results.values()))


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def tenfold(what: str, cpu_time: bool) -> dict[str, Any]:
    runs = []
    for size in (SIZES[what], 10 * SIZES[what]):
        command = [sys.executable, __file__, "--one", what, str(size), *["--cpu-time"] * cpu_time]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(done.stderr[-2000:])
        runs.append(json.loads(done.stdout.splitlines()[-1]))
        step = f", the median step {runs[-1]['step_seconds']:.2f} s" if runs[-1]["step_seconds"] else ""
        say(f"{size:>6} {what:<7} {runs[-1]['seconds']:7.2f} s {runs[-1]['peak_gb']:6.2f} GB{step}")
    longer, larger = (runs[1][key] / runs[0][key] for key in ("seconds", "peak_gb"))
    say(f"       {longer:.1f} times the time, and {larger:.2f} times the memory")
    holds = longer <= MOST_TIME and larger <= MOST_MEMORY
    return {"runs": runs, "time_ratio": longer, "memory_ratio": larger, "holds": holds}


def one_run(what: str, size: int, cpu_time: bool) -> dict[str, Any]:
    from small_study import build_study, write_study

    from rpa_core.types.rows import read_rows

    rl = {"methods": [{"method": "crpo", "character_groups": None}], "max_new_tokens": 16, "validation_items": 0}
    studies: dict[str, dict[str, Any]] = {
        "groups": {"rl": rl | {"steps": 2, "groups_per_step": size}},
        "steps": {"rl": rl | {"steps": size, "groups_per_step": 2}},
        "items": {},
    }
    study = studies[what] | {"evaluate": {"max_new_tokens": 16}}
    with TemporaryDirectory() as folder:
        file = write_study(Path(folder), study, items=size if what == "items" else 20)
        stages = build_study(file, time.process_time if cpu_time else time.perf_counter)
        curves = Path(folder).glob(".rpa/stages/policy/*/training_steps.jsonl")
        steps = [row["value"] for curve in curves for row in read_rows(curve) if row["metric"] == "seconds"]
    return {
        what: size,
        "seconds": sum(stages[kind] for kind in TIMED[what]),
        "step_seconds": median(steps) if steps else None,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "stages": stages,
    }


def leaderboard(folder: Path, rows: int, cpu_time: bool) -> dict[str, Any]:
    import duckdb
    from stored_lab import fill

    from rpa_assets.results.store import query
    from rpa_assets.storage.workspace import Workspace

    def ask(sql: str, *flags: str) -> float:
        began, before = time.perf_counter(), sum(os.times()[2:4])
        environment = os.environ | {"RPA_HOME": str(folder)}
        subprocess.run([RPA, "sql", sql, *flags], env=environment, stdout=subprocess.DEVNULL, check=True)
        return sum(os.times()[2:4]) - before if cpu_time else time.perf_counter() - began

    workspace = Workspace(folder)
    if not workspace.database.exists():
        fill(workspace.create(), rows)
    shutil.rmtree(workspace.results / "leaderboards", ignore_errors=True)
    # A run ends by keeping its study's leaderboard. No run made these, so the first query does it for them all.
    first = ask("SELECT count(*) FROM leaderboard")
    (counts,) = query(
        workspace,
        "SELECT (SELECT count(*) FROM stored_item_scores) AS stored_rows, count(DISTINCT study) AS studies, "
        "count(*) AS leaderboard_rows FROM leaderboard",
    )
    say(
        "{stored_rows:,} stored rows of {studies} studies, and {leaderboard_rows:,} on the leaderboard".format(**counts)
    )
    say(f"  {first:6.2f} s  the first query, which works out the leaderboards that no run has kept")
    seconds = {}
    for name, sql in {"one_study": "FROM leaderboard WHERE study = 'study0'", "all": "FROM leaderboard"}.items():
        for flags in ((), ("--json",)):
            key = name + "_json" * bool(flags)
            seconds[key] = median(ask(sql, *flags) for _ in range(3))
            say(f'  {seconds[key]:6.2f} s  rpa sql "{sql}" {" ".join(flags)}')
    began = time.perf_counter()
    with duckdb.connect(workspace.database, read_only=True) as connection:
        connection.execute("FROM leaderboard WHERE study = 'study0'").fetchall()
    view = time.perf_counter() - began
    say(f"  {view:6.2f} s  one study from the view in results.duckdb, which keeps nothing")
    unkept = {"first_seconds": first, "view_seconds": view}
    return {**counts, **unkept, "seconds": seconds, "holds": max(seconds.values()) <= MOST_SECONDS}


if __name__ == "__main__":
    main()
