from contextlib import closing
from http.client import HTTPConnection

import pytest

from rpa_assets.reports.server import reports_address, serving_reports
from rpa_assets.storage.workspace import Workspace


@pytest.fixture(scope="module")
def get(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("served")).create()
    (workspace.reports / "crew.html").write_text("<p>角色</p>", encoding="utf-8")
    (workspace.reports / "pictures").mkdir()
    for name in ("secret.html", "reports/pictures/secret.html", "reports/notes.txt", "reports/.half.html"):
        (workspace.root / name).write_text("SECRET")
    (workspace.reports / "link.html").symlink_to(workspace.root / "secret.html")

    def get(path, **headers):
        with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    with serving_reports(workspace, 0) as address:
        assert address == reports_address(workspace) and address.startswith("http://127.0.0.1:")
        yield get


def test_a_report_is_served_with_its_filters_and_through_a_tunnel(get):
    assert get("/crew.html?replies.model=sft") == get("/crew.html", Host="localhost:8000") == (200, "<p>角色</p>")
    status, index = get("/")
    assert status == 200 and index.count("<a ") == 1 and 'href="/crew.html"' in index


@pytest.mark.parametrize(
    "path",
    [
        *("/../secret.html", "/%2e%2e/secret.html", "/..%2fsecret.html", "/../workspace.json", "/pictures/"),
        *("/pictures/secret.html", "/notes.txt", "/.half.html", "/link.html", "/other.html"),
    ],
)
def test_nothing_else_of_the_workspace_is_served(get, path):
    status, text = get(path)
    assert status == 404 and "SECRET" not in text


def test_a_request_for_another_hosts_name_is_refused(get):
    assert [get("/crew.html", Host=name)[0] for name in ("lab.example", "localhost.example")] == [403, 403]
