"""Registered versions, loaded and served by MLflow's own means."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path

import httpx2
import pytest
from packaging.requirements import Requirement

from rpa_assets.launchers.supervisor import supervised
from rpa_assets.tracking.store import tracking_uri
from tests.assets.lab import wait_until
from tests.lab.serving.commands import as_json
from tests.lab.serving.crew import GREETING
from tests.tiny import tiny_tokenizer

QUESTIONS = ["Any rye?", "Ann, 1.0?"]
GREEDY = ("--character", "ann", "--max-new-tokens", 8, "--temperature", 0, "--dtype", "float32")


def chatted(name, *options):
    return as_json("chat", f"crew/{name}", *GREEDY, *options, typed="\n".join(QUESTIONS))


def request(*texts, **custom):
    turns = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]
    return {"input": turns, "max_output_tokens": 8, "custom_inputs": custom}


def reply_of(response):
    return response["output"][0]["content"][0]["text"], response["custom_outputs"]["prompt_tokens"]


@pytest.fixture
def load(crew, built, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(built[2].workspace))
    monkeypatch.setattr(sys, "path", list(sys.path))
    mlflow.tracing.disable()
    return lambda name, **config: mlflow.pyfunc.load_model(
        f"models:/crew@{name}-seed0", model_config={"dtype": "float32", **config}
    )


@pytest.mark.parametrize("name", ["sft", "whole", "on_whole", "neeko", "boxed"])
def test_a_version_gives_the_greedy_replies_of_a_chat(load, name):
    model, (first, second) = load(name), chatted(name)
    history = [QUESTIONS[0], first["reply"], QUESTIONS[1]]
    assert reply_of(model.predict(request(QUESTIONS[0], character="ann"))) == (first["reply"], first["prompt_tokens"])
    if first["reply"]:
        assert reply_of(model.predict(request(*history, character="Ann"))) == (second["reply"], second["prompt_tokens"])


def test_a_request_chooses_its_prompt_and_is_told_of_its_mistakes(load):
    from mlflow.exceptions import MlflowException

    model, (said, _) = load("sft"), chatted("sft", "--no-greeting", "--user", "Sam")
    logged = model.predict(request(QUESTIONS[0], character="Ann", greeting=False, user="Sam"))
    assert reply_of(logged) == (said["reply"], said["prompt_tokens"])
    greeted = request(QUESTIONS[0], character="Ann")
    twice = greeted | {"input": [{"role": "assistant", "content": GREETING}, *greeted["input"]]}
    assert reply_of(model.predict(twice)) == reply_of(model.predict(greeted))
    own = [{"role": "system", "content": "You are Cy."}, {"role": "user", "content": "Hi"}]
    tokens = tiny_tokenizer().apply_chat_template(own, add_generation_prompt=True)["input_ids"]
    assert reply_of(model.predict({"input": own, "max_output_tokens": 8}))[1] == len(tokens)
    for wrong, cause in [
        (request("Hi", character="Anne"), "Did you mean 'Ann'"),
        (request("Hi", charactr="Ann"), "Did you mean 'character'"),
        (request("Hi", "Hello"), "must end with a user's message"),
        (request("Hi " * 20_000), "no room for a reply"),
    ]:
        with pytest.raises(MlflowException, match=cause):
            model.predict(wrong)


def test_an_adapter_refuses_a_base_that_it_was_not_trained_on(load, tiny_model, tmp_path):
    base = shutil.copytree(tiny_model, tmp_path / "base")
    (base / "model.safetensors").write_bytes((base / "model.safetensors").read_bytes()[:-1] + b"\1")
    with pytest.raises(Exception, match=r"model\.safetensors is not the file that this adapter was trained on"):
        load("sft", base=str(base))


def test_a_version_holds_no_dialogue_and_no_authors_note(built):
    copies = list(built[2].workspace.mlflow.glob("artifacts/crew/*/artifacts/model/characters.jsonl"))
    cards = [json.loads(line) for line in copies[0].read_text().splitlines()]
    assert [(card["name"], card["examples"]) for card in cards] == [("Ann", []), ("Bo", [])]
    assert "PRIVATE" not in copies[0].read_text()


def bare_environment(folder, requirements):
    """A virtual environment with links to these requirements and theirs, and nothing else. Gives its `bin`."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    due, seen = [Requirement(line) for line in requirements], set()
    while due:
        wanted = due.pop()
        if (key := (wanted.name.lower(), frozenset(wanted.extras))) in seen:
            continue
        seen.add(key)
        installed = distribution(wanted.name)
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            with suppress(FileExistsError):
                (packages / top).symlink_to(installed.locate_file(top))
        for needed in map(Requirement, installed.requires or ()):
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras)):
                due.append(needed)
    (folder / "bin/uvicorn").write_text(f'#!/bin/sh\nexec {folder}/bin/python -m uvicorn "$@"\n')
    (folder / "bin/uvicorn").chmod(0o755)
    return folder / "bin"


@contextmanager
def served(command, health, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        assert server.poll() is None
        with suppress(httpx2.TransportError):
            return web.get(health).is_success

    with (
        supervised([*map(str, command), "--host", "127.0.0.1", "--port", str(port)], **options) as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=300) as web,
    ):
        wait_until(is_up)
        yield web


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It starts five servers. Set RPA_TEST_SLOW=1.")
def test_mlflow_serves_versions_from_either_store_with_only_their_requirements(crew, built, tmp_path, monkeypatch):
    _, stages, run = built
    expected = {name: chatted(name)[0] for name in ("sft", "whole", "on_whole")}
    requirements = next(run.workspace.mlflow.glob("artifacts/crew/*/artifacts/model/requirements.txt"))
    programs = bare_environment(tmp_path / "venv", requirements.read_text().split())
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    bare = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    bare |= {"MLFLOW_DISABLE_TELEMETRY": "true"}
    for module in ("rpa_core", "dagster", "trl"):
        assert subprocess.run([programs / "python", "-c", f"import {module}"], env=bare, cwd=tmp_path).returncode

    def check(store, name):
        command = [programs / "python", "-m", "mlflow", "models", "serve", "--env-manager", "local", "-m"]
        variables = bare | {"MLFLOW_TRACKING_URI": store}
        with served([*command, f"models:/crew@{name}-seed0"], "/ping", env=variables, cwd=tmp_path) as web:
            answer = web.post("/invocations", json=request(QUESTIONS[0], character="Ann"))
            assert reply_of(answer.json()) == (expected[name]["reply"], expected[name]["prompt_tokens"])
            refused = web.post("/invocations", json=request("Hi", character="Anne"))
            assert refused.status_code == 400 and "Did you mean 'Ann'" in refused.text

    for name in ("sft", "whole"):
        check(tracking_uri(run.workspace), name)
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    variables = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    receipts = {file: file.read_bytes() for file in run.workspace.mlflow.glob("receipts/crew/*")}
    with served(command, "/health", env=variables, cwd=tmp_path) as web:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", store := str(web.base_url).rstrip("/"))
        for key in ("sft/crew/whole", "dpo/crew/on_whole"):
            stages[key].track(run)
        for file, content in receipts.items():
            file.write_bytes(content)
        for name in ("whole", "on_whole"):
            check(store, name)
