"""The worker does a task with tools, guided by a rubric, and leaves files. It is never trained."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from rpa_core.arcane.tools import DONE, Tools, split_call
from rpa_core.arcane.workdir import ToolError, Workdir
from rpa_core.config.agents import WorkerSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.rubrics import Criterion, Rubric
from rpa_core.inference.chat import ChatModel, ChatRequest, Completion
from rpa_core.rubrics.editing import wording
from rpa_core.rubrics.sandbox.bubblewrap import sandbox_problem
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.messages import Message
from rpa_core.types.progress import Progress
from rpa_core.types.words import without_middle

INSTRUCTIONS = "You do the user's task by writing files. Each reply is one call, on its first line. The calls:"


@dataclass(frozen=True)
class Assignment:
    """A task for the worker, with its reference files, guiding rubric, folder and seed."""

    item: str
    task: str
    references: tuple[Path, ...]
    rubric: Rubric | None
    folder: Path
    """The worker's own. Whatever is in it at the start is deleted."""
    seed: int


@dataclass(frozen=True)
class Step:
    call: str
    result: str
    failed: bool = False


@dataclass(frozen=True)
class Work:
    """The worker's trajectory on one assignment: its tool calls, its files, and how it ended."""

    assignment: Assignment
    steps: tuple[Step, ...] = ()
    names: tuple[str, ...] = ()
    """Its files, in the order written."""
    ending: Literal["done", "out of turns", "failed"] | None = None
    """`failed` is a server's fault. None while it goes on."""
    problem: str = ""
    turns: tuple[Message, ...] = field(default=(), repr=False, compare=False)
    """The steps as the model sees them."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(self.assignment.folder / name for name in self.names)

    def workdir(self) -> Workdir:
        return Workdir(self.assignment.folder, self.assignment.references, self.names)

    def branched(self, folder: Path, seed: int) -> "Work":
        """A copy that goes on in its own folder, with its own random numbers."""
        self.workdir().copy_to(emptied(folder))
        return replace(self, assignment=replace(self.assignment, folder=folder, seed=seed))


class Worker:
    def __init__(self, model: ChatModel, settings: WorkerSettings) -> None:
        if "python" in settings.tools and (problem := sandbox_problem()):
            raise UserError(f"{problem}\nWithout it, leave python out of the worker's `tools`.")
        self._model, self._settings, self._tools = model, settings, Tools(settings)

    def work(self, assignments: Sequence[Assignment], progress: Progress | None = None) -> list[Work]:
        for assignment in assignments:
            emptied(assignment.folder)
        return self.finish([Work(assignment) for assignment in assignments], progress)

    def finish(self, works: Sequence[Work], progress: Progress | None = None) -> list[Work]:
        while True:
            ended = sum(work.ending is not None for work in works)
            if progress:
                progress(ended, len(works))
            if ended == len(works):
                return list(works)
            works = self.advance(works)

    def advance(self, works: Sequence[Work]) -> list[Work]:
        """One more turn for each that has not ended, all in one batch."""
        chosen = self._settings
        decoding = DecodingSettings(
            temperature=chosen.temperature, top_p=chosen.top_p, max_new_tokens=chosen.max_new_tokens
        )
        replies = iter(self._model.complete([self._ask(work) for work in works if not work.ending], decoding))
        return [work if work.ending else self._after(work, next(replies)) for work in works]

    def _ask(self, work: Work) -> ChatRequest:
        workdir, taken = work.workdir(), len(work.steps)
        opening = (
            Message(role="system", content=f"{INSTRUCTIONS}\n{self._tools.usage(workdir)}"),
            Message(role="user", content=self._task(work)),
        )
        shape = self._tools.shape(workdir, last=taken == self._settings.turns - 1)
        return ChatRequest((*opening, *work.turns), stable_seed(work.assignment.seed, taken), shape)

    def _task(self, work: Work) -> str:
        """The user's message. The rubric comes after the task, so that different rubrics share a prefix."""
        assignment, chosen = work.assignment, self._settings
        parts = [without_middle(assignment.task, chosen.task_characters)]
        if assignment.references and {"read", "search", "python"}.intersection(chosen.tools):
            parts.append("Reference files:\n" + "\n".join(f"- {path.name}" for path in assignment.references))
        if assignment.rubric:
            criteria = (_guidance(c)[: chosen.criterion_characters] for c in assignment.rubric.every_criterion())
            parts.append("Your files will be scored by this rubric:\n" + "\n".join(criteria))
        # Without an example at the very end, a small model puts its first sentence in the file's name.
        example = f"Reply with a call, such as: write report.{chosen.file_types[0]}"
        return "\n\n".join([*parts, f"Turns left: {chosen.turns}. {example}"])

    def _after(self, work: Work, reply: Completion) -> Work:
        if reply.failure:
            return replace(work, ending="failed", problem=reply.failure)
        workdir, (tool, argument, content) = work.workdir(), split_call(reply.text)
        try:
            result, failed = self._call(workdir, tool, argument, content, reply.finished), False
        except ToolError as error:
            result, failed = str(error), True
        if failed or tool != "read":
            result = without_middle(result, self._settings.result_characters)
        steps = (*work.steps, Step(reply.text, result, failed))
        left = self._settings.turns - len(steps)
        turns = (*work.turns, reply.message(), Message(role="user", content=f"{result}\n\nTurns left: {left}."))
        work = replace(work, steps=steps, names=tuple(workdir.names), turns=turns)
        if tool == DONE and not failed:
            return replace(work, ending="done")
        return work if left else replace(work, ending="out of turns")

    def _call(self, workdir: Workdir, tool: str, argument: str, content: str, finished: bool) -> str:
        """Run a tool call. If the token limit cut it off, half a document is kept, and half a program is not."""
        if tool == DONE:
            if not workdir.names:
                raise ToolError("You have written no file yet.")
            return ""
        if not finished and tool not in ("write", "calculate"):
            raise ToolError("The token limit cut the call off. Make a shorter one.")
        return self._tools.call(workdir, tool, argument, content) + ("" if finished else " The token limit cut it off.")


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def _guidance(criterion: Criterion) -> str:
    """A criterion as a line of the worker's prompt: its words, and never its code."""
    parts = dict.fromkeys(filter(None, (criterion.name, wording(criterion), criterion.judge)))
    return " ".join(f"- ({criterion.weight:g} points) {' | '.join(parts)}".split())
