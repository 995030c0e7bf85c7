"""`rpa status`: the state of a workspace's studies, and its disk."""

import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from glob import escape
from typing import Annotated

import typer

from rpa_assets.engine.journal import new_entries
from rpa_assets.plan.catalog import find_plan
from rpa_assets.results.store import Row, querying
from rpa_assets.storage.in_use import held_stages
from rpa_assets.storage.workspace import Workspace
from rpa_lab.cli._options import JsonOption
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table
from rpa_lab.tools.clean.folders import size_of, size_text, stage_folders
from rpa_lab.tools.status import STATES, KnownStudy, StageState, known_studies, read_snapshots, stage_states

app = typer.Typer()
SHOWN_AREAS = 6


@app.command()
def status(
    study: Annotated[str | None, typer.Argument(metavar="[STUDY]", help="List each stage of this study.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show which stages are done, running and stale, and the disk that the workspace uses."""
    print_status(study, as_json=as_json)


def print_status(given: str | None, *, as_json: bool) -> None:
    workspace = Workspace.from_environment()
    with querying(workspace) as run:
        known = known_studies(workspace, read_snapshots(run))
    sizes: Counter[str] = Counter()
    for stored in stage_folders(workspace):
        sizes[stored.fingerprint] += stored.size
    held = held_stages(workspace)
    studies = [
        _summary(study, held, sizes) for study in ([_named(given, known, workspace)] if given else known.values())
    ]
    disk = _disk(workspace)
    if not given:
        current = {stage["fingerprint"] for study in studies for stage in study["stages"]}
        current |= {
            row["fingerprint"] for one in known.values() for last in one.snapshots[-1:] for row in last["stages"]
        }
        disk["other_stages"] = sum(size for fingerprint, size in sizes.items() if fingerprint not in current)
    if as_json:
        print_json({"workspace": str(workspace.root), "studies": studies, "disk": disk})
    else:
        _print(workspace, studies, disk, every_stage=bool(given))


def _named(given: str, known: dict[str, KnownStudy], workspace: Workspace) -> KnownStudy:
    if given in known:
        return known[given]
    plan = find_plan(given)
    name = plan.study.name
    return KnownStudy(workspace, name, known[name].snapshots if name in known else [], plan)


def _summary(study: KnownStudy, held: set[str], sizes: Counter[str]) -> Row:
    stages = [_with_progress(study, stage) for stage in stage_states(study, held)]
    return {
        "study": study.name,
        "file": str(study.plan.file) if study.plan else None,
        "other_files": [str(one.plan.file) for one in study.namesakes if one.plan],
        "problem": study.problem,
        "counts": {state: sum(stage.state == state for stage in stages) for state in STATES},
        "bytes": sum(sizes[fingerprint] for fingerprint in {stage.fingerprint for stage in stages}),
        "stages": [asdict(stage) | {"bytes": sizes[stage.fingerprint]} for stage in stages],
    }


def _with_progress(study: KnownStudy, stage: StageState) -> StageState:
    """Add a running stage's progress from the latest `rpa run`'s journal. A run that Dagster started has none."""
    journals = sorted(study.workspace.runs.glob(f"{escape(study.name)}-*.jsonl")) if stage.state == "running" else []
    said = ""
    with suppress(IndexError, OSError, ValueError, TypeError), journals[-1].open("rb") as journal:
        for entry in (entry for entry in new_entries(journal) if entry.key == stage.key):
            said = entry.text if entry.what in ("progress", "note") else said if entry.what == "warning" else ""
    return replace(stage, note="; ".join(filter(None, (said, stage.note))))


def _disk(workspace: Workspace) -> Row:
    """The workspace's disk use by area, and the free space, in bytes."""
    areas = {path.name: size_of(path) for path in workspace.root.glob("*")}
    existing = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    by_size = dict(sorted(areas.items(), key=lambda area: -area[1]))
    return {"used": sum(areas.values()), "free": shutil.disk_usage(existing).free, "areas": by_size}


def _print(workspace: Workspace, studies: list[Row], disk: Row, *, every_stage: bool) -> None:
    output = console()
    output.print(printable(f"Workspace {workspace.root}\n"), style="bold")
    if studies:
        rows = ([one["study"], *map(str, one["counts"].values()), size_text(one["bytes"])] for one in studies)
        print_table(output, table(["Study", *map(str.capitalize, STATES), "Disk"], rows))
    else:
        output.print("No study has run here. `rpa run smoke` runs a short one, and RPA_HOME names another workspace.")
    stages = [stage for study in studies for stage in study["stages"] if every_stage or stage["state"] == "running"]
    if stages:
        output.print()
        rows = ([one["key"], one["state"], size_text(one["bytes"]) * bool(one["bytes"]), one["note"]] for one in stages)
        print_table(output, table(["Stage", "State", "Disk", ""], rows))
    for study in (study for study in studies if study["problem"]):
        shown = " is shown as it last ran" if study["stages"] and all(s["fingerprint"] for s in study["stages"]) else ""
        output.print(printable(f"\n{study['study']}{shown}: {study['problem']}"), style="yellow")
    for study in (study for study in studies if study["file"] and study["other_files"]):
        others = ", ".join(study["other_files"])
        output.print(printable(f"\n{study['study']} is shown as {study['file']} has it. Of the same name: {others}"))
    areas = ", ".join(f"{name} {size_text(size)}" for name, size in list(disk["areas"].items())[:SHOWN_AREAS])
    output.print(
        printable(f"\nDisk: {size_text(disk['used'])}{f' ({areas})' * bool(areas)}. Free: {size_text(disk['free'])}.")
    )
    if other := disk.get("other_stages"):
        output.print(f"{size_text(other)} of the stages are in no study now. `rpa clean` shows which of those can go.")
    if not every_stage and any(study["counts"]["stale"] or study["counts"]["unfinished"] for study in studies):
        output.print("`rpa status STUDY` says why a stage is stale or unfinished.", style="dim")
