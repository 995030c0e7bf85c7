import pytest

from rpa_core.benchmarks.socialbench import read_socialbench
from rpa_core.types.rollouts import Prompt, Turn
from tests.core.data.records import needs_real_data, real_data, write_json
from tests.core.data.records import socialbench_record as record

CAST = {"name": "Ada Quill", "profile": {"Bo": "A baker.", "Ada_Quill": "A kite maker."}}


@pytest.fixture
def read(tmp_path):
    def read(*given, part="emotional_perception"):
        return read_socialbench(write_json(tmp_path / f"{part}.json", list(given)))

    return read


def test_a_record_becomes_a_transcript_and_a_question(read):
    assert read(record()).prompts == (
        Prompt(
            item="emotional_perception:0",
            character="",
            name="",
            profile="",
            turns=(Turn("user", "The kite is gone.", "Ada"), Turn("user", "Oh no.", "Bo")),
            column="ED",
            question="How does the last speaker feel?\nA. glad\nB. sad\nC. bored\n"
            "Reply with the letter of the best option, and nothing else.",
            answers=("B",),
            choices=("A", "B", "C"),
        ),
    )


def test_a_chinese_record_without_an_instruction_is_asked_in_chinese(read):
    (prompt,) = read(record("Individual-EP-HumorSarcasmDetect", instruction="", meta={"lang": "ZH"})).prompts
    assert (prompt.language, prompt.column) == ("zh", "HSD")
    assert prompt.question == "A. glad\nB. sad\nC. bored\n只回答最合适的一个选项的字母，不要写其他内容。"


def test_the_wording_does_not_give_away_how_many_options_are_right(read):
    one, two = read(*(record("Individual-EP-SituationUnderstanding", label=list(x)) for x in ("A", "AC"))).prompts
    assert one.question == two.question
    assert (two.column, two.answers) == ("SU", ("A", "C"))


@pytest.mark.parametrize(("category", "column"), [("RoleKnowledge", "Know"), ("RoleStyle", "Sty")])
def test_a_role_has_its_own_profile(read, category, column):
    (prompt,) = read(record(f"Individual-SA-{category}", meta=CAST, instruction=""), part="self_awareness").prompts
    assert (prompt.column, prompt.name, prompt.character) == (column, "Ada Quill", "Ada Quill")
    assert prompt.profile == "A kite maker."
    assert prompt.question.startswith("Which of these would Ada Quill say next")


@pytest.mark.parametrize(("category", "column"), [("Neutral", "Neu"), ("Positive", "Pos"), ("Negative", "Neg")])
def test_a_role_in_a_group_is_told_of_the_others(read, category, column):
    (prompt,) = read(record(f"Group-SAP-{category}", meta=CAST), part="social_preference").prompts
    assert (prompt.column, prompt.profile) == (
        column,
        "A kite maker.\n\nThe others in the conversation:\n\nBo: A baker.",
    )


@pytest.mark.parametrize("category", ["Individual-MEM", "Individual-MEM-Short", "Individual-MEM-Long"])
def test_memory_is_open_ended(read, category):
    given = record(category, meta=CAST, choices=None, instruction="", label=["red kite", "Tuesday"])
    (prompt,) = read(given, part="conversation_memory").prompts
    assert (prompt.column, prompt.answers) == ("MEM", ("red kite", "Tuesday"))
    assert prompt.question.startswith("Reply to the last message as Ada Quill")


def test_a_label_that_is_no_choice_is_kept_with_a_warning(read):
    reading = read(record(), record(label=["D"]))
    assert reading.prompts[1].answers == ("D",)
    assert "record 1: the label D is not among its choices" in reading.warnings[0]


def test_control_characters_that_stand_for_punctuation_are_repaired(read):
    reading = read(record(dialogue=[{"from": "Ada", "value": "It\x92s gone\x85"}]))
    assert (reading.prompts[0].turns[0].text, reading.repaired) == ("It’s gone…", 1)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (record(label=[]), "label: missing or empty"),
        (record(label=["sad"]), "label: expected a list of letters"),
        (record(choices=["glad", "sad"]), "choices: expected at least two options"),
        (record(dialogue=[{"from": "Ada"}]), "dialogue: every turn needs"),
        (record(meta={"lang": "fr"}), "meta.lang: expected en or zh"),
        (record("Individual-SA-RoleStile"), "Did you mean 'Individual-SA-RoleStyle'?"),
        (record("Individual-SA-RoleStyle", meta=CAST | {"name": "Cy"}), "meta.profile: has no entry for"),
    ],
)
def test_a_bad_record_is_named_and_the_others_keep_their_ids(read, bad, reason):
    reading = read(record(), bad, record())
    assert [prompt.item for prompt in reading.prompts] == ["emotional_perception:0", "emotional_perception:2"]
    assert reading.rejected[0].where.endswith("emotional_perception.json: record 1")
    assert reason in reading.rejected[0].reason


def test_absent_parts_are_listed(tmp_path):
    write_json(tmp_path / "socialbench/data/emotional_perception.json", [record()])
    assert read_socialbench(tmp_path).absent == ("self_awareness", "conversation_memory", "social_preference")


@needs_real_data
def test_real_records_are_all_read():
    reading = read_socialbench(real_data() / "socialbench/data/emotional_perception.json")
    assert (reading.read, reading.rejected) == (1209, ())
    assert {prompt.column for prompt in reading.prompts} == {"ED", "SU", "HSD"}
    (warning,) = reading.warnings
    assert "record 758" in warning
