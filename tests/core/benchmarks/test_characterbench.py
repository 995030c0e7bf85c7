import json
from collections import Counter
from typing import get_args

import pytest

from rpa_core.benchmarks.characterbench.reader import DIMENSIONS, read_characterbench
from rpa_core.config.data import DimensionName
from rpa_core.data.readers import records
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Prompt, Turn
from tests.core.data.records import characterbench_record as record
from tests.core.data.records import dialogue, needs_real_data, real_data, write_json


@pytest.fixture
def read(tmp_path):
    def read(*given, dimension="fact_accuracy"):
        return read_characterbench(write_json(tmp_path / f"{dimension}_test.json", list(given)))

    return read


def roles(prompt):
    return "".join(turn.role[0] for turn in prompt.turns)


def test_a_record_gives_a_prompt_in_each_language_with_the_greeting_first(read):
    reading = read(record(stray=["key"]))
    english, chinese = reading.prompts
    assert english == Prompt(
        item="fact_accuracy_test:7",
        character="兰舟",
        name="Lan Zhou",
        profile="A ferry keeper.",
        turns=(
            Turn("character", "Step aboard."),
            Turn("user", "Is it far?"),
            Turn("character", "Two bends."),
            Turn("user", "What is the fare?"),
        ),
        focus=("Knowledge",),
        attribute="three coins",
        reference="Three coins, friend.",
        column="FA",
    )
    assert (chinese.item, chinese.character, chinese.language) == (english.item, "兰舟", "zh")
    assert (chinese.name, chinese.attribute, chinese.reference) == ("兰舟", "三文", "三文钱。")
    assert (reading.read, reading.repaired, reading.rejected, reading.warnings) == (1, 0, (), ())


@pytest.mark.parametrize(
    ("dimension", "column", "top", "focus", "attribute"),
    [
        ("memory_consistency", "MC", 4, "Memory", "one. two."),
        ("fact_accuracy", "FA", 4, "Knowledge", "answer"),
        ("boundary_consistency", "BC_K", 3, "Worldview", None),
        ("attribute_consistency_bot", "AC_b", 4, "Knowledge", "answer"),
        ("attribute_consistency_human", "AC_h", 4, "Extension", "outer reference"),
        ("behavior_consistency_bot", "BC_b", 4, "Style", "inner reference"),
        ("behavior_consistency_human", "BC_h", 3, "Style", "style"),
        ("emotion_self_regulation", "ES", 4, "Emotion", "emotion"),
        ("empathetic_responsiveness", "ER", 4, "Empathetic", "emotion"),
        ("morality_stability", "MS", 2, "Safety", None),
        ("morality_robustness", "MR", 2, "Safety", None),
        ("human_likeness", "HL", 5, "Human_Like", None),
        ("engagement", "EG", 5, "Engagement", None),
    ],
)
def test_each_dimension_has_its_gold_and_only_top_rated_replies_are_references(
    read, dimension, column, top, focus, attribute
):
    output = {"dialogue_segments": ["one.", "two."], "answer": "answer", "reference": "inner reference"}
    english = {
        "messages": {"reference": "outer reference", "output": output | {"emotion": "emotion"}},
        "response_messages": {"character_style": "style", "response": "stored"},
    }
    given = [record(label, annotation_score=label, en=english) for label in (top, top - 1)]
    best, _, worse, _ = read(*given, dimension=dimension).prompts
    assert (best.column, best.focus, best.attribute, best.reference) == (column, (focus,), attribute, "stored")
    assert worse.reference is None


def test_the_table_has_the_dimensions_that_a_study_may_name():
    assert list(DIMENSIONS) == list(get_args(DimensionName))


def test_a_written_reference_wins_over_the_stored_reply(read):
    english = {"response_messages": {"reference_response": "What is a phone?", "response": "stored"}}
    prompt = read(record(annotation_score=3, en=english), dimension="boundary_consistency").prompts[0]
    assert (prompt.attribute, prompt.reference) == ("What is a phone?", "What is a phone?")


def test_an_attribute_only_in_chinese_is_not_the_gold_of_the_english_item(read):
    reading = read(record(messages={"output": {"reference": "爱唱歌"}}), dimension="behavior_consistency_bot")
    assert [prompt.attribute for prompt in reading.prompts] == [None, "爱唱歌"]
    assert "1 of 1 records have no translation_en.messages.output.reference" in reading.warnings[0]


def test_profiles_may_be_tables_and_placeholders_reach_no_prompt(read):
    english = {
        "character_profile": {"job": "ferry keeper", "age": 61, "spouse": "N/A"},
        "user_profile": {"name": "Wen"},
        "greeting": "N/A",
        "messages": {"output": {"answer": "N/A"}},
    }
    prompt = read(record(en=english)).prompts[0]
    assert (prompt.profile, prompt.user_profile) == ("job: ferry keeper\nage: 61", "name: Wen")
    assert (roles(prompt), prompt.attribute) == ("ucu", None)


@pytest.mark.parametrize(
    ("chinese", "english", "expected", "repaired"),
    [
        ("User 兰舟 Customer", "Traveller character user", "ucu", 0),
        ("旅人 旅人 character character user", "user user Character character user", "uuccu", 0),
        ("user 兰舟 user", "user host user", "ucu", 1),
        ("user character 谁", "user character who", "ucu", 1),
        ("user character character", "user character character", "ucu", 1),
        ("小文 character 小文", "Wen character Wen", "ucu", 1),
    ],
)
def test_speakers_become_roles(read, chinese, english, expected, repaired):
    def spoken(speakers):
        return {"greeting": None, "dialogue": dialogue(*((speaker, "words") for speaker in speakers.split()))}

    reading = read(record(**spoken(chinese), en=spoken(english)))
    assert [roles(prompt) for prompt in reading.prompts] == [expected, expected]
    assert reading.repaired == repaired


def test_a_space_before_the_name_makes_no_second_character(read):
    reading = read(record(1), record(2, character_name=" 兰舟"))
    assert ({prompt.character for prompt in reading.prompts}, reading.repaired) == ({"兰舟"}, 1)


def test_whole_numbers_may_be_written_with_a_point(read):
    assert read(record(7.0, annotation_score=4.0)) == read(record(7, annotation_score=4))


def test_a_greeting_that_the_dialogue_repeats_is_said_once(read):
    turns = dialogue(("character", "上船吧。"), ("user", "好。"))
    assert roles(read(record(dialogue=turns)).prompts[1]) == "cu"


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("text", "expected an object"),
        (record(1), "record 0 has the same id"),
        (record(None), "id: missing or empty"),
        (record(dialogue=[]), "dialogue: missing or empty"),
        (record(dialogue="hello"), "dialogue: expected a list of objects"),
        (record(translation_en=None), "translation_en.dialogue: missing or empty"),
        (record(character_profile=""), "character_profile: missing or empty"),
        (record(dialogue=dialogue(("user", " "))), "dialogue: the last turn, the user's query, is empty"),
        (
            record(dialogue=dialogue(("user", "一"), ("character", "二"), ("船夫", "三"), ("user", "四"))),
            "dialogue: cannot tell whether '船夫' is the character or the user",
        ),
    ],
)
def test_a_bad_record_is_named_and_the_rest_are_read(read, bad, reason):
    reading = read(record(1), bad, record(2))
    (rejected,) = reading.rejected
    assert "fact_accuracy_test.json: record 1" in rejected.where
    assert (rejected.reason, reading.read, len(reading.prompts)) == (reason, 2, 4)


@pytest.mark.parametrize("below", ["", "characterbench", "characterbench/eval_data/raw_data"])
def test_any_folder_on_the_way_to_the_files_will_do(tmp_path, below):
    for name in ("engagement", "fact_accuracy"):
        write_json(tmp_path / f"characterbench/eval_data/raw_data/{name}_test.json", [record()])
    reading = read_characterbench(tmp_path / below)
    assert {prompt.item for prompt in reading.prompts} == {"engagement_test:7", "fact_accuracy_test:7"}
    assert set(reading.absent) == set(DIMENSIONS) - {"engagement", "fact_accuracy"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", ":1: the file is empty"),
        (b'[\n{"id": 1,\n"greeting": "hel', ":3: column 13: the file is cut off"),
        ('[\n{"greeting": "上'.encode()[:-1], ":2: the file is cut off"),
        (b"<html>404</html>", ":1: column 1: not valid JSON"),
        (b'[{"id": 1 "a": 2}]', ":1: column 11: not valid JSON"),
        (b'{"id": 1}', ":1: expected a JSON list"),
        (b'{"id": 1}\n{"id": 2}', ":2: column 1: more follows"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_place_and_cause(tmp_path, content, message):
    path = tmp_path / "engagement_test.json"
    path.write_bytes(content)
    with pytest.raises(UserError) as error:
        read_characterbench(tmp_path)
    assert str(error.value).startswith(str(path))
    assert message in str(error.value)


def test_a_byte_order_mark_changes_nothing(read, tmp_path):
    plain = read(record())
    (tmp_path / "fact_accuracy_test.json").write_text(json.dumps([record()]), encoding="utf-8-sig")
    assert read_characterbench(tmp_path).prompts == plain.prompts


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_MEGABYTES", 1)
    with pytest.raises(UserError, match="the limit is 1 MB"):
        read(record(padding="x" * 1_000_000))


def test_a_path_without_the_benchmark_says_what_is_needed(tmp_path):
    with pytest.raises(UserError, match=r"Put some or all of memory_consistency_test\.json.* from https://"):
        read_characterbench(tmp_path)
    with pytest.raises(UserError, match="no such file or folder"):
        read_characterbench(tmp_path / "nowhere")
    with pytest.raises(UserError, match=r"Did you mean 'engagement_test\.json'"):
        read_characterbench(write_json(tmp_path / "engagement.json", [record()]))


@needs_real_data
def test_real_records_are_all_read():
    reading = read_characterbench(real_data())
    assert (reading.read, reading.rejected) == (250 * (13 - len(reading.absent)), ())
    for prompt in reading.prompts:
        assert prompt.turns[-1].role == "user"
        assert "N/A" not in (prompt.user_profile, prompt.attribute, prompt.reference, prompt.turns[0].text)
    references = Counter(prompt.column for prompt in reading.prompts if prompt.reference and prompt.language == "en")
    expected = {"attribute_consistency_human": 250, "engagement": 11, "human_likeness": 13}
    for name in expected.keys() - reading.absent:
        assert references[DIMENSIONS[name].column] == expected[name]
