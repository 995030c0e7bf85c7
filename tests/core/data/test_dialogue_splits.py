import random
from collections import Counter
from dataclasses import replace

import pytest

from rpa_core.config.data import DataSettings
from rpa_core.data.card import Card
from rpa_core.data.readers.chats import cut_items
from rpa_core.data.splits import find_leaks, split_prompts, split_warnings
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Turn

WITHIN = DataSettings(source="mine", split_by="dialogue")
GREETING = Turn("character", "Welcome, traveller, to the one greeting with which every chat of this character begins.")


def turns_of(label, count=4):
    return [Turn("character" if n % 2 else "user", f"Turn {n} of {label}, with some words.") for n in range(count)]


def chat(name, label, turns=None):
    card = Card(name, name, "A profile that is long enough to count as a leak between two different characters.")
    return list(cut_items(card, f"{name}/{label}", [GREETING, *(turns or turns_of(f"{name} {label}"))]))


def chats(name, count):
    return [item for number in range(count) for item in chat(name, number)]


def places(splits):
    return {(item.dialogue, split) for split, items in splits.items() for item in items}


@pytest.mark.parametrize(("count", "shares"), [(1, (1, 0, 0)), (2, (1, 0, 1)), (3, (1, 1, 1)), (20, (14, 2, 4))])
def test_each_character_gives_whole_dialogues_to_each_split(count, shares):
    splits = split_prompts(chats("Ada", count) + chats("Bo", count), WITHIN, needed=())
    found = Counter((dialogue.partition("/")[0], split) for dialogue, split in places(splits))
    assert [tuple(found[name, split] for split in splits) for name in ("Ada", "Bo")] == [shares] * 2
    assert find_leaks(splits["train"], splits["heldout"] + splits["validation"], by_dialogue=True) == []


def test_the_seed_decides_the_split_and_other_characters_do_not():
    alone = places(split_prompts(chats("Ada", 20), WITHIN))
    assert alone <= places(split_prompts(chats("Bo", 9) + chats("Ada", 20), WITHIN))
    assert alone != places(split_prompts(chats("Ada", 20), WITHIN.model_copy(update={"seed": 1})))


@pytest.mark.parametrize("seed", range(8))
def test_a_copied_stretch_is_a_leak_and_the_split_keeps_it_together(seed):
    chance, original = random.Random(seed), turns_of("the first", 240)
    start, before = 2 * chance.randrange(110), turns_of("the second", 2 * chance.randrange(70))
    first, second = chat("Ada", "a", original), chat("Ada", "b", [*before, *original[start : start + 4]])
    assert "has the same dialogue" in find_leaks(first, second, by_dialogue=True)[0]
    found = dict(places(split_prompts(first + second + chats("Ada", 2), WITHIN.model_copy(update={"seed": seed}))))
    assert found["Ada/a"] == found["Ada/b"]


def test_what_a_branch_repeats_of_its_chat_counts_once():
    branch = chat("Ada", "b", [*turns_of("the first", 6), *turns_of("the branch", 2)])
    splits = split_prompts(chat("Ada", "a", turns_of("the first", 8)) + branch, WITHIN, needed=())
    assert [item.item for item in splits["train"]] == ["Ada/a/2", "Ada/a/4", "Ada/a/6", "Ada/a/8", "Ada/b/8"]


def test_a_chat_parted_between_splits_and_a_repeated_long_reply_are_leaks():
    first, second = chat("Ada", "a", [Turn(role, "Hm") for role in ("user", "character") * 2])
    assert "the same chat" in find_leaks([first], [second], by_dialogue=True)[0]
    twins = [chat("Ada", query, [Turn("user", query), GREETING]) for query in ("a", "b")]
    assert "the same reply" in find_leaks(*twins, by_dialogue=True)[0]


def test_one_question_to_two_characters_is_no_leak():
    asked = [chat(name, "a", [Turn("user", GREETING.text), Turn("character", name)]) for name in ("Ada", "Bo")]
    assert find_leaks(*asked, by_dialogue=True) == []


def test_written_dialogues_move_none_of_the_user_s_and_those_that_would_leak_are_left_out():
    own = chats("Ada", 10)
    before = split_prompts(own, WITHIN)
    copy = replace(before["heldout"][0], item="copy", dialogue="copy", split="train")
    written = [replace(item, model_written=True) for n in range(10) for item in chat("Ada", f"written {n}")]
    after = places(split_prompts([replace(copy, model_written=True), *written, *own], WITHIN))
    assert Counter(split for _, split in after - places(before)) == {"train": 7, "validation": 1, "heldout": 2}
    assert places(before) <= after


def test_chats_of_no_character_stay_whole_in_a_split_by_character():
    items = [replace(item, character="", profile="") for item in chats("Ada", 30)]
    assert len(places(split_prompts(items, DataSettings(source="mine")))) == 30


def test_too_little_data_is_said():
    with pytest.raises(UserError, match=r"validation split is empty.*three different chats"):
        split_prompts(chats("Ada", 2), WITHIN)
    with pytest.raises(UserError, match="split_by: dialogue"):
        split_prompts(chats("Ada", 9), DataSettings(source="mine"))
    (few,) = split_warnings(split_prompts(chats("Ada", 10), WITHIN))
    assert "items: 4, dialogues: 2" in few
    assert split_warnings(split_prompts(chats("Ada", 40) + chats("Bo", 40), WITHIN)) == []
