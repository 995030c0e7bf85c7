"""Light scorers, for MOA's four rubrics and for a character's: sentence embeddings and surface rules, from 0 to 1."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean

from rpa_core.config.rubrics import Classifier, Criterion
from rpa_core.models.embedder import Embed
from rpa_core.types.rollouts import Prompt
from rpa_core.types.words import ngrams, sentences, tokenize

RELATED = 0.7
"""The cosine that earns full marks. Above it lie paraphrases, which are no better as replies."""
COPIED_WORDS = 4
NEAREST = 3
"""How many of its examples a reply is held against. One alone would reward a single topic."""

_FINISHED = re.compile(r"[.!?…~。！？～][\"'”’)）」*\s]*$")
_FIRST_PERSON = frozenset({"i", "i'm", "i've", "i'd", "i'll", "me", "my", "mine", "we", "our", "我", "咱", "俺"})
_ASSISTANT = re.compile(
    r"\b(as an ai|an ai (model|assistant)|language model|how can i (help|assist))\b|人工智能|语言模型|AI助手"
    r"|^[^\S\n]*(\d+[.)]|[-•#]+)\s",
    re.IGNORECASE | re.MULTILINE,
)


def role_knowledge(prompt: Prompt, replies: Sequence[str], embed: Embed) -> list[float]:
    """Closeness to the nearest sentence of the profile, without copying it."""
    return [
        related * uncopied(reply, prompt.profile) * unrepeated(reply)
        for reply, related in zip(replies, _relatedness(replies, sentences(prompt.profile), embed), strict=True)
    ]


def role_style(prompt: Prompt, replies: Sequence[str], embed: Embed) -> list[float]:
    """Style by rule: a third each for first person, no assistant habits and a finished sentence; cut by repetition."""
    return [
        fmean([not _FIRST_PERSON.isdisjoint(tokenize(r)), not speaks_as_assistant(r), ends_a_sentence(r)])
        * unrepeated(r)
        for r in replies
    ]


def instruction_following(prompt: Prompt, replies: Sequence[str], embed: Embed) -> list[float]:
    """Closeness to what the user last said, without echoing it."""
    query = last_query(prompt)
    return [
        related * uncopied(reply, query) * unrepeated(reply)
        for reply, related in zip(replies, _relatedness(replies, [query], embed), strict=True)
    ]


def diversity(prompt: Prompt, replies: Sequence[str], embed: Embed) -> list[float]:
    """The share of a reply's word pairs that no other reply has. A pair that it repeats counts once."""
    pairs = [ngrams(("", *tokenize(reply)), 2) for reply in replies]
    return [
        len(set(own).difference(*pairs[:index], *pairs[index + 1 :])) / max(len(own), 1)
        for index, own in enumerate(pairs)
    ]


def likeness(examples: Sequence[str], prompt: Prompt, replies: Sequence[str], embed: Embed) -> list[float]:
    """Closeness to the nearest examples, without copying them. A prompt's own reference is no example for it."""
    others = [example for example in examples if example != prompt.reference] or list(examples)
    source = "\n".join(others)
    return [
        related * uncopied(reply, source) * unrepeated(reply)
        for reply, related in zip(replies, _relatedness(replies, others, embed, NEAREST), strict=True)
    ]


def own_words(words: Sequence[str], replies: Sequence[str]) -> list[float]:
    """Use of the character's words: 1 - 0.5^count, so that a list of them gains little; cut by repetition."""
    wanted = {tokens for word in words if (tokens := tokenize(word))}
    orders = {len(tokens) for tokens in wanted}
    return [(1 - 0.5 ** len(wanted & _runs(reply, orders))) * unrepeated(reply) for reply in replies]


CLASSIFIERS: dict[Classifier, Callable[[Prompt, Sequence[str], Embed], list[float]]] = {
    "role_knowledge": role_knowledge,
    "role_style": role_style,
    "instruction_following": instruction_following,
    "diversity": diversity,
}


def classify(criterion: Criterion, prompt: Prompt, replies: Sequence[str], embed: Embed) -> list[float]:
    assert criterion.classifier
    if criterion.classifier == "likeness":
        return likeness(criterion.examples, prompt, replies, embed)
    if criterion.classifier == "own_words":
        return own_words(criterion.examples, replies)
    return CLASSIFIERS[criterion.classifier](prompt, replies, embed)


def ends_a_sentence(reply: str) -> bool:
    return bool(_FINISHED.search(reply))


def speaks_as_assistant(reply: str) -> bool:
    return bool(_ASSISTANT.search(reply))


def applies(classifier: Classifier, prompt: Prompt, replies: int) -> bool:
    needs = {"role_knowledge": prompt.profile.strip(), "instruction_following": last_query(prompt).strip()}
    return replies > 1 if classifier == "diversity" else bool(needs.get(classifier, True))


def last_query(prompt: Prompt) -> str:
    return prompt.question or next((turn.text for turn in reversed(prompt.turns) if turn.role == "user"), "")


def _relatedness(replies: Sequence[str], targets: Sequence[str], embed: Embed, nearest: int = 1) -> list[float]:
    vectors = embed([*replies, *targets])
    cosines = vectors[: len(replies)] @ vectors[len(replies) :].T
    cosines.sort()
    return (cosines[:, -nearest:].mean(axis=1) / RELATED).clip(0, 1).tolist()


def _runs(reply: str, orders: set[int]) -> set[tuple[str, ...]]:
    """The reply's n-grams of these orders. `ship's` holds `ship` too."""
    words = tokenize(reply)
    return {run for order in orders for run in ngrams(words, order)} | {(word.partition("'")[0],) for word in words}


def uncopied(reply: str, source: str) -> float:
    """The share of the reply's n-grams that the source does not have."""
    words = tokenize(reply)
    if not words:
        return 0.0
    order = min(COPIED_WORDS, len(words))
    copied = set(ngrams(tokenize(source), order))
    return fmean(run not in copied for run in ngrams(words, order))


def unrepeated(reply: str) -> float:
    triples = ngrams(tokenize(reply), 3)
    return len(set(triples)) / len(triples) if triples else 1.0
