"""The macros of cards and chats, such as `{{char}}` and `{{random:a,b}}`."""

import re
import unicodedata

import regex

from rpa_core.data.readers.records import BadRecord
from rpa_core.data.reading import Notice, notice_for
from rpa_core.types.hashing import stable_seed

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 20
MAX_MARKS = 1000
"""In a row. Normalising sorts them, in a time that grows with their square."""
_MARKS = regex.compile(rf"(?<!\p{{M}})\p{{M}}{{{MAX_MARKS + 1}}}")
_BRACES = re.compile(r"(\{\{(?!\{)|\}\})")
_ANGLED = re.compile(r"<(bot|char|user)>", re.IGNORECASE)
_CALL = re.compile(r"([#/.$?]?[^\W\d][\w-]*+)(?:\s*::?|\s+|$)(.*)", re.DOTALL)
_BLOCK_COMMENT = re.compile(r"\{\{\s*//\s*\}\}(?:(?!\{\{\s*//\s*\}\}).)*?\{\{\s*///\s*\}\}", re.DOTALL)
_OPERATORS = ("#", "/", "?", ":")
"""RisuAI's blocks and sums begin with these, and need no name: `{{/}}`, `{{:else}}`, `{{? 1+1}}`."""
_CHARACTER = ("char", "bot", "charifnotgroup", "agentname")
_STRANGER = re.compile(r"random_user.*|(user|name)\d")
"""What Character.AI's and Eliza's examples call the other speaker."""
_SILENT = ("original", "comment", "hidden_key", "trim", "noop")


class Macros:
    """Expands the macros in one card's or chat's texts. Random choices depend on those texts alone."""

    def __init__(self, character: str, user: str) -> None:
        self._values = dict.fromkeys(_CHARACTER, character) | {"user": user, "newline": "\n"}
        self._draws = 0
        self.unknown: set[str] = set()
        """The macros that were removed for lack of a value."""

    def expand(self, text: str) -> str:
        _check_length(len(text))
        if not text.isascii() and _MARKS.search(text):
            raise BadRecord(f"a text has more than {MAX_MARKS:,} accents on one letter")
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
        if "<" in text:
            text = _ANGLED.sub(r"{{\1}}", text)
        if "{{" not in text:
            return text.strip()
        text = _BLOCK_COMMENT.sub("", text)
        open_macros: list[list[str]] = [[]]
        added = 0
        for piece in _BRACES.split(text):
            if piece == "{{":
                open_macros.append([])
                if len(open_macros) > MAX_DEPTH + 1:
                    raise BadRecord(f"macros are nested more than {MAX_DEPTH} deep, or their braces are never closed")
            elif piece == "}}" and len(open_macros) > 1:
                value = self._value("".join(open_macros.pop()))
                open_macros[-1].append(value)
                _check_length(added := added + len(value))
            else:
                open_macros[-1].append(piece)
        return "{{".join("".join(pieces) for pieces in open_macros).strip()

    def notices(self) -> list[Notice]:
        names = (f"{{{{{name}}}}}" for name in sorted(self.unknown))
        return notice_for(names, "these macros have no value here, and are removed")

    def _value(self, body: str) -> str:
        if body.lstrip().startswith("//"):
            return ""
        if not (call := _CALL.fullmatch(body.strip())):
            if not body.startswith(_OPERATORS):
                return f"{{{{{body}}}}}"
            self.unknown.add(body[0])
            return ""
        name, argument = call[1].lower(), call[2]
        if name in self._values:
            return self._values[name]
        if _STRANGER.fullmatch(name):
            return self._values["user"]
        if name in ("random", "pick"):
            options = argument.split("::") if "::" in argument else re.split(r"(?<!\\),", argument)
            return options[self._draw(argument, len(options))].replace("\\,", ",").strip()
        if name == "roll" and (die := re.fullmatch(r"1?[dD]([1-9]\d{0,8})|([1-9]\d{0,8})", argument)):
            return str(1 + self._draw(argument, int(die[1] or die[2])))
        if name == "reverse":
            return argument[::-1]
        if name not in _SILENT:
            self.unknown.add(name)
        return ""

    def _draw(self, argument: str, count: int) -> int:
        self._draws += 1
        return stable_seed("macro", self._values["char"], argument, self._draws) % count


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise BadRecord(f"a text is longer than the limit of {MAX_CHARACTERS:,} characters")
