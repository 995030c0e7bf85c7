"""Seeded: every reader gives back what was written, however it was saved, and no damage to a file crashes one."""

import csv
import io
import json
import random

import pytest
import yaml

from rpa_core.types.rollouts import Turn
from tests.core.data.cast_folder import card, charx, jsonl, openai, phrase, png, read, said, tavern

ROUNDS = 20


def spec(chance, name, description, greeting, query, reply):
    example = f"<START>\n{{{{user}}}}: {query}\n{{{{char}}}}: {reply}"
    return card(chance.randint(1, 3), name=name, description=description, first_mes=greeting, mes_example=example)


def as_yaml(chance, name, description, greeting, query, reply):
    examples = chance.choice([[{"user": query, "character": reply}], [{"user": query}, {"character": reply}]])
    values = {"name": name, "profile": description, "greeting": greeting, "examples": examples, "scenario": None}
    return yaml.safe_dump(values, sort_keys=False)


def as_markdown(chance, name, description, greeting, query, reply):
    lines = [f"# {name}", description, "## Greeting", greeting, "## Examples", f"User: {query}", f"{name}: {reply}"]
    return "".join(line + "\n" * chance.randint(1, 3) for line in lines)


def as_csv(chance, name, description, greeting, query, reply):
    stream = io.StringIO()
    columns = [("Name", name), ("Description", description), ("First message", greeting), ("Scenario", "")]
    columns = chance.sample([*columns, ("Examples", f"User: {query}\n{name}: {reply}")], 5)
    above = chance.choice([[], [["My cast, 2025; a draft"], []]])
    writer = csv.writer(stream, delimiter=chance.choice(",;\t|"), lineterminator="\n")
    writer.writerows([*above, *zip(*columns, strict=True), [""] * 5])
    return stream.getvalue()


CARDS = {
    "json": lambda *given: json.dumps(spec(*given), indent=2, ensure_ascii=False),
    "png": lambda *given: png(given[0].choice(["tEXt", "zTXt", "iTXt"]), chara=spec(*given)),
    "charx": lambda *given: charx(spec(*given)),
    "yaml": as_yaml,
    "md": as_markdown,
    "csv": as_csv,
}
CHATS = {
    "openai": lambda turns: jsonl(openai(*turns)),
    "messages": lambda turns: json.dumps(openai(*turns)["messages"], indent=1),
    "sharegpt": lambda turns: json.dumps(
        [{"conversations": [{"from": "human" if role == "user" else "gpt", "value": text} for role, text in turns]}]
    ),
    "tavern": lambda turns: tavern(*(said("Ann" if role == "user" else "Mira", text) for role, text in turns)),
    "preference": lambda turns: jsonl(
        {"prompt": openai(*turns[:-1])["messages"], "chosen": turns[-1][1], "rejected": "No."}
    ),
}


def saved(chance, suffix, content):
    if isinstance(content, str):
        blank = chance.choice(["", "\n\n"])
        content = chance.choice(["", "\ufeff"]) + (blank + content + blank).replace("\n", chance.choice(["\n", "\r\n"]))
    return {f"a.{chance.choice([suffix, suffix.upper()])}": content}


def any_turns(chance):
    roles = [*chance.choices(["user", "assistant"], k=chance.randint(0, 6)), "user", "assistant"]
    return [(role, phrase(chance)) for role in roles]


@pytest.mark.parametrize("suffix", CARDS)
def test_a_card_reads_as_it_was_written(tmp_path, suffix):
    chance = random.Random(suffix)
    for number in range(ROUNDS):
        name, description, greeting, query, reply = texts = ["O'Brien (v2)", *(phrase(chance) for _ in range(4))]
        cast = read(tmp_path / str(number), saved(chance, suffix, CARDS[suffix](chance, *texts)))
        assert [(one.name, one.profile, one.greetings) for one in cast.cards] == [(name, description, (greeting,))]
        assert [(item.turns, item.reference) for item in cast.prompts] == [((Turn("user", query),), reply)]
        assert (cast.rejected, cast.warnings) == ([], [])


@pytest.mark.parametrize("form", CHATS)
def test_a_chat_reads_as_it_was_written(tmp_path, form):
    chance = random.Random(form)
    for number in range(ROUNDS):
        turns = any_turns(chance)
        cast = read(tmp_path / str(number), saved(chance, chance.choice(["json", "jsonl"]), CHATS[form](turns)))
        (chat,) = cast.chats
        assert chat.turns == tuple(Turn(role.replace("assistant", "character"), text) for role, text in turns)
        assert (chat.items[-1].turns, chat.items[-1].reference, cast.rejected) == (chat.turns[:-1], turns[-1][1], [])


@pytest.mark.parametrize("form", [*CARDS, *CHATS])
def test_a_damaged_file_is_read_or_named_and_never_crashes(tmp_path, form):
    chance, name = random.Random(form), f"a.{form if form in CARDS else 'jsonl'}"
    whole = (
        CARDS[form](chance, *(phrase(chance) for _ in range(5))) if form in CARDS else CHATS[form](any_turns(chance))
    )
    for _ in range(3 * ROUNDS):
        data = bytearray(whole if isinstance(whole, bytes) else whole.encode())
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 9, 9999])] = chance.choice(
            [b"", b"\0", b"\xff", b'"', b"{", b"\n", b"7"]
        )
        cast = read(tmp_path, {name: bytes(data)})
        assert cast.cards or cast.chats or (name in cast.rejected[0].where and cast.rejected[0].reason)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_no_value_of_a_wrong_type_crashes_a_reader(tmp_path):
    entry = {"keys": ["a"], "content": "b", "selective": True, "secondary_keys": ["c"], "insertion_order": 1}
    book = {"entries": [entry], "scan_depth": 1, "token_budget": 9}
    records = [
        card(3, nickname="B", alternate_greetings=["a"], mes_example="User: a\nB: b", character_book=book),
        openai(("user", [{"type": "text", "text": "a"}]), ("assistant", "b"), character="Mira", system="s"),
        {"prompt": "a", "chosen": "b", "rejected": ["c"]},
        [said("Ann", "a"), said("Mira", "b", swipes=["b", "c"], swipe_id=0, extra={"type": "x"})],
    ]
    for record in records:
        for holder, key in list(places(record)):
            kept = holder[key]
            for holder[key] in (None, True, -1, 1e999, "", "\ud800", [], [[None]], {}, {"a": {}}):
                cast = read(tmp_path, {"a.json": json.dumps(record)})
                assert cast.cards or cast.chats or cast.rejected
            holder[key] = kept
