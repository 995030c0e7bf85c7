"""Every published build, and the chain of builds that one of them was made from."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from rpa_assets.storage.results import Query, Row, grouped

NOT_RECORDED = "not recorded"
JSON_COLUMNS = ("settings", "inputs", "facts", "parts", "sources", "code", "hardware")


@dataclass(frozen=True)
class Chain:
    steps: dict[str, Row]
    """Manifests, each after its inputs, by the name of their kind. A second of one kind is `<kind>_2`."""

    @property
    def last(self) -> Row:
        return next(reversed(self.steps.values()))

    def of_kind(self, *kinds: str) -> list[Row]:
        return [step for step in self.steps.values() if step["kind"] in kinds]


class Builds:
    def __init__(self, run: Query) -> None:
        self._stored = grouped(run("FROM stored_builds ORDER BY created_at"), "fingerprint")

    def chain(self, reference: str) -> Chain | None:
        """The build `<fingerprint>.<build>`, after all the builds that it read."""
        fingerprint, _, build = reference.partition(".")
        steps: dict[str, Row] = {}
        seen = set()

        def add(stored: Row) -> None:
            if stored["build"] in seen:
                return
            seen.add(stored["build"])
            step = stored | {column: json.loads(stored[column] or "{}") for column in JSON_COLUMNS}
            step["sources"] = {role: own | {"identity": step["inputs"][role]} for role, own in step["sources"].items()}
            for given in self._inputs(step):
                add(given)
            number = 1 + sum(other["kind"] == step["kind"] for other in steps.values())
            steps[step["kind"] + f"_{number}" * (number > 1)] = step

        for stored in self._stored.get((fingerprint,), []):
            if stored["build"] == build:
                add(stored)
        return Chain(steps) if steps else None

    def _inputs(self, step: Row) -> Iterator[Row]:
        wanted = dict(step["inputs"])
        for role, part in step["parts"].items():
            wanted |= {f"{role}_{of}": fingerprint for of, fingerprint in part["inputs"].items()}
        for role, fingerprint in wanted.items():
            if builds := self._stored.get((fingerprint,)):
                yield _read_by(step, builds, step["inputs"].get(f"{role}_build"))
        for trained in (source["trained"] for source in step["sources"].values() if "trained" in source):
            builds = self._stored.get((trained["fingerprint"],), [])
            yield from (one for one in builds if one["created_at"] == trained["created_at"])


def _read_by(step: Row, builds: list[Row], mark: str | None) -> Row:
    """A stage may have been built again since. Of builds that the manifest does not tell apart, the latest by then."""
    marked = [one for one in builds if mark and mark in (one["build"], one["same_as"])] or builds
    return next((one for one in reversed(marked) if one["created_at"] <= step["created_at"]), marked[0])
