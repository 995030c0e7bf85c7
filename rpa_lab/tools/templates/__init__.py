"""The text files that commands write for users."""

import math
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    """Nothing is escaped by itself: users' text goes through `quoted` in YAML, and through `literal` in Python."""
    templates = Environment(
        loader=PackageLoader("rpa_lab.tools"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"quoted": _quoted, "literal": repr}
    return templates.get_template(template).render(values)


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
