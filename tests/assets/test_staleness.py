"""What is built, shown and promoted is what the user's files describe now."""

import json
import shutil
import sqlite3
import subprocess
import sys

import pytest
from dagster import AssetKey, materialize
from safetensors.torch import load_file

from rpa_assets.assets.factory import RESOURCES, build_assets
from rpa_assets.plan.catalog import find_plan
from rpa_assets.results.store import query
from rpa_core.types.errors import UserError
from tests.assets.lab import RPA, character, refusal
from tests.assets.nightly.team import laughing_study
from tests.assets.test_fingerprints import changed, evaluations, fingerprints
from tests.lab.workspace.project import age
from tests.server import Answer, serve


def served(server, **more):
    return {"data": {"source": "cast"}, "evaluate": {"models": {"name": "m", "endpoint": server.settings()}}} | more


def run_in_dagster(selection=None, **options):
    assets = [one for one in build_assets({"s": find_plan("s")}) if "s" in one.key.path[1:2]]
    result = materialize(assets, resources=RESOURCES, selection=selection, raise_on_error=False, **options)
    causes = [event.event_specific_data.error.message for event in result.get_step_failure_events()]
    return result.success, " ".join(causes)


def test_run_config_is_refused_before_anything_is_built(team):
    team.write("s.yaml", laughing_study())
    config = {"ops": {"sft__s__sft": {"config": {"learning_rate": 0.05}}}}
    success, cause = run_in_dagster(run_config=config)
    assert not success and "learning_rate" in cause and team.stage_kinds() == set()


def test_a_refused_run_leaves_the_leaderboard_as_it_was(team):
    with serve("ha") as server:
        team.write("s.yaml", served(server))
        assert run_in_dagster()[0]
        before = query(team.workspace, "FROM leaderboard")
        team.write("cast/KKK.yaml", character("KKK", "heldout"))
        success, cause = run_in_dagster([AssetKey(["report", "s"])])
    assert not success and "not built with the current settings" in cause
    assert before and query(team.workspace, "FROM leaderboard") == before


def test_a_run_without_replies_fails_and_cleaning_keeps_the_good_runs_replies(team):
    with serve("ha") as server:
        team.write("s.yaml", served(server))
        assert run_in_dagster()[0]
    (paid,) = team.workspace.stages.glob("replies/*")
    with serve(Answer(status=503)) as server:
        team.write("s.yaml", served(server))
        success, cause = run_in_dagster()
    assert not success and "under half of its items" in cause
    team.monkeypatch.setattr("rpa_lab.tools.clean.retention.in_use", lambda *_: set())
    team.command("clean", "--yes")
    assert paid.exists()


def test_cleaning_deletes_a_servers_unused_replies_only_when_told_that_they_are_costly(team):
    for reply in ("ha", "ho"):
        with serve(reply) as server:
            team.run(served(server))
    age(team.workspace.runs, 3600)
    team.command("clean", "--yes")
    assert len(list(team.workspace.stages.glob("replies/*"))) == 2
    team.command("clean", "--yes", "--costly")
    assert len(list(team.workspace.stages.glob("replies/*"))) == 1


def test_mlflow_keeps_the_scores_of_two_item_sets_apart(team):
    from rpa_assets.tracking.store import registry

    for items in (4, 6):
        benchmarks = [{"name": "heldout", "max_items": items}]
        team.write("s.yaml", laughing_study(evaluate={"max_new_tokens": 2, "benchmarks": benchmarks}))
        assert run_in_dagster()[0]
    with registry(team.workspace) as client:
        keys = client.get_run(client.get_model_version("s", "1").run_id).data.metrics
    assert sorted(key[:-7] for key in keys if "letters" in key) == [f"heldout/letters/{n}-items" for n in (4, 6)]


def test_scores_reach_mlflow_without_the_report_and_the_base_has_a_run(team):
    from rpa_assets.tracking.store import registry

    team.write("s.yaml", laughing_study(evaluate={"max_new_tokens": 2}))
    assert run_in_dagster("not tag:stage=report")[0]
    with registry(team.workspace) as client:
        runs = client.search_runs([client.get_experiment_by_name("s").experiment_id])
    means = {
        run.data.tags["model"]: value for run in runs for key, value in run.data.metrics.items() if "/words/" in key
    }
    board = dict(team.rows("SELECT model, mean FROM leaderboard WHERE metric = 'words'"))
    assert set(means) == {"base", "sft"} and means == pytest.approx(board)


def test_a_second_file_neither_takes_a_name_nor_lends_its_model(team):
    team.run(laughing_study())
    scratch = laughing_study(1e-5, model="../tiny", data={"source": "../cast"})
    team.write("scratch/laughter.py", (team.studies / "laughter.py").read_text())
    assert "--replace" in refusal(team.rpa("run", team.write("scratch/s.yaml", scratch)))
    team.run(scratch, "scratch/s.yaml")
    assert team.json("promote", "s/sft")["champion"] == "1"
    team.command("export", team.studies / "s.yaml", team.root / "out", "--character", "AAA")
    (first,) = (
        one.parent / "model/model.safetensors"
        for one in team.workspace.stages.glob("sft/*/manifest.json")
        if json.loads(one.read_text())["settings"]["learning_rate"] == 0.02
    )
    exported, stored = load_file(team.root / "out/model.safetensors"), load_file(first)
    assert exported.keys() == stored.keys() and all(exported[key].equal(stored[key].float()) for key in stored)


@pytest.mark.parametrize("source", ["models:/s/1", "exported"])
def test_a_model_is_not_scored_on_characters_that_trained_it(team, source):
    team.run(laughing_study())
    team.command("export", team.studies / "s.yaml", team.studies / "exported", "--character", "AAA")
    shutil.rmtree(team.workspace.stages / "split")
    for name in ("AAA", "New", "Old"):
        team.write(f"others/{name}.yaml", character(name, "heldout", f"Someone called {name}."))
    models = {"name": "m", "source": source}
    team.run({"data": {"source": "others"}, "evaluate": {"max_new_tokens": 2, "models": models}}, "e.yaml")
    assert team.rows("SELECT DISTINCT character FROM item_scores WHERE study = 'e' ORDER BY 1") == [("New",), ("Old",)]
    assert "1 of 3 items are left out" in str(team.rows("SELECT warnings FROM stages WHERE kind = 'replies'"))


def test_a_study_that_only_evaluates_says_how_many_items_it_scores(lab):
    lab.write_cast()
    with serve("Aye.") as server:
        folder = lab.build(served(server))[1]["split/s"]
    assert "1 of the data's 3 items are scored" in json.loads((folder / "manifest.json").read_text())["warnings"][0]


READERS = {
    "a file that it opens": ("weights.txt", "float(open(HERE / 'weights.txt').read().split()[-1])"),
    "a helper from importlib": ("helper.py", "importlib.import_module('hel' + 'per').VALUE"),
    "a helper from another folder": (
        "../lib/far.py",
        "sys.path.append(str(HERE / '../lib')) or __import__('far').VALUE",
    ),
}


@pytest.mark.parametrize(("file", "reading"), READERS.values(), ids=READERS)
def test_an_edit_to_what_a_reward_read_scores_again(lab, file, reading, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    lab.write_cast()
    header = "import importlib, pathlib, sys\nHERE = pathlib.Path(__file__).parent\n"
    lab.write("own.py", f"{header}def reward(prompt, output):\n    return {reading}\n")
    lab.write(file, "VALUE = 0.25")
    with serve("Aye.") as server:
        study = served(server, rewards={"own": {"weight": 1, "function": "own:reward"}})
        lab.build(study)
        assert lab.build(study)[0] == set()
        lab.write(file, "VALUE = 0.5")
        built, folders = lab.build(study)
    rows = map(json.loads, (folders["eval/s/m/heldout"] / "item_scores.jsonl").read_text().splitlines())
    assert built == {"eval/s/m/heldout"} and [row["score"] for row in rows if row["metric"] == "own"] == [0.5]


def test_a_database_that_a_reward_reads_counts_and_one_that_it_writes_does_not(lab):
    def change(statement):
        with sqlite3.connect(lab.studies / "values.db") as database:
            database.executescript(statement)

    lab.write_cast()
    change("CREATE TABLE t AS SELECT 0.1 AS v")
    lab.write(
        "own.py",
        "import pathlib, sqlite3\nHERE = pathlib.Path(__file__).parent\n"
        "def reward(prompt, output):\n"
        "    log = sqlite3.connect(HERE / 'log.db')\n"
        "    log.executescript('CREATE TABLE IF NOT EXISTS t (v); INSERT INTO t VALUES (1)')\n"
        "    return sqlite3.connect(HERE / 'values.db').execute('SELECT v FROM t').fetchone()[0]\n",
    )
    with serve("Aye.") as server:
        study = served(server, rewards={"own": {"weight": 1, "function": "own:reward"}})
        lab.build(study)
        assert lab.build(study)[0] == set()
        change("UPDATE t SET v = 0.9")
        assert lab.build(study)[0] == {"eval/s/m/heldout"}


def test_a_servers_cut_off_replies_from_before_it_had_room_to_think_are_asked_for_again(lab):
    lab.write_cast()
    with serve("Aye.") as server:
        folder = lab.build(served(server))[1]["replies/s/m/heldout"]
        manifest, answers = json.loads((folder / "manifest.json").read_text()), folder / "answers.jsonl"
        answers.write_text(answers.read_text().replace("Aye.", "Hmm.").replace('"finished": true', '"finished":false'))
        manifest |= {"facts": {"items": 1, "unfinished": 1}, "files": {}}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        assert "replies/s/m/heldout" in lab.build(served(server))[0]
    assert json.loads((folder / "replies.jsonl").read_text())["reply"] == "Aye."


def test_an_id_stands_for_the_address_and_not_for_the_model(lab):
    def asking(**changes):
        endpoint = {"url": "http://127.0.0.1:9/v1", "model": "a", "id": "mine"} | changes
        return fingerprints(
            lab, {"data": {"source": "cast"}, "evaluate": {"models": {"name": "m", "endpoint": endpoint}}}
        )

    lab.write_cast()
    assert changed(asking(), asking(url="http://127.0.0.1:10/v1")) == set()
    assert changed(asking(), asking(model="b")) == evaluations("m")


def test_a_run_outlasts_a_reader_that_has_had_enough(lab):
    lab.write_cast()
    with serve("Aye.") as server:
        process = lab.start([*RPA, "run", lab.write("s.yaml", served(server))])
        process.stdout.close()
        try:
            assert process.wait(timeout=600) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            raise
    assert (lab.workspace.reports / "s.html").exists()


def test_a_workspace_that_cannot_be_written_is_named(lab):
    from rpa_assets.storage.workspace import disk_failure

    cause = disk_failure(lab.workspace, PermissionError(13, "Permission denied", "runs/s.log"))
    assert "Permission denied: 'runs/s.log'" in cause and str(lab.workspace.root) in cause


def test_a_reward_too_large_for_a_float_is_named(lab):
    lab.write_cast()
    lab.write("own.py", "def reward(prompt, output): return 10**400")
    with serve("Aye.") as server, pytest.raises(UserError, match="too large"):
        lab.build(served(server, rewards={"own": {"weight": 1, "function": "own:reward"}}))
