"""What must hold of the deployment's files. `infra/validate` and `infra/rehearse.py` do the rest."""

import json
import re
import runpy
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from dagster._core.instance.config import dagster_instance_config
from jsonschema import Draft4Validator

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"
YAML = sorted(INFRA.rglob("*.y*ml"))
DOCKERFILES = [INFRA / "Dockerfile.cpu", INFRA / "Dockerfile.gpu"]
TEXT = "\n".join(file.read_text() for file in (*YAML, *DOCKERFILES))
PINS = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text()))
SECRET = re.compile(r"(?i)(password|token|api_?key|secret)$")


def read(name):
    return list(yaml.safe_load_all((INFRA / name).read_text()))


def entries(value):
    """Each key and its value, at any depth. Kubernetes spells a variable as a name and a value."""
    if isinstance(value, dict):
        yield from [(value["name"], value["value"])] if {"name", "value"} <= value.keys() else value.items()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from entries(inner)


def values_of(key, name):
    return [value for found, value in entries(read(name)) if found == key]


def test_no_file_holds_a_secret_or_a_default_for_one():
    named = [value for file in YAML for key, value in entries(read(file)) if SECRET.search(str(key))]
    assert {value for value in named if isinstance(value, str)} == {
        "${POSTGRES_PASSWORD:?put it in infra/compose/.env}"
    }
    assert not re.search(r"://[^/\s]*@|(?i:password|token|key)=|kind: Secret", TEXT)
    assert ".env" in (ROOT / ".gitignore").read_text().split()


def test_nothing_is_published_beyond_loopback_or_the_cluster():
    ports = [port for file in INFRA.glob("compose/*.yaml") for listed in values_of("ports", file) for port in listed]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 2
    assert not re.search("network_mode|NodePort|LoadBalancer|hostNetwork|hostPort|(?i:ingress)", TEXT)


def test_rays_token_is_in_env_which_alone_reaches_an_init_container():
    spec = read("kubernetes/ray-cluster.yaml")[0]["spec"]
    groups = (spec["headGroupSpec"], *spec["workerGroupSpecs"])
    for container in (spec["autoscalerOptions"], *(group["template"]["spec"]["containers"][0] for group in groups)):
        variables = {variable["name"]: variable for variable in container["env"]}
        assert variables["RAY_AUTH_MODE"]["value"] == "token"
        assert variables["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"]["name"] == "rpa-ray"


@pytest.mark.parametrize("file", DOCKERFILES, ids=lambda file: file.name)
def test_an_image_has_no_root_user_and_installs_extras_that_exist(file):
    text, project = file.read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert re.findall(r"(?m)^USER (\d+)", text) == ["1000"]
    (extras,) = re.findall(r"source\[(.*)\]", text)
    assert "server" in extras and set(extras.split(",")) <= project["optional-dependencies"].keys()


def test_the_image_with_vllm_keeps_only_the_pins_that_its_peers_need():
    """vLLM cannot be installed with the whole of constraints.txt, and Ray refuses a worker of another version."""
    cpu, gpu = (file.read_text() for file in DOCKERFILES)
    assert "vllm" not in cpu and "COPY constraints.txt /opt/constraints.txt" in cpu
    (pattern,) = re.findall(r"grep -E '(.+)' \S+ > /opt/constraints.txt", gpu)
    kept = {name for name in PINS if re.match(pattern, f"{name}==")}
    assert {"ray", "dagster", "dagster-postgres", "mlflow"} <= kept
    assert kept.isdisjoint({"numpy", "fastapi", "llguidance"})


def test_only_the_package_reaches_a_build():
    lines = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    admitted = {path.name for line in lines if line.startswith("!") for path in ROOT.glob(line[1:].rstrip("/"))}
    assert lines[0] == "*" and {"pyproject.toml", "README.md", "rpa_core", "rpa_assets", "rpa_lab"} <= admitted
    assert admitted.isdisjoint({".rpa", ".env", ".git", ".venv", "infra"})


def test_the_versions_are_those_of_the_constraints():
    assert values_of("rayVersion", "kubernetes/ray-cluster.yaml") == [PINS["ray"]]
    assert f"--version {PINS['dagster']}" in (ROOT / "docs/guide/operations.md").read_text()
    assert PINS["dagster-postgres"] == PINS["dagster-k8s"] and "psycopg2-binary" in PINS


def test_every_variable_is_one_that_is_read():
    mlflow = Path(find_spec("mlflow").origin).parent
    readers = [*ROOT.glob("rpa_assets/**/*.py"), mlflow / "environment_variables.py", mlflow / "cli/__init__.py"]
    read_somewhere = {name for file in readers for name in re.findall(r'"(\w+)"', file.read_text())}
    assert set(re.findall(r"\b(?:RPA|MLFLOW)_\w+", TEXT)) - read_somewhere == {"MLFLOW_UI_PORT"}


def test_dagster_accepts_its_configuration_and_every_database_names_the_driver():
    settings, _ = dagster_instance_config(str(INFRA / "compose"))
    assert settings["telemetry"] == {"enabled": False} and settings["concurrency"]["runs"]["max_concurrent_runs"] == -1
    assert values_of("telemetry", "kubernetes/dagster-values.yaml") == [{"enabled": False}]
    assert re.findall(r"(?:[sS]cheme: |STORE_URI\W+(?:value\W+)?)(postgres[\w+]*)", TEXT) == ["postgresql+psycopg2"] * 4


def test_the_clusters_pods_see_one_volume_at_one_path_and_rays_own_size():
    claim, settings = read("kubernetes/workspace.yaml")
    for name in ("dagster-values.yaml", "ray-cluster.yaml", "mlflow.yaml"):
        assert set(values_of("claimName", f"kubernetes/{name}")) == {claim["metadata"]["name"]}
        assert set(values_of("mountPath", f"kubernetes/{name}")) == {"/data"}
        assert set(values_of("runAsUser", f"kubernetes/{name}")) == {1000}
    assert all(settings["data"][name].startswith("/data/") for name in ("RPA_HOME", "RPA_STUDIES", "HF_HOME"))
    assert values_of("nvidia.com/gpu", "kubernetes/ray-cluster.yaml") == [settings["data"]["RPA_RAY_GPUS"]]


def test_a_validator_that_is_missing_or_fails_is_no_pass(tmp_path, monkeypatch, capsys):
    validate = runpy.run_path(str(INFRA / "validate"))["main"]
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["validate"])
    assert validate() == 2 and "MISSING Dockerfiles: needs hadolint" in capsys.readouterr().out
    (tmp_path / "hadolint").write_text("#!/bin/sh\necho DL3002; exit 1\n")
    (tmp_path / "hadolint").chmod(0o755)
    assert validate() == 1 and "FAILED  Dockerfiles\nDL3002" in capsys.readouterr().out


def test_an_object_that_is_skipped_with_a_warning_is_no_pass(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["validate"])
    (tmp_path / "kubernetes-validate").write_text("#!/bin/sh\necho WARN no schema for kind Deploymnt\n")
    (tmp_path / "kubernetes-validate").chmod(0o755)
    assert runpy.run_path(str(INFRA / "validate"))["main"]() == 1 and "Deploymnt" in capsys.readouterr().out


def test_a_key_or_a_kind_that_kuberays_definition_lacks_is_refused(tmp_path):
    spec = {"type": "object", "properties": {"rayVersion": {"type": "string"}, "labels": {"type": "object"}}}
    version = {"name": "v1", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}
    defined = {"group": "ray.io", "names": {"kind": "RayCluster"}, "versions": [version]}
    (definition := tmp_path / "definition.yaml").write_text(yaml.safe_dump({"spec": defined}))
    file = runpy.run_path(str(INFRA / "validate"))["ray_schema"](definition, tmp_path)
    schema = Draft4Validator(json.loads(file.read_text()))
    assert schema.is_valid({"spec": {"rayVersion": "2", "labels": {"any": "word"}}})
    assert not schema.is_valid({"spec": {"rayVerison": "2"}})
    assert schema.is_valid({"apiVersion": "ray.io/v1", "kind": "RayCluster"})
    assert not schema.is_valid({"kind": "RayCluser"}) and not schema.is_valid({"apiVersion": "ray.io/v2"})
