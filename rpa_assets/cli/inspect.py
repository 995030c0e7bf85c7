"""`rpa inspect`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rpa_assets.cli.terminal import console, print_json, printable
from rpa_core.benchmarks.registry import PUBLISHED
from rpa_core.config.prompts import PromptSettings
from rpa_core.datasets.messages import messages
from rpa_core.datasets.notices import Notice, summarise
from rpa_core.datasets.reading import Reading, Rejected
from rpa_core.datasets.source import OWN_FILES
from rpa_core.errors import UserError, suggestion
from rpa_core.rollouts import Prompt

KINDS = (*PUBLISHED, "gdpval", "rubrics", "cards", "chats", "characters")


def inspect_data(kind: str, path: Path, *, items: bool, as_json: bool) -> None:
    if kind not in KINDS:
        raise UserError(f"There is no kind of data called '{kind}'. {suggestion(kind, KINDS)}")
    if kind in ("gdpval", "rubrics"):
        from rpa_assets.cli.inspect_tasks import inspect_tasks

        return inspect_tasks(kind, path, items=items, as_json=as_json)
    if kind in ("cards", "chats"):
        from rpa_assets.cli.inspect_cast import inspect_cast

        return inspect_cast(kind, path, items=items, as_json=as_json)
    reading = PUBLISHED.get(kind, OWN_FILES).read(path)
    shown = _items(reading) if items else []
    if as_json:
        counts = {"read": reading.read, "repaired": reading.repaired, "rejected": list(map(asdict, reading.rejected))}
        print_json({**counts, "warnings": reading.warnings, "absent": reading.absent, "items": shown})
    else:
        _print(reading, shown)
    if not reading.read:
        raise UserError(f"{path}: no record could be read")


def print_findings(rejected: Iterable[Rejected], warnings: Iterable[str], *, each: bool) -> None:
    """Like ones are one line, unless `each` is asked for."""
    output = console()
    refusals = [Notice(record.reason, where=record.where) for record in rejected]
    for line in (f"{one.where}: {one.cause}" for one in refusals) if each else summarise(refusals):
        output.print(printable(f"Rejected {line}"), style="red")
    for line in warnings if each else summarise(map(Notice.parse, warnings)):
        output.print(printable(f"Warning: {line}"), style="yellow")


def _items(reading: Reading) -> list[dict[str, Any]]:
    """One for each record. Its other languages come under `translations`."""
    items: dict[str, dict[str, Any]] = {}
    for prompt in reading.prompts:
        if prompt.item in items:
            items[prompt.item].setdefault("translations", {})[prompt.language] = _item(prompt)
        else:
            items[prompt.item] = _item(prompt)
    return list(items.values())


def _item(prompt: Prompt) -> dict[str, Any]:
    fields = ("character", "language", "column", "split", "focus", "attribute", "reference", "answers")
    return {
        "id": prompt.item,
        **{field: getattr(prompt, field) for field in fields},
        "messages": messages(prompt, PromptSettings().style(taught=False)),
    }


def _print(reading: Reading, items: list[dict[str, Any]]) -> None:
    output = console()
    for item in items:
        for version in (item, *item.get("translations", {}).values()):
            output.print(printable(f"{version['id']} ({version['language']})"), style="bold")
            lines = [f"{message['role']}: {message['content']}" for message in version["messages"]]
            lines += [f"reference: {version['reference']}"] if version["reference"] else []
            output.print(printable("\n".join(lines)), end="\n\n")
    print_findings(reading.rejected, reading.warnings, each=bool(items))
    if reading.absent:
        output.print(f"Absent: {', '.join(reading.absent)}", style="yellow")
    output.print(f"{reading.read} read, {reading.repaired} of them repaired; {len(reading.rejected)} rejected.")
