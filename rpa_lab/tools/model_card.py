"""The README of an exported model. Its figures are the report's, and only if they are of these very weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from rpa_assets.engine.stage import verbatim
from rpa_assets.reports import leaderboard_markdown
from rpa_assets.reports.boards import read_boards, read_contrasts
from rpa_assets.results.store import querying
from rpa_assets.storage.stage_folders import Manifest
from rpa_assets.storage.workspace import Workspace
from rpa_core.serving.commands import Base, Exported
from rpa_core.training.summary import unchanged_note
from rpa_lab.tools.find_model import Found
from rpa_lab.tools.templates import render

MODEL_WRITTEN = {"written", "teacher", "pairs"}
"""The kinds of stage whose data a model wrote."""


@dataclass(frozen=True)
class Results:
    """The scores that a model card shows."""

    model: str
    """Its name in the tables."""
    tables: str
    differences: list[str]
    has_unseen: bool
    model_written: bool


def measured_results(found: Found, workspace: Workspace) -> Results | None:
    """The model's scores for its card. None if it has none, or if its study has since moved on to other weights."""
    if not (found.study and found.origin):
        return None
    manifest, model = Manifest(**found.origin.manifest), found.origin.model
    with querying(workspace, [found.study]) as run:
        stages = run("FROM study_stages WHERE study = ?", [found.study])
        boards = read_boards(run, found.study)
        is_current = any((stage["model"], stage["build"]) == (model, manifest.build) for stage in stages)
        metrics = [
            metric for board in boards for line in board.lines if line.model == model for metric in line.estimates
        ]
        if not (is_current and metrics):
            return None
        contrasts = read_contrasts(run, boards)
    lines = [line for board in contrasts for (first, _), line in board.lines.items() if first == model]
    return Results(
        model,
        leaderboard_markdown(workspace, found.study),
        [comparison.sentence() for line in lines for comparison in line.values()],
        has_unseen=any(metric.startswith("unseen_") for metric in metrics),
        model_written=any(stage["kind"] in MODEL_WRITTEN for stage in stages),
    )


def write_model_card(
    folder: Path,
    name: str,
    found: Found,
    base: Base | None,
    exported: Exported,
    results: Results | None,
    commands: Mapping[str, Sequence[str]],
    gguf_notes: Sequence[str],
) -> None:
    card = render(
        "model_card.md.j2",
        name=name,
        base=base,
        pretrained=_pretrained(found),
        origin=found.origin,
        unchanged=unchanged_note("this", found.origin.manifest["facts"]) if found.origin else "",
        form=found.style.form,
        exported=exported,
        system_prompt=verbatim([exported.system_prompt]),
        results=results,
        differences=verbatim(["\n".join(results.differences)]) if results and results.differences else "",
        commands=commands,
        gguf_notes=verbatim(["\n".join(gguf_notes)]) if gguf_notes else "",
        version=version("rpa-lab"),
    )
    (folder / "README.md").write_text(card, encoding="utf-8")


def _pretrained(found: Found) -> Base | None:
    """The model on the hub that training began with."""
    if found.weights.source and found.weights.revision:
        return Base(found.weights.source, found.weights.revision)
    name, _, commit = (found.origin.manifest["inputs"].get("base", "") if found.origin else "").partition("@")
    return Base(name, commit) if commit else None
