"""Sampling through vLLM, from whichever weights the model has at each call. They reach it as files."""

import hashlib
import math
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import PeftModel
from safetensors.torch import save_file
from torch import Tensor
from transformers.core_model_loading import revert_weight_conversion

from rpa_core.inference.sampler import Request, Sampling
from rpa_core.inference.vllm.engine import Drawn, Engine, EngineRequest, WeightFiles
from rpa_core.models.policy import Policy
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Rollout, Segment

KEPT_ADAPTERS = 2
"""The policy's, and the one that RL began with, which replay keeps coming back to."""
WIDEST_GAP = 0.5
"""A mean gap in log-probability that rounding does not reach, even over a group of very few tokens."""
PROBE_REPLIES, PROBE_TOKENS, WIDEST_PROBE_GAP = 4, 16, 0.2
Current = Callable[[], tuple[WeightFiles | None, WeightFiles | None]]
"""The whole weights, unless they are those that the engine started with, and the adapter, if there is one."""


class VllmSampler:
    """A `Sampler` over a vLLM engine. It takes no constraints. Without a `trainer`, log-probabilities are NaN."""

    def __init__(self, engine: Engine, current: Current, trainer: Policy | None = None) -> None:
        self._engine, self._current, self._trainer = engine, current, trainer
        self._adapters: dict[str, ExitStack] = {}
        # Two stages may give one server the same adapter, and neither may unload the other's.
        self._owner = uuid.uuid4().hex[:8]
        self._compared: list[str] | None = None

    def sample(
        self, requests: Sequence[Request], sampling: Sampling, progress: Progress | None = None
    ) -> list[list[Rollout]]:
        if self._trainer and sampling.temperature and sampling.top_p < 1 and self._engine.processed:
            raise UserError("vLLM gives log-probabilities after top-p: start its server without --logprobs-mode")
        whole, adapter = self._current()
        jobs = [_job(request, sampling, scored=self._trainer is not None) for request in requests]
        drawn: dict[int, list[Rollout]] = {}
        results: dict[int, list[Rollout]] = {}

        def finish(index: int, rollouts: list[Rollout]) -> None:
            results[index] = rollouts
            if ended := requests[index].ended:
                ended(rollouts)

        if progress:
            progress(0, len(requests))
        with self._engine.holding(whole), closing(self._engine.generate(jobs, self._loaded(adapter))) as answers:
            for index, replies in answers:
                drawn[index] = _rollouts(replies, requests[index], sampling)
                if self._as_asked(requests[index], sampling):
                    finish(index, drawn[index])
                if progress:
                    progress(len(drawn), len(requests))
        # The trainer's passes wait until the engine has given the device's memory back.
        if self._trainer and drawn and (digests := [f.digest for f in (whole, adapter) if f]) != self._compared:
            index = max(drawn, key=lambda index: sum(len(rollout.tokens) for rollout in drawn[index]))
            temperature = self._reported_at(requests[index], sampling)
            _refuse_another_model(self._trainer, requests[index], drawn[index], temperature, WIDEST_GAP)
            self._compared = digests
        for index in sorted(drawn.keys() - results.keys()):
            finish(index, self._tempered(requests[index], drawn[index], sampling))
        return [results[index] for index in range(len(requests))]

    def heeds_adapter(self) -> bool:
        """Whether the adapter changes vLLM's output. vLLM silently ignores one whose layers it does not find."""
        request = Request((1, 2, 3), 1, 0)
        return self._probe(request, 2) != self._probe(request, 2, adapted=False)

    def compare_with(self, policy: Policy, prompt: tuple[int, ...], room: int) -> None:
        """Raise if the engine's log-probabilities differ from `policy`'s. The prompt leaves `room` for a reply."""
        request = Request(prompt, PROBE_REPLIES, 0)
        _refuse_another_model(policy, request, self._probe(request, min(PROBE_TOKENS, room)), 1.0, WIDEST_PROBE_GAP)

    def close(self) -> None:
        with ExitStack() as files:
            while self._adapters:
                files.push(self._adapters.popitem()[1])
            self._engine.close()

    def _probe(self, request: Request, tokens: int, *, adapted: bool = True) -> list[Rollout]:
        (whole, adapter), sampling = self._current(), Sampling(tokens, frozenset())
        with self._engine.holding(whole):
            name = self._loaded(adapter) if adapted else None
            ((_, replies),) = self._engine.generate([_job(request, sampling, scored=True)], name)
        return _rollouts(replies, request, sampling)

    def _loaded(self, adapter: WeightFiles | None) -> str | None:
        """Load the adapter if needed, and return its name, which also keys vLLM's prefix cache."""
        if adapter is None:
            return None
        name = f"{adapter.digest}-{self._owner}"
        if name in self._adapters:
            self._adapters[name] = self._adapters.pop(name)
            return name
        if len(self._adapters) == KEPT_ADAPTERS:
            least_recent = next(iter(self._adapters))
            with self._adapters.pop(least_recent):
                self._engine.unload_adapter(least_recent)
        with ExitStack() as files:
            self._engine.load_adapter(name, files.enter_context(adapter.opened()))
            self._adapters[name] = files.pop_all()
        return name

    def _reported_at(self, request: Request, sampling: Sampling) -> float:
        """The temperature of the log-probabilities that vLLM gives for this request."""
        return sampling.temperature if self._engine.processed and not _is_greedy(request, sampling) else 1.0

    def _as_asked(self, request: Request, sampling: Sampling) -> bool:
        return self._trainer is None or self._reported_at(request, sampling) == (sampling.temperature or 1.0)

    def _tempered(self, request: Request, rollouts: list[Rollout], sampling: Sampling) -> list[Rollout]:
        """Shift vLLM's log-probabilities by the temperature's effect in the trainer, which keeps the engine's gap."""
        assert self._trainer
        tempered, raw = (_read(self._trainer, request, rollouts, at) for at in (sampling.temperature, 1.0))
        return [
            replace(rollout, logprobs=tuple(given + by for given, by in zip(rollout.logprobs, shift, strict=False)))
            for rollout, shift in zip(rollouts, (tempered - raw).tolist(), strict=True)
        ]


def stored_adapter(folder: Path) -> WeightFiles:
    content = (file.read_bytes() for file in sorted(folder.glob("adapter_*")))
    return WeightFiles(_digest(content), lambda: nullcontext(folder.resolve()))


def stored_weights(folder: Path) -> WeightFiles:
    """`WeightFiles` of a saved model. A stage never changes its files, so only their names and times are hashed."""
    stamps = (f"{file} {file.stat().st_mtime_ns}".encode() for file in sorted(folder.glob("*.safetensors")))
    return WeightFiles(_digest(stamps), lambda: nullcontext(folder))


def live_weights(policy: Policy, scratch: Path) -> WeightFiles:
    """`WeightFiles` of the policy's current trained weights: the adapter, or else all the weights."""
    network = policy.network
    trained = [weight.detach() for weight in network.parameters() if weight.requires_grad]
    if isinstance(network, PeftModel):
        content, write = trained, partial(network.save_pretrained, save_embedding_layers=False)
    else:
        content, write = [_checksums(weight) for weight in trained], partial(_write_whole, network, policy.dtype)
    digest = _digest(values.flatten().view(torch.uint8).cpu().numpy() for values in content)
    return WeightFiles(digest, partial(_written, write, scratch))


@contextmanager
def scrambled(policy: Policy) -> Iterator[None]:
    """Randomize the trainable weights for the block, so that even a new adapter changes the model's output."""
    random = torch.Generator().manual_seed(0)
    kept = {weight: weight.data for weight in policy.network.parameters() if weight.requires_grad}
    try:
        for weight in kept:
            weight.data = (torch.randn(weight.shape, generator=random) * 0.02).to(weight)
        yield
    finally:
        for weight, values in kept.items():
            weight.data = values


def _refuse_another_model(
    policy: Policy, request: Request, rollouts: list[Rollout], temperature: float, widest: float
) -> None:
    pairs = zip(rollouts, _read(policy, request, rollouts, temperature).tolist(), strict=True)
    gaps = [abs(a - b) for rollout, own in pairs for a, b in zip(rollout.logprobs, own, strict=False)]
    # A low temperature magnifies rounding too.
    if not (gap := sum(gaps) / len(gaps) * min(temperature, 1.0)) <= widest:
        raise UserError(
            f"vLLM does not compute the study's model: their log-probabilities differ by {gap:.2f} a token. "
            "Start a server again with the study's weights and revision, or set `compute.sampler: transformers`."
        )


@torch.no_grad()
def _read(policy: Policy, request: Request, rollouts: list[Rollout], temperature: float) -> torch.Tensor:
    return policy.logprobs(request.prompt, [rollout.tokens for rollout in rollouts], temperature)


def _is_greedy(request: Request, sampling: Sampling) -> bool:
    return request.origin == "greedy" or sampling.temperature == 0


def _job(request: Request, sampling: Sampling, *, scored: bool) -> EngineRequest:
    greedy = _is_greedy(request, sampling)
    parameters = {
        "n": 1 if greedy else request.count,
        "temperature": 0.0 if greedy else sampling.temperature,
        "top_p": 1.0 if greedy else sampling.top_p,
        # vLLM gives reply i the seed + i, so neighbouring seeds would share replies.
        "seed": int(np.random.default_rng(request.seed).integers(2**62)),
        "max_tokens": sampling.max_new_tokens,
        "stop_token_ids": sorted(sampling.stop_tokens),
        "ignore_eos": True,
        "logprobs": 0 if scored else None,
    }
    # What is left out, a server takes from the model's generation_config.json.
    neutral = {"top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
    return EngineRequest(request.prompt, parameters | neutral)


def _rollouts(replies: Sequence[Drawn], request: Request, sampling: Sampling) -> list[Rollout]:
    rollouts = []
    for reply in replies:
        tokens = tuple(reply.tokens)
        finished = bool(tokens) and tokens[-1] in sampling.stop_tokens
        if not finished and len(tokens) < sampling.max_new_tokens:
            raise UserError(
                f"vLLM ended a reply at {len(tokens)} of {sampling.max_new_tokens} tokens, after a prompt of "
                f"{len(request.prompt)}. Raise `compute.vllm.memory_share`, or start a server with a larger "
                "--max-model-len and with --generation-config vllm."
            )
        logprobs = tuple(reply.logprobs or [math.nan] * len(tokens))
        rollouts.append(Rollout((Segment(tokens),), logprobs, request.origin, finished, by_engine=True))
    return rollouts * request.count if _is_greedy(request, sampling) else rollouts


def _checksums(weight: Tensor) -> Tensor:
    """The exact sum of each row's bits, so that the weights need not leave the device to be told apart."""
    return weight.view(torch.int32 if weight.itemsize == 4 else torch.int16).sum(-1, dtype=torch.int64)


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:20]


def _write_whole(network: Any, dtype: torch.dtype, folder: Path) -> None:
    """Save all weights in `dtype`. `save_pretrained` would write float32, and only on the first rank."""
    weights = {name: weight.detach().to("cpu", dtype) for name, weight in network.named_parameters()}
    original = revert_weight_conversion(network, weights | _persistent_buffers(network))
    save_file({name: weight.contiguous() for name, weight in original.items()}, folder / "model.safetensors")


def _persistent_buffers(network: Any) -> dict[str, Tensor]:
    saved = network.state_dict()
    return {name: buffer.cpu() for name, buffer in network.named_buffers() if name in saved}


@contextmanager
def _written(write: Callable[[Path], None], scratch: Path) -> Iterator[Path]:
    folder = scratch.resolve() / f"sampler-{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        write(folder)
        # safetensors leaves a file to its owner alone, and a server may run as another user.
        for file in folder.iterdir():
            file.chmod(folder.stat().st_mode & 0o666)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
