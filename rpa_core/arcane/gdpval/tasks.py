"""GDPVal's tasks joined with their gold rubrics, and a study's choice among them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rpa_core.config.arcane import TaskSettings
from rpa_core.config.rubrics import Rubric
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt, Split, Turn
from rpa_core.types.rows import read_rows


@dataclass(frozen=True)
class GoldTask:
    """A GDPVal task with its gold rubric."""

    id: str
    occupation: str
    prompt: str
    reference_files: tuple[str, ...]
    gold: Rubric
    split: Split
    """The published one."""

    def as_prompt(self) -> Prompt:
        """The task as a `Prompt` for the training loops. It holds nothing of the gold rubric."""
        return Prompt(self.id, "", "", "", (Turn("user", self.prompt),))


def write_tasks(path: Path, tasks: Iterable[GoldTask]) -> None:
    rows = (vars(task) | {"gold": task.gold.model_dump(mode="json", exclude_defaults=True)} for task in tasks)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def read_tasks(path: Path) -> list[GoldTask]:
    return [
        replace(GoldTask(**row), reference_files=tuple(row["reference_files"]), gold=Rubric.model_validate(row["gold"]))
        for row in read_rows(path)
    ]


def choose_tasks(tasks: Sequence[GoldTask], settings: TaskSettings, *, trains: bool) -> dict[Split, list[GoldTask]]:
    """Choose each split's tasks, by the stated order and nothing else, so that no score can have a part in it."""

    def place(task: GoldTask) -> tuple[int, str]:
        return len(task.prompt) if settings.order == "shortest" else stable_seed(settings.seed, task.id), task.id

    usable = sorted((task for task in tasks if settings.reference_files or not task.reference_files), key=place)
    heldout = _first([task for task in usable if task.split == "heldout"], settings.heldout, "held-out tasks")
    if not trains:
        return {"train": [], "validation": [], "heldout": heldout}
    rest = [task for task in usable if task.split == "train"]
    validation = _first(rest, settings.validation, "training tasks to validate on")
    train = _first(
        rest[len(validation) :], settings.train, "training tasks" + " beside validation's" * bool(validation)
    )
    return {"train": train, "validation": validation, "heldout": heldout}


def _first(tasks: list[GoldTask], count: int | None, what: str) -> list[GoldTask]:
    if len(tasks) < (needed := 1 if count is None else count):
        raise UserError(f"too few {what}: {len(tasks)} can be used here, and the study needs {needed}")
    return tasks[:count]
