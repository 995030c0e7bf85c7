"""Settings of the RL methods that cannot work are refused when the study loads."""

import re
from typing import get_args

import pytest

from rpa_core import UserError, load_study
from rpa_core.config.methods import MethodSettings

TWO_REWARDS = "rewards: {built_in: 0, bleu1: 1, rouge1: 1}\n"
PERSONAGYM = "data: {source: personagym}\nrewards: {built_in: 0, role_style: 1, diversity: 1}\n"


def load(tmp_path, methods, rest=""):
    (tmp_path / "study.yaml").write_text(f"model: some/model\nrl:\n  methods: [{methods}]\n{rest}")
    return load_study(tmp_path / "study.yaml").rl.resolved()


def test_every_method_loads_by_its_name_alone_and_has_a_class(tmp_path):
    from rpa_core.algorithms.registry import METHODS

    names = {name for kind in get_args(MethodSettings) for name in get_args(kind.model_fields["method"].annotation)}
    assert set(load(tmp_path, ", ".join(METHODS))) == names - {"custom"}


@pytest.mark.parametrize(
    ("methods", "rest", "reason"),
    [
        ("rloo", "  group_size: 1\n", "rloo: group_size must be at least 2"),
        ("{method: crpo, anchors: 8}", "", "group_size (8) includes the replies of anchors (8), and the policy needs"),
        ("{method: ppo, group_size: 1, groups_per_step: 1}", "", "a step needs at least 2 replies"),
        ("{method: moa, replay: true, group_size: 2}", "", "the replies of guidance (1) and replay (1), and the"),
        ("{method: crpo, guidance: true}", PERSONAGYM, "guidance needs replies to follow"),
        ("moa_ppo", "rewards: {built_in: 0, bleu1: 1}\n", "the study has only 'bleu1'"),
        ("oar_g", TWO_REWARDS + "prompt: {form: plain}\n", "the form `plain` has none"),
        ("{method: oar_p, form: plain}", TWO_REWARDS, "the form `plain` has none"),
        ("moa", PERSONAGYM, "guidance needs replies to follow"),
        ("{method: moa, guide_from: references}", PERSONAGYM + "teacher: {source: a/b}\n", "needs replies to follow"),
        ("{method: moa, guide_from: teacher}", "", "the study has no `teacher`"),
        ("{method: grpo, reply_states: 3}", "", "t-SNE needs at least 10"),
        ("{method: grpo, gae_lambda: 0.9}", "", "unknown key"),
        ("neeko", "", "list it under sft.methods"),
        ("'my-methods:Mine'", "", "is not of the form module:Class"),
        ("remx", "", "Did you mean 'remax'?"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_reason(tmp_path, methods, rest, reason):
    with pytest.raises(UserError, match=re.escape(reason)):
        load(tmp_path, methods, rest)


@pytest.mark.parametrize(
    ("methods", "rest"),
    [
        ("ppo, reinforce_pp, remax", "  group_size: 1\n"),
        ("moa", PERSONAGYM + "teacher: {source: a/b}\n"),
        ("moa_ppo, {method: moa, guidance: false}", PERSONAGYM),
    ],
)
def test_their_neighbours_that_can_work_load(tmp_path, methods, rest):
    assert load(tmp_path, methods, rest)


def test_a_users_method_is_named_after_its_class_and_gets_only_its_options(tmp_path):
    methods = load(tmp_path, "'mine:First', {method: 'mine:First', name: second, options: {alpha: 2}}")
    assert {name: method.arguments() for name, method in methods.items()} == {"First": {}, "second": {"alpha": 2}}
