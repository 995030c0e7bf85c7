"""`rpa ui` and the report in Chromium, which may reach nothing but the page that it was sent to."""

import csv
import os
import re
import socket
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from itertools import islice, product
from types import SimpleNamespace
from xml.etree import ElementTree

import httpx2
import psutil
import pytest
from dagster import DagsterRunStatus
from dagster_graphql import DagsterGraphQLClient
from playwright.sync_api import expect, sync_playwright

from benchmarks.sliders import CHROMIUM
from rpa_assets.assets.keys import asset_key
from rpa_assets.plan.plan import load_plan
from rpa_assets.reports import write_report
from rpa_assets.results.store import SweptModel, query, record_study
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.rows import StepRow
from tests.assets.lab import RPA, finish, small_study, survivors, wait_until
from tests.assets.reports.example import example_study, replied, reply_row, rollout_group, trained
from tests.assets.results.built import evaluated, score, scores

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    # Whatever those say, Chromium looks up its maker's hosts when it starts.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE = 300_000


@contextmanager
def browsing(allowed, screenshot):
    """A request for anything that does not start with `allowed` is recorded, and never sent."""

    def refuse(route):
        seen.refused.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET) as browser:
        context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
        seen = SimpleNamespace(page=context.new_page(), refused=[], errors=[])
        context.set_default_timeout(PATIENCE)
        context.route(lambda url: not url.startswith(allowed), refuse)
        context.route_web_socket(
            lambda url: not url.replace("ws", "http", 1).startswith(allowed),
            lambda route: seen.refused.append(route.url),
        )
        seen.page.on("pageerror", lambda error: seen.errors.append(error.message))
        seen.page.on("console", lambda line: seen.errors.append(line.text) if line.type == "error" else None)
        try:
            yield seen
        finally:
            seen.page.screenshot(path=screenshot)


@pytest.fixture
def dagster(lab):
    """The address that `rpa ui` prints, in a folder with no file of the checkout's."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With a server named, MLflow's own is not started. No data asset is tracked, so this socket is never asked.
    with socket.create_server(("127.0.0.1", 0)) as unused:
        tracking = f"http://127.0.0.1:{unused.getsockname()[1]}"
        ui = lab.start([*RPA, "ui", "--dagster-port", str(port)], MLFLOW_TRACKING_URI=tracking, PYTHONUNBUFFERED="1")
        try:
            address = next((line.split()[1] for line in ui.stdout if line.startswith("Dagster: ")), None)
            assert address, ui.stderr.read()
            yield address
            family = psutil.Process(ui.pid).children(recursive=True)
        finally:
            ui.terminate()
            result = finish(ui)
    assert result.returncode == 0 and survivors(family) == []


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It starts Dagster's server. Set RPA_TEST_SLOW=1.")
def test_an_asset_is_materialized_from_dagsters_ui(lab, dagster, tmp_path):
    with browsing(f"{dagster}/", tmp_path / "dagster.png") as seen:
        seen.page.goto(f"{dagster}/assets/data/starter")
        seen.page.get_by_role("button").filter(has_text=re.compile("^Materialize$")).first.click()
        expect(seen.page.get_by_role("img", name="run_success").first).to_be_visible(timeout=PATIENCE)
        # The page brings its status up to date by itself, but not the metadata.
        seen.page.reload()
        expect(seen.page.get_by_text("built", exact=True).first).to_be_visible(timeout=PATIENCE)
    assert seen.refused == []
    assert query(lab.workspace, "SELECT kind FROM stages") == [{"kind": "data"}]


@pytest.fixture
def held(lab, tiny_model, monkeypatch):
    """A file that appears once the study `s` has a checkpoint, and its reward has started a child and hangs."""
    study = small_study(tiny_model)
    del study["sft"]
    lab.write("s.yaml", study)
    monkeypatch.setenv("HOLD", str(file := lab.root / "held"))
    return file


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It starts two runs. Set RPA_TEST_SLOW=1.")
def test_terminating_a_run_in_dagsters_ui_leaves_no_child_and_frees_the_device(lab, held, dagster, tmp_path):
    client = DagsterGraphQLClient(dagster.removeprefix("http://"))

    def launch(*keys):
        return client.submit_job_execution("__ASSET_JOB", asset_selection=[key.split("/") for key in keys])

    run = launch("data/starter", "split/s/split", "policy/s/crpo")
    wait_until(lambda: held.exists() or client.get_run_status(run) == DagsterRunStatus.FAILURE)
    (child,) = (one for one in psutil.Process().children(recursive=True) if one.name() == "sleep")
    family = [child, child.parent()]
    with browsing(f"{dagster}/", tmp_path / "dagster.png") as seen:
        seen.page.goto(f"{dagster}/runs/{run}")
        seen.page.get_by_role("button").filter(has_text=re.compile("^Terminate$")).first.click()
        seen.page.get_by_role("button").filter(has_text=re.compile("^Terminate 1 run$")).click()
        wait_until(lambda: client.get_run_status(run) == DagsterRunStatus.CANCELED)
    assert survivors(family) == []
    run = launch("replies/s/base/heldout/base_heldout_replies")
    wait_until(lambda: client.get_run_status(run) in (DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE))
    assert client.get_run_status(run) == DagsterRunStatus.SUCCESS and "replies" in lab.stage_kinds()


def screenshots(page, folder):
    """Pictures of the page to look at: on a desk and on a phone, light and dark."""
    for scheme, width in product(("light", "dark"), (1280, 390)):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=folder / f"{width}-{scheme}.png")


def follow_the_graphs_links(addresses, folder):
    """Go from the graph of the study `s` to its report, and to its model's run in MLflow."""
    with browsing(tuple(f"{address}/" for address in addresses.values()), folder / "dagster.png") as seen:
        for box, server, title in [("crpo", "MLflow", "crpo-seed0-v1"), ("s", "Reports", "Leaderboard")]:
            seen.page.goto(f"{addresses['Dagster']}/locations/rpa_assets.definitions/asset-groups/s")
            seen.page.locator("foreignObject").get_by_text(box, exact=True).last.dispatch_event("click")
            with seen.page.context.expect_page() as opened:
                seen.page.locator(f'a[href^="{addresses[server]}"]').first.click()
            expect(opened.value.get_by_text(title).first).to_be_visible(timeout=PATIENCE)
            screenshots(opened.value, folder / server)
            opened.value.close()
        screenshots(seen.page, folder / "Dagster")


@contextmanager
def running_ui(lab):
    """`rpa ui` on free ports. Gives each server's address by its name."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = ["--dagster-port", str(one.getsockname()[1]), "--mlflow-port", str(other.getsockname()[1])]
    ui = lab.start([*RPA, "ui", *ports], PYTHONUNBUFFERED="1")
    try:
        addresses = dict(islice((line.strip().split(": ") for line in ui.stdout if ": http" in line), 3))
        assert len(addresses) == 3, ui.stderr.read()
        yield addresses
        family = psutil.Process(ui.pid).children(recursive=True)
    finally:
        ui.terminate()
        result = finish(ui)
    assert result.returncode == 0 and survivors(family) == []


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It starts all servers twice. Set RPA_TEST_SLOW=1.")
def test_a_study_goes_from_its_file_through_a_restart_to_its_report_and_its_mlflow_run(
    lab, held, tmp_path, monkeypatch
):
    study = (lab.studies / "s.yaml").rename(tmp_path / "s.yaml")
    keys = [asset_key(stage).path for stage in load_plan(study).stages]

    def is_shown():
        time.sleep(2)
        asked = {"query": '{ assetNodeOrError(assetKey: {path: ["report", "s"]}) { __typename } }'}
        answer = httpx2.post(f"{first['Dagster']}/graphql", json=asked, trust_env=False, timeout=300).json()
        return answer["data"]["assetNodeOrError"]["__typename"] == "AssetNode"

    def tracked():
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as store:
            return store.execute(
                "SELECT DISTINCT status FROM runs JOIN metrics USING (run_uuid) "
                "WHERE key = 'kl' AND lifecycle_stage = 'active'"
            ).fetchall()

    database = lab.workspace.mlflow / "mlflow.db"
    with running_ui(lab) as first:
        client = DagsterGraphQLClient(first["Dagster"].removeprefix("http://"))
        study.rename(lab.studies / "s.yaml")
        wait_until(is_shown)
        stopped = client.submit_job_execution("__ASSET_JOB", asset_selection=keys)
        wait_until(lambda: held.exists() and tracked() == [("RUNNING",)])
    left = tracked()
    monkeypatch.delenv("HOLD")
    with running_ui(lab) as second:
        client = DagsterGraphQLClient(second["Dagster"].removeprefix("http://"))
        assert client.get_run_status(stopped) == DagsterRunStatus.CANCELED
        resumed = client.submit_job_execution("__ASSET_JOB", asset_selection=keys)
        ended = (DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE)
        wait_until(lambda: time.sleep(3) or client.get_run_status(resumed) in ended)
        assert client.get_run_status(resumed) == DagsterRunStatus.SUCCESS
        follow_the_graphs_links(second, tmp_path)
    assert (left, tracked()) == ([("KILLED",)], [("FINISHED",)])


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It starts all servers. Set RPA_TEST_SLOW=1.")
def test_an_override_from_the_launchpad_trains_a_new_model_and_shows_on_the_leaderboard(lab, tiny_model, tmp_path):
    lab.write_cast()
    study = small_study(tiny_model) | {"data": {"source": "cast"}}
    del study["sft"]
    first = lab.build(study)[1]["policy/s/crpo"]
    with (
        running_ui(lab) as addresses,
        browsing(tuple(f"{one}/" for one in addresses.values()), tmp_path / "last.png") as seen,
    ):
        page = seen.page
        page.goto(f"{addresses['Dagster']}/locations/rpa_assets.definitions/asset-groups/s")
        page.get_by_role("button").filter(has_text=re.compile("^Materialize all")).first.click(modifiers=["Shift"])
        launch = page.get_by_role("dialog").get_by_role("button").filter(has_text=re.compile("^Materialize$"))
        expect(launch).to_be_enabled(timeout=PATIENCE)
        page.locator(".CodeMirror-line").filter(has_text="config: {}").click()
        for key in ("End", "ArrowLeft"):
            page.keyboard.press(key)
        page.keyboard.type("rl.learning_rate: 0.025")
        expect(page.get_by_role("dialog")).to_contain_text("{rl.learning_rate: 0.025}", timeout=30_000)
        page.wait_for_timeout(3000)  # The editor hands its text over after a pause.
        page.screenshot(path=tmp_path / "launchpad.png")
        launch.click()
        wait_until((lab.workspace.reports / "s.html").exists)
        page.goto(f"{addresses['Reports']}/s.html")
        expect(page.locator("#leaderboard")).to_contain_text("Overridden: rl.learning_rate=0.025.")
    (trained,) = query(
        lab.workspace,
        "SELECT fingerprint, settings ->> 'learning_rate' AS rate FROM study_stages AS s "
        "JOIN stages USING (fingerprint) WHERE s.kind = 'policy'",
    )
    assert trained["rate"] == "0.025" and trained["fingerprint"] != first.name


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """A report of more items than its sample holds, with one bad reply from each model."""
    workspace, stages = Workspace(tmp_path_factory.mktemp("judged")), []
    for model, worst in (("sft", 11), ("crpo", 97)):
        rows = [
            score(item, float(item != worst), metric="style", judge="gpt", reason=f"Why {model} {item}.")
            for item in range(120)
        ]
        stages.append(replied(workspace, model, [reply_row(item, f"{model} says {item}") for item in range(120)]))
        stages.append(evaluated(workspace, model, rows, model))
    stages.append(trained(workspace, "policy", "crpo", [StepRow(1, "reward", 0.5)], rollout_group(1, 0, "A reply.")))
    record_study(workspace, "s", stages)
    return write_report(workspace, "s", "", []).path.as_uri()


def test_a_models_worst_reply_is_found_on_a_phone_in_the_dark_and_again_after_a_reload(judged, tmp_path):
    with browsing(judged, tmp_path / "report.png") as seen:
        page = seen.page
        page.set_viewport_size({"width": 390, "height": 800})
        page.emulate_media(color_scheme="dark")
        page.goto(judged)
        page.select_option("#replies [name=model]", "crpo")
        page.select_option("#replies [name=worst]", "style (gpt)")
        page.reload()
        worst = page.locator("#replies .card").first.inner_text()
        assert "crpo says 97" in worst and "Why crpo 97." in worst and "sft" not in worst
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for part in ("#training img", "#rollouts .group .said"):
            assert page.locator(part).first.bounding_box()["width"] > 300
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 15, 15)"
        assert seen.errors == []


def test_a_figure_is_saved_as_svg_with_its_legend_and_as_csv(tmp_path):
    workspace, rates = Workspace(tmp_path / "workspace"), {"slow": 1e-5, "fast": 1e-3}
    stages = [evaluated(workspace, name, scores([rate, 3 * rate]), name) for name, rate in rates.items()]
    record_study(workspace, "s", stages, swept=[SweptModel(name, "grpo", {"rl.lr": rates[name]}) for name in rates])
    address = write_report(workspace, "s", "", []).path.as_uri()
    saved = {}
    with browsing((address, "blob:"), tmp_path / "report.png") as seen:
        seen.page.goto(address)
        for kind in ("SVG", "CSV"):
            with seen.page.expect_download() as download:
                seen.page.locator("#sweep").get_by_role("button", name=kind).click()
            saved[download.value.suggested_filename] = download.value.path().read_text()
    assert {"rl.lr", "1e-05", "grpo"} <= set(ElementTree.fromstring(saved["held-out-split-reward.svg"]).itertext())
    rows = csv.DictReader(saved["held-out-split-reward.csv"].splitlines())
    assert {float(row["rl.lr"]): float(row["value"]) for row in rows} == {1e-5: 2e-5, 1e-3: 2e-3} and not seen.errors


def test_the_report_opens_with_no_error_and_asks_for_nothing(tmp_path):
    example_study(workspace := Workspace(tmp_path / "workspace"))
    address = write_report(workspace, "example", "Three models.", []).path.as_uri()
    with browsing(address, tmp_path / "report.png") as seen:
        page = seen.page
        page.goto(address)
        expect(page.get_by_role("heading", name=re.compile("Leaderboard"))).to_be_visible()
        for choice in page.locator("select:visible").all():
            choice.select_option(index=choice.locator("option").count() - 1)
        widths = page.evaluate(
            "Promise.all([...document.images].map((one) => one.decode().then(() => one.naturalWidth)))"
        )
        assert widths and all(widths) and (seen.errors, seen.refused) == ([], [])
        # The watch itself works: a page that does ask is seen to.
        with socket.create_server(("127.0.0.1", 0)) as own:
            probe = f"http://127.0.0.1:{own.getsockname()[1]}/probe"
            ask = "(url) => fetch(url, {signal: AbortSignal.timeout(30000)}).catch(() => null)"
            page.context.new_page().evaluate(ask, probe)
    assert seen.refused == [probe]
