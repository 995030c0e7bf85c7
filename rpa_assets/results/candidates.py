"""A study's graded candidates, read back from the views."""

from collections.abc import Sequence

from rpa_assets.results.store import Query, Row, grouped
from rpa_core.arcane.candidates import Candidate, TaskCandidates
from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.scoring import Result, Results


def stored_tasks(run: Query, study: str) -> list[Row]:
    """The rows of `task_rubrics`, model after model in the study's order."""
    return run(
        "SELECT r.* FROM task_rubrics AS r JOIN study_stages AS s USING (study, model, fingerprint) "
        "WHERE study = ? AND r.seed IS NOT DISTINCT FROM s.seed ORDER BY s.position, r.position",
        [study],
    )


def read_candidates(run: Query, tasks: Sequence[Row]) -> list[TaskCandidates]:
    """The graded candidates of each of these rows of `task_rubrics`."""
    wanted = "JOIN stages USING (fingerprint, build) WHERE fingerprint IN ? AND item IN ? ORDER BY position"
    keys = [sorted({task[column] for task in tasks}) for column in ("fingerprint", "item")]
    candidates, points = (
        grouped(run(f"SELECT r.* FROM {table} AS r {wanted}", keys) if tasks else [], "fingerprint", "item")
        for table in ("stored_candidates", "stored_criterion_points")
    )
    places = ((task, (task["fingerprint"], task["item"])) for task in tasks)
    return [_task(task, candidates.get(key, []), points.get(key, [])) for task, key in places]


def _task(task: Row, candidates: Sequence[Row], points: Sequence[Row]) -> TaskCandidates:
    rubric = Rubric.model_validate_json(task["rubric"]) if task["rubric"] else None
    gold = Rubric.model_validate_json(task["gold_rubric"])
    rows = grouped(points, "candidate", "rubric")
    return TaskCandidates(
        task["item"],
        task["occupation"],
        task["prompt"],
        rubric,
        gold,
        [
            Candidate(
                one["candidate"],
                _results(rubric, rows[one["candidate"], "proxy"]) if rubric else {},
                _results(gold, rows[one["candidate"], "gold"]),
                one["folder"],
                one["files"],
                one["text"],
                one["failure"],
            )
            for one in candidates
        ],
        [(turn["speaker"], turn["text"]) for turn in task["consultation"]],
        task["questions"],
        task["cost"],
        task["guided"],
        task["failure"],
        task["call_failed"],
    )


def _results(rubric: Rubric, rows: Sequence[Row]) -> Results:
    identities = {criterion.name: criterion.identity() for criterion in rubric.every_criterion()}
    return {
        identities[row["criterion"]]: Result(row["share"], row["status"], row["reason"], row["cut"]) for row in rows
    }
