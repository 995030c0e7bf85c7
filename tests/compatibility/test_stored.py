"""What earlier versions wrote still works. `store.py` made the folders."""

import json
from pathlib import Path

import duckdb
import pytest

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.stage import in_order
from rpa_assets.reports import write_report
from rpa_assets.results.store import query
from rpa_assets.results.views import refresh_database
from rpa_assets.storage.stage_folders import StageFolder
from rpa_assets.storage.workspace import FORMAT, Workspace
from rpa_core.rubrics.files import load_rubric
from rpa_core.types.rows import read_rows
from scripts.references import VIEWS
from tests.compatibility.store import FIGURES, INTERRUPTED, resolved
from tests.lab.serving.commands import as_json

CORRECTED = {"policy/stored/crpo"}
"""Stages whose result has changed under this study's settings alone: here, CRPO has an empty stream."""


def then(stored):
    return json.loads((stored / "then.json").read_text())


def test_todays_format_is_stored():
    manifests = list(Path(__file__).with_name(f"format_{FORMAT}").glob("workspace/stages/*/*/manifest.json"))
    assert manifests, "run `python -m tests.compatibility.store`"
    assert all(json.loads(file.read_bytes())["files"] for file in manifests)


def test_a_figure_is_explained(stored):
    (found,) = as_json("explain", "stored/crpo", "--metric", "reward")["explanations"]
    assert found["settings"]["policy"]["learning_rate"] == 0.01
    assert found["hardware"]["policy"]["machine"]["cores"] > 0


def test_the_leaderboard_has_the_figures_that_it_had(stored):
    assert as_json("sql", FIGURES) == [pytest.approx(row) for row in then(stored)["figures"]]


def test_every_view_answers_in_the_users_own_tools(stored):
    refresh_database(workspace := Workspace.from_environment().create())
    with duckdb.connect(workspace.database, read_only=True) as database:
        rows = {view: len(database.execute(f"FROM {view}").fetchall()) for view in VIEWS}
    # Three models answered six items, and CRPO took two steps of two groups of four.
    assert (rows["replies"], rows["rollouts"], rows["stages"]) == (18, 16, 10)


def test_the_report_is_written(stored):
    page = write_report(Workspace.from_environment().create(), "stored", "", []).path.read_text()
    means = [f"{row['mean']:.3f}" for row in then(stored)["figures"] if row["metric"] == "reward"]
    assert len(means) == 3 and all(mean in page for mean in means) and "Morning, Cy." in page


def test_every_manifest_is_read(stored):
    workspace = Workspace.from_environment()
    published = query(workspace, "SELECT kind, fingerprint, build FROM stages")
    read = [StageFolder(workspace, row["kind"], row["fingerprint"]).finished().build for row in published]
    assert len(read) == 10 and read == [row["build"] for row in published]


def test_an_upgrade_builds_a_stage_again_only_where_its_result_changed(stored):
    """A new setting at its default, or a new field of the manifest, must not cost users their training."""
    stages, run = resolved(stored)
    versions = then(stored)["versions"]
    same = {key for key in versions if stages[key].version == versions[key]} - CORRECTED
    kept = [key for key in versions if all(one.label.key in same for one in in_order([stages[key]]))]
    assert [key for key in versions if is_complete(stages[key], run)] == kept


def test_the_rubric_is_read(stored):
    rubric = load_rubric("rubric.yaml", stored)
    assert [(stage.cap, stage.pass_points) for stage in rubric.staged()] == [(3, 1), (1, None)]
    assert rubric.stages[1].criteria[1].check.required == ("0",)


def test_training_resumes_from_the_checkpoint(stored):
    stages, run = resolved(stored)
    policy, steps = stages[INTERRUPTED], []
    for stage in in_order(policy.upstream()):
        if not is_complete(stage, run):
            build_stage(stage, run, lambda *_: None)
    # Under the name that the stage has now, since a raised version changes it.
    (interrupted,) = run.workspace.stages.glob("policy/*.partial")
    before = list(read_rows(interrupted / "rollouts.jsonl"))
    interrupted.rename(run.folder(policy).partial)
    build_stage(policy, run, lambda done, *_: steps.append(done))
    after = list(read_rows(run.path(policy) / "rollouts.jsonl"))
    assert steps == [1, 2] and after[:8] == before and len(after) == 16
