"""What would stop a study whose sources are all here, and can be seen before any work."""

from collections.abc import Iterator
from importlib.util import find_spec

from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.launchers.job import Gpus, Launcher
from rpa_assets.sources.model_files import window_of
from rpa_assets.stages.conversations import ConversationsStage
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.policy import PolicyStage
from rpa_assets.stages.replies import RepliesStage
from rpa_assets.stages.samplers import missing_vllm, server_obstacles
from rpa_assets.stages.speakers import AnyModel
from rpa_assets.stages.stage import Resolution, Stage
from rpa_assets.stages.training import Model, TrainingStage
from rpa_core.config.loading import place
from rpa_core.errors import UserError
from rpa_core.rubrics.sandbox.bubblewrap import sandbox_problem


def obstacles(plan: Plan, run: Resolution, launcher: Launcher | None = None) -> list[str]:
    """A message for each thing that would stop the study. A model that the run did not find is passed over."""
    launcher = launcher or chosen_launcher()
    try:
        found = list(_missing_gpus(plan, launcher.gpus(), remote=launcher.remote))
    except UserError as error:
        found = [str(error)]
    found += _missing_sandbox(plan) if launcher.remote else missing_software(plan)
    for stage in plan.stages:
        for keys, model, tokens in _writers(stage):
            if isinstance(model, Model) and (resolved := run.sources.get(model.base)):
                window = window_of(model.base.weights(resolved).folder)
                if window and tokens >= window:
                    cause = f"{tokens} leaves no room for a prompt, since '{model.base.name}' takes {window} tokens"
                    found.append(f"{place(plan.file, *keys, 'max_new_tokens')}: {cause}")
    return list(dict.fromkeys(found + server_obstacles(plan, run)))


def missing_software(plan: Plan) -> list[str]:
    """What the study's workers would lack on this machine. A cluster's nodes are asked the same."""
    found = _missing_sandbox(plan) + missing_vllm(plan)
    if _quantizes(plan) and not find_spec("bitsandbytes"):
        found.append(f"{plan.file}: `tuning: qlora` needs bitsandbytes; install this project with the extra `qlora`")
    return found


def _missing_sandbox(plan: Plan) -> list[str]:
    if plan.study.arcane and plan.study.arcane.needs_sandbox and (problem := sandbox_problem()):
        instead = "Or set `tasks.code_rules: false`, and leave python out of `worker.tools`."
        return [f"{place(plan.file, 'arcane')}: {problem} {instead}"]
    return []


def _missing_gpus(plan: Plan, gpus: Gpus, *, remote: bool) -> Iterator[str]:
    there = "in the Ray cluster" if remote else "visible"
    more = ". If its autoscaler can add a node that has them, set RPA_RAY_GPUS to that node's GPUs." if remote else ""
    if (wanted := plan.study.min_gpus) > gpus.total:
        yield f"{place(plan.file, 'min_gpus')}: the study needs {wanted} GPUs, and {gpus.total} are {there}{more}"
    if _quantizes(plan) and not gpus.most:
        yield f"{plan.file}: `tuning: qlora` needs a GPU, and none is {there}; use `lora` on a CPU"
    largest = max(plan.stages, key=lambda stage: stage.devices)
    on_cpu = not gpus.most and (largest.devices < 2 or plan.study.compute.cpu_ranks)
    if gpus.most < largest.devices and not on_cpu:
        has = f"no node of the Ray cluster has more than {gpus.most}" if remote else f"{gpus.most} are visible"
        needs = f"{largest.label.key} needs {largest.devices} GPUs on one machine"
        instead = f"set `gpus: {gpus.most}`" if gpus.most else "leave `gpus` out, or set `compute.cpu_ranks: true`"
        yield f"{place(plan.file, 'gpus')}: {needs}, and {has}; {instead}{more}"


def _quantizes(plan: Plan) -> bool:
    return any(isinstance(stage, TrainingStage) and stage.settings().get("tuning") == "qlora" for stage in plan.stages)


def refuse_obstacles(plan: Plan, run: Resolution, launcher: Launcher | None = None) -> None:
    if found := obstacles(plan, run, launcher):
        raise UserError("\n".join(found))


def _writers(stage: Stage) -> Iterator[tuple[tuple[str, ...], AnyModel, int]]:
    """The heading of each `max_new_tokens`, the model that it limits, and its value."""
    if isinstance(stage, PolicyStage):
        yield ("rl",), stage.start, stage.method.max_new_tokens
    if isinstance(stage, RepliesStage | ConversationsStage):
        yield ("evaluate",), stage.voice.model, stage.voice.decoding.max_new_tokens
    if isinstance(stage, ConversationsStage):
        yield ("evaluate", "conversations", "user"), stage.user.model, stage.user.decoding.max_new_tokens
