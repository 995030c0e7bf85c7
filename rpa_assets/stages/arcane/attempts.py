"""One condition's candidates, as files. They are stored apart from their grades, so grading anew generates nothing."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Outcome, Part, Resolution, Stage
from rpa_assets.stages.arcane.agents import Agents, OpenAgents, Role
from rpa_assets.stages.arcane.consultations import RubricsStage
from rpa_assets.stages.arcane.tasks import TaskSplitStage
from rpa_assets.storage.files import write_text
from rpa_core.judges.judge import MeteredJudge
from rpa_core.types.hashing import fingerprint, stable_seed
from rpa_core.types.progress import Progress

if TYPE_CHECKING:
    from rpa_core.arcane.steering import Steered
    from rpa_core.arcane.worker import Assignment, Work, Worker

AT_ONCE = 64
"""So many candidates are made side by side, and then recorded, so that a kill loses no more."""


@dataclass(frozen=True)
class Attempt:
    """The stored record of one candidate."""

    guide: str
    """A digest of the rubric that the worker saw."""
    folder: str
    """Relative to the stage's folder."""
    files: Sequence[str]
    """In the order in which they were written."""
    steps: Sequence[Mapping[str, Any]]
    failure: str | None


@dataclass(frozen=True, eq=False)
class AttemptsStage(Stage):
    """Has the worker make candidates for each held-out task, under one condition's rubrics."""

    split: TaskSplitStage
    cast: Agents
    rubrics: RubricsStage | None
    """None when the worker is shown no rubric."""

    kind = "attempts"
    version = 1
    tools = ("huggingface",)

    @property
    def roles(self) -> tuple[Role, ...]:
        return ("worker", "judge") if self.cast.arcane.steering else ("worker",)

    @property
    def devices(self) -> int:
        return self.cast.devices(*self.roles)

    def settings(self) -> dict[str, Any]:
        keys = {"candidates", "steering", "seed", *(["min_coverage"] if self.cast.arcane.steering else [])}
        return self.cast.arcane.model_dump(include=keys) | self.cast.settings(*self.roles)

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"tasks": self.split.heldout(), **({"rubrics": self.rubrics} if self.rubrics else {})}

    def sources(self) -> Mapping[str, Source]:
        return self.cast.sources(*self.roles)

    def read(self, run: Resolution, task: str) -> list[Attempt]:
        """A task's stored candidates. Empty if the task has no rubric to work to."""
        folders = (run.path(self) / task / str(number + 1) for number in range(self.cast.arcane.candidates))
        return [attempt for folder in folders if (attempt := _recorded(folder))]

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        agents, judge = OpenAgents(self.cast, run), self.cast.judge.open(run) if self.cast.arcane.steering else None
        if run.path(self).exists():
            shutil.copytree(run.path(self), folder, dirs_exist_ok=True)
        wanted = self._assignments(run, folder)
        due = [one for one in wanted if not _stands(_recorded(one.folder), one)]
        for start in range(0, len(due), AT_ONCE):
            progress(start, len(due))
            batch = due[start : start + AT_ONCE]
            for given, work in zip(batch, self._work(batch, agents.worker(), judge), strict=True):
                write_text(given.folder.with_suffix(".json"), json.dumps(asdict(_attempt(work, folder))))
        progress(len(due), len(due))
        made = [attempt for one in wanted if (attempt := _recorded(one.folder))]
        failures = [attempt.failure for attempt in made if attempt.failure]
        empty = sum(not (attempt.files or attempt.failure) for attempt in made)
        warnings = [f"The worker left no file in {empty} of {len(made)} candidates."] if empty else []
        if failures:
            warnings.append(f"{len(failures)} of {len(made)} candidates failed; the next run asks again. {failures[0]}")
        facts = {"candidates": len(made), "without_a_file": empty, "unscored": len(failures)}
        judging = judge.usage.facts() if judge else {}
        return Outcome({**facts, **agents.facts(), **judging}, warnings + (judge.usage.warnings() if judge else []))

    def _assignments(self, run: Resolution, folder: Path) -> list["Assignment"]:
        """The candidates to make, with the same seeds in every condition. A task that lacks its rubric gets none."""
        from rpa_core.arcane.rewards import assignment
        from rpa_core.arcane.steering import candidates

        arcane, written = self.cast.arcane, self.rubrics.read(run) if self.rubrics else None
        found = []
        for task in self.split.read(run, "heldout"):
            rubric = written[task.id].rubric if written else None
            if rubric or not written:
                first = assignment(task, rubric, folder / task.id, stable_seed(arcane.seed, "work", task.id))
                found += candidates(first, arcane.candidates)
        return found

    def _work(self, batch: Sequence["Assignment"], worker: "Worker", judge: MeteredJudge | None) -> list["Work"]:
        from rpa_core.arcane.rewards import proxy_scores
        from rpa_core.arcane.steering import steer

        if not (steering := self.cast.arcane.steering):
            return worker.work(batch)
        least = self.cast.arcane.min_coverage
        searches = steer(batch, worker, lambda works: proxy_scores(works, judge, least), steering)
        return list(map(_chosen, searches))


def _chosen(search: "Steered") -> "Work":
    if search.chosen is not None:
        return search.works[search.chosen]
    first = search.works[0]
    return replace(first, ending="failed", problem=first.problem or "none of the search's work could be scored")


def _guide(given: "Assignment") -> str:
    return fingerprint(given.rubric and given.rubric.model_dump(mode="json", exclude_defaults=True))


def _stands(earlier: Attempt | None, given: "Assignment") -> bool:
    return earlier is not None and not earlier.failure and earlier.guide == _guide(given)


def _recorded(folder: Path) -> Attempt | None:
    """A candidate's record. None if it is absent or truncated, so that its work is done again."""
    try:
        return Attempt(**json.loads(folder.with_suffix(".json").read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def _attempt(work: "Work", root: Path) -> Attempt:
    place, steps = work.assignment.folder.relative_to(root).as_posix(), list(map(asdict, work.steps))
    return Attempt(_guide(work.assignment), place, work.names, steps, work.problem if work.ending == "failed" else None)
