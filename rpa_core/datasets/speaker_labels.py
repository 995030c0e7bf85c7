"""Telling a speaker's name at the start of a line, as in `Tam: Ahoy`, from any other word before a colon."""

import re
import string
from collections.abc import Iterable

from rpa_core.datasets.field_names import card_field, is_for_people

USERS = ("user", "you", "human", "用户")
CHARACTERS = ("character", "char", "assistant", "bot", "reply")
# Markdown puts a label in bold, in a list or in a quotation: `- **User:** Hello`.
_LABEL = re.compile(r"[ \t>-]*+([*_]{0,2})(?![*_])([^\n:：]{1,200}?)(?:\1 ?[:：]|[:：]\1)")
_WORD = r"\d*[^\W\d_][\w'’.-]*"
_NAME = re.compile(rf"{_WORD}(?: (?:{_WORD}|\d+)){{0,3}}")
_PARTICLES = ("of", "the", "de", "del", "la", "van", "von", "al")
_CHINESE_NAME = re.compile(r"[^\x00-\u2e7f他她我你说道问答想笑了着的]{2,4}|[\u30a1-\u30fc]{2,20}")
_HEADINGS = re.compile(
    r"\b(p\.?s|n\.?b|a|q|answer|response|question|action|thought|thinking|mood|emotion|feeling|status|stat|state|"
    r"location|place|setting|scene|time|date|day|weather|hp|health|level|affection|trust|relationship|inventory|"
    r"outfit|clothe|clothing|appearance|age|gender|like|dislike|goal|objective|quest|option|choice|step|rule|tip|"
    r"hint|warning|summary|translation|result|edit|update|(first|second|third)$|remember|important)s?\b|"
    r"心情|状态|地点|时间|好感|动作|内心|注意|提示",
    re.IGNORECASE,
)
_SPEECH = re.compile(r"""^["“「*]|[.!?…~。！？"”’」*)）]$""")


def split_label(line: str) -> tuple[str, str]:
    """What stands before the first colon, and the rest. With no label, an empty one and the whole line."""
    found = _LABEL.match(line)
    return (found[2].strip(), line[found.end() :].strip()) if found else ("", line)


def own_labels(names: Iterable[str]) -> set[str]:
    """A character goes by its names and by their first words, in any case."""
    return {label.casefold() for name in names if name for label in (name, name.split()[0])} - set(USERS)


def may_be_name(label: str) -> bool:
    """A few words, and no heading such as `Note` or `Location`."""
    return bool(_NAME.fullmatch(label)) and not (_HEADINGS.search(label) or card_field(label) or is_for_people(label))


def is_name(label: str) -> bool:
    """Whether it reads as someone's name, and not as narration."""
    if not may_be_name(label):
        return False
    words = [word for word in label.split() if word not in _PARTICLES and not word.isdigit()]
    capitals = all(word.lstrip(string.digits)[0].isupper() for word in (label, *words))
    return capitals or bool(_CHINESE_NAME.fullmatch(label))


def is_speech(text: str) -> bool:
    """A sentence, a quotation or an action, as opposed to a value such as `10%` or `tea, silence`."""
    return bool(_SPEECH.search(text.strip()))
