"""`rpa ui` and the report in Chromium, which may reach nothing but the page that it was sent to."""

import os
import re
import socket
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
from dagster import DagsterRunStatus
from dagster_graphql import DagsterGraphQLClient
from playwright.sync_api import expect, sync_playwright

from benchmarks.sliders import CHROMIUM
from rpa_assets.reports import write_report
from rpa_assets.results.store import query
from rpa_assets.storage.workspace import Workspace
from tests.assets.lab import RPA, finish, small_study, survivors, wait_until
from tests.assets.reports.example import example_study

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

    run = launch("data/starter", "split/s", "policy/s/crpo")
    wait_until(lambda: held.exists() or client.get_run_status(run) == DagsterRunStatus.FAILURE)
    (child,) = (one for one in psutil.Process().children(recursive=True) if one.name() == "sleep")
    family = [child, child.parent()]
    with browsing(f"{dagster}/", tmp_path / "dagster.png") as seen:
        seen.page.goto(f"{dagster}/runs/{run}")
        seen.page.get_by_role("button").filter(has_text=re.compile("^Terminate$")).first.click()
        seen.page.get_by_role("button").filter(has_text=re.compile("^Terminate 1 run$")).click()
        wait_until(lambda: client.get_run_status(run) == DagsterRunStatus.CANCELED)
    assert survivors(family) == []
    run = launch("replies/s/base/heldout")
    wait_until(lambda: client.get_run_status(run) in (DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE))
    assert client.get_run_status(run) == DagsterRunStatus.SUCCESS and "replies" in lab.stage_kinds()


def test_the_report_opens_with_no_error_and_asks_for_nothing(tmp_path):
    example_study(workspace := Workspace(tmp_path / "workspace"))
    address = write_report(workspace, "example", "Three models.", []).as_uri()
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
