"""A model's size, and what reading, sampling and training on so many tokens take on one device."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.inference.memory import cache_bytes
from rpa_lab.tools.estimates import rates
from rpa_lab.tools.estimates.rates import Machine

MOST_LOGITS = 2**28


@dataclass(frozen=True)
class ModelShape:
    parameters: float
    active: float
    """The parameters that multiply each token: no table of embeddings, and only some of a mixture's experts."""
    layers: int
    width: int
    inner: int
    cached: int
    """The keys and values of one token, in all layers."""
    vocabulary: int

    def adapter(self, rank: int) -> float:
        """The approximate parameter count of a LoRA on every linear layer."""
        return self.layers * rank * (10 * self.width + 3 * self.inner)


def configured_shape(folder: Path) -> ModelShape | None:
    """A model's shape from its config.json, or None if that is not laid out as Llama's is."""
    try:
        whole = json.loads((folder / "config.json").read_bytes())
        return _shape({"tie_word_embeddings": whole.get("tie_word_embeddings")} | (whole.get("text_config") or whole))
    except (OSError, ValueError, KeyError, TypeError, ArithmeticError):
        return None


def named_shape(name: str) -> ModelShape | None:
    """Guess a shape from the size in a name such as `Qwen3-8B` or `SmolLM2-135M`, in Qwen3-8B's proportions."""
    found = re.search(r"(?<![\w.])(\d{1,4}(?:\.\d+)?)([bm])(?![a-z0-9])", name.rpartition("/")[2], re.IGNORECASE)
    listed = next((size for part, size in rates.PARAMETERS.items() if part in name), 0)
    if not (parameters := float(found[1]) * (1e9 if found[2] in "bB" else 1e6) if found else listed):
        return None
    scale = (parameters / 8.2e9) ** (1 / 3)
    layers, width = max(round(36 * scale), 1), round(4096 * scale)
    return ModelShape(parameters, parameters, layers, width, 3 * width, layers * width // 2, 150_000)


@dataclass(frozen=True)
class Cost:
    """The tokens, judge calls, time, memory and disk of some work."""

    tokens_read: float = 0.0
    """By any model, with no gradient. A prompt that a group shares counts once."""
    tokens_written: float = 0.0
    tokens_trained: float = 0.0
    judge_calls: float = 0.0
    judge_cost: float = 0.0
    """In the currency of the judges' prices."""
    seconds: float = 0.0
    held_gb: float = 0.0
    """Memory that stays taken until the stage ends, such as that of weights."""
    working_gb: float = 0.0
    """Memory that is given back after the work, such as that of activations or a KV cache."""
    disk_gb: float = 0.0
    checkpoints_gb: float = 0.0
    """Disk that is given back when the stage ends."""

    @property
    def memory_gb(self) -> float:
        return self.held_gb + self.working_gb

    @property
    def tokens(self) -> float:
        return self.tokens_read + self.tokens_written + self.tokens_trained

    def __add__(self, other: "Cost") -> "Cost":
        """The cost of one after the other: everything adds up but working memory, which is the larger."""
        added = Cost(**{name: value + getattr(other, name) for name, value in vars(self).items()})
        return replace(added, working_gb=max(self.working_gb, other.working_gb))

    def __mul__(self, times: float) -> "Cost":
        """The cost of repeating the work, which takes no more space."""
        return Cost(**{name: value if name.endswith("_gb") else value * times for name, value in vars(self).items()})

    def among(self, devices: int) -> "Cost":
        """The cost when so many devices divide the work, each with its own copy of the model."""
        return replace(self, seconds=self.seconds / devices)


def total_cost(costs: Iterable[Cost]) -> Cost:
    return sum(costs, Cost())


@dataclass(frozen=True)
class LoadedModel:
    """A model on a device. Only `load` counts the weights' memory. The costs of training are the minimum."""

    shape: ModelShape
    machine: Machine
    dtype: str = "auto"

    @property
    def weights_gb(self) -> float:
        return self.shape.parameters * self._bytes / 1e9

    def load(self) -> Cost:
        return Cost(seconds=self.weights_gb * 1e9 / rates.LOADING_BYTES_A_SECOND, held_gb=self.weights_gb)

    def read(self, tokens: float, length: float) -> Cost:
        """The cost of forward passes over `tokens` in all, in sequences `length` long."""
        return Cost(tokens_read=tokens, seconds=tokens * self._forward_seconds(length))

    def sample(
        self, prompts: float, length: float, replies: float, reply: float, compute: ComputeSettings, shared: float = 0
    ) -> Cost:
        """The cost of sampling `replies` to each prompt, as many at once as the sampler has rows and KV cache for.

        On average, a prompt reuses a prefix of `shared` tokens from the one before.
        """
        if not prompts:
            return Cost()
        shape, speed, written = self.shape, self.machine.rates(self.dtype), prompts * replies * reply
        cached, a_group = shape.cached * (self._bytes if self.machine.gpus else 4), length + replies * reply
        on_gpu = cache_bytes(self.weights_gb * 1e9, self.machine.memory_gb * 1e9) / cached
        room = compute.sampling_tokens or (on_gpu if self.machine.gpus else rates.CPU_CACHE_TOKENS)
        groups = min(prompts, max(min((compute.sampling_rows or speed.rows) // replies, room // a_group), 1))
        a_pass = shape.layers * speed.layer_seconds + shape.active * self._bytes / speed.bandwidth
        a_token = self._forward_seconds(length + reply) + cached * (length / replies + reply / 2) / speed.bandwidth
        return self.read(prompts * (length - shared), length) + Cost(
            tokens_written=written,
            seconds=written * (a_pass / (groups * replies) + a_token),
            working_gb=cached * groups * a_group / 1e9,
        )

    def train(
        self, tokens: float, length: float, together: float, scored: float, *, full: bool, checkpointing: bool
    ) -> Cost:
        """The cost of training on `tokens`. A micro-batch has `together` of them, of which `scored` have a loss."""
        shape = self.shape
        a_layer = rates.ACTIVATIONS * (8 * shape.width + 4 * shape.inner)
        kept = shape.layers * shape.width + a_layer if checkpointing else shape.layers * a_layer
        logits = 3 * 4 * min(scored * shape.vocabulary, MOST_LOGITS)
        return Cost(
            tokens_trained=tokens,
            # An adapter's backward pass takes no gradient of the frozen weights.
            seconds=tokens * self._forward_seconds(length) * (2 + full + checkpointing),
            working_gb=(together * kept * self._bytes + logits) / 1e9,
        )

    @property
    def _bytes(self) -> int:
        return self.machine.value_bytes(self.dtype)

    def _forward_seconds(self, length: float) -> float:
        operations = 2 * self.shape.active + 2 * self.shape.layers * self.shape.width * length
        return operations / self.machine.rates(self.dtype).arithmetic


def calling(server: EndpointSettings, calls: float, read: float, written: float) -> Cost:
    """The cost of calls to a server, each of which reads and writes so many tokens."""
    paced = calls * 60 / server.requests_per_minute if server.requests_per_minute else 0
    seconds = max(-(-calls // server.concurrency) * rates.CALL_SECONDS, paced)
    return Cost(tokens_read=calls * read, tokens_written=calls * written, seconds=seconds)


def _shape(config: dict[str, Any]) -> ModelShape:
    layers, width, heads = config["num_hidden_layers"], config["hidden_size"], config["num_attention_heads"]
    head, key_heads = config.get("head_dim") or width // heads, config.get("num_key_value_heads") or heads
    experts = config.get("num_experts") or config.get("num_local_experts") or 0
    inner = (experts and config.get("moe_intermediate_size")) or config["intermediate_size"]
    chosen = config.get("num_experts_per_tok", 1) if experts else 1
    attention, expert = 2 * width * head * (heads + key_heads), 3 * width * inner
    table = config["vocab_size"] * width
    return ModelShape(
        layers * (attention + max(experts, 1) * expert) + table * (1 if config["tie_word_embeddings"] else 2),
        layers * (attention + chosen * expert) + table,
        layers,
        width,
        chosen * inner,
        2 * layers * key_heads * head,
        config["vocab_size"],
    )
