"""`Engine`: what the sampler asks of vLLM, and which models vLLM cannot serve. It imports no torch."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

ADAPTER_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""What vLLM takes as its `max_lora_rank`."""
ANY_VALUE = {
    *("peft_type", "peft_version", "task_type", "auto_mapping", "base_model_name_or_path", "revision"),
    *("r", "lora_alpha", "use_rslora", "lora_dropout", "inference_mode", "fan_in_fan_out"),
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"),
    *("megatron_core", "qalora_group_size"),
}
"""vLLM passes over a setting that it does not know, so an adapter may have only those that are known to be safe."""
SOME_VALUES = {"bias": ("none",), "init_lora_weights": (True, "gaussian")}
"""Other ways to begin, such as PiSSA, change the weights under the adapter whenever PEFT loads it."""


@dataclass(frozen=True)
class WeightFiles:
    """A digest of some weights, and a way to get their folder. They are written only if vLLM lacks them."""

    digest: str
    opened: Callable[[], AbstractContextManager[Path]]


@dataclass(frozen=True)
class EngineRequest:
    prompt: tuple[int, ...]
    parameters: dict[str, Any]
    """By the names that vLLM's `SamplingParams` and its server share."""


@dataclass(frozen=True)
class Drawn:
    """One completion from vLLM: its tokens, and their log-probabilities if asked for."""

    tokens: Sequence[int]
    logprobs: Sequence[float] | None


class Engine(Protocol):
    @property
    def processed(self) -> bool:
        """Whether its log-probabilities come after the temperature and top-p. If not, they come before both."""

    def holding(self, whole: WeightFiles | None) -> AbstractContextManager[None]:
        """A context in which the engine serves these full weights, or its initial ones, with no stale cache."""

    def load_adapter(self, name: str, folder: Path) -> None:
        """Load a LoRA adapter. The folder must stay until it is unloaded, since vLLM may read it again."""

    def unload_adapter(self, name: str) -> None: ...

    def generate(
        self, jobs: Sequence[EngineRequest], adapter: str | None
    ) -> Generator[tuple[int, list[Drawn]], None, None]:
        """Each job's index and replies, as soon as all of them have ended."""

    def close(self) -> None: ...


def adapter_room(rank: int) -> int:
    """The `max_lora_rank` that an adapter needs."""
    return min(room for room in ADAPTER_RANKS if room >= rank)


def adapter_settings(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "adapter_config.json").read_bytes())


def why_not_served(adapter: dict[str, Any]) -> str | None:
    """Why vLLM cannot serve an adapter with this PEFT config, or None if it can."""
    if adapter.get("peft_type") != "LORA":
        return "the adapter is not a LoRA"
    for key, value in adapter.items():
        if value and key not in ANY_VALUE and value not in SOME_VALUES.get(key, ()):
            return f"the adapter sets `{key}`"
    if adapter["r"] > ADAPTER_RANKS[-1]:
        return f"the adapter's rank is above {ADAPTER_RANKS[-1]}"
    return None
