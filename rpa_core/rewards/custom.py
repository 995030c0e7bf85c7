"""Users' own rewards, named as `module:function`."""

import hashlib
import importlib
import inspect
import math
import numbers
import reprlib
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from rpa_core.errors import UserError, suggestion
from rpa_core.form import Output
from rpa_core.rewards.built_in import RewardFunction
from rpa_core.rewards.modules import Sources, find_sources, is_library, with_parents
from rpa_core.rollouts import NotApplicable, Prompt


def load_module(spec: str, search: Path | None, kind: str) -> tuple[ModuleType, Sources, dict[str, ModuleType]]:
    """`spec`'s module, its source files, and the study's modules that it loaded. `kind` words messages."""
    module_name = _parts(spec)[0]
    sources = find_sources(module_name, search)
    file = sources.files[module_name]
    modules: dict[str, ModuleType] = {}
    importlib.invalidate_caches()
    try:
        with _importing_from(sources, modules):
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise UserError(f"{_raised_at(error, sources, file)}: importing the {kind} {spec} {_raised(error)}") from error
    if Path(module.__file__ or "").resolve() != file.resolve():
        raise UserError(f"{file}: Python has a module of its own that is called '{module_name}'; rename yours")
    return module, sources, modules


def load_function(spec: str, search: Path | None = None) -> RewardFunction:
    """The user's function, wrapped so that whatever goes wrong in it is reported with its place and the item."""
    module, sources, modules = load_module(spec, search, "reward")
    module_name, name = _parts(spec)
    file = sources.files[module_name]
    function = _function(module, name, file)
    code = getattr(inspect.unwrap(function), "__code__", None)
    defined_at = f"{code.co_filename}:{code.co_firstlineno}" if code else str(file)
    _check_signature(function, f"{defined_at}: the reward {spec}")

    def reward(prompt: Prompt, output: Output) -> float | NotApplicable | None:
        try:
            with _importing_from(sources, modules):
                value = function(prompt, output)
        except (Exception, SystemExit) as error:
            where = _raised_at(error, sources, defined_at)
            raise UserError(f"{where}: on the item {prompt.item}, the reward {spec} {_raised(error)}") from error
        return _checked(value, f"{defined_at}: on the item {prompt.item}, the reward {spec}")

    return reward


def function_files(spec: str, search: Path | None = None) -> dict[str, Path]:
    return find_sources(_parts(spec)[0], search).files


def function_identity(spec: str, search: Path | None = None) -> str:
    """A hash of the function's name, its module's source, and that of the modules it imports from the same folder."""
    files = function_files(spec, search)
    code = [(name, files[name].read_bytes().replace(b"\r\n", b"\n")) for name in sorted(files)]
    return hashlib.sha256(repr((spec, code)).encode()).hexdigest()


def _parts(spec: str) -> tuple[str, str]:
    module, _, name = spec.partition(":")
    if not module or not name:
        raise UserError(f"'{spec}' is not of the form module:function")
    return module, name


@contextmanager
def _importing_from(sources: Sources, modules: dict[str, ModuleType]) -> Iterator[None]:
    """Let a study's `modules` hold their names only while its code runs: another study may use the same names."""
    if sources.folder is None:
        yield
        return
    names = {parent for name in sources.files for parent in with_parents(name)} | modules.keys()
    displaced = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    sys.modules.update(modules)
    loaded = len(sys.modules)
    sys.path.insert(0, str(sources.folder))
    # Python trusts cached bytecode whose source has the same size and second, which a quick edit can have.
    wrote_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(sources.folder))
        # Those that it imported by other means than a statement, or from another folder, are its own too.
        if len(sys.modules) > loaded:
            names.update(_own(list(sys.modules)[loaded:]))
        modules.update({name: sys.modules.pop(name) for name in names if name in sys.modules})
        sys.modules.update(displaced)


def _own(names: list[str]) -> list[str]:
    """Those that are no library's. Nor can a package with compiled parts be imported twice."""
    files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names}
    paths = {name: Path(file) for name, file in files.items() if isinstance(file, str)}
    own = {name.partition(".")[0] for name, path in paths.items() if not is_library(path)}
    own -= {name.partition(".")[0] for name, path in paths.items() if path.suffix != ".py"}
    return [name for name in names if name.partition(".")[0] in own]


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


def _checked(value: Any, subject: str) -> float | NotApplicable | None:
    if value is None or isinstance(value, NotApplicable):
        return value
    # NumPy's and PyTorch's scalars are numbers too.
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    try:
        if isinstance(number, numbers.Real) and not math.isinf(number):
            return float(number)
        shown = reprlib.repr(value)
    except OverflowError:
        shown = "a number too large for a float"
    raise UserError(f"{subject} returned {shown}; expected a finite number, None or NOT_APPLICABLE")


def _raised(error: BaseException) -> str:
    return f"raised {type(error).__name__}: {error}".removesuffix(": ")


def _raised_at(error: BaseException, sources: Sources, otherwise: Path | str) -> str:
    """The innermost line of the user's own code."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in sources.files.values()
    ]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else str(otherwise)
