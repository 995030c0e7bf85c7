"""Steering a worker by a rubric's score, with no training: best of N, revision, beam search and tree search."""

import math
import random
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from rpa_core.arcane.worker import Assignment, Work, Worker, emptied
from rpa_core.config.agents import SteeringSettings
from rpa_core.rubrics.scoring import ranked
from rpa_core.types.hashing import stable_seed

Score = Callable[[Sequence[Work]], Sequence[float | None]]
"""The rubric's score for each work's files as they stand. None is unscored."""


def best(scores: Sequence[float | None]) -> int | None:
    """The index of the first highest score, or None if there is no score."""
    return next((index for index in ranked(scores) if scores[index] is not None), None)


def resampling_weights(scores: Sequence[float | None], temperature: float) -> list[float]:
    """The softmax of score / τ. A candidate with no score gets 0."""
    top = max((score for score in scores if score is not None), default=0.0)
    weights = [0.0 if score is None else math.exp((score - top) / temperature) for score in scores]
    return [weight / (sum(weights) or 1.0) for weight in weights]


def resample(scores: Sequence[float | None], temperature: float, seed: int) -> int | None:
    weights = resampling_weights(scores, temperature)
    return random.Random(seed).choices(range(len(weights)), weights)[0] if any(weights) else None


@dataclass(frozen=True)
class Steered:
    """The result of a search on one task: its candidates, their scores, and the one chosen."""

    works: tuple[Work, ...]
    """The finished candidates, in folders inside the assignment's."""
    scores: tuple[float | None, ...]
    chosen: int | None
    """None when no candidate has a score."""


@dataclass(frozen=True)
class _Node:
    work: Work
    score: float | None = None


def candidates(assignment: Assignment, count: int) -> list[Assignment]:
    """`count` seeded copies of an assignment. The first four of eight are those of four."""
    return [_numbered(assignment, number) for number in range(1, count + 1)]


def steer(assignments: Sequence[Assignment], worker: Worker, score: Score, settings: SteeringSettings) -> list[Steered]:
    for assignment in assignments:
        emptied(assignment.folder)
    search = _Search(assignments, worker, score, settings)
    ends = {"beam": search.beam, "tree": search.tree}.get(settings.method, search.independent)()
    steered = []
    for assignment, nodes in zip(assignments, ends, strict=True):
        for folder in set(assignment.folder.iterdir()) - {node.work.assignment.folder for node in nodes}:
            shutil.rmtree(folder)
        scores, seed = tuple(node.score for node in nodes), stable_seed(assignment.seed, "resampling")
        chosen = resample(scores, settings.temperature, seed) if settings.method == "resampling" else best(scores)
        steered.append(Steered(tuple(node.work for node in nodes), scores, chosen))
    return steered


class _Search:
    """Runs one search method on all the tasks at once. Every list of lists here is [task][node]."""

    def __init__(
        self, assignments: Sequence[Assignment], worker: Worker, score: Score, settings: SteeringSettings
    ) -> None:
        self._assignments, self._worker, self._score, self._settings = assignments, worker, score, settings
        self._made = [0] * len(assignments)

    def independent(self) -> list[list[_Node]]:
        return self._grow(self._roots(), self._settings.candidates, self._worker.finish)

    def beam(self) -> list[list[_Node]]:
        """Beam search: after each turn the best `width` go on, each in `branches` ways. Finished work competes too."""
        beams = self._roots()
        while any(going := [_going(beam) for beam in beams]):
            children = self._grow(going, self._settings.branches, self._worker.advance)
            beams = [_top(_ended(beam) + new, self._settings.width) for beam, new in zip(beams, children, strict=True)]
        return beams

    def tree(self) -> list[list[_Node]]:
        """Best-first search: the best unfinished work branches next. If it leads at the end, it is finished."""
        trees = self._roots()
        for _ in range(self._settings.expansions):
            chosen = [_top(_going(tree), 1) for tree in trees]
            children = self._grow(chosen, self._settings.branches, self._worker.advance)
            # The newest come first and so win a tie, or a turn that only reads would never be followed up.
            trees = [
                new + [node for node in tree if node not in parents]
                for tree, parents, new in zip(trees, chosen, children, strict=True)
            ]
        leaders = [_going(_top(_ended(tree) + _going(tree), 1)) for tree in trees]
        return [
            _ended(tree) + new for tree, new in zip(trees, self._grow(leaders, 1, self._worker.finish), strict=True)
        ]

    def _roots(self) -> list[list[_Node]]:
        return [[_Node(Work(assignment))] for assignment in self._assignments]

    def _grow(
        self, parents: list[list[_Node]], branches: int, go_on: Callable[[Sequence[Work]], list[Work]]
    ) -> list[list[_Node]]:
        copies = []
        for task, nodes in enumerate(parents):
            for node in (node for node in nodes for _ in range(branches)):
                self._made[task] += 1
                own = _numbered(self._assignments[task], self._made[task])
                copies.append(node.work.branched(own.folder, own.seed))
        works = go_on(copies)
        sound = [work for work in works if work.ending != "failed"]
        scores = iter(self._score(sound) if sound else ())
        children = (_Node(work, None if work.ending == "failed" else next(scores)) for work in works)
        return [list(islice(children, len(nodes) * branches)) for nodes in parents]


def _numbered(assignment: Assignment, number: int) -> Assignment:
    return replace(assignment, folder=assignment.folder / str(number), seed=stable_seed(assignment.seed, number))


def _going(nodes: list[_Node]) -> list[_Node]:
    return [node for node in nodes if not node.work.ending]


def _ended(nodes: list[_Node]) -> list[_Node]:
    return [node for node in nodes if node.work.ending]


def _top(nodes: list[_Node], count: int) -> list[_Node]:
    return [nodes[index] for index in ranked([node.score for node in nodes])[:count]]
