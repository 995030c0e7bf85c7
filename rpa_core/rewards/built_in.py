"""Character-R1's ten rewards. Each takes a prompt and what the model wrote, as a user's own reward does."""

from collections.abc import Callable
from functools import cache, partial
from statistics import fmean
from types import SimpleNamespace
from typing import Any, Literal

from rpa_core.types.output_format import Output
from rpa_core.types.rollouts import NOT_APPLICABLE, NotApplicable, Prompt
from rpa_core.types.words import tokenize

RewardFunction = Callable[[Prompt, Output], float | NotApplicable | None]
RougeKind = Literal["rouge1", "rouge2", "rougeL"]


def focus(prompt: Prompt, output: Output) -> float | NotApplicable:
    """F1 of the set of labels against the gold set, so that listing all ten earns 0.18, not full marks."""
    if not prompt.focus:
        return NOT_APPLICABLE
    gold, named = set(prompt.focus), set(output.focus)
    return 2 * len(gold & named) / (len(gold) + len(named))


def focus_attr(prompt: Prompt, output: Output) -> float | NotApplicable:
    """BLEU-1 against the gold attribute. Several texts get their mean, so that guessing often does not pay."""
    if not prompt.attribute or not tokenize(prompt.attribute):
        return NOT_APPLICABLE
    return fmean(bleu(text, prompt.attribute, 1) for text in output.attributes) if output.attributes else 0.0


def well_formed(prompt: Prompt, output: Output) -> float:
    return float(output.well_formed)


def reply_bleu(prompt: Prompt, output: Output, order: int) -> float | NotApplicable:
    if not prompt.reference or not tokenize(prompt.reference):
        return NOT_APPLICABLE
    return bleu(output.reply, prompt.reference, order)


def reply_rouge(prompt: Prompt, output: Output, kind: RougeKind) -> float | NotApplicable:
    if not prompt.reference or not tokenize(prompt.reference):
        return NOT_APPLICABLE
    return rouge(output.reply, prompt.reference, kind)


FUNCTIONS: dict[str, RewardFunction] = {
    "focus": focus,
    "focus_attr": focus_attr,
    "format": well_formed,
    "bleu1": partial(reply_bleu, order=1),
    "bleu2": partial(reply_bleu, order=2),
    "bleu3": partial(reply_bleu, order=3),
    "bleu4": partial(reply_bleu, order=4),
    "rouge1": partial(reply_rouge, kind="rouge1"),
    "rouge2": partial(reply_rouge, kind="rouge2"),
    "rougeL": partial(reply_rouge, kind="rougeL"),
}


def bleu(text: str, reference: str, order: int) -> float:
    """Cumulative BLEU without smoothing. A text shorter than `order` is judged by the n-grams that it has."""
    score = _bleu_scorer(order).sentence_score(" ".join(tokenize(text)), [" ".join(tokenize(reference))]).score
    return min(score / 100, 1.0)


def rouge(text: str, reference: str, kind: RougeKind) -> float:
    """ROUGE's F measure. A reference of one word has no bigram to find, so ROUGE-1 stands in for ROUGE-2."""
    if kind == "rouge2" and len(tokenize(reference)) < 2:
        kind = "rouge1"
    return float(_rouge_scorer(kind).score(reference, text)[kind].fmeasure)


@cache
def _bleu_scorer(order: int) -> Any:
    from sacrebleu.metrics import BLEU

    return BLEU(max_ngram_order=order, tokenize="none", smooth_method="none", effective_order=True)


@cache
def _rouge_scorer(kind: RougeKind) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=tokenize))
