"""A character written in Markdown: a title, a description, and sections."""

import re
from typing import Any

import yaml

from rpa_core.data.readers.cards import CardLoader
from rpa_core.data.readers.field_names import card_field, is_for_people
from rpa_core.data.readers.records import BadRecord

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|$)", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_RULE = re.compile(r"^[ \t]*+(?:(?:```|~~~).*|[-*_]{3,}+[ \t]*)$", re.MULTILINE)
_UNDERLINED = re.compile(r"^(\w.{0,60})\n(?:(={3,})|-{3,})[ \t]*$", re.MULTILINE)
_HEADING = re.compile(r"^ {0,3}(#{1,6})[ \t]+(.*)$", re.MULTILINE)
_NOTE = re.compile(r"^[ \t>*_-]*+(?:creator|author)(?:['’]?s)?[ _]notes?[*_ ]*+(?::|$)(?s:.*)", re.I | re.MULTILINE)
"""A note that is labelled without a heading runs to the end of its section."""
_BULLET = re.compile(r"^(?:[-*+]|\d+\.)[ \t]+", re.MULTILINE)


class _FrontMatterLoader(CardLoader):
    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        # A few lines of aliases can stand for billions of values.
        if self.check_event(yaml.AliasEvent):
            raise BadRecord("the front matter holds an alias. Put text that starts with * in quotes")
        return super().compose_node(parent, index)


def markdown_fields(text: str) -> dict[str, Any]:
    """Parse Markdown into a card's fields. A section that is no field, such as `Backstory`, joins the description."""
    fields: dict[str, Any] = {}
    if front := _FRONT_MATTER.match(text):
        fields, text = _front_matter(front[1]), text[front.end() :]
    text = _UNDERLINED.sub(lambda found: f"{'#' if found[2] else '##'} {found[1]}", _COMMENT.sub("", text))
    before, *rest = _HEADING.split(_RULE.sub("", text))
    sections: dict[str, list[str]] = {"description": [_NOTE.sub("", before)]}
    title, field, field_level, hidden_below = "", "description", 0, 7
    for marks, written, noted in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        level, heading, body = len(marks), written.strip(" \t#*_:"), _NOTE.sub("", noted)
        if level > hidden_below:
            continue
        hidden_below = 7
        if level <= field_level:
            field, field_level = "description", 0
        if level == 1 and not title and not card_field(heading):
            title = heading
        elif is_for_people(heading):
            # As a field, it is named in the warning of what is left out: `Private life` may be no note at all.
            fields.setdefault(heading, heading)
            hidden_below = level
            continue
        elif known := card_field(heading):
            field, field_level = known, level
        elif level == 1:
            raise BadRecord(f"a second title, '{heading}', follows '{title}'. A file has one; sections start with ##")
        elif field not in ("mes_example", "alternate_greetings"):
            body = f"{heading}: {body.strip()}"
        sections.setdefault(field, []).append(body)
    if "name" not in {*map(card_field, fields), *sections}:
        if not (name := title or fields.pop("title", None)):
            raise BadRecord("the character has no name. Start the file with `# Name`")
        fields["name"] = name
    fields.pop("title", None)
    for field, bodies in sections.items():
        if texts := [re.sub(r"\n\s*\n", "\n", body.strip()) for body in bodies if body.strip()]:
            fields[field] = _value(field, [*filter(None, [fields.get(field)]), *texts])
    return fields


def _value(field: str, texts: list[Any]) -> Any:
    """A field's value from its sections. Each subheading, or bullet among greetings, starts an example or greeting."""
    if field == "alternate_greetings":
        return [one for text in texts for one in (text if isinstance(text, list) else _BULLET.split(str(text)))]
    if field == "character_book":
        return [{"content": text, "constant": True} for text in texts]
    return texts if field == "mes_example" else "\n".join(map(str, texts))


def _front_matter(text: str) -> dict[str, Any]:
    try:
        values = yaml.load(text, _FrontMatterLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise BadRecord(f"the front matter is not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(values, dict):
        raise BadRecord("the front matter must be lines of `key: value`")
    return {str(key): value for key, value in values.items()}
