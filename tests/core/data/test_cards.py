import json
import zipfile
import zlib

import pytest

from rpa_core.data.card import read_cards, write_cards
from rpa_core.data.readers.folder import read_cast
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import SYSTEM, Turn
from tests.core.data.cast_folder import card, charx, chunk, openai, png, read, reasons, seen


@pytest.fixture
def one(tmp_path):
    return lambda version=3, **fields: read(tmp_path, {"mira.json": card(version, **fields)}).cards[0]


def test_a_card_s_fields_make_its_system_prompt_and_notes_stay_out(one):
    mira = one(
        system_prompt="{{original}} Be brief.",
        personality="Kind",
        scenario="A farm",
        post_history_instructions="No lists.",
        first_mes="Hello.",
        alternate_greetings=["Well met.", "", None],
        **dict.fromkeys(("creator_notes", "creator", "character_version", "a_later_field"), "SECRET"),
        tags=["SECRET"],
        creator_notes_multilingual={"en": "SECRET"},
        extensions={"note": "SECRET"},
    )
    system = "You are Mira. Stay in character.\nBe brief.\nKeeps bees.\nPersonality: Kind\nScenario: A farm\nNo lists."
    assert seen(mira.prompt("")) == [("system", system)]
    assert mira.greetings == ("Hello.", "Well met.")
    assert "SECRET" not in repr(mira)


def test_null_fields_read_as_absent_ones(one):
    fields = ("personality", "first_mes", "mes_example", "alternate_greetings", "character_book", "nickname")
    assert one(**dict.fromkeys(fields)) == one()


def test_data_wins_over_the_copies_kept_for_old_readers(tmp_path):
    assert (
        read(tmp_path, {"a.json": card() | {"name": "Old", "description": "Stale"}}).cards[0].profile == "Keeps bees."
    )


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("kind", ["tEXt", "zTXt", "iTXt", "iTXt z"])
@pytest.mark.parametrize("keyword", ["chara", "ccv3", "Chara"])
def test_a_png_s_card_is_found_in_any_text_chunk(tmp_path, keyword, kind, after):
    (found,) = read(tmp_path, {"a.png": png(kind, after=after, **{keyword: card(description="养蜂 🐝")})}).cards
    assert (found.name, found.profile) == ("Mira", "养蜂 🐝")


@pytest.mark.parametrize("order", [("chara", "ccv3"), ("ccv3", "chara")])
def test_ccv3_wins_over_chara(tmp_path, order):
    assert read(tmp_path, {"a.png": png(**{key: card(name=key) for key in order})}).cards[0].name == "ccv3"


def test_each_bad_file_is_named_with_its_cause_and_the_rest_are_read(tmp_path):
    image = png(chara=card())
    bad = {
        "nameless.json:1": (card(name=" "), "has no name"),
        "jpeg.png": (b"\xff\xd8\xff\xe0" + bytes(50), "a JPEG image"),
        "picture.png": (png(), "holds no card"),
        "cut.png": (image[:60], "cut off"),
        "flipped.png": (image[:60] + b"!" + image[61:], "checksum"),
        "prose.png": (png(chara="words"), "not a character card"),
        "empty.json": ("", "empty"),
        "cut.json:2": ('{\n"name": "Mi', "cut off"),
        "latin.json:1": (b'{"name": "\xe9"}', "not UTF-8"),
        "other.json:1": ({"loss": 3}, "neither a card"),
        "world.json:1": ({"entries": {}}, "a lorebook"),
        "typed.json:1": (card(description=True), "description: expected text"),
        "text.charx": ("words", "not a whole zip"),
        "nested.charx": (charx(card(), "mira/card.json"), "no card.json"),
        "tab.yaml:2": ("name: A\n\tprofile: B", "a tab"),
        "untitled.md": ("Some words.", "has no name"),
        "sales.csv": ("month,total\n1,2\n", "no header row"),
    }
    cast = read(tmp_path, {where.partition(":")[0]: file for where, (file, _) in bad.items()} | {"z.json": card()})
    assert [one.name for one in cast.cards] == ["Mira"]
    assert reasons(cast).keys() == bad.keys()
    assert [where for where, (_, cause) in bad.items() if cause not in reasons(cast)[where]] == []


def test_what_is_past_a_limit_is_refused(tmp_path):
    image, spaces = png(), " " * 20_000_001
    aliases = f"name: A\na: &a {'x' * 30_000}\nprofile: [{', '.join(['*a'] * 700)}]"
    files = {
        "bomb.png": image[:-12] + chunk(b"zTXt", b"chara\0\0" + zlib.compress(spaces.encode(), 1)) + image[-12:],
        "bomb.charx": charx(spaces),
        "bzip.charx": charx(card(), method=zipfile.ZIP_BZIP2),
        "bomb.yaml": aliases,
        "deep.json": '{"name": "A", "description": ' + "[" * 100 + "]" * 100 + "}",
        "deeper.json": "[" * 100_000,
        "deep.yaml": "name: A\nprofile: " + "[" * 101 + "]" * 101,
        "long.json": card(description="x" * 1_000_001),
        "grows.json": card(name="N" * 200, description="{{char}}" * 6000),
        "macros.json": card(description="{{reverse:" * 21 + "}}" * 21),
    }
    for name in ("huge.png", "huge.json"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(200_000_001)
    found = {where.partition(":")[0]: reason for where, reason in reasons(read(tmp_path, files)).items()}
    limits = {"bomb": "20 MB", "bzip": "deflate", "deep": "100 deep", "long": "1,000,000", "grow": "1,000,000"}
    limits |= {"macr": "20 deep", "huge": "200 MB"}
    assert {name for name, reason in found.items() if limits[name[:4]] in reason} == {*files, "huge.png", "huge.json"}


@pytest.mark.parametrize(
    ("written", "read_as"),
    [
        ("{{Char}} <BOT> <char> {{ char }}", "Mira Mira Mira Mira"),
        ("{{USER}} <user>", "User User"),
        ("a{{original}}{{// note}}{{//{{char}} dies\nlater}}{{comment: c}}{{hidden_key:k}}b", "ab"),
        ("{{random:a\\,b}} {{pick::c}} {{random::{{char}}::{{char}}}} {{roll:d1}}", "a,b c Mira 1"),
        ("{{reverse:Hello}}", "olleH"),
        ("a{{ // }}SECRET\n{{char}}{{ /// }}b{{//}}c{{//}}SECRET{{///}}", "abc"),
        ("{{#if x}}a{{:else}}{{/}}{{? 1+1}} {{charIfNotGroup}}", "a Mira"),
        ('{{{char}}} {{"a": 1}} }} {{ open', '{Mira} {{"a": 1}} }} {{ open'),
        ("a\r\nb<START> cafe\u0301", "a\nb café"),
    ],
)
def test_macros_leave_nothing_behind(one, written, read_as):
    mira = one(description=written, first_mes=written, alternate_greetings=[f"{written}!"])
    assert (mira.profile, *mira.greetings) == (read_as, read_as, f"{read_as}!")


def test_random_macros_vary_within_a_card_and_never_between_readings(one):
    written = "{{random:a,b}} {{roll:3}} " * 40
    assert set(one(description=written).profile.split()) == {"a", "b", "1", "2", "3"}
    assert one(description=written) == one(description=written)


def test_a_macro_with_no_value_is_removed_and_named(tmp_path):
    cast = read(tmp_path, {"a.json": card(description="At {{time}}{{getvar::x}}.")})
    assert (cast.cards[0].profile, cast.filed[0].repaired) == ("At .", True)
    assert cast.warnings[0].endswith("{{getvar}}, {{time}}")


def test_a_nickname_stands_for_the_name(one):
    mira = one(nickname="Bee", description="{{char}} and <bot>")
    assert (mira.name, seen(mira.prompt(""))) == ("Mira", [("system", "You are Bee. Stay in character.\nBee and Bee")])


def test_start_divides_examples_which_become_items_and_stay_out_of_the_prompt(tmp_path):
    written = "<START>\n{{user}}: Hi\n{{char}}: *nods*\nNote: hm.\n<start>\n[Dawn]\n<USER>:Tea?\nMira: Aye.\n<START>\n"
    cast = read(tmp_path, {"a.json": card(mes_example=written + "{{char}}: Said to no one.")})
    assert [(item.turns, item.reference) for item in cast.prompts] == [
        ((Turn("user", "Hi"),), "*nods*\nNote: hm."),
        ((Turn("user", "[Dawn]", SYSTEM), Turn("user", "Tea?")), "Aye."),
    ]
    assert len({item.dialogue for item in cast.prompts}) == 2
    assert {item.profile for item in cast.prompts} == {"Keeps bees.\nExample: Said to no one."}


def test_a_stranger_in_an_example_is_the_user(one):
    (example,) = one(mes_example="{{random_user_1}}: Hi\n{{char}}: Hm.\nEND_OF_DIALOG").examples
    assert example == (Turn("user", "Hi"), Turn("character", "Hm."))


def test_an_example_that_a_prompt_already_holds_is_no_item(tmp_path):
    replies = [f"The bees have been telling me about {topic} all day." for topic in ("rain", "you", "clover")]
    examples = "".join(f"<START>\nUser: News?\nMira: {reply}\n" for reply in [*replies, "Bees"])
    chat = openai(("system", f"Example: {replies[1]}"), ("user", "Hi"), ("assistant", "Hm."), character="Mira")
    cast = read(tmp_path, {"a.json": card(description=f"Bees. {replies[0]}", mes_example=examples), "b.json": chat})
    assert [item.reference for item in cast.prompts] == [replies[2], "Bees", "Hm."]
    assert cast.warnings[0].startswith("2 replies of examples")


def test_a_plain_character_is_taken_neither_for_a_study_nor_for_labelled_dialogues(tmp_path):
    files = {
        "a.yaml": "\ufeffPersonality: Cold\nname: Unit\nmodel: T-9",
        "b.yaml": "name: Bo\nprofile: Sails.\nexample dialogues: [{user: Hi, character: Ahoy}]",
    }
    cast = read(tmp_path, files)
    assert ([one.name for one in cast.cards], [item.reference for item in cast.prompts]) == (["Unit", "Bo"], ["Ahoy"])


def test_a_markdown_section_that_is_taken_for_a_note_is_named(tmp_path):
    cast = read(tmp_path, {"a.md": "# Mira\nKeeps bees.\n## Private life\nWidowed."})
    assert (cast.cards[0].profile, cast.warnings[0].endswith("left out: Private life")) == ("Keeps bees.", True)


def test_a_v1_card_s_notes_stay_out_in_yaml_too_and_in_json_its_other_fields_are_named(tmp_path):
    bo = card(1, name="Bo", backstory="Long.", talkativeness="0.5", creatorcomment="SECRET")
    cast = read(tmp_path, {"a.yaml": "name: Mira\ndescription: Keeps bees.\ncreatorcomment: SECRET", "b.json": bo})
    assert [one.profile for one in cast.cards] == ["Keeps bees."] * 2
    assert cast.warnings[-1].endswith("are not a card's, and are left out: backstory")


def tavern_entry(logic, **extensions):
    return {"selective": True, "use_regex": True, "extensions": {"selectiveLogic": logic, **extensions}}


@pytest.mark.parametrize(
    ("entry", "turns", "shown"),
    [
        ({}, ["The HIVE?"], True),
        ({}, ["Tea?"], False),
        ({}, ["hive", "a", "b"], False),
        ({"case_sensitive": True}, ["The HIVE?"], False),
        ({"enabled": False, "constant": True}, ["hive"], False),
        ({"constant": True, "use_regex": True}, [], True),
        ({"selective": True, "secondary_keys": ["old"]}, ["hive"], False),
        ({"selective": True, "secondary_keys": ["old"]}, ["old", "hive"], True),
        ({"selective": False, "secondary_keys": ["old"]}, ["hive"], True),
        ({"keys": ["/h.ve/i"], "use_regex": True}, ["HIVE"], True),
        ({"keys": ["/h.ve/"], "use_regex": True}, ["HIVE"], False),
        ({"keys": ["h.ve"]}, ["hive"], False),
        ({"keys": ["hive(", "(a{9999}){9999}"], "use_regex": True}, ["hive("], False),
        ({"keys": ["hive (old)", "?"]} | tavern_entry(0), ["the Hive (old)"], True),
        ({"keys": ["/h.ve/"]} | tavern_entry(0) | {"use_regex": None}, ["hive"], True),
        (tavern_entry(0, case_sensitive=True), ["HIVE"], False),
        *(
            (tavern_entry(logic) | {"secondary_keys": ["old", "wet"]}, [text], shown)
            for logic, pattern in enumerate([(0, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 1)])
            for text, shown in zip(["hive", "old hive", "old wet hive"], pattern, strict=True)
        ),
        ({"content": "@@depth 4\n@@@role user\n\n{{char}} has nine."}, ["hive"], True),
        ({"content": "@@dont_activate\nMira has nine."}, ["hive"], False),
        ({"content": "@@dont_activate\n@@activate\nMira has nine."}, [], True),
    ],
)
def test_lore_joins_the_prompt_as_the_specifications_say(one, entry, turns, shown):
    entries = [{"keys": ["hive"], "content": "Mira has nine.", "comment": "SECRET"} | entry]
    prompt = one(character_book={"entries": entries}).prompt("", [Turn("user", text) for text in turns])
    assert prompt.profile == "Keeps bees." + "\nMira has nine." * shown


def test_lore_keeps_its_order_and_over_budget_loses_its_lowest_priority(one):
    entries = [
        {"keys": ["hive"], "content": text, "insertion_order": order, "priority": priority}
        for text, order, priority in [("last", 3, 2), ("lost", 2, 1), ("head", 1, 3)]
    ]
    mira = one(character_book={"entries": entries, "token_budget": 2, "scan_depth": 3})
    assert mira.lore.triggered([Turn("user", text) for text in ("hive", "a", "b")]) == ["head", "last"]


def test_a_lore_key_that_never_finishes_rejects_its_card(tmp_path, monkeypatch):
    monkeypatch.setattr("rpa_core.data.card.MATCH_SECONDS", 0.01)
    book = {"entries": [{"keys": ["(a|aa)+$"], "content": "x", "use_regex": True}]}
    cast = read(tmp_path, {"a.json": card(character_book=book, mes_example=f"User: {'a' * 80}!\nMira: Hm.")})
    assert (cast.cards, "simplify it" in reasons(cast)["a.json:1"]) == ([], True)


def test_namesakes_are_told_apart_and_a_copy_is_refused(tmp_path):
    cast = read(tmp_path, {"a.json": card(), "a.png": png(chara=card()), "b.json": card(description="Sails.")})
    assert [(one.name, one.called) for one in cast.cards] == [("Mira (a.json)", "Mira"), ("Mira (b.json)", "Mira")]
    assert "a copy" in reasons(cast)["a.png"]
    assert cast.card("mira (b.json)").profile == "Sails."
    with pytest.raises(UserError, match=r"Several characters are called 'Mira': Mira \(a.json\), Mira \(b.json\)"):
        cast.card("Mira")


def test_a_newer_version_is_read_with_a_warning(tmp_path):
    assert "version 3.1" in read(tmp_path, {"a.json": card(3) | {"spec_version": "3.1"}}).warnings[0]
    assert read(tmp_path, {"a.json": card(3)}).warnings == []


def test_a_chinese_card_is_prompted_in_chinese(one):
    assert seen(one(name="米拉", description="{{char}}教{{user}}养蜂。").prompt("")) == [
        ("system", "你是米拉。请始终保持这个角色。\n米拉教用户养蜂。")
    ]


def test_markdown_sections_are_fields_and_its_notes_stay_out(tmp_path):
    text = (
        "---\nnickname: Bee\nauthor: SECRET\n---\n# Mira\nKeeps bees.<!-- SECRET -->\n\n**Creator notes**\n\nSECRET\n"
        "## Backstory\nBorn here.\n\n---\n## Creator's Notes:\nSECRET\n### Plans\nSECRET\n"
        "Personality\n-----\nKind\n## Alternate greetings\n- One\n- Two\n"
        "## Examples\n### At dawn\n**User:** Hi\n\n**Mira**: *nods*\n### Later\n> {{user}}: Tea?\n> {{char}}: Aye.\n"
    )
    cast = read(tmp_path, {"a.md": text})
    (mira,) = cast.cards
    assert (mira.called, mira.greetings) == ("Bee", ("One", "Two"))
    assert mira.profile == "Keeps bees.\nBackstory: Born here.\nPersonality: Kind"
    assert [(item.turns[0].text, item.reference) for item in cast.prompts] == [("Hi", "*nods*"), ("Tea?", "Aye.")]


def test_a_bad_csv_row_is_named_by_its_line(tmp_path):
    text = 'Name,Description,Age,Notes\nMira,"Keeps\nbees.",61,SECRET\n,Lost\nBo,Sails, often,3,x\nCy,Sings\nDi,"Open\n'
    cast = read(tmp_path, {"a.csv": text})
    assert [(one.name, one.profile) for one in cast.cards] == [("Mira", "Keeps\nbees.\nAge: 61"), ("Cy", "Sings")]
    assert list(reasons(cast)) == ["a.csv:4", "a.csv:5", "a.csv:7"]


def test_only_a_folder_s_characters_are_read(tmp_path):
    files = {
        "cards/deep/mira.JSON": card(),
        "oak.yaml": "name: Oak\nprofile: Old.\ndialogues: [{turns: [{user: Hi}], reply: Hm.}]",
        "old/oak.yaml": "name: Elm\nprofile: Put aside.",
        "study.yaml": "name: study\ndescription: Mine\nmodel: x",
        "README.md": "# My cast\nWords.",
        ".rpa/a.json": "{",
        "served/tokenizer_config.json": "{",
        "bo.txt": "Bo",
    }
    cast = read(tmp_path, files)
    assert ([one.name for one in cast.cards], cast.rejected) == (["Oak", "Mira"], [])
    assert [item.item for item in cast.prompts] == ["oak:0"]
    other, aside = cast.warnings
    assert other == f"{tmp_path}: files of other kinds are not read: bo.txt"
    assert aside.endswith("is not read: old/oak.yaml")
    with pytest.raises(UserError, match="no such file or folder"):
        read_cast(tmp_path / "nowhere")


def test_stored_cards_come_back_equal(one, tmp_path):
    book = {"entries": [{"keys": ["a"], "content": "b", "selective": True, "secondary_keys": ["c"]}]}
    cards = [one(first_mes="Hi", mes_example="User: a\nMira: b", character_book=book)]
    write_cards(tmp_path / "stored", cards)
    assert read_cards(tmp_path / "stored") == cards
    assert json.loads((tmp_path / "stored").read_text())["lore"]["entries"][0]["keys"] == ["a"]
