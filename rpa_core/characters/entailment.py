"""The entailment model that decides what the probes' rules cannot."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress, no_progress

BATCH, MOST_TOKENS, REMEMBERED = 32, 256, 100_000
Claim = tuple[str, str]
"""A premise and a hypothesis."""
Entails = Callable[[Sequence[Claim]], Sequence[bool]]


class Entailment:
    """A cached entailment (NLI) classifier. It runs on the CPU in float32, so a reply always gets one verdict."""

    def __init__(self, folder: Path, progress: Progress = no_progress) -> None:
        self._folder, self._progress = folder, progress
        self._known: dict[Claim, dict[str, float]] = {}

    def __call__(self, claims: Sequence[Claim]) -> list[bool]:
        return [max(own, key=own.__getitem__) == "entailment" for own in self._read(claims, "entailment")]

    def contradiction(self, claims: Sequence[Claim]) -> list[float]:
        """The probability that each premise contradicts its hypothesis."""
        return [own["contradiction"] for own in self._read(claims, "contradiction")]

    def _read(self, claims: Sequence[Claim], needed: str) -> list[dict[str, float]]:
        """Each claim's probabilities, by label."""
        if len(self._known) > REMEMBERED:
            self._known.clear()
        if claims and needed not in (labels := self._loaded[2]):
            raise UserError(f"probes.entailment: the model has no label '{needed}', only {', '.join(labels)}")
        new = sorted(set(claims) - self._known.keys(), key=lambda claim: (len("".join(claim)), claim))
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            self._known.update(zip(batch, self._classified(batch), strict=True))
            self._progress(start + len(batch), len(new))
        return [self._known[claim] for claim in claims]

    def _classified(self, claims: Sequence[Claim]) -> list[dict[str, float]]:
        import torch

        tokenizer, model, labels = self._loaded
        premises, hypotheses = map(list, zip(*claims, strict=True))
        batch = tokenizer(
            premises, hypotheses, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            return [dict(zip(labels, row, strict=True)) for row in model(**batch).logits.double().softmax(-1).tolist()]

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        model = AutoModelForSequenceClassification.from_pretrained(self._folder, dtype=torch.float32).eval()
        labels = [name.lower() for _, name in sorted(model.config.id2label.items())]
        return AutoTokenizer.from_pretrained(self._folder), model, labels
