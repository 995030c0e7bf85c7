"""A small entailment model, for what a rule cannot tell: who is said to be whom."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from rpa_core.errors import UserError

BATCH, MOST_TOKENS, REMEMBERED = 32, 256, 100_000

Claim = tuple[str, str]
"""A premise and a hypothesis."""


class Entailment:
    """Tells whether premises entail hypotheses. It runs on the CPU in float32, so a reply always gets one verdict."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Claim, bool] = {}

    def __call__(self, claims: Sequence[Claim]) -> list[bool]:
        if len(self._known) > REMEMBERED:
            self._known.clear()
        new = sorted(set(claims) - self._known.keys(), key=lambda claim: (len("".join(claim)), claim))
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            self._known.update(zip(batch, self._entailed(batch), strict=True))
        return [self._known[claim] for claim in claims]

    def _entailed(self, claims: Sequence[Claim]) -> list[bool]:
        import torch

        tokenizer, model, label = self._loaded
        premises, hypotheses = map(list, zip(*claims, strict=True))
        batch = tokenizer(
            premises, hypotheses, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            return (model(**batch).logits.argmax(-1) == label).tolist()

    @cached_property
    def _loaded(self) -> tuple[Any, Any, int]:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        model = AutoModelForSequenceClassification.from_pretrained(self._folder, dtype=torch.float32).eval()
        labels = {name.lower(): index for index, name in model.config.id2label.items()}
        if "entailment" not in labels:
            raise UserError(f"probes.entailment: the model has no label 'entailment', only {', '.join(labels)}")
        return AutoTokenizer.from_pretrained(self._folder), model, labels["entailment"]
