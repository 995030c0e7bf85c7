"""What differs between the lineages of two figures, and both as lines of text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rpa_assets.results.lineage import NOT_RECORDED, TOPICS, Facts
from rpa_assets.results.store import Row, grouped

BY_STEP = ("code", "hardware")
"""Only the steps that both sides have are compared here. `stages` says that one side has more."""


@dataclass(frozen=True)
class Change:
    """One value that differs between two lineages, with its path."""

    path: tuple[str, ...]
    first: Any
    second: Any

    @property
    def is_known(self) -> bool:
        """Whether both sides recorded it. If not, it may or may not differ."""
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
    """The differences between two lineages. Each path starts with its topic."""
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
    """Pair the figures of one benchmark, language and metric. Judges pair by name, and so do two that are left over."""
    others = grouped(second, "benchmark", "language", "metric")
    pairs = []
    for key, own in grouped(first, "benchmark", "language", "metric").items():
        mine, theirs = ({row["judge"]: row for row in rows} for rows in (own, others.get(key, [])))
        pairs += [(mine.pop(judge), theirs.pop(judge)) for judge in list(mine) if judge in theirs]
        if len(mine) == len(theirs) == 1:
            pairs += zip(mine.values(), theirs.values(), strict=True)
    return pairs


def text_of(value: Any, *, nested: bool = False) -> str:
    if isinstance(value, dict) and value:
        text = ", ".join(f"{name}: {text_of(inner, nested=True)}" for name, inner in value.items())
        return f"{{{text}}}" if nested else text
    if isinstance(value, list) and value:
        return f"[{', '.join(text_of(inner, nested=True) for inner in value)}]"
    if value is None or value in ([], {}):
        return "none"
    return value if isinstance(value, str) else json.dumps(value)


def fact_lines(facts: Facts) -> dict[str, list[tuple[str, str]]]:
    """A lineage as lines of (name, text), by topic."""
    return {topic: list(_lines(topic, value)) for topic, value in facts.items()}


def change_lines(changes: Iterable[Change]) -> list[tuple[str, str, str, str]]:
    """The changes as (topic, name, first, second). The same change in several steps' code or hardware is one line."""
    lines: dict[tuple[str, str, str, str], list[str]] = {}
    for change in changes:
        topic, *names = change.path
        steps = [names.pop(0)] if topic in BY_STEP and names else []
        lines.setdefault((topic, ".".join(names), text_of(change.first), text_of(change.second)), []).extend(steps)
    return [
        (topic, f"{name} ({', '.join(steps)})" if steps else name, first, second)
        for (topic, name, first, second), steps in lines.items()
    ]


def _reference(stage: Facts) -> Any:
    fingerprint, build = stage["fingerprint"], stage["build"]
    if not isinstance(build, dict):
        return f"{fingerprint}.{build}"
    return {
        seed: f"{fingerprint[seed] if isinstance(fingerprint, dict) else fingerprint}.{own}"
        for seed, own in build.items()
    }


def _lines(topic: str, value: Any) -> Iterator[tuple[str, str]]:
    if not (isinstance(value, dict) and value):
        yield "", text_of(value)
    elif topic in BY_STEP:
        for name in dict.fromkeys(name for own in value.values() for name in own):
            steps: dict[str, list[str]] = {}
            for step in (step for step, own in value.items() if name in own):
                steps.setdefault(text_of(value[step][name]), []).append(step)
            for text, own in steps.items():
                yield name, text if len(own) == len(value) else f"{text} ({', '.join(own)})"
    else:
        yield from (
            (name.replace("_", " ") if topic in ("items", "judge") else name, text_of(own))
            for name, own in value.items()
        )
