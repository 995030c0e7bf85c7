"""`rpa grade`: scoring a folder of deliverables by a rubric."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from rpa_core.arcane.gdpval.readers import find_rubric
from rpa_core.judges.judge import MeteredJudge
from rpa_core.rubrics.deliverables import Deliverable, read_deliverables
from rpa_core.rubrics.files import save_rubric
from rpa_core.rubrics.scoring import CriterionScore, Scorecard, missing, scorecard
from rpa_core.rubrics.verify_files import Submitted, verify_work
from rpa_core.types.errors import UserError, commonest_causes
from rpa_lab.cli._options import JsonOption, open_file_judge
from rpa_lab.cli._terminal import console, print_json, print_table, printable, progress_bar, table

app = typer.Typer()
_RUBRICS = "A rubric's YAML file, ARCANE's gold rubrics (.jsonl, or their folder), or GDPVal's .parquet file."
_JUDGE = "STUDY:NAME, a judge's YAML file, MODEL@URL, or a local model. Without one, judged criteria are unscored."


@app.command()
def grade(
    rubrics: Annotated[Path, typer.Argument(metavar="RUBRICS", help=_RUBRICS)],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The deliverables.")],
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="The task's id, or its first 8 characters or more.")
    ] = None,
    judge: Annotated[str | None, typer.Option("--judge", metavar="JUDGE", help=_JUDGE)] = None,
    ignore_gates: Annotated[bool, typer.Option("--ignore-gates", help="Count every stage, as training does.")] = False,
    min_coverage: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Fail if less of the weight is scored.")
    ] = 0.0,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the rubric as YAML, to edit.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a folder of deliverables, criterion by criterion."""
    grade_folder(rubrics, task, folder, judge, save, gates=not ignore_gates, min_coverage=min_coverage, as_json=as_json)


def grade_folder(
    rubrics: Path,
    task: str | None,
    folder: Path,
    given_judge: str | None,
    save: Path | None,
    *,
    gates: bool,
    min_coverage: float,
    as_json: bool,
) -> None:
    rubric, deliverables = find_rubric(rubrics, task), read_deliverables(folder)
    if save:
        save_rubric(rubric, save)
    judge = None if given_judge is None else open_file_judge(given_judge)
    with progress_bar("Judging") as progress:
        (results,) = verify_work([Submitted(rubric, deliverables)], judge, progress, embed_by_default)
    card = scorecard(rubric, results, gates=gates)
    warnings = [given.problem for given in deliverables if given.state not in ("read", "image")]
    warnings += [] if deliverables else [f"{folder} holds no file"]
    warnings += [f"Not read: {cut}" for cut in dict.fromkeys(line.cut for line in card.criteria if line.cut)]
    if as_json:
        files = [{"name": given.name, "state": given.state, "note": given.note} for given in deliverables]
        print_json(asdict(card) | {"deliverables": files, "warnings": warnings})
    else:
        _print(card, deliverables, warnings, judge, gates=gates)
    if failed := Counter(results[criterion.identity()].reason for criterion in missing(rubric, results)):
        causes = commonest_causes(failed)
        again = " The same command asks the judge for those alone." if judge and judge.usage.failures else ""
        raise UserError(f"{failed.total()} of {len(card.criteria)} criteria could not be verified: {causes}.{again}")
    if card.coverage < min_coverage - 1e-9:
        raise UserError(f"the coverage is {card.coverage:.3f}, under --min-coverage {min_coverage:g}")


def embed_by_default(texts: list[str]) -> np.ndarray:
    """Embed texts with the default embedder, which is looked for only when a classifier first needs it."""
    from rpa_core.models.embedder import embed

    return embed(_embedder(), texts)


@cache
def _embedder() -> Path | None:
    from rpa_assets.engine.sources.models import ModelSource
    from rpa_assets.storage.workspace import Workspace
    from rpa_core.config.rewards import DEFAULT_EMBEDDER

    source = ModelSource(DEFAULT_EMBEDDER, Path.cwd(), chat=False)
    return source.resolve(Workspace.from_environment(), download=True).path


def _print(
    card: Scorecard,
    deliverables: Sequence[Deliverable],
    warnings: list[str],
    judge: MeteredJudge | None,
    *,
    gates: bool,
) -> None:
    output = console()
    print_table(output, table(["Criterion", "Points", "Weight", "Status", "Reason"], map(_cells, card.criteria)))
    output.print()
    for given in deliverables:
        if given.state in ("read", "image"):
            output.print(printable(f"Read {given.name}" + (f" ({given.note})" if given.note else "")))
    for warning in warnings:
        output.print(printable(f"Warning: {warning}"), style="yellow")
    for gate in card.failed_gates:
        output.print(printable(f"Failed the gate '{gate}'" + ("." if gates else ", which is ignored.")), style="red")
    if judge:
        output.print(f"The judge, not calibrated on deliverables: {judge.usage.summary()}")
    scored = sum(line.share is not None for line in card.criteria)
    score = "No score" if card.score is None else f"Score {card.score:.3f}"
    coverage = f"coverage {card.coverage:.1%} of the weight ({scored} of {len(card.criteria)} criteria)"
    output.print(f"{score}, {coverage}", style="bold")


def _cells(line: CriterionScore) -> list[str]:
    points = "" if line.points is None else f"{round(line.points, 3):g}"
    return [line.name, points, f"{line.weight:g}", line.status, " ".join(line.reason.split())]
