import pytest
import torch

from rpa_core.algorithms.advantages import reward_table, reward_tensor, weighted_sum
from rpa_core.config.rewards import RewardSettings, resolve_rewards
from rpa_core.config.rubrics import Rubric
from rpa_core.rewards.rubrics import CharacterRewards
from rpa_core.rewards.vector import RewardVector
from rpa_core.rubrics.verify_replies import Verifiers
from rpa_core.types.rollouts import Group, Prompt, Reward, Turn


def rubric(word, word_weight, short_weight):
    stages = {
        "style": {"name": "word", "weight": word_weight, "check": {"required": word}},
        "task": {"name": "short", "weight": short_weight, "check": {"max_words": 1}},
        "held out": {"name": "secret", "weight": 50, "check": {"min_words": 1}},
    }
    return Rubric.model_validate({"stages": [{"name": name, "criteria": [one]} for name, one in stages.items()]})


def prompt(character):
    return Prompt("1", character, character, "", (Turn("user", "Hi."),))


@pytest.fixture
def vector():
    rubrics = {"Ann": rubric("bread", 3, 1), "Bo": rubric("tide", 1, -1)}
    rewards = resolve_rewards({"built_in": RewardSettings(weight=0), "character": RewardSettings(weight=2)})
    return RewardVector(rewards, characters=CharacterRewards(rubrics, 2, Verifiers(None, None)))


def test_each_prompt_is_scored_by_its_own_characters_criteria_weights_and_streams(vector):
    ann, bo, stranger = vector.score_groups([(prompt(name), ["bread", "the tide"]) for name in ("Ann", "Bo", "Cy")])
    assert ann.rewards == (Reward("rubric/word", 1.5, "style"), Reward("rubric/short", 0.5, "task"))
    assert (ann.totals(), ann.totals("style"), bo.totals()) == ([2, 0], [1.5, 0], [-2, 2])
    assert stranger.rewards == ()


def test_a_method_with_one_weight_for_each_dimension_still_sums_to_each_characters_own_total(vector):
    assert [reward.name for reward in vector.rewards] == ["rubric/word", "rubric/short"]
    weights = reward_tensor([reward.weight for reward in vector.rewards])
    for name, expected in (("Ann", [2.0, 0.0]), ("Bo", [-2.0, 2.0])):
        group = Group(prompt(name), (), (), vector.score(prompt(name), ["bread", "the tide"]))
        torch.testing.assert_close(weighted_sum(reward_table(group, vector.rewards), weights), reward_tensor(expected))
