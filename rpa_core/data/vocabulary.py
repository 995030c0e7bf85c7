"""The words that carry a text's meaning, and those that set a character apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

from rpa_core.types.words import is_unspaced, ngrams, tokenize

_CHINESE_PARTICLES = frozenset("的了是在我你他她它们吗呢吧啊呀这那有和与也就都很不没什么个一")


def content_words(text: str) -> list[str]:
    """A text's distinct words in order, without stop words. In unspaced scripts, each character bigram is a word."""
    tokens = tokenize(text)
    spelled = [word.partition("'")[0] for word in tokens if not is_unspaced(word) and not word.endswith("n't")]
    pairs = [
        "".join(pair) for pair in ngrams(tokens, 2) if all(map(is_unspaced, pair)) and not _CHINESE_PARTICLES & {*pair}
    ]
    return list(dict.fromkeys([*(word for word in spelled if len(word) > 1 and word not in _common()), *pairs]))


def distinctive_words(texts: Mapping[str, Sequence[str]], most: int) -> dict[str, list[str]]:
    """For each character, the words that most of its texts and fewest of the other characters have."""
    counts = {name: Counter(word for text in own for word in content_words(text)) for name, own in texts.items()}
    owners = Counter(word for own in counts.values() for word in own)
    # Of two words that are used alike, the longer is likely the rarer in the language.
    return {
        name: sorted(own, key=lambda word: (-own[word] / owners[word], -len(word), word))[:most]
        for name, own in counts.items()
    }


@cache
def _common() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return ENGLISH_STOP_WORDS | {"did", "does", "just", "like", "really", "know", "think", "tell", "let", "oh", "yes"}
