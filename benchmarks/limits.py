"""How soon the parsers are done with input that is past a limit, or made to be slow. Each has 2 GB and a minute."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from rpa_core.data.readers.folder import read_own_data
from rpa_core.data.readers.macros import Macros
from rpa_core.data.readers.records import BadRecord
from rpa_core.judges.endpoint import parse_verdict
from rpa_core.rubrics.files import parse_rubric
from rpa_core.study.study import load_study
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import split_output

MEMORY = 2 * 2**30


def study(text: str) -> str:
    Path("study.yaml").write_text(f"model: m\n{text}", encoding="utf-8")
    return load_study(Path("study.yaml")).name


def data(name: str, text: str) -> str:
    Path(name).write_text(text, encoding="utf-8")
    return f"{len(read_own_data(Path(name)).rejected)} rejected"


def pattern(source: str) -> object:
    return parse_rubric(f"criteria: [{{name: a, check: {{pattern: '{source}'}}}}]")


def macros(text: str) -> int:
    return len(Macros("Mira" * 50, "Ann").expand(text))


def numbered(line: str, count: int) -> str:
    return "".join(line.format(n=n, next=n + 1) for n in range(count))


CASES: dict[str, Callable[[], object]] = {
    "a study of 50 MB": lambda: study("#" * 50_000_000),
    "a study of 450,000 values": lambda: study("seeds: [" + "1," * 450_000 + "]"),
    "900,000 open brackets": lambda: study("seeds: " + "[" * 900_000),
    "aliases that double 60 times": lambda: study("k0: &k0 x\n" + numbered("k{next}: &k{next} [*k{n}, *k{n}]\n", 60)),
    "merges that double 60 times": lambda: study(
        "k0: &k0 {a: 1}\n" + numbered("k{next}: &k{next} {{<<: [*k{n}, *k{n}]}}\n", 60)
    ),
    "aliases for 10 GB of text": lambda: (
        parse_rubric(
            f"description: &a {'x' * 500_000}\ncriteria: [{{name: a, check: {{required: [{'*a,' * 20_000}]}}}}]"
        ).identity()
        and "read"
    ),
    "aliases of a repeated key": lambda: study("a: &a {" + "k: 1, " * 20_000 + "}\nb: [" + "*a," * 20_000 + "]"),
    "30,000 unknown keys": lambda: study(numbered("k{n}: 1\n", 30_000)),
    "a character of 2 million values": lambda: data("a.yaml", "dialogues: [" + "1," * 2_000_000 + "]"),
    "30,000 bad dialogues": lambda: data("a.yaml", "name: A\nprofile: B\ndialogues:\n" + "- reply: a\n" * 30_000),
    "front matter of 2 million values": lambda: data("a.md", "---\nname: [" + "1," * 2_000_000 + "]\n---\n"),
    "JSON a million deep": lambda: data("a.json", "[" * 1_000_000),
    "a table of 100,000 columns": lambda: data("a.csv", "name,description" + numbered(",c{n}", 100_000) + "\nA,B"),
    "counted repeats inside each other": lambda: pattern("((a{9999}){9999}){9999}"),
    "40 repeats inside each other": lambda: pattern("(" * 40 + "a" + ")+" * 40),
    "5,000 groups inside each other": lambda: pattern("(" * 5000 + ")" * 5000),
    "333,000 open macros": lambda: macros("{{a" * 333_000),
    "macros for 25 MB of text": lambda: macros("{{char}}" * 125_000),
    "160,000 open comments": lambda: macros("{{//}}" * 160_000),
    "900,000 accents on a letter": lambda: macros("e" + "\u0301\u0316" * 450_000),
    "a thought of a million tags": lambda: split_output("<think>" + "<focus>\\boxed{" * 1_000_000).well_formed,
    "a verdict of a million lines": lambda: parse_verdict("So.\n" * 1_000_000, 1, 5).score,
    "a verdict 500 objects deep": lambda: parse_verdict('{"score":' * 500 + "4" + "}" * 500, 1, 5).score,
}


def attempt(name: str, folder: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    with chdir(folder):
        began = time.perf_counter()
        try:
            outcome = f"gave {str(CASES[name]())[:60]}"
        except (UserError, BadRecord) as error:
            outcome = f"refused: {' '.join(str(error).split())[:100]}"
    print(f"{name:36} {time.perf_counter() - began:5.1f} s  {outcome}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="after which a case is stopped")
    seconds, failed = parser.parse_args().seconds, 0
    for name in CASES:
        with tempfile.TemporaryDirectory() as folder:
            process = multiprocessing.get_context("fork").Process(target=attempt, args=(name, folder))
            process.start()
            process.join(seconds)
            if process.exitcode != 0:
                print(f"{name:36} {'crashed' if process.exitcode else 'was stopped'}", flush=True)
                failed += 1
            process.kill()
            process.join()
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
