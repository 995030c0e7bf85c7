"""What would keep vLLM from serving a study, and can be seen before any work."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpa_assets.sources.model_files import window_of
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.policy import PolicyStage
from rpa_assets.stages.speakers import ChatModelSpec
from rpa_assets.stages.stage import Resolution, Stage
from rpa_assets.stages.training import Model
from rpa_core.config.loading import place
from rpa_core.errors import UserError
from rpa_core.generation.vllm.limits import adapter_settings, why_not_served
from rpa_core.generation.weights import Weights

if TYPE_CHECKING:
    from rpa_core.generation.vllm.client import Client


@dataclass(frozen=True)
class _Need:
    """A model that some stage samples from."""

    model: Model
    new_tokens: int
    nucleus: bool = False
    """It is trained on replies that were drawn with top-p."""


def missing_vllm(plan: Plan) -> list[str]:
    compute = plan.study.compute
    if compute.sampler != "vllm" or compute.vllm.url or find_spec("vllm"):
        return []
    advice = "install this project with the extra `vllm`, name a server as `compute.vllm.url`, or use `auto`"
    return [f"{place(plan.file, 'compute', 'sampler')}: vLLM is not installed; {advice}"]


def server_obstacles(plan: Plan, run: Resolution) -> list[str]:
    compute = plan.study.compute
    if compute.sampler == "transformers" or not compute.vllm.url:
        return []
    from rpa_core.generation.vllm.client import Client

    try:
        with closing(Client(compute.vllm)) as client:
            _check_server(client, [need for stage in plan.stages for need in _needs(stage)], run)
    except UserError as error:
        return [f"{place(plan.file, 'compute', 'vllm', 'url')}: {error}"]
    return []


def _needs(stage: Stage) -> Iterator[_Need]:
    if isinstance(stage, PolicyStage) and stage.method.tuning != "qlora":
        yield _Need(stage.result(), stage.method.max_new_tokens, stage.method.top_p < 1)
    for voice in (getattr(stage, role, None) for role in ("voice", "user", "teacher")):
        if isinstance(voice, ChatModelSpec) and isinstance(voice.model, Model):
            yield _Need(voice.model, voice.decoding.max_new_tokens)


def _check_server(client: "Client", needs: Sequence[_Need], run: Resolution) -> None:
    """It must have one of the study's models. The others are sampled where their stages run."""
    from rpa_core.generation.vllm.server import NO_WHOLE_WEIGHTS

    has = client.model["root"]
    found = {need: need.model.base.weights(run.sources[need.model.base]) for need in needs if _is_found(need, run)}
    served = {need: weights for need, weights in found.items() if client.serves(weights)}
    if needs and not served and all(_is_found(need, run) for need in needs):
        wanted = found[needs[0]].source or found[needs[0]].folder
        raise UserError(
            f"{client.label} has '{has}', and the study samples from '{wanted}'. "
            "Serve that model, or if the server has a copy of it, give it that name with --served-model-name."
        )
    for need, weights in served.items():
        longest = min(need.model.style.max_tokens + need.new_tokens, window_of(weights.folder) or 2**31)
        if longest > client.model["max_model_len"]:
            raise UserError(
                f"{client.label} takes {client.model['max_model_len']} tokens, and a prompt with its reply may have "
                f"{longest}. Raise its --max-model-len, or lower `prompt.max_tokens`."
            )
    if any(_has_whole_weights(need.model) for need in served) and client.weight_version() is None:
        raise UserError(f"the study has `tuning: full`, and {client.label} {NO_WHOLE_WEIGHTS}")
    if any(need.nucleus for need in served) and client.processed:
        raise UserError(f"{client.label} gives log-probabilities after `top_p`. Start it without --logprobs-mode.")
    rank = max((_rank(need.model, weights) for need, weights in served.items()), default=0)
    if rank and run.workspace.root.exists():
        _try_an_adapter(client, rank, run.workspace.root)


def _is_found(need: _Need, run: Resolution) -> bool:
    return need.model.base in run.sources


def _has_whole_weights(model: Model) -> bool:
    stage = model.trained
    return stage is not None and (stage.settings().get("tuning") == "full" or _has_whole_weights(stage.start))


def _rank(model: Model, base: Weights) -> int:
    """Of the adapter that the server would be given, or 0."""
    adapter: dict[str, Any] | None
    if model.trained:
        adapter = {"peft_type": "LORA", "r": model.trained.lora.rank} if model.trained.settings().get("lora") else None
    else:
        adapter = adapter_settings(base.adapter) if base.adapter else None
    return adapter["r"] if adapter and not why_not_served(adapter) else 0


def _try_an_adapter(client: "Client", rank: int, workspace: Path) -> None:
    """One that changes nothing shows that the server loads adapters, of this rank, and from the workspace."""
    import numpy as np
    from safetensors.numpy import save

    # vLLM fails on an adapter of no layers. It takes one called `base_layer`, whichever layers its model has.
    shapes = {"A": (rank, 1), "B": (1, rank)}
    zeros = {f"check.base_layer.lora_{part}.weight": np.zeros(shape, "float32") for part, shape in shapes.items()}
    with tempfile.TemporaryDirectory(prefix="vllm-check-", dir=workspace) as name:
        folder = Path(name)
        folder.chmod(workspace.stat().st_mode)
        settings = {"r": rank, "lora_alpha": 1, "target_modules": []}
        (folder / "adapter_config.json").write_text(json.dumps(settings))
        (folder / "adapter_model.safetensors").write_bytes(save(zeros))
        client.load_adapter(folder.name, folder)
        client.unload_adapter(folder.name)
