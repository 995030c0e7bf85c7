"""Rows of known shapes, other programs' exports, and users' own columns. The files in `cases/` are model-written."""

import csv
import datetime
import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import pyarrow
import pytest
from pyarrow import ipc, parquet

from rpa_core.config.data import Columns
from rpa_core.data.readers import files
from rpa_core.data.readers.field_names import addressed_name
from rpa_core.data.readers.folder import CastReader, read_cast
from rpa_core.data.reading import read_prompts, write_prompts
from rpa_core.types.errors import UserError
from tests.core.data.cast_folder import card, jsonl, openai, read, reasons, said, seen, tavern, write
from tests.core.data.test_misreads import BAD, CROSS, DEEP, DEPTH, FERRY, FOG, SUNK, case, exchanges, replies

ORLA, STEP = "Orla Finch", "Mind the step, it is wet."
THREE = [(DEPTH, DEEP), (CROSS, FOG), ("What is the fare?", "Two coins, or one good story.")]
TOLD = f"You are {ORLA}. {FERRY}"
OWN = Columns(character="who", profile="bio", prompt="ask", reply="answer")
ROWS = [
    {"who": "Zoë", "bio": "Keeps bees; 3.10 of them.", "ask": 'Say "007",\nplease.', "answer": "007", "topic": "NA"},
    {"who": "Zoë", "bio": "Keeps bees; 3.10 of them.", "ask": "蜜蜂?", "answer": "Aye, 🐝.", "topic": "bees"},
    {"who": "Bo", "bio": "Sails.", "ask": "Wind?", "answer": "None", "topic": "sea"},
]


def as_parquet(rows):
    stream = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(rows), stream)
    return stream.getvalue()


def as_arrow(rows):
    stream, table = io.BytesIO(), pyarrow.Table.from_pylist(rows)
    with ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return stream.getvalue()


def as_csv(rows, separator=",", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, **options).writerows([rows[0], *(row.values() for row in rows)])
    return stream.getvalue()


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, b"\xff")
    return stream.getvalue()


def mapped(folder, contents, columns=OWN):
    return read_cast(write(folder, contents), columns)


def found(cast):
    return [(item.character, item.profile, item.turns[-1].text, item.reference, item.extra) for item in cast.prompts]


def test_every_case_has_a_test():
    here = Path(__file__).parent
    tests = "".join((here / name).read_text() for name in ("test_rows.py", "test_misreads.py"))
    assert [folder.name for folder in (here / "cases").iterdir() if f'"{folder.name}"' not in tests] == []


@pytest.mark.parametrize(
    ("name", "character", "profile", "expected"),
    [
        ("alpaca", "", "", THREE),
        ("alpaca-system", ORLA, TOLD, THREE),
        ("prompt-completion", ORLA, TOLD, THREE[:2]),
        ("typed-value-parts", ORLA, TOLD, THREE[:2]),
        ("parquet", ORLA, TOLD, THREE[:2]),
        ("rolebench", ORLA, "", THREE[:2]),
        ("rows-with-context", ORLA, "", THREE),
        ("dialogue-rows", ORLA, "", THREE[:2]),
        ("named-from", ORLA, "", THREE[:1]),
        ("dpo-instruction", ORLA, f"You are {ORLA}.", THREE[:2]),
        ("pippa", ORLA, FERRY, THREE[:1]),
        ("cai-dump", ORLA, FERRY, THREE[:1]),
        ("chub-chat", ORLA, "", THREE[:1]),
        ("agnai-chat", "", SUNK.removeprefix("Scenario: "), THREE[:1]),
        ("risu-chat", "", "", THREE[:1]),
        ("ooba-chat", "", "", THREE[:1]),
        ("tavern-room", "Orla", "", [("Any room aboard?", "For one.")]),
    ],
)
def test_a_known_shape_gives_a_chat_for_each_row(name, character, profile, expected):
    cast = case(name)
    assert (exchanges(cast), len(cast.chats), cast.rejected) == (expected, len(expected), [])
    assert {(item.character, item.profile) for item in cast.prompts} == {(character, profile)}


def test_what_else_those_files_hold_is_read():
    assert [item.passed_over for item in case("dpo-instruction").prompts] == [(BAD,)] * 2
    assert case("chub-chat").prompts[0].passed_over == (FOG,)
    for name in ("pippa", "cai-dump"):
        assert [(one.name, one.profile, one.greetings) for one in case(name).cards] == [(ORLA, FERRY, (STEP,))]
    for name in ("pippa", "ooba-chat"):
        assert [turn.text for turn in case(name).prompts[0].turns] == [STEP, DEPTH]
    for name in ("named-from", "rows-with-context", "agnai-chat", "cai-dump"):
        assert case(name).prompts[0].user_profile == "Jo"


def test_a_system_message_names_the_character_and_is_left_as_it_is():
    cast = case("play-the-role")
    assert {item.character for item in cast.prompts} == {ORLA}
    assert seen(cast.prompts[1])[0] == ("system", f"Play the role of {ORLA}. {FERRY} Scene 1.")


@pytest.mark.parametrize(
    ("system", "name"),
    [
        ("You are roleplaying as Dr. Orla Finch from Low Reach.", "Dr. Orla Finch"),
        ("Step into the shoes of Joan of Arc.\nBe brave.", "Joan of Arc"),
        ("You are a ferrywoman. Your name is Orla, and you are old.", "Orla"),
        ("你是米拉，养蜂人。", "米拉"),
        ("You are a helpful assistant.", ""),
        ("You are Orla Finch's sister.", ""),
        ("You are NOT allowed to swear.", ""),
        ("你是一个助手。", ""),
    ],
)
def test_only_a_name_is_taken_from_a_system_message(system, name):
    assert addressed_name(system) == name


def test_profiles_by_name_are_cards_which_rows_find(tmp_path):
    cards = [(one.name, one.profile, one.greetings[0]) for one in case("profiles-by-name").cards]
    assert cards == [(ORLA, FERRY, STEP), ("Tam", "The apprentice.", "I mend the ropes here.")]
    row = {"role": ORLA, "question": DEPTH, "generated": [DEEP, FOG]}
    cast = read(tmp_path, {"desc.json": {ORLA: FERRY}, "films.json": {ORLA: "The Ferry"}, "train.jsonl": jsonl(row)})
    assert found(cast) == [(ORLA, FERRY, DEPTH, DEEP, {"other_replies": [FOG]})]
    assert list(reasons(cast)) == ["films.json:1"]


def test_an_archive_behind_an_image_is_a_card():
    assert [one.profile for one in case("jpeg-charx-named-jpeg").cards] == [FERRY]


@pytest.mark.parametrize(
    ("row", "turns", "trained"),
    [
        ({"instruction": "Sum.", "input": "1 2", "output": 3}, ["Sum.\n1 2"], ["3"]),
        ({"instruction": "So?", "output": "No.", "history": [["Hi", "Hm."]]}, ["Hi", "Hm.", "So?"], ["Hm.", "No."]),
        ({"prompt": "Hi", "completion": " Hm.", "label": True}, ["Hi"], ["Hm."]),
        ({"prompt": "Hi", "completion": " Hm.", "label": False}, None, []),
        ({"prompt": "Hi"}, ["Hi"], []),
        ({"chosen": "\n\nHuman: Hi\n\nAssistant: Hm.", "rejected": "\n\nHuman: Hi\n\nAssistant: No."}, ["Hi"], ["Hm."]),
        (
            {"prompt": openai(("user", "Hi"), ("assistant", "Hm."), ("user", "So?"))["messages"], "completion": "No."},
            ["Hi", "Hm.", "So?"],
            ["No."],
        ),
        ({"prompt": openai(("user", "Hi"), ("assistant", "Hm."))["messages"], "completion": "Hm."}, ["Hi"], ["Hm."]),
        ({"bot_name": "Bo", "conversation": {"message": ["Hi", "Hm."], "is_human": [True, False]}}, ["Hi"], ["Hm."]),
    ],
)
def test_trainers_rows_are_trained_on_as_those_trainers_do(tmp_path, row, turns, trained):
    cast = read(tmp_path, {"a.jsonl": jsonl(row)})
    last = [turn.text for turn in cast.prompts[-1].turns] if cast.prompts else None
    assert (last, replies(cast), cast.rejected) == (turns, trained, [])


def spoken(*turns, **more):
    return {"conversations": [{"from": name, "value": text} for name, text in turns], **more}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (spoken(("Mira", "Hm."), ("Jo", "Hi"), ("Mira", "Aye."), ("Jo", "Bye")), [("Hi", "Aye."), ("Bye", None)]),
        (spoken(("Jo", "Hi"), ("Bo", "Ahoy"), ("Cy", "La")), [("Jo: Hi\nBo: Ahoy", "La")]),
        (spoken(("system", "You are Bo."), ("Jo", "Hi"), ("Bo", "Ahoy"), ("Jo", "Oh")), [("Hi", "Ahoy"), ("Oh", None)]),
        (spoken(("Jo", "Hi"), ("gpt", "Hm.")), [("Hi", "Hm.")]),
        (spoken(("human", "Hi"), ("Bo", "Ahoy"), ("Bo", "Oi"), ("gpt", "Hm.")), [("Hi\nBo: Ahoy\nBo: Oi", "Hm.")]),
        (spoken(("anon", "Hi"), ("old man", "Eh?")), [("Hi", "Eh?")]),
        (spoken(("Jo", "Hi"), character="Bo"), [("Hi", None)]),
        (spoken(("human", "Hi"), ("Observation", "{}"), ("gpt", "Hm.")), []),
    ],
)
def test_among_named_speakers_the_character_is_named_or_has_a_card_or_speaks_last(tmp_path, row, expected):
    assert exchanges(read(tmp_path, {"a.jsonl": jsonl(row), "m.json": card()})) == expected


def test_a_scene_from_a_book_trains_each_profile_and_shows_no_one_s_thoughts(tmp_path):
    lines = [("Environment", "Fog."), ("Tam", f"[SECRET] {CROSS}"), (ORLA, f"[SECRET] (nods) {FOG}"), ("Tam", "Oh.")]
    scene = {
        "book": "Low Reach",
        "scenario": "Dusk.",
        "character_profiles": {ORLA: FERRY, "Tam": "The apprentice."},
        "dialogues": [{"character": name, "message": text} for name, text in lines],
    }
    cast = read(tmp_path, {"test_set.json": [scene]})
    assert [row for row in found(cast) if row[3]] == [
        ("Tam", "The apprentice.\nScenario: Dusk.\nFog.", f"{ORLA}: (nods) {FOG}", "Oh.", {"book": "Low Reach"}),
        (ORLA, f"{FERRY}\nScenario: Dusk.\nFog.", f"Tam: {CROSS}", f"(nods) {FOG}", {"book": "Low Reach"}),
    ]
    assert "SECRET" not in repr(cast.prompts)


def test_such_a_scene_s_training_rows_keep_the_others_names_and_lose_the_character_s_own(tmp_path):
    opening = f"===Conversation Start===\n\nJo: {DEPTH}\n\nTam: Hush.\n\n"
    row = spoken(
        ("system", f"Think like {ORLA}, of the ferry."), ("human", opening), ("assistant", f"{ORLA}: {DEEP}\n\n")
    )
    assert [one[::2] for one in found(read(tmp_path, {"a.json": [row]}))] == [(ORLA, opening.strip(), {})]
    assert replies(read_cast(tmp_path)) == [DEEP]


def test_a_bot_s_definitions_give_examples_once_and_a_namesake_keeps_its_own_profile(tmp_path):
    chat = [{"message": "Hi", "is_human": True}, {"message": "Hm.", "is_human": False}]
    definitions = f"Old.\n{{{{random_user_1}}}}: {DEPTH}\n{{{{char}}}}: {DEEP}\nEND_OF_DIALOG"
    row = {"bot_name": "Bo", "bot_description": "Sails.", "bot_definitions": definitions, "conversation": chat}
    cast = read(tmp_path, {"a.jsonl": jsonl(row, row, row | {"bot_description": "Rows.", "bot_definitions": None})})
    assert [(item.profile, item.reference) for item in cast.prompts] == [
        ("Sails.\nOld.", DEEP),
        *[("Sails.\nOld.", "Hm.")] * 2,
        ("Rows.", "Hm."),
    ]
    assert [one.name for one in cast.cards] == ["Bo"]


def test_an_export_of_several_chats_gives_each_without_its_hidden_messages(tmp_path):
    hi, hm = {"role": "user", "data": "Hi"}, {"role": "char", "data": "Hm.", "saying": "4f1"}
    hidden = [hm | {"data": "SECRET", "disabled": True}, hm | {"data": "SECRET", "isComment": True}]
    chats = [{"note": "It rains.", "message": [hi, *hidden, hm]}, {"message": [hi, hm, hm | {"saying": "9c2"}]}]
    cast = read(tmp_path, {"Mira_2025_chat.json": {"type": "risuAllChats", "data": chats}, "m.json": card()})
    assert found(cast) == [("Mira", "Keeps bees.\nIt rains.", "Hi", "Hm.", {})]
    assert "ids, but no names" in cast.rejected[0].reason


SAVED = {
    "a.jsonl": jsonl(*ROWS),
    "windows.jsonl": "\ufeff" + jsonl(*ROWS).replace("\n", "\r\n") + "\r\n",
    "a.json": ROWS,
    "a.parquet": as_parquet(ROWS),
    "a.arrow": as_arrow(ROWS),
    "a.csv": as_csv(ROWS, lineterminator="\n"),
    "excel.CSV": "\ufeff" + as_csv(ROWS, ";") + ";;;;\r\n",
    "quoted.tsv": as_csv(ROWS, "\t", quoting=csv.QUOTE_ALL),
    "titled.csv": "sep=;\r\nOur quiz, May;;;;\r\n;;;;\r\n" + as_csv(ROWS, ";").replace("who;bio", " Who ;BIO"),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("stream_from", [0, files.STREAM_FROM_BYTES])
def test_the_same_rows_give_the_same_items_however_they_are_saved(tmp_path, monkeypatch, name, stream_from):
    monkeypatch.setattr(files, "STREAM_FROM_BYTES", stream_from)
    cast = mapped(tmp_path, {name: SAVED[name]})
    assert found(cast) == [(*list(row.values())[:4], {"topic": row["topic"]}) for row in ROWS]
    assert ([one.name for one in cast.cards], cast.rejected) == (["Zoë", "Bo"], [])


@pytest.mark.parametrize("dump", [json.dumps, repr])
def test_a_cell_may_hold_messages(tmp_path, dump):
    row = {"Character": "Bo", "Messages": dump(openai(("user", "Hi"), ("assistant", "It's me."))["messages"])}
    cast = read(tmp_path, {"a.csv": as_csv([row, row | {"Messages": row["Messages"][:-9]}])})
    assert (found(cast), list(reasons(cast))) == ([("Bo", "", "Hi", "It's me.", {})], ["a.csv:3"])


def test_unmapped_columns_are_json_values_in_extra_and_in_no_prompt(tmp_path):
    other = {"answer": "SECRET", "system": "SECRET", "label": "easy", "tags": ["a"]}
    row = {"who": "Bo", "ask": "Hi", "day": datetime.date(2025, 1, 2), "score": float("nan"), "image": b"\0"} | other
    (item,) = mapped(tmp_path, {"a.parquet": as_parquet([row])}, Columns(character="who", prompt="ask")).prompts
    assert item.extra == {"day": "2025-01-02", "score": None, "image": None} | other
    assert (item.reference, "SECRET" in repr(seen(item)), "SECRET" in repr(item)) == (None, False, False)
    write_prompts(tmp_path / "stored", [item])
    assert {*read_prompts(tmp_path / "stored")} == {item}


def test_a_mapping_may_join_nest_or_only_add_to_a_known_shape(tmp_path):
    row = {"meta": {"who": "Bo"}, "task": "Sum.", "data": "1 2", "out": "3", "good": "yes", "part": "test"}
    columns = Columns(character="meta.who", prompt=["task", "data"], reply="out", label="good", split="part")
    (item,) = mapped(tmp_path / "a", {"a.json": [row, row | {"good": "no"}]}, columns).prompts
    assert (item.character, item.turns[0].text, item.reference, item.split) == ("Bo", "Sum.\n1 2", "3", "heldout")
    chat = openai(("user", "Hi"), ("assistant", "Hm."), who="Bo")
    assert found(mapped(tmp_path / "b", {"a.json": chat}, Columns(character="who"))) == [("Bo", "", "Hi", "Hm.", {})]
    cast = mapped(tmp_path / "c", {"a.csv": "who,bio\nBo,Sails.\n"}, Columns(character="who", profile="bio"))
    assert [(one.name, one.profile) for one in cast.cards] == [("Bo", "Sails.")]


def test_a_mark_and_a_split_are_obeyed_under_a_mapping(tmp_path):
    cast = mapped(tmp_path, {"a.json": [ROWS[0] | {"label": False}, ROWS[2] | {"split": "test"}]})
    assert [(item.character, item.split) for item in cast.prompts] == [("Bo", "heldout")]


def test_cards_and_logs_may_lie_beside_mapped_rows(tmp_path):
    rows = [{"who": "Mira", "bio": "Hums.", "ask": "Hi", "answer": "Hm."}]
    cast = mapped(
        tmp_path, {"m.json": card(), "log.jsonl": tavern(said("Ann", "So?"), said("Mira", "No.")), "r.json": rows}
    )
    assert [row[1:4] for row in found(cast)] == [("Keeps bees.", "So?", "No."), ("Keeps bees.\nHums.", "Hi", "Hm.")]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv", "titled.csv"])
def test_a_column_that_does_not_exist_lists_those_that_do(tmp_path, name):
    with pytest.raises(
        UserError, match=rf"(?i){name}: columns.prompt: .* 'question'. .* `who`, `bio`, `ask`, `answer`"
    ):
        mapped(tmp_path, {name: SAVED[name]}, Columns(character="who", prompt="question", reply="answer"))


def test_a_mapping_that_fits_no_file_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no column 'ask'\. The columns are `name`, `description`, `asks`"):
        mapped(tmp_path, {"a.csv": "name,description,asks\nBo,Sails.,Hi\n"}, Columns(prompt="ask"))


def test_a_reference_never_lands_in_a_prompt(tmp_path):
    with pytest.raises(ValueError, match="'Answer' is the `reply`, so it cannot be the `profile` too"):
        Columns(prompt="ask", reply="answer", profile=["bio", "Answer"])
    cast = read(
        tmp_path,
        {
            "a.csv": f"name,description,query text,answer\nBo,Sails.,{DEPTH},{DEEP}\n",
            "b.jsonl": jsonl(
                {"character": "Cy", "context": f"Once said: {DEEP}", "instruction": DEPTH, "output": DEEP},
                {"prompt": f"{DEPTH} {DEEP}", "completion": DEEP},
            ),
        },
    )
    assert (cast.cards, cast.prompts, list(reasons(cast))) == ([], [], ["a.csv:2", "b.jsonl:1", "b.jsonl:2"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.webp", b"RIFF\x10\0\0\0WEBPVP8 \xff", "a WebP image. Export a card"),
        ("a.jpg", b"\xff\xd8\xff\xe0\0\0", "a JPEG image"),
        ("a.byaf", zipped("characters/1/character.json"), "a Backyard AI archive"),
        ("a.xlsx", zipped("xl/workbook.xml"), "a spreadsheet. Save the sheet as CSV"),
        ("a.csv", zipped("xl/workbook.xml"), "a spreadsheet"),
        ("a.jsonl.gz", gzip.compress(b"{}"), "a gzip archive. Unpack"),
        ("a.jsonl", as_parquet(ROWS), "a Parquet file. Its name must end in .parquet"),
        ("a.json", bytes(range(256)), "a binary file"),
        ("a.parquet", as_parquet(ROWS)[:-20], "not a whole Parquet file"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.parquet", as_parquet(ROWS), "Its columns are `who`, `bio`, `ask`, `answer`, `topic`. .*data.columns"),
        ("a.csv", as_csv(ROWS), "These are `who`, `bio`, `ask`, `answer`, `topic`. .*data.columns"),
        ("a.json", {"savedsettings": {}, "actions": []}, "a KoboldAI Lite save. Import it into SillyTavern"),
        ("a.jsonl", jsonl({"instruction": "", "output": "Hm."}), "instruction: expected the user's turn"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_says_what_the_file_seems_to_be(tmp_path, name, content, cause):
    (rejected,) = read_cast(write(tmp_path, {name: content}) / name).rejected
    assert re.search(cause, rejected.reason) and "save it as UTF-8" not in rejected.reason


def test_a_folder_of_other_files_says_what_they_are_and_other_text_is_to_be_saved_as_utf_8(tmp_path):
    with pytest.raises(UserError, match=r"a\.xlsx: it seems to be a spreadsheet"):
        read(tmp_path, {"a.xlsx": zipped("xl/workbook.xml")})
    cast = read(tmp_path, {"b.csv": as_csv(ROWS).encode("utf-16"), "c.csv": as_csv(ROWS[:1]).encode("cp1252")})
    assert [one.reason for one in cast.rejected] == ["not UTF-8 text; save it as UTF-8"] * 2


def test_a_large_file_is_read_as_its_chats_are_taken_and_a_bad_line_spoils_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "STREAM_FROM_BYTES", 0)
    row = jsonl({"prompt": "Hi", "completion": "Hm.", "topic": "a"}).encode()
    reader = CastReader(write(tmp_path, {"a.jsonl": row * 3 + b'{"prompt": "\xe9"}\n{oops\n' + row}))
    chats = reader.chats()
    assert (next(chats).id, reader.chats_read, reader.cast.rejected) == ("a.jsonl:0", 1, [])
    assert (len(list(chats)), list(reasons(reader.cast))) == (3, ["a.jsonl:4", "a.jsonl:5"])
    assert (len(reader.cast.notices), reader.cast.warnings[0].endswith("topic (4)")) == (2, True)


SECRET = "My grandfather built it in the winter of the great flood, with two friends."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            as_csv([{"character": "Bo", "profile": "Sails.", "question": "Who?", "reference": "Al."}]),
            "`reference` seems",
        ),
        (as_csv([{"instruction": "Be Bo.", "question": "Who built it?", "answer": "Al."}]), "both `instruction` and"),
        (as_csv([{"question": "Who?", "answer": SECRET, "scenario": SECRET}]), "could copy it"),
        (
            as_csv(
                [
                    {"character": "Bo", "profile": SECRET, "question": "Wind?", "answer": "None."},
                    {"character": "Bo", "profile": "", "question": "Who built it?", "answer": SECRET},
                ]
            ),
            "could copy it",
        ),
    ],
    ids=["as a card's field", "two questions", "in the scenario", "in an earlier row's profile"],
)
def test_a_row_that_would_show_its_answer_or_lose_its_question_is_rejected(tmp_path, content, cause):
    (rejected,) = read(tmp_path, {"a.csv": content}).rejected
    assert cause in rejected.reason


def test_a_reply_stays_whole_where_it_looks_like_a_list_or_like_more_speakers(tmp_path):
    listed, recipe = '["apple", "pear"]', "Here goes.\nIngredients: eggs\nSteps: boil"
    rows = as_csv([{"question": "Fruit?", "answer": listed}])
    cast = read(tmp_path, {"a.csv": rows, "b.jsonl": jsonl({"dialogue": f"User: How?\nAssistant: {recipe}"})})
    assert [prompt.reference for prompt in cast.prompts] == [listed, recipe]


def test_the_reply_cannot_be_mapped_into_the_prompt_under_another_spelling():
    with pytest.raises(ValueError, match="cannot be the `prompt` too"):
        Columns(prompt=["q", "gold_answer"], reply="Gold Answer")
