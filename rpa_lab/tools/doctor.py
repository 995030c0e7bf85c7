"""The checks of `rpa doctor`: the device, workspace, sandbox, data, packages, servers and studies."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import Distribution, PackageNotFoundError, version
from typing import Literal

from packaging.requirements import Requirement

from rpa_assets.engine.devices import visible_gpus
from rpa_assets.engine.provenance import running_code, running_hardware
from rpa_assets.engine.sources.data import data_folder
from rpa_assets.engine.sources.models import EndpointSource
from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.plan.catalog import find_plan
from rpa_assets.plan.preflight import preflight_problems
from rpa_assets.results.tables import damaged_results
from rpa_assets.storage.study_files import is_shipped
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import is_own, registry, tracking_uri, without_secrets
from rpa_core.arcane.gdpval.downloads import locate_gdpval, locate_gold_rubrics
from rpa_core.benchmarks.registry import PUBLISHED
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.inference.endpoint.listing import list_models
from rpa_core.rubrics.sandbox.bubblewrap import sandbox_problem
from rpa_core.types.errors import UserError
from rpa_lab.tools.clean.folders import size_text
from rpa_lab.tools.status import ELSEWHERE, KnownStudy, known_studies

LOW_BYTES, FULL_BYTES = 10e9, 0.2e9
COUNT_GPUS = "import torch; print(torch.cuda.device_count() if torch.cuda.is_available() else 0)"
"""A script that counts the GPUs. It allocates nothing, so it takes no memory from a run."""
PATIENCE_SECONDS = 5
SHOWN_MODELS = 5
FETCHED = "not downloaded yet"
"""What every source says that a run would fetch by itself."""


@dataclass(frozen=True)
class Finding:
    """One line of `rpa doctor`'s output."""

    area: str
    status: Literal["ok", "note", "fail"]
    """A `note` is something absent or slow that stops none of the studies that were checked."""
    found: str
    advice: str = ""


def check_device() -> Iterator[Finding]:
    gpus = visible_gpus()
    hardware, torch = running_hardware(gpus), running_code()["libraries"].get("torch", "")
    yield Finding("device", "ok", f"{hardware['processor']}, {hardware['cores']} cores, {hardware['memory_gb']} GB")
    if not gpus:
        if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            advice = f"CUDA_VISIBLE_DEVICES is '{chosen}'. Unset it to use any GPU that there is."
        else:
            advice = "If there is one, `nvidia-smi` must list it." if shutil.which("nvidia-smi") else ""
        yield Finding("device", "note", "No GPU: stages run on the CPU, which suits only small models.", advice)
        return
    cards = ", ".join(f"{count} × {name}" for name, count in Counter(hardware["gpus"]).items())
    install = "Install a build of PyTorch for this driver's CUDA: see pytorch.org."
    if torch.endswith("+cpu"):
        yield Finding("device", "fail", f"{cards}, but torch {torch} is built for CPUs alone.", install)
    elif (usable := _usable_gpus()) < len(gpus):
        yield Finding("device", "fail", f"{cards}, but torch {torch} can use {usable}.", install)
    else:
        yield Finding("device", "ok", f"{cards}, driver {hardware['driver']}, torch {torch}")


def check_workspace(workspace: Workspace) -> Iterator[Finding]:
    root = workspace.root
    existing = next(path for path in (root, *root.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        yield Finding("workspace", "fail", f"{root} cannot be written.", "Set RPA_HOME to another folder.")
        return
    free = shutil.disk_usage(existing).free
    found = f"{root}{' (not made yet)' * (existing != root)}, with {size_text(free)} free"
    if free >= LOW_BYTES:
        yield Finding("workspace", "ok", found)
    else:
        advice = "`rpa clean` frees unused stages, or set RPA_HOME to a larger disk."
        yield Finding("workspace", "fail" if free < FULL_BYTES else "note", found, advice)
    for path in damaged_results(workspace):
        yield Finding("workspace", "fail", f"{path} is damaged.", "The next `rpa run` repairs it.")


def check_sandbox() -> Iterator[Finding]:
    """Check that the sandbox works. If not, it is only a note: a study that needs it fails its own check."""
    if problem := sandbox_problem():
        yield Finding("sandbox", "note", problem, "Only ARCANE's code rules and Python tool need it.")
    else:
        yield Finding("sandbox", "ok", "bubblewrap runs Python")


def check_data(workspace: Workspace) -> Iterator[Finding]:
    """Check which benchmarks' files are here. Absence is only a note: a study that needs one has its own check."""
    given = data_folder()
    if given and not given.is_dir():
        yield Finding("data", "fail", f"RPA_DATA_DIR is {given}, which is no folder.", "Correct it, or unset it.")
        return
    present, absent = [], []
    for name, source in PUBLISHED.items():
        try:
            part = source.absent_files(source.locate(given, workspace.downloads, download=False))
            present.append(f"{name} ({part})" if part else name)
        except UserError:
            absent.append(name)
    try:
        for locate in (locate_gdpval, locate_gold_rubrics):
            locate(given, workspace.downloads, download=False)
        present.append("gdpval")
    except UserError:
        absent.append("gdpval")
    if present:
        yield Finding("data", "ok", f"In {given or workspace.downloads}: {', '.join(present)}")
    if absent and given:
        advice = (
            "Put their files there as docs/guide/data.md lays them out, or unset RPA_DATA_DIR to have them downloaded."
        )
        yield Finding("data", "note", f"Not in {given}: {', '.join(absent)}", advice)
    elif absent:
        advice = "A run that needs one downloads it. Without a network, set RPA_DATA_DIR."
        yield Finding("data", "note", f"Not downloaded: {', '.join(absent)}", advice)


def check_packages(package: Distribution) -> Iterator[Finding]:
    requirements = list(map(Requirement, package.requires or ()))
    always = _for_extra(requirements, "")
    absent, unfit = _faults(always)
    if faults := [*(f"{name} is not installed" for name in absent), *unfit]:
        yield Finding("packages", "fail", "; ".join(faults), f"Install {package.name} again.")
    else:
        yield Finding("packages", "ok", f"{package.name} {package.version}, and its {len(always)} requirements")
    for extra in package.metadata.get_all("Provides-Extra") or ():
        if extra == "dev":
            continue
        own = [one for one in _for_extra(requirements, extra) if one not in always and one.name != package.name]
        absent, unfit = _faults(own)
        advice = f"To use it, install {package.name} as before, with the extra: pip install '.[{extra}]' in a checkout."
        if absent:
            yield Finding(f"extra {extra}", "note", f"Not installed: {', '.join(absent)}", advice)
        elif unfit:
            yield Finding(f"extra {extra}", "note", "; ".join(unfit), advice)
        elif own:
            yield Finding(f"extra {extra}", "ok", ", ".join(f"{one.name} {version(one.name)}" for one in own))
        else:
            yield Finding(f"extra {extra}", "note", "It installs nothing of its own on this system.")


def check_endpoints(endpoints: Iterable[EndpointSettings]) -> list[Finding]:
    distinct = {(one.url, one.model, one.key_variable): one for one in endpoints}
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(_check_endpoint, distinct.values()))


def check_tracking(workspace: Workspace) -> Iterator[Finding]:
    if is_own(workspace):
        return
    try:
        with registry(workspace) as client:
            client.search_registered_models(max_results=1)
    except UserError as error:
        yield Finding("mlflow", "fail", str(error), "Start the server, or correct or unset MLFLOW_TRACKING_URI.")
    else:
        yield Finding("mlflow", "ok", without_secrets(tracking_uri(workspace)))


def check_cluster() -> Iterator[Finding]:
    try:
        if (launcher := chosen_launcher()).remote:
            gpus = launcher.gpus()
            yield Finding("cluster", "ok", f"Ray answers, with {gpus.total} GPUs, and at most {gpus.most} on a node")
    except UserError as error:
        yield Finding("cluster", "fail", str(error))


def chosen_studies(given: Sequence[str], workspace: Workspace) -> list[KnownStudy]:
    """The named studies, or else the user's own. A shipped one must be named: its endpoints are someone else's."""
    if given:
        return [KnownStudy(workspace, plan.study.name, [], plan) for plan in map(find_plan, given)]
    files = (one for study in known_studies(workspace, []).values() for one in study.files)
    return [one for one in files if not (one.plan and is_shipped(one.plan.file))]


def check_study(study: KnownStudy) -> Iterator[Finding]:
    area = f"study {study.name}"
    if study.plan is None:
        if study.problem == ELSEWHERE:
            advice = f"Run it from where it is now. If it is no longer wanted: rpa clean --forget {study.name}"
            yield Finding(area, "note", ELSEWHERE, advice)
        else:
            yield Finding(area, "fail", str(study.problem))
        return
    problems = [*study.missing, *preflight_problems(study.plan, study.run)]
    yield from (Finding(area, "note" if FETCHED in problem else "fail", problem) for problem in problems)
    if not problems:
        yield Finding(area, "ok", f"{study.plan.file} is valid, and its models and data are here")


def endpoints_of(study: KnownStudy) -> list[EndpointSettings]:
    sources = study.plan.sources() if study.plan else []
    return [source.settings for source in sources if isinstance(source, EndpointSource)]


def _usable_gpus() -> int:
    try:
        command = [sys.executable, "-P", "-c", COUNT_GPUS]
        return int(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    except (subprocess.SubprocessError, ValueError):
        return 0


def _for_extra(requirements: Iterable[Requirement], extra: str) -> list[Requirement]:
    return [one for one in requirements if one.marker is None or one.marker.evaluate({"extra": extra})]


def _faults(requirements: Iterable[Requirement]) -> tuple[list[str], list[str]]:
    """The names of the requirements that are not installed, and a phrase for each that has the wrong version."""
    absent, unfit = [], []
    for wanted in requirements:
        try:
            if not wanted.specifier.contains(installed := version(wanted.name), prereleases=True):
                unfit.append(f"{wanted.name} is {installed}, and should be {wanted.specifier}")
        except PackageNotFoundError:
            absent.append(wanted.name)
    return absent, unfit


def _check_endpoint(endpoint: EndpointSettings) -> Finding:
    """Check that a server lists the model. Only model names are repeated from it, since an error may quote the key."""
    label, variable = endpoint.label, endpoint.key_variable
    try:
        listing = list_models(endpoint, PATIENCE_SECONDS)
    except UserError as error:
        return Finding("endpoint", "fail", str(error))
    if listing is None:
        return Finding("endpoint", "fail", f"{label} does not answer.", "Start the server, or correct `url`.")
    status, models = listing.status, listing.models
    if status == 401:
        cause = f"refuses the key in {variable}" if variable else "needs a key"
        advice = "Set a key that may list models and use this one." if variable else "Name its `key_variable`."
        return Finding("endpoint", "fail", f"{label} {cause}.", advice)
    if status >= 500:
        return Finding("endpoint", "fail", f"{label} answers with status {status}.", "Look at the server's log.")
    if models is None:
        advice = (
            "Some servers list none. If a run fails too, check that `url` ends as the server's docs say, as in /v1."
        )
        return Finding("endpoint", "note", f"{label} answers (status {status}), and lists no models.", advice)
    if not listing.has(endpoint.model):
        listed = ", ".join(name[:80] for name in models[:SHOWN_MODELS]) + ", …" * bool(models[SHOWN_MODELS:])
        return Finding("endpoint", "note", f"{label} is not among its models: {listed or 'none'}", "Check `model`.")
    return Finding("endpoint", "ok", label)
