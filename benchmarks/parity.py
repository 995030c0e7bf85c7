"""The sampler's and the trainer's numbers, against the plain path's in float32, on two layers of a model."""

from collections.abc import Sequence

import torch
from comparison import say
from torch import Tensor
from workload import ALPHA, RANK, build_network

from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.models.device import dtype_name, pick_device
from rpa_core.models.policy import Policy
from rpa_core.training.trainable_weights import with_lora
from rpa_core.types.rollouts import Rollout

FLOAT32_TOLERANCE = 1e-3
BFLOAT16_ALLOWANCE = 1.25
"""In bfloat16 no path is exact, so ours may be off by this many times what the plain path is."""


def _policy(shape: str, dtype: torch.dtype, *, share_prompt: bool) -> Policy:
    """Always the same weights, which bfloat16 holds exactly."""
    network = with_lora(build_network(shape, torch.bfloat16, num_hidden_layers=2).to(dtype), RANK, ALPHA)
    for weight in network.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.01)
    return Policy(network, dtype, share_prompt)


def _read(policy: Policy, requests: Sequence[Request], drawn: Sequence[Sequence[Rollout]]) -> tuple[Tensor, Tensor]:
    """Every reply token's log-probability, and the gradient of a weighted sum of them."""
    pairs = [(r.prompt, one.tokens) for r, rollouts in zip(requests, drawn, strict=True) for one in rollouts]
    scored = [range(len(prompt), len(prompt) + len(reply)) for prompt, reply in pairs]
    logprobs = policy.token_logprobs([prompt + reply for prompt, reply in pairs], scored)
    weights = torch.randn(len(logprobs), generator=torch.manual_seed(0)).to(logprobs.device)
    trained = [weight for weight in policy.network.parameters() if weight.requires_grad]
    return logprobs.detach(), torch.cat([part.flatten() for part in torch.autograd.grad(logprobs @ weights, trained)])


def _differences(shape: str, dtype: torch.dtype) -> tuple[dict[str, float], dict[str, float]]:
    """Ours, and the plain path's in the same dtype. Prompts, groups and replies are all of unequal sizes."""
    ours = _policy(shape, dtype, share_prompt=True)
    requests = [Request(tuple(range(1, length)), count, length) for length, count in ((97, 8), (40, 1), (9, 130))]
    requests.append(Request(tuple(range(200, 330)), 3, 0, "greedy"))
    stop = frozenset(range(0, ours.network.config.vocab_size, 10))
    drawn = LocalSampler(ours).sample(requests, Sampling(24, stop))
    exact, exact_gradient = _read(_policy(shape, torch.float32, share_prompt=False), requests, drawn)
    sampled = torch.tensor([value for rollouts in drawn for one in rollouts for value in one.logprobs])

    def off(logprobs: Tensor) -> float:
        errors = (logprobs.to(exact.device) - exact).abs()
        return float(errors.max() if dtype == torch.float32 else errors.square().mean().sqrt())

    def compared(policy: Policy) -> dict[str, float]:
        logprobs, gradient = _read(policy, requests, drawn)
        relative = float((gradient - exact_gradient).norm() / exact_gradient.norm())
        return {"logprobs": off(logprobs), "sampler": off(logprobs), "relative_gradient": relative}

    return compared(ours) | {"sampler": off(sampled)}, compared(_policy(shape, dtype, share_prompt=False))


def check_parity(shape: str) -> dict[str, float]:
    """Exits if a difference is too large. A GPU has kernels of its own for bfloat16, which are checked too."""
    found = {}
    for dtype in (torch.float32, torch.bfloat16) if pick_device().type == "cuda" else (torch.float32,):
        ours, plain = _differences(shape, dtype)
        for name, difference in ours.items():
            limit = FLOAT32_TOLERANCE if dtype == torch.float32 else BFLOAT16_ALLOWANCE * plain[name]
            say(f"  {dtype_name(dtype)} {name}: off by {difference:.2g}, and the plain path by {plain[name]:.2g}")
            if not difference < limit:
                raise SystemExit(f"That is more than {limit:.2g}.")
            found[name if dtype == torch.float32 else f"bfloat16_{name}"] = difference
    return found
