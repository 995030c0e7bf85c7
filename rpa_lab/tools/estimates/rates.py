"""Every speed and size that an estimate assumes. They are round figures; only a CPU's have been checked."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from rpa_assets.engine.devices import gpu_gigabytes, visible_gpus


@dataclass(frozen=True)
class Rates:
    arithmetic: float
    """FLOP/s that a whole forward or backward pass reaches."""
    bandwidth: float
    """Bytes a second, of the weights and cached keys that each sampled token must read."""
    layer_seconds: float
    """What a layer costs in a decoding pass, however little it has to do."""
    rows: int
    """Replies that are sampled at once."""


CORE_WITH_BFLOAT16 = Rates(arithmetic=130e9, bandwidth=12e9, layer_seconds=0.5e-3, rows=64)
CORE_IN_FLOAT32 = Rates(arithmetic=45e9, bandwidth=12e9, layer_seconds=0.5e-3, rows=64)
CORES_EXPONENT = 0.8
"""Twice the cores are less than twice as fast."""
GPU = Rates(arithmetic=0.35 * 989e12, bandwidth=0.6 * 3.35e12, layer_seconds=0.05e-3, rows=512)
"""Shares of an H100's stated peaks."""
GPU_NAME, GPU_GB = "an H100", 80.0
GPU_FLOAT32_SHARE = 67 / 989
CPU_CACHE_TOKENS = 16384

STEP_SECONDS = 2.0
WORKER_SECONDS = 6.0
TRAINER_SECONDS = 4.0
"""More for a stage that trains: its libraries, and saving and checking the model."""
LOADING_BYTES_A_SECOND = 1e9
CALL_SECONDS = 2.0
CHECK_SECONDS = 0.01
"""The time to check a reply to a probe. Rules decide most."""

PROCESS_GB, CHECKER_GB = 0.9, 0.7
ACTIVATIONS = 1.5
"""What a backward pass keeps, over the outputs of the layers' own products."""
TRAINED_WEIGHT_BYTES = 20
"""The weight, its gradient, Adam's two moments and the reference's copy (for RL only), all in float32."""

CHECKPOINT_BYTES = 3 * 16
"""Two checkpoints and the one being written: the weight, Adam's moments and the best step's copy (for RL only)."""
COPIES = 2
"""A trained model is stored with its stage, and in MLflow."""

PARAMETERS = {"Mistral-Nemo": 12.2e9, "roberta-large": 355e6}
"""The models of shipped studies whose names state no size."""
BYTES_A_TOKEN = 4.0
PROMPT_TOKENS, REFERENCE_TOKENS, ITEMS = 700, 40, 1000
"""Assumed for data that is not here."""
THOUGHT_TOKENS = 30
QUESTION_TOKENS, VERDICT_TOKENS = 150, 50
"""What a judge reads beside the prompt and the reply, and what one behind a server writes."""
CRITERIA_A_CHARACTER = 5
TRAINING_TASKS, HELDOUT_TASKS, WORKER_TURNS, TURN_TOKENS = 160, 44, 5, 500
"""ARCANE's published split, and a worker's attempt at a task."""


@dataclass(frozen=True)
class Machine:
    gpus: int
    """0 for this machine's CPU."""
    cores: int
    bfloat16: bool
    memory_gb: float
    """Of one device."""

    @property
    def name(self) -> str:
        if self.gpus:
            return f"{self.gpus} GPU{'s' * (self.gpus > 1)} of {self.memory_gb:.0f} GB, as fast as {GPU_NAME}"
        instructions = "with" if self.bfloat16 else "without"
        return f"{self.cores} CPU core{'s' * (self.cores > 1)} {instructions} bfloat16 instructions"

    def value_bytes(self, dtype: str) -> int:
        return 2 if dtype == "bfloat16" or (dtype == "auto" and self.bfloat16) else 4

    def rates(self, dtype: str) -> Rates:
        narrow = self.value_bytes(dtype) == 2
        if self.gpus:
            return GPU if narrow else replace(GPU, arithmetic=GPU.arithmetic * GPU_FLOAT32_SHARE)
        core, cores = CORE_WITH_BFLOAT16 if narrow and self.bfloat16 else CORE_IN_FLOAT32, self.cores**CORES_EXPONENT
        return replace(core, arithmetic=core.arithmetic * cores, bandwidth=core.bandwidth * cores)


def machine_for(gpus: int) -> Machine:
    """This machine, or one with so many GPUs if it has fewer."""
    if count := max(gpus, len(visible_gpus())):
        return Machine(count, 0, True, (gpu_gigabytes() or 0) * 2**30 / 1e9 or GPU_GB)
    described = Path("/proc/cpuinfo")
    flags = described.read_text().split() if described.exists() else []
    threads = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(threads) if threads.isdecimal() and int(threads) else os.cpu_count() or 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return Machine(0, cores, "avx512_bf16" in flags or "amx_bf16" in flags, memory)
