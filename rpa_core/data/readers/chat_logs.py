"""Reading chats: OpenAI messages, ShareGPT, SillyTavern logs, and chosen and rejected replies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rpa_core.data.readers.records import BadRecord, as_text, lookup
from rpa_core.data.reading import Notice, notice_for
from rpa_core.types.rollouts import Split

_TRAIN_IF = {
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
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bot", "char", "character"), "character"),
}
_MESSAGES = ("messages", "conversations", "conversation")
_CHOSEN = ("chosen", "preferred_output", "chosen_response", "chosen_messages")
_REJECTED = ("rejected", "non_preferred_output", "rejected_response", "rejected_messages")
_ASKED = ("prompt", *_MESSAGES, "input.messages", "question")
_NAMES = ("character", "character_name", "char_name", "char", "name")
_ROW_FIELDS = {*_MESSAGES, *_NAMES, "system", "system_prompt", "user_name", "scenario", "split"}
_MESSAGE_FIELDS = {
    *("role", "from", "name", "content", "value", "text", "is_user", "is_system", "hidden"),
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
        if key in _TRAIN_IF and value not in (None, ""):
            if (truth := _TRUTH.get(str(value).strip().lower())) is None:
                raise BadRecord(
                    f"{key}: expected true or false (1 or 0), not '{str(value)[:40]}'. "
                    "A reply is trained on in full or not at all; if the field means something else, rename it"
                )
            marks += [key] * (truth != _TRAIN_IF[key])
    return marks


def unknown_fields(fields: Mapping[str, Any], known: Collection[str]) -> list[str]:
    """The fields that have a value which nothing reads."""
    return [
        key
        for key, value in fields.items()
        if key not in known and key not in _TRAIN_IF and key not in _BOOKKEEPING and value not in (None, "", [], {})
    ]


def row_split(value: Any) -> Split | None:
    if value in (None, ""):
        return None
    if not (split := _SPLITS.get(str(value).strip().lower().partition("_")[0])):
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


def is_chat(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    return isinstance(value, dict) and any(key in value for key in (*_MESSAGES, *_CHOSEN, *_REJECTED))


def is_message(value: Any) -> bool:
    """Whether a value is one message, or the header of a SillyTavern log."""
    if not isinstance(value, dict) or is_chat(value):
        return False
    return _is_header(value) or any(
        shape <= value.keys() for shape in ({"role", "content"}, {"from", "value"}, {"mes"})
    )


def read_log(record: Any) -> Log:
    """Parse a record that holds a whole chat."""
    record = {"messages": record} if isinstance(record, list) else record
    key = _first(record, _MESSAGES) or "messages"
    better, worse = _first(record, _CHOSEN), _first(record, _REJECTED)
    if better or worse:
        # With no chosen reply of its own, a row's messages end in it.
        better = better or (key if key in record else "chosen")
        log, used = _preference(record, better, worse or "rejected")
    else:
        log, used = _listed(record.get(key), key), set()
    system = _text(record.get("system") or record.get("system_prompt"), "system")[0]
    opening = (LogMessage("system", system),) if system and LogMessage("system", system) not in log.lines else ()
    named = (record.get(key) for key in _NAMES)
    character = next((name for name in named if isinstance(name, str) and name.strip()), None)
    marks = marked_untrained(record)
    return replace(
        log,
        lines=(*opening, *(replace(line, trained=False) if marks else line for line in log.lines)),
        character=_name(character) or log.character,
        user=_name(record.get("user_name")) or log.user,
        fields={**log.fields, **_texts({"scenario": record.get("scenario")})},
        split=row_split(record.get("split")),
        notices=(
            *log.notices,
            *notice_for(marks, "no reply is trained on in a row that these fields mark so"),
            *notice_for(
                unknown_fields(record, _ROW_FIELDS | used), "these fields of a row are not known, and have no effect"
            ),
        ),
    )


class BadMessage(BadRecord):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def read_messages(messages: Sequence[Any]) -> Log:
    """Parse messages into a `Log`, without hidden ones. Dropping empty or non-text content marks it `repaired`."""
    lines, header, repaired, asked_unseen, unknown = [], Log(()), False, False, []
    for position, message in enumerate(messages):
        try:
            if not isinstance(message, dict):
                raise BadRecord("expected an object with a role and its text")
            if _is_header(message):
                header = _header(message)
            elif any(str(message.get(key)).lower() == "true" for key in ("is_system", "hidden")):
                asked_unseen = asked_unseen or _is_user(message)
            else:
                line, whole = _tavern_line(message) if "mes" in message or "swipes" in message else _line(message)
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
    return replace(header, lines=tuple(lines), repaired=repaired, notices=tuple(notices))


def _is_header(message: Mapping[str, Any]) -> bool:
    named = "user_name" in message and not message.keys().isdisjoint(("character_name", "character_names"))
    is_bare = "user_name" in message and message.keys() <= {"user_name", "create_date"}
    return message.keys().isdisjoint(("mes", "content", "value")) and ("chat_metadata" in message or named or is_bare)


def _header(header: Mapping[str, Any]) -> Log:
    """Parse the first line of a SillyTavern log. An interval of 0 turns its Author's Note off."""
    settings = header["chat_metadata"] if isinstance(header.get("chat_metadata"), dict) else header
    note = settings.get("note_prompt") if str(settings.get("note_interval")) != "0" else None
    fields = {"system_prompt": settings.get("system_prompt"), "scenario": settings.get("scenario"), "author_note": note}
    names = _name(header.get("character_name")), _name(header.get("user_name"))
    return Log((), *names, fields=_texts(fields), world=as_text(settings.get("world_info"), "world_info"))


def _texts(fields: Mapping[str, Any]) -> dict[str, str]:
    return {key: text for key, value in fields.items() if (text := as_text(value, key))}


def _first(record: Mapping[str, Any], keys: Sequence[str]) -> str | None:
    return next((key for key in keys if record.get(key) not in (None, "")), None)


def _listed(messages: Any, key: str) -> Log:
    if not isinstance(messages, list):
        raise BadRecord(f"{key}: expected a list of messages")
    try:
        return read_messages(messages)
    except BadMessage as error:
        raise BadRecord(f"{key}[{error.position}]: {error}") from None


def _line(message: Mapping[str, Any]) -> tuple[LogMessage, bool]:
    written = as_text(message.get("role") or message.get("from"), "role")
    if not (role := _ROLES.get(written.lower())):
        cause = f"unknown role '{written}'" if written else "the message has no role"
        raise BadRecord(f"{cause}. The roles are system, user (or human) and assistant (or gpt)")
    keys = [key for key in ("content", "value", "text") if key in message]
    if not keys and "tool_calls" not in message:
        raise BadRecord("the message has neither `content` nor `value`")
    text, whole = _text(next((message[key] for key in keys if message[key] is not None), None), "content")
    return LogMessage(role, text, _name(message.get("name"))), whole


def _tavern_line(message: Mapping[str, Any]) -> tuple[LogMessage, bool]:
    text, listed, chosen = as_text(message.get("mes"), "mes"), message.get("swipes"), message.get("swipe_id")
    swipes = [as_text(swipe, "swipes") for swipe in listed] if isinstance(listed, list) else []
    if isinstance(chosen, int) and 0 <= chosen < len(swipes):
        # `mes` repeats the chosen swipe. Where it is none of the swipes, the user has edited that one.
        text = (swipes[chosen] or text) if not text or text in swipes else text
        del swipes[chosen]
    if lookup(message, "extra.type") == "narrator":
        return LogMessage("system", text), True
    role: Role = "user" if _is_user(message) else "character"
    written = tuple(swipe for swipe in swipes if swipe != _UNWRITTEN)
    return LogMessage(role, text, _name(message.get("name")), written, trained=text != _UNWRITTEN or not written), True


def _is_user(message: Mapping[str, Any]) -> bool:
    role = str(message.get("role") or message.get("from")).lower()
    return str(message.get("is_user")).lower() == "true" or _ROLES.get(role) == "user"


def _preference(record: Mapping[str, Any], better: str, worse: str) -> tuple[Log, set[str]]:
    """Parse a chosen/rejected record. Returns the log, and the keys that it was read from.

    Each reply is a text, a message, or the whole chat that ends in it. `rejected` may be a list of texts.
    """
    logs, used = [_side(record.get(better), better)], {better, worse}
    *before, chosen = logs[0].lines
    several = isinstance(record.get(worse), list) and all(isinstance(one, str) for one in record[worse])
    logs += [_side(one, worse) for one in ((record[worse] or [None]) if several else [record.get(worse)])]
    rejected = [log.lines for log in logs[1:]]
    if any(len(other) > 1 and list(other[:-1]) != before for other in rejected):
        raise BadRecord(f"{better} and {worse} must differ in their last message only")
    if all(other[-1].text == chosen.text for other in rejected):
        raise BadRecord(f"{better} and {worse} are the same reply")
    key = next((key for key in _ASKED if key != better and lookup(record, key)), "prompt")
    if not any(line.role == "user" for line in before):
        given = lookup(record, key)
        logs.append(_listed(given, key) if isinstance(given, list) else Log((LogMessage("user", as_text(given, key)),)))
        before = [line for line in (*logs[-1].lines, *before) if line.text]
    if not before or before[-1].role != "user":
        raise BadRecord("prompt: expected the user's turn that the two replies answer")
    passed_over = tuple(other[-1].text for other in rejected)
    # No one has judged the replies that lead up to the choice.
    lines = (*(replace(line, trained=False) for line in before), replace(chosen, passed_over=passed_over))
    notices = tuple(notice for log in logs for notice in log.notices)
    return Log(lines, repaired=any(log.repaired for log in logs), notices=notices), used | {key.partition(".")[0]}


def _side(value: Any, key: str) -> Log:
    if isinstance(value, dict | list):
        log = _listed(value if isinstance(value, list) else [value], key)
    else:
        log = Log((LogMessage("character", as_text(value, key)),))
    if not log.lines or not log.lines[-1].text or log.lines[-1].role != "character":
        raise BadRecord(f"{key}: expected a reply of the character's")
    return log


def _text(content: Any, name: str) -> tuple[str, bool]:
    """The text, and whether that is all: a list of parts may hold images or thoughts too."""
    if not isinstance(content, dict | list):
        return as_text(content, name), True
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") if isinstance(part, dict) else part
        for part in parts
        if not isinstance(part, dict) or ("text" in part and str(part.get("type") or "text").endswith("text"))
    ]
    return "\n".join(filter(None, (as_text(text, name) for text in texts))), len(texts) == len(parts)


def _name(value: Any) -> str:
    name = " ".join(as_text(value, "name").split())
    return "" if name.lower() in _PLACEHOLDERS else name
