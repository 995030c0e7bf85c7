"""One condition's candidates, graded by the rubric that ranks them and by the gold one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import CheckFailed, Outcome, Part, Resolution, Stage
from rpa_assets.stages.arcane.attempts import Attempt, AttemptsStage
from rpa_assets.stages.arcane.consultations import spoken_turns
from rpa_assets.stages.evaluate.scores import ItemScoresStage, write_scores
from rpa_core.arcane.candidates import Candidate, TaskCandidates, measure_task
from rpa_core.arcane.gdpval.tasks import GoldTask
from rpa_core.arcane.manager import Consultation
from rpa_core.arcane.rewards import verifier_cost
from rpa_core.config.rubrics import Rubric
from rpa_core.judges.judge import MeteredJudge
from rpa_core.rubrics.editing import wording
from rpa_core.rubrics.scoring import Results, missing, scorecard
from rpa_core.types.progress import Progress
from rpa_core.types.rows import CandidateRow, CriterionRow, TaskRubricRow, append_rows
from rpa_core.types.words import tokenize

LONGEST_TEXT = 4000


@dataclass(frozen=True, eq=False)
class GradesStage(ItemScoresStage):
    """Grades each candidate by its proxy rubric and by the gold rubric, and scores each task."""

    attempts: AttemptsStage
    cautions: tuple[str, ...] = ()
    """What the report should say about the study's judge."""

    kind = "grades"
    version = 1
    check = ("coverage", "At least min_coverage of the rubrics' weight was scored.")

    @property
    def devices(self) -> int:
        return self.attempts.cast.devices("judge")

    def settings(self) -> dict[str, Any]:
        cast = self.attempts.cast
        own = cast.arcane.model_dump(include={"judge", "gates", "min_coverage"})
        return {**own, "asking": cast.judge.settings(), "max_criteria": cast.arcane.manager.max_criteria}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"candidates": self.attempts, **self.attempts.inputs()}

    def sources(self) -> Mapping[str, Source]:
        return self.attempts.cast.sources("judge")

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        cast, rubrics = self.attempts.cast, self.attempts.rubrics
        written = rubrics.read(run) if rubrics else {}
        tasks = [self._task(task, written.get(task.id)) for task in self.attempts.split.read(run, "heldout")]
        # The judge's cache holds every verdict that it has given, so a second build asks only for the failures.
        judge = cast.judge.open(run)
        tasks = self._graded(run, tasks, judge, progress)
        self._require_coverage(tasks)
        return write_candidates(
            folder,
            tasks,
            cast.arcane.candidates,
            gates=cast.arcane.gates,
            min_coverage=cast.arcane.min_coverage,
            judge=cast.judge.name,
            judge_id=cast.judge.fingerprint(run),
            served_by=", ".join(sorted(judge.usage.served_by)),
            facts=judge.usage.facts(),
            warnings=[*judge.usage.warnings(), *self.cautions],
        )

    def _task(self, task: GoldTask, held: Consultation | None) -> TaskCandidates:
        from rpa_core.arcane.rewards import GENERIC_RUBRIC

        bare = TaskCandidates(task.id, task.occupation, task.prompt, GENERIC_RUBRIC, task.gold, (), guided=False)
        if held is None:
            return bare
        unread = [("manager", held.text)] if held.status == "unparsed" else []
        return replace(
            bare,
            rubric=held.rubric,
            guided=True,
            consultation=[*spoken_turns(held), *unread],
            questions=held.questions,
            cost=verifier_cost(held.rubric, self.attempts.cast.arcane.manager) if held.rubric else None,
            failure=held.problem or None,
            call_failed=held.status == "failed",
        )

    def _graded(
        self, run: Resolution, tasks: Sequence[TaskCandidates], judge: MeteredJudge, progress: Progress
    ) -> list[TaskCandidates]:
        """Grade the candidates a task at a time, so that only its deliverables are in memory."""
        graded = []
        for done, task in enumerate(tasks):
            progress(done, len(tasks))
            attempts = self.attempts.read(run, task.task) if task.rubric else []
            graded.append(replace(task, candidates=self._candidates(run, task, attempts, judge)))
        progress(len(tasks), len(tasks))
        return graded

    def _candidates(
        self, run: Resolution, task: TaskCandidates, attempts: Sequence[Attempt], judge: MeteredJudge
    ) -> list[Candidate]:
        from rpa_core.arcane.rewards import proxy_work
        from rpa_core.rubrics.deliverables import read_deliverables
        from rpa_core.rubrics.verify_files import Submitted, verify_work

        folders = [run.path(self.attempts) / attempt.folder for attempt in attempts]
        delivered = {
            index: read_deliverables(folders[index], attempt.files)
            for index, attempt in enumerate(attempts)
            if not attempt.failure
        }
        gold = verify_work([Submitted(task.gold, files) for files in delivered.values()], judge)
        guide = task.rubric if task.guided else None
        works = (proxy_work(guide, task.prompt, files) for files in delivered.values())
        both = verify_work([replace(work, known=known) for work, known in zip(works, gold, strict=True)], judge)
        results = dict(zip(delivered, both, strict=True))
        return [
            Candidate(
                str(index + 1),
                proxy=results.get(index, {}),
                gold=results.get(index, {}),
                folder=folders[index].relative_to(run.workspace.root).as_posix(),
                files=attempt.files,
                text="\n\n".join(file.text for file in delivered.get(index, ())),
                failure=attempt.failure,
            )
            for index, attempt in enumerate(attempts)
        ]

    def _require_coverage(self, tasks: Sequence[TaskCandidates]) -> None:
        made = [(task, one) for task in tasks for one in task.candidates if not one.failure]
        cards = {
            "gold rubrics": [scorecard(task.gold, one.gold, gates=False) for task, one in made],
            "rubrics that rank": [scorecard(task.rubric, one.proxy, gates=False) for task, one in made if task.rubric],
        }
        least = self.attempts.cast.arcane.min_coverage
        for rubrics, own in cards.items():
            if own and (covered := fmean(card.coverage for card in own)) < least - 1e-9:
                cause = next(line.reason for card in own for line in card.criteria if line.share is None)
                raise CheckFailed(
                    f"only {int(100 * covered)}% of the weight of the {rubrics} was scored, and min_coverage is "
                    f"{least:.0%}. The first cause: {cause}\nThe next run judges only what failed."
                )


def write_candidates(
    folder: Path,
    tasks: Sequence[TaskCandidates],
    count: int,
    *,
    gates: bool,
    min_coverage: float = 0.0,
    judge: str | None = None,
    judge_id: str | None = None,
    served_by: str = "",
    facts: Mapping[str, int | float | str] | None = None,
    warnings: Sequence[str] = (),
) -> Outcome:
    """Write the tables of rubrics, candidates and criteria, and the item scores.

    Each task was to have `count` candidates. `judge` is the one that graded by the gold rubrics.
    """
    candidates = [_candidate_row(task, one, gates) for task in tasks for one in task.candidates]
    tables: dict[str, Sequence[Any]] = {
        "task_rubrics": [_task_row(task, gates) for task in tasks],
        "candidates": candidates,
        "criterion_points": [row for task in tasks for one in task.candidates for row in _criterion_rows(task, one)],
    }
    for table, rows in tables.items():
        (folder / f"{table}.jsonl").unlink(missing_ok=True)
        append_rows(folder / f"{table}.jsonl", rows)
    scores = [
        replace(row, judge=judge, judge_id=judge_id, served_by=served_by or None)
        for task in tasks
        for row in measure_task(task, count, gates=gates, min_coverage=min_coverage)
    ]
    # A task may have a score, and still lack verdicts that the next run can get.
    unscored = {row.item for row in scores if row.status == "model_failed"}
    unscored |= {task.task for task in tasks if _lacks_results(task)}
    final = {row.item for row in scores if row.status == "unscored"} - unscored
    outcome = write_scores(folder, scores, facts, [*_warnings(tasks, candidates), *warnings], final=final)
    return replace(outcome, facts=outcome.facts | {"candidates": len(candidates), "unscored": len(unscored)})


def _task_row(task: TaskCandidates, gates: bool) -> TaskRubricRow:
    row = TaskRubricRow(
        task.task,
        task.occupation,
        task.prompt,
        [{"speaker": speaker, "text": text} for speaker, text in task.consultation],
        task.rubric.model_dump(mode="json", exclude_defaults=True) if task.rubric else None,
        task.gold.model_dump(mode="json", exclude_defaults=True),
        gates,
        task.guided,
        task.failure,
        task.call_failed,
        task.questions,
    )
    if task.rubric is None or not task.guided:
        return row
    criteria = list(task.rubric.every_criterion())
    words = sum(len(tokenize(wording(one))) for one in criteria)
    judged = sum(bool(one.judge) for one in criteria)
    return replace(row, criteria=len(criteria), judged_criteria=judged, words=words, cost=task.cost)


def _candidate_row(task: TaskCandidates, candidate: Candidate, gates: bool) -> CandidateRow:
    proxy = scorecard(task.rubric, candidate.proxy, gates=gates) if task.rubric else None
    gold = scorecard(task.gold, candidate.gold, gates=gates)
    return CandidateRow(
        task.task,
        candidate.name,
        proxy.score if proxy else None,
        proxy.coverage if proxy else None,
        gold.score,
        gold.coverage,
        candidate.folder,
        list(candidate.files),
        candidate.text[:LONGEST_TEXT] + " […]" * (len(candidate.text) > LONGEST_TEXT),
        candidate.failure,
    )


def _criterion_rows(task: TaskCandidates, candidate: Candidate) -> Iterator[CriterionRow]:
    for role, rubric, results in _gradings(task, candidate):
        for line in scorecard(rubric, results, gates=False).criteria:
            found = line.share, line.status, line.reason, line.cut
            yield CriterionRow(task.task, candidate.name, role, line.name, line.kind, line.weight, *found)


def _gradings(task: TaskCandidates, candidate: Candidate) -> Iterator[tuple[Literal["proxy", "gold"], Rubric, Results]]:
    if task.rubric:
        yield "proxy", task.rubric, candidate.proxy
    yield "gold", task.gold, candidate.gold


def _lacks_results(task: TaskCandidates) -> bool:
    gradings = (grading for candidate in task.candidates for grading in _gradings(task, candidate))
    return any(missing(rubric, results) for _, rubric, results in gradings)


def _warnings(tasks: Sequence[TaskCandidates], candidates: Sequence[CandidateRow]) -> Iterator[str]:
    if unparsed := sum(task.unparsed for task in tasks):
        yield f"The manager's rubric does not parse on {unparsed} of {len(tasks)} tasks, which count 0."
    coverages = {
        "gold rubrics": [row.gold_coverage for row in candidates if not row.failure],
        "rubrics that rank": [row.coverage for row in candidates if not row.failure and row.coverage is not None],
    }
    for rubrics, shares in coverages.items():
        if shares and (covered := fmean(shares)) < 1 - 1e-9:
            yield f"Only {int(100 * covered)}% of the weight of the {rubrics} was scored."
