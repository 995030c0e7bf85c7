"""The tasks that a study trains, validates and evaluates on, with their reference files."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_assets.sources.data import data_folder
from rpa_assets.sources.source import placed
from rpa_assets.stages.arcane.data import GDPVAL, TASKS
from rpa_assets.stages.stage import CheckFailed, Outcome, Part, Resolution, Stage
from rpa_core.config.arcane import TaskSettings
from rpa_core.datasets.gold_tasks import GoldTask, choose_tasks, read_tasks, write_tasks
from rpa_core.errors import UserError
from rpa_core.progress import Progress
from rpa_core.rollouts import Split
from rpa_core.rubrics.shortening import shortened


@dataclass(frozen=True, eq=False)
class TaskSplitStage(Stage):
    study_file: Path
    chosen: TaskSettings
    trains: bool

    kind = "tasks"
    version = 1
    tools = ("python",)
    check = ("no_leaks", "No task's text is in two splits.")

    def settings(self) -> dict[str, Any]:
        return {**self.chosen.model_dump(), "trains": self.trains}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": GDPVAL}

    def training(self) -> Part:
        """Without the held-out tasks, so that more of those retrain nothing."""
        return Part(self, self.chosen.model_dump(exclude={"heldout"}), {"data": GDPVAL})

    def heldout(self) -> Part:
        return Part(self, self.chosen.model_dump(exclude={"train", "validation"}), {"data": GDPVAL})

    def read(self, run: Resolution, split: Split) -> list[GoldTask]:
        """Their reference files are given by absolute path."""
        folder = run.path(self).absolute()
        return [
            replace(task, reference_files=tuple(str(folder / name) for name in task.reference_files))
            for task in read_tasks(folder / f"{split}.jsonl")
        ]

    def divide(self, tasks: Sequence[GoldTask]) -> dict[Split, list[GoldTask]]:
        with placed(self.study_file, "arcane", "tasks"):
            splits = choose_tasks(tasks, self.chosen, trains=self.trains)
        seen: dict[str, tuple[Split, str]] = {}
        for split, own in splits.items():
            for task in own:
                other, twin = seen.setdefault(" ".join(task.prompt.lower().split()), (split, task.id))
                if other != split:
                    raise CheckFailed(f"the splits leak: {twin} in {other} has the text of {task.id} in {split}")
        return splits

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        available = GDPVAL.read(run)
        splits, chosen = self.divide(available), self.chosen
        facts: dict[str, int | float | str] = {split: len(tasks) for split, tasks in splits.items()}
        stored = {split: [self._stored(task, run, folder) for task in tasks] for split, tasks in splits.items()}
        for split, tasks in stored.items():
            write_tasks(folder / f"{split}.jsonl", tasks)
        files = list(folder.glob("reference_files/*/*"))
        facts |= {"reference_files": len(files), "unreadable_files": _unreadable(files)}
        warnings = []
        if facts["unreadable_files"]:
            warnings.append(f"No worker can read {facts['unreadable_files']} of the {len(files)} reference files.")
        if len(splits["heldout"]) < (total := sum(task.split == "heldout" for task in available)):
            order = "those of the shortest prompts" if chosen.order == "shortest" else "drawn at random"
            warnings.append(f"It evaluates on {len(splits['heldout'])} of the {total} held-out tasks here, {order}.")
        whole, kept = (_criteria(tasks["heldout"]) for tasks in (splits, stored))
        if kept < whole:
            warnings.append(
                f"The gold rubrics are shortened, the held-out ones to {kept} of their {whole} criteria. "
                "Scores by them cannot be compared with the paper's."
            )
        return Outcome(facts, warnings)

    def _stored(self, task: GoldTask, run: Resolution, folder: Path) -> GoldTask:
        """With its gold rubric as the study applies it, and its files in the stage, so that the workspace can move."""
        from rpa_core.datasets.gdpval import Task
        from rpa_core.datasets.task_sources import reference_files

        published = Task(task.id, "", task.occupation, task.prompt, task.reference_files, None)
        found, absent = reference_files(published, run.sources[TASKS].path, download=data_folder() is None)
        if absent:
            raise UserError(f"the task {task.id} lacks its reference file {absent[0]}")
        names = {f"reference_files/{task.id}/{name}": path for name, path in found.items()}
        for name, path in names.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        gold = shortened(task.gold, self.chosen.judged_per_stage, code_rules=self.chosen.code_rules)
        return replace(task, reference_files=tuple(names), gold=gold)


def _criteria(tasks: Sequence[GoldTask]) -> int:
    return sum(1 for task in tasks for _ in task.gold.every_criterion())


def _unreadable(files: Sequence[Path]) -> int:
    from rpa_core.rubrics.deliverables import read_file

    return sum(read_file(file).state != "read" for file in files)
