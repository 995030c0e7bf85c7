import pytest

from rpa_core.data.readers.folder import read_own_data
from rpa_core.data.readers.yaml_characters import read_character_file
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Prompt, Turn

MIRA = """\
name: Mira
profile: Keeps bees.
dialogues:
  - focus: [Memory, Style]
    turns:
      - character: Mind the hive.
      - user: How many are there?
    attribute: nine hives
    reply: Nine, dear.
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mira.yaml").write_text(text, encoding="utf-8")
        return read_own_data(tmp_path)

    return read


def test_a_dialogue_becomes_a_prompt(read):
    assert read(MIRA + "split: heldout\nlanguage: zh\n").prompts == (
        Prompt(
            item="mira:0",
            character="Mira",
            name="Mira",
            profile="Keeps bees.",
            turns=(Turn("character", "Mind the hive."), Turn("user", "How many are there?")),
            language="zh",
            focus=("Memory", "Style"),
            attribute="nine hives",
            reference="Nine, dear.",
            split="heldout",
        ),
    )


@pytest.mark.parametrize("reply", ["No", "true", "null", "3.10", "007", "12:30", "2024-01-02", "~", "="])
def test_a_reply_stays_as_it_was_typed(read, reply):
    assert read(MIRA.replace("Nine, dear.", reply)).prompts[0].reference == reply


def test_text_that_a_hash_cuts_short_is_pointed_out(read):
    (warning,) = read(MIRA.replace("Nine, dear.", "You are my #1 helper.")).warnings
    assert "mira.yaml:9: dialogues[0].reply: everything from # on is read as a comment" in warning
    assert read(MIRA.replace("Nine, dear.", '"You are my #1 helper." # kind')).warnings == ()


def test_gold_is_optional_and_a_missing_reply_is_pointed_out(read):
    reading = read(MIRA + "  - turns: [{user: Hello}]\n")
    bare = reading.prompts[1]
    assert (bare.focus, bare.attribute, bare.reference) == ((), None, None)
    assert "1 of 2 dialogues have no reply" in reading.warnings[0]


@pytest.mark.parametrize(
    ("dialogue", "where", "reason"),
    [
        ("{turns: [{user: Hi}], focus: Memmory}", ".focus", "unknown label 'Memmory'. Did you mean 'Memory'?"),
        ("{turns: [{user: Hi}], replay: Yes}", ".replay", "unknown key. Did you mean 'reply'?"),
        ("{turns: [{usr: Hi}]}", ".turns[0].usr", "unknown key. Did you mean 'user'?"),
        ("{turns: [{character: Hi}]}", ".turns", "the last turn must be the user's"),
        ("{turns: [{user: Hi, character: Ho}]}", ".turns[0]", "a turn is either"),
        ("{turns: [{user: }]}", ".turns[0]", "the turn is empty"),
        ("{turns: []}", ".turns", "must not be empty"),
        ("{turns: [{user: Hi}], reply: [waves]}", ".reply", "expected text, but found a list"),
        ("{turns: [{user: Hi}], reply: <think>a</think>b}", ".reply", "holds <think>"),
        ("Hello", "", "expected lines of `key: value`"),
    ],
)
def test_a_bad_dialogue_is_named_and_the_rest_keep_their_ids(read, dialogue, where, reason):
    reading = read(MIRA + f"  - {dialogue}\n  - turns: [{{user: Bye}}]\n")
    (rejected,) = reading.rejected
    assert rejected.where.endswith(f"mira.yaml:10: dialogues[1]{where}")
    assert rejected.reason.startswith(reason)
    assert ([prompt.item for prompt in reading.prompts], reading.read) == (["mira:0", "mira:2"], 2)


def test_a_mistake_about_the_character_itself_stops_the_reading(read):
    with pytest.raises(UserError, match=r"mira\.yaml:10: split: unknown value 'held-out'\. Did you mean 'heldout'"):
        read(MIRA + "split: held-out\n")


def test_a_folder_is_read_for_its_yaml_files_alone(read, tmp_path):
    (tmp_path / "oak.yml").write_text(MIRA.replace("Mira", "Oak"))
    (tmp_path / "._mira.yaml").write_bytes(b"\0\5")
    (tmp_path / "notes.txt").write_text("to do")
    assert [prompt.item for prompt in read(MIRA).prompts] == ["mira:0", "oak:0"]


def test_two_files_may_not_share_ids(read, tmp_path):
    (tmp_path / "mira.yml").write_text(MIRA)
    reading = read(MIRA)
    assert (len(reading.prompts), "the ids of another file's" in reading.rejected[0].reason) == (1, True)


def test_other_files_beside_labelled_dialogues_change_no_item(read, tmp_path):
    (tmp_path / "notes.md").write_text("# Plans\nWrite more.")
    (tmp_path / "scores.json").write_text("[1, 2]")
    assert read(MIRA).prompts == read_character_file(tmp_path / "mira.yaml", "mira").prompts != ()


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(UserError, match="holds no card, character or chat"):
        read_own_data(tmp_path)
    with pytest.raises(UserError, match="no such file or folder"):
        read_own_data(tmp_path / "nowhere")
