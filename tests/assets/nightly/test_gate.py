import json
import shutil
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

from rpa_assets.nightly.contenders import watched_studies
from rpa_assets.nightly.webhook import post_failures
from rpa_assets.reports import nightly_markdown
from rpa_assets.results.store import record_nightly
from tests.assets.nightly.team import laughing_study

NIGHTLY = [
    sys.executable,
    "-m",
    "dagster",
    "job",
    "execute",
    "-m",
    "rpa_assets.definitions",
    "-j",
    "nightly_benchmarks",
]
LAST_NIGHT = """
SELECT model, version, role, mean > 0.8 FROM nightly_scores
WHERE metric = 'letters' AND run_at = (SELECT max(run_at) FROM nightly_scores) ORDER BY role
"""


@contextmanager
def chat(status=200):
    """A webhook's URL, and what it was sent."""
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            if status:
                self.send_response(status)
                self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hunter2", received
        server.shutdown()


def test_an_empty_workspace_passes(team):
    shutil.rmtree(team.workspace.root)
    assert team.night() == {}
    assert team.stage_kinds() == set()


def test_a_worse_model_fails_the_night_until_it_is_accepted_or_gone(team):
    team.run(laughing_study())
    assert team.night() == {}
    assert team.rows("FROM nightly_scores") == []

    team.command("promote", "s/sft")
    leaderboard = team.rows("FROM leaderboard")
    team.write("s.yaml", laughing_study(1e-5, data={"source": "cast", "seed": 1}))
    with team.monkeypatch.context() as patch:
        patch.setattr("rpa_assets.reports.nightly_markdown", nightly_markdown)
        assert team.night() == {}
    assert team.rows(LAST_NIGHT) == [("sft", "1", "champion", True)]
    assert "data:image/png" in team.shown["s/history"]
    assert len(list(team.workspace.stages.glob("sft/*"))) == 1
    assert team.rows("FROM leaderboard") == leaderboard

    team.run(laughing_study(1e-5))
    assert "sft v2 is worse than sft v1 (champion) on heldout letters" in team.night()["no_regression"]
    assert team.rows(LAST_NIGHT) == [("sft", "1", "champion", True), ("sft", "2", "tracked", False)]

    team.command("promote", "s/sft")
    team.use_the_projects_dagster_yaml()
    with chat() as (url, received):
        result = team.call(NIGHTLY, RPA_NIGHTLY_WEBHOOK=url)
    found = "sft v2 (champion) is worse than sft v1 (former champion) on heldout letters"
    assert result.returncode != 0
    assert found in result.stderr and found in received[0]["text"]
    assert "hunter2" not in result.stdout + result.stderr

    team.command("promote", "s/sft", "--accept")
    assert team.night() == {}


def test_a_folder_is_held_to_what_it_was_when_promoted_and_a_path_study_is_found(team):
    team.run(laughing_study())
    (laughing,) = team.workspace.stages.glob("sft/*/model")
    shutil.copytree(laughing, team.studies / "mine")
    study = laughing_study(model="../mine", data={"source": "../cast"})
    del study["sft"]
    team.write("elsewhere/laughter.py", (team.studies / "laughter.py").read_text())
    team.run(study, "elsewhere/e.yaml")
    team.command("promote", "e/base")
    assert team.night() == {}
    assert team.rows(LAST_NIGHT) == [("base", "1", "champion", True)]

    shutil.copytree(team.studies / "tiny", team.studies / "mine", dirs_exist_ok=True)
    team.write("elsewhere/e.yaml", study | {"nightly": {"metrics": ["letters", "rewrad"]}})
    found = team.night()["no_regression"]
    assert "base is worse than base v1 (champion) on heldout letters" in found
    assert "'rewrad', which nothing measured. Did you mean 'reward'?" in found
    assert "on heldout reward" not in found

    few = {"max_new_tokens": 12, "benchmarks": [{"name": "heldout", "max_items": 2}]}
    team.write("elsewhere/e.yaml", study | {"evaluate": few, "nightly": {"metrics": ["letters"]}})
    assert team.night() == {}
    assert "too few to guard letters" in team.advised["sensitivity"]

    (team.studies / "elsewhere/e.yaml").unlink()
    assert "no study called 'e'" in team.night()["coverage"]
    team.monkeypatch.setenv("RPA_NIGHTLY_STUDIES", "s")
    assert team.night() == {}


def test_a_lost_champion_fails_the_night_until_it_is_rolled_back(team, empty_registry):
    team.run(laughing_study())
    team.command("promote", "s/sft")
    shutil.rmtree(team.workspace.mlflow)
    shutil.copytree(empty_registry, team.workspace.mlflow)
    assert "Its champion, version 1, is not in MLflow" in team.night()["coverage"]

    team.run(laughing_study())
    assert "Its champion, version 1, is not in MLflow" in team.night()["coverage"]
    team.command("promote", "s", "--rollback")
    assert team.night() == {}


def test_a_champion_that_only_earlier_nights_saw_is_missed_too(team):
    workspace = team.workspace.create()
    record_nightly(
        workspace, datetime(2026, 1, 1, tzinfo=UTC), [{"study": s, "role": "champion", "version": "3"} for s in "st"]
    )
    record_nightly(workspace, datetime(2026, 1, 2, tzinfo=UTC), [{"study": "t", "role": "tracked", "version": "3"}])
    assert watched_studies(workspace, {}) == ["s"]


def test_a_study_that_only_tracks_is_watched_by_its_path_and_while_it_is_broken(team):
    file, night = team.write("elsewhere/e.yaml", "model: [\n"), datetime.now(UTC)
    workspace = team.workspace.create()
    workspace.remember_study("e", file)
    assert watched_studies(workspace, {}) == []
    team.write("elsewhere/e.yaml", {"model": "../tiny", "data": {"source": "../cast"}, "nightly": {"track": "base"}})
    assert watched_studies(workspace, {}) == ["e"]
    record_nightly(workspace, night, [{"study": "e"}])
    team.write("elsewhere/e.yaml", "model: [\n")
    assert "e: It could not be evaluated" in team.night()["coverage"]
    file.unlink()
    assert watched_studies(workspace, {}) == []


def test_a_failing_webhook_is_a_warning_without_its_url(team, caplog):
    for status in (500, None):
        with chat(status) as (url, received):
            team.monkeypatch.setenv("RPA_NIGHTLY_WEBHOOK", url)
            post_failures("run", ["<!channel> failed"])
        assert received[0]["text"].endswith("&lt;!channel&gt; failed")
    team.monkeypatch.setenv("RPA_NIGHTLY_WEBHOOK", "hunter2")
    post_failures("run", ["failed"])
    assert caplog.text.count("could not be sent to RPA_NIGHTLY_WEBHOOK") == 3
    assert "hunter2" not in caplog.text
