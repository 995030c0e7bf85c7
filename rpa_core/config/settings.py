"""The base of every settings model, and the types that they share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from rpa_core.plugins import is_plugin

LARGEST = 10**15
"""Far above any real setting, and small enough that products of several stay finite."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not yes or no")
    return value


def _check_name(name: str) -> str:
    """Validate a name, which becomes part of an asset key, a file name, and an MLflow model name, alias or metric."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise ValueError(
            f"'{name}' cannot be a name in Dagster and MLflow: use at most 64 letters, digits and underscores, "
            "starting with a letter"
        )
    if re.fullmatch(r"latest|v\d+", name, flags=re.IGNORECASE):
        raise ValueError(f"MLflow reserves the name '{name}'")
    return name


def as_list(value: Any) -> Any:
    """Wrap a single value in a list, so that it may stand where one is expected."""
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, AfterValidator(_check_name)]
Whole = Annotated[int, Field(ge=0, le=LARGEST), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=1, le=LARGEST), BeforeValidator(_not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0, le=LARGEST), BeforeValidator(_not_boolean)]
NonNegative = Annotated[float, Field(ge=0, le=LARGEST), BeforeValidator(_not_boolean)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
PositiveShare = Annotated[float, Field(gt=0, le=1), BeforeValidator(_not_boolean)]


def _check_plugin(spec: str) -> str:
    if not is_plugin(spec):
        raise ValueError(f"'{spec}' is not of the form module:Class")
    return spec


def expand_plugin(values: Any, key: str, stand_in: str | None = None) -> Any:
    """Turn `{key: "module:Class"}` into an `implementation`, with `stand_in` or else the class's name under `key`."""
    spec = values.get(key) if isinstance(values, dict) else None
    if not isinstance(spec, str) or ":" not in spec:
        return values
    return {**values, key: stand_in or spec.partition(":")[2], "implementation": _check_plugin(spec)}


Plugin = Annotated[str, AfterValidator(_check_plugin)]
