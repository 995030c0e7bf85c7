"""What `STUDY/MODEL@WHEN` names: a model's figures as they are, as they were before an edit, or on a night."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from itertools import pairwise

from rpa_assets.results.lineage import with_builds
from rpa_assets.results.store import Query, Row, StudyStage, grouped, override_study_view
from rpa_assets.results.tables import literal
from rpa_core.types.errors import UserError, suggestion

BUILDS = """
SELECT fingerprint, created_at FROM stored_builds
WHERE list_contains(?::VARCHAR[], fingerprint) AND same_as IS NULL
ORDER BY created_at
"""
WHENS = (
    "@previous, @N for a snapshot, @N.K for its Kth scoring, @night, or a night's date, "
    "as in @2031-05-17 or @2031-05-17T03:00"
)
HISTORY = """
SELECT h.*, h.fingerprint IN (SELECT fingerprint FROM stored_item_scores) AS scored
FROM study_history AS h ORDER BY study, snapshot, position
"""
NIGHTS = """
SELECT DISTINCT strftime(run_at, '%Y-%m-%dT%H:%M:%S') AS night, run_at, model, version, role
FROM stored_nightly_scores WHERE study = ? ORDER BY run_at, role, model, version
"""


def scorings(run: Query, fingerprints: Collection[str]) -> list[str]:
    """The time at which each scoring by these stages ended. A rebuild of any, with other bytes, starts a new one."""
    ends: list[str] = []
    seen: set[str] = set()
    for build in run(BUILDS, [list(fingerprints)]):
        if not ends or build["fingerprint"] in seen:
            ends.append("")
            seen = set()
        seen.add(build["fingerprint"])
        ends[-1] = build["created_at"]
    return ends


@contextmanager
def as_of(run: Query, moment: str) -> Iterator[None]:
    """Hide the builds after `moment` from the views behind `run`, inside the block."""
    run("ALTER VIEW stored_builds RENAME TO every_build")
    run(f"CREATE VIEW stored_builds AS FROM every_build WHERE created_at <= {literal(moment)}")
    try:
        yield
    finally:
        run("DROP VIEW stored_builds")
        run("ALTER VIEW every_build RENAME TO stored_builds")


@dataclass(frozen=True)
class Subject:
    """One model's figures at one point in its history."""

    title: str
    """A name that still finds it after an edit. `@N` moves on if its scores are built again, and is then `@N.1`."""
    figures: list[Row]


class Subjects:
    """Looks up `STUDY/MODEL@WHEN`. A lookup leaves the views behind `run` with that snapshot alone."""

    def __init__(self, run: Query) -> None:
        self._run = run
        self._snapshots = {
            study: {number: stages for (number,), stages in grouped(own, "snapshot").items()}
            for (study,), own in grouped(run(HISTORY), "study").items()
        }

    def find(self, given: str, beside: Subject | None = None) -> Subject:
        """The subject that `given` names. What it leaves out is taken from the subject `beside` it."""
        name, at, when = given.partition("@")
        study, slash, model = name.partition("/")
        if beside and not slash:
            study, _, its_model = beside.title.partition("@")[0].partition("/")
            model = name or its_model
        if not (study and model):
            raise UserError(f"'{given}' is not STUDY/MODEL. `rpa explain STUDY` lists a study's models.")
        if when == "night" or re.fullmatch(r"\d{4}-\d\d-\d\d(T[\d:]+)?", when):
            return self._on_a_night(study, model, when)
        if at and when != "previous" and not re.fullmatch(r"[0-9]{1,9}(\.[1-9][0-9]{0,8})?", when):
            raise UserError(f"'{given}': after the model comes {WHENS}")
        return self._in_a_snapshot(study, model, when)

    def overview(self, study: str) -> dict[str, list[Row]]:
        """The study's snapshots and nights, each with the models that have scores there."""
        nights = [
            {"night": night, "models": [_contender(row) for row in own]}
            for (night,), own in grouped(self._run(NIGHTS, [study]), "night").items()
        ]
        snapshots = [
            {"snapshot": number, "recorded_at": stages[0]["recorded_at"], "models": list(_scored(stages))}
            for number, stages in ({} if nights and study not in self._snapshots else self._of(study)).items()
        ]
        return {"snapshots": snapshots, "nights": nights}

    def _of(self, study: str) -> dict[int, list[Row]]:
        if study not in self._snapshots:
            advice = suggestion(study, self._snapshots) if self._snapshots else "Run one first, or set RPA_HOME."
            raise UserError(f"No study called '{study}' has been run in this workspace. {advice}")
        return self._snapshots[study]

    def _in_a_snapshot(self, study: str, model: str, when: str) -> Subject:
        snapshots = self._of(study)
        asked, _, which = when.partition(".")
        number, scoring = int(asked) if asked.isdigit() else max(snapshots), int(which or 0)
        if number not in snapshots:
            raise UserError(f"'{study}' has no snapshot {number}. `rpa explain {study}` lists them.")
        if not (when or snapshots[number][0]["current"]):
            raise UserError(f"'{study}' has left the leaderboard. `rpa explain {study}` lists its earlier snapshots.")
        if when == "previous":
            number, scoring = self._previous(study, model)
        stages = snapshots[number]
        ends = self._scorings(stages, model)
        if scoring > len(ends):
            raise UserError(f"{study}/{model} has {len(ends)} scoring{'s' * (len(ends) != 1)} in snapshot {number}")
        names = [entry.name for entry in fields(StudyStage)]
        override_study_view(self._run, study, [StudyStage(*(stage[name] for name in names)) for stage in stages])
        with as_of(self._run, ends[scoring - 1]) if scoring else nullcontext():
            figures = with_builds(self._run, study, self._run("FROM leaderboard WHERE model = ?", [model]))
        if not figures:
            planned = list(dict.fromkeys(stage["model"] for stage in stages if stage["model"]))
            advice = f"`rpa status {study}` says what is left." if model in planned else suggestion(model, planned)
            raise UserError(f"'{study}' has no scores of '{model}'{f' in snapshot {number}' * bool(when)}. {advice}")
        suffix = f".{scoring or len(ends)}" if len(ends) > 1 else ""
        return Subject(f"{study}/{model}@{number}{suffix}", figures)

    def _scorings(self, stages: Sequence[Row], model: str) -> list[str]:
        return scorings(self._run, _scored(stages).get(model, ()))

    def _previous(self, study: str, model: str) -> tuple[int, int]:
        """The snapshot and the scoring, or 0 for its last, that the model's present scores took the place of."""
        snapshots = self._of(study)
        numbers = list(snapshots)
        now = _scored(snapshots[numbers[-1]]).get(model)
        replaced = [
            (snapshots[after][0]["recorded_at"], old, 0)
            for old, after in pairwise(numbers)
            if _scored(snapshots[old]).get(model) not in (None, now)
        ][-1:]
        if len(ends := self._scorings(snapshots[numbers[-1]], model)) > 1:
            replaced.append((ends[-1], numbers[-1], len(ends) - 1))
        if not replaced:
            raise UserError(f"{study}/{model} has no scores under earlier settings, and none from an earlier build")
        return max(replaced)[1:]

    def _on_a_night(self, study: str, model: str, when: str) -> Subject:
        nights = [row for row in self._run(NIGHTS, [study]) if when == "night" or row["night"].startswith(when)]
        if not nights:
            advice = f"`rpa explain {study}` lists its nights, in UTC."
            raise UserError(f"'{study}' has no nightly scores{f' of {when}' * (when != 'night')}. {advice}")
        present = [row for row in nights if row["run_at"] == nights[-1]["run_at"]]
        found = [row for row in present if model in (row["model"], _role(row), f"v{row['version']}")]
        if len(found) != 1:
            cause = "several are" if found else "none is"
            choices = "; ".join(map(_contender, found or present))
            raise UserError(
                f"On the night of {present[0]['night']}, {cause} '{model}'. Give a name, version or role: {choices}"
            )
        (one,) = found
        figures = self._run(
            "FROM nightly_scores WHERE (study, run_at, model, version) IS NOT DISTINCT FROM (?, ?, ?, ?::VARCHAR)",
            [study, one["run_at"], one["model"], one["version"]],
        )
        return Subject(f"{study}/{model}@{one['night']}", figures)


def _scored(stages: Sequence[Row]) -> dict[str, set[str]]:
    """Each model's stages of scores that are built."""
    own = grouped((stage for stage in stages if stage["scored"] and stage["model"]), "model")
    return {model: {stage["fingerprint"] for stage in rows} for (model,), rows in own.items()}


def _role(row: Row) -> str:
    """The first word of a row's role, so that `former champion` is `former`."""
    return (row["role"] or "").partition(" ")[0]


def _contender(row: Row) -> str:
    return ", ".join(filter(None, (row["model"], row["version"] and f"v{row['version']}", _role(row))))
