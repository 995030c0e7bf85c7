"""Validating a YAML file against a settings model, with one plain message for each mistake."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rpa_core.config.loader.yaml_file import Keys, YamlFile, read_yaml
from rpa_core.types.errors import UserError, suggestion

MAX_FINDINGS = 100
"""Each is held against all the others, and a file can have a hundred thousand."""
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list",
    "list": "a list",
    "dict": "lines of `key: value`",
    "model": "lines of `key: value`",
}
_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
MAX_PROBLEMS_SHOWN = 30
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Problem:
    keys: Keys
    cause: str


def problems(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    """Pydantic's errors as one problem for each mistake. Those that only follow from another are left out."""
    findings = error.errors()[:MAX_FINDINGS]
    found = []
    for finding in findings:
        keys, owner = _follow(model, finding["loc"])
        if not any(_explains(other, finding, owner) for other in findings if other is not finding):
            found.append(Problem(keys, _cause(finding, model, owner)))
    return found


def refuse_newer(file: YamlFile, kind: str, latest: int) -> None:
    """Raise if the file's `format` is newer than `latest`. Call it first: its other keys may be right in that one."""
    written_for = str(file.values.get("format"))
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", written_for) and float(written_for) > latest:
        raise UserError(
            f"{file.place('format')}: the {kind} is in format {written_for[:20]}, and this version of rpa-lab "
            f"reads format {latest}. Upgrade rpa-lab."
        )


def load_yaml_model(path: Path, model: type[Model]) -> Model:
    return validate(read_yaml(path), model)


def validate(file: YamlFile, model: type[Model]) -> Model:
    try:
        return model.model_validate(file.values)
    except ValidationError as error:
        raise refusal_of(file, problems(error, model)) from None


def place(path: Path, *keys: str | int) -> str:
    """`file:line: key.path`, to start the message of a mistake that shows only after loading."""
    try:
        return read_yaml(path).place(*keys)
    except UserError:
        # The file has changed since it was loaded, and that must not hide the mistake being reported.
        return YamlFile(path, {}, {(): 1}).place(*keys)


def refusal_of(file: YamlFile, found: Iterable[Problem]) -> UserError:
    ordered = sorted(found, key=lambda problem: file.line(problem.keys))
    lines = [f"{file.place(*problem.keys)}: {problem.cause}" for problem in ordered[:MAX_PROBLEMS_SHOWN]]
    if len(ordered) > len(lines):
        lines.append(f"{file.path}: and at least {len(ordered) - len(lines)} more")
    return UserError("\n".join(lines))


def _explains(other: ErrorDetails, finding: ErrorDetails, owner: type[BaseModel]) -> bool:
    keys = finding["loc"]
    if finding["type"] == "too_short":
        return other["loc"][: len(keys)] == keys
    if finding["type"] == "missing" and other["type"] == "extra_forbidden" and other["loc"][:-1] == keys[:-1]:
        return f"'{keys[-1]}'?" in suggestion(str(other["loc"][-1]), owner.model_fields)
    return False


def _cause(finding: ErrorDetails, root: type[BaseModel], owner: type[BaseModel]) -> str:
    kind, value, context = finding["type"], finding["input"], finding.get("ctx", {})
    if kind == "extra_forbidden":
        return f"unknown key. {_offer(str(finding['loc'][-1]), root, owner)}"
    if kind == "missing":
        return "required, but missing"
    if kind == "value_error":
        return str(context["error"])
    if kind == "union_tag_invalid":
        choices = suggestion(context["tag"], _choices(context["expected_tags"]))
        return f"unknown {context['discriminator'].strip(chr(39))} {_show(context['tag'])}. {choices}"
    if kind == "union_tag_not_found":
        return f"the key {context['discriminator']} is required, but missing"
    if kind == "literal_error":
        if isinstance(value, str) and (known := _choices(context["expected"])):
            return f"unknown value {_show(value)}. {suggestion(value, known)}"
        return f"expected {context['expected']}, but found {_show(value)}"
    if kind in ("too_short", "string_too_short") and context["min_length"] == 1:
        return "must not be empty"
    if bound := next((bound for bound in _BOUNDS if bound in context), None):
        return f"must be {_BOUNDS[bound]} {str(context[bound]).removesuffix('.0')}, but is {_show(value)}"
    if kind == "string_unicode":
        return "holds half of a \\u escape pair; write the character itself"
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        hint = "; put it in quotes" if expected == "text" and isinstance(value, int | float) else ""
        return f"expected {expected}, but found {_show(value)}{hint}"
    return finding["msg"]


def _offer(key: str, root: type[BaseModel], owner: type[BaseModel]) -> str:
    """A suggestion for an unknown key: the nearest one here, or where it belongs if it is likely misindented."""
    nearest = suggestion(key, owner.model_fields)
    homes = list(dict.fromkeys(_homes(key, root, "")))
    if not homes:
        return nearest
    moved = f"It belongs {' or '.join(homes[:3])}."
    return f"{nearest} Or does it belong {homes[0]}?" if nearest.endswith("?") else moved


def _homes(key: str, model: type[BaseModel], heading: str, tag: str = "") -> Iterator[str]:
    if key in model.model_fields:
        yield f"under {heading}{tag}" if heading else "at the top level"
        if heading:
            return
    for name, field in model.model_fields.items():
        members = _models(field.annotation)
        for member in members:
            label = f" ({', '.join(_tags(member))})" if len(members) > 1 else ""
            yield from _homes(key, member, f"{heading}.{name}".removeprefix("."), label)


def _follow(model: type[BaseModel], location: Keys) -> tuple[Keys, type[BaseModel]]:
    """The location without pydantic's own markers, and the model that its last key was looked up in."""
    keys: list[str | int] = []
    owner, candidates, free_key = model, [model], False
    for key in location:
        if isinstance(key, str) and len(candidates) > 1 and not free_key:
            candidates = [member for member in candidates if key in _tags(member)]
        elif key != "[key]":
            keys.append(key)
            if isinstance(key, str) and candidates and not free_key:
                owner = candidates[0]
                annotation = owner.model_fields[key].annotation if key in owner.model_fields else None
                candidates, free_key = _models(annotation), get_origin(annotation) is dict
            else:
                free_key = False
    return tuple(keys), owner


def _models(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models(argument)]


def _tags(model: type[BaseModel]) -> list[str]:
    """The values that pick `model` out of a tagged union."""
    required = (field.annotation for field in model.model_fields.values() if field.is_required())
    return [tag for annotation in required if get_origin(annotation) is Literal for tag in get_args(annotation)]


def _choices(listing: str) -> list[str]:
    return re.findall(r"'([^']*)'", listing)


def _show(value: Any) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "keys and values"
    text = repr(value)
    return text if len(text) <= 50 else text[:47] + "..."
