"""Colocated vLLM: an engine on the stage's own device. On a GPU it holds memory only while it samples."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import patch_environment

from rpa_core.inference.vllm.engine import Drawn, EngineRequest, WeightFiles, adapter_room
from rpa_core.models.device import dtype_name
from rpa_core.types.errors import UserError

ADVICE = "Its own log says more. Change `compute.vllm.memory_share`, or set `compute.sampler: transformers`."


class EngineNotStarted(UserError):
    """Raised when vLLM cannot start with a model, which transformers may still sample."""


class ColocatedEngine:
    """An `Engine` in a child process, so that vLLM's process group and allocator never meet the trainer's."""

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        dtype: torch.dtype,
        *,
        adapter_rank: int | None,
        processed: bool,
        memory_share: float,
        eager: bool,
        rows: int | None,
    ) -> None:
        self.processed, self._sleeps = processed, device.type == "cuda"
        self._whole: str | None = None
        self._adapters: dict[str, Any] = {}
        self._numbers = count(1)
        self._asleep = False
        arguments: dict[str, Any] = {
            "dtype": dtype_name(dtype),
            "skip_tokenizer_init": True,
            # A multimodal model's processor would want the tokenizer, and its towers memory.
            "language_model_only": True,
            "generation_config": "vllm",
            # As long as fits, since few devices hold a cache for the whole of a large window.
            "max_model_len": -1,
            "gpu_memory_utilization": memory_share,
            "enable_prefix_caching": True,
            "enable_sleep_mode": self._sleeps,
            "enforce_eager": eager,
            "logprobs_mode": "processed_logprobs" if processed else "raw_logprobs",
        }
        if adapter_rank:
            arguments |= {"enable_lora": True, "max_lora_rank": adapter_room(adapter_rank), "max_cpu_loras": 2}
        if rows:
            arguments["max_num_seqs"] = rows
        torch.cuda.empty_cache()
        with patch_environment(**_environment(device)):
            from vllm import LLM

            try:
                self._engine = LLM(str(folder), **arguments).llm_engine
            except (RuntimeError, ValueError) as error:
                raise EngineNotStarted(f"vLLM did not start ({_first_line(error)}). {ADVICE}") from None

    @contextmanager
    def holding(self, whole: WeightFiles | None) -> Iterator[None]:
        from vllm.v1.engine.exceptions import EngineDeadError

        try:
            self._wake()
            if whole and whole.digest != self._whole:
                with whole.opened() as folder:
                    self._engine.collective_rpc("reload_weights", kwargs={"weights_path": str(folder)})
                if not self._engine.reset_prefix_cache():
                    raise RuntimeError("vLLM kept the prefix cache of the old weights")
                self._whole = whole.digest
            yield
            if self._sleeps:
                self._engine.sleep(level=1)
                self._asleep = True
        except EngineDeadError:
            raise UserError(f"vLLM's engine stopped, most likely for lack of memory. {ADVICE}") from None

    def load_adapter(self, name: str, folder: Path) -> None:
        from vllm.lora.request import LoRARequest

        self._adapters[name] = LoRARequest(name, next(self._numbers), str(folder))
        self._engine.add_lora(self._adapters[name])

    def unload_adapter(self, name: str) -> None:
        self._engine.remove_lora(self._adapters.pop(name).lora_int_id)

    def generate(
        self, jobs: Sequence[EngineRequest], adapter: str | None
    ) -> Generator[tuple[int, list[Drawn]], None, None]:
        from vllm import SamplingParams
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind

        waiting = {str(next(self._numbers)): index for index in range(len(jobs))}
        lora = self._adapters[adapter] if adapter else None
        try:
            for name, job in zip(waiting, jobs, strict=True):
                if len(job.prompt) >= (longest := self._engine.model_config.max_model_len):
                    raise UserError(f"a prompt has {len(job.prompt)} tokens, and vLLM has room for {longest}. {ADVICE}")
                wanted = SamplingParams(**job.parameters, detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY)
                self._engine.add_request(name, tokens_input(list(job.prompt)), wanted, lora_request=lora)
            while waiting:
                for output in self._engine.step():
                    if output.finished:
                        yield waiting.pop(output.request_id), [_drawn(reply) for reply in output.outputs]
        finally:
            if waiting:
                self._engine.abort_request(list(waiting))

    def close(self) -> None:
        self._engine.engine_core.shutdown()

    def _wake(self) -> None:
        if not self._asleep:
            return
        torch.cuda.empty_cache()
        try:
            self._engine.wake_up()
        except Exception as error:  # The child's errors come back as the base class.
            raise UserError(f"vLLM could not take its memory back ({_first_line(error)}). {ADVICE}") from None
        self._asleep = False


def _environment(device: torch.device) -> dict[str, str]:
    """Environment variables for vLLM. Without a host IP, it opens a socket toward a public name server to find one."""
    defaults = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "VLLM_LOGGING_LEVEL": "WARNING"}
    environment = {name: os.environ.get(name, value) for name, value in defaults.items()}
    environment["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"
    if device.type == "cuda":
        index = torch.cuda.current_device() if device.index is None else device.index
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index].strip() if visible else str(index)
    return environment


def _drawn(reply: Any) -> Drawn:
    tokens = reply.token_ids
    return Drawn(
        tokens, reply.logprobs and [at[token].logprob for token, at in zip(tokens, reply.logprobs, strict=True)]
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
