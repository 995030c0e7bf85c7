"""The trainable weights (a LoRA adapter, or all of them), their gradients, and their frozen reference copy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model

from rpa_core import ranks
from rpa_core.types.errors import UserError


def with_lora(network: Any, rank: int, alpha: float, modules: Sequence[str] | None = None) -> Any:
    """Add a LoRA adapter, or make the existing one trainable: RL continues SFT's, so that a model has only one."""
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
    """Merge any adapter and unfreeze all weights. They should be float32: bfloat16 rounds small updates away."""
    return (network.merge_and_unload() if isinstance(network, PeftModel) else network).requires_grad_(True)


def without_dropout(network: Any) -> Any:
    """Turn off dropout, which would make log-probabilities differ from the sampler's, and from pass to pass."""
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        if isinstance(getattr(module, "attention_dropout", None), float):
            module.attention_dropout = 0.0
    return network


def fill_missing_gradients(weights: Sequence[torch.Tensor]) -> None:
    """Give a zero gradient to each weight that has one only on other ranks. One that no rank used stays without."""
    used = ranks.gather([weight.grad is not None for weight in weights])
    for weight, *anywhere in zip(weights, *used, strict=True):
        if weight.grad is None and any(anywhere):
            weight.grad = torch.zeros_like(weight)


def clip_gradients(weights: Sequence[torch.Tensor], most: float) -> float:
    """Clip the gradients' norm, and return it as it was before. That of shards is over all the ranks."""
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
        """All-reduce the gradients before an update. `others` are weights that are trained beside the network."""
        self._sum([*self.parameters.values(), *others])

    def changed(self) -> None:
        """A hook for after an update, in which sharded weights are gathered again."""

    def serve(self, optimizer: torch.optim.Optimizer) -> None:
        """Hook the optimizer so that its `state_dict` is the same for any number of ranks."""

    @contextmanager
    def exact(self) -> Iterator[None]:
        """A context in which rank 0's network has the full-precision weights, as for saving."""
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
