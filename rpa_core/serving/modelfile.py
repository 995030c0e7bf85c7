"""An Ollama `Modelfile`, whose Go template writes the prompts that the model's Jinja template does."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rpa_core.data.prompts.renderer import Renderer
from rpa_core.types.messages import Message

Joints = dict[tuple[str, str], str]
"""The text between two messages, by their roles. The empty role is the prompt's start or its end."""

_ROLES: dict[str, Any] = {"s": "system", "u": "user", "a": "assistant"}
_USUAL_CHATS = ("suau", "sau", "u", "su", "sauauau", "uau")
"""The orders of roles that the Go template must write exactly."""
_OTHER_CHATS = ("sus", "suasu", "au")
"""Those that some clients send too."""
_MARK = re.compile(r"\ue002\d+\ue003")


def modelfile(gguf: str, renderer: Renderer, opening: Sequence[Message], stop_tokens: Sequence[int]) -> str | None:
    """The file's text, with the character's `opening`. None if the chat template has no Go form."""
    if not (joints := template_joints(renderer)):
        return None
    lines = [f"FROM ./{gguf}", f"TEMPLATE {_quoted(_go_template(joints))}"]
    lines += [f"PARAMETER stop {_quoted(renderer.tokenizer.decode([token]))}" for token in stop_tokens]
    # Ollama's default penalty of 1.1 changes even a greedy reply.
    lines.append("PARAMETER repeat_penalty 1")
    for message in opening:
        command = "SYSTEM" if message["role"] == "system" else f"MESSAGE {message['role']}"
        lines.append(f"{command} {_quoted(message['content'])}")
    return "\n".join(lines) + "\n"


def template_joints(renderer: Renderer) -> Joints | None:
    """What the chat template writes between messages. None unless their roles alone decide that."""
    joints: Joints = {}
    for letters in (*_USUAL_CHATS, *_OTHER_CHATS):
        chat = [Message(role=_ROLES[letter], content=f"\ue002{at}\ue003") for at, letter in enumerate(letters)]
        text = renderer.template.render(chat)
        in_order = _MARK.findall(text) == [message["content"] for message in chat]
        # Ollama's tokenizer adds this token itself.
        if (first := renderer.tokenizer.bos_token) and renderer.tokenizer.bos_token_id in renderer.tokenizer.encode(""):
            text = text.removeprefix(first)
        pairs = zip(pairwise(["", *(message["role"] for message in chat), ""]), _MARK.split(text), strict=False)
        agrees = in_order and all(joints.setdefault(roles, between) == between for roles, between in pairs)
        if not agrees and letters in _USUAL_CHATS:
            return None
    return joints


def _go_template(joints: Joints) -> str:
    def written(last: str, role: str, text: str) -> str:
        literal = json.dumps(text, ensure_ascii=False)
        return f'{{{{- if and (eq $last "{last}") (eq $role "{role}") }}}}{{{{ {literal} }}}}{{{{ end }}}}'

    return "\n".join(
        [
            '{{- $last := "" }}{{ $role := "" }}',
            "{{- range .Messages }}{{ $role = .Role }}",
            *(written(*roles, text) for roles, text in joints.items() if roles[1]),
            '{{- .Content }}{{ $last = .Role }}{{ end }}{{ $role = "" }}',
            *(written(*roles, text) for roles, text in joints.items() if not roles[1]),
        ]
    )


def _quoted(text: str) -> str:
    """A Modelfile has no escapes: three quotes inside would end the text, and what follows would be commands."""
    # Ollama drops what is not printable, which could bring three quotes together.
    kept = "".join(char if char.isprintable() or char in "\n\t" else " " * char.isspace() for char in text)
    return '"""' + kept.replace('"""', "”””") + '"""'
