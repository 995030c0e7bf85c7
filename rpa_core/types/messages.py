"""`Message`, and rewriting a chat for a chat template or a server that refuses some order of roles."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Literal, NotRequired, TypedDict

from rpa_core.types.rollouts import Rollout


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str
    sampled: NotRequired[Rollout]
    """A local model's own tokens. Its text may encode to other ones, which it never wrote."""


Dialogue = tuple[Message, ...]


Feature = Literal["system", "greeting", "later_system"]
"""What some templates refuse: a system message, a character who speaks first, and a system message in mid-chat."""

BEFORE_GREETING = "..."
"""The user's turn that is put before a greeting. Some servers refuse an empty one."""

_SYSTEM, _QUESTION = Message(role="system", content="Be brief."), Message(role="user", content="Reply with OK.")
_GREETING, _LATER = Message(role="assistant", content="Good day."), Message(role="system", content="Night falls.")
SAMPLES: dict[Feature, list[Message]] = {
    "system": [_SYSTEM, _QUESTION],
    "greeting": [_SYSTEM, _GREETING, _QUESTION],
    "later_system": [_SYSTEM, Message(role="user", content="Hello."), _GREETING, _LATER, _QUESTION],
}
"""A short chat that tests each feature, once it is `fitted` to what the ones before it have shown."""


def features(chat: Sequence[Message]) -> set[Feature]:
    roles = [message["role"] for message in chat]
    found: dict[Feature, bool] = {
        "system": roles[:1] == ["system"],
        "greeting": next((role for role in roles if role != "system"), None) == "assistant",
        "later_system": "system" in roles[1:],
    }
    return {feature for feature, there in found.items() if there}


def with_supported_roles(chat: Sequence[Message], refused: Collection[Feature]) -> list[Message]:
    """Rewrite a chat without the `refused` features. System text becomes the user's, never the character's."""
    chat = list(chat)
    if "later_system" in refused and "later_system" in features(chat):
        chat = merged([chat[0], *map(_as_user, chat[1:])])
    if "system" in refused and "system" in features(chat):
        chat[:2] = merged([_as_user(chat[0]), *chat[1:2]], "\n\n")
    if "greeting" in refused and "greeting" in features(chat):
        chat.insert(int("system" in features(chat)), Message(role="user", content=BEFORE_GREETING))
    return chat


def merged(chat: Sequence[Message], between: str = "\n") -> list[Message]:
    """Merge consecutive messages of one role, as chat templates expect."""
    runs = groupby(chat, key=lambda message: message["role"])
    return [Message(role=role, content=between.join(message["content"] for message in run)) for role, run in runs]


def _as_user(message: Message) -> Message:
    return Message(role="user", content=message["content"]) if message["role"] == "system" else message
