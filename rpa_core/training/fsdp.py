"""Full fine-tuning with FSDP: each rank keeps a part of the weights, of their gradient and of the optimizer's state.

Sampling needs the whole model on every GPU, so the network always holds a gathered copy, in the dtype that products run
in. FSDP gathers and reduces once for each update, around no work of the model's. So no pass through the model waits
for another rank, and ranks may sample, read and run out of memory as unevenly as they like.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor

from rpa_core import ranks
from rpa_core.training.trainable_weights import TrainedWeights, fill_missing_gradients


def trained_weights(network: Any, dtype: torch.dtype, *, sharded: bool, reference: bool = True) -> TrainedWeights:
    """`ShardedWeights` for full fine-tuning on several ranks, else `TrainedWeights`. Adapters are too small for it."""
    if sharded and ranks.count() > 1 and not isinstance(network, PeftModel):
        return ShardedWeights(network, dtype, reference=reference)
    return TrainedWeights(network, reference=reference)


class _Holder(nn.Module):
    """A wrapper that takes FSDP's hooks, so that they stay out of the calls of the module that it holds."""

    def __init__(self, held: nn.Module, inner: Sequence[nn.Module] = ()) -> None:
        super().__init__()
        self.held, self.inner = held, nn.Sequential(*inner)

    def forward(self, signal: Tensor) -> Tensor:
        return self.inner(signal) + 0


class ShardedWeights(TrainedWeights):
    """`TrainedWeights` sharded by FSDP. All ranks must call each method together; only rank 0 gets full tensors."""

    def __init__(self, network: Any, dtype: torch.dtype, *, reference: bool = True) -> None:
        self._network, self._device = network, next(network.parameters()).device
        options: dict[str, Any] = {
            "mesh": init_device_mesh(self._device.type, (ranks.count(),)),
            "mp_policy": MixedPrecisionPolicy(dtype, torch.float32, cast_forward_inputs=False),
            "reshard_after_forward": False,
        }
        kinds = network._no_split_modules or ()
        layers = [_Holder(module) for module in network.modules() if type(module).__name__ in kinds]
        units = [fully_shard(layer, **options) for layer in layers]
        taken = {weight for layer in layers for weight in layer.parameters()}
        self._root = _Holder(network, layers)
        for unit in (*units, fully_shard(self._root, ignored_params=taken, **options)):
            # Each rank's loss is already its share of the whole.
            unit.set_gradient_divide_factor(1.0)
            unit.set_force_sum_reduction_for_comms(True)
        super().__init__(network, reference=reference)
        self.changed()
        # FSDP's hooks would put the shards in the network whenever it is saved or loaded.
        for module in network.modules():
            module._state_dict_pre_hooks.clear()
            module._load_state_dict_pre_hooks.clear()
            module._load_state_dict_post_hooks.clear()

    def sum_gradients(self, others: Sequence[Tensor] = ()) -> None:
        fill_missing_gradients(list(self._network.parameters()))
        with torch.enable_grad():
            self._root(torch.zeros(1, device=self._device, requires_grad=True)).backward()
        self._sum(others)

    @torch.no_grad()
    def changed(self) -> None:
        for unit in (*self._root.inner, self._root):
            unit.reshard()  # type: ignore[operator]
        self._root(torch.zeros(1, device=self._device))

    def serve(self, optimizer: torch.optim.Optimizer) -> None:
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]

        def each_average(saved: dict[str, Any], change: Callable[[Tensor, DTensor], Tensor]) -> dict[str, Any]:
            def changed(values: dict[str, Tensor], weight: Tensor) -> dict[str, Tensor]:
                if not isinstance(weight, DTensor):
                    return values
                return {name: value if name == "step" else change(value, weight) for name, value in values.items()}

            return saved | {"state": {at: changed(saved["state"][at], weights[at]) for at in sorted(saved["state"])}}

        optimizer.register_state_dict_post_hook(lambda _, saved: each_average(saved, lambda value, _: _whole(value)))
        optimizer.register_load_state_dict_pre_hook(lambda _, saved: each_average(saved, _shard))

    def snapshot(self) -> dict[str, Tensor]:
        return {name: _whole(weight) for name, weight in self.parameters.items()}

    @torch.no_grad()
    def restore(self, snapshot: dict[str, Tensor]) -> None:
        for name, weight in self.parameters.items():
            weight.copy_(_shard(snapshot[name], weight))
        self.changed()

    @contextmanager
    def exact(self) -> Iterator[None]:
        exact, gathered = self.snapshot(), dict(self._network.named_parameters())

        def swap() -> None:
            for name, weight in gathered.items() if ranks.is_first() else ():
                weight.data, exact[name] = exact[name], weight.data

        swap()
        yield
        swap()

    @contextmanager
    def as_reference(self) -> Iterator[None]:
        """Swap in the reference weights. An error leaves them in: swapping back on one rank would deadlock."""
        self._swap()
        with torch.no_grad():
            yield
        self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        """Swap with the reference weights in place, since FSDP gathers from a shard's original memory."""
        for name, weight in self.parameters.items():
            held = weight.clone()
            weight.copy_(self._other[name])
            self._other[name] = held
        self.changed()


def _whole(shard: Any) -> Tensor:
    whole = shard.detach().full_tensor()
    return whole.to("cpu", copy=True) if ranks.is_first() else torch.empty(0)


def _shard(whole: Tensor, like: Any) -> DTensor:
    """Scatter rank 0's full tensor into shards laid out as `like` is."""
    local = whole.to(like.device) if ranks.is_first() else torch.empty(like.shape, device=like.device)
    return distribute_tensor(local, like.device_mesh, like.placements, src_data_rank=0)
