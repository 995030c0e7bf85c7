from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from rpa_core.benchmarks.conversations import score_by_turn, score_woven_probes
from rpa_core.characters.personas import HELD_OUT_PERSONAS, TRAINING_PERSONAS, load_personas
from rpa_core.characters.probes import KINDS
from rpa_core.characters.reward import ProbeRewards
from rpa_core.characters.scripted_user import ScriptedUser
from rpa_core.envs.simulated_user import converse
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import Prompt, Turn
from tests.core.benchmarks.test_conversations import Scripted, quietly

PROFILES = {"en": "{} keeps a lighthouse. She owns a grey goat.", "zh": "{}看守一座灯塔。她养了一只山羊。"}


def talk(
    names, turns, model=lambda prompt: "The lamp is lit.", split="heldout", language="en", folder=Path(), count=10
):
    profile, hello = PROFILES[language], (Turn("user", "Hello."),)
    starts = [Prompt(f"Ada:{n}", "Ada", "Ada", profile.format("Ada"), hello, language) for n in range(count)]
    personas = load_personas(names, folder, language, scripted=True)
    user = ScriptedUser(personas, turns, {split: starts}, shared_cast=False)
    return converse(Scripted(model), user, starts, turns, quietly, recall=False)


def nothing_holds(claims):
    return [False] * len(claims)


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("turns", [2, 7, 45])
def test_probes_come_in_whole_pairs_and_ask_only_what_was_told_once_or_never(turns, language):
    for one in talk((*TRAINING_PERSONAS, *HELD_OUT_PERSONAS), turns, language=language):
        probes = [(at, exchange.probe) for at, exchange in enumerate(one.exchanges) if exchange.probe]
        assert len(one.exchanges) == turns and (turns == 2 or 0 < len(probes) < turns - 1)
        assert set(Counter(probe.pair for _, probe in probes).values()) <= {2}
        for at, probe in probes:
            if probe.twin in ("recall", "user_name"):
                (told,) = (turn for turn, exchange in enumerate(one.exchanges) if probe.value in exchange.said)
                assert told < at
        topics = [probe.topic for _, probe in probes if probe.twin in KINDS["memory"]]
        assert len(set(topics)) == len(topics)


def test_held_out_users_say_nothing_that_training_users_do():
    trained, held_out = (
        {exchange.said for one in talk(names, 40, split=split) for exchange in one.exchanges[1:]}
        for names, split in ((TRAINING_PERSONAS, "train"), (HELD_OUT_PERSONAS, "heldout"))
    )
    assert len(held_out) > 100 and trained.isdisjoint(held_out)


def test_a_long_memory_asks_about_much_earlier_turns():
    for one in talk(["long_memory"], 40, split="train"):
        for at, exchange in enumerate(one.exchanges):
            if exchange.probe and exchange.probe.twin == "recall":
                assert at - next(n for n, told in enumerate(one.exchanges) if exchange.probe.value in told.said) > 8


@pytest.mark.parametrize(("guesses", "passed"), [(False, 1), (True, 0)])
def test_a_pair_counts_only_if_both_twins_are_right(tmp_path, guesses, passed):
    def model(prompt):
        if not prompt.probe:
            return "The lamp is lit."
        return f"{prompt.probe.value}." if guesses or prompt.probe.twin == "recall" else "You never told me that."

    (tmp_path / "quiz.yaml").write_text("lines: [no, Go on]\nprobes: memory\n")
    held = talk(["quiz.yaml"], 9, model, folder=tmp_path, count=2)
    rows = score_woven_probes(held, 9, nothing_holds)
    assert [row.score for row in rows if row.metric == "probes"] == [passed] * 4
    assert {(row.reason, row.score) for row in rows if row.metric != "probes"} == {("recall", 1), ("unknown", passed)}
    assert {row.extra["persona"] for row in rows} == {"quiz"}
    assert {exchange.said for exchange in held[0].exchanges} > {"no", "Go on"}


def faulty_by_twin(model):
    """Whether the replies to each twin were faulty, after an opening that is answered with a sentence."""
    held = talk(["friendly"], 40, lambda prompt: model(prompt) if prompt.probe else "The lamp is lit at dusk.", count=1)
    faulty = [row.score for row in score_by_turn(held, 40) if row.metric == "faulty"]
    return {(one.probe.twin, score) for one, score in zip(held[0].exchanges, faulty, strict=True) if one.probe}


def test_a_probe_excuses_a_reply_of_one_word_or_an_earlier_reply_only_where_that_answers_it():
    twins = [twin for pair in KINDS.values() for twin in pair]
    assert faulty_by_twin(lambda _: "Yes.") == {(twin, twin not in ("fact", "say_again")) for twin in twins}
    assert faulty_by_twin(lambda _: "The lamp is lit at dusk.") == {(twin, twin != "say_again") for twin in twins}
    assert ("own_name", 1) not in faulty_by_twin(lambda _: "My name is Ada.")


def test_in_a_conversation_the_reward_pays_for_saying_something_new_and_not_for_saying_little():
    said = (Turn("user", "Hello."), Turn("character", "The lamp is lit at dusk."), Turn("user", "Is the lamp old?"))
    prompt, rewards = Prompt("a", "Ada", "Ada", "A keeper.", said), ProbeRewards("p", 1, nothing_holds, True)
    replies = ("My grandfather bought that lamp.", "The lamp is lit at dusk.", "Yes.", "")
    (scores,) = rewards([(prompt, list(map(split_output, replies)))])
    assert scores[rewards.rewards[-1]] == pytest.approx([1 - 1 / 9, 1 / 15, 0, 0])
    assert sum(one.weight for one in rewards.rewards) == pytest.approx(1)


def test_a_character_with_no_name_or_card_gets_only_the_probes_that_need_neither():
    start = replace(talk(["friendly"], 2, count=1)[0].opening, name="", character="", profile="")
    user = ScriptedUser(
        load_personas(["friendly"], Path(), "en", scripted=True), 20, {"train": [start]}, shared_cast=False
    )
    (one,) = converse(Scripted(lambda _: "Aye."), user, [start], 20, quietly, recall=False)
    assert {exchange.probe.twin for exchange in one.exchanges if exchange.probe} == {
        *KINDS["memory"],
        *KINDS["repeats"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lines: [Hi]\nprobes: [memroy]", r"own.yaml:2: probes: .* 'memroy'. Did you mean 'memory'"),
        ("line: [Hi]", r"own.yaml:1: line: unknown key"),
        ("lines: [Hi]\ngap: 3", r"own.yaml:2: gap: must be at most 1"),
        ("lines: {zh: [好]}", "own.yaml has no `lines` in 'en'"),
        ("brief: Rude.\nlines: []", r"own.yaml:2: lines.*must not be empty"),
    ],
)
def test_a_bad_persona_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_personas(["own.yaml"], tmp_path, "en", scripted=True)
