import pytest

from rpa_core.config.rewards import RewardSettings, resolve_rewards
from rpa_core.evaluation.metrics.rewards import score_rewards
from rpa_core.rewards.vector import RewardVector
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow, ScoreRow

STYLED = "<think><focus>Style</focus></think>\\boxed{Not today.}"


def prompt(item, **gold):
    return Prompt(item, "Ada", "Ada", "", (), **gold)


def reply(item, text=STYLED):
    return ReplyRow(item, "Ada", "Ada", "en", "", None, None, text, "Not today.", 9, finished=True, trimmed=True)


def scores(rows, item):
    return {row.metric: row.score for row in rows if row.item == item}


def test_replies_are_matched_by_id_and_only_metrics_that_apply_have_rows():
    prompts = [prompt("a", focus=("Style",), attribute="wit", reference="Not today."), prompt("b", focus=("Memory",))]
    rows = score_rewards(prompts, [reply("b", "plain"), reply("a")], RewardVector(resolve_rewards({})))
    full = scores(rows, "a")
    assert (full["reward"], full["task"], full["style"], len(full)) == pytest.approx((0.8, 0.45 / 0.65, 1, 13))
    assert scores(rows, "b") == {"reward": 0, "task": 0, "focus": 0, "format": 0}
    assert ScoreRow("format", "a", "Ada", "en", "Not today.", 1, "scored", trimmed=True) in rows


def test_an_unscored_reward_leaves_its_sums_unscored_and_the_other_stream_alone(tmp_path):
    (tmp_path / "mine.py").write_text("def failed(prompt, output): return None")
    rewards = resolve_rewards({"own": RewardSettings(weight=1, stream="style", function="mine:failed")})
    rows = score_rewards([prompt("a")], [reply("a")], RewardVector(rewards, tmp_path))
    assert scores(rows, "a") == {"reward": None, "style": None, "own": None, "task": 1, "format": 1}
    assert {row.metric for row in rows if row.status == "unscored"} == {"reward", "style", "own"}


def test_a_penalty_lowers_the_reward_and_keeps_its_stream_between_0_and_1():
    rewards = {"focus": RewardSettings(weight=1, stream="task"), "format": RewardSettings(weight=-3, stream="task")}
    found = scores(score_rewards([prompt("a", focus=("Style",))], [reply("a")], RewardVector(rewards)), "a")
    assert (found["reward"], found["task"]) == (-2, 0.25)


def test_an_item_to_which_no_reward_applies_is_not_counted_as_zero():
    vector = RewardVector({"bleu1": RewardSettings(weight=1, stream="style")})
    assert score_rewards([prompt("a")], [reply("a")], vector) == []


@pytest.mark.parametrize(
    ("items", "answered", "cause"),
    [
        ("ab", "a", "items without a reply: 1, such as b"),
        ("a", "ab", "replies to unknown items: 1, such as b"),
        ("a", "aa", "items with several replies"),
        ("aa", "a", "items listed twice"),
    ],
)
def test_replies_must_match_the_items_one_to_one(items, answered, cause):
    with pytest.raises(UserError, match=cause):
        score_rewards(map(prompt, items), list(map(reply, answered)), RewardVector(resolve_rewards({})))


def test_a_total_that_holds_a_judged_reward_names_its_judge():
    judged = RewardSettings(weight=1, rubric="role_style", judge="gpt", stream="style")
    vector = RewardVector(resolve_rewards({"voice": judged}), rubrics={"voice": lambda groups: [[0.5] for _ in groups]})
    rows = score_rewards([prompt("a")], [reply("a")], vector, {"gpt": "f00d"})
    assert {row.metric: (row.judge, row.judge_id) for row in rows} == {
        **dict.fromkeys(("reward", "style", "voice"), ("gpt", "f00d")),
        **dict.fromkeys(("task", "format"), (None, None)),
    }


def test_less_of_a_penalty_is_better():
    vector = RewardVector(resolve_rewards({"format": RewardSettings(weight=-1)}))
    rows = score_rewards([prompt("a")], [reply("a")], vector)
    assert {row.metric: row.better for row in rows} == {"reward": "higher", "task": "higher", "format": "lower"}


def test_a_total_that_can_leave_0_to_1_states_its_ends():
    rewards = {"focus": RewardSettings(weight=2, stream="task"), "format": RewardSettings(weight=-3, stream="task")}
    rows = score_rewards([prompt("a", focus=("Style",))], [reply("a")], RewardVector(rewards))
    assert {row.metric: (row.lowest, row.highest) for row in rows if row.highest} == {"reward": (-3, 2)}
