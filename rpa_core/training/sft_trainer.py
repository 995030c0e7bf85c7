"""TRL's SFT trainer, with its loss computed on the shared row.

The stock loss computes a character's profile again for each example, and on a CPU the logits of untrained tokens too.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from trl import SFTTrainer

from rpa_core.datasets.ordering import stable_seed
from rpa_core.datasets.prompts import Example
from rpa_core.generation.neeko import profile_of
from rpa_core.generation.policy import Policy
from rpa_core.generation.weights import Weights
from rpa_core.rollouts import Prompt
from rpa_core.training.artifacts import save_model
from rpa_core.training.divided_trainer import DividedTrainer
from rpa_core.training.halving import Inputs

UNTRAINED = -100


def micro_batches(examples: Sequence[tuple[Prompt, Example]], size: int) -> Dataset:
    """Rows of `size` examples, of one character as far as possible, so that they share its profile."""
    pairs = sorted(examples, key=lambda pair: stable_seed(pair[0].character))
    rows = [pairs[start : start + size] for start in range(0, len(pairs), size)]
    return Dataset.from_dict(
        {
            "input_ids": [[list(example.tokens) for _, example in row] for row in rows],
            "labels": [[_labels(example) for _, example in row] for row in rows],
            "profiles": [[profile_of(item) for item, _ in row] for row in rows],
        }
    )


def _labels(example: Example) -> list[int]:
    return [token if trained else UNTRAINED for token, trained in zip(example.tokens, example.trained, strict=True)]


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


class SharedPromptTrainer(DividedTrainer, SFTTrainer):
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
            save_model(self.accelerator.unwrap_model(self.model), start, folder)
