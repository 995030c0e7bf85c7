"""TRL's SFT trainer with each shared prefix computed once, and Neeko's variant of it for a gated LoRA.

The stock loss computes a character's profile again for each example, and on a CPU the logits of untrained tokens too.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import TrainerCallback
from trl import SFTTrainer

from rpa_core import ranks
from rpa_core.config.supervised import NeekoSettings
from rpa_core.data.prompts.renderer import Example
from rpa_core.models.neeko import ProfileEmbedder, block_scales, down_projections, load_gates, profile_of, save_gates
from rpa_core.models.policy import Policy
from rpa_core.models.weights import Weights
from rpa_core.training.artifacts import MODEL, load_trainable, save_model
from rpa_core.training.supervised.trainers import DataParallelTrainer, Inputs
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt

UNTRAINED = -100


def chats(examples: Sequence[tuple[Prompt, Example]]) -> list[list[int]]:
    """The examples' indices by chat, the longest first: the others are its earlier replies, so add little to its row.

    A chat that outgrows the prompt is a chat for each turn at which its prompts begin.
    """
    kept = [item.turns[example.prompt.dropped_turns :] for item, example in examples]

    def said(index: int, turns: int) -> Hashable:
        item, example = examples[index]
        reply = kept[index][turns].text if turns < len(kept[index]) else item.reference
        # Until turns are dropped, a profile that is cut is cut anew for each reply.
        alone = example.prompt.cut and not example.prompt.dropped_turns
        return index if alone else (item.name, item.profile, kept[index][:turns], reply)

    found = {index: [index] for index in range(len(examples))}
    unclaimed = {said(index, len(turns)): index for index, turns in enumerate(kept)}
    for index in sorted(found, key=lambda index: -len(kept[index])):
        for turns in reversed(range(len(kept[index]) if index in found else 0)):
            if (earlier := unclaimed.pop(said(index, turns), index)) != index:
                found[index] += found.pop(earlier)
    return list(found.values())


def micro_batches(examples: Sequence[tuple[Prompt, Example]], size: int, *, shared: bool) -> Dataset:
    """Rows of `size` examples, of one character as far as possible, so that they share its profile.

    If prefixes are `shared`, a row takes whole chats, and so may have more.
    """
    lots = chats(examples) if shared else [[index] for index in range(len(examples))]
    rows: list[list[tuple[Prompt, Example]]] = []
    for lot in sorted(lots, key=lambda lot: stable_seed(examples[lot[0]][0].character)):
        if not rows or len(rows[-1]) >= size:
            rows.append([])
        rows[-1] += [examples[index] for index in lot]
    return Dataset.from_dict(
        {
            "input_ids": [[list(example.tokens) for _, example in row] for row in rows],
            "labels": [[_labels(example) for _, example in row] for row in rows],
            "profiles": [[profile_of(item) for item, _ in row] for row in rows],
        }
    )


def collate(rows: Sequence[dict[str, list[Any]]]) -> dict[str, Any]:
    """The usual padded batch, from which the trainer counts tokens. The model is given none of its padding."""
    padded = {
        key: pad_sequence([torch.tensor(x) for row in rows for x in row[key]], batch_first=True, padding_value=padding)
        for key, padding in (("input_ids", 0), ("labels", UNTRAINED))
    }
    lengths = torch.tensor([len(tokens) for row in rows for tokens in row["input_ids"]])
    return padded | {
        "attention_mask": torch.arange(padded["input_ids"].shape[1]) < lengths[:, None],
        "profiles": [profile for row in rows for profile in row["profiles"]],
        "trained_tokens": int((padded["labels"] != UNTRAINED).sum()),
    }


class SharedPromptTrainer(DataParallelTrainer, SFTTrainer):
    def __init__(self, policy: Policy, **arguments: Any) -> None:
        super().__init__(policy.network, data_collator=collate, **arguments)
        self._policy = policy

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        """The mean negative log-probability of the trained tokens, over the whole accumulated batch."""
        trained = [(labels != UNTRAINED).nonzero()[:, 0].tolist() for labels in inputs["labels"]]
        sequences = [
            tokens[: places[-1] + 1].tolist() for tokens, places in zip(inputs["input_ids"], trained, strict=True)
        ]
        logprobs = self._policy.token_logprobs(sequences, trained)
        return -logprobs.sum() / (inputs["trained_tokens"] if num_items_in_batch is None else num_items_in_batch)

    def prediction_step(self, model: Any, inputs: Inputs, *arguments: Any, **named: Any) -> tuple[Tensor, None, None]:
        step = super().prediction_step
        losses = self.in_pieces(inputs, lambda piece: step(model, piece, *arguments, **named)[0])
        return torch.stack(losses).sum(), None, None

    def examples_in(self, inputs: Inputs) -> int:
        return len(inputs["profiles"])

    def piece_of(self, inputs: Inputs, examples: slice) -> Inputs:
        return inputs | {key: inputs[key][examples] for key in ("input_ids", "attention_mask", "labels", "profiles")}

    def save_trained(self, start: Weights, folder: Path) -> None:
        with self.weights.exact():
            save_model(self.accelerator.unwrap_model(self.model), start, folder, self._policy.dtype)


class NeekoTrainer(SharedPromptTrainer):
    def __init__(self, start: Weights, settings: NeekoSettings, dtype: torch.dtype, **arguments: Any) -> None:
        even = settings.lora.model_copy(update={"alpha": settings.lora.alpha / settings.blocks})
        network = load_trainable(start, "lora", even, dtype)
        layers, table = down_projections(network), network.get_input_embeddings().weight
        gates = torch.stack([nn.Linear(table.shape[1], settings.blocks).weight.detach() for _ in layers])
        # On the network, so that the optimizer finds it. PEFT leaves it out of the adapter's file.
        network.gates = self._gates = nn.Parameter(gates.to(table.device))
        for index, layer in enumerate(layers):
            layer.register_forward_hook(partial(self._gate, index))
        # Characters' keys differ even where their tokens agree, so each example has a row of its own.
        super().__init__(Policy(network, dtype, share_prompt=False), **arguments)
        self._embed = ProfileEmbedder(network, self.processing_class)
        self.add_callback(_GateKeeper(self._gates))

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        self._embeddings = self._embed(inputs["profiles"])
        return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)

    def save_trained(self, start: Weights, folder: Path) -> None:
        super().save_trained(start, folder)
        if ranks.is_first():
            save_gates(self._gates, folder / MODEL)

    def _gate(self, index: int, layer: nn.Module, inputs: Any, low: Tensor) -> Tensor:
        """Scale LoRA's low-rank activations `low` [examples, tokens, rank] by each example's gates."""
        return low * block_scales(self._gates[index], self._embeddings, low.shape[-1])[:, None].to(low.dtype)


class _GateKeeper(TrainerCallback):
    """A callback that saves the gates in the trainer's checkpoints, and restores them."""

    def __init__(self, gates: nn.Parameter) -> None:
        self._gates = gates

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step:
            self._gates.data.copy_(load_gates(Path(args.output_dir) / f"checkpoint-{state.global_step}"))

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if ranks.is_first():
            save_gates(self._gates, Path(args.output_dir) / f"checkpoint-{state.global_step}")


def _labels(example: Example) -> list[int]:
    return [token if trained else UNTRAINED for token, trained in zip(example.tokens, example.trained, strict=True)]
