"""What users may rely on, one fact a line in `pins.txt`. `python -m tests.compatibility.pins` adds the new facts.

It never takes one out. Doing that by hand breaks somebody's script, and calls for a new major version.
"""

import inspect
import re
from pathlib import Path

import rpa_core
import rpa_lab
from rpa_core.study.schema import rubric_schema, study_schema
from scripts.references import VIEWS, columns, commands

PINS = Path(__file__).with_name("pins.txt")
DOCS = Path(__file__).parents[2] / "docs"
HISTORY_VIEWS = ("stored_item_scores", "stored_replies", "stored_training_steps", "stored_rollouts")


def pinned():
    return set(PINS.read_text().splitlines())


def offered():
    return {*_python(), *_commands(), *_views(), *_keys("study", study_schema()), *_keys("rubric", rubric_schema())}


def _python():
    """The public names, and their members: those in a class's row of the reference, or else any in the manual."""
    manual = "\n".join(page.read_text() for page in DOCS.rglob("*.md"))
    rows = dict(re.findall(r"^\| `(\w+)` \| (`.*) \|$", (DOCS / "reference/python.md").read_text(), re.MULTILINE))
    for package in (rpa_core, rpa_lab):
        for name in package.__all__:
            value, path = getattr(package, name), f"python {package.__name__}.{name}"
            yield _signed(path, value)
            if inspect.isclass(value) and not issubclass(value, Exception):
                shown = set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", rows.get(name, manual)))))
                members = {*dir(value), *getattr(value, "__annotations__", ())} & shown
                yield from (_signed(f"{path}.{key}", getattr(value, key, None)) for key in members if key[0] != "_")


def _signed(path, value):
    if not inspect.isfunction(value):
        return path
    return f"{path}({', '.join(name for name in inspect.signature(value).parameters if name != 'self')})"


def _commands():
    for name, command in commands():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        options = [one for one in command.params if one not in arguments]
        needed = [f"{sum(one.required for one in arguments)} arguments", *(o.opts[0] for o in options if o.required)]
        yield f"command {name} needs {', '.join(needed)}"
        yield from (f"command {name} takes an argument in place {place}" for place in range(len(arguments)))
        for one in options:
            flags = (*one.opts, *one.secondary_opts)
            yield from (f"command {name} takes {flag}" + " VALUE" * (not one.is_flag) for flag in flags)


def _views():
    for view, types in columns([*VIEWS, *HISTORY_VIEWS]).items():
        yield from (f"view {view} has {column} {kind}" for column, kind in types.items())


def _keys(kind, root):
    def walk(schema, path):
        if "$ref" in schema:
            yield from walk(root["$defs"][schema["$ref"].rpartition("/")[2]], path)
        for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
            yield f"{kind} {path} may be {value}"
        for key, inner in schema.get("properties", {}).items():
            yield f"{kind} {(below := f'{path}.{key}'.removeprefix('.'))}"
            # Every reward has the keys of `rewards.*`.
            if path != "rewards":
                yield from walk(inner, below)
        if isinstance(named := schema.get("additionalProperties"), dict):
            yield from walk(named, f"{path}.*")
        for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            yield from walk(inner, path)
        if "items" in schema:
            yield from walk(schema["items"], path)

    return walk(root, "")


if __name__ == "__main__":
    before, now = pinned(), offered()
    PINS.write_text("".join(f"{fact}\n" for fact in sorted(before | now)))
    print(
        f"Added {len(now - before)} facts to {PINS.name}.", *(f"Lost: {one}" for one in sorted(before - now)), sep="\n"
    )
    raise SystemExit(bool(before - now))
