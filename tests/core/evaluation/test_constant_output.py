from dataclasses import replace

import pytest

from rpa_core.config.rewards import FORM_REWARDS, resolve_rewards
from rpa_core.evaluation.metrics.rewards import best_constant_output, best_labels
from rpa_core.rewards.vector import RewardVector
from rpa_core.types.rollouts import Prompt

VECTOR = RewardVector(resolve_rewards({}))
ITEMS = [Prompt(f"a:{n}", "", "", "", (), focus=(label,)) for n, label in enumerate(["Memory"] * 3 + ["Style"])]


@pytest.mark.parametrize(
    ("gold", "labels"),
    [
        ([["Memory"]] * 3 + [["Style"]], ("Memory",)),
        ([["Memory"], ["Style"]], ("Style", "Memory")),
        ([["Memory", "Style"], ["Memory"], ["Memory"]], ("Memory",)),
    ],
)
def test_the_best_constant_guess_may_name_several_labels(gold, labels):
    assert best_labels(gold) == labels


def test_the_form_and_the_commonest_label_earn_reward_with_no_reading():
    means = best_constant_output(ITEMS, VECTOR, set()).means
    assert (means["reward"], means["focus"], means["format"]) == pytest.approx((0.35 * 3 / 4 + 0.1, 3 / 4, 1))


def test_words_that_every_reference_has_earn_style_with_no_reading():
    items = [replace(item, reference=f"Aye, {word}.") for item, word in zip(ITEMS, "abcd", strict=True)]
    best = best_constant_output(items, VECTOR, set(FORM_REWARDS))
    assert best.text == "Aye, a."
    assert best.means["rouge1"] == pytest.approx((1 + 3 / 2) / 4)
    assert best.means.keys().isdisjoint({"task", *FORM_REWARDS})
