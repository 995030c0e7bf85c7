"""Ingestion: GDPVal's tasks, each with its gold rubric."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rpa_assets.sources.data import data_folder
from rpa_assets.sources.gdpval import GdpvalSource, GoldRubricsSource
from rpa_assets.sources.source import Source
from rpa_assets.stages.stage import Label, Outcome, Resolution, Stage
from rpa_core.datasets.gold_tasks import GoldTask, read_tasks, write_tasks
from rpa_core.progress import Progress

TASKS, GOLD = GdpvalSource("gdpval", None), GoldRubricsSource("gold_rubrics", None)


@dataclass(frozen=True, eq=False)
class GdpvalStage(Stage):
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
        """A task whose reference files are not all here is left out: work without them is not work on that task."""
        from rpa_core.datasets.gdpval import read_gdpval
        from rpa_core.datasets.gold_rubrics import read_gold_rubrics
        from rpa_core.datasets.task_sources import reference_files

        table = run.sources[TASKS].path
        read, golds = read_gdpval(table), read_gold_rubrics(run.sources[GOLD].path)
        paired = [(read.tasks[task], gold) for task, gold in golds.rubrics.items() if task in read.tasks]
        whole = [pair for pair in paired if not (data_folder() and reference_files(pair[0], table)[1])]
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
