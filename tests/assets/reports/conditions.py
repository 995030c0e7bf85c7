"""ARCANE's conditions with made-up results, written as a study's stages write them."""

import random

from rpa_assets.results.store import StudyStage, publish, record_study
from rpa_assets.stages.arcane.grades import write_candidates
from rpa_assets.storage.stage_folders import Manifest, StageFolder
from rpa_core.arcane.candidates import Candidate, TaskCandidates
from rpa_core.rubrics.files import parse_rubric
from rpa_core.rubrics.scoring import Result

QUALITY = parse_rubric("criteria: [{name: quality, judge: 'Is it good work?'}]")
GOLD = parse_rubric("criteria: [{name: right, judge: 'Is it right?'}]")
STAGED = parse_rubric("""
max_points: 11
stages:
  - name: gate
    pass_points: 1
    on_failure: zero
    on_failure_score: 0.5
    criteria:
      - {name: workbook, weight: 2, check: {file_type: xlsx, sheet: Summary}}
      - {name: opens, judge: 'Does it open with the totals?'}
  - name: verification
    max_points: 4
    pass_points: 1.5
    criteria:
      - {name: totals, weight: 3, description: The totals match the ledger., code: "def evaluate(w, c): return 1"}
      - {name: sources, weight: 2, judge: 'Is each figure traced to its source?'}
      - {name: invented, weight: -2, judge: 'Does it invent a figure?'}
  - name: quality
    max_points: 5
    pass_points: 2
    on_failure: continue
    criteria:
      - {name: __proto__, weight: 1.5, check: {max_words: 400}}
      - {name: plain, weight: 2, judge: 'Is the language plain?'}
  - name: penalties
    criteria:
      - {name: jargon, weight: -1, check: {required: synergy}}
""")


def results(rubric, shares):
    return {
        criterion.identity(): Result(share, "unscored" if share is None else "scored", f"Why {criterion.name} is so.")
        for criterion, share in zip(rubric.every_criterion(), shares, strict=True)
    }


def task(name, proxy, gold, rubric=QUALITY, **more):
    """With rubrics of one criterion, whose shares are the scores."""
    candidates = [
        Candidate(str(number), results(rubric, [own]), results(GOLD, [true]))
        for number, (own, true) in enumerate(zip(proxy, gold, strict=True), 1)
    ]
    return TaskCandidates(name, "Auditor", "Audit the ledger.", rubric, GOLD, candidates, **more)


def staged_task(name, seed, count=8, **more):
    """Its last candidate repeats its first, so that every ranking has a tie."""
    chance = random.Random(seed)
    shares = [[chance.choice([0, 0.25, 0.5, 1, 1, None]) for _ in STAGED.every_criterion()] for _ in range(count - 1)]
    candidates = [
        Candidate(str(number), results(STAGED, own), results(GOLD, [chance.random()]), "", ["audit.xlsx"], "Total: 7")
        for number, own in enumerate([*shares, shares[0]], 1)
    ]
    return TaskCandidates(name, "Auditor", "Audit the ledger.", STAGED, GOLD, candidates, **more)


def graded(workspace, model, tasks, count, seed=0, gates=True, judge_id="one"):
    """The stage's place in a study, and its outcome."""
    stage = StageFolder(workspace.create(), "grades", f"{model}-{seed}")
    stage.partial.mkdir(parents=True)
    outcome = write_candidates(stage.partial, tasks, count, gates=gates, judge="small", judge_id=judge_id)
    stage.commit(Manifest("grades", stage.fingerprint))
    publish(workspace, stage)
    return StudyStage(f"grades/{model}/{seed}", "grades", stage.fingerprint, model, seed, None, "gdpval"), outcome


def study(workspace, count, **models):
    record_study(workspace, "s", [graded(workspace, model, tasks, count)[0] for model, tasks in models.items()])
