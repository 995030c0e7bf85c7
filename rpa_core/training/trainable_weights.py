"""The trainable weights (a LoRA adapter, or all of them), their gradients, and their frozen reference copy."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers.pytorch_utils import Conv1D

from rpa_core import ranks
from rpa_core.types.errors import UserError


def with_lora(network: Any, rank: int, alpha: float, modules: Sequence[str] | None = None) -> Any:
    """Add a LoRA adapter, or make the existing one trainable: RL continues SFT's, so that a model has only one."""
    if isinstance(network, PeftModel):
        network.set_adapter("default", inference_mode=False)
        return network
    layers = _text_layers(network)
    for module in modules or ():
        if not _called(layers, module):
            raise UserError(f"lora.modules: the model has no layer called '{module}'")
    if not modules:
        targets = _linear_layers(layers, network.get_output_embeddings())
    elif _is_multimodal(network):
        targets = [name for module in modules for name in _called(layers, module)]
    else:
        targets = list(modules)
    return get_peft_model(network, LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets, task_type="CAUSAL_LM"))


def _is_multimodal(network: Any) -> bool:
    return network.config.get_text_config() is not network.config


def _text_layers(network: Any) -> dict[str, Any]:
    """The modules by name, without a multimodal model's towers, which no text reaches."""
    inside = set((network.get_decoder() if _is_multimodal(network) else network).modules())
    return {name: layer for name, layer in network.named_modules() if layer in inside}


def _called(layers: Iterable[str], module: str) -> list[str]:
    return [name for name in layers if name == module or name.endswith(f".{module}")]


def _linear_layers(layers: Mapping[str, Any], head: Any) -> list[str]:
    """LoRA's default targets: the linear layers, but for the output layer and a mixture's router and experts.

    A router that learns sends tokens to other experts than sampling did, and vLLM serves neither from PEFT's files.
    """
    linear = [name for name, one in layers.items() if isinstance(one, torch.nn.Linear | Conv1D) and one is not head]
    is_mixture = any("expert" in name for name in layers)
    return [name for name in linear if not (is_mixture and re.search(r"expert|\.(router|gate)\b", name))]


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
