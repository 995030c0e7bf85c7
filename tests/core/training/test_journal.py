from dataclasses import replace

from rpa_core.training.rl.journal import Journal, reward_metrics
from rpa_core.types.rollouts import Turn
from rpa_core.types.rows import read_rows
from tests.core.algorithms.groups import group


def test_an_item_to_which_no_reward_applies_is_in_no_mean_of_rewards(tmp_path):
    rated, bare = group([0.5, 1.0]), group([(), ()], rewards=(), lengths=[3, 3])
    metrics = reward_metrics([rated, bare])
    assert (metrics["reward"], metrics["reply_tokens"]) == (0.75, 2)
    assert "reward" not in reward_metrics([bare])

    groups = [replace(one, prompt=replace(one.prompt, turns=(Turn("user", "Hi."),))) for one in (rated, bare)]
    Journal(tmp_path).rollouts(1, groups, [[-1, 1], [0, 0]], str)
    assert [row["reward"] for row in read_rows(tmp_path / "rollouts.jsonl")] == [0.5, 1.0, None, None]
