import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpa_core.config.rewards import SHIPPED_RUBRICS
from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.files import dump_rubric, load_rubric, parse_rubric
from rpa_core.types.errors import UserError

RUBRIC = "format: 1\ncriteria:\n  - name: modest\n    weight: 2\n    check: {forbidden: [no, 100, 3.10]}\n"


@pytest.mark.parametrize("name", SHIPPED_RUBRICS)
def test_a_shipped_rubric_has_a_question_and_a_classifier(name):
    (criterion,) = load_rubric(name).every_criterion()
    assert "?" in criterion.judge
    assert criterion.classifier == name


@pytest.mark.parametrize("saved", [RUBRIC, "\ufeff" + RUBRIC.replace("\n", "\r\n\r\n")])
def test_words_stay_as_they_were_typed(tmp_path, saved):
    (tmp_path / "mine.yaml").write_bytes(saved.encode())
    (criterion,) = load_rubric("mine.yaml", tmp_path).every_criterion()
    assert (criterion.weight, criterion.check.forbidden) == (2, ("no", "100", "3.10"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weight", "wieght", r"mine.yaml:4: criteria\[0\].wieght: unknown key.*'weight'"),
        ("weight: 2", "weight: -2", "needs a criterion with a positive weight"),
        ("weight: 2", "judge: Is it?", r"mine.yaml:3: .*either a `check`"),
        ("forbidden: [no, 100, 3.10]", "pattern: '('", r"mine.yaml:5: .*not a regular expression"),
        ("forbidden: [no, 100, 3.10]", "file_type: xlsx or csv", r"mine.yaml:5: .*expected an extension"),
        ("forbidden: [no, 100, 3.10]", "pattern: '(a{999}){999}'", r"mine.yaml:5: .*more than 100,000 parts"),
        ("forbidden: [no, 100, 3.10]", f"pattern: '{'(' * 20}a{')+' * 20}'", r"mine.yaml:5: .*100,000 parts"),
        pytest.param("forbidden: [no, 100, 3.10]", f"pattern: '{'(' * 999}'", r"mine.yaml:5: .*nested too", id="deep"),
        ("weight: 2", "out_of: 2", r"mine.yaml:3: .*`out_of` is for"),
        (
            "criteria:",
            "stages:\n- name: a\n  max_points: 9\n  pass_points: 5\n  criteria:",
            r"mine.yaml:3: .*2 at most",
        ),
        ("forbidden: [no, 100, 3.10]", "required: Is it?", r"mine.yaml:5: .*'\?' needs quotes"),
        ("format: 1", "format: 2", r"mine.yaml:1: format: .*format 2"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    (tmp_path / "mine.yaml").write_text(RUBRIC.replace(old, new))
    with pytest.raises(UserError, match=message):
        load_rubric("mine.yaml", tmp_path)


def test_repeats_side_by_side_do_not_multiply():
    pattern = r"(\d{4})+-[(]{100}\({100}(ab){100}" * 5
    assert (
        parse_rubric(f"criteria: [{{name: a, check: {{pattern: '{pattern}'}}}}]").criteria[0].check.pattern == pattern
    )


def test_a_name_too_long_for_a_file_is_no_file():
    with pytest.raises(UserError, match="there is no file"):
        load_rubric("Is the reply in character? " * 20)


def test_a_rubric_is_written_as_a_person_would_type_it():
    typed = """\
stages:
  - name: gate
    pass_points: 0.5
    criteria:
      - name: sheet
        weight: 1
        check:
          file_type: [xlsx, csv]
      - name: sums
        weight: -2
        code: |
          def evaluate(workflow, context):
              return 2
"""
    assert dump_rubric(parse_rubric(typed)) == typed


TEXTS = st.text(st.sampled_from("a1 \n\t\r#:-'\"\\<|~é\x85\u2028\ufeff\0")).filter(str.strip) | st.sampled_from(
    ["null", "<<"]
)


@given(TEXTS, TEXTS, st.floats(1e-9, 1e20))
def test_any_rubric_reads_back_as_it_was_written(name, text, weight):
    criteria = [{"name": name, "weight": weight, "code": text}, {"name": "b", "check": {"required": [text, name]}}]
    rubric = Rubric(description=text, criteria=criteria)
    assert parse_rubric(dump_rubric(rubric)) == rubric


def test_a_rubrics_identity_holds_only_what_was_set_and_no_description():
    described = parse_rubric(RUBRIC.replace("weight: 2", "weight: 2\n    description: Plain."))
    check = {"forbidden": ["no", "100", "3.10"]}
    assert described.identity() == [{"name": "all", "criteria": [{"name": "modest", "weight": 2, "check": check}]}]
    assert parse_rubric(f"max_points: 1\n{RUBRIC}").identity() != described.identity()
