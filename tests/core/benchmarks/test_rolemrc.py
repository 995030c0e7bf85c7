import pytest

from rpa_core.benchmarks.rolemrc import read_rolemrc
from rpa_core.config.data import PromptSettings
from rpa_core.data.prompts.messages import messages
from tests.core.data.records import rolemrc_record, write_lines


def test_the_model_sees_the_rows_own_messages(tmp_path):
    record = rolemrc_record()
    record["question"] += [{"role": "Assistant", "content": "Oil,\u2028aye."}, {"role": "User", "content": "Which?"}]
    write_lines(tmp_path / "rolemrc/roleMRC_test.jsonl", [record])
    (prompt,) = read_rolemrc(tmp_path).prompts
    assert (prompt.item, prompt.reference) == ("roleMRC_test:0", record["reference"])
    expected = [{"role": message["role"].lower(), "content": message["content"]} for message in record["question"]]
    assert messages(prompt, PromptSettings().style(taught=False, form="plain")) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"task": "role_related_mrc_answer_no_narration-other"}, "task: expected"),
        ({"reference": ""}, "reference: missing"),
        ({"question": [{"role": "Narrator", "content": "x"}]}, "found 'Narrator'"),
        ({"question": [{"role": "Assistant", "content": "x"}]}, "must be the user's"),
    ],
)
def test_a_bad_row_is_rejected_and_the_next_keeps_its_id(tmp_path, change, cause):
    reading = read_rolemrc(write_lines(tmp_path / "roleMRC_test.jsonl", [rolemrc_record(**change), rolemrc_record()]))
    assert cause in reading.rejected[0].reason
    assert [prompt.item for prompt in reading.prompts] == ["roleMRC_test:1"]
