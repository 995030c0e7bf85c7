"""A study's report: one HTML file that needs nothing else."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from rpa_assets.reports.arcane import read_conditions, read_tasks
from rpa_assets.reports.boards import Board, read_boards, read_contrasts
from rpa_assets.reports.characters import read_against_base, read_character_rubrics, read_summaries
from rpa_assets.reports.charts import LARGEST_LEGEND, Subplot, picture, plotted_csv
from rpa_assets.reports.crpo_figures import crpo_figures
from rpa_assets.reports.curves import PHASES, read_curves, read_speeds
from rpa_assets.reports.figures import colours, history_figures, turn_figures
from rpa_assets.reports.markdown import boards_markdown
from rpa_assets.reports.moa_figures import moa_figures
from rpa_assets.reports.samples import read_replies, read_rollouts
from rpa_assets.reports.sweeps import sweep_figures
from rpa_assets.results.lineage import Builds, Explanation, explain_figures, with_builds
from rpa_assets.results.lineage_changes import fact_lines
from rpa_assets.results.store import Query, grouped, querying
from rpa_assets.storage.files import write_text
from rpa_assets.storage.workspace import Workspace

PAGE_INCHES, ROW_INCHES = 11.6, 2.8
PHONE_INCHES = (3.6, 2.7)
PANELS_A_ROW = 4


class Report(NamedTuple):
    path: Path
    leaderboard: str
    """As Markdown."""


def write_report(workspace: Workspace, study: str, description: str, notes: Sequence[str]) -> Report:
    """Write the study as the views show it now. `notes` are warnings for its reader."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    with querying(workspace.create(), [study]) as run:
        contents = read_contents(run, study)
    templates = Environment(
        loader=PackageLoader("rpa_assets.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.globals["pictures"] = partial(_pictures, workspace)
    templates.globals["phases"] = PHASES
    page = templates.get_template("report.html").render(
        study=study, description=description, notes=list(dict.fromkeys(notes)), version=version("rpa-lab"), **contents
    )
    path = workspace.reports / f"{study}.html"
    write_text(path, page)
    return Report(path, boards_markdown(contents["boards"]))


def read_contents(run: Query, study: str) -> dict[str, Any]:
    """What each section shows. One with nothing to show is left out of the page."""
    stages = run(
        "SELECT key, model, fingerprint, built, seconds, facts ->> 'device' AS device, facts ->> 'dtype' AS dtype "
        "FROM study_stages AS s LEFT JOIN stages USING (fingerprint) "
        "WHERE study = ? AND s.kind <> 'report' ORDER BY position",
        [study],
    )
    colour = colours(stage["model"] for stage in stages if stage["model"])
    boards, curves = read_boards(run, study), read_curves(run, study)
    policies = {one.model: one.steps for one in curves if one.kind == "policy"}
    return {
        "summaries": read_summaries(run, study),
        "against_base": read_against_base(run, boards),
        "character_rubrics": read_character_rubrics(run, study),
        "boards": boards,
        "sweeps": sweep_figures(run, study, boards),
        "contrasts": read_contrasts(run, boards),
        "conditions": read_conditions(run, study, boards, colour),
        "calibrations": run(
            "FROM calibrations WHERE study = ? AND judge IS NOT NULL ORDER BY judge, language, dimension", [study]
        ),
        "turns": turn_figures(run, study, colour),
        "history": history_figures(run, study),
        "curves": [one for one in curves if one.main],
        "speeds": read_speeds(curves),
        "figures": [*crpo_figures(run, study, policies, boards, colour), *moa_figures(policies, colour)],
        "samples": {
            "replies": read_replies(run, study),
            "rollouts": read_rollouts(run, study),
            "tasks": read_tasks(run, study),
        },
        "lineages": read_lineages(run, study, boards),
        "stages": stages,
    }


@dataclass(frozen=True)
class Lineage:
    explanation: Explanation
    topics: dict[str, list[tuple[str, str]]]


def read_lineages(run: Query, study: str, boards: Sequence[Board]) -> dict[str, list[Lineage]]:
    """The lineage of each row of each board, by its HTML anchor. Both count from 1, as a template's loops do."""
    figures = [
        row | {"anchor": f"lineage-{across}-{down}"}
        for across, board in enumerate(boards, 1)
        for down, line in enumerate(board.lines, 1)
        for row in line.estimates.values()
    ]
    builds = Builds(run)
    lines = grouped(with_builds(run, study, figures), "anchor")
    return {
        anchor: [Lineage(one, fact_lines(one.facts)) for one in explain_figures(builds, own)]
        for (anchor,), own in lines.items()
    }


def _pictures(workspace: Workspace, panels: Sequence[Subplot], legends: bool = True) -> list[dict[str, Any]]:
    """Draw each panel as a picture, so that they wrap on a phone. Without `legends`, they need less height."""
    across = 3 if len(panels) in (1, 2, 3, 5, 6) else PANELS_A_ROW
    height = ROW_INCHES if legends else ROW_INCHES - 0.3
    pictures = []
    for start in range(0, len(panels), across):
        row = [replace(panel, legend=legends) for panel in panels[start : start + across]]
        for panel in row:
            share = panel.width / max(across, sum(one.width for one in row))
            # A wide panel would shrink until its words could not be read.
            narrow = panel.width > 1 and picture(workspace, [panel], PHONE_INCHES, "svg")
            source = picture(workspace, [panel], (PAGE_INCHES * share, height), "svg")
            text = panel.title or f"{panel.up} against {panel.across}"
            keys = {one.label: one.colour for one in (*panel.series, *panel.lengths) if one.label}
            undrawn = list(keys.items()) if not legends or len(keys) > LARGEST_LEGEND else []
            shown = {"source": source, "narrow": narrow, "text": text, "percent": int(1000 * share) / 10}
            pictures.append(shown | {"csv": plotted_csv(panel), "legend": json.dumps(undrawn)})
    return pictures
