"""The numeric core of rpa-lab. The names in `__all__` are its public API, and load on first use."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rpa_core.algorithms.method import Method, Setup, Trace
    from rpa_core.benchmarks.benchmark import Benchmark
    from rpa_core.data.source import DataSource
    from rpa_core.envs.chat import ChatEnv, Episode
    from rpa_core.judges.judge import Case, Judge
    from rpa_core.study.study import load_study
    from rpa_core.types.errors import UserError
    from rpa_core.types.output_format import Output, split_output
    from rpa_core.types.rollouts import NOT_APPLICABLE, Group, Prompt, Turn, Verdict

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# On a CPU, oneDNN and PyTorch's layer over it each keep a kernel for the last 1,024 shapes of product. Every length of
# prompt is a new shape, so memory would grow with the items. One pass through a model needs far fewer.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
# A thread that waits for another spins thirty times as long by default, which on a busy CPU starves the other.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
# Large tensors get fresh memory, and take far fewer page faults in huge pages.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__all__ = [
    "NOT_APPLICABLE",
    "Benchmark",
    "Case",
    "ChatEnv",
    "DataSource",
    "Episode",
    "Group",
    "Judge",
    "Method",
    "Output",
    "Prompt",
    "Setup",
    "Trace",
    "Turn",
    "UserError",
    "Verdict",
    "load_study",
    "split_output",
]

_MODULES = {
    "NOT_APPLICABLE": "types.rollouts",
    "Benchmark": "benchmarks.benchmark",
    "Case": "judges.judge",
    "ChatEnv": "envs.chat",
    "DataSource": "data.source",
    "Episode": "envs.chat",
    "Group": "types.rollouts",
    "Judge": "judges.judge",
    "Verdict": "types.rollouts",
    "Method": "algorithms.method",
    "Output": "types.output_format",
    "Prompt": "types.rollouts",
    "Setup": "algorithms.method",
    "Trace": "algorithms.method",
    "Turn": "types.rollouts",
    "UserError": "types.errors",
    "load_study": "study.study",
    "split_output": "types.output_format",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rpa_core' has no attribute {name!r}")
    return getattr(import_module(f"rpa_core.{_MODULES[name]}"), name)
