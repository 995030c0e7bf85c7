"""Greedy replies to CharacterBench's prompts, beside transformers' batched `generate` and llama.cpp."""

import argparse
import json
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from comparison import hardware, in_fresh_process, say
from workload import now, peak_gb

from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.stages.evaluate.calibration import LABELS
from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.characterbench.reader import read_characterbench
from rpa_core.config.data import PromptSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.inference.local_model import StoredModel
from rpa_core.models.device import pick_device, pick_dtype
from rpa_core.models.policy import load_network
from rpa_core.models.weights import Weights
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt
from rpa_lab.tools.gguf import SERVER, served

BATCH_SIZES = (8, 16, 32)
STYLE = PromptSettings().style(taught=False, form="plain")

Replier = Callable[[Sequence[Prompt]], list[tuple[str, int]]]
"""Each reply's text and number of tokens."""


def ours(weights: Weights, new_tokens: int) -> Replier:
    model = StoredModel(weights, ComputeSettings(), DecodingSettings(max_new_tokens=new_tokens), STYLE)

    def reply(prompts: Sequence[Prompt]) -> list[tuple[str, int]]:
        return [(completion.text, completion.tokens) for completion in model.answer(prompts)]

    return reply


def generate(weights: Weights, new_tokens: int, size: int) -> Replier:
    """The prompts come sorted by length."""
    network = load_network(weights, pick_device(), pick_dtype(pick_device()))
    renderer = Renderer.from_folder(weights.folder, STYLE, new_tokens)
    end = renderer.end_of_turn

    def reply(prompts: Sequence[Prompt]) -> list[tuple[str, int]]:
        rows: list[list[int]] = []
        for start in range(0, len(prompts), size):
            tokens = [list(renderer.prompt(prompt).tokens) for prompt in prompts[start : start + size]]
            batch = renderer.tokenizer.pad({"input_ids": tokens}, padding_side="left", return_tensors="pt")
            options = {"max_new_tokens": new_tokens, "do_sample": False, "eos_token_id": end, "pad_token_id": end}
            rows += network.generate(**batch.to(network.device), **options)[:, batch["input_ids"].shape[1] :].tolist()
        rows = [row[: row.index(end) + 1] if end in row else row for row in rows]
        return [(renderer.text(row), len(row)) for row in rows]

    return reply


def llama_cpp(weights: Weights, new_tokens: int, size: int, longest: int, gguf: Path, stack: ExitStack) -> Replier:
    """`llama-server` with `size` slots, which it batches continuously. It is sent the same tokens, in our order."""
    renderer = Renderer.from_folder(weights.folder, STYLE, new_tokens)
    context, threads = size * (longest + new_tokens), torch.get_num_threads()
    options = f"--parallel {size} --ctx-size {context} --threads {threads}".split()
    client = stack.enter_context(served(SERVER, gguf, options))

    def one(prompt: Prompt) -> tuple[str, int]:
        body = {"prompt": renderer.prompt(prompt).tokens, "n_predict": new_tokens, "temperature": 0}
        answer = client.post("/completion", json=body).raise_for_status().json()
        return answer["content"], answer["tokens_predicted"]

    def reply(prompts: Sequence[Prompt]) -> list[tuple[str, int]]:
        order = sorted(range(len(prompts)), key=lambda at: renderer.prompt(prompts[at]).tokens)
        with ThreadPoolExecutor(size) as pool:
            sent = {at: pool.submit(one, prompts[at]) for at in order}
        return [sent[at].result() for at in range(len(prompts))]

    return reply


def time_side(given: argparse.Namespace) -> dict[str, Any]:
    workspace, source = Workspace.from_environment(), ModelSource(given.model, Path.cwd())
    weights = source.weights(source.resolve(workspace, download=True))
    read = read_characterbench(LABELS.resolve(workspace, download=True).path).prompts
    chosen = sorted((one for one in read if one.language == "en"), key=lambda one: stable_seed(one.item))[: given.items]
    renderer = Renderer.from_folder(weights.folder, STYLE, given.new_tokens)
    prompts = sorted(chosen, key=lambda one: len(renderer.prompt(one).tokens))
    if given.middle:
        prompts = prompts[max(len(prompts) - max(BATCH_SIZES), 0) // 2 :][: max(BATCH_SIZES)]
    lengths = [len(renderer.prompt(one).tokens) for one in prompts]
    with ExitStack() as stack:
        reply = {
            "ours": lambda: ours(weights, given.new_tokens),
            "generate": lambda: generate(weights, given.new_tokens, given.size),
            "llama.cpp": lambda: llama_cpp(weights, given.new_tokens, given.size, max(lengths), given.gguf, stack),
        }[given.side]()
        reply(prompts[:1])
        began = now()
        replies = reply(prompts)
        seconds = now() - began
    return {"seconds": seconds, "peak_gb": peak_gb(), "replies": replies, "prompt_tokens": sum(lengths)}


def measure(side: str, size: int = 0, *flags: str) -> dict[str, Any]:
    name = f"{side}, {size} a batch" if size else side
    run = in_fresh_process(name, __file__, *sys.argv[1:], "--side", side, "--size", str(size), *flags)
    if run is None:
        raise SystemExit("There is nothing to compare.")
    work = (
        f"{len(run['replies'])} prompts of {run['prompt_tokens']} tokens, {sum(n for _, n in run['replies'])} written"
    )
    memory = "" if side == "llama.cpp" else f"{run['peak_gb']:6.2f} GB"  # whose server is another process
    say(f"  {name:<22} {run['seconds']:8.2f} s {memory:9}   ({work})")
    return run | {"name": name}


def compare(own: dict[str, Any], side: str, sizes: Sequence[int], pilot: bool) -> dict[str, Any]:
    """Our speed-up over a peer at its best batch size."""
    if pilot:
        sizes = [min(sizes, key=lambda size: measure(side, size, "--middle")["seconds"])]
    peer = min((measure(side, size) for size in sizes), key=lambda run: run["seconds"])
    speedup = peer["seconds"] / own["seconds"]
    same = sum(one[0].strip() == other[0].strip() for one, other in zip(own["replies"], peer["replies"], strict=True))
    say(f"  {speedup:.2f} times as fast as {peer['name']}; {same} of {len(own['replies'])} replies are the same")
    return {"name": peer["name"], "seconds": peer["seconds"], "speedup": speedup, "same_replies": same}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=250)
    parser.add_argument("--new-tokens", type=int, default=64)
    parser.add_argument(
        "--pilot", action="store_true", help="choose the peer's batch size on 32 prompts of middle length"
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=BATCH_SIZES, help="the peers' batch sizes")
    parser.add_argument("--gguf", type=Path, help=f"the model as GGUF in 16 bits, for a {SERVER} built for this CPU")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--size", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--middle", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side is not None:
        print(json.dumps(time_side(given)))
        return
    if given.gguf and not (given.gguf.is_file() and shutil.which(SERVER)):
        parser.error(f"--gguf needs a file, and {SERVER} on the PATH")
    say(hardware())
    own, sides = measure("ours"), ["generate", *["llama.cpp"] * bool(given.gguf)]
    peers = [compare(own, side, given.sizes, given.pilot) for side in sides]
    if given.json:
        print(json.dumps({"ours": {key: own[key] for key in ("seconds", "peak_gb")}, "peers": peers}))


if __name__ == "__main__":
    main()
