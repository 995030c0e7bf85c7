"""Models on a hub, which is a server of this test's own."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import errors

from rpa_assets.engine.sources.model_files import needed_files
from rpa_assets.engine.sources.models import ModelSource
from rpa_core.types.errors import UserError
from tests.assets.lab import refusal

RESOLVE = """
from pathlib import Path
from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.storage.workspace import Workspace
print(ModelSource("org/tiny", Path()).resolve(Workspace.from_environment(), download=True).identity)
"""


@pytest.fixture
def hub(tiny_model):
    files = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
    spare = dict.fromkeys(["pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "training_args.bin"], b"spare")
    state = SimpleNamespace(files=files | spare, commit="a" * 40, down=False, broken=None, fetched=set())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if state.down:
                return
            path, status, headers = self.path.partition("?")[0], 200, {}
            if "/org/tiny" not in path:
                status, body, headers = 404, b"{}", {"X-Error-Code": "RepoNotFound"}
            elif "/tree/" in path:
                tree = [{"type": "file", "path": n, "size": len(b), "oid": blob(n)} for n, b in state.files.items()]
                body = json.dumps(tree).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in state.files]
                body = json.dumps({"id": "org/tiny", "sha": state.commit, "siblings": siblings}).encode()
            elif path.endswith(f"/{state.broken}"):
                status, body = 400, b""
            else:
                name = path.split("/", 5)[5]
                state.fetched.add(name)
                body, headers = state.files[name], {"ETag": f'"{blob(name)}"', "X-Repo-Commit": state.commit}
            self.send_response(status)
            for header in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def blob(name):
        return hashlib.sha1(state.files[name]).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.variables = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        yield state
        server.shutdown()


def test_only_needed_files_are_fetched_the_commit_counts_and_the_cache_serves_offline(lab, hub, tiny_model):
    def resolve(**variables):
        result = lab.call([sys.executable, "-c", RESOLVE], **hub.variables | variables)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    assert resolve() == f"org/tiny@{'a' * 40}"
    assert hub.fetched == {file.name for file in tiny_model.iterdir()}
    hub.commit = "b" * 40
    assert resolve() == f"org/tiny@{'b' * 40}"
    hub.commit, hub.broken = "c" * 40, "model.safetensors"
    assert resolve() == f"org/tiny@{'b' * 40}"
    hub.down = True
    assert resolve() == resolve(HF_HUB_OFFLINE="1") == f"org/tiny@{'b' * 40}"


def test_a_model_that_does_not_exist(lab, hub):
    file = lab.write("s.yaml", "seeds: 0\nmodel: org/typo\n")
    message = refusal(lab.rpa("run", "s", **hub.variables))
    assert f"{file}:2: model: the model 'org/typo' is missing here: the hub has no such model" in message


def test_no_network_and_nothing_cached(lab, hub):
    lab.write("s.yaml", {"model": "org/tiny"})
    hub.down = True
    assert "the hub cannot be reached" in refusal(lab.rpa("run", "s", **hub.variables))


def test_a_model_without_a_chat_template_is_refused_before_its_weights_are_fetched(lab, hub):
    lab.write("s.yaml", {"model": "org/tiny"})
    del hub.files["chat_template.jinja"]
    assert "has no chat template" in refusal(lab.rpa("run", "s", **hub.variables))
    assert "model.safetensors" not in hub.fetched


def test_a_failure_of_the_xet_client_is_a_message(lab, monkeypatch):
    def download(*_, local_files_only=False, **__):
        raise errors.LocalEntryNotFoundError("absent") if local_files_only else RuntimeError("CAS service error")

    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: SimpleNamespace(siblings=[], sha="a" * 40))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(UserError, match=r"its download failed \(CAS service error\)"):
        ModelSource("org/tiny", lab.root).find(lab.workspace, download=True)


def test_an_embedders_modules_and_older_weights_are_needed():
    needed = ["1_Pooling/config.json", "2_Dense/model.safetensors", "config.json", "pytorch_model.bin"]
    spare = ["2_Dense/pytorch_model.bin", "openvino/config.json", "tf_model.h5", "consolidated.safetensors"]
    assert sorted(needed_files(needed + spare)) == needed
