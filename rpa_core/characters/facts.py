"""Extracting facts from a character card by rule, each in the first and in the second person."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from rpa_core.data.vocabulary import content_words
from rpa_core.types.rollouts import Language
from rpa_core.types.words import tokenize

LONGEST_FACT = {"en": 16, "zh": 24}
"""In words, or Chinese characters."""

_TITLES = (
    r"the|of|and|von|van|del|mrs?|ms|dr|sir|old|miss|lady|lord|captain|doctor|professor|brother|sister|mother|father"
)
_MACHINE = re.compile(
    r"\b(is|are|am|^)\s*(an?|the)\s+((?!(?:who|that|with|and|for|of|in|at|on)\b)[\w'’-]+,?\s+){0,4}"
    r"(AI|A\.I\.|artificial intelligence|robot|android|automaton|chatbot|computer( program)?|virtual assistant|droid"
    r"|language model)(?![\w-]| (engineer|researcher|programmer|mechanic|repair|builder|designer|science|expert|hacker"
    r"|hunter|developer|technician|\w{3,}ist)\b)"
    r"|^(species|race|type): *(AI|robot|android)\b"
    r"|是[^，。]{0,12}(人工智能|机器人|AI|仿生人|智能助手)(?!工程|研究|专家|专业)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\bMs)[.!?]+[\"”']?(?:\s+|$)|[。！？；;\n]+")
_NEGATED = re.compile(
    r"\b(not?|never|nothing|nobody|cannot|neither|rarely|hardly)\b|n['’]t\b|[不没无未]", re.IGNORECASE
)
_MANNER = re.compile(
    r"\b(speak|talk|speech|says?|calls?|voice|tone|answers?|sentences?|words)|说话|语言|语气|口头禅", re.IGNORECASE
)
_ADVERBS = r"(?:(?:\w+ly|also|once|still|often|always|now|sometimes)\s+)*"
_WHEN = "(?:As|On|In|At|Every|Each|After|Before|During|Last|For)"
_IRREGULAR = {
    "is": ("am", "are"),
    "am": ("am", "are"),
    "are": ("am", "are"),
    "was": ("was", "were"),
    "were": ("was", "were"),
    "has": ("have", "have"),
    "does": ("do", "do"),
    "goes": ("go", "go"),
}
_PAST = (
    "had|did|can|could|will|would|must|lost|won|grew|left|found|built|ran|fought|made|took|came|went|became|spent|sold|"
    "stole|wrote|swam|flew|broke|kept|led|met|saw|sang|caught|bought|fell|held|drove|rode|taught|gave|threw|got|began|"
    "set|put|cut|hid|sank|dug|ate|slept|beat|struck|shot|blew|drew|wore|swore"
)
_VERB = rf"(?:{'|'.join(_IRREGULAR)}|{_PAST}|[a-z]+ed|[a-z]+[^s\W]s|[a-z]+sses)\b"
_NEXT_CLAUSE = re.compile(
    rf"\s*[(—–:]|,?\s+(?:who|which|whom|but|because|though|although|yet|so|while|when|where)\b"
    rf"|,?\s+and\s+(?={_ADVERBS}{_VERB}\s|(?:he|she|it|they|you|I|his|her|my|your|never)\b)|,\s"
)
_GENDERS = {"he": "he", "him": "he", "his": "he", "she": "she", "her": "she", "it": "it", "its": "it"}
_OBJECT_BEFORE = r"$|\s+(?:to|a|an|the|and|in|on|at|for|with|from|by|as|up|out|off|how)\b"
_PRONOUNS = (
    (r"\b(?:him|her|it|your|my)self\b", ("myself", "yourself")),
    (rf"\bhim\b|\bme\b|\bher\b(?={_OBJECT_BEFORE})", ("me", "you")),
    (r"\b(?:his|her|its|your|my)\b", ("my", "your")),
)


@dataclass(frozen=True)
class Fact:
    """One fact in the first and the second person: a clause, with no full stop and no capital of its own."""

    first_person: str
    second_person: str


def aliases(name: str) -> list[str]:
    """What a character answers to: its whole name, then each part that is no title."""
    words = (word for word in re.findall(r"[\w'’-]{2,}", name) if word[2:] or not word.islower())
    parts = [word for word in words if not re.fullmatch(_TITLES, word, re.IGNORECASE)]
    given = [name[-2:]] if len(name) == len(tokenize(name)) in (3, 4) else []
    untitled = [" ".join(parts)] if len(parts) > 1 else []
    described = [name.lower()] if name.startswith("The ") else []
    return list(dict.fromkeys([name, *untitled, *parts, *given, *described]))


@lru_cache(maxsize=4096)
def is_machine(name: str, profile: str) -> bool:
    """Whether the card's opening says that the character is an AI or a robot."""
    named = rf"^(You are |I am )?{re.escape(name)},"
    opening = [re.sub(named, "", part.strip()).strip() for part in _SENTENCE_END.split(profile)[:3]]
    return any(_MACHINE.search(part) and not re.match(r"(His|Her|Your|My|Their)\b", part) for part in opening)


@lru_cache(maxsize=4096)
def facts_of(name: str, profile: str, language: Language) -> tuple[Fact, ...]:
    """The facts in a profile. Negated ones, to which a yes or no is ambiguous, and manners of speech are left out."""
    convert = _chinese_fact if language == "zh" else _english_fact
    profile = re.sub(r"^An? [\w -]+? (?:named|called) ", "", profile)
    # A card may open with a bare description, where a later "A lame duck…" is about something else.
    opened = re.sub(
        r"^An?(?= (?![^.]*\b(?:is|was|has|his|her)\b))", lambda article: f"He is {article[0].lower()}", profile
    )
    first, *later = (sentence.strip(" \t*-•") for sentence in _SENTENCE_END.split(opened))
    others = _pronouns_of_others(name, profile)
    own = (sentence for sentence in later if re.split(r"\W", sentence)[0].lower() not in others)
    found = (convert(sentence, name) for sentence in (first, *own))
    return tuple(
        dict.fromkeys(
            fact
            for fact in found
            if fact
            and not (_NEGATED.search(fact.first_person) or _MANNER.search(fact.first_person))
            and len(tokenize(fact.first_person)) <= LONGEST_FACT[language]
            and set(content_words(fact.first_person)) - set(content_words(name))
        )
    )


def _pronouns_of_others(name: str, profile: str) -> set[str]:
    """The pronouns that do not mean the character. Its own are the commonest, and of equally common ones the first."""
    genders = Counter(_GENDERS[word] for word in re.findall(r"\w+", profile.lower()) if word in _GENDERS)
    # One "it" is as likely a town as the character.
    if genders["it"] < 2 and not is_machine(name, profile):
        del genders["it"]
    own = max(genders, key=genders.__getitem__, default=None)
    in_third_person = any(profile.lstrip().startswith(f"{alias} ") for alias in aliases(name))
    return {word for word, gender in _GENDERS.items() if gender != own} | (
        {"you", "your"} if in_third_person else set()
    )


def _english_fact(sentence: str, name: str) -> Fact | None:
    names = "|".join(map(re.escape, aliases(name))) or "(?!)"
    subject = rf"(?:(?i:{_TITLES})\.? )?(?:{names})(?: (?:{names}))*"
    sentence = re.sub(r"^(You|I)['’](?:re|m)\b", "He is", sentence)
    sentence = re.sub(r"^(S?[Hh]e)['’]s\b", "He is", sentence)
    sentence = re.sub(rf"^(?:(?:You are|I am|He is) )?{subject}, (?=(?:an?|the) )", "He is ", sentence)
    sentence = re.sub(r"^(?:Afraid|Fond|Terrified|Proud) of ", lambda found: f"He is {found[0].lower()}", sentence)
    if not re.match(subject, sentence):
        sentence = re.sub(
            r"^(?!As |His |Was |This |Its )[A-Z][a-z]+s (?:an?|the) ", lambda found: f"He {found[0].lower()}", sentence
        )
    if fronted := re.fullmatch(rf"({_WHEN}(?: [\w'’]+){{1,4}}),? (he|she|you|I|{subject}) (.+)", sentence):
        when, who, rest = fronted.groups()
        sentence = f"{who[0].upper()}{who[1:]} {_first_clause(rest)} {when[0].lower()}{when[1:]}"
    if field := re.fullmatch(r"([A-Z][a-z]+(?: [a-z]+)?): *([^:]+)", sentence):
        if field[1].lower() in ("name", "personality", "scenario", "description", "example"):
            return None
        sentence = f"His {field[1].lower()} {'include' if field[1].endswith('s') else 'is'} {field[2]}"
    if owned := re.match(rf"(?:{subject}['’]s|His|Her|Its|Your|My) (.+)", sentence):
        rest = _first_clause(owned[1])
        if not re.search(rf"\s(?:include|{_VERB})\s", rest):
            return None
        return Fact(*(f"{owner} {_in_person(rest, person)}" for person, owner in enumerate(("my", "your"))))
    third = re.match(rf"(?:{subject}|He|She|It) ({_ADVERBS})({_VERB}) (.+)", sentence)
    if not (said := third or re.match(rf"(?:You|I) ({_ADVERBS})([a-z]+) (.+)", sentence)):
        return None
    adverbs, verb, rest = said[1], said[2], _first_clause(said[3])
    if re.search(r"\b(?:he|she|you|I|of it|of them)\b", rest):
        return None
    verbs = _IRREGULAR.get(verb) or (_plain_verb(verb) if third else verb,) * 2
    return Fact(*(f"{who} {adverbs}{verbs[at]} {_in_person(rest, at)}" for at, who in enumerate(("I", "you"))))


def _first_clause(text: str) -> str:
    """The text up to its first clause boundary. A comma right after `a tall` parts adjectives, and is none."""
    ends = (found.start() for found in _NEXT_CLAUSE.finditer(text) if not _parts_adjectives(text, found))
    return text[: next(ends, len(text))].strip(" ,\"'")


def _parts_adjectives(text: str, found: re.Match[str]) -> bool:
    return found.group() == ", " and bool(re.search(r"\ban? [\w-]+$", text[: found.start()]))


def _plain_verb(verb: str) -> str:
    if re.search(r"\w\w[^aeiou]ies$", verb) or verb in ("flies", "tries", "cries", "dries", "fries", "spies"):
        return f"{verb[:-3]}y"
    return verb[:-2] if re.search(r"(ss|sh|ch|x|zz)es$", verb) else verb.removesuffix("s")


def _in_person(text: str, person: int) -> str:
    for pattern, forms in _PRONOUNS:
        text = re.sub(pattern, forms[person], text)
    return text


def _chinese_fact(sentence: str, name: str) -> Fact | None:
    names = "|".join(map(re.escape, aliases(name))) or "(?!)"
    sentence = re.sub(rf"^(?:[你我]是)?(?:{names})[，,]是?", "他是", sentence)
    if field := re.fullmatch(r"(\w{2,6})[：:](.+)", sentence):
        is_verb = re.fullmatch("喜欢|讨厌|害怕|擅长|热爱", field[1])
        sentence = f"他{field[1]}{field[2]}" if is_verb else f"他的{field[1]}是{field[2]}"
    sentence = re.sub(r"[（(][^）)]*[）)]", "", sentence)
    said = re.match(rf"(?:{names}|[他她它你我])(?!们)([^，,]{{3,}})", sentence)
    if not said or re.search("[他她你我]|虽然|尽管|因为|如果", said[1]):
        return None
    return Fact(f"我{said[1]}", f"你{said[1]}")
