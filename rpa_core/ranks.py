"""Distributed training: one process (rank) for each GPU, and their collectives, which are no-ops in a lone process.

Every rank runs the same code on the same values. So a function here that exchanges something must be called by all the
ranks, in the same order.
"""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

PATIENCE = timedelta(days=7)
"""A rank may wait hours for another's judge. One that is lost is noticed by the process that started them."""


@dataclass(frozen=True)
class _Place:
    index: int = 0
    count: int = 1
    values: Any = None
    """The group that carries Python's values, which need no room on a GPU."""


_place = _Place()


def join(index: int, count: int, meeting: Path) -> None:
    """Join the process group of `count` local ranks, which rendezvous through a file. Each sees one GPU, or none."""
    import torch
    from accelerate import PartialState
    from accelerate.utils import check_cuda_p2p_ib_support, patch_environment

    global _place
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback
    if torch.cuda.is_available() and not check_cuda_p2p_ib_support():
        # As `accelerate launch` does for the RTX 4000 series.
        os.environ["NCCL_P2P_DISABLE"] = os.environ["NCCL_IB_DISABLE"] = "1"
    group = {"init_method": f"file://{meeting}", "rank": index, "world_size": count, "timeout": PATIENCE}
    # The variables do not stay, so that TRL's trainers and vLLM's engines each take their GPU for the only one.
    with patch_environment(rank=index, local_rank=index, world_size=count, local_world_size=count):
        PartialState(cpu=not torch.cuda.is_available(), **group)
    _place = _Place(index, count, torch.distributed.new_group(backend="gloo", timeout=PATIENCE))


def leave() -> None:
    """Wait for all ranks, then destroy the process group."""
    import torch

    global _place
    gather(None)
    torch.distributed.destroy_process_group()
    _place = _Place()


def index() -> int:
    return _place.index


def count() -> int:
    return _place.count


def is_first() -> bool:
    """Whether this is rank 0, which alone writes files."""
    return _place.index == 0


def owns(place: int) -> bool:
    """Whether the item at this place of a list is this rank's to work on."""
    return place % _place.count == _place.index


def portion(limit: int) -> int:
    """This rank's part of a limit that holds for all together, and at least 1."""
    return max(limit // _place.count, 1)


def gather(value: Value) -> list[Value]:
    """All-gather: every rank's `value`, in the order of the ranks."""
    if _place.count == 1:
        return [value]
    import torch

    values = [value] * _place.count
    torch.distributed.all_gather_object(values, value, _place.values)
    return values


def map_shards(work: Callable[[list[Item]], Sequence[Value]], items: Sequence[Item]) -> list[Value]:
    """Run `work` on each rank's shard of `items`, which may be empty, and gather one value for each item, in order."""
    parts = gather(work([item for place, item in enumerate(items) if owns(place)]))
    return [parts[place % len(parts)][place // len(parts)] for place in range(len(items))]


def each(work: Callable[..., Value], *arguments: Sequence[Any]) -> list[Value]:
    """`map`, divided among the ranks."""
    return map_shards(lambda own: [work(*given) for given in own], list(zip(*arguments, strict=True)))


def on_rank_zero(work: Callable[[], Value]) -> Value:
    """Run `work` on rank 0, and broadcast its result."""
    return gather([work()] if is_first() else [])[0][0]


@contextmanager
def first_before_others() -> Iterator[None]:
    """Run the block on rank 0 before the others, as for reading files that may need repair."""
    if not is_first():
        gather(None)
    yield
    if is_first():
        gather(None)
