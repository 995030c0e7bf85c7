"""GDPVal's tasks with their gold rubrics: finding them, ingesting them, and splitting them."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.data import data_folder, published_revision
from rpa_assets.engine.sources.source import Resolved, Source, content_identity, errors_located_at
from rpa_assets.engine.stage import CheckFailed, Label, Outcome, Part, Resolution, Stage
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.gdpval.tasks import GoldTask, choose_tasks, read_tasks, write_tasks
from rpa_core.config.arcane import TaskSettings
from rpa_core.rubrics.editing import shortened
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Split


@dataclass(frozen=True)
class GdpvalSource(Source):
    """GDPVal's table of tasks. Reference files are downloaded only when a study uses them."""

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.arcane.gdpval.downloads import locate_gdpval

        given = data_folder()
        table = locate_gdpval(given, workspace.downloads, download=download)
        references = None
        if given:
            root = given / "gdpval" / "reference_files"
            references = content_identity(workspace, (file for file in root.rglob("*") if file.is_file()), root)
        return Resolved(fingerprint([content_identity(workspace, [table], table.parent), references]), table)

    def describe(self, resolved: Resolved) -> dict[str, Any]:
        return {"name": self.name} | published_revision(resolved, "gdpval")


@dataclass(frozen=True)
class GoldRubricsSource(Source):
    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.arcane.gdpval.downloads import locate_gold_rubrics

        folder = locate_gold_rubrics(data_folder(), workspace.downloads, download=download)
        return Resolved(content_identity(workspace, folder.glob("*.jsonl"), folder), folder)

    def describe(self, resolved: Resolved) -> dict[str, Any]:
        return {"name": self.name} | published_revision(resolved, "arcane")


TASKS, GOLD = GdpvalSource("gdpval", None), GoldRubricsSource("gold_rubrics", None)


@dataclass(frozen=True, eq=False)
class GdpvalStage(Stage):
    """Ingests GDPVal's tasks, each with its gold rubric."""

    kind = "gdpval"
    version = 1
    tools = ("python",)

    def sources(self) -> Mapping[str, Source]:
        return {"tasks": TASKS, "gold": GOLD}

    def read(self, run: Resolution) -> list[GoldTask]:
        return read_tasks(run.path(self) / "tasks.jsonl")

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        tasks, outcome = self.join(run)
        write_tasks(folder / "tasks.jsonl", tasks)
        return outcome

    def join(self, run: Resolution) -> tuple[list[GoldTask], Outcome]:
        """Pair each task with its gold rubric. A task that lacks a reference file is left out: it cannot be done."""
        from rpa_core.arcane.gdpval.downloads import reference_files
        from rpa_core.arcane.gdpval.readers import read_gdpval, read_gold_rubrics

        table = run.sources[TASKS].path
        read, golds = read_gdpval(table), read_gold_rubrics(run.sources[GOLD].path)
        paired = [(read.tasks[task], gold) for task, gold in golds.rubrics.items() if task in read.tasks]
        whole = [pair for pair in paired if not (data_folder() and reference_files(pair[0].reference_files, table)[1])]
        tasks = [
            GoldTask(task.id, task.occupation, task.prompt, task.reference_files, gold.rubric, gold.split)
            for task, gold in whole
            if gold.split
        ]
        rejected = [f"{record.where}: {record.reason}" for record in (*read.rejected, *golds.rejected)]
        warnings = [*read.warnings, *golds.warnings]
        if rejected:
            warnings.append(f"{len(rejected)} records are rejected. The first: {rejected[0]}")
        facts: dict[str, int | float | str] = {
            "tasks": len(tasks),
            "gold_rubrics": len(golds.rubrics),
            "without_their_task": len(golds.rubrics) - len(paired),
            "without_their_files": len(paired) - len(whole),
            "rejected": len(rejected),
            "repaired_rules": sum(len(gold.repaired) for gold in golds.rubrics.values()),
            "invalid_rules": sum(len(gold.invalid) for gold in golds.rubrics.values()),
        }
        if len(tasks) < len(golds.rubrics):
            warnings.append(
                f"Only {len(tasks)} of {len(golds.rubrics)} gold rubrics can be used here: "
                f"{facts['without_their_task']} lack their task, and {facts['without_their_files']} its files."
            )
        return tasks, Outcome(facts, warnings)


GDPVAL = GdpvalStage(Label("data/gdpval", "GDPVal's tasks, each with its gold rubric."))


@dataclass(frozen=True, eq=False)
class TaskSplitStage(Stage):
    """Chooses each split's tasks, checks them for leakage, and copies in their reference files."""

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
        """The train and validation tasks alone, so that adding held-out tasks retrains nothing."""
        return Part(self, self.chosen.model_dump(exclude={"heldout"}), {"data": GDPVAL})

    def heldout(self) -> Part:
        return Part(self, self.chosen.model_dump(exclude={"train", "validation"}), {"data": GDPVAL})

    def read(self, run: Resolution, split: Split) -> list[GoldTask]:
        """A split's tasks, with absolute paths to their reference files."""
        folder = run.path(self).absolute()
        return [
            replace(task, reference_files=tuple(str(folder / name) for name in task.reference_files))
            for task in read_tasks(folder / f"{split}.jsonl")
        ]

    def divide(self, tasks: Sequence[GoldTask]) -> dict[Split, list[GoldTask]]:
        with errors_located_at(self.study_file, "arcane", "tasks"):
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
        """Copy the task's files into the stage, so that the workspace can move, and shorten its gold rubric as set."""
        from rpa_core.arcane.gdpval.downloads import reference_files

        found, absent = reference_files(task.reference_files, run.sources[TASKS].path, download=data_folder() is None)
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
