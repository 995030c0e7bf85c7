"""`Prefill`: one pass over a prompt, which serves both the sampling of its replies and the gradient of their loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rpa_core.models.cpu_attention import CpuPrefixTree


def _versions(network: nn.Module) -> list[tuple[int, int]]:
    return [(weight.data_ptr(), weight._version) for weight in network.parameters()]


class PrefillDone(Exception):
    """Raised to end a prefill early: no later token reads the last layer's output."""


class Prefill(CpuPrefixTree):
    """The KV cache of a prompt but for its last token, with its autograd graph.

    That graph serves one backward pass, so a prefill must not outlive an update.
    """

    def __init__(self, network: Any, prompt: Sequence[int]) -> None:
        super().__init__([prompt[:-1]], torch.device("cpu"))
        self._prompt, self._weights = tuple(prompt), _versions(network)
        self._depth = network.config.num_hidden_layers
        self._has_graph = torch.is_grad_enabled()
        self.layers: list[tuple[Tensor, Tensor]] = []

    def serves(self, network: nn.Module, prompt: Sequence[int]) -> bool:
        """Whether it is valid for this prompt and these weights: not once they are restored, or swapped."""
        enough = self._has_graph or not torch.is_grad_enabled()
        return enough and tuple(prompt) == self._prompt and _versions(network) == self._weights

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        self.layers.append((key, value))
        if len(self.layers) == self._depth:
            raise PrefillDone
        return super().attend(layer, query, key, value, scale)


class Continuation(CpuPrefixTree):
    """A row of the remaining tokens of sequences that all begin with a prefill's prompt."""

    def __init__(self, prefill: Prefill, sequences: Sequence[Sequence[int]]) -> None:
        super().__init__(sequences, torch.device("cpu"))
        self.first, self._layers = len(prefill.tokens), prefill.layers
        self.tokens, self.positions = self.tokens[self.first :], self.positions[self.first :]
        self._added[0] -= self.first

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        key, value = (torch.cat(parts, dim=2) for parts in zip(self._layers[layer], (key, value), strict=True))
        return super().attend(layer, query, key, value, scale)
