"""A language model's agreement with CharacterBench's labels: alone, beside the light judge, and as a feature of it."""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.characterbench.calibration import agreements, judge_labelled, sample
from rpa_core.benchmarks.characterbench.judge_prompts import characterbench_case
from rpa_core.benchmarks.characterbench.reader import Labelled, read_labelled
from rpa_core.judges.light.judge import can_fit, fit_folds, fold_of
from rpa_core.types.progress import no_progress
from rpa_lab.cli._options import JUDGE_HELP, find_judge, open_judge

Verdicts = Mapping[str, float | None]


def in_turn(records: Sequence[Labelled]) -> Iterator[Labelled]:
    """Calibration's sample, ordered so that every dimension has had about as much text read at any point."""
    read: Counter[str] = Counter()
    ends = {}
    for record in sample(records, None):
        read[record.dimension] += len(characterbench_case(record.prompt, record.reply).text)
        ends[record.prompt.item] = read[record.dimension]
    yield from sorted(records, key=lambda record: ends[record.prompt.item])


def stacked(records: Sequence[Labelled], ratings: np.ndarray) -> dict[str, float]:
    """A regression on the judges' ratings [record, judge], for each record by a fit that never saw its character."""
    characters = [record.prompt.character for record in records]
    if not can_fit(characters):
        return {}
    folds = fit_folds(ratings, [record.label for record in records], characters)
    rows = zip(records, characters, ratings, strict=True)
    return {record.prompt.item: folds[fold_of(character)].predict(row) for record, character, row in rows}


def agreement(records: Sequence[Labelled], verdicts: Verdicts) -> str:
    found = agreements(records, verdicts).get(records[0].dimension)
    return (
        "too few" if not found or found.pearson is None else f"{found.pearson:.2f} [{found.low:.2f}, {found.high:.2f}]"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="CharacterBench's folder, or one of its files")
    parser.add_argument("--judge", default="HuggingFaceTB/SmolLM3-3B", help=JUDGE_HELP)
    parser.add_argument("--minutes", type=float, default=60, help="for the judge; its cached verdicts take none")
    parser.add_argument("--dimensions", nargs="+", help="by default, all")
    given = parser.parse_args()
    workspace, records = Workspace.from_environment(), read_labelled(given.data, "en")
    records = [record for record in records if record.dimension in (given.dimensions or [record.dimension])]
    light = judge_labelled(open_judge(find_judge("light"), workspace), records, no_progress)
    records = [record for record in records if light.get(record.prompt.item) is not None]
    judge, deadline = open_judge(find_judge(given.judge), workspace), time.monotonic() + 60 * given.minutes
    own: dict[str, float | None] = {}
    for record in in_turn(records):
        if time.monotonic() > deadline:
            break
        own |= judge_labelled(judge, [record], no_progress)
    print(f"{given.judge}: {judge.usage.summary()}", flush=True)
    rated = [record for record in records if own.get(record.prompt.item) is not None]
    print("dimension | records | light judge | the model | their mean | a regression on both")
    for dimension in sorted({record.dimension for record in rated}):
        some = [record for record in rated if record.dimension == dimension]
        items = [record.prompt.item for record in some]
        ratings = np.array([[light[item], own[item]] for item in items])
        columns = (light, own, dict(zip(items, ratings.mean(1).tolist(), strict=True)), stacked(some, ratings))
        print(dimension, len(some), *(agreement(some, column) for column in columns), sep=" | ")


if __name__ == "__main__":
    main()
