"""Whether a model can learn to end its turn while its output layer is frozen, as it is under LoRA."""

from typing import Any

import torch
from torch import Tensor
from transformers import AutoTokenizer

from rpa_core.datasets.templates import ChatTemplate
from rpa_core.errors import UserError
from rpa_core.generation.policy import Policy
from rpa_core.generation.weights import Weights
from rpa_core.roles import Message

ALIKE = 0.1
"""Rows nearer than this share of the usual distance cannot be told apart by the layers below."""
LIKELY = 0.05
"""A model that gives the token this much probability after a whole reply has learned it, whatever its row."""
ROWS_AT_ONCE = 8192


@torch.no_grad()
def refuse_unlearned_ending(network: Any, start: Weights, dtype: torch.dtype) -> None:
    """Base models ship chat templates whose tokens pretraining never saw. Trained on, their replies would never end."""
    tokenizer = AutoTokenizer.from_pretrained(start.folder)
    template = ChatTemplate(tokenizer, thinking=False)
    if not _is_blank(network.get_output_embeddings().weight, template.end_of_turn, network.config):
        return
    prompt = template.render([Message(role="user", content="What is the capital of France?")])
    tokens = tokenizer.encode(prompt + "The capital of France is Paris.", add_special_tokens=False)
    if Policy(network, dtype, share_prompt=False).logprobs(tokens, [[template.end_of_turn]]).exp() < LIKELY:
        raise UserError(
            f"{start.source or start.folder} never learned {tokenizer.decode([template.end_of_turn])}, with which its "
            "chat template ends a turn, and LoRA cannot teach it: no reply would end. "
            "Start from the model's instruct version, or set `tuning: full`."
        )


def _is_blank(rows: Tensor, token: int, config: Any) -> bool:
    """An output row that was never trained lies with the other unused ones, at the mean, or at zero."""
    row = rows[token].float()
    distances = torch.cat([(some.float() - row).norm(dim=1) for some in rows.split(ROWS_AT_ONCE)])
    mean = rows.mean(0, dtype=torch.float32)
    blanks = [distances.kthvalue(2).values, (row - mean).norm()]
    # Padding starts at zero by design, in a row that tied embeddings share.
    if token != getattr(config, "pad_token_id", None):
        blanks.append(row.norm())
    return bool(min(blanks) < ALIKE * distances.median())
