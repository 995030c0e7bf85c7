import numpy as np
import pytest

from rpa_core.config.rubrics import Check
from rpa_core.rubrics import checks
from rpa_core.rubrics.checks import run_check
from rpa_core.rubrics.classifiers import diversity, instruction_following, role_knowledge, role_style
from rpa_core.types.rollouts import Prompt, Turn

ASKED = (Turn("user", "Will it rain on us today?"),)
PROMPT = Prompt("a:0", "Ada", "Ada", "She keeps bees on the roof. She hates tea.", ASKED)


def by_topic(texts):
    """An embedder that knows three topics."""
    vectors = np.array([[topic in text for topic in ("bees", "tea", "rain")] + [1e-9] for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        ({"max_words": 2}, "Good day!", "A good day"),
        ({"min_words": 3}, "你好吗", "你好"),
        ({"required": "see a doctor"}, "Please, SEE a doctor.", "A doctor, see?"),
        ({"forbidden": ["cure", "!"]}, "It is secure.", "A Cure."),
        ({"forbidden": ["cure", "!"]}, "It is secure.", "It is secure!"),
        ({"pattern": r"\d mg", "max_words": 3}, "Take 5 mg", "Take 5 mg now"),
        ({"pattern": r"\d mg"}, "Take 5 mg", "Take some"),
    ],
)
def test_checks(check, passes, fails):
    assert [run_check(Check(**check), text) for text in (passes, fails)] == [1, 0]


def test_a_pattern_that_runs_away_is_unscored(monkeypatch):
    monkeypatch.setattr(checks, "PATTERN_SECONDS", 0.01)
    assert run_check(Check(pattern=r"^(a|aa)+$"), "a" * 200 + "b") is None


def test_knowledge_pays_for_the_profiles_topics_and_not_for_reciting_it():
    replies = ["My bees are restless.", "It looks like rain.", "She keeps bees on the roof.", "bees " * 6]
    assert role_knowledge(PROMPT, replies, by_topic) == pytest.approx([1, 0, 0, 1 / 4], abs=1e-6)


def test_instruction_following_pays_for_an_answer_and_not_for_an_echo():
    replies = ["No rain before dusk.", "My bees are restless.", "Will it rain on us today?"]
    assert instruction_following(PROMPT, replies, by_topic) == pytest.approx([1, 0, 0], abs=1e-6)


def test_style_has_three_parts():
    replies = ["I would not, dear.", "我不去。", "I would not", "As an AI, I would not.", "1. Bees\n2. Tea"]
    assert role_style(PROMPT, replies, by_topic) == pytest.approx([1, 1, 2 / 3, 2 / 3, 0])


def test_diversity_is_against_the_other_replies():
    replies = ["Good day, dear.", "Good day, dear.", "Good heavens!", "no no no no"]
    assert diversity(PROMPT, replies, by_topic) == pytest.approx([0, 0, 1 / 2, 2 / 4])
