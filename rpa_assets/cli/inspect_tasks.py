"""`rpa inspect gdpval` and `rpa inspect rubrics`."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rpa_assets.cli.inspect import print_findings
from rpa_assets.cli.terminal import console, print_json, printable
from rpa_core.config.python_source import syntax_problem
from rpa_core.config.rubrics import Rubric
from rpa_core.datasets.gdpval import read_gdpval
from rpa_core.datasets.gold_rubrics import read_gold_rubrics
from rpa_core.datasets.reading import Rejected
from rpa_core.datasets.task_sources import reference_files
from rpa_core.errors import UserError
from rpa_core.rubrics.deliverables import read_file
from rpa_core.rubrics.files import dump_rubric, load_rubric
from rpa_core.rubrics.formats import READERS


@dataclass(frozen=True)
class _Found:
    items: list[dict[str, Any]]
    counts: dict[str, int]
    repaired: int = 0
    """Records, where the counts have rules."""
    rejected: tuple[Rejected, ...] = ()
    warnings: tuple[str, ...] = ()


def inspect_tasks(kind: str, path: Path, *, items: bool, as_json: bool) -> None:
    found = _tasks(path, open_files=items) if kind == "gdpval" else _rubrics(path)
    shown = found.items if items else []
    if as_json:
        listed = [item | {"rubric": _plain(item["rubric"])} for item in shown]
        totals = {"read": len(found.items), "repaired": found.repaired, "rejected": list(map(asdict, found.rejected))}
        print_json({**totals, **found.counts, "warnings": found.warnings, "items": listed})
    else:
        _print(found, shown)
    if not found.items:
        raise UserError(f"{path}: no record could be read")


def _tasks(path: Path, *, open_files: bool) -> _Found:
    """Opening every reference file takes a while, so without `open_files` only their types count."""
    read, items = read_gdpval(path), []
    for task in read.tasks.values():
        present, absent = reference_files(task, read.file)
        unread = [name for name, file in present.items() if file.suffix.lower() not in READERS]
        if open_files:
            files = (read_file(file.resolve(), name) for name, file in present.items())
            unread = [file.problem for file in files if file.state not in ("read", "image")]
        items.append(vars(task) | {"absent_files": absent, "unreadable_files": unread})
    rubrics = [task.rubric for task in read.tasks.values() if task.rubric]
    counts = {"rubrics": len(rubrics), "criteria": sum(len([*rubric.every_criterion()]) for rubric in rubrics)}
    counts |= {key: sum(len(item[key]) for item in items) for key in ("reference_files", "absent_files")}
    counts["unreadable_files"] = sum(len(item["unreadable_files"]) for item in items)
    return _Found(items, counts, 0, read.rejected, read.warnings)


def _rubrics(path: Path) -> _Found:
    if path.suffix.lower() in (".yaml", ".yml"):
        rubric = load_rubric(str(path))
        faults = {c.name: fault for c in rubric.every_criterion() if c.code and (fault := syntax_problem(c.code))}
        items = [_rubric_item(path.stem, None, rubric, (), tuple(faults))]
        return _Found(items, _counts(items), warnings=tuple(f"{path}: {name}: {faults[name]}" for name in faults))
    read = read_gold_rubrics(path)
    items = [_rubric_item(g.task, g.split, g.rubric, g.repaired, g.invalid) for g in read.rubrics.values()]
    repaired = sum(bool(gold.repaired) for gold in read.rubrics.values())
    return _Found(items, _counts(items), repaired, read.rejected, read.warnings)


def _rubric_item(
    task: str, split: str | None, rubric: Rubric, repaired: tuple[str, ...], invalid: tuple[str, ...]
) -> dict[str, Any]:
    return {"id": task, "split": split, "repaired_rules": repaired, "invalid_rules": invalid, "rubric": rubric}


def _counts(items: list[dict[str, Any]]) -> dict[str, int]:
    kinds = Counter(criterion.kind for item in items for criterion in item["rubric"].every_criterion())
    splits = Counter(item["split"] for item in items if item["split"])
    rules = {key: sum(len(item[key]) for item in items) for key in ("repaired_rules", "invalid_rules")}
    return {
        **splits,
        "criteria": kinds.total(),
        "judged_criteria": kinds["judge"],
        "code_rules": kinds["code"],
        **rules,
    }


def _plain(rubric: Rubric | None) -> dict[str, Any] | None:
    return None if rubric is None else rubric.model_dump(mode="json", exclude_none=True)


def _print(found: _Found, items: list[dict[str, Any]]) -> None:
    output = console()
    for item in items:
        output.print(printable(item["id"]), style="bold")
        facts = {key: value for key, value in item.items() if value and key not in ("id", "rubric")}
        lines = [f"{key}: {value if isinstance(value, str) else '; '.join(value)}" for key, value in facts.items()]
        output.print(printable("\n".join([*lines, dump_rubric(item["rubric"]) if item["rubric"] else ""])))
    print_findings(found.rejected, found.warnings, each=bool(items))
    output.print(f"{len(found.items)} read, {found.repaired} of them repaired; {len(found.rejected)} rejected.")
