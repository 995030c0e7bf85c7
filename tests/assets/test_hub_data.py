"""Data sets on a hub, which is a server of this test's own."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote

import pytest

from rpa_assets.plan.plan import load_plan
from tests.assets.lab import code_version
from tests.core.data.cast_folder import jsonl

READ = """
import json, sys
from pathlib import Path
from rpa_assets.engine.sources.data import DataFiles
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError

def read(name, download=True):
    source = DataFiles(name, Path())
    try:
        found = source.resolve(Workspace.from_environment(), download=download)
    except UserError as error:
        return str(error)
    return [found.revision[0], *([item.reference, item.split] for item in source.read(found).prompts)]

print(json.dumps([read(*request) for request in json.loads(sys.argv[1])]))
"""
CARD = """---
configs:
- config_name: default
  data_files: [{split: train, path: "data/a-*"}, {split: test, path: "data/b-*"}]
- config_name: more
  data_files: "more/*"
---
"""
CHATS = "hf://datasets/org/chats"


def rows(reply):
    return jsonl({"prompt": "Hi", "completion": reply})


@pytest.fixture
def hub():
    files = {"README.md": CARD, "data/a-0.jsonl": rows("A"), "data/b-0.jsonl": rows("B"), "more/c.jsonl": rows("C")}
    state = SimpleNamespace(files=files, commit="a" * 40, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            status, body, headers = answer(unquote(self.path.partition("?")[0]), self)
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for header in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_POST = do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    def entries():
        folders = {name.rpartition("/")[0] for name in files} - {""}
        listed = [{"type": "file", "path": name, "size": len(text), "oid": blob(name)} for name, text in files.items()]
        return listed + [{"type": "directory", "path": name, "oid": "0" * 40} for name in folders]

    def answer(path, request):
        if "/org/chats" not in path:
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        if "/paths-info/" in path:
            asked = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())["paths"]
            return 200, [entry for entry in entries() if entry["path"] in asked], {}
        if "/tree/" in path:
            folder = path.partition("/tree/")[2].partition("/")[2]
            found = [entry for entry in entries() if entry["path"].rpartition("/")[0] == folder]
            if "recursive=true" in request.path.lower():
                found = [entry for entry in entries() if entry["path"].startswith(f"{folder}/".lstrip("/"))]
            return (200, found, {}) if found else (404, {}, {"X-Error-Code": "EntryNotFound"})
        if path.startswith("/api/"):
            return 200, {"id": "org/chats", "sha": state.commit, "siblings": [{"rfilename": n} for n in files]}, {}
        if (name := path.split("/", 6)[6]) not in files:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": state.commit}
        return 200, files[name], {"ETag": f'"{blob(name)}"', "X-Repo-Commit": state.commit}

    def blob(name):
        return hashlib.sha1(files[name].encode()).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        # As the proxy too, it is asked for whatever would go to any other host.
        proxies = dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), address)
        state.variables = {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", **proxies}
        yield state
        server.shutdown()


def read(lab, hub, *requests, **variables):
    result = lab.call([sys.executable, "-c", READ, json.dumps(requests)], **hub.variables | variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_default_configuration_a_folder_or_a_file_is_read_and_a_test_split_is_held_out(lab, hub):
    names = (CHATS, f"{CHATS}/more", f"{CHATS}/data/b-0.jsonl", f"{CHATS}/typo", "hf://datasets/org/typo", "hf://org/m")
    early, whole, folder, file, *refusals = read(lab, hub, [CHATS, False], *([name] for name in names))
    assert early.endswith("it is not downloaded yet; `rpa run` fetches it")
    assert (whole, folder, file) == (["a", ["B", "heldout"], ["A", None]], ["a", ["C", None]], ["a", ["B", None]])
    causes = ("to the address: data/a-0.jsonl, data/b-0.jsonl", "the hub has no such data set", "names no data set")
    assert [cause in refusal for cause, refusal in zip(causes, refusals, strict=True)] == [True] * 3
    assert [path for path in hub.asked if not path.startswith("/")] == []


def test_a_study_is_planned_before_its_data_is_downloaded(lab):
    def versions(source):
        plan = load_plan(lab.write("s.yaml", {"model": "org/tiny", "data": {"source": source}, "sft": None}))
        return {code_version(stage) for stage in plan.stages if stage.kind in ("data", "sft")}

    first = versions(CHATS)
    assert len(first) == 2 and first.isdisjoint(versions(f"{CHATS}/more"))


def test_a_new_commit_is_fetched_and_the_last_one_serves_offline(lab, hub):
    file = [f"{CHATS}/more/c.jsonl"]
    assert read(lab, hub, file) == [["a", ["C", None]]]
    hub.commit, hub.files["more/c.jsonl"] = "b" * 40, rows("D")
    assert read(lab, hub, [*file, False], file) == [["a", ["C", None]], ["b", ["D", None]]]
    assert read(lab, hub, file, HF_HUB_OFFLINE="1") == [["b", ["D", None]]]
