import pytest

from rpa_core.arcane.manager import Consultation
from rpa_core.arcane.rewards import Returns
from rpa_core.arcane.stakeholder import QuestionRound
from rpa_core.config.agents import ManagerSettings
from rpa_core.config.rubrics import Criterion, Rubric

MANAGER = ManagerSettings(questions=2, asking_turns=2, min_criteria=1, max_criteria=2)
JUDGED, CHECKED = {"judge": "Is it right?"}, {"check": {"max_words": 9}}


def held(questions, *verifiers, status="written"):
    criteria = tuple(Criterion(name=f"c{index}", **one) for index, one in enumerate(verifiers))
    exchanges = (QuestionRound(("Why?",) * questions, "So."),) if questions else ()
    return Consultation("t", exchanges, "", Rubric(criteria=criteria) if criteria else None, status, "")


def test_the_return_is_the_utility_less_both_costs():
    group = [held(1, JUDGED, CHECKED), held(0, status="unparsed"), held(4, JUDGED, JUDGED), held(0, status="failed")]
    first, second = Returns(lambda _: [0.8, 0.0, None], MANAGER, 0.2, 0.1).score([group, [held(0, CHECKED)]])
    # 0.8 - 0.2 * 1/4 - 0.1 * 1.1/2. What does not parse is as low as the dearest worthless rubric.
    assert first.totals() == pytest.approx([0.695, -0.3, -0.3, None])
    assert second.totals() == [None]
