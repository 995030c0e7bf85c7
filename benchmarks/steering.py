"""How often the chosen deliverable changes when the weight moves from correctness to conciseness. No model is called.

Correctness is the task's gold code rules that are valid Python, in their published proportions and with no gate.
Conciseness is ten checks of equal weight, the same for every task: at most 125 words, 250, and so on to 64,000.
Correctness has 80% of the weight before, and 20% after. A choice has changed only if it is no longer among the best.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from sliders import agree, engine_ranking, opened, random_weights

from rpa_assets.reports import write_report
from rpa_assets.results.store import StudyStage, publish, record_study
from rpa_assets.stages.arcane.grades import write_candidates
from rpa_assets.storage.stage_folders import Manifest, StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.candidates import Candidate, TaskCandidates
from rpa_core.arcane.gdpval.readers import GoldRubric, read_gold_rubrics
from rpa_core.benchmarks.gdpval import GDPVAL
from rpa_core.config.rubrics import Check, Criterion, Rubric
from rpa_core.rubrics.deliverables import read_deliverables
from rpa_core.rubrics.scoring import scorecard
from rpa_core.rubrics.verify_files import Submitted, verify_work
from rpa_core.types.words import tokenize

BEFORE, AFTER = 0.8, 0.2
LENGTHS = [Criterion(name=f"at most {125 * 2**n} words", check=Check(max_words=125 * 2**n)) for n in range(10)]
STUDY, MODEL, DRAWS = "steering", "delivered", 50


def weights_at(rubric: Rubric, correctness: float) -> dict[str, float]:
    """Of ten points."""
    rules = sum(one.weight for one in rubric.every_criterion() if one.code)
    return {
        one.name: 10 * (correctness * one.weight / rules if one.code else (1 - correctness) / len(LENGTHS))
        for one in rubric.every_criterion()
    }


def verified(folder: Path, gold: GoldRubric) -> TaskCandidates | None:
    """None for a task with no valid rule, or with one candidate."""
    rules = [one for one in gold.rubric.every_criterion() if one.code and one.name not in gold.invalid]
    delivered = {path.name: read_deliverables(path) for path in sorted(folder.iterdir())}
    if not rules or len(delivered) < 2:
        return None
    rubric = Rubric(criteria=(*rules, *LENGTHS))
    own = verify_work([Submitted(rubric, files) for files in delivered.values()], None)
    whole = verify_work([Submitted(gold.rubric, *given) for given in zip(delivered.values(), own, strict=True)], None)
    candidates = [
        Candidate(
            name, found, found | more, files=[one.name for one in files], text="\n".join(one.text for one in files)
        )
        for (name, files), found, more in zip(delivered.items(), own, whole, strict=True)
    ]
    return TaskCandidates(folder.name, "", "", rubric, gold.rubric, candidates)


def choice_changes(task: TaskCandidates) -> bool:
    assert task.rubric
    by_name, found = {one.name: one for one in task.candidates}, {one.name: one.proxy for one in task.candidates}
    before, after = (engine_ranking(task.rubric, weights_at(task.rubric, at), found, True) for at in (BEFORE, AFTER))
    changed = before[0][0] not in [name for name, place, _ in after if place == 1]
    rules = Rubric(criteria=tuple(one for one in task.rubric.every_criterion() if one.code))
    first, second = (
        f"{name} (correctness {scorecard(rules, found[name], gates=False).score:.2f}, "
        f"{len(tokenize(by_name[name].text))} words)"
        for name in (before[0][0], after[0][0])
    )
    print(f"{task.task[:8]}, {len(found)} candidates: {first}" + (f" gives way to {second}" if changed else " stays"))
    return changed


def report_of(workspace: Workspace, tasks: Sequence[TaskCandidates]) -> Path:
    """A stage for each task, since they differ in their number of candidates."""
    for task in tasks:
        stage = StageFolder(workspace.create(), "grades", task.task)
        stage.partial.mkdir(parents=True)
        write_candidates(stage.partial, [task], len(task.candidates), gates=True)
        stage.commit(Manifest("grades", task.task))
        publish(workspace, stage)
    stages = [StudyStage(task.task, "grades", task.task, MODEL, benchmark=GDPVAL) for task in tasks]
    record_study(workspace, STUDY, stages)
    return write_report(workspace, STUDY, "Deliverables of real models, ranked by code rules and by length.", []).path


def check_page(path: Path, tasks: Sequence[TaskCandidates]) -> list[bool]:
    """Under each task's two rubrics: the one above, and the gold one with its gates and its unscored criteria."""
    chance, agreed = random.Random(0), []
    with opened(path) as report:
        for task in tasks:
            assert task.rubric
            found = {one.name: one.gold for one in task.candidates}
            for index, rubric in enumerate((task.rubric, task.gold)):
                report.show(task.task, MODEL, index)
                shifts = [] if index else [weights_at(rubric, at) for at in (BEFORE, AFTER)]
                for weights in [*shifts, *(random_weights(rubric, chance) for _ in range(DRAWS))]:
                    agreed.append(agree(report.ranking(weights), engine_ranking(rubric, weights, found, True)))
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deliverables", type=Path, help="a folder of <task id>/<candidate>/<files>")
    parser.add_argument("rubrics", type=Path, help="ARCANE's gold rubrics")
    parser.add_argument("--workspace", type=Path, help="a new folder in which to keep the report")
    given = parser.parse_args()
    golds = read_gold_rubrics(given.rubrics).rubrics
    folders = sorted(given.deliverables.iterdir())
    tasks = [task for folder in folders if (task := verified(folder, golds[folder.name]))]
    changed = sum(map(choice_changes, tasks))
    print(f"The choice changes on {changed} of {len(tasks)} tasks ({changed / len(tasks):.0%}).", end=" ")
    print(f"Left out, with no valid rule or one candidate: {len(folders) - len(tasks)}.")
    with TemporaryDirectory() as scratch:
        agreed = check_page(report_of(Workspace(given.workspace or Path(scratch)), tasks), tasks)
    print(f"The page's ranking equals the engine's under {sum(agreed)} of {len(agreed)} sets of weights.")
    raise SystemExit(not all(agreed))


if __name__ == "__main__":
    main()
