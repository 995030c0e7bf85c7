"""A local language model as a judge: its expected rating, computed from its logits."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from rpa_core.config.judges import MAX_CHARACTERS
from rpa_core.data.prompts.chat_template import ChatTemplate
from rpa_core.judges.cached import CachedJudge, Deliver
from rpa_core.judges.judge import WARNING, Case, escape
from rpa_core.models.device import dtype_name, pick_device, pick_dtype
from rpa_core.models.policy import Policy, load_network
from rpa_core.models.weights import Weights
from rpa_core.tokenizer import load_tokenizer
from rpa_core.types.messages import Message
from rpa_core.types.rollouts import Verdict

_HOW_TO_ANSWER = "Answer with only your rating, a whole number from {low} to {high}."
_HOW_MANY_POINTS = (
    "Do not use the criterion's own scale. "
    "Answer with only your rating, a whole number from {low} (no points) to {high} (full marks)."
)
_OPENING = "Rating:"
CASES_AT_ONCE = 16
"""In one pass, each holds its own copy of a layer's keys for the shared beginning."""


class LocalJudge(CachedJudge):
    """A judge on local weights, loaded on a cache miss. `identity` hashes the weights, tokenizer and template."""

    def __init__(
        self,
        weights: Weights,
        identity: str,
        cache: Path,
        *,
        dtype: str = "auto",
        fresh: bool = False,
        max_characters: int = MAX_CHARACTERS,
    ) -> None:
        self._weights, self._device, self._max_characters = weights, pick_device(), max_characters
        self._dtype = pick_dtype(self._device, dtype)
        super().__init__(["local", identity, dtype_name(self._dtype)], cache, fresh)

    @cached_property
    def _policy(self) -> Policy:
        return Policy(load_network(self._weights, self._device, self._dtype), self._dtype)

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._weights.folder)

    @cached_property
    def _template(self) -> ChatTemplate:
        return ChatTemplate(self._tokenizer, thinking=False)

    @cached_property
    def _window(self) -> int | None:
        config = AutoConfig.from_pretrained(self._weights.folder).get_text_config()
        return getattr(config, "max_position_embeddings", None)

    def fits(self, deliverables: str) -> bool:
        """Whether a case may quote all of this text. Half of the context window is left for the criterion."""
        if len(deliverables) > self._max_characters:
            return False
        return not self._window or len(self._encode(escape(deliverables))) <= self._window // 2

    def _ask(self, cases: Sequence[Case], deliver: Deliver) -> None:
        groups: dict[str | int, list[int]] = {}
        for index, case in enumerate(cases):
            groups.setdefault(case.shared or index, []).append(index)
        for group in groups.values():
            for start in range(0, len(group), CASES_AT_ONCE):
                self._ask_together({index: cases[index] for index in group[start : start + CASES_AT_ONCE]}, deliver)

    def _ask_together(self, cases: Mapping[int, Case], deliver: Deliver) -> None:
        asked = {}
        for index, case in cases.items():
            prompt = self._encode(self._question(case) + _OPENING)
            # A rating is tokenized after its opening, where a space may join it.
            opening = len(self._encode(_OPENING))
            endings = [self._encode(f"{_OPENING} {rating}")[opening:] for rating in range(case.low, case.high + 1)]
            if self._window and len(prompt) + max(map(len, endings)) > self._window:
                # Any cut could take out the very thing that is rated, and the score would not show it.
                deliver(index, Verdict(None, f"the case is longer than the judge's context of {self._window} tokens"))
            else:
                asked[index] = (prompt, endings)
        for (index, (_, endings)), begun in zip(asked.items(), self._begun(list(asked.values())), strict=True):
            deliver(index, _verdict(cases[index], rating_chances(endings, begun)))

    @torch.no_grad()
    def _begun(self, asked: Sequence[tuple[list[int], list[list[int]]]]) -> list[list[float]]:
        """For each prompt, the probability that its answer begins with each of its endings."""
        if len(asked) < 2 or not self._policy.shares_prompt:
            self.usage.input_tokens += sum(len(prompt) for prompt, _ in asked)
            return [self._policy.logprobs(*each).double().sum(-1).exp().tolist() for each in asked]
        # Most ratings differ only in their last token, which is not fed.
        fed = list(dict.fromkeys((*prompt, *ending[:-1]) for prompt, endings in asked for ending in endings))
        row = self._policy.row(fed)
        paths = dict(zip(fed, row.paths, strict=True))
        places = [[paths[*prompt, *ending[:-1]][-len(ending) :] for ending in endings] for prompt, endings in asked]
        kept = sorted({place for case in places for ending in case for place in ending})
        with self._policy.autocast():
            logits = self._policy.row_logits(row, self._policy.tensor(kept))
        logprobs = dict(zip(kept, logits.float().log_softmax(-1).cpu(), strict=True))
        self.usage.input_tokens += len(row.tokens)
        return [
            [
                math.exp(sum(logprobs[place][token].item() for place, token in zip(at, ending, strict=True)))
                for at, ending in zip(case, endings, strict=True)
            ]
            for case, (_, endings) in zip(places, asked, strict=True)
        ]

    def _question(self, case: Case) -> str:
        how = (_HOW_MANY_POINTS if case.out_of else _HOW_TO_ANSWER).format(low=case.low, high=case.high)
        return self._template.render([Message(role="user", content=f"{case.text}\n\n{WARNING} {how}")])

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]


def _verdict(case: Case, chances: Sequence[float]) -> Verdict:
    total = sum(chances)
    if not (math.isfinite(total) and total > 0):
        return Verdict(None, "the model gives no rating any probability")
    expected = sum(rating * chance for rating, chance in enumerate(chances, case.low)) / total
    return Verdict(min(max(expected, case.low), case.high), f"The ratings had {total:.0%} of the probability.")


def rating_chances(endings: Sequence[Sequence[int]], begun: Sequence[float]) -> list[float]:
    """Each rating's probability, from the probability that the answer begins with its tokens.

    Where 10 is written as two digits, an answer that begins with 1 is a 1 only if it is not a 10.
    """
    chances = list(begun)
    for short in sorted(range(len(endings)), key=lambda index: -len(endings[index])):
        start = list(endings[short])
        longer = (i for i, ending in enumerate(endings) if i != short and list(ending[: len(start)]) == start)
        chances[short] = max(begun[short] - sum(chances[i] for i in longer), 0.0)
    return chances
