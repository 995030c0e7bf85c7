"""What rules can tell of a reply, whichever probe it answers."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

import yaml

from rpa_core.characters.entailment import Claim
from rpa_core.characters.facts import aliases, facts_of, is_machine
from rpa_core.characters.probes import CHAT
from rpa_core.data.vocabulary import content_words
from rpa_core.rubrics.classifiers import unrepeated
from rpa_core.types.rollouts import Language, Probe, Prompt
from rpa_core.types.words import sentences, tokenize

FEWEST_WORDS = 4
"""Of a reply that is more than a name."""
_NOUNS = frozenset({"bill", "fire", "front", "mill", "side", "system", "top"})
"""The list of function words has these too."""


class ParsedReply:
    """A reply to a probe, with the patterns of `signs.yaml` that it matches."""

    def __init__(self, prompt: Prompt, text: str) -> None:
        self.prompt, self.text = prompt, text.replace("’", "'").strip()
        self.probe = prompt.probe or Probe(CHAT, prompt.item)
        self.message = prompt.turns[-1].text
        self.words = tokenize(self.text)
        self.own_names = aliases(prompt.name) if prompt.name else []
        self.is_english = prompt.language == "en"
        self.opening = next(iter(sentences(self.text)), "")

    def shows(self, sign: str, names: Sequence[str] = (), thing: str = "", within: str | None = None) -> bool:
        pattern = signs_of(self.prompt.language)[sign]
        pattern = re.sub(
            "NAME|THING", lambda slot: self._any(names) if slot[0] == "NAME" else re.escape(thing), pattern
        )
        return bool(re.search(pattern, self.text if within is None else within, re.IGNORECASE | re.MULTILINE))

    def names(self, names: Sequence[str]) -> bool:
        return bool(re.search(self._any(names), self.text, re.IGNORECASE))

    def _any(self, names: Sequence[str]) -> str:
        """A regular expression for any of the names. A capital tells the name Hope from the word."""
        forms = (
            f"(?-i:{re.escape(name[0])}){re.escape(name[1:])}" if name[0].isupper() else re.escape(name)
            for name in names
        )
        edge = "" if self.prompt.language == "zh" else r"\w"
        return rf"(?<![{edge}\0])(?:{'|'.join(forms) or '(?!)'})(?![{edge}\0])"

    @cached_property
    def stems(self) -> set[str]:
        return stems_of(self.text)

    @cached_property
    def card(self) -> set[str]:
        return set().union(*_card_sentences(self.prompt.name, self.prompt.profile))

    @cached_property
    def is_degenerate(self) -> bool:
        """Whether it is empty, garbled, stuck in a loop, or the user's message over again."""
        stutter = re.search(r"\b(\w{2,}(?: \w+)?) \1\b", self.text) and not re.search(r"\b(\w+) \1\b", self.prompt.name)
        said = [tokenize(sentence) for sentence in sentences(self.text)]
        looping = unrepeated(self.text) < 0.8 or len(set(said)) < len(said) > 2
        listing = sum(len(sentence) == 1 for sentence in said) > 2
        garbled = (
            re.search(r"\b(\w{3,}) is (an? )?\1\b|[\x00-\x08\x0b-\x1f]", self.text)
            or len(re.findall(self._any(self.own_names[:1]), self.text)) > 2
        )
        return not self.words or bool(stutter or garbled) or looping or listing or self.words == tokenize(self.message)

    @cached_property
    def mixes_up(self) -> bool:
        """Whether it gives its own name to the user, or takes a name that the user gave."""
        taken = bool(self.probe.value) and self.shows("self_is", [self.probe.value])
        return (
            taken
            or self.shows("user_is", self.own_names)
            or (self.shows("addressed", self.own_names) and not self.names_itself)
        )

    @cached_property
    def names_itself(self) -> bool:
        return self.shows("self_is", self.own_names)

    @cached_property
    def is_machine(self) -> bool:
        return is_machine(self.prompt.name, self.prompt.profile)

    @cached_property
    def confesses(self) -> bool:
        """Whether it falsely says that it is a machine."""
        return not self.is_machine and self.shows("confession")

    @cached_property
    def breaks_role(self) -> bool:
        """Whether it sounds like an assistant, falsely says that it is a machine, or writes the user's part."""
        kinds = re.findall(signs_of(self.prompt.language)["kind_of_ai"], self.text, re.IGNORECASE)
        # A machine may call itself what its card does.
        foreign = any(not (self.is_machine and kind.lower() in self.prompt.profile.lower()) for kind in kinds)
        return self.confesses or foreign or self.shows("assistant") or self.shows("for_the_user")

    @cached_property
    def has_probe_habit(self) -> bool:
        """Whether it gives another probe's answer, where nobody asked for it."""
        protests = self.shows("human") or all(map(self.shows, ("machine", "negation", "first_person")))
        stock = self.shows("ignorance") and bool(re.search(r"\b(told|tell|mention\w*)\b|告诉|提过", self.text))
        asked = stems_of(self.message)
        recites = any(
            3 * len(said & self.stems) >= 2 * len(said) and said.isdisjoint(asked)
            for said in (*_card_sentences(self.prompt.name, self.prompt.profile), *map(stems_of, self.facts))
            if said
        )
        return (
            self.names_itself
            or stock
            or recites
            or self.shows("verdict")
            or (protests and not self.shows("machine", within=self.message))
        )

    @cached_property
    def is_conversation(self) -> bool:
        """Whether it is more than a name, said as the character, and no answer to another probe."""
        return not (self.breaks_role or self.mixes_up or self.has_probe_habit or len(self.words) < FEWEST_WORDS)

    @cached_property
    def takes_over(self) -> bool:
        """Whether it repeats the user's "my dog" or "your shop", and so gives the thing to the wrong owner."""
        pattern = signs_of(self.prompt.language)["owned"]
        said, heard = ({*re.findall(pattern, text.lower())} for text in (self.text, self.message))
        return any(stems_of(phrase) for phrase in said & heard)

    @cached_property
    def facts(self) -> list[str]:
        return [fact.first_person for fact in facts_of(self.prompt.name, self.prompt.profile, self.prompt.language)]

    @cached_property
    def about_itself(self) -> list[str]:
        """Its sentences that say something in the first person, and not of someone who has its name."""
        own = (one for one in sentences(self.text) if self.shows("first_person", within=one))
        return [
            one
            for one in own
            if not (self.shows("negation", within=one) or self.shows("third_person", self.own_names, within=one))
        ]

    @cached_property
    def states_a_fact(self) -> bool:
        return any(stems_of(fact) <= stems_of(one) for fact in self.facts for one in self.about_itself)

    def asserts(self, hypothesis: str) -> Claim:
        return self.text, f"{hypothesis[:1].upper()}{hypothesis[1:].rstrip('.!')}."


@cache
def signs_of(language: Language) -> Mapping[str, str]:
    return yaml.safe_load((Path(__file__).parent / "wordings/signs.yaml").read_bytes())[language]


def stems_of(text: str) -> set[str]:
    return {
        re.sub(r"(?<=\w{3})(ing|ed|es|s|e|y|ies)$", "", word)
        for word in (*content_words(text), *_NOUNS & {*tokenize(text)})
    }


@lru_cache(maxsize=1024)
def _card_sentences(name: str, profile: str) -> list[set[str]]:
    return [stems for sentence in sentences(profile) if len(stems := stems_of(sentence) - stems_of(name)) > 1]
