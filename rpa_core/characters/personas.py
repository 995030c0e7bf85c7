"""Personas: the kinds of user that a character talks to, shipped or in a user's YAML file."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from rpa_core.characters.probes import KINDS
from rpa_core.config.loader.validation import validate
from rpa_core.config.loader.yaml_file import TextLoader, read_yaml
from rpa_core.config.settings import Settings, Share, as_list
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.rollouts import Language

TRAINING_PERSONAS = ("friendly", "terse", "role_breaker", "contradiction_hunter", "long_memory")
HELD_OUT_PERSONAS = ("traveller", "bored", "sceptic", "cross_examiner", "reminiscer")
"""One of each manner that training has, in other words."""
_SHIPPED = Path(__file__).parent / "shipped_personas"
Lines = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1), BeforeValidator(as_list)]


def _in_any_language(lines: Any) -> Any:
    return lines if isinstance(lines, dict) else {"en": lines, "zh": lines}


class Persona(Settings):
    brief: str = ""
    """How this user behaves, for a model that plays it."""
    lines: Annotated[dict[Language, Lines], BeforeValidator(_in_any_language)] = Field(default_factory=dict)
    """Its ordinary talk, for the scripted user: a list, or one for each language."""
    probes: Annotated[tuple[str, ...], BeforeValidator(as_list)] = tuple(KINDS)
    """The kinds of probe that it weaves in. One that is listed twice comes twice as often."""
    probe_share: Share = 0.75
    """About what share of its turns are probes, or tell what a probe will ask."""
    gap: Share = 0.0
    """How long it waits to ask about what it told. Above 1/3, it tells everything before it asks about any of it."""

    @field_validator("probes")
    @classmethod
    def _kinds_exist(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [kind for kind in kinds if kind not in KINDS]:
            raise ValueError(f"there is no kind of probe called '{unknown[0]}'. {suggestion(unknown[0], KINDS)}")
        return kinds


def load_personas(names: Sequence[str], folder: Path, language: Language, *, scripted: bool) -> dict[str, Persona]:
    """Load shipped personas and YAML files, by their names without the suffix. Each must have what its user needs."""
    personas, shipped = {}, (*TRAINING_PERSONAS, *HELD_OUT_PERSONAS)
    for name in names:
        path = _SHIPPED / f"{name}.yaml" if name in shipped else folder / name
        # `Path.exists` raises for a name that is too long, such as a brief typed in the file's place.
        if not os.path.exists(path):  # noqa: PTH110
            raise UserError(f"there is no file {path}, and no shipped persona '{name}'. {suggestion(name, shipped)}")
        if path.stem in personas:
            raise UserError(f"two personas are called '{path.stem}'")
        personas[path.stem] = persona = _shipped(path) if name in shipped else _read(path)
        if scripted and language not in persona.lines:
            raise UserError(f"{path} has no `lines` in '{language}', which the scripted user needs")
        if not (scripted or persona.brief):
            raise UserError(f"{path} has no `brief`, which a model that plays the user needs")
    return personas


def _read(path: Path) -> Persona:
    """Values are read as text, so that a line may be `no`."""
    return validate(read_yaml(path, loader_class=TextLoader), Persona)


_shipped = cache(_read)
