"""Choosing between transformers, colocated vLLM and a vLLM server, by `compute.sampler`."""

import logging
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import torch
from peft import PeftModel
from transformers import AutoConfig, GenerationConfig

from rpa_core import ranks
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.memory import SHARE_ALONE, SHARE_BESIDE_TRAINER, engine_share
from rpa_core.inference.sampler import Request, Sampler, Sampling
from rpa_core.inference.vllm.colocated import ColocatedEngine, EngineNotStarted
from rpa_core.inference.vllm.engine import Engine, adapter_settings, why_not_served
from rpa_core.inference.vllm.sampler import (
    Current,
    VllmSampler,
    live_weights,
    scrambled,
    stored_adapter,
    stored_weights,
)
from rpa_core.models.device import pick_device, pick_dtype
from rpa_core.models.neeko import has_gates
from rpa_core.models.policy import Policy, load_network, parameter_count
from rpa_core.models.weights import Weights
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Rollout

if TYPE_CHECKING:
    from rpa_core.config.training import ComputeSettings
    from rpa_core.inference.vllm.server import Client

log = logging.getLogger(__name__)

Name = Literal["transformers", "vllm", "vllm server"]
ADAM_BYTES = 8


@dataclass(frozen=True)
class PolicyInTraining:
    """A policy that is being trained, and how its rollouts are sampled."""

    policy: Policy
    temperature: float
    top_p: float
    scratch: Path
    """Where its weights are written for vLLM. A server must be able to read it."""


class ChosenSampler:
    """The `Sampler` that `compute.sampler` selects, for `weights` or the `trainee` that began as them. Loads lazily."""

    def __init__(self, compute: "ComputeSettings", weights: Weights, trainee: PolicyInTraining | None = None) -> None:
        self._compute, self._weights, self._trainee = compute, weights, trainee
        self._device = trainee.policy.device if trainee else pick_device()
        self._dtype = trainee.policy.dtype if trainee else pick_dtype(self._device, compute.dtype)
        self._closing: weakref.finalize | None = None
        self._tried = False
        self._server = self._server_of_model()
        self.name: Name = self._choose()

    @cached_property
    def policy(self) -> Policy:
        return self._trainee.policy if self._trainee else self._load()

    def stop_tokens(self, end_of_turn: int) -> frozenset[int]:
        """`Policy.stop_tokens`, without loading the weights for it."""
        folder = self._weights.folder
        if (folder / "generation_config.json").exists():
            own = GenerationConfig.from_pretrained(folder).eos_token_id
        else:
            own = GenerationConfig.from_model_config(AutoConfig.from_pretrained(folder)).eos_token_id
        return frozenset([end_of_turn, *([own] if isinstance(own, int) else own or [])])

    def sample(
        self, requests: Sequence[Request], sampling: Sampling, progress: Progress | None = None
    ) -> list[list[Rollout]]:
        if self.name != "transformers" and requests and (reason := self._obstacle(requests, sampling)):
            self.close()
            self.name = _instead(reason)
        sampler: Sampler = self._local if self.name == "transformers" else self._vllm
        return sampler.sample(requests, sampling, progress)

    def close(self) -> None:
        """Stop the engine, or restore the server. Garbage collection does this too."""
        if self._closing:
            self._closing()

    def _load(self) -> Policy:
        return Policy(load_network(self._weights, self._device, self._dtype), self._dtype)

    def _obstacle(self, requests: Sequence[Request], sampling: Sampling) -> str | None:
        """Why vLLM cannot serve these requests, or None. These checks need something to sample."""
        if any(request.constraint for request in requests):
            return "it cannot keep a reply to a form"
        if self._tried:
            return None
        try:
            vllm = self._vllm
        except EngineNotStarted as error:
            if self._compute.sampler == "vllm":
                raise
            return str(error).removesuffix(".")
        if self._adapter():
            with scrambled(self._trainee.policy) if self._trainee else nullcontext():
                if not vllm.heeds_adapter():
                    return "the adapter changes nothing there, as when vLLM has other names for the layers"
        # A server is known only by a name, and its replies are stored as those of these weights.
        if self._server and not self._trainee:
            vllm.compare_with(self._load(), requests[0].prompt, sampling.max_new_tokens)
        self._tried = True
        return None

    def _server_of_model(self) -> "Client | None":
        if self._compute.sampler == "transformers" or not self._compute.vllm.url:
            return None
        from rpa_core.inference.vllm.server import Client

        client = Client(self._compute.vllm)
        if client.serves(self._weights):
            return client
        log.info("This model is sampled here, since %s has '%s'.", client.label, client.model["root"])
        client.close()
        return None

    def _choose(self) -> Name:
        compute, on_gpu = self._compute, self._device.type == "cuda"
        demanded = compute.sampler == "vllm" and not compute.vllm.url
        if compute.sampler == "transformers" or not (self._server or demanded or (on_gpu and find_spec("vllm"))):
            return "transformers"
        adapter = self._adapter()
        if self._trainee and getattr(self._trainee.policy.network, "is_loaded_in_4bit", False):
            return _instead("it does not compute QLoRA's 4-bit weights")
        if not self._trainee and has_gates(self._weights):
            return _instead("Neeko's adapter differs for each character")
        if adapter and (reason := why_not_served(adapter)):
            return _instead(reason)
        if adapter and on_gpu and self._dtype == torch.float32 and not self._server:
            return _instead("its LoRA kernels take no float32")
        if self._reloads_tied_head() and (self._server.is_on_cpu() if self._server else not on_gpu):
            return _instead("on a CPU, it keeps its old copy of an output layer that is tied to the embeddings")
        return "vllm server" if self._server else "vllm"

    def _reloads_tied_head(self) -> bool:
        """Whether vLLM would be given whole weights in which the embeddings are the output layer too."""
        if not ((self._trainee and not self._adapter()) or (self._server and self._weights.trained_from)):
            return False
        config = AutoConfig.from_pretrained(self._weights.folder)
        return any(getattr(part, "tie_word_embeddings", False) for part in (config, config.get_text_config()))

    def _adapter(self) -> dict[str, Any] | None:
        if not self._trainee:
            return adapter_settings(self._weights.adapter) if self._weights.adapter else None
        network = self._trainee.policy.network
        return network.peft_config["default"].to_dict() if isinstance(network, PeftModel) else None

    @cached_property
    def _local(self) -> LocalSampler:
        return LocalSampler(self.policy, self._compute.sampling_rows, self._compute.sampling_tokens)

    @cached_property
    def _vllm(self) -> VllmSampler:
        log.info("Sampling with %s.", self._server.label if self._server else "vLLM on this stage's device")
        sampler = VllmSampler(self._engine(), self._current(), self._trainee.policy if self._trainee else None)
        self._closing = weakref.finalize(self, sampler.close)
        return sampler

    def _engine(self) -> Engine:
        if self._server:
            from rpa_core.inference.vllm.server import ServerEngine

            return ServerEngine(self._server, self._weights.pretrained.folder)
        chosen, trainee, adapter = self._compute.vllm, self._trainee, self._adapter()
        return ColocatedEngine(
            self._weights.folder,
            self._device,
            self._dtype,
            adapter_rank=adapter["r"] if adapter else None,
            # Only then are vLLM's processed log-probabilities the ones wanted, and its raw ones not.
            processed=trainee is not None and trainee.temperature != 1 and trainee.top_p == 1,
            memory_share=chosen.memory_share or self._memory_share(),
            eager=chosen.eager,
            rows=self._compute.sampling_rows,
        )

    def _memory_share(self) -> float:
        """The share of the device for an engine, from the model's size and the memory that the stage leaves free."""
        if self._device.type != "cuda":
            return SHARE_BESIDE_TRAINER if self._trainee else SHARE_ALONE
        torch.cuda.empty_cache()
        free, device = torch.cuda.mem_get_info(self._device)
        if self._trainee:
            # The optimizer takes its memory only at the first update.
            trained = sum(one.numel() for one in self._trainee.policy.network.parameters() if one.requires_grad)
            is_sharded = self._compute.sharding == "fsdp" and not self._adapter()
            free -= ADAM_BYTES * trained // (ranks.count() if is_sharded else 1)
        weights = parameter_count(self._weights.folder) * self._dtype.itemsize
        if share := engine_share(weights, device, free, beside_trainer=self._trainee is not None):
            return share
        raise EngineNotStarted(
            f"vLLM's copy of the weights ({weights / 1e9:.1f} GB) and its cache do not fit in the "
            f"{max(free, 0) / 1e9:.1f} GB that the stage leaves free. Name a server as `compute.vllm.url`, "
            "or set `compute.sampler: transformers`."
        )

    def _current(self) -> Current:
        weights, trainee = self._weights, self._trainee
        under = stored_weights(weights.folder) if self._server and weights.trained_from else None
        if not trainee:
            stored = under, stored_adapter(weights.adapter) if weights.adapter else None
            return lambda: stored
        if self._adapter():
            return lambda: (under, live_weights(trainee.policy, trainee.scratch))
        # Gigabytes a step are kept off the workspace, which may be on a network, unless a server needs them there.
        scratch = trainee.scratch if self._server else Path(tempfile.gettempdir())
        return lambda: (live_weights(trainee.policy, scratch), None)


def _instead(reason: str) -> Name:
    log.warning("Sampling with transformers in place of vLLM: %s.", reason)
    return "transformers"
