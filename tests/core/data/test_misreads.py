"""A field that changes what should be learned is obeyed or refused. The files in `cases/` are model-written."""

import json
from pathlib import Path

import pytest

from rpa_core.config.data import DataSettings
from rpa_core.data.readers.folder import read_cast, read_own_data
from rpa_core.data.splits import find_leaks, split_prompts
from rpa_core.types.rollouts import Turn
from tests.core.data.cast_folder import card, jsonl, openai, read, reasons, said, seen, tavern, write

FERRY = "Orla Finch runs the ferry at Low Reach and distrusts bridges."
DEPTH, CROSS = "How deep is the river?", "Can we cross tonight?"
DEEP, FOG, BAD = "Deep enough to swallow a church.", "Only if the fog lifts.", "As an AI I cannot know that."
SUNK = "Scenario: The ferry has sunk and both are on a sandbank."
NOTE, EELS = "Orla Finch never says the word bridge aloud.", "Eels guard the old weir."
HELLO = (("user", "Hi"), ("assistant", "Hello."))
DIALOGUES = "name: {}\nprofile: Old.\ndialogues: [{{turns: [{{user: Hi}}]}}]\n"


def case(name):
    return read_cast(Path(__file__).with_name("cases") / name)


def replies(cast):
    return [item.reference for item in cast.prompts if item.reference]


def exchanges(cast):
    return [(seen(item)[-1][1], item.reference) for item in cast.prompts]


def lore(one, text):
    return one.lore.triggered([Turn("user", text)])


def test_a_row_labelled_false_is_not_trained_on_and_is_counted():
    cast = case("kto-label-false")
    assert replies(cast) == [DEEP]
    assert "rows.jsonl:2" in cast.warnings[0] and cast.warnings[0].endswith(": label")


def test_a_reply_without_loss_is_context_only():
    cast = case("loss-false")
    assert [(item.turns[1].text, item.reference) for item in cast.prompts] == [(BAD, FOG)] * 2


@pytest.mark.parametrize(
    "mark", [{"loss_weight": 0}, {"training": False}, {"weight": "0"}, {"masked": True}, {"kto_tag": "False"}], ids=str
)
def test_every_trainer_s_mark_is_obeyed_on_a_message_and_on_a_row(tmp_path, mark):
    chat = openai(*HELLO, ("user", "More"), ("assistant", "Good."))
    row = chat | mark
    assert replies(read(tmp_path, {"a.json": row})) == []
    chat["messages"][1] |= mark
    assert replies(read(tmp_path, {"a.json": chat})) == ["Good."]


@pytest.mark.parametrize("mark", [{"weight": 0.5}, {"label": "bad"}, {"train_detail": [{"train": False}]}], ids=str)
def test_a_mark_that_cannot_be_obeyed_is_refused(tmp_path, mark):
    cast = read(tmp_path, {"a.json": openai(*HELLO) | mark})
    assert reasons(cast)["a.json:1"].startswith(*mark)


def test_unknown_fields_are_reported_once_with_a_count(tmp_path):
    chat = openai(*HELLO, character="Mira", rating=1, id=7, tools=None)
    chat["messages"] = [message | {"mood": "low"} for message in chat["messages"]]
    messages, rows = read(tmp_path, {"m.json": card(), "a.jsonl": jsonl(*[chat] * 40)}).warnings
    assert messages.endswith("not known, and have no effect: mood (80)") and "and 37 more (40 in all)" in messages
    assert rows.endswith("reach rewards and results, but no prompt: rating (40)")


def test_a_row_s_split_is_obeyed(tmp_path):
    rows = [openai(("user", f"Hi {name}"), ("assistant", name), split=name) for name in ("test", "dev", "train")]
    cast = read(tmp_path, {"a.jsonl": jsonl(*rows, openai(*HELLO, split="half"))})
    assert [item.split for item in cast.prompts] == ["heldout", "validation", "train"]
    assert reasons(cast)["a.jsonl:4"].startswith("split: expected")


def test_a_rejected_response_makes_a_pair(tmp_path):
    pairs = [(item.reference, item.passed_over) for item in case("rejected-response").prompts]
    assert pairs == [(DEEP, (BAD,)), (FOG, (BAD,))]
    row = openai(*HELLO, rejected_messages=openai(HELLO[0], ("assistant", "No."))["messages"])
    assert read(tmp_path, {"a.json": row}).prompts[0].passed_over == ("No.",)


def test_the_character_s_note_is_in_the_prompt():
    assert case("character-note").cards[0].profile == f"{FERRY}\n{NOTE}"


def test_a_chat_s_scenario_replaces_its_card_s_and_its_note_is_kept():
    cast = case("chat-scenario-note")
    assert cast.prompts[0].profile == f"{FERRY}\n{SUNK}\n{NOTE}"
    assert cast.cards[0].profile == f"{FERRY}\nScenario: An ordinary working day."


@pytest.mark.parametrize(
    ("settings", "files", "profile"),
    [
        ({"system_prompt": "Be brief."}, {"m.json": card(system_prompt="Ramble.")}, "Be brief.\nKeeps bees."),
        (
            {"note_prompt": "Off.", "note_interval": 0, "scenario": "May"},
            {"m.json": card()},
            "Keeps bees.\nScenario: May",
        ),
        ({"note_prompt": "{{char}} hums."}, {}, "Mira hums."),
        (
            {"world_info": "Farm"},
            {"m.json": card(), "farm.json": {"entries": {"0": {"key": ["hi"], "content": "Nine hives."}}}},
            "Keeps bees.\nNine hives.",
        ),
    ],
)
def test_a_chat_s_other_settings_are_obeyed(tmp_path, settings, files, profile):
    log = jsonl({"chat_metadata": settings}, said("Ann", "Hi"), said("Mira", "Hm."))
    cast = read(tmp_path, files | {"a.jsonl": log})
    assert (cast.prompts[0].profile, cast.rejected) == (profile, [])


def test_a_third_speaker_in_an_example_is_on_the_user_s_side():
    cast = case("third-speaker-example")
    assert exchanges(cast) == [(DEPTH, DEEP), (f"Tam: I mend the ropes here.\nUser: {CROSS}", FOG)]
    assert cast.warnings[0].endswith(": Tam")


def test_a_lone_named_speaker_in_an_example_is_the_user():
    cast = case("named-user-example")
    assert (exchanges(cast), cast.cards[0].profile) == ([(DEPTH, DEEP), (CROSS, FOG)], FERRY)


@pytest.mark.parametrize(
    "line", ["Location: The ferry.", "Stamina: 10%", "She said: go home.", "P.S.: Mind the step.", "她笑了笑：“走吧。”"]
)
def test_a_heading_or_narration_stays_in_the_reply(tmp_path, line):
    cast = read(tmp_path, {"a.json": card(mes_example=f"User: Hi\nMira: Hm.\n{line}\nUser: So?\nMira: No.")})
    assert replies(cast) == [f"Hm.\n{line}", "No."]


def test_examples_may_be_messages(tmp_path):
    cast = read(tmp_path, {"a.json": card(1, examples=openai(*HELLO)["messages"])})
    assert (exchanges(cast), cast.cards[0].profile) == ([("Hi", "Hello.")], "Keeps bees.")


def test_a_dialogue_in_the_description_is_an_example_and_leaves_the_prompt():
    cast = case("examples-in-description")
    assert (exchanges(cast), cast.prompts[0].profile) == ([(DEPTH, DEEP)], FERRY)


@pytest.mark.parametrize(
    ("description", "profile", "found"),
    [
        ("Old.\nExample dialogue:\n<START>\nUser: Tea?\nMira: Aye.\n[Likes: tea]", "Old.\n[Likes: tea]", ["Aye."]),
        ("User: Tea?\nMira: Aye.\n\n*pours*\n\nShe is old.", "She is old.", ["Aye.\n\n*pours*"]),
        ("User: Tea?\nMira: Aye, and\nthank you.\nShe is old.", "She is old.", ["Aye, and\nthank you."]),
        ("Old.\nHost: Tea?\nMira: Aye.\nSighs.\n\nHost: Milk?\nMira: No.", "Old.", ["Aye.\nSighs.", "No."]),
        ("User: a traveller\nMira: the beekeeper", None, []),
        ("Sister: A miller.\nMira: Keeps bees.", None, []),
    ],
)
def test_the_prose_around_such_a_dialogue_stays(tmp_path, description, profile, found):
    cast = read(tmp_path, {"a.json": card(description=description)})
    assert (cast.cards[0].profile, replies(cast)) == (profile or description, found)


def test_a_reply_loses_its_own_name_which_names_the_character():
    cast = case("own-name-prefix")
    assert exchanges(cast) == [(DEPTH, DEEP), (CROSS, FOG)]
    assert {(item.character, item.user_profile) for item in cast.prompts} == {("Orla Finch", "Jo")}


@pytest.mark.parametrize(
    ("written", "trained"),
    [
        (["Mira: Aye.", "Mira: No."], ["Aye.", "No."]),
        (["{{char}}: Aye.", "No.", "**Mira Holt:** Hm."], ["Aye.", "No.", "Hm."]),
        (["Mira: Aye.", "London: never.", "Hm.", "So."], ["Aye.", "London: never.", "Hm.", "So."]),
    ],
)
def test_a_name_before_a_reply_is_dropped_however_it_is_written(tmp_path, written, trained):
    chat = openai(*(turn for text in written for turn in (HELLO[0], ("assistant", text))))
    cast = read(tmp_path, {"m.json": card(name="Mira Holt"), "Mira Holt/a.json": chat})
    assert (replies(cast), cast.chats[0].name) == (trained, "Mira Holt")


def test_a_whole_word_key_does_not_fire_inside_a_word():
    cast = case("whole-word-key")
    assert cast.prompts[0].profile == FERRY
    assert lore(cast.cards[0], "An EEL!") == lore(cast.cards[0], "一条eel吗") == [EELS]


def test_an_entry_s_own_depth_and_a_chance_of_nothing_are_obeyed_and_other_settings_named(tmp_path):
    settings = {"deep": {"scan_depth": 3, "sticky": 2}, "never": {"probability": 0}, "near": {"scan_depth": 1}}
    entries = [
        {"keys": ["a", "c"][: 1 + (text == "never")], "content": text, "extensions": one}
        for text, one in settings.items()
    ]
    cast = read(tmp_path, {"a.json": card(character_book={"entries": entries})})
    assert cast.cards[0].lore.triggered([Turn("user", text) for text in "abc"]) == ["deep"]
    assert cast.warnings[0].endswith("no effect: sticky")


def test_a_group_chat_trains_each_card_and_names_the_user_after_another_speaker():
    orla, tam = case("group-chat").chats
    assert (orla.name, tam.name, orla.id != tam.id) == ("Orla Finch", "Tam", True)
    assert seen(orla.items[1])[-1] == ("user", f"Tam: I mend the ropes here.\nJo: {CROSS}")
    assert [item.reference for item in tam.items if item.reference] == ["I mend the ropes here.", "Same as ever."]


@pytest.mark.parametrize("split_by", ["character", "dialogue"])
def test_a_group_chat_is_in_one_split(tmp_path, split_by):
    files = {"m.json": card(split="train"), "b.json": card(name="Bo", description="Sails.", split="heldout")}
    log = tavern(said("Ann", "Hi"), said("Mira", "Hush."), said("Bo", "Ahoy."))
    prompts = read(tmp_path, files | {"a.jsonl": log}).prompts
    splits = split_prompts(prompts, DataSettings(source=".", split_by=split_by), needed=())
    assert ([item.reference for item in splits["heldout"]], splits["train"]) == (["Ahoy."], [])
    assert find_leaks(splits["train"], splits["heldout"]) == []


def test_a_timestamp_is_no_greeting():
    assert case("greetings-string").cards[0].greetings == ("Mind the step, it is wet.",)


def test_a_text_under_two_names_is_in_the_prompt_once():
    assert case("persona-twice").cards[0].profile == "Dry and patient.\nRuns the ferry."


def test_a_row_of_totals_is_named_and_left_out():
    cast = case("total-row")
    assert ([one.name for one in cast.cards], "'Total'" in reasons(cast)["cast.csv:4"]) == (["Orla", "Tam"], True)


@pytest.mark.parametrize(
    ("name", "profile", "entries"),
    [
        ("agnai-character", f"job: {FERRY}\nlikes: tea; silence\n{SUNK}", [EELS]),
        ("janitor-json", f"{FERRY}\n{SUNK}", []),
        ("eliza-character", f"Play Orla Finch.\n{FERRY}\n{EELS}\nPersonality: traits: wry\nstyle: dry", []),
    ],
)
def test_other_programs_characters_mean_what_they_mean_there(name, profile, entries):
    cast = case(name)
    assert (cast.cards[0].profile, lore(cast.cards[0], "eel"), exchanges(cast)) == (profile, entries, [(DEPTH, DEEP)])


def test_an_eliza_character_needs_no_system_prompt(tmp_path):
    assert (
        read(tmp_path, {"a.json": {"name": "Bo", "bio": ["Sails."], "lore": ["Sank."]}}).cards[0].profile
        == "Sails.\nSank."
    )


def test_rows_of_questions_and_answers_are_one_card_and_its_replies(tmp_path):
    cast = case("alpaca-character-column")
    assert ([(one.name, one.profile) for one in cast.cards], cast.rejected) == ([("Orla Finch", FERRY)], [])
    assert replies(cast) == [DEEP, FOG, "Two coins, or one good story."]
    cast = read(tmp_path, {"a.csv": "character,context,line\nBo,Sails.,Ahoy!\nBo,Sails.,Avast!\nCy,Sings.,La!\n"})
    assert ([one.name for one in cast.cards], list(reasons(cast))) == (["Cy"], ["a.csv:2", "a.csv:3"])


def test_a_linked_world_is_attached_to_its_card():
    cast = case("linked-world")
    assert (lore(cast.cards[0], "An eel"), cast.rejected, cast.warnings) == ([EELS], [], [])


def test_a_world_keeps_its_settings_and_a_missing_one_is_named(tmp_path):
    entries = [
        {"key": ["hive"], "keysecondary": ["old"], "selective": True, "content": "Late", "order": 2},
        {"key": ["hive"], "content": "{{char}}'s", "order": 1, "matchWholeWords": True},
        {"key": [], "content": "Always.", "constant": True},
    ]
    copy = {"entries": [{"keys": ["hive"], "content": "Stale"}, {"content": "Always.", "constant": True}]}
    cards = [card(extensions={"world": "Farm"}, character_book=copy), card(name="Bo", extensions={"world": "Sea"})]
    cast = read(tmp_path, {"a.json": cards, "worlds/Farm.json": {"entries": dict(enumerate(entries))}})
    mira = cast.cards[0]
    assert (mira.profile, lore(mira, "old hive"), lore(mira, "hives")) == (
        "Keeps bees.\nAlways.",
        ["Mira's", "Late"],
        [],
    )
    assert [warning.rpartition(": ")[2] for warning in cast.warnings] == ["Sea"]


def test_half_an_emoji_is_repaired(tmp_path):
    (chat,) = case("half-emoji").chats
    assert (chat.items[-1].passed_over, chat.repaired) == (("Two coins, or one good story.",), True)
    cast = read(tmp_path, {"a.json": json.dumps([card(description="🐝\ud83d \\ud83d"), card(name="Bo 🐝")])})
    assert [(one.card.profile, one.repaired) for one in cast.filed] == [("🐝 \\ud83d", True), ("Keeps bees.", False)]


def test_a_linked_folder_is_read_once_and_a_loop_is_refused(tmp_path):
    write(tmp_path, {"cast/z/mira.json": card(), "shelf/bo.json": card(name="Bo"), "other.json": card(name="Cy")})
    links = {"cast/more": "shelf", "cast/a": "cast/z", "cast/up": ".", "shelf/back": "cast", "cast/gone.json": "none"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    cast = read_cast(tmp_path / "cast")
    assert [one.file.as_posix() for one in cast.filed] == ["z/mira.json", "more/bo.json"]
    causes = {"gone.json": "nowhere", "a": "already read", "up": "loop", "back": "loop"}
    assert {name: causes[name] in reason for name, reason in reasons(cast).items()} == dict.fromkeys(causes, True)


def test_a_linked_folder_of_dialogues_is_read_beside_others(tmp_path):
    write(tmp_path, {"cast/oak.yaml": DIALOGUES.format("Oak"), "shelf/elm.yaml": DIALOGUES.format("Elm")})
    (tmp_path / "cast/more").symlink_to(tmp_path / "shelf")
    assert [item.character for item in read_own_data(tmp_path / "cast").prompts] == ["Oak", "Elm"]


@pytest.mark.parametrize("text", [DIALOGUES, "name: {}\nprofile: Old.\nage: 3"])
def test_like_warnings_are_one_line(tmp_path, text):
    write(tmp_path, {f"{number}.yaml": text.format(f"Oak {number}") for number in range(9)})
    (warning,) = read_own_data(tmp_path).warnings
    assert "2.yaml and 6 more (9 in all)" in warning


def example_turns(tmp_path, line, **more):
    written = (
        f"<START>\n{{{{user}}}}: {DEPTH}\n{{{{char}}}}: {DEEP}\n{line}\n{{{{user}}}}: {CROSS}\n{{{{char}}}}: {FOG}"
    )
    (tmp_path / "c.json").write_text(json.dumps({"name": "Orla", "description": FERRY, "mes_example": written, **more}))
    return read_cast(tmp_path)


@pytest.mark.parametrize("line", ["tam: She lies.", "First Mate: She lies.", "アレクサンダー: 嘘だよ。"])
def test_a_third_speaker_is_no_part_of_the_reply_whatever_the_names_case_or_script(tmp_path, line):
    assert replies(example_turns(tmp_path, line)) == [DEEP, FOG]


@pytest.mark.parametrize("line", ["Listen: never stand up in my boat.", "Old fisherman: Aye.", "Tam: she lies lol"])
def test_a_line_that_may_be_a_speakers_stays_and_is_reported(tmp_path, line):
    cast = example_turns(tmp_path, line)
    assert replies(cast)[0] == f"{DEEP}\n{line}" and line.partition(":")[0] in " ".join(cast.warnings)


def test_a_user_in_lower_case_asks_the_examples_questions(tmp_path):
    cast = example_turns(tmp_path, "", mes_example=f"anon: {DEPTH}\nOrla: {DEEP}\nanon: {CROSS}\nOrla: {FOG}")
    assert exchanges(cast) == [(DEPTH, DEEP), (CROSS, FOG)]


def test_a_list_of_the_cast_in_whole_sentences_stays_in_the_profile(tmp_path):
    listed = "{{user}}: a traveller who owes her money.\n{{char}}: a ferrywoman who never forgives a debt."
    (one,) = example_turns(tmp_path, "", description=f"{FERRY}\n{listed}", mes_example="").filed
    assert "never forgives a debt" in one.card.profile and not one.card.examples


@pytest.mark.parametrize(
    ("name", "written", "trained"),
    [
        ("Orla", ["Listen: it is high.", "Honestly: it rained."], ["Listen: it is high.", "Honestly: it rained."]),
        ("2B", ["2B: Hello.", "2B: Bye."], ["Hello.", "Bye."]),
    ],
)
def test_only_a_name_is_taken_off_the_start_of_a_reply(tmp_path, name, written, trained):
    texts = [f"You are {name}, who runs the ferry.", DEPTH, written[0], CROSS, written[1]]
    roles = ["system", *["user", "assistant"] * 2]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    (tmp_path / "r.jsonl").write_text(json.dumps({"messages": messages, "split": "train_sft"}))
    assert replies(read_cast(tmp_path)) == trained
