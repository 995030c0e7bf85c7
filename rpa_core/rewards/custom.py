"""Users' own rewards, named as `module:function`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from rpa_core.errors import UserError, suggestion
from rpa_core.form import Output
from rpa_core.plugins import checked_score, describe_error, importing_from, load_module, raised_at, split_spec
from rpa_core.rewards.built_in import RewardFunction
from rpa_core.rollouts import NotApplicable, Prompt


def load_function(spec: str, search: Path | None = None) -> RewardFunction:
    """The user's function, wrapped so that whatever goes wrong in it is reported with its place and the item."""
    module, sources, modules = load_module(spec, search, "reward")
    module_name, name = split_spec(spec)
    file = sources.files[module_name]
    function = _function(module, name, file)
    code = getattr(inspect.unwrap(function), "__code__", None)
    defined_at = f"{code.co_filename}:{code.co_firstlineno}" if code else str(file)
    _check_signature(function, f"{defined_at}: the reward {spec}")

    def reward(prompt: Prompt, output: Output) -> float | NotApplicable | None:
        try:
            with importing_from(sources, modules):
                value = function(prompt, output)
        except (Exception, SystemExit) as error:
            where = raised_at(error, sources, defined_at)
            raise UserError(f"{where}: on the item {prompt.item}, the reward {spec} {describe_error(error)}") from error
        return checked_score(value, f"{defined_at}: on the item {prompt.item}, the reward {spec}")

    return reward


def _function(module: ModuleType, name: str, file: Path) -> Callable[..., Any]:
    if not hasattr(module, name):
        known = [key for key, value in vars(module).items() if inspect.isfunction(value) and not key.startswith("_")]
        raise UserError(f"{file}: has no function '{name}'. {suggestion(name, known) if known else ''}".strip())
    function = getattr(module, name)
    if not callable(function) or inspect.isclass(function):
        raise UserError(f"{file}: '{name}' is not a function")
    return function


def _check_signature(function: Callable[..., Any], subject: str) -> None:
    if inspect.iscoroutinefunction(function):
        raise UserError(f"{subject} is async; it must be a plain function")
    try:
        inspect.signature(function).bind("prompt", "output")
    except (TypeError, ValueError):
        raise UserError(f"{subject} must take two arguments, (prompt, output)") from None
