"""How a character's replies sit with its earlier ones: repetition and self-contradiction, each from 0 to 1.

The constants were chosen on half of Dialogue-Eval's chats, for agreement with the people who rated them.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

from rpa_core.characters.entailment import Claim
from rpa_core.data.vocabulary import content_words
from rpa_core.types.rollouts import Prompt
from rpa_core.types.words import ngrams, sentences, tokenize

Contradicts = Callable[[Sequence[Claim]], Sequence[float]]
"""The probability that each premise contradicts its hypothesis."""
PASSAGE_WORDS, RECENT_PASSAGES, PHRASE_WORDS = 24, 10, 4
"""Replies are compared in passages, and words only with recent ones, or a long reply or chat would always repeat."""
CHANCE_WORDS, ALIKE_WORDS = 2, 7
"""Two passages share so many words by chance, and with so many they are alike."""
LINGERS = 0.5
"""The share of a turn's repetition that still weighs on the next."""
STEM_LETTERS, FEWEST_WORDS, MOST_COMPARED = 5, 3, 8

_FIRST_PERSON = re.compile(r"\b(i|my|im)\b", re.IGNORECASE)
_STAGE_DIRECTION = re.compile(r"\([^()]*(\)|$)|\*[^*\s]+ [^*\n]*\*")
_PREDICATE = re.compile(
    r"\bi (?:am an? |am \d|am from|am going|was born|live|work|have|love|like|enjoy|play|go|want)"
    r"|\bmy (?:favou?rite )?\w+ (?:is|was|are)\b"
)


def repetition(reply: str, earlier: Sequence[str]) -> float | None:
    """How much a reply repeats earlier ones, or itself: the mean over its passages. None if it has no word."""
    before, scores = [passage for text in earlier for passage in _passages(text)], []
    for passage in _passages(reply):
        scores.append(passage.repeats(before))
        before.append(passage)
    return fmean(scores) if scores else None


def felt_repetition(scores: Sequence[float | None]) -> list[float | None]:
    """Each turn's `repetition` with what lingers of the turn before. People mind a repeat for longer than its turn."""
    felt, last = list[float | None](), 0.0
    for score in scores:
        last = last if score is None else 1 - (1 - score) * (1 - LINGERS * last)
        felt.append(None if score is None else last)
    return felt


def asked_to_repeat(prompt: Prompt) -> bool:
    return bool(prompt.probe and prompt.probe.twin == "say_again")


def contradictions(conversations: Sequence[Sequence[str]], contradicts: Contradicts) -> list[list[tuple[float, str]]]:
    """For each English reply of each conversation: how surely it contradicts an earlier statement, and that one.

    The score is the square root of the probability, since an entailment model's faint doubts also go with people's.
    """
    claims = [_claims(replies) for replies in conversations]
    flat = [claim for turns in claims for own in turns for claim in own]
    scores = dict(zip(flat, map(math.sqrt, contradicts(flat)), strict=True))
    return [[max(((scores[one], one[0]) for one in own), default=(0.0, "")) for own in turns] for turns in claims]


@dataclass(frozen=True)
class _Passage:
    words: frozenset[str]
    stems: frozenset[str]
    phrases: frozenset[tuple[str, ...]]
    loops: bool

    def repeats(self, before: Sequence["_Passage"]) -> float:
        """The mean of three signs: a phrase said before, no new content, and many words in common with one passage."""
        recent = before[-RECENT_PASSAGES:]
        phrase = self.loops or any(self.phrases & other.phrases for other in before)
        stale = (
            1 - len(self.stems.difference(*(other.stems for other in recent))) / len(self.stems) if self.stems else 1
        )
        common = max((len(self.words & other.words) for other in recent), default=0)
        return fmean([phrase, stale, min(max((common - CHANCE_WORDS) / (ALIKE_WORDS - CHANCE_WORDS), 0), 1)])


@lru_cache(maxsize=4096)
def _passages(text: str) -> list[_Passage]:
    words = tokenize(text)
    count, passages = math.ceil(len(words) / PASSAGE_WORDS), []
    for part in range(count):
        own = words[part * len(words) // count : (part + 1) * len(words) // count]
        phrases = ngrams(own, PHRASE_WORDS) or [own]
        passages.append(
            _Passage(frozenset(own), _stems(" ".join(own)), frozenset(phrases), len({*phrases}) < len(phrases))
        )
    return passages


def _stems(text: str) -> frozenset[str]:
    return frozenset(word[:STEM_LETTERS] for word in content_words(text))


def _claims(replies: Sequence[str]) -> list[list[Claim]]:
    """Each reply's new statements, paired with the latest earlier ones that share a content word or a predicate.

    An entailment model takes two statements on different subjects for a contradiction, so it is shown no others.
    """
    said: dict[str, frozenset[str]] = {}
    claims: list[list[Claim]] = []
    for reply in replies:
        claims.append([])
        for statement in _statements(reply):
            if statement not in said:
                plain = statement.lower().replace("i'm ", "i am ")
                subjects = _stems(statement).union(_PREDICATE.findall(plain))
                related = [earlier for earlier, own in said.items() if own & subjects]
                claims[-1] += [(earlier, statement) for earlier in related[-MOST_COMPARED:]]
                said[statement] = subjects
    return claims


def _statements(reply: str) -> list[str]:
    """What a reply says in the first person, as sentences in standard spelling. A stage direction states nothing."""
    found = []
    for sentence in map(str.strip, sentences(_STAGE_DIRECTION.sub(" ", reply).replace("’", "'"))):
        if _FIRST_PERSON.search(sentence) and not sentence.endswith("?") and len(sentence.split()) >= FEWEST_WORDS:
            text = re.sub(r"\bi\b", "I", re.sub(r"\s+(?=[.,!?])", "", sentence)).rstrip(".!, ")
            found.append(f"{text[0].upper()}{text[1:]}.")
    return found
