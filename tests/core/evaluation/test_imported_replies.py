import pytest

from rpa_core.evaluation.imported_replies import read_replies, read_verdicts
from rpa_core.types.errors import UserError
from tests.core.data.records import write_lines


def test_unknown_repeated_and_missing_ids_are_all_named(tmp_path):
    file = write_lines(tmp_path / "r.jsonl", [{"id": item, "reply": "x"} for item in ("a:0", "b:9", "a:0")])
    with pytest.raises(UserError) as refusal:
        read_replies(file, ["a:0", "a:1"])
    for named in ("1 unknown id: 'b:9' (line 2)", "1 repeated id: 'a:0' (lines 1 and 3)", "1 missing id: a:1"):
        assert f"{file}: {named}" in str(refusal.value)


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    file = tmp_path / "r.jsonl"
    file.write_bytes('\ufeff{"id": "a:0", "reply": "x\u2028y"}\r\n\r\n{"id": "a:1", "reply": null}\r\n\r\n'.encode())
    assert read_replies(file, ["a:0", "a:1", "a:2"], partial=True) == {"a:0": "x\u2028y", "a:1": None}


def test_a_verdict_is_a_number_or_nothing(tmp_path):
    given = [3, "2.5", None, float("nan")]
    file = write_lines(tmp_path / "v.jsonl", [{"id": f"a:{n}", "verdict": value} for n, value in enumerate(given)])
    assert list(read_verdicts(file, [f"a:{n}" for n in range(4)]).values()) == [3, 2.5, None, None]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "a:1", "verdict": "good"}', "expected a number"),
        ('{"id": "a:1", "verdict": true}', "expected a number"),
        ('{"id": "a:1", "verdict": 1e999}', "expected a number"),
        ('{"id": "a:1", "score": 1}', 'expected an object with "id" and "verdict"'),
        ('{"id": "a:1", "verd', "one whole JSON object on each line"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "v.jsonl").write_text('{"id": "a:0", "verdict": 1}\n' + line)
    with pytest.raises(UserError, match=rf"v\.jsonl:2: .*{cause}"):
        read_verdicts(tmp_path / "v.jsonl", ["a:0", "a:1"])
