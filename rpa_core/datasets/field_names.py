"""What the keys, columns and headings of users' files mean."""

import re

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


def words_of(label: str) -> str:
    """`First message`, `first_message` and `firstMessage` are one label."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)).strip().lower()


def card_field(label: str) -> str | None:
    """The specification's name for the field."""
    return _FIELD_OF.get(words_of(label).replace(" ", ""))


def is_for_people(label: str) -> bool:
    """Notes, credits and the like, which no prompt may hold."""
    return bool(_FOR_PEOPLE.search(words_of(label)))
