"""How much of a device sampling and training take. `rpa check` estimates by the same rules, so it imports no torch."""

CACHE_SHARE = 0.2
SHARE_BESIDE_TRAINER, SHARE_ALONE = 0.4, 0.8
SPARE_SHARE = 0.05
LEAST_BESIDE_WEIGHTS = 4e9
"""What vLLM needs for its activations, CUDA graphs and the cache of a few long prompts."""


PASS_TOKENS = 1280
"""How many go through a model at once on a CPU. Each pass lays the weights out anew, and each token takes memory."""


def cache_bytes(weights: float, device: float) -> float:
    """The default KV cache: a fifth of the device, or half of what the weights leave. Free memory plays no part."""
    return max(min(CACHE_SHARE * device, (device - weights) / 2), 0.01 * device)


def engine_share(weights: float, device: float, free: float, *, beside_trainer: bool) -> float | None:
    """The share of the device for a vLLM engine with these weights, or None if they do not fit in what is `free`."""
    usual = (SHARE_BESIDE_TRAINER if beside_trainer else SHARE_ALONE) * device
    least, room = weights + LEAST_BESIDE_WEIGHTS, free - SPARE_SHARE * device
    return min(max(usual, least, weights + CACHE_SHARE * device), room) / device if least <= room else None
