"""Choosing the device and its fastest dtype, reusing its memory, and retrying in smaller pieces when that runs out."""

import ctypes
import gc
import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from rpa_core.types.errors import UserError

log = logging.getLogger(__name__)
Result = TypeVar("Result")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
"""glibc's numbers for these options of malloc."""


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device has native bfloat16. A CPU's emulation is about eight times as slow as float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def pick_dtype(device: torch.device, wanted: str = "auto") -> torch.dtype:
    if wanted == "auto":
        return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
    return getattr(torch, wanted)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities().get('cpu_name') or 'CPU'}, {torch.get_num_threads()} threads"


def reuse_freed_memory() -> None:
    """Have malloc keep what tensors free. It would give it back, and every pass would pay for its page faults again."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_MAX, 0)
    mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def retry_on_oom(work: Callable[[], Result], halve: Callable[[], str | None], advice: str) -> Result:
    """Run `work`, and on running out of memory `halve` and retry. `halve` returns the new limit, or None to give up."""
    while True:
        try:
            return work()
        except torch.OutOfMemoryError:
            limit = halve()
            if limit is None:
                raise UserError(f"the GPU ran out of memory {advice}") from None
        # Only here has the exception let go of the failed attempt's tensors.
        gc.collect()
        torch.cuda.empty_cache()
        log.warning("The GPU ran out of memory. Going on with %s.", limit)
