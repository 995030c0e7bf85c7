"""LoRA layers, norms and linear layers in fewer kernels. No weight changes.

With few rows, a product takes as long as reading its weights. So on a CPU it reads a copy that is laid out for that.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from peft.tuners import lora
from torch import Tensor, nn
from torch.nn.functional import rms_norm

from rpa_core.models.device import has_fast_bfloat16

Product = Callable[[Tensor], Tensor]
TYPICAL_ROWS = 8
"""What oneDNN lays the weights out for. They serve any number."""
ONE_DNN_WORK = 2**21
"""The fewest multiplications that are worth making a kernel for, as oneDNN does for each new shape."""
HALF_ROUNDING = 2.0**-25
"""The most that float16 changes a weight that was published in 16 bits, and only one below 0.00001."""
_halved: WeakKeyDictionary[nn.Module, tuple[Tensor, Any]] = WeakKeyDictionary()
"""Checksums and FBGEMM's copy, by the first of the layers. Making one takes as long as forty tokens do."""


class _OneDnnProduct(torch.autograd.Function):
    """x Wᵀ in float32 by oneDNN. PyTorch would take MKL, which on AMD's cores reaches two thirds of its speed."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None, weight)
        return _one_dnn(x, weight)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (x, weight), (gradient,) = ctx.saved_tensors, given
        to_x = _one_dnn(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return to_x, None if x is None else gradient.flatten(0, -2).T @ x.flatten(0, -2)


def _one_dnn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x Wᵀ by the faster library for its size, with no gradient."""
    return _one_dnn(x, weight) if _suits_one_dnn(x, weight) else x @ weight.T


def _suits_one_dnn(x: Tensor, weight: Tensor) -> bool:
    wide = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return x.is_cpu and wide and x.numel() * weight.shape[0] >= ONE_DNN_WORK and _has_one_dnn()


class _FusedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not _suits_one_dnn(input, self.weight):
            return super().forward(input)
        output = _OneDnnProduct.apply(input, self.weight)
        return output if self.bias is None else output + self.bias


LINEAR = (nn.Linear, _FusedLinear)


class _FusedLora(lora.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if self.disable_adapters or self.merged:
            return super().forward(x)
        (name,), base, flat = self.active_adapters, self.base_layer, x.flatten(0, -2)
        low = self.lora_A[name](self.lora_dropout[name](flat)) * self.scaling[name]
        if _suits_one_dnn(flat, base.weight):
            return base(flat).addmm_(low, self.lora_B[name].weight.T).unflatten(0, x.shape[:-1])
        # In this order the sum is rounded once, so that 16 bits do not lose the adapter's small part.
        output = self.lora_B[name](low).to(x.dtype).addmm_(flat, base.weight.T)
        return (output if base.bias is None else output + base.bias).unflatten(0, x.shape[:-1])


class _Normalized(torch.autograd.Function):
    """RMSNorm for a CPU, which has no kernel for it. Autograd's steps would each keep a float32 copy of the input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, epsilon: float) -> Tensor:
        wide = x.float()
        scale = torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square_().div_(x.shape[-1]).add_(epsilon).rsqrt_()
        ctx.save_for_backward(x, scale)
        return (wide * scale).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor, None]:
        (x, scale), gradient = ctx.saved_tensors, given[0].float()
        wide = x.float()
        along = torch.linalg.vecdot(gradient, wide)[..., None] * scale**2 / x.shape[-1]
        return gradient.addcmul(wide, along, value=-1).mul_(scale), None


class _FusedNorm(nn.Module):
    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight, self.epsilon = norm.weight, norm.variance_epsilon

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu":
            return _Normalized.apply(x, self.epsilon) * self.weight.to(x.dtype)
        # The kernel sums in float32 by itself.
        with torch.autocast(x.device.type, enabled=False):
            return rms_norm(x, self.weight.shape, self.weight.to(x.dtype), self.epsilon)


def is_plain_lora(layer: Any) -> bool:
    """Whether a layer is an ordinary LoRA: two matrices and a scale, over unquantised weights."""
    ordinary = type(layer) in (lora.Linear, _FusedLora) and type(layer.base_layer) in LINEAR
    return ordinary and not (layer.lora_variant or any(layer.lora_bias.values()))


def fuse(network: nn.Module) -> None:
    """Put faster layers in place of linear ones, LoRA's and RMSNorms. Only for architectures that share a prompt."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if is_plain_lora(layer):
                layer.__class__ = _FusedLora
            elif type(layer) is nn.Linear and not isinstance(parent, nn.ModuleDict):  # which holds an adapter's own
                layer.__class__ = _FusedLinear
            elif type(layer).__name__.endswith("RMSNorm") and hasattr(layer, "variance_epsilon"):  # not Gemma's
                setattr(parent, name, _FusedNorm(layer))


def packed_linear(layers: Sequence[Any], dtype: torch.dtype) -> Product:
    """A function that computes the linear layers' concatenated outputs, from their current weights.

    It multiplies in `dtype`, but takes and gives float32, in which a CPU's small operations cost far less.
    """
    served = dtype == torch.float32 or has_fast_bfloat16(torch.device("cpu"))
    if served and _has_one_dnn() and all(map(_can_pack, layers)):
        return _packed(layers, dtype)

    def one_by_one(x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return torch.cat([layer(x.to(dtype)) for layer in layers], dim=1).float()

    return one_by_one


@cache
def _has_one_dnn() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx2"))


def _can_pack(layer: Any) -> bool:
    if is_plain_lora(layer):
        return not (layer.disable_adapters or layer.merged) and _can_pack(layer.base_layer)
    return type(layer) in LINEAR and layer.weight.device.type == "cpu"


def _packed(layers: Sequence[Any], dtype: torch.dtype) -> Product:
    """The layers as one prepacked matrix product. LoRA stays apart: merging into 16 bits would round it away."""
    bases = [getattr(layer, "base_layer", layer) for layer in layers]
    downs, ups = zip(*map(_adapter, layers), strict=True)
    up = torch.block_diag(*ups).float().T.contiguous()
    if dtype == torch.float32 and (half := _in_half(bases)):
        down = torch.cat(downs).float().T.contiguous()
        return (lambda x: half(x).addmm_(x @ down, up)) if len(up) else half
    # LoRA's first matrices ride along.
    weights = torch.cat([matrix.to(dtype) for matrix in (*(base.weight for base in bases), *downs)])
    weight, bias = torch.ops.mkldnn._reorder_linear_weight(weights, TYPICAL_ROWS), _bias(bases, dtype, len(up))
    sizes = up.shape[::-1]

    def whole(x: Tensor) -> Tensor:
        output, ranks = _one_dnn(x.to(dtype), weight, bias).float().split_with_sizes(sizes, dim=1)
        return output.addmm_(ranks, up) if len(up) else output

    return whole


def _in_half(bases: Sequence[nn.Linear]) -> Product | None:
    """A float32 product over weights stored in float16, which halves what is read. None unless they fit it."""
    known = _halved.pop(bases[0], None)
    if "fbgemm" not in torch.backends.quantized.supported_engines or not _fits_half(bases[0].weight[0]):
        return None
    checksums = torch.cat([part.reshape(len(part), -1).sum(1) for base in bases for part in base.parameters()])
    if known is None or not torch.equal(known[0], checksums):
        weight = torch.cat([base.weight.float() for base in bases])
        if not _fits_half(weight):
            return None
        known = checksums, torch.ops.quantized.linear_prepack_fp16(weight, _bias(bases, torch.float32))
    _halved[bases[0]], packed = known, known[1]
    return lambda x: torch.ops.quantized.linear_dynamic_fp16(x, packed)


def _fits_half(weight: Tensor) -> bool:
    """Whether float16 holds these weights. It goes by pieces, so that it needs no whole copy of them."""
    return all(part.half().float().sub_(part).abs_().max() <= HALF_ROUNDING for part in weight.flatten().split(2**17))


def _bias(bases: Sequence[nn.Linear], dtype: torch.dtype, further: int = 0) -> Tensor | None:
    if all(base.bias is None for base in bases):
        return None
    biases = [torch.zeros(base.out_features) if base.bias is None else base.bias for base in bases]
    return torch.cat([*biases, torch.zeros(further)]).to(dtype)


def _adapter(layer: Any) -> tuple[Tensor, Tensor]:
    """LoRA's two matrices, the second scaled. Without an adapter, their rank is 0."""
    if type(layer) in LINEAR:
        return torch.empty(0, layer.in_features), torch.empty(layer.out_features, 0)
    (name,) = layer.active_adapters
    return layer.lora_A[name].weight, layer.lora_B[name].weight * layer.scaling[name]
