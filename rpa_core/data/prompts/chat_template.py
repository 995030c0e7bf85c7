"""A model's chat template, patched to be deterministic, to keep every message whole, and to end at the reply."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from rpa_core.types.errors import UserError
from rpa_core.types.messages import SAMPLES, Feature, Message, with_supported_roles
from rpa_core.types.output_format import END_THINK, THINK

DATE = datetime(2024, 7, 26)
"""Today's date would change a prompt overnight under one fingerprint."""

_TODAY = re.compile(r"""strftime_now\(\s*(["'])([^"']*)\1\s*\)""")
_SWITCH_REMOVAL = re.compile(r"""\.replace\((["'])/think\1, *(["'])\2\)""")
"""SmolLM3 takes its switch `/think` out of the system message, and with it the middle of `</think>`."""
_QUESTION, _REPLY = Message(role="user", content="?"), Message(role="assistant", content="REPLY")


class ChatTemplate:
    """A tokenizer's chat template, patched. Without `thinking`, a reasoning model is taken straight to its reply.

    The patches are written into `source`, so that an export is prompted alike by any server.
    """

    def __init__(self, tokenizer: Any, *, thinking: bool) -> None:
        if not tokenizer.chat_template:
            raise UserError(f"{tokenizer.name_or_path}: the tokenizer has no chat template; use an instruct model")
        self._tokenizer = tokenizer
        special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        self.control = re.compile("|".join(map(re.escape, sorted(special - {THINK, END_THINK}))) or r"(?!)")
        self.source = _pinned(tokenizer.get_chat_template(), thinking)
        asked = self._apply([_QUESTION])
        before_reply, _, after_reply = self._apply([_QUESTION, _REPLY], generation=False).rpartition("REPLY")
        # gpt-oss would choose a channel itself, and begin with that of its analysis.
        channel = before_reply.removeprefix(asked) if before_reply.startswith(asked) else ""
        self.channel = channel if self.control.search(channel) and THINK not in channel else ""
        opens_thought = asked.rstrip().endswith(THINK)
        self.opens_thought = opens_thought and thinking
        if lead := f"{END_THINK}\n\n" if opens_thought and not thinking else self.channel:
            # Jinja drops a template's last line break.
            self.source = (
                self.source.removesuffix("\n") + f'{{{{ {_literal(lead)} if add_generation_prompt else "" }}}}'
            )
        ending = self.control.search(after_reply)
        self.end_of_turn: int = tokenizer.convert_tokens_to_ids(ending[0]) if ending else tokenizer.eos_token_id

    def plain(self, text: str) -> str:
        """Break up anything in a user's text that the tokenizer would read as a control token."""
        return self.control.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def taken(self, chat: Sequence[Message]) -> list[Message]:
        """The chat in an order of roles that the template takes, with its control tokens broken up."""
        return with_supported_roles(
            [Message(role=one["role"], content=self.plain(one["content"])) for one in chat], self.refused
        )

    def render(self, chat: Sequence[Message]) -> str:
        """The prompt for the next reply."""
        try:
            return self._whole(self.taken(chat))
        except TemplateError:
            pass
        try:
            # Such as a chat in which the user has not spoken yet.
            return self._whole(with_supported_roles(self.taken(chat), SAMPLES))
        except TemplateError as error:
            raise UserError(f"{self._tokenizer.name_or_path}: the chat template cannot write a chat: {error}") from None

    @cached_property
    def refused(self) -> set[Feature]:
        """The role orders for which the template raises an error, or drops or moves a message."""
        found: set[Feature] = set()
        for feature, sample in SAMPLES.items():
            chat = with_supported_roles(sample, found)
            # Some templates write the system message beside the last turn.
            ordered = ".*".join(re.escape(message["content"]) for message in chat[1:])
            try:
                text = self._apply(chat)
            except TemplateError:
                text = ""
            if chat[0]["content"] not in text or not re.search(ordered, text, re.DOTALL):
                found.add(feature)
        return found

    def _whole(self, chat: list[Message]) -> str:
        """Apply the template. A message that it would edit passes through as a placeholder, and so stays whole."""
        text = self._apply(chat)
        edited = {index: one["content"] for index, one in enumerate(chat) if one["content"].strip() not in text}
        if not edited:
            return text
        marks = {f"\ue000{index}\ue001": content for index, content in edited.items()}
        marked = list(chat)
        for index, mark in zip(edited, marks, strict=True):
            marked[index] = Message(role=chat[index]["role"], content=mark)
        text = self._apply(marked)
        if not all(mark in text for mark in marks):
            raise TemplateError("it leaves a message out")
        return re.sub("|".join(marks), lambda found: marks[found[0]], text)

    def _apply(self, chat: list[Message], *, generation: bool = True) -> str:
        return self._tokenizer.apply_chat_template(
            chat,
            chat_template=self.source,
            tokenize=False,
            add_generation_prompt=generation,
            strftime_now=DATE.strftime,
        )


def _pinned(template: str, thinking: bool) -> str:
    template = _TODAY.sub(lambda call: _literal(DATE.strftime(call[2])), _SWITCH_REMOVAL.sub("", template))
    values = {"date_string": DATE.strftime("%d %b %Y"), **({} if thinking else {"enable_thinking": False})}
    settings = "".join(f"{{%- set {name} = {_literal(value)} %}}" for name, value in values.items() if name in template)
    # Jinja drops a line break that follows a block, so this one keeps the template's own first character.
    return f"{settings}\n{template}" if settings else template


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
