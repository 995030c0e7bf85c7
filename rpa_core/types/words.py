"""Splitting text in any script into words, sentences and n-grams, and truncating it."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import regex

# Chinese, Japanese, and the scripts of Thai, Lao, Khmer and Burmese, which put no space between words.
_UNSPACED = r"[[\p{L}\p{N}]&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー]]"
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = rf"(?:{_SPACED}\p{{M}}*)+"
_CHARACTER = regex.compile(rf"{_UNSPACED}\p{{M}}*", regex.V1)
_TOKEN = regex.compile(rf"{_CHARACTER.pattern}|{_WORD}(?:'{_WORD})*", regex.V1)
_INVISIBLE = regex.compile(r"[\p{Join_Control}\p{Variation_Selector}\u00ad]")
_SENTENCE_END = regex.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？])|\n+")


@lru_cache(maxsize=256)
def tokenize(text: str) -> tuple[str, ...]:
    """Lower-case words, or single characters where a script has no spaces, each with its marks.

    Punctuation is left out, so a full stop earns nothing.
    """
    return tuple(_TOKEN.findall(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text).lower().replace("’", "'"))))


def is_unspaced(token: str) -> bool:
    """Whether a token is one character of a script without spaces, and so less than a word."""
    return bool(_CHARACTER.fullmatch(token))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def ngrams(words: Sequence[str], order: int) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + order]) for start in range(len(words) - order + 1)]


def without_middle(text: str, characters: int) -> str:
    """Truncate a text to `characters` by cutting out its middle, since a task ends by saying what to deliver."""
    gap = " [...] "
    kept = max(characters - len(gap), 0)
    return text if len(text) <= characters else text[: kept - kept // 2] + gap + text[len(text) - kept // 2 :]
