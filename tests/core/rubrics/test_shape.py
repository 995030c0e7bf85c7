import pytest

from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.editing import count_problem, shares_problem, shortened, verifier_problem
from rpa_core.rubrics.scoring import grade

CODE = "def evaluate(workflow, context):\n    return 1"


def judged(name, weight):
    return {"name": name, "weight": weight, "judge": "Is it right?"}


def staged(*weights):
    return Rubric(stages=[{"name": f"s{n}", "criteria": [judged(f"c{n}", w)]} for n, w in enumerate(weights)])


def test_the_number_of_criteria():
    assert [count_problem(staged(*[1] * count), 2, 3) is None for count in (1, 2, 3, 4)] == [False, True, True, False]


def test_the_stages_shares():
    assert shares_problem(staged(2, 5, 3)) is None
    assert "gate stage has 50%" in shares_problem(staged(5, 2, 3))
    assert "verification stage has 60%" in shares_problem(staged(2, 6, 2))
    assert "has 2" in shares_problem(staged(1, 1))


@pytest.mark.parametrize(
    ("verifiable", "other"),
    [
        ({"code": CODE}, {"code": "def evaluate(:"}),
        ({"judge": "Totals match up."}, {"judge": "Good?"}),
        ({"check": {"required": "tax", "forbidden": "fee"}}, {"check": {"required": "Tax", "forbidden": "tax"}}),
    ],
)
def test_a_criterion_that_cannot_be_verified_is_named(verifiable, other):
    assert verifier_problem(Rubric(criteria=[{"name": "a", **verifiable}])) is None
    assert "'b' cannot" in verifier_problem(Rubric(criteria=[{"name": "a", **verifiable}, {"name": "b", **other}]))


@pytest.mark.parametrize(("code_rules", "weights"), [(True, {"b": 4, "c": 1, "d": 5}), (False, {"b": 5, "d": 5})])
def test_a_shortened_rubric_keeps_its_stages_shares_and_its_gate(code_rules, weights):
    gate = [judged("a", 1), judged("b", 3), {"name": "c", "code": CODE}]
    whole = Rubric(
        stages=[{"name": "g", "pass_points": 3, "criteria": gate}, {"name": "q", "criteria": [judged("d", 5)]}]
    )
    short = shortened(whole, 1, code_rules=code_rules)
    assert {one.name: one.weight for one in short.every_criterion()} == pytest.approx(weights)
    assert short.stages[0].pass_points == pytest.approx(3)
    assert grade(short, dict.fromkeys(weights, 1.0) | {"d": 0.0}, gates=True).score == pytest.approx(0.5)
    assert shortened(whole, None, code_rules=True) == whole
