import pytest

from rpa_core.config.rewards import RewardSettings, resolve_rewards
from rpa_core.rewards.vector import RewardVector
from rpa_core.types.rollouts import Prompt, Reward

PERFECT = "<think><focus>Style</focus><focus_attr>dry wit</focus_attr></think>\\boxed{Not on a Sunday, dear.}"


def prompt(**gold):
    return Prompt("a:0", "Ada", "Ada", "", (), **gold)


def test_a_perfect_reply_earns_every_weight():
    gold = prompt(focus=("Style",), attribute="dry wit", reference="Not on a Sunday, dear.")
    scores = RewardVector(resolve_rewards({})).score(gold, [PERFECT, ""])
    assert scores.totals() == pytest.approx([1, 0])
    assert scores.totals("task") == pytest.approx([0.65, 0])


def test_rewards_without_gold_are_absent_for_the_group():
    scores = RewardVector(resolve_rewards({})).score(prompt(focus=("Style",)), [PERFECT, "b"])
    assert scores.rewards == (Reward("focus", 0.35, "task"), Reward("format", 0.1, "task"))
    assert scores.values == ((1, 1), (0, 0))


def test_unscored_and_not_applicable_differ_from_zero(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from rpa_core.types.rollouts import NOT_APPLICABLE\n"
        "def judge(prompt, output):\n"
        "    return {'zero': 0, 'none': None, 'nan': float('nan'), 'skip': NOT_APPLICABLE}[output.reply]\n"
    )
    vector = RewardVector({"own": RewardSettings(weight=2, stream="style", function="mine:judge")}, tmp_path)
    assert vector.rewards == (Reward("own", 2, "style"),)
    assert vector.score(prompt(), ["zero", "none", "nan"]).values == ((0,), (None,), (None,))
    masked = vector.score(prompt(), ["zero", "skip"])
    assert (masked.rewards, masked.values) == ((), ((), ()))
