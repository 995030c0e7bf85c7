import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpa_core.config.rewards import BUILT_IN_REWARDS
from rpa_core.rewards.built_in import FUNCTIONS
from rpa_core.types.output_format import FOCUS_LABELS, split_output
from rpa_core.types.rollouts import NOT_APPLICABLE, Prompt
from rpa_core.types.words import tokenize

STYLE = ["bleu1", "bleu2", "bleu3", "bleu4", "rouge1", "rouge2", "rougeL"]


def score(name, text, **gold):
    return FUNCTIONS[name](Prompt("a:0", "Ada", "Ada", "", (), **gold), split_output(text))


def style(text, reference):
    return [score(name, text, reference=reference) for name in STYLE]


def thought(tag, *texts):
    return "<think>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</think>"


def test_every_built_in_reward_has_a_function():
    assert list(FUNCTIONS) == list(BUILT_IN_REWARDS)


def test_words_are_lower_cased_and_chinese_is_split_by_character():
    assert tokenize("Don’t STOP, café! 我有２只cat。") == ("don't", "stop", "café", "我", "有", "2", "只", "cat")


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        (["Style"], 1),
        (["Style", "Style"], 1),
        (["Memory"], 0),
        ([], 0),
        (["Style", "x"], 2 / 3),
        (FOCUS_LABELS, 2 / 11),
    ],
)
def test_focus_is_the_f1_of_the_labels(named, expected):
    assert score("focus", thought("focus", *named), focus=("Style",)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["keeps nine bees"], 1),
        (["keeps ten bees"], 2 / 3),
        (["bees"], math.exp(1 - 3)),
        (["keeps ten bees"] * 3, 2 / 3),
        (["keeps nine bees", "a wild guess"], 1 / 2),
        ([], 0),
    ],
)
def test_the_attribute_earns_its_bleu1_and_more_texts_earn_no_more(texts, expected):
    assert score("focus_attr", thought("focus_attr", *texts), attribute="Keeps nine bees.") == pytest.approx(expected)


def test_format_needs_a_thought_and_a_box_and_style_needs_neither():
    texts = ["<think>a</think>\\boxed{b c}", "a</think>\\boxed{b c}", "<think>a</think>b c", "b c", "<think>b c"]
    assert [score("format", text) for text in texts] == [1, 1, 0, 0, 0]
    assert [score("rouge1", text, reference="b c") for text in texts] == [1, 1, 1, 1, 0]


def test_style_matches_a_worked_example():
    # 5 of 6 words, 3 of 5 pairs, 2 of 4 triples and 1 of 3 runs of four match. The reference has 7 words.
    brevity = math.exp(1 - 7 / 6)
    bleu = [brevity * math.prod([5 / 6, 3 / 5, 2 / 4, 1 / 3][:n]) ** (1 / n) for n in (1, 2, 3, 4)]
    rouge = [2 * 5 / (6 + 7), 2 * 3 / (5 + 6), 2 * 5 / (6 + 7)]
    assert style("The cat sat on a mat.", "the cat sat on my old mat") == pytest.approx(bleu + rouge)


def test_chinese_is_scored_by_character():
    assert style("我喜欢猫", "我喜欢狗。") == pytest.approx(
        [3 / 4, (1 / 2) ** (1 / 2), (1 / 4) ** (1 / 3), 0, 3 / 4, 2 / 3, 3 / 4]
    )


@pytest.mark.parametrize("reply", ["No.", "Not today.", "好", "上船吧，客官。"])
def test_an_exact_match_earns_everything_however_short(reply):
    assert style(reply, reply) == pytest.approx([1] * 7)


@pytest.mark.parametrize("reply", ["", "...", "something else."])
def test_a_reply_that_shares_no_word_earns_nothing(reply):
    assert style(reply, "Not today.") == [0] * 7


@pytest.mark.parametrize("gold", [{}, {"attribute": "", "reference": "..."}])
def test_without_gold_only_format_applies(gold):
    assert [name for name in FUNCTIONS if score(name, "b", **gold) is not NOT_APPLICABLE] == ["format"]


@given(st.text("ab 猫。"), st.text("ab 猫。"))
def test_style_lies_between_0_and_1(reply, reference):
    assert all(0 <= value <= 1 for value in style(reply, reference + " a"))
