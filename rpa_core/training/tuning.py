"""Which weights training changes: a LoRA adapter, or all of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model

from rpa_core import ranks
from rpa_core.types.errors import UserError


def with_lora(network: Any, rank: int, alpha: float, modules: Sequence[str] | None = None) -> Any:
    """A new adapter, or the one that the network already has: RL continues SFT's, so that a model is only ever one."""
    if isinstance(network, PeftModel):
        network.set_adapter("default", inference_mode=False)
        return network
    layers = {name for name, _ in network.named_modules()}
    for module in modules or ():
        if not any(layer == module or layer.endswith(f".{module}") for layer in layers):
            raise UserError(f"lora.modules: the model has no layer called '{module}'")
    targets = list(modules) if modules else "all-linear"
    return get_peft_model(network, LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets, task_type="CAUSAL_LM"))


def with_all_weights(network: Any) -> Any:
    """For a network in float32: small updates would be rounded away in bfloat16."""
    return (network.merge_and_unload() if isinstance(network, PeftModel) else network).requires_grad_(True)


def without_dropout(network: Any) -> Any:
    """Dropout would make the trainer's log-probabilities differ from the sampler's, and from pass to pass."""
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        if isinstance(getattr(module, "attention_dropout", None), float):
            module.attention_dropout = 0.0
    return network


def fill_missing_gradients(weights: Sequence[torch.Tensor]) -> None:
    """A rank that had nothing to train on adds zeros. A weight that no rank used stays without a gradient."""
    used = ranks.gather([weight.grad is not None for weight in weights])
    for weight, *anywhere in zip(weights, *used, strict=True):
        if weight.grad is None and any(anywhere):
            weight.grad = torch.zeros_like(weight)


def clip_gradients(weights: Sequence[torch.Tensor], most: float) -> float:
    """Gives the norm before clipping. That of shards is over all the ranks."""
    norm: Any = torch.nn.utils.clip_grad_norm_(weights, most)
    return float(norm.full_tensor() if hasattr(norm, "full_tensor") else norm)


class TrainedWeights:
    """The weights that training changes, and a frozen copy of how they began, which is the KL reference.

    With several ranks, each has all of them, and makes the same update.
    """

    def __init__(self, network: Any, *, reference: bool = True) -> None:
        self.parameters = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._other = {name: weight.detach().clone() for name, weight in self.parameters.items() if reference}

    def sum_gradients(self, others: Sequence[torch.Tensor] = ()) -> None:
        """Over the ranks, before an update. `others` are weights that are trained beside the network."""
        self._sum([*self.parameters.values(), *others])

    def changed(self) -> None:
        """After an update."""

    def serve(self, optimizer: torch.optim.Optimizer) -> None:
        """Makes the optimizer's `state_dict` the same for any number of ranks."""

    @contextmanager
    def exact(self) -> Iterator[None]:
        """Meanwhile the first rank's network has the exact weights."""
        yield

    @contextmanager
    def as_reference(self) -> Iterator[None]:
        self._swap()
        try:
            with torch.no_grad():
                yield
        finally:
            self._swap()

    def snapshot(self) -> dict[str, torch.Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.parameters.items()}

    @torch.no_grad()
    def restore(self, snapshot: dict[str, torch.Tensor]) -> None:
        for name, weight in self.parameters.items():
            weight.copy_(snapshot[name])

    @staticmethod
    def _sum(weights: Sequence[torch.Tensor]) -> None:
        if ranks.count() > 1:
            fill_missing_gradients(weights)
            for sent in [torch.distributed.all_reduce(w.grad, async_op=True) for w in weights if w.grad is not None]:
                sent.wait()

    def _swap(self) -> None:
        for name, weight in self.parameters.items():
            weight.data, self._other[name] = self._other[name], weight.data
