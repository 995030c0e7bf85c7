import shutil

from rpa_assets.engine.journal import JournalEntry, write_entry
from rpa_assets.storage.study_files import SHIPPED


def states(project):
    (study,) = project.json("status")["studies"]
    return {stage["key"]: (stage["state"], stage["note"]) for stage in study["stages"] if stage["state"] != "done"}


def test_an_empty_workspace_stays_unmade(project):
    assert "No study has run here" in project.invoke("status").stdout
    assert not project.workspace.root.exists()


def test_an_edit_makes_a_stage_stale_with_all_after_it_and_the_cause_is_named(project):
    project.run(0.1)
    assert states(project) == {}
    project.edit(0.2)
    assert states(project) == {
        "sft/s/sft": ("stale", "changed: learning_rate"),
        "replies/s/sft/heldout": ("stale", "changed: sft/s/sft"),
        "eval/s/sft/heldout": ("stale", "changed: replies/s/sft/heldout"),
    }
    project.write("s.yaml", "model: [")
    assert states(project) == {} and "s is shown as it last ran" in project.invoke("status").stdout


def test_what_rests_on_a_deleted_model_is_stale(project):
    shutil.rmtree(project.run(0.1)["sft/s/sft"].path)
    assert states(project) == {
        "sft/s/sft": ("to run", ""),
        "replies/s/sft/heldout": ("stale", "sft/s/sft is to be built again"),
        "eval/s/sft/heldout": ("stale", "replies/s/sft/heldout is to be built again"),
    }


def test_a_shipped_study_is_found_after_the_installation_that_ran_it_is_gone(project):
    project.workspace.remember_study("smoke", project.root / "rpa_assets" / "studies" / "smoke.yaml")
    (study,) = project.json("status")["studies"]
    assert study["file"] == str(SHIPPED / "smoke.yaml")


def test_a_stage_is_running_only_while_its_lock_is_held(project, monkeypatch):
    sft = project.run(0.1, until="sft")["sft/s/sft"]
    sft.partial.mkdir(parents=True)
    (sft.partial / "checkpoint").write_bytes(b"0" * 300_000)
    monkeypatch.setenv("RPA_JOURNAL", str(project.workspace.runs / "s-20300101-000000-1.jsonl"))
    write_entry(JournalEntry("sft/s/sft", "progress", "3/9, 01:00 left", 3, 9))
    with sft.lock():
        assert states(project)["sft/s/sft"] == ("running", "3/9, 01:00 left")
    assert states(project)["sft/s/sft"] == ("unfinished", "interrupted; the next run resumes it")
    found = project.json("status")
    assert 300_000 <= found["studies"][0]["bytes"] <= found["disk"]["areas"]["stages"] < 400_000
