import json

import pytest

from rpa_core.data.ordering import preferences
from rpa_core.data.reading import read_prompts, write_prompts
from tests.core.data.cast_folder import card, jsonl, openai, read, reasons, said, seen, tavern

HELLO = (("user", "Hi"), ("assistant", "Hello."))
MIRA = ("system", "You are Mira. Stay in character.\nKeeps bees.")


def items(cast):
    return [(seen(item)[1:], item.reference) for item in cast.prompts]


def test_a_chat_need_not_alternate(tmp_path):
    turns = [("assistant", "a"), ("user", "b"), ("user", "c"), ("assistant", " "), ("assistant", "d")]
    cast = read(tmp_path, {"a.json": openai(*turns, ("assistant", "e"), ("user", "f"))})
    opening = [("assistant", "a"), ("user", "b\nc")]
    assert items(cast) == [(opening, "d"), ([*opening, ("assistant", "d\ne"), ("user", "f")], None)]
    assert cast.chats[0].repaired


def test_a_third_speaker_is_heard_by_name_and_never_trained_on(tmp_path):
    log = tavern(said("Ann", "Hi"), said("Bo", "Ahoy"), said("Bo", "Well?"), said("Mira", "Hush."), character="unused")
    cast = read(tmp_path, {"a.jsonl": log, "m.json": card()})
    assert items(cast) == [([("user", "Hi\nBo: Ahoy\nBo: Well?")], "Hush.")]


def test_a_named_reply_among_unnamed_ones_is_a_third_speaker_s(tmp_path):
    chat = openai(*HELLO, ("assistant", "Ahoy"), ("assistant", "Hush."))
    chat["messages"][2]["name"] = "Bo"
    assert [item.reference for item in read(tmp_path, {"a.json": chat}).prompts] == ["Hello.", "Hush."]


def test_system_turns_survive_in_their_place(tmp_path):
    chat = openai(("system", "It is May."), *HELLO, ("developer", "Night falls."), ("user", "Bed?"), character="Mira")
    (found,) = read(tmp_path, {"a.json": chat, "m.json": card()}).chats
    opening = ("system", f"{MIRA[1]}\nIt is May.")
    assert seen(found.whole) == [opening, *HELLO, ("system", "Night falls."), ("user", "Bed?")]


def test_content_may_be_a_list_of_parts(tmp_path):
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url"}, "here", {"type": "reasoning", "text": "SECRET"}]
    cast = read(tmp_path, {"a.json": openai(("user", parts), ("assistant", "<think>SECRET</think>Oh."))})
    assert items(cast) == [([("user", "Look\nhere")], "Oh.")]


def test_an_unknown_role_is_reported_with_its_file_and_line(tmp_path):
    good, bad = openai(*HELLO), openai(("user", "Hi"), ("wizard", "Zap"))
    listed = f"[\n{json.dumps(good)},\n\n{json.dumps(bad)}\n]"
    cast = read(tmp_path, {"a.jsonl": jsonl(good) + "\n" + jsonl(bad) + "{oops\n" + jsonl(good), "b.json": listed})
    assert [chat.id for chat in cast.chats] == ["a.jsonl:0", "a.jsonl:3", "b.json:0"]
    assert list(reasons(cast)) == ["a.jsonl:3", "a.jsonl:4", "b.json:4"]
    assert reasons(cast)["a.jsonl:3"].startswith("messages[1]: unknown role 'wizard'")


@pytest.mark.parametrize(("mes", "turn"), [("two", "two"), ("one", "two"), (None, "two"), ("two, edited",) * 2])
def test_the_chosen_swipe_is_the_turn_and_the_others_are_passed_over(tmp_path, mes, turn):
    greeting = said("Mira", "Hello.", swipes=["Hello.", "Well met."], swipe_id=0)
    log = tavern(greeting, said("Ann", "Hi"), said("Mira", mes, swipes=["one", "two", "", "one", "3"], swipe_id=1))
    pairs = preferences(read(tmp_path, {"a.jsonl": log}).prompts)
    assert [(pair.chosen.reference, pair.rejected.reference) for pair in pairs] == [(turn, "one"), (turn, "3")]


def test_a_swipe_that_was_never_written_is_in_no_pair_and_a_thought_in_no_reply(tmp_path):
    swipes = ["No.", "...", "<thinking>SECRET</thinking>Aye."]
    turns = [(said("Ann", "Well?"), said("Mira", swipes[at], swipes=swipes, swipe_id=at)) for at in (1, 2)]
    cast = read(tmp_path, {"a.jsonl": tavern(*turns[0], *turns[1], said("Ann", "So?"), said("Mira", "..."))})
    assert [(item.reference, item.passed_over) for item in cast.prompts] == [("Aye.", ("No.",)), ("...", ())]


def test_hidden_messages_never_enter_a_prompt(tmp_path):
    log = tavern(
        said("Ann", "Hi, {{char}}. I'm {{user}}."),
        said("Ann", "SECRET", is_system=True),
        said("Mira", "An answer to what is hidden."),
        said("Narrator", "Rain.", extra={"type": "narrator"}),
        said("Note", "SECRET", is_system=True, extra={"type": "comment"}),
        said("Mira", "Wet.", extra={"reasoning": "SECRET"}),
    )
    (item,) = read(tmp_path, {"a.jsonl": log, "m.json": card()}).prompts
    assert seen(item) == [
        ("system", f"{MIRA[1]}\nThe user: Ann"),
        ("user", "Hi, Mira. I'm Ann."),
        ("assistant", "An answer to what is hidden."),
        ("system", "Rain."),
    ]
    assert "SECRET" not in repr(vars(item))


def test_a_log_is_read_up_to_a_broken_line(tmp_path):
    log = tavern(said("Ann", "a"), said("Mira", "b")) + '{"name": "Ann", "mes": "c\n' + jsonl(said("Mira", "d"))
    cast = read(tmp_path, {"a.jsonl": log})
    assert ([turn.text for turn in cast.chats[0].turns], list(reasons(cast))) == (["a", "b"], ["a.jsonl:4"])


def test_a_reply_of_weight_zero_is_not_trained_on(tmp_path):
    chat = openai(*HELLO, ("user", "More"), ("assistant", "Good."))
    chat["messages"][1]["weight"] = 0
    assert [item.reference for item in read(tmp_path, {"a.json": chat}).prompts] == ["Good."]


@pytest.mark.parametrize(
    ("file", "chat", "found"),
    [
        ("a.json", openai(*HELLO, character="mira_holt"), True),
        ("a.json", openai(*HELLO, character="Bee"), True),
        ("a.json", {"messages": [{"role": "assistant", "name": "Mira Holt", "content": "Hi"}]}, True),
        ("a.json", openai(("system", "You are Mira Holt, who hums."), *HELLO), True),
        ("chats/Mira Holt/a.json", openai(*HELLO), True),
        ("Mira Holt - 2025-01-02.json", openai(*HELLO), True),
        ("a.json", openai(("system", "You are Mira Holt's sister."), *HELLO), False),
        ("chats/Mira Holt/a.json", openai(*HELLO, character="Bo"), False),
        ("a.json", openai(*HELLO), False),
    ],
)
def test_a_chat_finds_its_character_by_name_and_is_kept_without_one(tmp_path, file, chat, found):
    cast = read(tmp_path, {file: chat, "m.json": card(3, name="Mira Holt", nickname="Bee")})
    (only,) = cast.chats
    assert (only.whole.character == "Mira Holt", "Keeps bees." in only.whole.profile) == (found, found)
    assert any("no card" in warning for warning in cast.warnings) != found


def test_a_chat_of_namesakes_is_placed_by_its_folder_or_refused(tmp_path):
    chat, cards = openai(*HELLO, character="Mira"), {"Mira.json": card(), "Mira1.json": card(description="Sails.")}
    cast = read(tmp_path, cards | {"chats/Mira1/a.json": chat, "chats/b.json": chat})
    assert [one.whole.profile for one in cast.chats] == ["Sails."]
    assert reasons(cast)["b.json:1"].startswith("2 cards are called Mira")


def reply(text):
    return [{"role": "assistant", "content": text}]


ASKED = [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(
    "file",
    [
        {"a.jsonl": jsonl({"prompt": "Hi", "chosen": "Aye.", "rejected": "Yes."})},
        {"a.json": [{"prompt": ASKED, "chosen": reply("Aye."), "rejected": reply("Yes.")}]},
        {"a.json": {"prompt": "Hi", "chosen": ASKED + reply("Aye."), "rejected": ASKED + reply("Yes.")}},
        {"a.json": {"messages": ASKED, "chosen": {"from": "gpt", "value": "Aye."}, "rejected": ["Yes.", "Aye."]}},
        {
            "a.json": {
                "input": {"messages": ASKED},
                "preferred_output": reply("Aye."),
                "non_preferred_output": reply("Yes."),
            }
        },
        {"a.csv": "Prompt;Chosen;Rejected\nHi;Aye.;Yes.\n"},
    ],
)
def test_chosen_and_rejected_replies_are_a_pair(tmp_path, file):
    (pair,) = preferences(
        read(tmp_path, {f"mira/{name}": text for name, text in file.items()} | {"m.json": card()}).prompts
    )
    assert (seen(pair.chosen), seen(pair.rejected)) == ([MIRA, ("user", "Hi")],) * 2
    assert (pair.chosen.reference, pair.rejected.reference) == ("Aye.", "Yes.")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"prompt": "Hi", "chosen": "a", "rejected": "a"}, "the same reply"),
        ({"prompt": "Hi", "chosen": "a", "rejected": None}, "rejected: expected a reply"),
        ({"chosen": "a", "rejected": "b"}, "prompt: expected"),
        ({"chosen": ASKED + reply("a"), "rejected": ASKED * 2 + reply("b")}, "last message only"),
        ({"messages": "Hi"}, "expected a list"),
        (openai(("system", "Alone")), "no turn to read"),
    ],
)
def test_a_record_that_cannot_be_used_is_named(tmp_path, record, cause):
    assert cause in reasons(read(tmp_path, {"a.jsonl": jsonl(record)}))["a.jsonl:1"]


def test_a_long_chat_is_stored_in_proportion_to_its_length_and_comes_back_equal(tmp_path):
    book = {"entries": [{"keys": ["7"], "content": "Lucky."}]}
    turns = [("assistant" if n % 2 else "user", f"turn {n} " * 20) for n in range(600)]
    files = {"mira.jsonl": jsonl(openai(*turns)), "m.json": card(description="Long. " * 500, character_book=book)}
    prompts = read(tmp_path, files).prompts
    assert [turn.text for turn in prompts[-1].turns] == [text.strip() for _, text in turns[400:599]]
    for kept in (prompts[::-7], prompts[::3], prompts):
        write_prompts(tmp_path / "stored", kept)
        assert read_prompts(tmp_path / "stored") == kept
    assert (tmp_path / "stored").stat().st_size < 3 * (tmp_path / "mira.jsonl").stat().st_size
