"""How well a judge's verdicts agree with people's labels of the same replies."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, correlation, fmean

from rpa_core.benchmarks.characterbench.judge_prompts import characterbench_case
from rpa_core.benchmarks.characterbench.reader import Labelled
from rpa_core.evaluation.imported_replies import missing_ids, read_verdicts
from rpa_core.judges.judge import Judge
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.progress import Progress

FEWEST_CHARACTERS = 4
"""Fisher's interval needs more than three, and any two points lie on a line."""


@dataclass(frozen=True)
class Agreement:
    pearson: float | None
    """None when the verdicts or the labels do not vary, or too few were scored."""
    low: float | None
    high: float | None
    score: float | None
    """The mean verdict as the benchmark reports it, out of 5."""
    label_score: float | None
    """The same for people's labels of those replies. A judge can follow them closely and still be lenient."""
    items: int
    unscored: int


def sample(records: Iterable[Labelled], max_items: int | None) -> list[Labelled]:
    """At most `max_items` of each dimension: the same for every judge and language, and part of any larger sample."""
    shuffled = sorted(records, key=lambda record: stable_seed("calibration", record.prompt.item))
    return [record for own in _by_dimension(shuffled).values() for record in own[:max_items]]


def judge_labelled(judge: Judge, records: Iterable[Labelled], progress: Progress) -> dict[str, float | None]:
    """The judge's score for each item that it covers, asked exactly as it is about a model's replies."""
    cases = [case for record in records if judge.covers(case := characterbench_case(record.prompt, record.reply))]
    return {case.prompt.item: verdict.score for case, verdict in zip(cases, judge.rate(cases, progress), strict=True)}


def read_verdicts_on(records: Sequence[Labelled], path: Path) -> dict[str, float | None]:
    """Read and check a file of verdicts. It may omit whole dimensions, but no single record: that would bias it."""
    by_item = {record.prompt.item: record for record in records}
    verdicts = read_verdicts(path, by_item, partial=True)
    begun = {by_item[item].dimension for item in verdicts}
    due = [item for item, record in by_item.items() if record.dimension in begun or not begun]
    if missing := missing_ids(path, due, verdicts):
        raise UserError(f"{missing}. Give the verdict null where the judge failed.")
    outside = [
        f"{item} has {verdict:g}, and its scale is 1 to {by_item[item].top_label}"
        for item, verdict in verdicts.items()
        if verdict is not None and not 1 <= verdict <= by_item[item].top_label
    ]
    if outside:
        raise UserError(
            f"{path}: verdicts off their scale ({len(outside)} of {len(verdicts)}): {'; '.join(outside[:3])}"
        )
    return verdicts


def agreements(records: Iterable[Labelled], verdicts: Mapping[str, float | None]) -> dict[str, Agreement]:
    """Each dimension's agreement, over the records whose item is in `verdicts`. None is unscored."""
    judged = _by_dimension(record for record in records if record.prompt.item in verdicts)
    return {dimension: _agreement(own, verdicts) for dimension, own in judged.items()}


def _agreement(records: Sequence[Labelled], verdicts: Mapping[str, float | None]) -> Agreement:
    scored = [(record, verdict) for record in records if (verdict := verdicts[record.prompt.item]) is not None]
    ratings, labels = [verdict for _, verdict in scored], [record.label for record, _ in scored]
    characters = len({record.prompt.character for record, _ in scored})
    pearson = low = high = None
    if characters >= FEWEST_CHARACTERS and len(set(ratings)) > 1 and len(set(labels)) > 1:
        pearson = min(max(correlation(ratings, labels), -1.0), 1.0)
        low, high = fisher_interval(pearson, characters)
    score, label_score = (fmean(values) / records[0].top_label * 5 if scored else None for values in (ratings, labels))
    return Agreement(pearson, low, high, score, label_score, len(scored), len(records) - len(scored))


def fisher_interval(pearson: float, characters: int) -> tuple[float, float]:
    """The 95% confidence interval of Pearson's r. One character's replies are alike, so they count as one."""
    margin = math.tanh(NormalDist().inv_cdf(0.975) / math.sqrt(characters - 3))
    # tanh(atanh(r) ± z), in a form that holds at r = ±1.
    return (pearson - margin) / (1 - pearson * margin), (pearson + margin) / (1 + pearson * margin)


def _by_dimension(records: Iterable[Labelled]) -> dict[str, list[Labelled]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[record.dimension].append(record)
    return dict(sorted(grouped.items()))
