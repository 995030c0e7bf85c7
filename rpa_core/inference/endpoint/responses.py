"""Requests to an OpenAI-compatible server, and parsing its responses, in which servers differ most."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rpa_core.types.errors import excerpt
from rpa_core.types.output_format import END_THINK, THINK, Form

WHOLE = ("", "stop", "eos", "eos_token", "stop_sequence", "end_turn")
AT_THE_LIMIT = ("length", "max_tokens", "model_length")
"""Any other ending comes with status 200 too, and with part of an answer."""
SMALLEST_WINDOW = 128
"""A count of the prompt's tokens that is lower tells of no context window."""

_DENSE = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PIECE = re.compile(rf"([{_DENSE}])|[^\W_{_DENSE}]+|[,.!?](?= )")


@dataclass(frozen=True)
class EndpointRequest:
    messages: Sequence[Any]
    max_new_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    schema: Mapping[str, Any] | None = None
    """A JSON schema for the answer. A server may ignore it."""
    form: Form = "plain"
    """A thought that the form asks for counts towards `max_new_tokens`. The model's native thinking does not."""

    def continued(self, answer: str, request: str) -> "EndpointRequest":
        """This chat plus `answer` and a follow-up, for a retry: at temperature 0 the same chat would fail again."""
        said = {"role": "assistant", "content": answer.rpartition(END_THINK)[2].strip() or "(nothing)"}
        return replace(self, messages=[*self.messages, said, {"role": "user", "content": request}])


@dataclass(frozen=True)
class EndpointResponse:
    text: str | None
    """None when the call failed. A thought stands first, between its tags, wherever the server put it."""
    failure: str = ""
    finished: bool = True
    """False when the token limit ended it."""
    served_by: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    thinking_tokens: int = 0
    """Those of `output_tokens` that went into native thinking. An estimate, unless the server counts them."""
    declined: bool = False
    """The text is the model's refusal to answer."""
    status: int | None = None
    """The HTTP status of an error."""

    @property
    def refused(self) -> bool:
        """Whether the server rejected the request itself, so that a retry would not help."""
        return self.status is not None and self.status < 500 and self.status not in (408, 409, 429)

    @property
    def reply(self) -> str:
        """What follows the thought, and nothing if that never ends."""
        _, closed, after = (text := self.text or "").partition(END_THINK)
        return after if closed or text.lstrip().startswith(THINK) else text


def read_response(body: bytes, chat: EndpointRequest, key: str | None) -> EndpointResponse:
    """Parse and validate a response body. The library checks nothing, and a proxy may send anything with status 200."""
    try:
        answer = json.loads(body)
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        text, refusal = _written(choice.get("message") or {})
        ending = str(choice.get("finish_reason") or "").lower()
        read, written, thinking = _counts(usage)
        served_by = encodable(str(answer.get("model") or ""))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return EndpointResponse(None, "the answer is not a chat completion")
    counted = EndpointResponse(None, "", ending not in AT_THE_LIMIT, served_by, read, written)
    if SMALLEST_WINDOW <= read < _fewest_tokens(chat):
        return replace(counted, failure="the server read only part of the prompt; raise its context length")
    if refusal and not replace(counted, text=text).reply.strip():
        return replace(counted, text=encodable(excerpt(refusal, key, len(refusal))), declined=True)
    if ending.startswith("content_filter"):
        return replace(counted, failure="the server's content filter stopped the answer")
    if ending not in (*WHOLE, *AT_THE_LIMIT):
        return replace(counted, failure=f"the server broke off its answer ({encodable(excerpt(ending, key, 40))})")
    if text is None and counted.finished:
        return replace(counted, failure="the answer holds no text")
    completion = replace(counted, text=encodable(text or ""))
    return replace(completion, thinking_tokens=_native_thinking(completion, chat.form, thinking))


def error_response(status: int, words: str, chat: EndpointRequest, key: str | None) -> EndpointResponse:
    """The response for an error. OpenAI may give one where a hidden thought has filled the token limit."""
    if status == 400 and "model output limit was reached" in words:
        spent = chat.max_new_tokens
        return EndpointResponse("", finished=False, output_tokens=spent, thinking_tokens=spent)
    failure = f"status {status}: {encodable(excerpt(words, key, 300))}".removesuffix(": ")
    return EndpointResponse(None, failure, status=status)


def within_limit(completion: EndpointResponse, max_new_tokens: int) -> EndpointResponse:
    """Cut a reply to about `max_new_tokens`, so that an unused thinking budget does not buy a longer one."""
    reply = completion.reply
    # The second bound holds where a server hides the thought, and does not count it apart.
    tokens = min(completion.output_tokens - completion.thinking_tokens, len(reply.encode()) // 3)
    if completion.text is None or tokens <= max_new_tokens:
        return completion
    lost = len(reply) - len(reply) * max_new_tokens // tokens
    return replace(completion, text=completion.text[:-lost], finished=False)


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _written(message: Mapping[str, Any]) -> tuple[str | None, str]:
    """The text as the model wrote it, before the server's reasoning parser took it apart; and any refusal."""
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    text = _joined(content, "text") if isinstance(content, str | list) else None
    apart = (_joined(message.get(name), "text") for name in ("reasoning_content", "reasoning"))
    thought = next(filter(None, apart), "") or _joined(parts, "thinking")
    refusal = _joined(message.get("refusal"), "text") or _joined(parts, "refusal")
    if not thought or (text or "").lstrip().startswith(THINK):
        return text, refusal
    thought = thought.replace(THINK, "").replace(END_THINK, "")
    return THINK + thought + (END_THINK + text if text else ""), refusal


def _joined(content: Any, kind: str) -> str:
    """A string, or the parts of one kind in a list."""
    if isinstance(content, list):
        return "".join(_joined(part.get(kind), "text") for part in content if part.get("type") == kind)
    return content if isinstance(content, str) else ""


def _counts(usage: Mapping[str, Any]) -> tuple[int, int, int]:
    """Input, output and thinking tokens. Gemini and Grok bill thinking, and show it only in the total."""
    read, shown, total = (int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total"))
    written = max(shown, total - read)
    reasoning = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    return read, written, max(reasoning, written - shown)


def _native_thinking(completion: EndpointResponse, form: Form, counted: int) -> int:
    text, reply = completion.text or "", completion.reply
    thought = text.removesuffix(reply)
    labelled = thought.lstrip().removeprefix(THINK).lstrip().startswith("<focus")
    if (form == "focus" and labelled) or (form == "thought" and END_THINK in thought):
        return 0
    if not text and not completion.finished:
        # The limit was reached with nothing to show, so by a thought that the server hides.
        return max(completion.output_tokens, 1)
    return counted or (max(completion.output_tokens * len(thought) // len(text), 1) if thought else 0)


def _fewest_tokens(chat: EndpointRequest) -> int:
    """A lower bound on the chat's tokens under any tokenizer: 0.85 for each word or stop, 0.4 for a CJK character."""
    contents = (message["content"] for message in chat.messages)
    signs = _PIECE.findall(" ".join(_joined(content, "text") for content in contents))
    return int(sum(0.4 if sign else 0.85 for sign in signs))
