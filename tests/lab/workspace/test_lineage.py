import os
import shutil
import subprocess
from datetime import UTC, datetime
from statistics import fmean

import pytest

from rpa_assets.engine.provenance import commit_of
from rpa_assets.results.history import Subjects
from rpa_assets.results.lineage import Builds, explain_figures
from rpa_assets.results.lineage_changes import changed_facts
from rpa_assets.results.store import StudyStage, publish, querying, record_nightly, record_study
from rpa_assets.storage.stage_folders import StageFolder
from rpa_core.types.errors import UserError
from tests.assets.nightly.team import laughing_study
from tests.assets.reports.parsed import Page
from tests.assets.results.built import build, evaluated, scores
from tests.server import serve


def quick(rate):
    study = laughing_study(rate)
    return study | {"sft": study["sft"] | {"epochs": 1}}


def differences(found):
    (comparison,) = found["comparisons"]
    return {(one["topic"], one["name"]): (one["first"], one["second"]) for one in comparison["differs"]}


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It trains three models. Set RPA_TEST_SLOW=1.")
def test_figures_stay_explained_through_edits_nights_and_cleanings(team):
    team.run(quick(0.02))
    team.command("promote", "s/sft")
    team.run(quick(0.03))
    team.run(quick(0.04))
    team.night()
    ((first,), (second,), (third,)) = team.rows(
        "SELECT fingerprint FROM study_history WHERE kind = 'sft' ORDER BY snapshot"
    )
    manifest = StageFolder(team.workspace, "sft", third).finished()

    # A copy's MLflow still names the original's files, which must survive.
    original = team.workspace.root
    copy = shutil.copytree(original, original.with_name("copy"))
    team.monkeypatch.setenv("RPA_HOME", str(copy))
    cleaned = team.json("clean", "--versions", "--yes")
    assert [one["versions"] for one in cleaned["unused"] if one["key"] == "sft/s/sft"] == [[], ["models:/s/2"]]
    assert {path.name for path in copy.glob("stages/sft/*")} == {first, third}
    assert cleaned["kept"][f"stages/sft/{first}"].endswith(("s@champion", "the last night of s"))
    assert [len(list(root.glob("mlflow/artifacts/s/*/artifacts/model"))) for root in (original, copy)] == [3, 2]
    assert list(cleaned["kept"].values()).count("the last night of s") >= 2

    (now,) = team.json("explain", "s/sft", "--metric", "letters", "--items")["explanations"]
    (figure,) = now["figures"]
    assert [(figure["mean"],)] == team.rows("SELECT mean FROM leaderboard WHERE (model, metric) = ('sft', 'letters')")
    assert len(figure["scores"]) == 6 and fmean(row["score"] for row in figure["scores"]) == pytest.approx(
        figure["mean"]
    )
    assert (
        now["weights"]["sft"] == {"hash": manifest.facts["weights_hash"]} and now["weights"]["base"]["name"] == "tiny"
    )
    assert now["data"]["characters"]["name"] == "cast" and now["settings"]["sft"]["learning_rate"] == 0.04
    assert now["settings"]["eval"]["sources"]["reward_letters"]["name"] == "laughter:letters"
    assert now["code"]["sft"]["libraries"]["torch"] and now["hardware"]["sft"]["machine"]["cores"] >= 1

    edit = differences(team.json("explain", "s/sft@previous", "s/sft"))
    assert edit["settings", "sft.learning_rate"] == (0.03, 0.04) and edit["stages", "sft"][0].startswith(second)
    assert {key for key in edit if key[0] != "stages"} == {("settings", "sft.learning_rate"), ("weights", "sft.hash")}
    night = differences(team.json("explain", "s/champion@night", "tracked@night"))
    assert night["settings", "sft.learning_rate"] == (0.02, 0.04)
    assert night["weights", "registered.name"] == ("models:/s/1", "models:/s/3")
    with pytest.raises(UserError, match=r"several are 'sft'.*v1, champion"):
        team.command("explain", "s/sft@night")


def test_an_edited_rubric_and_another_judge_are_told_criterion_by_criterion(team):
    def run(question, model):
        team.write("polite.yaml", {"criteria": [{"name": "kind", "judge": question}]})
        study = {
            "data": {"source": "cast"},
            "prompt": {"form": "plain"},
            "judges": {"j": {"kind": "endpoint", **server.settings(model=model)}},
            "rewards": {"built_in": 0, "polite": {"weight": 1, "rubric": "polite.yaml", "judge": "j"}},
            "evaluate": {"models": [{"name": "api", "endpoint": server.settings()}]},
        }
        team.run(study)

    with serve('{"reason": "So.", "score": 1}') as server:
        run("Is it kind?", "small")
        run("Is it warm?", "large")
    found = differences(team.json("explain", "s/api@previous", "@2", "--metric", "polite"))
    assert found["judge", "model.name"] == ("small", "large")
    assert [value for (topic, _), value in found.items() if topic == "rubric"] == [("Is it kind?", "Is it warm?")]
    assert {topic for topic, _ in found} == {"judge", "rubric", "stages"}

    page = Page(team.workspace, "s")
    anchors = {target[1:] for target in page.all("a", "href") if target.startswith("#lineage-")}
    assert anchors and anchors <= set(page.all("div", "id"))
    assert "Is it warm?" in page.text and "served by fake-1" in page.text


def test_seeds_stay_apart(project):
    stages = []
    for seed in (0, 1):
        facts = {"weights_hash": f"hash{seed}"}
        model = build(project.workspace, "sft", f"sft{seed}", settings={"seed": seed, "epochs": 2}, facts=facts)
        inputs = {"model": model.fingerprint, "items": "same", "base": "hub/model@abc"}
        scored = build(project.workspace, "eval", f"eval{seed}", inputs=inputs, item_scores=scores([0.2, 0.4 + seed]))
        for stage in (model, scored):
            publish(project.workspace, stage)
        stages.append(StudyStage(f"eval/{seed}", "eval", scored.fingerprint, "sft", seed, None, "heldout"))
    record_study(project.workspace, "s", stages)

    (found,) = project.json("explain", "s/sft", "--items")["explanations"]
    assert [row["score"] for row in found["figures"][0]["scores"]] == [0.2, 0.4, 0.2, 1.4]
    assert found["weights"]["sft"] == {"hash": {"seed 0": "hash0", "seed 1": "hash1"}}
    assert found["settings"]["sft"]["epochs"] == 2
    assert changed_facts(found, found) == []

    refusals = {
        "t/sft": "No study called 't'",
        "s/stf": "no scores of 'stf'",
        "s/sft@7": "no snapshot 7",
        "s/sft@previous": "no scores under earlier settings",
        "s/sft@1999-01-01": "no nightly scores of 1999",
        "s/sft@night": "several are 'sft'",
        "s/sft@": "after the model comes",
    }
    (figure,) = found["figures"]
    night = [figure | {"version": "1", "role": "champion"}, figure | {"version": "2", "role": "tracked", "mean": 9}]
    record_nightly(project.workspace, datetime(2030, 1, 2, tzinfo=UTC), night)
    with querying(project.workspace) as run:
        subjects = Subjects(run)
        champion = subjects.find("s/champion@2030-01-02")
        assert explain_figures(Builds(run), champion.figures)[0].facts["weights"] == found["weights"]
        assert subjects.find("v2@night", champion).figures[0]["mean"] == 9
        assert [(row["snapshot"], row["models"]) for row in subjects.overview("s")["snapshots"]] == [(1, ["sft"])]
        for given, message in refusals.items():
            with pytest.raises(UserError, match=message):
                subjects.find(given)

    record_study(project.workspace, "s", [])
    with pytest.raises(UserError, match="has left the leaderboard"):
        project.invoke("explain", "s/sft")


def test_scores_that_were_built_again_are_told_from_the_first(project):
    def score(fingerprint, *values):
        shutil.rmtree(StageFolder(project.workspace, "eval", fingerprint).path, ignore_errors=True)
        return evaluated(project.workspace, fingerprint, scores(values), seed=int(fingerprint[-1]))

    def explained(name):
        found = project.json("explain", name, "--items")
        ((figure,),) = (one["figures"] for one in found["explanations"])
        assert figure["mean"] == pytest.approx(fmean(row["score"] for row in figure["scores"]))
        return found["subject"], round(figure["mean"], 9)

    record_study(project.workspace, "s", [score("old0", 0, 0)])
    record_study(project.workspace, "s", [score("new0", 0.1, 0.3), score("new1", 0.3, 0.5)])
    assert (explained("s/sft"), explained("s/sft@previous")) == (("s/sft@2", 0.3), ("s/sft@1", 0))
    score("new0", 0.5, 0.7), score("new1", 0.7, 0.9)
    assert explained("s/sft") == explained("s/sft@2") == ("s/sft@2.2", 0.7)
    assert explained("s/sft@previous") == explained("s/sft@2.1") == ("s/sft@2.1", 0.3)
    (comparison,) = project.json("explain", "s/sft@previous", "sft")["comparisons"]
    assert [comparison["figures"][0][side]["mean"] for side in ("first", "second")] == pytest.approx([0.3, 0.7])
    assert {one["topic"] for one in comparison["differs"]} == {"stages"}
    with pytest.raises(UserError, match="has 2 scorings in snapshot 2"):
        project.invoke("explain", "s/sft@2.3")
    record_study(project.workspace, "s", [score("last0", 1, 1)])
    assert explained("s/sft@previous") == ("s/sft@2.2", 0.7)


def test_the_commit_is_the_packages_own(tmp_path):
    def git(*arguments):
        command = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    (tmp_path / "rpa_core").mkdir()
    (tmp_path / "rpa_core" / "a.py").write_text("1")
    git("init"), git("add", "."), git("commit", "-m", "First")
    (tmp_path / "study.yaml").write_text("")
    assert commit_of(tmp_path) == (git("rev-parse", "HEAD"), False)
    (tmp_path / "rpa_core" / "a.py").write_text("2")
    assert commit_of(tmp_path)[1]
    assert commit_of(tmp_path / "rpa_core") == (None, False)
