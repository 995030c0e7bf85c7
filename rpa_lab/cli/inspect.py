"""`rpa inspect`: data as ingestion would read it, with each record that is rejected."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from rpa_core.arcane.gdpval.downloads import reference_files
from rpa_core.arcane.gdpval.readers import read_gdpval, read_gold_rubrics
from rpa_core.benchmarks.registry import PUBLISHED
from rpa_core.config.data import Columns, PromptSettings
from rpa_core.config.rubrics import Rubric, syntax_problem
from rpa_core.data.hub import is_on_hub
from rpa_core.data.prompts.messages import messages
from rpa_core.data.readers.cards import Filed
from rpa_core.data.readers.chats import Chat
from rpa_core.data.readers.folder import CastReader
from rpa_core.data.reading import Reading, Rejected, summarise
from rpa_core.data.source import CardFiles
from rpa_core.rubrics.deliverables import READERS, read_file
from rpa_core.rubrics.files import dump_rubric, load_rubric
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.rollouts import Prompt
from rpa_lab.cli._options import ColumnsOption, JsonOption, find_data, parse_columns
from rpa_lab.cli._terminal import console, print_findings, print_json, printable

app = typer.Typer()
OWN_KINDS = ("cards", "chats", "characters")
KINDS = (*PUBLISHED, "gdpval", "rubrics", *OWN_KINDS)
PLAIN = PromptSettings(form="plain").style(taught=False)


@app.command()
def inspect(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="cards, chats, characters, characterbench, socialbench, personagym, rolemrc, gdpval or rubrics.",
        ),
    ],
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file, a folder, or hf://datasets/OWNER/NAME.")],
    items: Annotated[bool, typer.Option("--items", help="Show the items too.")] = False,
    columns: ColumnsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read data as ingestion would, and name each record that is rejected."""
    inspect_data(kind, path, items=items, as_json=as_json, columns=parse_columns(columns))


def inspect_data(kind: str, given: str | Path, *, items: bool, as_json: bool, columns: Columns | None = None) -> None:
    if kind not in KINDS:
        raise UserError(f"There is no kind of data called '{kind}'. {suggestion(kind, KINDS)}")
    if columns and kind not in OWN_KINDS:
        raise UserError(f"--columns applies only to {', '.join(OWN_KINDS)}")
    path, on_hub = find_data(given) if kind in OWN_KINDS else Path(given), is_on_hub(str(given))
    if kind in ("gdpval", "rubrics"):
        return inspect_tasks(kind, path, items=items, as_json=as_json)
    if kind in ("cards", "chats"):
        return inspect_cast(kind, given, CastReader(path, columns, split_folders=on_hub), items=items, as_json=as_json)
    reading = PUBLISHED.get(kind, CardFiles(columns=columns, on_hub=on_hub)).read(path)
    shown = _items(reading) if items else []
    if as_json:
        counts = {"read": reading.read, "repaired": reading.repaired, "rejected": list(map(asdict, reading.rejected))}
        print_json({**counts, "warnings": reading.warnings, "absent": reading.absent, "items": shown})
    else:
        _print(reading, shown)
    if not reading.read:
        raise UserError(f"{path}: no record could be read")


def inspect_cast(kind: str, given: str | Path, reader: CastReader, *, items: bool, as_json: bool) -> None:
    """Print the cards or the chats. A file too broken to tell its kind is listed under both."""
    chats = [_chat(chat) for chat in reader.chats() if items and kind == "chats"]
    cast = reader.cast
    counts = {"cards": len(cast.filed), "chats": reader.chats_read}
    shown = list(map(_card, cast.filed)) if items and kind == "cards" else chats
    read, repaired = counts[kind], sum(one.repaired for one in cast.filed) if kind == "cards" else reader.chats_repaired
    rejected = [record for record, about in cast.problems if about in (kind, None)]
    warnings = summarise(notice for notice, about in cast.notices.elements() if about in (kind, None))
    if not read:
        hints = [f"it holds {other}, and no {kind}: try `rpa inspect {other}`" for other in counts if counts[other]]
        rejected = [*rejected, *(Rejected(str(given), hint) for hint in hints)] or cast.rejected
    if as_json:
        totals = {"read": read, "repaired": repaired, "rejected": list(map(asdict, rejected))}
        print_json({**totals, "warnings": warnings, "items": shown})
    else:
        output = console()
        for item in shown:
            output.print(printable(item["id"]), style="bold")
            output.print(printable("\n".join(_card_lines(item) if kind == "cards" else _chat_lines(item))), end="\n\n")
        print_findings(rejected, warnings, each=items)
        output.print(f"{read} read, {repaired} of them repaired; {len(rejected)} rejected.")
    if not read:
        causes = (f"{record.where}: {record.reason}" for record in dict.fromkeys([*rejected[:1], *rejected[-1:]]))
        raise UserError(printable("\n".join([f"{given}: no record could be read", *causes])))


@dataclass(frozen=True)
class _Found:
    items: list[dict[str, Any]]
    counts: dict[str, int]
    repaired: int = 0
    """The repaired records. `counts` has the repaired rules."""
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
        _print_tasks(found, shown)
    if not found.items:
        raise UserError(f"{path}: no record could be read")


def _items(reading: Reading) -> list[dict[str, Any]]:
    """One item for each record. Its other languages come under `translations`."""
    items: dict[str, dict[str, Any]] = {}
    for prompt in reading.prompts:
        if prompt.item in items:
            items[prompt.item].setdefault("translations", {})[prompt.language] = _item(prompt)
        else:
            items[prompt.item] = _item(prompt)
    return list(items.values())


def _item(prompt: Prompt) -> dict[str, Any]:
    fields = ("character", "language", "column", "split", "focus", "attribute", "reference", "answers", "extra")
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


def _card(filed: Filed) -> dict[str, Any]:
    card = filed.card
    return {
        "id": card.name,
        "name": card.name,
        "file": filed.file.as_posix(),
        "language": card.language,
        "system_prompt": messages(card.prompt(""), PLAIN)[0]["content"],
        "greeting": card.greetings[0] if card.greetings else "",
        "alternate_greetings": list(card.greetings[1:]),
        "examples": [_example(filed, at) for at in range(len(card.examples))],
        "lorebook": [{"keys": list(entry.keys), "content": entry.content} for entry in card.lore.entries],
    }


def _example(filed: Filed, at: int) -> list[dict[str, str]]:
    roles = {"user": "user", "character": "assistant"}
    turns = filed.card.examples[at]
    return [{"role": "system" if turn.speaker else roles[turn.role], "content": turn.text} for turn in turns]


def _chat(chat: Chat) -> dict[str, Any]:
    return {
        "id": chat.id,
        "character": chat.name,
        "has_card": chat.card is not None,
        "language": chat.whole.language,
        "messages": messages(chat.whole, PLAIN),
        "replies": sum(item.reference is not None for item in chat.items),
        "preference_pairs": sum(len(item.passed_over) for item in chat.items),
        "extra": chat.whole.extra,
    }


def _card_lines(card: dict[str, Any]) -> Iterator[str]:
    yield f"system: {card['system_prompt']}"
    yield from (f"greeting: {text}" for text in (card["greeting"], *card["alternate_greetings"]) if text)
    yield from (f"lore ({', '.join(entry['keys'])}): {entry['content']}" for entry in card["lorebook"])
    for at, example in enumerate(card["examples"]):
        yield f"example {at}:"
        yield from (f"  {message['role']}: {message['content']}" for message in example)


def _chat_lines(chat: dict[str, Any]) -> Iterator[str]:
    yield from (f"{message['role']}: {message['content']}" for message in chat["messages"])
    card = f"the card of {chat['character']}" if chat["has_card"] else "no card"
    yield f"({card}; replies to train on: {chat['replies']}; preference pairs: {chat['preference_pairs']})"


def _tasks(path: Path, *, open_files: bool) -> _Found:
    """Read GDPVal's tasks. Opening every reference file is slow, so without `open_files` only their types count."""
    read, items = read_gdpval(path), []
    for task in read.tasks.values():
        present, absent = reference_files(task.reference_files, read.file)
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


def _print_tasks(found: _Found, items: list[dict[str, Any]]) -> None:
    output = console()
    for item in items:
        output.print(printable(item["id"]), style="bold")
        facts = {key: value for key, value in item.items() if value and key not in ("id", "rubric")}
        lines = [f"{key}: {value if isinstance(value, str) else '; '.join(value)}" for key, value in facts.items()]
        output.print(printable("\n".join([*lines, dump_rubric(item["rubric"]) if item["rubric"] else ""])))
    print_findings(found.rejected, found.warnings, each=bool(items))
    output.print(f"{len(found.items)} read, {found.repaired} of them repaired; {len(found.rejected)} rejected.")
