"""Reading GDPVal's tasks, with their rubrics written by people, and ARCANE's model-written gold rubrics."""

import json
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError

from rpa_core.arcane.gdpval.downloads import GDPVAL, GOLD_RUBRICS, files_under, find_files
from rpa_core.config.loader.validation import problems
from rpa_core.config.loader.yaml_file import read_text
from rpa_core.config.rubrics import Rubric, syntax_problem
from rpa_core.data.readers.records import MAX_MEGABYTES, BadRecord, as_objects, as_text
from rpa_core.data.reading import Rejected
from rpa_core.rubrics.files import load_rubric
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Split

MAX_ROWS = 100_000
_REQUIRED = ("task_id", "prompt")
_OPTIONAL = ("sector", "occupation", "reference_files", "rubric_json")
SPLITS: dict[str, Split] = {"train_rubrics": "train", "eval_rubrics": "heldout"}
_ACTIONS = {"skip_remaining": "skip_remaining", "zero_category": "zero", "continue": "continue"}
SHORTEST_ID = 8


def as_points(value: Any, name: str, default: float | None = None) -> float:
    if value is None and default is not None:
        return default
    try:
        if not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise BadRecord(f"{name}: expected a number, but found {'nothing' if value is None else repr(value)[:50]}")


def unique_name(name: str, taken: set[str]) -> str:
    """The name, numbered if it is in `taken`. Adds the result to `taken`."""
    unique, count = name, 1
    while unique in taken:
        count += 1
        unique = f"{name} ({count})"
    taken.add(unique)
    return unique


def as_rubric(values: dict[str, Any]) -> Rubric:
    try:
        return Rubric.model_validate(values)
    except ValidationError as error:
        problem = problems(error, Rubric)[0]
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in problem.keys).removeprefix(".")
        raise BadRecord(f"{place}: {problem.cause}".removeprefix(": ")) from None


@dataclass(frozen=True)
class GdpvalTask:
    id: str
    sector: str
    occupation: str
    prompt: str
    reference_files: tuple[str, ...]
    """Paths in the data set's repository."""
    rubric: Rubric | None = None


@dataclass(frozen=True)
class Tasks:
    tasks: dict[str, GdpvalTask]
    file: Path
    rejected: tuple[Rejected, ...]
    warnings: tuple[str, ...]


def read_gdpval(path: Path) -> Tasks:
    file, *others = find_files(path, GDPVAL)
    if others:
        raise UserError(f"{file.parent}: holds several Parquet files, and revisions differ under one id. Name one")
    tasks: dict[str, GdpvalTask] = {}
    rejected, warnings = [], []
    for position, row in enumerate(_rows(file)):
        where = f"{file}: row {position} (task {row['task_id']})"
        try:
            task = _task(row)
            if task.id in tasks:
                raise BadRecord("an earlier row has the same id")
        except BadRecord as error:
            rejected.append(Rejected(where, str(error)))
            continue
        try:
            task = replace(task, rubric=_rubric(row.get("rubric_json")))
        except BadRecord as error:
            warnings.append(f"{where}: its rubric cannot be read: rubric_json: {error}")
        tasks[task.id] = task
    return Tasks(tasks, file, tuple(rejected), tuple(warnings))


@dataclass(frozen=True)
class GoldRubric:
    task: str
    split: Split | None
    """The published one, by the file's name."""
    rubric: Rubric
    repaired: tuple[str, ...]
    """The code rules that became valid Python when their escapes were undone."""
    invalid: tuple[str, ...]
    """Those that did not. They stay in the rubric, and earn nothing."""


@dataclass(frozen=True)
class GoldRubrics:
    rubrics: dict[str, GoldRubric]
    files: tuple[Path, ...]
    rejected: tuple[Rejected, ...]
    warnings: tuple[str, ...]


def read_gold_rubrics(path: Path) -> GoldRubrics:
    files = find_files(path, GOLD_RUBRICS)
    rubrics: dict[str, GoldRubric] = {}
    places: dict[str, str] = {}
    rejected, warnings = [], []
    for file in files:
        if not (text := read_text(file, MAX_MEGABYTES)).strip():
            raise UserError(f"{file}:1: the file is empty")
        # `splitlines` would also split at U+2028, which JSON allows inside text.
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip():
                continue
            where = f"{file}:{number}"
            try:
                task, written = _record(line)
                where += f" (task {task})"
                if task in rubrics:
                    raise BadRecord(f"{places[task]} has the same id")
                rubrics[task], places[task] = _gold(task, SPLITS.get(file.stem), written), f"{file}:{number}"
            except BadRecord as error:
                rejected.append(Rejected(where, str(error)))
                continue
            gates = [stage.name for stage in rubrics[task].rubric.staged() if stage.impassable]
            warnings += [f"{where}: no work can pass '{gate}': its threshold is above its weights" for gate in gates]
    return GoldRubrics(rubrics, tuple(files), tuple(rejected), tuple(warnings))


def find_rubric(path: Path, task: str | None) -> Rubric:
    """Load a task's rubric from YAML, which holds just one, or from gold rubrics, or else from GDPVal's file."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return load_rubric(str(path))
    if suffix == ".jsonl" or (path.is_dir() and files_under(path, GOLD_RUBRICS)):
        gold = read_gold_rubrics(path)
        return gold.rubrics[_chosen_task(path, task, gold.rubrics, gold.rejected)].rubric
    if suffix != ".parquet" and not path.is_dir():
        raise UserError(f"{path}: expected a rubric (.yaml), gold rubrics (.jsonl) or GDPVal's tasks (.parquet)")
    read = read_gdpval(path)
    found = read.tasks[_chosen_task(path, task, read.tasks, read.rejected)]
    if found.rubric is None:
        why = next((warning for warning in read.warnings if found.id in warning), None)
        raise UserError(why or f"{read.file}: the task {found.id} has no rubric. GDPVal's earlier revision has none")
    return found.rubric


def _rows(file: Path) -> list[dict[str, Any]]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(file) as table:
            names, groups = table.schema_arrow.names, map(table.metadata.row_group, range(table.num_row_groups))
            if lacking := [name for name in _REQUIRED if name not in names]:
                raise UserError(f"{file}: has no column {lacking[0]}, so it is not GDPVal's file")
            if table.metadata.num_rows > MAX_ROWS or sum(g.total_byte_size for g in groups) > MAX_MEGABYTES * 1_000_000:
                raise UserError(f"{file}: the limits are {MAX_ROWS:,} rows and {MAX_MEGABYTES} MB")
            return table.read([name for name in (*_REQUIRED, *_OPTIONAL) if name in names]).to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UserError(
            f"{file}: not a whole Parquet file; it may be cut off, or a Git LFS pointer ({cause})"
        ) from None


def _task(row: dict[str, Any]) -> GdpvalTask:
    texts = {name: as_text(row.get(name), name) for name in ("task_id", "sector", "occupation", "prompt")}
    if lacking := [name for name in _REQUIRED if not texts[name]]:
        raise BadRecord(f"{lacking[0]}: missing or empty")
    if "/" in texts["task_id"] or texts["task_id"].startswith("."):
        raise BadRecord("task_id: it names a folder, so it cannot hold a slash or begin with a dot")
    references = row.get("reference_files") or []
    if not isinstance(references, list) or not all(isinstance(path, str) and path for path in references):
        raise BadRecord("reference_files: expected a list of paths")
    for path in references:
        # The file would be handed to a worker, and perhaps to its endpoint.
        if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or "\0" in path:
            raise BadRecord(f"reference_files: '{path}' leads out of the data set's folder")
    return GdpvalTask(texts["task_id"], texts["sector"], texts["occupation"], texts["prompt"], tuple(references))


def _rubric(written: Any) -> Rubric | None:
    """Parse GDPVal's `rubric_json` into one stage of judged criteria. A penalty's statement says what is wrong."""
    try:
        items = json.loads(written) if isinstance(written, str) and written.strip() else written
    except (ValueError, RecursionError) as error:
        raise BadRecord(f"not valid JSON: {error}") from None
    if not items:
        return None
    names: set[str] = set()
    criteria = []
    for index, item in enumerate(as_objects(items, "the items")):
        if not (statement := as_text(item.get("criterion"), f"[{index}].criterion")):
            raise BadRecord(f"[{index}].criterion: missing or empty")
        if weight := as_points(item.get("score"), f"[{index}].score"):
            criteria.append({"name": unique_name(statement, names), "weight": weight, "judge": statement})
    return as_rubric({"criteria": criteria})


def _record(line: str) -> tuple[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", str(error)).removesuffix(" at")
        raise BadRecord(f"expected one whole JSON object on each line: {cause}") from None
    if not isinstance(record, dict) or not (task := as_text(record.get("task_id"), "task_id")):
        raise BadRecord("expected an object with a task_id and a rubric")
    return task, record.get("rubric")


def _gold(task: str, split: Split | None, written: Any) -> GoldRubric:
    if not isinstance(written, dict):
        raise BadRecord("rubric: expected an object")
    names: set[str] = set()
    repaired: list[str] = []
    stages = [
        _stage(stage, f"stages[{index}]", names, repaired)
        for index, stage in enumerate(as_objects(written.get("stages"), "stages"))
    ]
    about = (as_text(written.get(key), key) for key in ("category_name", "rationale"))
    values = {"description": "\n\n".join(filter(None, about)), "stages": stages}
    rubric = as_rubric(values)
    # A stage of no positive weight earns nothing, and its published cap still counts in the total.
    caps = sum(stage.cap for stage in rubric.staged())
    if not math.isclose(total := as_points(written.get("max_total_score"), "max_total_score", caps), rubric.cap):
        rubric = as_rubric(values | {"max_points": total})
    invalid = (c.name for c in rubric.every_criterion() if c.code and syntax_problem(c.code))
    return GoldRubric(task, split, rubric, tuple(repaired), tuple(invalid))


def _stage(written: dict[str, Any], place: str, names: set[str], repaired: list[str]) -> dict[str, Any]:
    rules = as_objects(written.get("rules"), f"{place}.rules")
    read = (_criterion(rule, f"{place}.rules[{index}]", names, repaired) for index, rule in enumerate(rules))
    criteria = [criterion for criterion in read if criterion["weight"]]
    stage: dict[str, Any] = {key: as_text(written.get(key), f"{place}.{key}") for key in ("name", "description")}
    attainable = sum(max(criterion["weight"], 0) for criterion in criteria)
    cap = as_points(written.get("max_points"), f"{place}.max_points", attainable)
    # A cap that only repeats the weights' sum would hold back a person who raises one.
    stage |= {"criteria": criteria} | ({} if math.isclose(cap, attainable) else {"max_points": cap})
    action = as_text(written.get("on_failure_action"), f"{place}.on_failure_action") or "skip_remaining"
    if action not in _ACTIONS:
        raise BadRecord(f"{place}.on_failure_action: expected one of {', '.join(_ACTIONS)}, but found '{action}'")
    if not isinstance(required := written.get("is_required"), bool | None):
        raise BadRecord(f"{place}.is_required: expected true or false")
    threshold = as_points(written.get("min_score_to_pass"), f"{place}.min_score_to_pass", 0)
    if required is not False and threshold > 0:
        stage |= {"pass_points": cap / 4 if threshold > cap else threshold, "on_failure": _ACTIONS[action]}
        if action == "zero_category":
            stage["on_failure_score"] = as_points(written.get("on_failure_score"), f"{place}.on_failure_score", 0)
    return stage


def _criterion(written: dict[str, Any], place: str, names: set[str], repaired: list[str]) -> dict[str, Any]:
    def text(key: str, *, required: bool = False) -> str:
        if not (value := as_text(written.get(key), f"{place}.{key}")) and required:
            raise BadRecord(f"{place}.{key}: missing or empty")
        return value

    name, weight = unique_name(text("name", required=True), names), as_points(written.get("weight"), f"{place}.weight")
    criterion = {"name": name, "description": text("description"), "weight": weight, "out_of": abs(weight)}
    if text("type") == "llm_judge":
        return criterion | {"judge": text("judge_prompt", required=True), "expectation": text("expectation")}
    if text("type") != "code":
        raise BadRecord(f"{place}.type: expected code or llm_judge, but found '{text('type')}'")
    code = text("code", required=True)
    if syntax_problem(code) and not syntax_problem(unescaped := _unescape(code)):
        code = unescaped
        repaired.append(name)
    return criterion | {"code": code}


def _unescape(code: str) -> str:
    """Undo one round of JSON's escapes. A pattern's own `\\d` or `\\b` stays."""
    return re.sub(r"""\\([nt"'\\])""", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), code)


def _chosen_task(path: Path, given: str | None, known: Collection[str], rejected: Sequence[Rejected]) -> str:
    if given is None and len(known) == 1 and not rejected:
        return next(iter(known))
    if not given:
        raise UserError(f"{path} has {len(known)} tasks. Name one with --task")
    matches = [task for task in known if len(given) >= SHORTEST_ID and task.startswith(given)]
    if given in known or len(matches) == 1:
        return given if given in known else matches[0]
    if matches:
        raise UserError(f"{path}: {len(matches)} tasks begin with '{given}'. Give the whole id")
    lines = [f"{record.where}: {record.reason}" for record in rejected]
    if own := [line for line in lines if f"(task {given}" in line]:
        raise UserError(own[0])
    unread = f" {len(lines)} of its records cannot be read, the first being {lines[0]}" if lines else ""
    raise UserError(f"{path}: there is no task '{given}' among its {len(known)}.{unread}")
