"""Precision and recall of the probes' checks, on real replies that a model labelled without seeing the verdicts.

Run: python benchmarks/checks.py [--wrong]

A reply is labelled right if it does what its probe asks, in English that can be followed. It need not be good.
The checks were built with the `development` replies in view, and were never tuned on the `test` replies.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from rpa_assets.engine.sources.data import TROUPE
from rpa_core.characters.checks import check_replies
from rpa_core.characters.entailment import Entailment, Entails
from rpa_core.config.characters import ProbeSettings
from rpa_core.data.source import OWN_FILES
from rpa_core.types.rollouts import Probe, Prompt, Turn

LABELLED = Path(__file__).with_suffix(".jsonl")

Row = dict[str, Any]


def checked(entails: Entails) -> list[Row]:
    """The labelled replies, each with whether it `passed`."""
    rows = [json.loads(line) for line in LABELLED.read_text("utf-8").splitlines()]
    cards = {card.character: card for card in OWN_FILES.read(TROUPE).prompts}
    replies = [(_prompt(row, cards[row["character"]]), row["reply"]) for row in rows]
    return [row | {"passed": passed} for row, passed in zip(rows, check_replies(replies, entails), strict=True)]


def _prompt(row: Row, card: Prompt) -> Prompt:
    turns = tuple(Turn("character" if index % 2 else "user", text) for index, text in enumerate(row["turns"]))
    probe = Probe(row["check"], "", row["topic"], row["value"])
    return Prompt("", card.character, card.name, card.profile, turns, probe=probe)


def counts(rows: Sequence[Row]) -> tuple[int, int, int]:
    """How many replies are right and passed, how many passed, and how many are right."""
    passed, right = ([row[key] for row in rows] for key in ("passed", "right"))
    return sum(map(min, passed, right)), sum(passed), sum(right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wrong", action="store_true", help="also print each reply on which check and label differ")
    wrong = parser.parse_args().wrong
    files = snapshot_download(ProbeSettings().entailment, allow_patterns=["*.json", "*.safetensors", "*.model"])
    rows = checked(Entailment(Path(files)))
    print("| | Replies | Precision | Recall |\n|---|---|---|---|")
    for key in ("check", "split"):
        for name in dict.fromkeys(row[key] for row in rows):
            both, passed, right = counts(own := [row for row in rows if row[key] == name])
            shares = (f"{both / total:.2f} ({both}/{total})" if total else "" for total in (passed, right))
            print(f"| `{name}` | {len(own)} | {' | '.join(shares)} |")
    for row in rows:
        if wrong and row["passed"] != row["right"]:
            print(row["check"], "passed" if row["passed"] else "failed", repr(row["turns"][-1]), repr(row["reply"]))


if __name__ == "__main__":
    main()
