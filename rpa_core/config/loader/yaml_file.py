"""Reading a user's text or YAML file, with the line that each value stands on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from rpa_core.config.loader.binary_files import binary_kind
from rpa_core.types.errors import UserError

MAX_NESTING = 100
"""Of the values in a YAML or JSON file."""
Keys = tuple[str | int, ...]
MAX_VALUES = 200_000
"""Counted with aliases expanded, since a few lines of them can stand for billions."""
MAX_TEXT_MEGABYTES = 20
MAX_REPEATS_SHOWN = 30
_TOO_MANY = f"more than {MAX_VALUES:,} values, with its aliases written out"
_TOO_DEEP = f"the values are nested more than {MAX_NESTING} deep, or an alias contains itself"
_TAG = "tag:yaml.org,2002:"
_COMMENT = re.compile(r"[ \t]{1,200}#")


def read_text(path: Path, max_megabytes: int) -> str:
    try:
        if (size := path.stat().st_size) > max_megabytes * 1_000_000:
            raise UserError(f"{path}: the file has {size:,} bytes, and the limit is {max_megabytes} MB")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UserError(f"{path}: no such file") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        if kind := binary_kind(path):
            raise UserError(f"{path}: {kind}") from None
        line = error.object.count(b"\n", 0, error.start) + 1
        cut_off = error.reason == "unexpected end of data"
        cause = "the file is cut off in the middle of a character" if cut_off else "not UTF-8 text; save it as UTF-8"
        raise UserError(f"{path}:{line}: {cause}") from None


class _TooMany(yaml.YAMLError):
    pass


class TextLoader(yaml.SafeLoader):
    """A YAML loader that keeps every value as text, even `No`, `3.10` or `null`. Only a blank is nothing."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012
    _values = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Compose a node, refusing too many values, and tags, which could make a set, bytes or a date."""
        is_key = isinstance(parent, yaml.MappingNode) and index is None
        self._values += not is_key
        if self._values > MAX_VALUES:
            raise _TooMany(_TOO_MANY)
        event = self.peek_event()
        if getattr(event, "tag", None) not in (None, "!", _TAG + "str"):
            problem = "tags are not read. Put text that starts with ! in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        return super().compose_node(parent, index)


TextLoader.add_implicit_resolver(_TAG + "null", re.compile(r"^$"), [""])


TextLoader.add_implicit_resolver(_TAG + "merge", re.compile(r"^<<$"), ["<"])


class SettingsLoader(TextLoader):
    """Reads numbers as people mean them. PyYAML's own rules take `010` for 8, `1:30` for 90 and `1e-4` for text."""


SettingsLoader.add_implicit_resolver(_TAG + "null", re.compile(r"^(~|null|Null|NULL)$"), None)


SettingsLoader.add_implicit_resolver(_TAG + "bool", re.compile(r"^(true|false)$", re.IGNORECASE), None)


SettingsLoader.add_implicit_resolver(_TAG + "int", re.compile(r"^[-+]?(0|[1-9][0-9]*)$"), None)


SettingsLoader.add_implicit_resolver(
    _TAG + "float", re.compile(r"^[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)$"), None
)


@dataclass(frozen=True)
class YamlFile:
    path: Path
    values: dict[Any, Any]
    lines: dict[Keys, int]
    commented: tuple[Keys, ...] = ()
    """Unquoted values that a comment ends, as in `my #1 fan`."""

    def written(self, keys: Sequence[str | int]) -> Keys:
        """`keys` as the file has them: `model: x` is short for a list of one, but has no `model[0]` to point at."""
        found: Keys = ()
        for position, key in enumerate(keys):
            if (*found, key) in self.lines:
                found = (*found, key)
            elif (*found, str(key)) in self.lines:
                found = (*found, str(key))
            elif key != 0:
                is_scalar = bool(found) and found not in self._headings
                return found if is_scalar else (*found, *keys[position:])
        return found

    def line(self, keys: Sequence[str | int]) -> int:
        """The line of `keys`, or of the nearest heading above them when they were left to their default."""
        found = self.written(keys)
        return next(self.lines[found[:end]] for end in range(len(found), -1, -1) if found[:end] in self.lines)

    def place(self, *keys: str | int) -> str:
        return _place(self.path, self.line(keys), self.written(keys))

    @cached_property
    def _headings(self) -> set[Keys]:
        return {keys[:-1] for keys in self.lines}


def read_yaml(path: Path, max_megabytes: int = 1, loader_class: type[TextLoader] = SettingsLoader) -> YamlFile:
    """Read a file that holds one mapping."""
    return parse_yaml(read_text(path, max_megabytes), path, loader_class)


def parse_yaml(text: str, path: Path, loader_class: type[TextLoader] = SettingsLoader) -> YamlFile:
    """Parse a text that holds one mapping. `path` only names it in messages."""
    try:
        loader = loader_class(text)
        root = loader.get_single_node()
        if root is None or root.tag == _TAG + "null":
            raise UserError(f"{path}:1: the file is empty")
        if not isinstance(root, yaml.MappingNode):
            found = "a list" if isinstance(root, yaml.SequenceNode) else "plain text"
            raise UserError(f"{path}:{root.start_mark.line + 1}: expected lines of `key: value`, but found {found}")
        lines, commented = _survey(path, root, text)
        return YamlFile(path, loader.construct_document(root), lines, commented)
    except yaml.MarkedYAMLError as error:
        raise UserError(_syntax_error(path, error, text)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{path}:{line}: YAML does not allow the character U+{error.character:04X}") from None
    except _TooMany:
        raise UserError(f"{path}: {_TOO_MANY}") from None
    except RecursionError:
        raise UserError(f"{path}: {_TOO_DEEP}") from None
    except (ValueError, KeyError, OverflowError) as error:
        # PyYAML lets Python's own errors through, as for a number of 5,000 digits or the escape `\UFFFFFFFF`.
        raise UserError(f"{path}: not valid YAML: a value does not fit its type ({error})") from None


def _place(path: Path, line: int, keys: Keys) -> str:
    dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
    return f"{path}:{line}: {dotted}" if keys else f"{path}:{line}"


def _survey(path: Path, root: yaml.Node, text: str) -> tuple[dict[Keys, int], tuple[Keys, ...]]:
    """Each value's line, and the values that a comment ends. A repeated key is refused: PyYAML would keep the last."""
    lines: dict[Keys, int] = {}
    commented: list[Keys] = []
    repeats: list[str] = []
    characters = 0

    def visit(node: yaml.Node, keys: Keys, line: int) -> None:
        nonlocal characters
        if keys in lines:
            repeats.append(f"{_place(path, line, keys)}: given twice, first on line {lines[keys]}")
            if len(repeats) == MAX_REPEATS_SHOWN:
                raise UserError("\n".join(repeats))
            return
        lines[keys] = line
        characters += sum(len(part) for part in (*keys[-1:], node.value) if isinstance(part, str))
        if len(lines) > MAX_VALUES or len(keys) > MAX_NESTING:
            raise UserError(f"{path}: {_TOO_MANY if len(lines) > MAX_VALUES else _TOO_DEEP}")
        if characters > MAX_TEXT_MEGABYTES * 1_000_000:
            raise UserError(f"{path}: with its aliases written out, it is over the limit of {MAX_TEXT_MEGABYTES} MB")
        if isinstance(node, yaml.SequenceNode):
            for position, child in enumerate(node.value):
                visit(child, (*keys, position), child.start_mark.line + 1)
        elif isinstance(node, yaml.MappingNode):
            for key, child in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    where = _place(path, key.start_mark.line + 1, keys)
                    raise UserError(f"{where}: a key must be plain text; put text that starts with {{ or [ in quotes")
                if key.tag != _TAG + "merge":
                    key.tag = _TAG + "str"
                visit(child, (*keys, key.value), key.start_mark.line + 1)
        elif isinstance(node, yaml.ScalarNode) and not node.style and _COMMENT.match(text, node.end_mark.index):
            commented.append(keys)

    visit(root, (), root.start_mark.line + 1)
    if repeats:
        raise UserError("\n".join(repeats))
    return lines, tuple(commented)


def _syntax_error(path: Path, error: yaml.MarkedYAMLError, text: str) -> str:
    problem, context = error.problem or "", error.context or ""
    # An unclosed bracket or quote, or a missing colon, is noticed well after the line that is at fault.
    starts_earlier = any(part in context for part in ("flow", "quoted scalar", "simple key"))
    mark = (error.context_mark if starts_earlier else None) or error.problem_mark
    # Text typed in Chinese, or copied from a web page, has separators that only look like YAML's.
    if lookalike := re.search(r"^[ -]*[a-z_]+(：|:[\xa0\u3000])|^ *[\xa0\u3000]+[- ]*[a-z_]+:", text, re.MULTILINE):
        line = text.count("\n", 0, lookalike.start()) + 1
        return f"{path}:{line}: not valid YAML: use a plain ':' and plain spaces, not full-width or no-break ones"
    if "'\\t'" in problem:
        cause = "a tab stands where YAML needs spaces"
    elif "mapping values are not allowed" in problem:
        cause = "unexpected ':'. Check the indentation, or put text that holds ': ' in quotes"
    elif "single document" in context:
        cause = "a second document starts here; a file holds only one"
    elif "quoted scalar" in context and "end of stream" in problem:
        cause = "the quote that opens here is never closed"
    elif "flow" in context and "got '?'" in problem:
        cause = "inside brackets, text that holds a '?' needs quotes"
    elif "flow" in context and "expected ','" in problem:
        cause = "the bracket that opens here is never closed, or a comma is missing in it"
    elif "simple key" in context:
        cause = "expected `key: value`, with a space after the colon"
    elif "expected <block end>" in problem:
        cause = "the indentation does not match the lines above, or text follows a closing quote or bracket"
    elif "alias" in problem + context:
        cause = f"{problem}. Put text that starts with * in quotes"
    else:
        cause = problem
    return f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {cause}"
