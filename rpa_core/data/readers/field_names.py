"""What the keys, columns, headings and speaker labels of users' files mean."""

import re
import string
from collections.abc import Iterable
from functools import lru_cache

_CARD_FIELDS = {
    "name": ("char_name", "character_name", "character", "full_name", "名字", "姓名"),
    "nickname": (),
    "description": ("profile", "persona", "char_persona", "context", "描述", "简介"),
    "personality": ("性格",),
    "scenario": ("world_scenario", "场景"),
    "system_prompt": ("system",),
    "character_note": ("depth_prompt_prompt",),
    "post_history_instructions": (),
    "first_mes": ("first_message", "greeting", "char_greeting", "开场白"),
    "alternate_greetings": ("alternative_greetings", "greetings"),
    "mes_example": (
        *("example", "examples", "example_dialogue", "example_dialogues", "example_dialog", "example_messages"),
        *("example_lines", "example_conversation", "example_conversations", "sample_dialogue", "dialogue"),
        *("example_dialogs", "sample_chat"),
    ),
    "character_book": ("lorebook",),
    "language": (),
    "split": (),
}
_FIELD_OF = {name.replace("_", ""): field for field, others in _CARD_FIELDS.items() for name in (field, *others)}
_FOR_PEOPLE = re.compile(
    r"notes?\b|\b(comment|remark|memo|creator\w*|author|credit|tag|version|id|url|source|avatar|image|licen[cs]e|"
    r"changelog|todo|to do|private|internal|hidden|ooc|created|modified|updated|extension)s?\b|备注|作者|注释"
)
FRONT_END_FIELDS = ("chat", "talkativeness", "fav", "create date", "metadata")
"""What SillyTavern and card editors add to a V1 card."""
USERS = ("user", "you", "human", "用户")
CHARACTERS = ("character", "char", "assistant", "bot", "reply")
# Markdown puts a label in bold, in a list or in a quotation: `- **User:** Hello`.
_LABEL = re.compile(r"[ \t>-]*+([*_]{0,2})(?![*_])([^\n:：]{1,200}?)(?:\1 ?[:：]|[:：]\1)")
_WORD = r"\d*[^\W\d_][\w'’.-]*"
_NAME = re.compile(rf"{_WORD}(?: (?:{_WORD}|\d+)){{0,3}}")
_CAPITALISED = r"(?:[A-Z]\.(?= ?[A-Z])|[A-ZÀ-ÖØ-Þ\d][\w'’-]*+)"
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
_FULL_NAME = (
    r"(?:(?:Dr|Mrs?|Ms|St|Prof|[A-Z])\. ?)*+"
    rf"{_CAPITALISED}(?: (?:(?:{'|'.join(_PARTICLES)}) )?{_CAPITALISED}){{0,3}}+(?<!['’]s)"
)
_CAST_AS = re.compile(
    r"(?i:\b(?:you are|you're|your name is|(?:role|part|character|shoes) of|(?:role-?play|act)(?:ing)? (?:as|like)|"
    rf"(?:pretend(?:ing)?|role is) to be|(?:play|portray)(?:ing)?)) ({_FULL_NAME})"
    r"(?=[.,;:!\n]|$| [(–—-]| (?:from|in|of|who|and|an?|the)\b)|(?:你是|扮演)([^\W一]{2,4})[，。！\n]"
)
_SPEECH = re.compile(r"""^["“「*]|[.!?…~。！？"”’」*)）]$""")


@lru_cache(maxsize=1024)
def words_of(label: str) -> str:
    """Normalize a label to lower-case words: `First message`, `first_message` and `firstMessage` are one."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)).strip().lower()


def card_field(label: str) -> str | None:
    """The specification's name for the field."""
    return _FIELD_OF.get(words_of(label).replace(" ", ""))


def is_for_people(label: str) -> bool:
    """Whether a label marks notes, credits or the like, which no prompt may hold."""
    return bool(_FOR_PEOPLE.search(words_of(label)))


def split_label(line: str) -> tuple[str, str]:
    """What stands before the first colon, and the rest. With no label, an empty one and the whole line."""
    found = _LABEL.match(line) if ":" in line or "：" in line else None
    return (found[2].strip(), line[found.end() :].strip()) if found else ("", line)


def own_labels(names: Iterable[str]) -> set[str]:
    """The case-folded speaker labels that mean the character: its names, and their first words."""
    return {label.casefold() for name in names if name for label in (name, name.split()[0])} - set(USERS)


def may_be_name(label: str) -> bool:
    """Whether a label could be a name: a few words, and no heading such as `Note` or `Location`."""
    return bool(_NAME.fullmatch(label)) and not (_HEADINGS.search(label) or card_field(label) or is_for_people(label))


def is_name(label: str) -> bool:
    """Whether it reads as someone's name, and not as narration."""
    if not may_be_name(label):
        return False
    words = [word for word in label.split() if word not in _PARTICLES and not word.isdigit()]
    capitals = all(word.lstrip(string.digits)[0].isupper() for word in (label, *words))
    return capitals or bool(_CHINESE_NAME.fullmatch(label))


@lru_cache(maxsize=1024)
def addressed_name(system: str) -> str:
    """The name that a system message gives the model, as in `Play the role of Mira Holt.` Empty if there is none."""
    names = (found[1] or found[2] for found in _CAST_AS.finditer(system[:1000]))
    return next((name for name in names if is_name(name)), "")


def is_speech(text: str) -> bool:
    """Whether a text is a sentence, a quotation or an action, and not a value such as `10%` or `tea, silence`."""
    return bool(_SPEECH.search(text.strip()))
