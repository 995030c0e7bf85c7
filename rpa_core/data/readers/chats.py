"""A chat as the model will see it, and the items that are cut from it."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from rpa_core.data.card import Card
from rpa_core.data.leakage import name_key
from rpa_core.data.readers.cards import USER, language_of
from rpa_core.data.readers.chat_logs import Log, LogMessage
from rpa_core.data.readers.field_names import USERS, addressed_name, is_name, own_labels, split_label
from rpa_core.data.readers.macros import Macros
from rpa_core.data.readers.records import BadRecord
from rpa_core.data.reading import Notice
from rpa_core.types.hashing import stable_seed
from rpa_core.types.output_format import END_THINK, THINK, split_output
from rpa_core.types.rollouts import HISTORY, SYSTEM, Prompt, Turn


@dataclass(frozen=True)
class Chat:
    id: str
    name: str
    """Its character's. Empty if the chat names no one."""
    card: Card | None
    whole: Prompt
    """The chat as one prompt."""
    items: tuple[Prompt, ...]
    repaired: bool
    notices: tuple[Notice, ...]
    others: tuple[str, ...]
    """The other characters that speak in it."""

    @property
    def turns(self) -> tuple[Turn, ...]:
        return self.whole.turns


def speakers_of(log: Log) -> list[str]:
    """The names that the chat's character may go by, the likeliest first."""
    spoken = Counter(line.name for line in log.lines if line.role == "character")
    if log.by_name and not log.character and "" not in spoken:
        # A chat for training ends in the character's reply.
        last_first = dict.fromkeys(line.name for line in reversed(log.lines) if line.role == "character")
        told = own_labels([addressed_name(system_of(log))])
        return sorted(last_first, key=lambda name: name.casefold() not in told)
    names = [name for name, _ in spoken.most_common()]
    # If most replies bear no name, those that do are other speakers'.
    settled = log.by_name or names[:1] == [""] or (log.character and name_key(log.character) in map(name_key, names))
    return [name for name in (log.character, *(() if settled else names)) if name]


def system_of(log: Log) -> str:
    return log.lines[0].text if log.lines and log.lines[0].role == "system" else ""


def with_user(log: Log, names: Iterable[str]) -> Log:
    """Where speakers have only names, and one speaks with the character of these `names`, make that one the user."""
    if not log.by_name or any(line.role == "user" for line in log.lines):
        return log
    own = set(map(name_key, own_labels(names)))
    others = {line.name for line in log.lines if line.role == "character" and name_key(line.name) not in own} - {""}
    if len(others) != 1:
        return log
    return replace(log, lines=tuple(replace(one, role="user") if one.name in others else one for one in log.lines))


def with_named_speakers(log: Log) -> Log:
    """Move a transcript's speaker labels, as in `Mira: Hello`, from each message's text into its name."""
    system = "\n".join(line.text for line in log.lines if line.role == "system")
    labels = {
        role: [_speaker(line) for line in log.lines if line.role == role and not line.name]
        for role in ("user", "character")
    }
    replies, users = list(filter(None, labels["character"])), set(labels["user"])
    has_user = len(users) == 1 and "" not in users
    if 2 * len(replies) <= len(labels["character"]):
        return log
    # A word and a colon prove little by themselves, unless they come back.
    known = any(re.search(rf"{re.escape(label)}(?![a-z:：])", system) for label in set(replies))
    if len(set(replies)) == len(replies) and not has_user and not known:
        return log
    if log.character and len(replies) == 1 and replies[0].casefold() not in own_labels([log.character]):
        return log

    def named(line: LogMessage) -> LogMessage:
        if line.name or line.role == "system" or (line.role == "user" and not has_user) or not (name := _speaker(line)):
            return line
        return replace(_unlabelled(line, {name.casefold()}), name="" if name.casefold() in USERS else name)

    return replace(log, lines=tuple(map(named, log.lines)))


def make_chat(chat_id: str, dialogue: str, log: Log, card: Card | None, name: str) -> Chat:
    """Build the `Chat` of the character that the log calls `name`. Everyone else speaks on the user's side, by name.

    A group's log makes a chat for each member, and `dialogue` is what those have in common.
    """
    language = card.language if card else language_of(" ".join(line.text for line in log.lines[:6]))
    users = list(dict.fromkeys(line.name for line in log.lines if line.role == "user" and line.name))
    # A system message that names the character tells the model so itself.
    called, name = name, name or ("" if card else addressed_name(system_of(log)))
    user = log.user or (users[0] if len(users) == 1 else "")
    macros = Macros(card.called if card else name or "Character", user or USER[language])
    names = (name, *((card.name, card.called) if card else ()))
    labels = own_labels(names)
    lines = [line for line in (_clean(line, macros, labels) for line in log.lines) if line.text]
    system = [line.text for line in takewhile(lambda line: line.role == "system", lines)]
    if not (said := lines[len(system) :]):
        raise BadRecord("the chat has no turn to read: all are empty, hidden or system messages")
    spoken = Counter(name_key(line.name) for line in said if line.role == "character")
    own = (
        {key for key in map(name_key, names) if key and key in spoken}
        or {key for key in map(name_key, labels) if key in spoken}
        or {key for key, _ in spoken.most_common(0 if log.by_name else 1)}
    )
    others = [line.name for line in said if line.role == "character" and line.name and name_key(line.name) not in own]
    turns = list(_turns(said, set(others), user or USER[language], several_users=len(users) > 1))
    gold = {at: line.passed_over for at, line in enumerate(said) if line.trained}
    speaker = _with_system(card or Card(name or _unnamed(system), called, "", language=language), system)
    if not card:
        speaker = _with_system(speaker, [macros.expand(text) for text in log.fields.values()])
    speaker = replace(speaker, split=log.split) if log.split else speaker
    return Chat(
        chat_id,
        card.name if card else name,
        card,
        speaker.prompt(chat_id, turns, user_profile=user, extra=log.extra),
        tuple(cut_items(speaker, chat_id, turns, gold, user_profile=user, dialogue=dialogue, extra=log.extra)),
        repaired=log.repaired or bool(macros.unknown) or len(lines) < len(log.lines),
        notices=tuple(macros.notices()),
        others=tuple(dict.fromkeys(others)),
    )


def cut_items(
    card: Card, source: str, turns: Sequence[Turn], gold: Mapping[int, tuple[str, ...]] | None = None, **fields: Any
) -> Iterator[Prompt]:
    """Cut a dialogue into items: one for each reply to a turn, and one with no reference if the user spoke last.

    `gold` has the positions of the replies to train on, each with its rejected replies. By default, all are.
    """
    fields.setdefault("dialogue", source)

    def item(at: int, **answers: Any) -> Prompt:
        return card.prompt(f"{source}/{at}", turns[max(at // HISTORY - 1, 0) * HISTORY : at], **fields, **answers)

    for at in range(1, len(turns)):
        if turns[at].role == "character" and turns[at - 1].role == "user" and (gold is None or at in gold):
            yield item(at, reference=turns[at].text, passed_over=gold[at] if gold else ())
    if turns[-1].role == "user" and not turns[-1].speaker:
        yield item(len(turns))


def _speaker(line: LogMessage) -> str:
    label = split_label(line.text)[0]
    return label if (label and is_name(label)) or (line.role == "user" and label.casefold() in USERS) else ""


def _unlabelled(line: LogMessage, labels: set[str]) -> LogMessage:
    def bare(text: str) -> str:
        label, rest = split_label(text)
        return rest if label.casefold() in labels else text

    return LogMessage(line.role, bare(line.text), line.name, tuple(map(bare, line.passed_over)), line.trained)


def _clean(line: LogMessage, macros: Macros, labels: set[str]) -> LogMessage:
    if line.role != "character":
        return LogMessage(line.role, macros.expand(line.text), line.name)
    text, *others = (macros.expand(_without_thought(one)) for one in (line.text, *line.passed_over))
    line = LogMessage(line.role, text, line.name, tuple(others), line.trained)
    line = _unlabelled(line, own_labels([line.name]) if line.name else labels)
    passed_over = tuple(dict.fromkeys(other for other in line.passed_over if other and other != line.text))
    return line if passed_over == line.passed_over else replace(line, passed_over=passed_over)


def _without_thought(reply: str) -> str:
    reply = reply.replace("<thinking>", THINK).replace("</thinking>", END_THINK)
    return split_output(reply).reply if THINK in reply or END_THINK in reply else reply


def _turns(lines: Sequence[LogMessage], others: set[str], user: str, *, several_users: bool) -> Iterator[Turn]:
    """The messages as turns. Those on the user's side get merged, so after another speaker the user is named too."""
    after_other = False
    for line in lines:
        if line.role == "system":
            yield Turn("user", line.text, SYSTEM)
        elif line.role == "character" and line.name not in others:
            after_other = False
            yield Turn("character", line.text)
        else:
            by_name = line.role == "character" or after_other or (several_users and line.name)
            after_other = line.role == "character"
            yield Turn("user", f"{line.name or user}: {line.text}" if by_name else line.text)


def _with_system(card: Card, system: Sequence[str]) -> Card:
    """The card with a chat's system message after its profile, or in its place if the message holds the profile."""
    text = "\n".join(system)
    if text in card.profile:
        return card
    return replace(card, profile=sys.intern(text if card.profile in text else f"{card.profile}\n{text}"))


def _unnamed(system: Sequence[str]) -> str:
    """An id for a nameless character, from its system message, so that chats with the same one share it."""
    return f"unnamed {stable_seed(*system) % 16**8:08x}" if system else ""
