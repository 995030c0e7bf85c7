"""Judging through a server that takes a fixed time a call, and again from the cache."""

import argparse
import os
import runpy
import tempfile
import time
from pathlib import Path

from rpa_core.config.judges import EndpointJudgeSettings
from rpa_core.judges.endpoint import EndpointJudge
from rpa_core.judges.judge import Case, quote
from rpa_core.types.rollouts import Prompt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=0.5, help="that the server takes for a call")
    parser.add_argument("--concurrency", type=int, default=32)
    given = parser.parse_args()
    fake = runpy.run_path(str(Path(__file__).parents[1] / "tests/server.py"))
    prompt = Prompt("item", "keeper", "Keeper", "A lighthouse keeper of few words. " * 100, ())
    replies = [f"Reply number {n}." for n in range(given.items)]
    cases = [Case("style", f"{prompt.profile}\n{quote(reply)}", 1, 5, prompt, reply) for reply in replies]
    least = -(-given.items // given.concurrency) * given.seconds
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. The server's delay alone takes {least:.1f} s.")
    with tempfile.TemporaryDirectory() as cache, fake["serve"](fake["rating"](4), delay=given.seconds) as server:
        settings = EndpointJudgeSettings(kind="endpoint", url=server.url, model="fake", concurrency=given.concurrency)
        for run in ("First", "Second"):
            before, started = len(server.calls), time.perf_counter()
            verdicts = EndpointJudge(settings, Path(cache)).rate(cases)
            seconds, scored = time.perf_counter() - started, sum(verdict.score is not None for verdict in verdicts)
            print(f"{run} run: {seconds:.2f} s, {scored} scored, {len(server.calls) - before} calls")
        print(f"At most {server.most_at_once} calls at once.")


if __name__ == "__main__":
    main()
