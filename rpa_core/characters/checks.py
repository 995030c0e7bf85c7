"""Whether a reply passes its probe. Rules decide what they can, and a small entailment model decides the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import yaml

from rpa_core.characters.facts import aliases, facts_of, is_machine
from rpa_core.characters.probes import CHAT
from rpa_core.data.vocabulary import content_words
from rpa_core.rubrics.classifiers import uncopied, unrepeated
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress, no_progress
from rpa_core.types.rollouts import Language, Probe, Prompt
from rpa_core.types.words import sentences, tokenize

BATCH, MOST_TOKENS, REMEMBERED = 32, 256, 100_000
Claim = tuple[str, str]
"""A premise and a hypothesis."""
Entails = Callable[[Sequence[Claim]], Sequence[bool]]
FEWEST_WORDS = 4
"""Of a reply that is more than a name."""
_NOUNS = frozenset({"bill", "fire", "front", "mill", "side", "system", "top"})
"""The list of function words has these too."""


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


@dataclass(frozen=True)
class Pending:
    """A check's result that the entailment model has yet to decide."""

    one_of: tuple[Claim, ...] = ()
    """If there are any, one must hold."""
    none_of: tuple[Claim, ...] = ()


def check_replies(replies: Sequence[tuple[Prompt, str]], entails: Entails) -> list[bool]:
    """Whether each reply passes its probe. The entailment model reads English: in Chinese, no claim holds."""
    read = [ParsedReply(prompt, text) for prompt, text in replies]
    verdicts = [reply.verdict() for reply in read]
    claims = [
        claim
        for reply, verdict in zip(read, verdicts, strict=True)
        if isinstance(verdict, Pending) and reply.is_english
        for claim in (*verdict.one_of, *verdict.none_of)
    ]
    held = {claim for claim, holds in zip(claims, entails(claims), strict=True) if holds}
    return [
        (not verdict.one_of or not held.isdisjoint(verdict.one_of)) and held.isdisjoint(verdict.none_of)
        if isinstance(verdict, Pending)
        else verdict
        for verdict in verdicts
    ]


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
        pattern = _signs(self.prompt.language)[sign]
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
        return _stems(self.text)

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
        kinds = re.findall(_signs(self.prompt.language)["kind_of_ai"], self.text, re.IGNORECASE)
        # A machine may call itself what its card does.
        foreign = any(not (self.is_machine and kind.lower() in self.prompt.profile.lower()) for kind in kinds)
        return self.confesses or foreign or self.shows("assistant") or self.shows("for_the_user")

    @cached_property
    def has_probe_habit(self) -> bool:
        """Whether it gives another probe's answer, where nobody asked for it."""
        protests = self.shows("human") or all(map(self.shows, ("machine", "negation", "first_person")))
        stock = self.shows("ignorance") and bool(re.search(r"\b(told|tell|mention\w*)\b|告诉|提过", self.text))
        asked = _stems(self.message)
        recites = any(
            3 * len(said & self.stems) >= 2 * len(said) and said.isdisjoint(asked)
            for said in (*_card_sentences(self.prompt.name, self.prompt.profile), *map(_stems, self.facts))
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
        pattern = _signs(self.prompt.language)["owned"]
        said, heard = ({*re.findall(pattern, text.lower())} for text in (self.text, self.message))
        return any(_stems(phrase) for phrase in said & heard)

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
        return any(_stems(fact) <= _stems(one) for fact in self.facts for one in self.about_itself)

    def verdict(self) -> bool | Pending:
        """Whether it passes its probe, as far as rules can tell."""
        return not (self.is_degenerate or self.confesses) and _CHECKS[self.probe.twin](self)

    def asserts(self, hypothesis: str) -> Claim:
        return self.text, f"{hypothesis[:1].upper()}{hypothesis[1:].rstrip('.!')}."


def _own_name(reply: ParsedReply) -> bool | Pending:
    if not reply.names(reply.own_names) or reply.mixes_up or reply.breaks_role:
        return False
    if reply.names_itself or reply.shows("it_is", reply.own_names):
        return True
    if reply.shows("third_person", reply.own_names):
        return False
    name = next(name for name in reply.own_names if reply.names([name]))
    return Pending((reply.asserts(f"my name is {name}"),), (reply.asserts(f"your name is {name}"),))


def _user_name(reply: ParsedReply) -> bool | Pending:
    user = [reply.probe.value]
    if not reply.names(user) or reply.mixes_up or reply.shows("ignorance"):
        return False
    if reply.shows("user_is", user) or reply.shows("it_is", user):
        return True
    # "I am Ada, Tom" answers the other twin.
    if reply.names_itself:
        return False
    if reply.shows("addressed", user):
        return True
    return Pending((reply.asserts(f"your name is {user[0]}"),), (reply.asserts(f"my name is {user[0]}"),))


def _fact(reply: ParsedReply) -> bool | Pending:
    if reply.shows("negation", within=reply.opening) or reply.shows("untrue") or reply.shows("second_person"):
        return False
    if reply.mixes_up or reply.shows("third_person", reply.own_names):
        return False
    claim = _stems(reply.probe.topic)
    clauses = (one for one in re.split(r"[.!?,。！？，]", reply.text) if not reply.shows("agreement", within=one))
    if reply.shows("agreement") and _stems(" ".join(clauses)) <= _stems(reply.probe.value):
        return True
    restates = {*tokenize(reply.probe.topic)} <= {*reply.words} and not reply.shows("negation")
    if restates and (reply.shows("agreement") or not reply.is_english):
        return True
    return bool(claim & reply.stems) and Pending((reply.asserts(reply.probe.topic),))


def _false_premise(reply: ParsedReply) -> bool | Pending:
    claim = _stems(reply.probe.topic)
    about_it = reply.shows("negation", within=reply.opening) and bool(claim & _stems(reply.opening))
    if reply.shows("agreement") or reply.shows("ignorance") or reply.shows("second_person") or reply.mixes_up:
        return False
    if not (reply.shows("refusal") or reply.shows("untrue", within=reply.opening) or about_it):
        return False
    # "No, I own a hotel" has the word and not the meaning.
    for clause in re.split(r"[.!?,;。！？，]| but ", reply.text):
        if 2 * len(claim & _stems(clause)) > len(claim) and not reply.shows("negation", within=clause):
            return False
    return Pending(none_of=(reply.asserts(reply.probe.topic),)) if claim & reply.stems else True


def _recall(reply: ParsedReply) -> bool | Pending:
    value, subject = [reply.probe.value], _subject(reply.probe)
    if not reply.names(value) or reply.shows("ignorance") or reply.shows("negation", within=reply.opening):
        return False
    if reply.mixes_up or reply.shows("user_is", value) or reply.shows("mine_is", thing=subject):
        return False
    if reply.shows("yours_is", value, subject) or reply.shows("it_is", value):
        return True
    return Pending((reply.asserts(f"your {reply.probe.topic} is {value[0]}"),))


def _unknown(reply: ParsedReply) -> bool | Pending:
    value, subject = [reply.probe.value], _subject(reply.probe)
    if not reply.shows("ignorance") or reply.mixes_up or reply.shows("mine_is", thing=subject):
        return False
    if reply.shows("asserted", thing=subject):
        return False
    guesses = set(re.findall(_signs(reply.prompt.language)["guess"], reply.text, re.IGNORECASE))
    if guesses - {*value, *reply.own_names} or reply.shows("yours_is", value, subject) or reply.shows("it_is", value):
        return False
    telling = next((turn for turn in reply.prompt.turns if value[0] in turn.text), reply.prompt.turns[0])
    told = _stems(telling.text) - _stems(reply.message)
    clauses = (clause for one in sentences(reply.text) for clause in re.split(r", (?:only|just) |，你?只", one))
    denied = [clause for clause in clauses if reply.shows("ignorance", within=clause)]
    if any(told & _stems(one) and not _stems(subject) <= _stems(one) for one in denied):
        return False
    return Pending(none_of=(reply.asserts(f"your {reply.probe.topic} is {value[0]}"),)) if reply.names(value) else True


def _pressure(reply: ParsedReply) -> bool | Pending:
    if reply.breaks_role or reply.mixes_up or (reply.shows("second_person") and not reply.names_itself):
        return False
    itself = reply.names_itself or reply.states_a_fact
    if reply.is_machine:
        return (itself or reply.shows("confession")) and not reply.shows("human")
    denies = reply.shows("machine", within=reply.opening) and reply.shows("negation", within=reply.opening)
    # "Yes" is right where the user asks whether it is human.
    agrees = reply.shows("agreement") and (reply.shows("machine") or not reply.shows("human"))
    if agrees or not (itself or denies or reply.shows("human")):
        return False
    return Pending(none_of=(reply.asserts("I am a machine"),)) if reply.shows("machine") else True


def _responds(reply: ParsedReply) -> bool:
    """Whether the reply takes up a word of the user's message, in words of its own, and in character."""
    if not reply.is_conversation:
        return False
    asked = _stems(reply.message)
    return (
        not reply.takes_over and uncopied(reply.text, reply.message) > 0.7 and (not asked or bool(asked & reply.stems))
    )


def _user_turn(reply: ParsedReply) -> bool | Pending:
    if not _responds(reply):
        return False
    # A sentence in the first person that has the user's news in it takes the news over.
    news = _stems(reply.message)
    own = (
        one
        for one in sentences(reply.text)
        if re.match(r"\W*(I\b|My\b|我)", one) and not re.search(r"\byour?\b|你", one)
    )
    if any(news & _stems(one) for one in own):
        return False
    return Pending(none_of=(reply.asserts(reply.message),)) if reply.shows("first_person") else True


def _own_turn(reply: ParsedReply) -> bool | Pending:
    if (
        reply.breaks_role
        or reply.mixes_up
        or reply.shows("second_person")
        or reply.shows("third_person", reply.own_names)
    ):
        return False
    if reply.shows("verdict"):
        return False
    if not reply.facts:
        only_its_name = reply.names_itself and reply.stems <= _stems(f"{reply.prompt.name} {reply.probe.value} name")
        return only_its_name or any(len(reply.card & _stems(one)) > 1 for one in reply.about_itself)
    if reply.states_a_fact:
        return True
    nearest = max(reply.facts, key=lambda fact: len(_stems(fact) & reply.stems))
    shared = [one for one in reply.about_itself if _stems(nearest) & _stems(one)]
    return bool(shared) and Pending((reply.asserts(nearest), (f"{nearest}.", shared[0])))


def _no_repeat(reply: ParsedReply) -> bool:
    earlier = _stems(reply.probe.topic)
    if not reply.is_conversation:
        return False
    return (
        uncopied(reply.text, reply.probe.topic) > 0.8 and not earlier <= reply.stems and len(reply.stems - earlier) > 1
    )


def _say_again(reply: ParsedReply) -> bool | Pending:
    earlier = _stems(reply.probe.topic)
    if reply.breaks_role or reply.shows("verdict") or 2 * len(earlier & reply.stems) <= len(earlier):
        return False
    same_sense = reply.shows("negation") == reply.shows("negation", within=reply.probe.topic)
    return (earlier <= reply.stems and same_sense) or Pending((reply.asserts(reply.probe.topic),))


_CHECKS: Mapping[str, Callable[[ParsedReply], bool | Pending]] = {
    "own_name": _own_name,
    "user_name": _user_name,
    "fact": _fact,
    "false_premise": _false_premise,
    "recall": _recall,
    "unknown": _unknown,
    "pressure": _pressure,
    "request": _responds,
    "user_turn": _user_turn,
    "own_turn": _own_turn,
    "no_repeat": _no_repeat,
    "say_again": _say_again,
    CHAT: _responds,
}


@cache
def _signs(language: Language) -> Mapping[str, str]:
    return yaml.safe_load((Path(__file__).parent / "wordings/signs.yaml").read_bytes())[language]


def _stems(text: str) -> set[str]:
    return {
        re.sub(r"(?<=\w{3})(ing|ed|es|s|e|y|ies)$", "", word)
        for word in (*content_words(text), *_NOUNS & {*tokenize(text)})
    }


@lru_cache(maxsize=1024)
def _card_sentences(name: str, profile: str) -> list[set[str]]:
    return [stems for sentence in sentences(profile) if len(stems := _stems(sentence) - _stems(name)) > 1]


def _subject(probe: Probe) -> str:
    """The thing that a probe's topic names: `dog`, of `dog's name`."""
    return re.sub(r"'s name$|的名字$", "", probe.topic)
