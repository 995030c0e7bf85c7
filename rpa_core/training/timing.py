"""Timing a training step by phase, with its throughput and peak memory."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rpa_core import ranks


def peak_memory_gb(device: torch.device) -> float:
    """Peak memory so far: of tensors on a GPU, and of the whole process on a CPU."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


class StepClock:
    """Times a step by phase. Each moment belongs to one phase, so the phases add up to the step."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.start()

    def start(self, phase: str = "other") -> None:
        self._seconds: dict[str, float] = {}
        self._phase, self._since = phase, self._now()

    def switch(self, phase: str) -> None:
        now = self._now()
        self._seconds[self._phase] = self._seconds.get(self._phase, 0.0) + now - self._since
        self._phase, self._since = phase, now

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Count the block's time under `name`, pausing the phase that was running."""
        outer = self._phase
        self.switch(name)
        yield
        self.switch(outer)

    def metrics(self, tokens: int) -> dict[str, float]:
        """Phase times, throughput and peak memory (the most of any rank) of the step so far. All ranks must call it."""
        self.switch(self._phase)
        whole = sum(self._seconds.values())
        return {f"time/{phase}": seconds for phase, seconds in self._seconds.items()} | {
            "seconds": whole,
            "tokens_per_second": tokens / whole,
            "peak_memory_gb": max(ranks.gather(peak_memory_gb(self._device))),
        }

    def _now(self) -> float:
        # A GPU is still at work when the call that gave it the work returns.
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        return time.perf_counter()
