"""Parsing a card's example dialogues."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from rpa_core.data.readers.field_names import (
    CHARACTERS,
    USERS,
    card_field,
    is_name,
    is_speech,
    may_be_name,
    own_labels,
    split_label,
)
from rpa_core.data.readers.records import as_text
from rpa_core.types.rollouts import SYSTEM, Turn

START = re.compile(r"<START>|END_OF_DIALOG", re.IGNORECASE)
Side = Literal["user", "character", "stranger"]


@dataclass(frozen=True)
class _Line:
    written: str
    side: Side | None = None
    """None if the line has no speaker of its own."""
    label: str = ""
    said: str = ""


def as_examples(value: Any) -> str:
    """Convert YAML lists and `user:`/`character:` pairs into the specification's single `mes_example` text."""
    if isinstance(value, dict):
        if "content" in value and "role" in value:
            value = {value["role"] if isinstance(value["role"], str) else "": value["content"]}
        return "\n".join(f"{speaker}: {as_text(text, 'examples')}" for speaker, text in value.items())
    if isinstance(value, list):
        is_turn = [isinstance(part, dict) and (len(part) == 1 or "role" in part) for part in value]
        return ("\n" if all(is_turn) else "\n<START>\n").join(map(as_examples, value))
    return as_text(value, "mes_example")


def parse_examples(text: str, names: Iterable[str], user: str) -> tuple[list[tuple[Turn, ...]], list[str], list[str]]:
    """Parse a macro-expanded text into examples, the labels taken for other speakers, and those that might be."""
    own = own_labels(names)
    blocks = [_lines(block, own) for block in START.split(text)]
    strangers = dict.fromkeys(line.label for lines in blocks for line in lines if line.side == "stranger")
    doubtful = dict.fromkeys(
        line.label for lines in blocks for line in lines if not line.side and may_be_name(line.label)
    )
    return [turns for lines in blocks if (turns := _turns(lines, user))], list(strangers), list(doubtful)


def has_reply(example: Sequence[Turn]) -> bool:
    return any(turn.role == "user" and not turn.speaker and to.role == "character" for turn, to in pairwise(example))


def take_examples(text: str, names: Iterable[str]) -> tuple[str, list[str]]:
    """A description without the dialogues that are written into it, and those dialogues."""
    own, kept, taken = own_labels(names), [], []
    for block in START.split(text):
        lines, prose, at = _lines(block, own), [], 0
        while at < len(lines):
            run = lines[at : _end_of_dialogue(lines, at)] or [lines[at]]
            if _is_exchange(run):
                taken.append("\n".join(line.written for line in run))
            else:
                prose += [line.written for line in run]
            at += len(run)
        kept.append("\n".join(prose).strip())
    if not taken:
        return text, []
    rest = (line for line in "\n".join(filter(None, kept)).split("\n") if card_field(line) != "mes_example")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(rest)), taken


def _lines(block: str, own: set[str]) -> list[_Line]:
    """Label each line with its speaker's side.

    An unknown name is a speaker's if a new sentence follows it, or if the character speaks next. A word in lower case
    is a name if it comes back, or has a new sentence after it.
    """
    labels = Counter(split_label(written)[0] for written in block.split("\n"))
    lines: list[_Line] = []
    following: Side | None = None
    for written in reversed(block.split("\n")):
        label, said = split_label(written)
        side: Side | None = None
        if label.casefold() in USERS:
            side = "user"
        elif label.casefold() in own or label.casefold() in CHARACTERS:
            side = "character"
        elif may_be_name(label):
            speaks = is_speech(said) and (labels[label] > 1 or not said[:1].islower())
            answered = following == "character" and said[:1].isalpha()
            if (speaks or answered) if is_name(label) else (speaks and label.islower() and " " not in label):
                side = "stranger"
        following = side or following
        lines.append(_Line(written, side, label, said))
    return lines[::-1]


def _turns(lines: Sequence[_Line], user: str) -> tuple[Turn, ...]:
    """The lines as turns. Others speak on the user's side, by name. With no user, a lone stranger is the user."""
    spoken: list[tuple[_Line, list[str]]] = [(_Line(""), [])]
    for line in lines:
        if line.side:
            spoken.append((line, [line.said]))
        else:
            spoken[-1][1].append(line.written)
    others = {line.label if line.side == "stranger" else "" for line in lines if line.side in ("user", "stranger")}
    turns, previous = [], None
    for line, parts in spoken:
        if not (text := "\n".join(parts).strip()):
            continue
        if line.side == "character" or len(spoken) == 1:
            turns.append(Turn("character", text))
        elif not line.side:
            turns.append(Turn("user", text, SYSTEM))
        elif line.side == "stranger":
            turns.append(Turn("user", f"{line.label}: {text}" if len(others) > 1 else text))
        else:
            turns.append(Turn("user", f"{user}: {text}" if previous == "stranger" else text))
        previous = line.side
    return tuple(turns)


def _end_of_dialogue(lines: Sequence[_Line], start: int) -> int:
    """Where a dialogue among prose ends: after its last turn's sentence, and any actions or quotations that follow."""
    first = lines[start]
    if not first.side or (first.side == "stranger" and not re.search(r"[?？\"“]", first.said)):
        return start
    end, has_gap = start + 1, False
    for at in range(start + 1, len(lines)):
        line, text = lines[at], lines[at].written.strip()
        is_wrapped = not has_gap and (text[:1].islower() or (text[:1].isalpha() and not line.label))
        if not text:
            has_gap = True
        elif line.side in ("user", "character"):
            end, has_gap = at + 1, False
        elif at == end + has_gap and not line.label and (is_wrapped or re.match(r'["“「]|\*[^\s*]', text)):
            if is_wrapped and not text[0].islower() and is_speech(lines[end - 1].written):
                continue
            end, has_gap = at + 1, False
        elif has_gap and not line.side:
            break
    return end


def _is_exchange(run: Sequence[_Line]) -> bool:
    """Whether the lines are a dialogue. `User: a traveller` above `Mira: the beekeeper` is a list of the cast."""
    turns = _turns(run, "") if len(run) > 1 else ()
    replies = (turn.text for turn in turns if turn.role == "character")
    return has_reply(turns) and any(is_speech(text) and not re.match("(an?|the) ", text) for text in replies)
