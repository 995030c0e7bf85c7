"""How often the leaderboard's interval holds the truth, and two samples of one model are called different.

Simulated scores take the path of real ones: a stage's rows, Parquet, the `leaderboard` view, the paired comparison.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from rpa_assets.results.comparisons import compare_families
from rpa_assets.results.store import StudyStage, grouped, publish, querying, record_study
from rpa_assets.storage.stage_folders import Manifest, StageFolder
from rpa_assets.storage.workspace import Workspace

ROWS_A_WORKSPACE = 200_000
MODELS = ("first", "second")


@dataclass(frozen=True)
class Case:
    characters: int
    skewed: bool = False
    """Items a character: log-normal with a median of 3, or else 1 to 7."""
    passing: float | None = None
    """The share of passes. With None, scores are normal about 0, with half of the variance between characters."""
    seeds: int = 1
    """Several vary as much as characters do."""
    metrics: int = 1
    """Compared together in each trial."""
    shift: float = 0.0
    """The true difference between the models."""
    dialogues: int = 0
    """Held out of each character, under `split_by: dialogue`. The truth is then these characters' own mean."""


@dataclass(frozen=True)
class Rates:
    covered: float
    different: float
    detectable: float
    """The mean of what the comparisons said that they could detect."""


CASES = (
    *(Case(characters, skewed) for skewed in (False, True) for characters in (5, 30, 200)),
    *(Case(characters, passing=0.5) for characters in (5, 30, 200)),
    Case(30, passing=0.1),
    Case(15, passing=0.03),
    Case(8, seeds=3),
    Case(30, seeds=3),
    Case(30, seeds=2),
    Case(10, metrics=8),
    *(Case(characters, dialogues=dialogues) for characters in (1, 3) for dialogues in (4, 20)),
    *(Case(characters, dialogues=20, passing=0.5) for characters in (1, 3)),
)


def simulate(case: Case, trials: int) -> Rates:
    noise = np.random.default_rng(0)
    batch = max(1, ROWS_A_WORKSPACE // (4 * case.characters * max(case.dialogues, 1) * case.seeds * case.metrics))
    covered, different, detectable = [], [], []
    for start in range(0, trials, batch):
        with TemporaryDirectory() as folder:
            workspace = Workspace(Path(folder))
            _publish_trials(workspace, case, min(batch, trials - start), noise)
            with querying(workspace) as run:
                pairs = [(own[0], own[1]) for own in grouped(run("FROM leaderboard"), "metric").values()]
                families = [pairs[first : first + case.metrics] for first in range(0, len(pairs), case.metrics)]
                compared = compare_families(run, families)
        covered += [row["low"] <= (case.passing or 0) <= row["high"] for _, row in pairs]
        different += [any(one.outcome != "cannot tell" for one in family) for family in compared]
        detectable += [one.detectable for family in compared for one in family if one.detectable]
    return Rates(fmean(covered), fmean(different), fmean(detectable))


def _publish_trials(workspace: Workspace, case: Case, trials: int, noise: np.random.Generator) -> None:
    """Each trial's scores are a metric of their own."""
    lines: dict[tuple[str, int], list[str]] = {(model, seed): [] for model in MODELS for seed in range(case.seeds)}
    for metric in range(trials * case.metrics):
        count = case.characters * max(case.dialogues, 1)
        sizes = np.ceil(noise.lognormal(1, 1, count)).astype(int) if case.skewed else noise.integers(1, 8, count)
        clusters = np.repeat(np.arange(count), sizes)
        # Each model has its own luck with each cluster, so the differences are clustered too.
        for model in MODELS:
            if case.passing is None:
                scores = noise.normal(size=count)[clusters] + noise.normal(size=len(clusters))
                if case.dialogues:
                    scores += clusters // case.dialogues - (case.characters - 1) / 2
            else:
                chances = noise.beta(10 * case.passing, 10 - 10 * case.passing, count)
                scores = (noise.random(len(clusters)) < chances[clusters]).astype(float)
            for seed in range(case.seeds):
                offset = (case.seeds > 1) * noise.normal() + (model == MODELS[0]) * case.shift
                lines[model, seed] += (
                    f'{{"metric":"{metric}","item":"{item}",{_unit(case, cluster)},"language":"en",'
                    f'"score":{score:.5f},"status":"scored"}}\n'
                    for item, (cluster, score) in enumerate(zip(clusters.tolist(), scores + offset, strict=True))
                )
    stages = []
    for (model, seed), rows in lines.items():
        stage = StageFolder(workspace.create(), "eval", f"{model}{seed}")
        stage.partial.mkdir(parents=True)
        (stage.partial / "item_scores.jsonl").write_text("".join(rows), encoding="utf-8")
        stage.commit(Manifest(stage.kind, stage.fingerprint))
        publish(workspace, stage)
        stages.append(StudyStage(stage.fingerprint, stage.kind, stage.fingerprint, model, seed, None, "simulated"))
    record_study(workspace, "simulated", stages)


def _unit(case: Case, cluster: int) -> str:
    if not case.dialogues:
        return f'"character":"{cluster}"'
    return f'"character":"{cluster // case.dialogues}","dialogue":"{cluster}","split_by":"dialogue"'


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    for case in CASES:
        rates = simulate(case, trials)
        print(f"{case}: covered {rates.covered:.2%}, called different {rates.different:.2%}", flush=True)
