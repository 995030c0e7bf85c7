import pytest

from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.scoring import Grade, grade


def criteria(**weights):
    return [{"name": name, "weight": weight, "judge": "?"} for name, weight in weights.items()]


def gated(on_failure):
    return Rubric(
        stages=[
            {"name": "first", "criteria": criteria(a=2)},
            {"name": "gate", "criteria": criteria(b=2, c=2), "pass_points": 3, "on_failure": on_failure},
            {"name": "last", "criteria": criteria(d=4)},
        ]
    )


def test_weights_count_and_a_penalty_takes_points():
    rubric = Rubric(criteria=criteria(a=3, b=1, c=-2))
    assert grade(rubric, {"a": 1, "b": 0.5, "c": 0}, gates=True) == Grade(3.5 / 4, 1)
    assert grade(rubric, {"a": 1, "b": 0.5, "c": 1}, gates=True) == Grade(1.5 / 4, 1)
    assert grade(rubric, {"a": 0, "b": 0, "c": 1}, gates=True) == Grade(0, 1)


def test_the_score_is_over_the_scored_criteria():
    rubric = Rubric(criteria=criteria(a=3, b=1, c=-4))
    assert grade(rubric, {"a": 0.5, "b": None, "c": None}, gates=True) == Grade(0.5, 3 / 8)
    assert grade(rubric, {"a": None, "b": None, "c": None}, gates=True) == Grade(None, 0)
    assert grade(rubric, {"a": 0.5, "c": 0}, gates=True) == Grade(0.5, 1)


def test_a_stage_is_capped():
    rubric = Rubric(stages=[{"name": "any two", "criteria": criteria(a=1, b=1, c=1), "max_points": 2}])
    scores = [grade(rubric, dict(zip("abc", met, strict=True)), gates=True).score for met in ([1, 0, 0], [1, 1, 1])]
    assert scores == [0.5, 1]


@pytest.mark.parametrize(("on_failure", "score"), [("skip_remaining", 0.2), ("zero", 0), ("continue", 0.8)])
def test_a_failed_gate_acts_only_where_gates_do(on_failure, score):
    shares = {"a": 1, "b": 1, "c": 0, "d": 1}
    assert grade(gated(on_failure), shares, gates=True).score == pytest.approx(score)
    assert grade(gated(on_failure), shares, gates=False).score == pytest.approx(0.8)


def test_a_gate_that_cannot_be_decided_has_not_failed():
    assert grade(gated("zero"), {"a": 1, "b": 1, "c": None, "d": 1}, gates=True) == Grade(1, 0.8)
    assert grade(gated("zero"), {"a": 1, "b": 0, "c": None, "d": 1}, gates=True).score == 0


def test_the_total_has_a_cap_of_its_own_and_a_failed_gate_may_leave_points():
    stages = [
        {"name": "gate", "criteria": criteria(a=2), "pass_points": 1, "on_failure": "zero", "on_failure_score": 2},
        {"name": "rest", "criteria": criteria(b=8)},
    ]
    rubric = Rubric(stages=stages, max_points=8)
    scores = [grade(rubric, {"a": a, "b": b}, gates=True).score for a, b in ((1, 1), (1, 0.5), (0, 1))]
    assert scores == [1, 6 / 8, 2 / 8]
