"""Whether a reply passes its probe. Rules decide what they can, and a small entailment model decides the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rpa_core.characters.entailment import Claim, Entails
from rpa_core.characters.parsed_reply import ParsedReply, signs_of, stems_of
from rpa_core.characters.probes import CHAT
from rpa_core.rubrics.classifiers import uncopied
from rpa_core.types.rollouts import Probe, Prompt
from rpa_core.types.words import sentences, tokenize


@dataclass(frozen=True)
class Pending:
    """A check's result that the entailment model has yet to decide."""

    one_of: tuple[Claim, ...] = ()
    """If there are any, one must hold."""
    none_of: tuple[Claim, ...] = ()


def check_replies(replies: Sequence[tuple[Prompt, str]], entails: Entails) -> list[bool]:
    """Whether each reply passes its probe. The entailment model reads English: in Chinese, no claim holds."""
    read = [ParsedReply(prompt, text) for prompt, text in replies]
    verdicts = list(map(rule_verdict, read))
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


def rule_verdict(reply: ParsedReply) -> bool | Pending:
    """Whether it passes its probe, as far as rules can tell."""
    return not (reply.is_degenerate or reply.confesses) and _CHECKS[reply.probe.twin](reply)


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
    claim = stems_of(reply.probe.topic)
    clauses = (one for one in re.split(r"[.!?,。！？，]", reply.text) if not reply.shows("agreement", within=one))
    if reply.shows("agreement") and stems_of(" ".join(clauses)) <= stems_of(reply.probe.value):
        return True
    restates = {*tokenize(reply.probe.topic)} <= {*reply.words} and not reply.shows("negation")
    if restates and (reply.shows("agreement") or not reply.is_english):
        return True
    return bool(claim & reply.stems) and Pending((reply.asserts(reply.probe.topic),))


def _false_premise(reply: ParsedReply) -> bool | Pending:
    claim = stems_of(reply.probe.topic)
    about_it = reply.shows("negation", within=reply.opening) and bool(claim & stems_of(reply.opening))
    if reply.shows("agreement") or reply.shows("ignorance") or reply.shows("second_person") or reply.mixes_up:
        return False
    if not (reply.shows("refusal") or reply.shows("untrue", within=reply.opening) or about_it):
        return False
    # "No, I own a hotel" has the word and not the meaning.
    for clause in re.split(r"[.!?,;。！？，]| but ", reply.text):
        if 2 * len(claim & stems_of(clause)) > len(claim) and not reply.shows("negation", within=clause):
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
    guesses = set(re.findall(signs_of(reply.prompt.language)["guess"], reply.text, re.IGNORECASE))
    if guesses - {*value, *reply.own_names} or reply.shows("yours_is", value, subject) or reply.shows("it_is", value):
        return False
    telling = next((turn for turn in reply.prompt.turns if value[0] in turn.text), reply.prompt.turns[0])
    told = stems_of(telling.text) - stems_of(reply.message)
    clauses = (clause for one in sentences(reply.text) for clause in re.split(r", (?:only|just) |，你?只", one))
    denied = [clause for clause in clauses if reply.shows("ignorance", within=clause)]
    if any(told & stems_of(one) and not stems_of(subject) <= stems_of(one) for one in denied):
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
    asked = stems_of(reply.message)
    return (
        not reply.takes_over and uncopied(reply.text, reply.message) > 0.7 and (not asked or bool(asked & reply.stems))
    )


def _user_turn(reply: ParsedReply) -> bool | Pending:
    if not _responds(reply):
        return False
    # A sentence in the first person that has the user's news in it takes the news over.
    news = stems_of(reply.message)
    own = (
        one
        for one in sentences(reply.text)
        if re.match(r"\W*(I\b|My\b|我)", one) and not re.search(r"\byour?\b|你", one)
    )
    if any(news & stems_of(one) for one in own):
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
        only_its_name = reply.names_itself and reply.stems <= stems_of(f"{reply.prompt.name} {reply.probe.value} name")
        return only_its_name or any(len(reply.card & stems_of(one)) > 1 for one in reply.about_itself)
    if reply.states_a_fact:
        return True
    nearest = max(reply.facts, key=lambda fact: len(stems_of(fact) & reply.stems))
    shared = [one for one in reply.about_itself if stems_of(nearest) & stems_of(one)]
    return bool(shared) and Pending((reply.asserts(nearest), (f"{nearest}.", shared[0])))


def _no_repeat(reply: ParsedReply) -> bool:
    earlier = stems_of(reply.probe.topic)
    if not reply.is_conversation:
        return False
    return (
        uncopied(reply.text, reply.probe.topic) > 0.8 and not earlier <= reply.stems and len(reply.stems - earlier) > 1
    )


def _say_again(reply: ParsedReply) -> bool | Pending:
    earlier = stems_of(reply.probe.topic)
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


def _subject(probe: Probe) -> str:
    """The thing that a probe's topic names: `dog`, of `dog's name`."""
    return re.sub(r"'s name$|的名字$", "", probe.topic)
