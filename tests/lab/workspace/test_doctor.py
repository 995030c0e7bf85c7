import os
import socket
from importlib.metadata import Distribution

from rpa_assets.storage.study_files import SHIPPED
from rpa_lab.tools import doctor as machine
from rpa_lab.tools import doctor as servers
from rpa_lab.tools.doctor import check_packages
from tests.server import serve


def test_it_tells_each_endpoints_fault_and_asks_no_model(project, monkeypatch):
    monkeypatch.setenv("GOOD", "right-key")
    monkeypatch.setenv("BAD", "wrong-key")
    with serve("", key="right-key") as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoints = [server.settings(key_variable=name) for name in ("GOOD", "BAD", "UNSET_KEY")]
        endpoints.append(server.settings(url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"))
        models = [{"name": f"m{number}", "endpoint": one} for number, one in enumerate(endpoints)]
        project.edit(0.1, evaluate={"models": models})
        project.write("slip.yaml", {"modle": "x"})
        result = project.invoke("doctor")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    listed, refused, unset, down = (line for line in lines if line.split()[1:2] == ["endpoint"])
    assert listed.startswith("note") and "is not among its models" in listed
    assert "refuses the key in BAD" in refused and "variable UNSET_KEY" in unset and "does not answer" in down
    assert any(line.startswith("fail study slip") and "modle" in line for line in lines)
    assert any(line.startswith("ok study s ") for line in lines)
    assert (result.exit_code, lines[-1], server.calls) == (1, "4 failed.", []) and "-key" not in result.stdout


def test_a_shipped_study_is_left_out_though_it_has_run_here(project, monkeypatch):
    asked = []
    monkeypatch.setattr(servers, "_check_endpoint", asked.append)
    for name in ("arcane_paper", "crpo_paper"):
        project.workspace.remember_study(name, SHIPPED / f"{name}.yaml")
    found = project.json("doctor")
    assert found["ok"] and not asked and not [one for one in found["checks"] if one["area"].startswith("study")]


def test_a_gpu_that_torch_cannot_use_fails(tmp_path, monkeypatch):
    cards = 'echo "0, GPU-a, Card A, 1.2"; echo "1, GPU-b, Card B, 1.2"'
    (tmp_path / "nvidia-smi").write_text(f'#!/bin/sh\ncase "$1" in *uuid*) {cards};; *) echo 0 1;; esac\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setattr(machine, "running_code", lambda: {"libraries": {"torch": "2.13.0+cpu"}})
    *_, found = machine.check_device()
    assert (found.status, found.found) == ("fail", "1 × Card B, but torch 2.13.0+cpu is built for CPUs alone.")


def test_extras_are_read_from_the_metadata(tmp_path):
    needs = ["numpy<1", "pytest; extra == 'here'", "absent-one; extra == 'away'", "lab[here]; extra == 'away'"]
    lines = ["Name: lab", "Version: 1", "Provides-Extra: here", "Provides-Extra: away"]
    (tmp_path / "METADATA").write_text("\n".join(lines + [f"Requires-Dist: {need}" for need in needs]))
    always, here, away = check_packages(Distribution.at(tmp_path))
    assert always.status == "fail" and "should be <1" in always.found
    assert (here.area, here.status) == ("extra here", "ok")
    assert (away.status, away.found) == ("note", "Not installed: absent-one") and "'.[away]'" in away.advice
