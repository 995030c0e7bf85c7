import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.data.downloads import Repository
from rpa_core.types.errors import UserError
from tests.core.data.records import needs_real_data, real_data, write_json

BODY = b'[{"id": 1}, {"id": 2}]'


SOCIAL = BENCHMARKS["socialbench"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, length, body = self.server.answers.get(self.path.rpartition("/")[2], (200, len(BODY), BODY))
        self.send_response(status)
        if length:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """A local server that stands in for SocialBench's repository."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answers = [], {}
        hashes = {"hashed.json": hashlib.sha256(BODY).hexdigest(), "plain.json": None}
        source = Repository(f"http://127.0.0.1:{server.server_port}", "abc123", "data", hashes, "socialbench")
        monkeypatch.setattr(SOCIAL, "repository", source)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_pinned_revision_is_downloaded_once(server, tmp_path):
    folder = SOCIAL.locate(None, tmp_path)
    assert [file.read_bytes() for file in SOCIAL.files(folder)] == [BODY, BODY]
    assert SOCIAL.locate(None, tmp_path) == SOCIAL.locate(None, tmp_path, download=False) == folder
    assert server.asked == ["/abc123/data/hashed.json", "/abc123/data/plain.json"]


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("plain.json", (200, len(BODY), BODY[:9]), "it broke off"),
        ("plain.json", (200, None, BODY[:9]), "cut off"),
        ("plain.json", (200, None, b"<html>Sign in</html>"), "is not JSON"),
        ("plain.json", (404, None, b""), "the server answered 404"),
        ("hashed.json", (200, None, b"[]"), "pinned SHA-256"),
    ],
)
def test_a_bad_download_is_not_kept_and_the_next_try_mends_it(server, tmp_path, name, answer, cause):
    server.answers[name] = answer
    with pytest.raises(UserError, match=cause):
        SOCIAL.locate(None, tmp_path)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {"hashed.json"} - {name}
    with pytest.raises(UserError, match="not downloaded yet"):
        SOCIAL.locate(None, tmp_path, download=False)
    server.answers.clear()
    assert (SOCIAL.locate(None, tmp_path) / name).read_bytes() == BODY


def test_without_a_network_the_error_says_which_files_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"no connection.*hashed\.json, plain\.json .* \$RPA_DATA_DIR/socialbench/data"):
        SOCIAL.locate(None, tmp_path)


def test_a_data_folder_is_never_completed_by_downloading(server, tmp_path):
    with pytest.raises(UserError, match=f"plain.json from .* in {tmp_path}/socialbench/data"):
        SOCIAL.locate(tmp_path, tmp_path / "cache")
    file = write_json(tmp_path / "socialbench/data/plain.json", [])
    assert SOCIAL.files(SOCIAL.locate(tmp_path, tmp_path / "cache")) == [file]
    assert server.asked == []


@needs_real_data
@pytest.mark.parametrize("name", ["characterbench", "socialbench"])
def test_real_files_have_the_pinned_hashes(name, tmp_path):
    for file in BENCHMARKS[name].files(BENCHMARKS[name].locate(real_data(), tmp_path)):
        assert BENCHMARKS[name].repository.sha256[file.name] in (None, hashlib.sha256(file.read_bytes()).hexdigest())
