"""What differs between the facts behind two figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rpa_assets.lineage.builds import NOT_RECORDED
from rpa_assets.lineage.facts import TOPICS, Facts
from rpa_assets.storage.results import Row, grouped

BY_STEP = ("code", "hardware")
"""Only the steps that both sides have are compared here. `stages` says that one side has more."""


@dataclass(frozen=True)
class Change:
    path: tuple[str, ...]
    first: Any
    second: Any

    @property
    def is_known(self) -> bool:
        """False if one side did not record it, so that it may or may not differ."""
        return NOT_RECORDED not in (self.first, self.second)


def changes(first: Any, second: Any, path: tuple[str, ...] = ()) -> Iterator[Change]:
    if isinstance(first, dict) and isinstance(second, dict):
        if isinstance(identity := first.get("identity"), str) and identity == second.get("identity"):
            return  # One source under two names.
        for name in first | second:
            yield from changes(first.get(name), second.get(name), (*path, name))
    elif first != second or first == NOT_RECORDED:
        yield Change(path, first, second)


def changed_facts(first: Facts, second: Facts) -> list[Change]:
    """Each path starts with its topic."""
    found: list[Change] = []
    for topic in TOPICS:
        one, other = first[topic], second[topic]
        if NOT_RECORDED not in (one, other):
            if topic in BY_STEP:
                one, other = ({step: side[step] for step in one if step in other} for side in (one, other))
            if topic == "stages":
                one, other = ({step: _reference(own) for step, own in side.items()} for side in (one, other))
        found += changes(one, other, (topic,))
    return found


def paired(first: Sequence[Row], second: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Figures of one benchmark, language and metric. Judges pair by name, and so do two that are left over."""
    others = grouped(second, "benchmark", "language", "metric")
    pairs = []
    for key, own in grouped(first, "benchmark", "language", "metric").items():
        mine, theirs = ({row["judge"]: row for row in rows} for rows in (own, others.get(key, [])))
        pairs += [(mine.pop(judge), theirs.pop(judge)) for judge in list(mine) if judge in theirs]
        if len(mine) == len(theirs) == 1:
            pairs += zip(mine.values(), theirs.values(), strict=True)
    return pairs


def _reference(stage: Facts) -> Any:
    fingerprint, build = stage["fingerprint"], stage["build"]
    if not isinstance(build, dict):
        return f"{fingerprint}.{build}"
    return {
        seed: f"{fingerprint[seed] if isinstance(fingerprint, dict) else fingerprint}.{own}"
        for seed, own in build.items()
    }
