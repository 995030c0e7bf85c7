"""From a YAML file to validated settings, or to one line for each mistake in it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from rpa_core.config.problems import Problem, problems
from rpa_core.config.yaml_file import YamlFile, read_yaml
from rpa_core.errors import UserError

MAX_PROBLEMS_SHOWN = 30

Model = TypeVar("Model", bound=BaseModel)


def refuse_newer(file: YamlFile, kind: str, latest: int) -> None:
    """Call it before validating: the file's other keys may be right in its own format."""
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
