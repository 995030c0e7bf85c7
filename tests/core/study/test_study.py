import re

import pytest
from pydantic import ValidationError

from rpa_core.config.rewards import resolve_rewards
from rpa_core.study.study import Study


def study(**values):
    return Study.model_validate({"name": "trial", "model": "m"} | values)


def test_a_heading_alone_asks_for_the_defaults_and_no_heading_leaves_the_stage_out():
    assert (study(sft=None).sft.epochs, study().sft, study().rl) == (2, None, None)


def test_a_method_inherits_shared_settings_unless_it_has_its_own():
    methods = study(rl={"steps": 7, "methods": ["grpo", {"method": "crpo", "name": "short", "steps": 3}]}).rl.resolved()
    assert {name: (m.method, m.steps) for name, m in methods.items()} == {"grpo": ("grpo", 7), "short": ("crpo", 3)}


def test_the_default_rewards_have_character_r1s_weights():
    rewards = resolve_rewards({}).values()
    assert [reward.weight for reward in rewards] == [0.35, 0.2, 0.1, 0.1, 0.05, 0.02, 0.01, 0.1, 0.05, 0.02]
    assert [reward.stream for reward in rewards] == ["task"] * 3 + ["style"] * 7


def test_rewards_can_be_reweighted_dropped_and_added():
    rewards = resolve_rewards(
        study(rewards={"bleu1": 0.5, "focus": 0, "own": {"weight": 1, "function": "a:b"}}).rewards
    )
    assert (rewards["bleu1"].weight, rewards["bleu1"].stream, rewards["own"].stream) == (0.5, "style", "task")
    assert "focus" not in rewards


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"name": "dr.grpo"}, "cannot be a name"),
        ({"name": "a/b"}, "cannot be a name"),
        ({"name": "v1"}, "MLflow reserves"),
        ({"model": ["a", "b"]}, "each needs a `name`"),
        ({"seeds": [1, 1]}, "listed twice"),
        ({"seeds": True}, "expected a number"),
        ({"data": {"validation": 0.5, "heldout": 0.5}}, "no characters to train on"),
        ({"data": {"dimensions": ["engagement"]}}, "applies only to the source 'characterbench'"),
        ({"sft": {"batch_size": 6, "micro_batch_size": 4}}, "no multiple"),
        ({"rl": {"methods": ["grpo", "grpo"]}}, "two models are called 'grpo'"),
        ({"rl": {"methods": [{"method": "grpo", "name": "sft"}]}}, "two models are called 'sft'"),
        ({"rl": {"group_size": 1, "methods": ["grpo"]}}, "group_size must be at least 2"),
        ({"rl": {"group_size": 2, "methods": [{"method": "crpo", "anchors": 2}]}}, "the replies of anchors (2)"),
        ({"rl": {"groups_per_step": 1, "methods": ["grpo"]}}, "updates_per_step (2) is more than"),
        ({"lora": {"modules": ["q_proj", "lm_head"]}}, "an adapter cannot be put on lm_head"),
        ({"rewards": {"blue1": 1}}, "Did you mean 'bleu1'?"),
        ({"rewards": {"pass@1": {"weight": 1, "function": "a:b"}}}, "cannot be a name"),
        ({"rewards": {"style": {"weight": 1, "function": "a:b"}}}, "the name of a metric"),
        ({"rewards": {"own": {"weight": 1, "function": "a.b"}}}, "module:function"),
        ({"rewards": dict.fromkeys(resolve_rewards({}), 0)}, "every reward has weight 0"),
        ({"evaluate": {"benchmarks": ["heldout", "heldout"]}}, "listed twice"),
        ({"evaluate": {"benchmarks": [{"name": "heldout", "language": "zh"}]}}, "in the data's language"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, cause):
    with pytest.raises(ValidationError, match=re.escape(cause)):
        study(**values)
