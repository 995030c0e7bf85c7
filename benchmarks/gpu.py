"""Checks our path against the plain one, then times a GRPO step on a model shaped like Qwen3-8B.

It needs only torch, transformers, peft and accelerate, and downloads nothing. Without a GPU it runs its small form.
"""

import argparse
import json
from importlib.util import find_spec

import torch
from comparison import TRL, compare, hardware, say
from parity import check_parity
from workload import GROUP_SIZE, SHAPES, Workload, now

from rpa_core.models.device import pick_device, pick_dtype


def best_flops(size: int) -> float:
    """What the device reaches on one large square product, in the dtype that the step uses."""
    matrix = torch.randn(size, size, device=pick_device(), dtype=pick_dtype(pick_device()))
    seconds = []
    for _ in range(10):
        began = now()
        torch.mm(matrix, matrix)
        seconds.append(now() - began)
    return 2 * size**3 / min(seconds)


def step_flops(work: Workload) -> float:
    """The frozen layers' products in four passes (sampling, reference, forward, backward), each prompt counted once."""
    shape = SHAPES[work.model]
    attention = 2 * (shape["num_attention_heads"] + shape["num_key_value_heads"]) * shape["head_dim"]
    layers = shape["num_hidden_layers"] * shape["hidden_size"] * (attention + 3 * shape["intermediate_size"])
    replies = GROUP_SIZE * work.new_tokens
    products = (work.prompt_tokens + replies) * layers + replies * shape["hidden_size"] * shape["vocab_size"]
    return 4 * 2 * work.groups * products


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a two-layer model; the default without a GPU")
    parser.add_argument("--new-tokens", type=int, nargs="+", help="by default 64 and 256, or 16 in the small form")
    parser.add_argument("--peer", choices=["trl", "plain"], default="trl" if find_spec("trl") else "plain")
    parser.add_argument("--gradient-checkpointing", action="store_true", help="on both sides")
    parser.add_argument("--repeats", type=int, default=2, help="timed steps, after one to warm up")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    small = given.small or not torch.cuda.is_available()
    shape, groups, prompt_tokens = ("small", 2, 96) if small else ("qwen3-8b", 8, 710)
    say(hardware())
    differences = check_parity(shape)
    peak = best_flops(1024 if small else 8192)
    torch.cuda.empty_cache()
    name, sides = ("TRL GRPOTrainer", TRL) if given.peer == "trl" else ("our plain path", ("our plain path",))
    results = []
    for new_tokens in given.new_tokens or ([16] if small else [64, 256]):
        work = Workload(shape, groups, prompt_tokens, new_tokens, given.gradient_checkpointing, given.repeats)
        result = compare(work, name, sides)
        utilisation = step_flops(work) / result["ours"]["seconds"] / peak
        say(f"  model FLOP utilisation {utilisation:.1%}, of one large product's {peak / 1e12:.3g} TFLOP/s")
        results.append(result | {"new_tokens": new_tokens, "flop_utilisation": utilisation})
    if given.json:
        print(json.dumps(results[0] | {"parity": differences, "further": results[1:]}))


if __name__ == "__main__":
    main()
