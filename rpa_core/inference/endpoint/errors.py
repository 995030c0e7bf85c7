"""Reading a server's error, which each provider wraps in its own way."""

import json
import re
from contextlib import suppress
from typing import Any

DEEPEST = 8
"""How many wrappings are taken off an error."""


def read_error(status: int, body: bytes) -> tuple[int, str] | None:
    """The status that an error stands for and the server's words, or None if the response is no error."""
    text = body.decode(errors="replace")
    error = _parsed(text)
    if status < 300:
        # OpenRouter sends status 200 before its provider answers, so a failure comes in the body.
        if not (error := _inner_error(error)):
            return None
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    words = _words(error, DEEPEST)
    # Gemini gives a wrong key status 400.
    return 401 if status == 400 and re.search(r"valid API key|API key expired", words) else status, words


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _inner_error(answer: Any) -> Any:
    with suppress(LookupError, TypeError, AttributeError):
        return answer.get("error") or answer["choices"][0].get("error")
    return None


def _words(error: Any, depth: int) -> str:
    """The message inside Gemini's list, OpenRouter's copy of its provider's error, or a validator's details."""
    if depth and isinstance(error, list):
        return "; ".join(_words(one, depth - 1) for one in error)
    if depth and isinstance(error, dict):
        if isinstance(error.get("loc"), list):
            return f"{'.'.join(map(str, error['loc']))}: {error.get('msg')}"
        if isinstance(metadata := error.get("metadata"), dict) and (raw := metadata.get("raw")):
            return _words(_parsed(raw) if isinstance(raw, str) else raw, depth - 1)
        if name := next((name for name in ("message", "detail", "error") if name in error), None):
            return _words(error[name], depth - 1)
    return str(error or "")
