"""The source files behind a user's module, found without running it."""

import ast
import importlib.util
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rpa_core.errors import UserError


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
    """Whether it is part of Python, of an installed package, or of this product."""
    product = Path(__file__).parents[2]
    roots = (Path(sysconfig.get_path("stdlib")), *(product / name for name in ("rpa_core", "rpa_assets", "rpa_lab")))
    installed = ("site-packages", "dist-packages", ".egg-info", ".dist-info")
    return any(part.endswith(installed) for part in path.parts) or any(map(path.is_relative_to, roots))


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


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
