"""A chat's messages as a `Log`: OpenAI's, ShareGPT's and SillyTavern's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from rpa_core.data.readers.records import BadRecord, as_text, lookup
from rpa_core.data.reading import Notice, notice_for
from rpa_core.types.rollouts import Split

TRAIN_IF = {
    **dict.fromkeys(("weight", "loss", "loss_weight", "loss_scale", "loss_mask", "step_loss_mask"), True),
    **dict.fromkeys(("train", "training", "trainable", "label", "kto_tag"), True),
    "masked": False,
}
"""Each trainer has its own word."""
_TRUTH = {**dict.fromkeys(("true", "yes", "1", "1.0"), True), **dict.fromkeys(("false", "no", "0", "0.0"), False)}
_PARTIAL = ("train_detail", "training_detail")
_SPLITS: dict[str, Split] = {
    "train": "train",
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("heldout", "test", "eval"), "heldout"),
}
_BOOKKEEPING = ("id", "uuid", "idx", "index", "timestamp", "created_at", "create_date", "date", "model", "source")
Role = Literal["system", "user", "character"]
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "human-chat"), "user"),
    **dict.fromkeys(("assistant", "gpt", "gpt-chat", "chatgpt", "model", "bot", "char", "character"), "character"),
}
_NO_SPEAKERS = ("tool", "function", "function_call", "function_response", "observation", "ipython")
_NARRATORS = ("narrator", "environment", "旁白")
_MESSAGE_FIELDS = {
    *("role", "from", "speaker", "name", "content", "value", "text", "is_user", "is_system", "hidden"),
    *("reasoning", "reasoning_content", "thinking"),
    *("mes", "swipes", "swipe_id", "swipe_info", "extra", "is_name", "send_date", "gen_started", "gen_finished"),
    *("force_avatar", "original_avatar", "title", "chid"),
}
_UNWRITTEN = "..."
"""What SillyTavern leaves in a swipe whose generation failed or was stopped."""
_PLACEHOLDERS = ("unused", "assistant", "user", "you")


def marked_untrained(fields: Mapping[str, Any]) -> list[str]:
    """The fields that say not to train on it. A value that cannot be obeyed is refused."""
    if partial := next((key for key in _PARTIAL if fields.get(key)), None):
        raise BadRecord(f"{partial}: a reply is trained on whole or not at all")
    marks = []
    for key, value in fields.items():
        if key in TRAIN_IF and value not in (None, ""):
            if (truth := _TRUTH.get(str(value).strip().lower())) is None:
                raise BadRecord(
                    f"{key}: expected true or false (1 or 0), not '{str(value)[:40]}'. "
                    "A reply is trained on in full or not at all; if the field means something else, rename it"
                )
            marks += [key] * (truth != TRAIN_IF[key])
    return marks


def unknown_fields(fields: Mapping[str, Any], known: Collection[str]) -> list[str]:
    """The fields that have a value which nothing reads."""
    return [
        key
        for key, value in fields.items()
        if key not in known and key not in TRAIN_IF and key not in _BOOKKEEPING and value not in (None, "", [], {})
    ]


def is_mark(key: str, value: Any, whatever_its_value: bool) -> bool:
    """Whether a row's field says if, or in which split, it is trained on."""
    if key == "split":
        return whatever_its_value or named_split(value) is not None
    if key in TRAIN_IF:
        return whatever_its_value or str(value).strip().lower() in _TRUTH
    return key in _PARTIAL


def named_split(value: Any) -> Split | None:
    """The split that a name such as `test` or `train_sft` stands for."""
    return _SPLITS.get(str(value).strip().lower().partition("_")[0])


def row_split(value: Any) -> Split | None:
    if value in (None, ""):
        return None
    if not (split := named_split(value)):
        raise BadRecord(f"split: expected train, validation or heldout (test), not '{str(value)[:40]}'")
    return split


@dataclass(frozen=True, slots=True)
class LogMessage:
    """One message that the model is to see."""

    role: Role
    text: str
    name: str = ""
    passed_over: tuple[str, ...] = ()
    trained: bool = True


class RowCard(NamedTuple):
    """A character that a row describes, beside its chat."""

    name: str
    profile: str
    greeting: str = ""


@dataclass(frozen=True)
class Log:
    """A parsed chat log: its messages, names and settings, before it is matched with a card."""

    lines: tuple[LogMessage, ...]
    character: str = ""
    user: str = ""
    """The two names, where the file gives them."""
    repaired: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)
    """What it puts in place of its card's fields, or adds to them."""
    world: str = ""
    """The name of the World Info file that it links."""
    split: Split | None = None
    notices: tuple[Notice, ...] = ()
    by_name: bool = False
    """Whether speakers have a name in place of a role. All of those count as characters, until one is chosen."""
    cards: tuple[RowCard, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The row's other columns."""
    reference: str = ""
    """The text of the row's column for the reply, which nothing in the prompt may hold."""


def is_message(value: Any) -> bool:
    """Whether a value is one message, or the header of a SillyTavern log."""
    return isinstance(value, dict) and (
        _is_header(value) or any(shape <= value.keys() for shape in ({"role", "content"}, {"from", "value"}, {"mes"}))
    )


class BadMessage(BadRecord):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def read_messages(messages: Sequence[Any], character: str = "") -> Log:
    """Parse messages into a `Log`, without hidden ones. Dropping empty or non-text content marks it `repaired`."""
    lines, header, repaired, asked_unseen, unknown = [], Log(()), False, False, []
    speakers = _speakers(messages, character)
    for position, message in enumerate(messages):
        try:
            if not isinstance(message, dict):
                raise BadRecord("expected an object with a role and its text")
            if _is_header(message):
                header = _header(message)
            elif any(str(message.get(key)).lower() == "true" for key in ("is_system", "hidden")):
                asked_unseen = asked_unseen or _is_user(message)
            else:
                is_tavern = "mes" in message or "swipes" in message
                line, whole = _tavern_line(message) if is_tavern else _line(message, speakers)
                repaired = repaired or not whole or not line.text
                unknown += unknown_fields(message, _MESSAGE_FIELDS)
                if line.text:
                    # The answer to a hidden turn would be taught as an answer to the turn before it.
                    untrained = line.role == "character" and (marked_untrained(message) or asked_unseen)
                    lines.append(replace(line, trained=False) if untrained else line)
                    asked_unseen = False
        except BadRecord as error:
            raise BadMessage(position, str(error)) from None
    notices = notice_for(unknown, "these fields of a message are not known, and have no effect")
    by_name = "character" in speakers.values()
    return replace(header, lines=tuple(lines), repaired=repaired, notices=tuple(notices), by_name=by_name)


def _is_header(message: Mapping[str, Any]) -> bool:
    named = "user_name" in message and not message.keys().isdisjoint(("character_name", "character_names"))
    is_bare = "user_name" in message and message.keys() <= {"user_name", "create_date"}
    return message.keys().isdisjoint(("mes", "content", "value")) and ("chat_metadata" in message or named or is_bare)


def _header(header: Mapping[str, Any]) -> Log:
    """Parse the first line of a SillyTavern log. An interval of 0 turns its Author's Note off."""
    settings = header["chat_metadata"] if isinstance(header.get("chat_metadata"), dict) else header
    note = settings.get("note_prompt") if str(settings.get("note_interval")) != "0" else None
    fields = {"system_prompt": settings.get("system_prompt"), "scenario": settings.get("scenario"), "author_note": note}
    names = as_name(header.get("character_name")), as_name(header.get("user_name"))
    return Log((), *names, fields=_texts(fields), world=as_text(settings.get("world_info"), "world_info"))


def _texts(fields: Mapping[str, Any]) -> dict[str, str]:
    return {key: text for key, value in fields.items() if (text := as_text(value, key))}


def _written_role(message: Mapping[str, Any]) -> str:
    return as_text(message.get("role") or message.get("from") or message.get("speaker"), "role")


def _speakers(messages: Sequence[Any], character: str) -> dict[str, Role]:
    """The names that stand where a role would, each with its side. A word in lower case may be a role that is new."""
    roles = (one.get("role") or one.get("from") or one.get("speaker") for one in messages if isinstance(one, dict))
    written = {role.strip() for role in roles if isinstance(role, str)} - {""}
    if not (names := {role for role in written if role.lower() not in (*_ROLES, *_NO_SPEAKERS)}):
        return {}
    sides = {_ROLES.get(role.lower()) for role in written}
    if len(names) < 2 or {"user", "character"} & sides:
        names = {name for name in names if not name.islower() or name in (character, *_NARRATORS)}
    # Beside an assistant and no user, the names are the users'.
    side: Role = "user" if "character" in sides and "user" not in sides else "character"
    return {name: "system" if name.lower() in _NARRATORS else side for name in names}


def _line(message: Mapping[str, Any], speakers: Mapping[str, Role]) -> tuple[LogMessage, bool]:
    written = _written_role(message)
    if not (role := _ROLES.get(written.lower()) or speakers.get(written)):
        cause = f"unknown role '{written}'" if written else "the message has no role"
        raise BadRecord(f"{cause}. The roles are system, user (or human), assistant (or gpt), and speakers' names")
    keys = [key for key in ("content", "value", "text") if key in message]
    if not keys and "tool_calls" not in message:
        raise BadRecord("the message has neither `content` nor `value`")
    text, whole = message_text(next((message[key] for key in keys if message[key] is not None), None), "content")
    return LogMessage(role, text, as_name(message.get("name") or (written if written in speakers else None))), whole


def _swipe(value: Any, name: str) -> str:
    """A text of a SillyTavern log. Chub wraps each in an object."""
    return as_text(value["message"] if isinstance(value, dict) and "message" in value else value, name)


def _tavern_line(message: Mapping[str, Any]) -> tuple[LogMessage, bool]:
    text, listed, chosen = _swipe(message.get("mes"), "mes"), message.get("swipes"), message.get("swipe_id")
    swipes = [_swipe(swipe, "swipes") for swipe in listed] if isinstance(listed, list) else []
    if isinstance(chosen, int) and 0 <= chosen < len(swipes):
        # `mes` repeats the chosen swipe. Where it is none of the swipes, the user has edited that one.
        text = (swipes[chosen] or text) if not text or text in swipes else text
        del swipes[chosen]
    if lookup(message, "extra.type") == "narrator":
        return LogMessage("system", text), True
    role: Role = "user" if _is_user(message) else "character"
    written = tuple(swipe for swipe in swipes if swipe != _UNWRITTEN)
    return LogMessage(
        role, text, as_name(message.get("name")), written, trained=text != _UNWRITTEN or not written
    ), True


def _is_user(message: Mapping[str, Any]) -> bool:
    role = str(message.get("role") or message.get("from")).lower()
    return str(message.get("is_user")).lower() == "true" or _ROLES.get(role) == "user"


def message_text(content: Any, name: str) -> tuple[str, bool]:
    """The text, and whether that is all: a list of parts may hold images or thoughts too."""
    if not isinstance(content, dict | list):
        return as_text(content, name), True
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") or part.get("value") if isinstance(part, dict) else part
        for part in parts
        if not isinstance(part, dict)
        or (not part.keys().isdisjoint(("text", "value")) and str(part.get("type") or "text").endswith("text"))
    ]
    return "\n".join(filter(None, (as_text(text, name) for text in texts))), len(texts) == len(parts)


def as_name(value: Any) -> str:
    name = " ".join(as_text(value, "name").split())
    return "" if name.lower() in _PLACEHOLDERS else name
