"""Users' own code, named as `module:object`: finding its source files, importing it, and reporting its errors."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import math
import numbers
import re
import reprlib
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.rollouts import NotApplicable

T = TypeVar("T")
SPEC = re.compile(r"\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class Sources:
    folder: Path | None
    """The folder that the modules are imported from, unless Python finds them by itself."""
    files: dict[str, Path]
    """The module, and those of its own folder that it imports, by name."""


def find_sources(module: str, search: Path | None) -> Sources:
    if search is not None and _file(search, module):
        return Sources(search.resolve(), _imported_files(search.resolve(), module, ""))
    try:
        spec = importlib.util.find_spec(module)
    except ModuleNotFoundError:
        spec = None
    except Exception as error:
        raise UserError(f"importing the package of '{module}' raised {type(error).__name__}: {error}") from None
    if spec is None or not spec.has_location or spec.origin is None:
        beside = f"there is no {search.joinpath(*module.split('.'))}.py, and " if search else ""
        raise UserError(f"cannot find the module '{module}': {beside}no such Python file is installed")
    origin = Path(spec.origin)
    if origin.suffix != ".py":
        return Sources(None, {module: origin})
    root = origin.parents[module.count(".") + (origin.name == "__init__.py")]
    # An installed package's neighbours are other libraries, not the user's code.
    installed = root.name in ("site-packages", "dist-packages") or root == Path(sysconfig.get_path("stdlib"))
    return Sources(None, _imported_files(root, module, module.partition(".")[0] if installed else ""))


def is_library(path: Path) -> bool:
    """Whether a file is part of Python, of an installed package, or of this product."""
    product = Path(__file__).parents[1]
    roots = (Path(sysconfig.get_path("stdlib")), *(product / name for name in ("rpa_core", "rpa_assets", "rpa_lab")))
    installed = ("site-packages", "dist-packages", ".egg-info", ".dist-info")
    return any(part.endswith(installed) for part in path.parts) or any(map(path.is_relative_to, roots))


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def load_module(spec: str, search: Path | None, kind: str) -> tuple[ModuleType, Sources, dict[str, ModuleType]]:
    """Import `spec`'s module. Returns it, its sources and the user's modules that it loaded. `kind` is for messages."""
    module_name = split_spec(spec)[0]
    sources = find_sources(module_name, search)
    file = sources.files[module_name]
    modules: dict[str, ModuleType] = {}
    importlib.invalidate_caches()
    try:
        with importing_from(sources, modules):
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise UserError(
            f"{raised_at(error, sources, file)}: importing the {kind} {spec} {describe_error(error)}"
        ) from error
    if Path(module.__file__ or "").resolve() != file.resolve():
        raise UserError(f"{file}: Python has a module of its own that is called '{module_name}'; rename yours")
    return module, sources, modules


def function_files(spec: str, search: Path | None = None) -> dict[str, Path]:
    return find_sources(split_spec(spec)[0], search).files


def function_identity(spec: str, search: Path | None = None) -> str:
    """A hash of the function's name, its module's source, and that of the modules it imports from the same folder."""
    files = function_files(spec, search)
    code = [(name, files[name].read_bytes().replace(b"\r\n", b"\n")) for name in sorted(files)]
    return hashlib.sha256(repr((spec, code)).encode()).hexdigest()


def split_spec(spec: str) -> tuple[str, str]:
    module, _, name = spec.partition(":")
    if not module or not name:
        raise UserError(f"'{spec}' is not of the form module:function")
    return module, name


@contextmanager
def importing_from(sources: Sources, modules: dict[str, ModuleType]) -> Iterator[None]:
    """Put a study's `modules` in `sys.modules` only while its code runs: another study may use the same names."""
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


def describe_error(error: BaseException) -> str:
    return f"raised {type(error).__name__}: {error}".removesuffix(": ")


def raised_at(error: BaseException, sources: Sources, otherwise: Path | str) -> str:
    """The `file:line` of the innermost traceback frame in the user's own code."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in sources.files.values()
    ]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else str(otherwise)


def is_plugin(name: str) -> bool:
    return bool(SPEC.fullmatch(name))


def load_class(
    spec: str, folder: Path | None, base: type[T], arguments: tuple[str, ...] = (), options: tuple[str, ...] = ()
) -> type[T]:
    """Import a user's subclass of `base`, and check that it takes these positional `arguments` and `options`."""
    module, name = load_module(spec, folder, "class")[0], split_spec(spec)[1]
    if not hasattr(module, name):
        known = [key for key, value in vars(module).items() if inspect.isclass(value)]
        raise UserError(f"{module.__file__}: has no class '{name}'. {suggestion(name, known) if known else ''}".strip())
    found, subject = getattr(module, name), f"{module.__file__}: '{name}'"
    if not (inspect.isclass(found) and base in found.__mro__):
        raise UserError(f"{subject} is not a subclass of rpa_core.{base.__name__}")
    if missing := getattr(found, "__abstractmethods__", ()):
        raise UserError(f"{subject} must define {', '.join(sorted(missing))}")
    try:
        inspect.signature(found).bind(*arguments, **dict.fromkeys(options))
    except TypeError as error:
        takes = ", ".join([*arguments, *["**options"] * bool(options)])
        raise UserError(f"{subject} must take ({takes}), but: {error}") from None
    return cast(type[T], found)


def load_object(spec: str, folder: Path | None, base: type[T]) -> T:
    """An instance of a user's class that takes no arguments. It is made again only once its source has changed."""
    return _instance(spec, folder, base, function_identity(spec, folder))  # type: ignore[arg-type]


def forget_objects() -> None:
    """Clear `load_object`'s cache, since a module may have read files as it was imported."""
    _instance.cache_clear()


def call_plugin(function: Callable[..., T], *arguments: Any, item: str = "", **options: Any) -> T:
    """Call what may be a user's code. An exception there becomes a `UserError` that names its line."""
    try:
        return function(*arguments, **options)
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library(Path(frame.filename))]
        if not own:
            raise
        where = f"{own[-1].filename}:{own[-1].lineno}: {f'on the item {item}, ' * bool(item)}"
        raise UserError(f"{where}{own[0].name} {describe_error(error)}") from error


def checked_score(value: Any, subject: str) -> float | NotApplicable | None:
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


def _imported_files(folder: Path, module: str, only_package: str) -> dict[str, Path]:
    files: dict[str, Path] = {}
    waiting = with_parents(module)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        # In a checkout the product's own package may lie in the same folder. Stage versions stand for its code.
        is_own = only_package in ("", package) and (package != "rpa_core" or name == module)
        if is_own and name not in files and (file := _file(folder, name)):
            files[name] = file
            waiting += [parent for imported in _imports(name, file) for parent in with_parents(imported)]
    return files


def _file(folder: Path, module: str) -> Path | None:
    stem = folder.joinpath(*module.split("."))
    return next((file for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()), None)


def _imports(module: str, file: Path) -> Iterator[str]:
    """Every name that may be a module imported anywhere in the file, inside functions too."""
    try:
        tree = ast.parse(file.read_bytes(), str(file))
    except SyntaxError as error:
        raise UserError(f"{file}:{error.lineno or 1}: not valid Python: {error.msg}") from None
    except (OSError, ValueError) as error:
        raise UserError(f"{file}: cannot be read: {error}") from None
    package = module.split(".") if file.name == "__init__.py" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


def _own(names: list[str]) -> list[str]:
    """Those of the module names that are the user's. A package with compiled parts is not: it cannot load twice."""
    files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names}
    paths = {name: Path(file) for name, file in files.items() if isinstance(file, str)}
    own = {name.partition(".")[0] for name, path in paths.items() if not is_library(path)}
    own -= {name.partition(".")[0] for name, path in paths.items() if path.suffix != ".py"}
    return [name for name in names if name.partition(".")[0] in own]


@cache
def _instance(spec: str, folder: Path | None, base: type[T], identity: str) -> T:
    return call_plugin(load_class(spec, folder, base))
