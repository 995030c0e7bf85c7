"""`rpa inspect cards` and `rpa inspect chats`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rpa_assets.cli.inspect import print_findings
from rpa_assets.cli.terminal import console, print_json, printable
from rpa_core.config.prompts import PromptSettings
from rpa_core.datasets.card_index import Filed
from rpa_core.datasets.cast import read_cast
from rpa_core.datasets.chat import Chat
from rpa_core.datasets.messages import messages
from rpa_core.datasets.notices import summarise
from rpa_core.errors import UserError

PLAIN = PromptSettings(form="plain").style(taught=False)


def inspect_cast(kind: str, path: Path, *, items: bool, as_json: bool) -> None:
    """A file too broken to tell its kind is listed under both."""
    cast = read_cast(path)
    records: list[Filed] | list[Chat] = cast.filed if kind == "cards" else cast.chats
    shown = [_card(one) if isinstance(one, Filed) else _chat(one) for one in records] if items else []
    rejected = [record for record, about in cast.problems if about in (kind, None)]
    warnings = summarise(notice for notice, about in cast.notices if about in (kind, None))
    read, repaired = len(records), sum(record.repaired for record in records)
    if as_json:
        counts = {"read": read, "repaired": repaired, "rejected": list(map(asdict, rejected))}
        print_json({**counts, "warnings": warnings, "items": shown})
    else:
        output = console()
        for item in shown:
            output.print(printable(item["id"]), style="bold")
            output.print(printable("\n".join(_card_lines(item) if kind == "cards" else _chat_lines(item))), end="\n\n")
        print_findings(rejected, warnings, each=items)
        output.print(f"{read} read, {repaired} of them repaired; {len(rejected)} rejected.")
    if not read:
        other = "cards" if cast.filed else "chats" if cast.chats else None
        hints = [f"{record.where}: {record.reason}" for record in (rejected or cast.rejected)[:1]]
        hints += [f"It holds {other}: try `rpa inspect {other}`."] if other else []
        raise UserError(printable("\n".join([f"{path}: no record could be read", *hints])))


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
