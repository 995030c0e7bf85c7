"""Rubrics in YAML: the shipped ones by name, and the user's by path."""

import os
from pathlib import Path
from typing import Any

import yaml

from rpa_core.config.loader.validation import refuse_newer, validate
from rpa_core.config.loader.yaml_file import TextLoader, YamlFile, parse_yaml, read_yaml
from rpa_core.config.rewards import SHIPPED_RUBRICS
from rpa_core.config.rubrics import Rubric
from rpa_core.types.errors import UserError, suggestion

FORMAT = 1


def load_rubric(name: str, folder: Path | None = None) -> Rubric:
    """Load a shipped rubric or a YAML file. Values are read as text, so that a forbidden word may be `no` or `100`."""
    shipped = Path(__file__).parent / "shipped" / f"{name}.yaml"
    path = shipped if name in SHIPPED_RUBRICS else (folder or Path()) / name
    # `Path.exists` raises for a name that is too long, such as a question typed in the file's place.
    if not os.path.exists(path):  # noqa: PTH110
        raise UserError(f"there is no file {path}, and no shipped rubric '{name}'. {suggestion(name, SHIPPED_RUBRICS)}")
    return _rubric(read_yaml(path, loader_class=TextLoader))


def parse_rubric(text: str, name: str = "the rubric") -> Rubric:
    return _rubric(parse_yaml(text, Path(name), TextLoader))


def dump_rubric(rubric: Rubric) -> str:
    """The rubric as YAML. Defaults are left out, but for the weights, which are there to be edited."""
    values = rubric.model_dump(mode="json", exclude_defaults=True)
    for written, stage in zip(values.get("stages", [values]), rubric.staged(), strict=True):
        written["criteria"] = [
            {"name": criterion.name, "weight": criterion.weight} | own
            for own, criterion in zip(written["criteria"], stage.criteria, strict=True)
        ]
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def save_rubric(rubric: Rubric, file: Path) -> None:
    """Write a rubric to a new file. One that exists may hold a person's edits, and is refused."""
    try:
        with file.open("x", encoding="utf-8") as written:
            written.write(dump_rubric(rubric))
    except OSError as error:
        raise UserError(f"{file}: cannot be written: {error.strerror}") from None


def _rubric(file: YamlFile) -> Rubric:
    refuse_newer(file, "rubric", FORMAT)
    # Every value was read as text, and the model wants this one as a number.
    if file.values.get("format") == str(FORMAT):
        file.values["format"] = FORMAT
    rubric = validate(file, Rubric)
    for index, stage in enumerate(rubric.staged()):
        if stage.impassable:
            cause = f"pass_points is {stage.pass_points:g}, and the stage gives {stage.attainable:g} at most"
            raise UserError(f"{file.place('stages', index)}: {cause}")
    return rubric


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def analyze_scalar(self, scalar: str) -> Any:
        """Allow block style despite trailing spaces, for which PyYAML would put a whole program on one line."""
        analysis = super().analyze_scalar(scalar)
        if "\n" in scalar:
            analysis.allow_block = super().analyze_scalar(scalar.replace(" ", "_")).allow_block
        return analysis

    def text(self, text: str) -> yaml.Node:
        # Only an escape keeps these three from being read as line breaks.
        style = '"' if set(text) & set("\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def number(self, number: float) -> yaml.Node:
        return self.represent_int(int(number)) if number.is_integer() else self.represent_float(number)

    def items(self, items: list[Any]) -> yaml.Node:
        short = all(isinstance(item, str) and len(item) < 40 for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(float, _Dumper.number)
_Dumper.add_representer(list, _Dumper.items)
