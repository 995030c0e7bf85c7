"""An epoch of SFT, from loading the model to saving its adapter, beside TRL's stock SFTTrainer.

`chats` strings the starter characters' exchanges into chats, and TRL makes one pass over each, with its loss on the
character's turns. `examples` is the starter data as it is, which TRL packs. Both sides get the same tokens,
and only ours is timed as it renders them. Each side runs once, since an epoch has many steps.

Items keep all their turns, even beyond the model's own window, unless `--trim` gives them a study's default limit.
"""

import argparse
import json
import os
import shutil
import sys
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from comparison import hardware, in_fresh_process, say
from transformers import AutoConfig
from workload import ALPHA, RANK, now, peak_gb

from rpa_assets.engine.sources.data import STARTER
from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.data import PromptSettings, PromptStyle
from rpa_core.config.supervised import SftSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.data.card import Card
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.data.readers.chats import cut_items
from rpa_core.data.source import OWN_FILES
from rpa_core.models.device import pick_device, pick_dtype
from rpa_core.models.weights import Weights
from rpa_core.tokenizer import load_tokenizer
from rpa_core.training.supervised.sft import train_sft
from rpa_core.training.supervised.sft_trainer import UNTRAINED, chats
from rpa_core.types.progress import no_progress
from rpa_core.types.rollouts import Prompt, Turn
from rpa_core.types.rows import read_rows

PROFILE_WORDS = 215
"""About 300 tokens."""
UNLIMITED = 10**6
SETTINGS = SftSettings(epochs=1, validation_items=0)


def chat_items(starter: list[Prompt], count: int, exchanges: int) -> list[Prompt]:
    """An item for each reply of each chat, as the readers of chat logs make them."""
    by_character = defaultdict(list)
    for item in starter:
        by_character[item.character].append(item)
    items: list[Prompt] = []
    for number, own in enumerate(islice(cycle(by_character.values()), count)):
        random = Random(number)
        turns: tuple[Turn, ...] = ()
        for _ in range(exchanges):
            drawn = random.sample(own, 2)
            turns += (Turn("user", " ".join(one.turns[-1].text for one in drawn)),)
            turns += (Turn("character", " ".join(one.reference or "" for one in drawn)),)
        profile = " ".join(islice(cycle(own[0].profile.split()), PROFILE_WORDS))
        name = f"{own[0].name} {number}"
        items += cut_items(Card(name, name, profile), str(number), turns)
    return items


def with_wide_window(weights: Weights, folder: Path) -> Weights:
    """The same model, said to take any length. Past its real window that is good only for timing."""
    shutil.copytree(weights.folder, folder, copy_function=os.symlink, ignore=shutil.ignore_patterns("config.json"))
    AutoConfig.from_pretrained(weights.folder, max_position_embeddings=UNLIMITED).save_pretrained(folder)
    return Weights(folder)


def ours(weights: Weights, items: list[Prompt], style: PromptStyle, folder: Path) -> dict[str, float]:
    shared: dict[str, Any] = {"lora": LoraSettings(rank=RANK, alpha=ALPHA), "compute": ComputeSettings()}
    shared["progress"] = no_progress
    summary = train_sft(weights, items, [], settings=SETTINGS, style=style, seed=0, folder=folder, **shared)
    losses = [row["value"] for row in read_rows(folder / "training_steps.jsonl") if row["metric"] == "loss"]
    return {"trained_tokens": int(summary.facts["supervised_tokens"]), "steps": len(losses)}


def trl_rows(renderer: Renderer, items: list[Prompt]) -> list[dict[str, list[int]]]:
    """A row for each chat, with the labels of all its replies."""
    examples, rows = [(item, renderer.example(item)) for item in items], []
    for chat in chats(examples):
        tokens = examples[chat[0]][1].tokens
        labels = [UNTRAINED] * len(tokens)
        for _, example in map(examples.__getitem__, chat):
            if example.tokens != tokens[: len(example.tokens)]:
                raise SystemExit(
                    "This model's template rewrites earlier turns, so TRL cannot train on the same tokens."
                )
            for place in (place for place, trained in enumerate(example.trained) if trained):
                labels[place] = tokens[place]
        rows.append({"input_ids": list(tokens), "labels": labels})
    return rows


def trl(
    weights: Weights, rows: list[dict[str, list[int]]], folder: Path, *, packed: bool, size: int
) -> dict[str, float]:
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import AutoModelForCausalLM
    from trl import SFTConfig, SFTTrainer

    dtype = pick_dtype(pick_device())
    longest = max(len(row["input_ids"]) for row in rows)
    # About as many updates as ours: a chat in each, or a batch's examples packed into one row.
    packing = {
        "packing": True,
        "max_length": SETTINGS.batch_size * sum(len(row["labels"]) for row in rows) // len(rows),
    }
    arguments = SFTConfig(
        output_dir=str(folder),
        num_train_epochs=1,
        per_device_train_batch_size=1 if packed else size,
        learning_rate=SETTINGS.learning_rate,
        bf16=dtype.itemsize == 2,
        use_cpu=pick_device().type == "cpu",
        gradient_checkpointing=False,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **packing if packed else {"max_length": longest},
    )
    trainer = SFTTrainer(
        AutoModelForCausalLM.from_pretrained(weights.folder, dtype=dtype),
        args=arguments,
        train_dataset=Dataset.from_list(rows),
        processing_class=load_tokenizer(weights.folder),
        peft_config=LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear", task_type="CAUSAL_LM"),
    )
    trainer.train()
    trainer.save_model()
    trained = sum(label != UNTRAINED for row in trainer.train_dataset["labels"] for label in row)
    return {"trained_tokens": trained, "steps": trainer.state.global_step}


def time_side(given: argparse.Namespace, folder: Path) -> dict[str, Any]:
    source = ModelSource(given.model, Path.cwd())
    weights = source.weights(source.resolve(Workspace.from_environment(), download=True))
    items = [item for item in OWN_FILES.read(STARTER).prompts if item.reference]
    style = PromptSettings().style(taught=True)
    if given.workload == "chats":
        items, weights = chat_items(items, given.chats, given.exchanges), with_wide_window(weights, folder / "wide")
        limits = PromptSettings() if given.trim else PromptSettings(max_tokens=UNLIMITED)
        style = limits.style(taught=True, form="plain")
    else:
        items = items[: given.examples]
    rows = trl_rows(Renderer.from_folder(weights.folder, style), items)
    size = 1 if given.workload == "chats" else SETTINGS.batch_size
    began = now()
    if given.side == "ours":
        done = ours(weights, items, style, folder)
    else:
        done = trl(weights, rows, folder, packed=given.side == "TRL, packed", size=size)
    return done | {"seconds": now() - began, "peak_gb": peak_gb(), "tokens": sum(len(row["labels"]) for row in rows)}


def measure(side: str) -> dict[str, Any]:
    if (run := in_fresh_process(side, __file__, *sys.argv[1:], "--side", side)) is None:
        raise SystemExit("There is nothing to compare.")
    work = f"{run['tokens']} tokens, {run['trained_tokens']} of them trained, in {run['steps']} updates"
    say(f"  {side:<22} {run['seconds']:8.2f} s {run['peak_gb']:6.2f} GB   ({work})")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=["chats", "examples"], default="chats")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--chats", type=int, default=12)
    parser.add_argument("--exchanges", type=int, default=20)
    parser.add_argument("--trim", action="store_true")
    parser.add_argument("--examples", type=int, help="by default, all")
    parser.add_argument("--only-ours", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side:
        with TemporaryDirectory() as folder:
            print(json.dumps(time_side(given, Path(folder))))
        return
    say(hardware())
    result: dict[str, Any] = {"ours": (own := measure("ours"))}
    if not given.only_ours:
        peers = [measure(side) for side in (["TRL"] if given.workload == "chats" else ["TRL, packed", "TRL, padded"])]
        if any(peer["trained_tokens"] != own["trained_tokens"] for peer in peers):
            raise SystemExit("The two sides did not train on the same tokens.")
        best = {key: min(peer[key] for peer in peers) for key in ("seconds", "peak_gb")}
        result |= {"peer": {"name": "TRL SFTTrainer", **best}, "speedup": best["seconds"] / own["seconds"]}
        say(f"  {result['speedup']:.2f} times as fast as TRL's SFTTrainer")
    if given.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
