"""BERTScore's F1 (Zhang et al., 2020), with no idf weights and no rescaling, as RoleMRC reports it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from rpa_core.evaluation.scoring import match_replies, score_row
from rpa_core.models.device import pick_device
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow, ScoreRow

LONGEST = 512


def score_bertscore(
    prompts: Iterable[Prompt], replies: Sequence[ReplyRow], folder: Path, layer: int, progress: Progress
) -> list[ScoreRow]:
    encoder = _Encoder(folder, layer)
    rows = []
    for done, (prompt, reply) in enumerate(match_replies(prompts, replies), 1):
        score = f1(*encoder.embed(reply.reply), *encoder.embed(prompt.reference or "")) if reply.reply else 0.0
        rows.append(score_row("BERTScore", prompt, reply, score, "scored" if reply.reply else "unparsed"))
        progress(done, len(replies))
    return rows


def f1(reply: Tensor, reply_words: Tensor, reference: Tensor, reference_words: Tensor) -> float:
    """BERTScore's F1 from unit vectors [tokens, width] and masks [tokens]. Special tokens match, but do not count."""
    if not reply_words.any() or not reference_words.any():
        return 0.0
    similarity = reply @ reference.T
    precision = similarity.amax(1)[reply_words].mean()
    recall = similarity.amax(0)[reference_words].mean()
    return min(float(2 * precision * recall / (precision + recall)), 1.0)


class _Encoder:
    def __init__(self, folder: Path, layer: int) -> None:
        self.tokenizer, self.layer = AutoTokenizer.from_pretrained(folder), layer
        self.network = AutoModel.from_pretrained(folder, dtype=torch.float32).to(pick_device()).eval()
        if layer > (layers := self.network.config.num_hidden_layers):
            raise UserError(f"BERTScore's layer is {layer}, but its model has only {layers}")

    @torch.inference_mode()
    def embed(self, text: str) -> tuple[Tensor, Tensor]:
        # Without the space, RoBERTa would spell the first word unlike the same word further on.
        encoded = self.tokenizer(
            f" {text}", truncation=True, max_length=LONGEST, return_special_tokens_mask=True, return_tensors="pt"
        ).to(self.network.device)
        states = self.network(input_ids=encoded["input_ids"], output_hidden_states=True).hidden_states[self.layer][0]
        return torch.nn.functional.normalize(states, dim=-1), encoded["special_tokens_mask"][0] == 0
