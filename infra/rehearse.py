"""Runs `smoke` on the services of infra/compose/, started as local processes, and checks what each of them holds.

python infra/rehearse.py FOLDER    # a new folder, where the workspace and the logs stay
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import httpx2
from local_services import LOOPBACK, LocalServices, wait_until

from rpa_assets.assets.keys import asset_key
from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.study_files import SHIPPED

STUDY = "smoke"
LAUNCH = """mutation($selector: JobOrPipelineSelector!) {
  launchRun(executionParams: {selector: $selector}) {
    __typename ... on LaunchRunSuccess { run { runId } } ... on Error { message }
  }
}"""
CANCEL = "mutation($run: String!) { terminateRun(runId: $run) { __typename } }"
METADATA = """query($key: AssetKeyInput!) { assetOrError(assetKey: $key) { ... on Asset {
  assetMaterializations(limit: 1) { metadataEntries { label ... on UrlMetadataEntry { url } } }
} } }"""
MATERIALIZED = "SELECT count(*) FROM event_logs WHERE run_id = '{}' AND dagster_event_type = 'ASSET_MATERIALIZATION'"
MEANS = "SELECT metric, round(mean, 6) AS mean FROM {} WHERE study = 'smoke' AND model = 'crpo' ORDER BY metric"


class Rehearsal:
    def __init__(self, local: LocalServices) -> None:
        self.local, self.web = local, httpx2.Client(timeout=120, trust_env=False)
        self.keys = [asset_key(stage).to_user_string() for stage in load_plan(SHIPPED / f"{STUDY}.yaml").stages]
        self.variables = local.environment("code")
        self.workspace = Path(self.variables["RPA_HOME"])
        self.began, self.failed = time.monotonic(), False

    def expect(self, what: str, found: object, wanted: object) -> None:
        """The others are still tried, since a rehearsal takes minutes."""
        self.failed |= found != wanted
        outcome = f"ok      {what}" if found == wanted else f"FAILED  {what}: found {found!r}, and wanted {wanted!r}"
        print(f"{time.monotonic() - self.began:5.0f} s  {outcome}", flush=True)

    def run_from_the_ui(self) -> None:
        run = self._launch()
        self.expect("the daemon starts the UI's run", self._status_after(run, "QUEUED", "STARTING"), "STARTED")
        self._ask(CANCEL, run=run)
        self.expect("the UI cancels it", self._status_after(run, "STARTED", "CANCELING"), "CANCELED")
        run = self._launch()
        self.expect("the next run succeeds", self._status_after(run, "QUEUED", "STARTING", "STARTED"), "SUCCESS")
        assets = self._sql("dagster", MATERIALIZED.format(run))
        self.expect(f"PostgreSQL holds its {len(self.keys)} assets", assets, [str(len(self.keys))])
        schedules = self._sql("dagster", "SELECT instigator_type FROM instigators")
        self.expect("the schedule is known", schedules, ["SCHEDULE"])

    def check_mlflow(self) -> None:
        aliases = self._sql("mlflow", "SELECT alias FROM registered_model_aliases ORDER BY alias")
        self.expect("both models are registered on the server", aliases, ["crpo-seed0", "sft-seed0"])
        self.expect("no SQLite file stands in for a server", list(self.local.folder.rglob("*.db")), [])
        shown = self._ask(METADATA, key={"path": ["policy", STUDY, "crpo"]})["assetMaterializations"][0]
        link = next(entry["url"] for entry in shown["metadataEntries"] if entry["label"] == "mlflow_run")
        address, run = link.partition("/#/")[0], link.rpartition("/")[2].partition("?")[0]
        self.expect("the asset links to the published address", address, self.variables["RPA_MLFLOW_UI"])
        runs = f"{address}/api/2.0/mlflow/runs/get?run_id={run}"
        tracked = self.web.get(runs, headers={"Host": "mlflow:5000"}).raise_for_status().json()["run"]
        metrics = {metric["key"] for metric in tracked["data"]["metrics"]}
        self.expect("the linked run has its curves and scores", {"kl", "heldout/reward"} - metrics, set())

    def run_from_the_shell(self) -> None:
        """The manual's own command, which must find the UI's work done."""
        self.local.execute("code", "rpa", "run", STUDY)
        statuses = self._sql("dagster", "SELECT status FROM runs ORDER BY id")
        self.expect("`rpa run` joins the same history", statuses, ["CANCELED", "SUCCESS", "SUCCESS"])
        self.expect("it registers no model twice", self._sql("mlflow", "SELECT count(*) FROM model_versions"), ["2"])
        self.expect("the report is in the workspace", (self.workspace / f"reports/{STUDY}.html").is_file(), True)

    def run_the_gate(self) -> None:
        self.local.execute("code", "rpa", "promote", f"{STUDY}/crpo")
        gate = ("dagster", "asset", "materialize", "-m", "rpa_assets.definitions", "--select", "nightly_scores")
        self.local.execute("code", *gate)
        (trained,) = self.workspace.glob("stages/policy/*/model/adapter_model.safetensors")
        fetched = self.workspace.glob("downloads/registered/*/adapter_model.safetensors")
        self.expect(
            "the champion came from the server", [file.read_bytes() == trained.read_bytes() for file in fetched], [True]
        )
        night, day = (self._results(MEANS.format(view)) for view in ("nightly_scores", "leaderboard"))
        self.expect(f"it scores as it did in its study, on {len(day)} metrics", night or None, day)

    def check_logs(self) -> None:
        secret = self.local.password[:16].encode()
        files = (file for file in self.local.folder.rglob("*") if file.is_file())
        self.expect("no file holds the password", [file for file in files if secret in file.read_bytes()], [])

    def _launch(self) -> str:
        selector = {"repositoryLocationName": "rpa-lab", "repositoryName": "__repository__", "jobName": "__ASSET_JOB"}
        answer = self._ask(
            LAUNCH, selector=selector | {"assetSelection": [{"path": key.split("/")} for key in self.keys]}
        )
        return answer["run"]["runId"] if "run" in answer else sys.exit(f"FAILED  to launch a run: {answer}")

    def _status_after(self, run: str, *passing: str) -> str:
        def status() -> str:
            return self._sql("dagster", f"SELECT status FROM runs WHERE run_id = '{run}'")[0]

        wait_until(f"run {run}", lambda: status() not in ("NOT_STARTED", *passing), seconds=3600)
        return status()

    def _ask(self, query: str, **variables: Any) -> Any:
        url = f"http://{LOOPBACK}:{self.local.ports['3000']}/graphql"
        reply = self.web.post(url, json={"query": query, "variables": variables})
        if reply.is_error or reply.json().get("errors"):
            sys.exit(f"FAILED  Dagster answered: {reply.text[:2000]}")
        (answer,) = reply.json()["data"].values()
        return answer

    def _sql(self, database: str, query: str) -> list[str]:
        return self.local.execute("code", "psql", "--no-psqlrc", "-At", "-c", query, database).splitlines()

    def _results(self, query: str) -> list[Any]:
        return json.loads(self.local.execute("code", "rpa", "sql", "--json", query))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    if folder.exists() or not re.fullmatch(r"[\w/.-]+", str(folder)):
        parser.error(f"{folder}: name a folder that does not exist yet, with no space or quote in its path")
    local = LocalServices(folder)
    with local.running():
        rehearsal = Rehearsal(local)
        rehearsal.run_from_the_ui()
        rehearsal.check_mlflow()
        rehearsal.run_from_the_shell()
        rehearsal.run_the_gate()
    rehearsal.check_logs()
    if rehearsal.failed:
        sys.exit(f"The rehearsal failed. Each service's log is in {folder}.")


if __name__ == "__main__":
    main()
