"""Figures that the CRPO authors' code gives."""

import json
from pathlib import Path

import pytest
import torch

from rpa_core.algorithms.history import History
from rpa_core.algorithms.losses import low_variance_kl, token_weights
from rpa_core.algorithms.method import Trace
from rpa_core.types.rollouts import Reward
from tests.core.algorithms.groups import STYLE, TASK, group
from tests.core.algorithms.groups import method as build

REFERENCE = json.loads((Path(__file__).parents[2] / "reference/rl_math.json").read_text())
INPUTS = REFERENCE["inputs"]
LOSSES = REFERENCE["policy_loss_on_grpo_advantages"]
MASK = torch.arange(5) < torch.tensor(INPUTS["reply_lengths"])[:, None]
NEW, OLD, FROZEN = (torch.tensor(INPUTS[key]) for key in ("logprobs", "old_logprobs", "ref_logprobs"))
ROWS = [slice(0, 4), slice(4, 8), slice(8, 12)]
GROUPS = [group(INPUTS["reward"][rows], lengths=INPUTS["reply_lengths"][rows]) for rows in ROWS]


def close(actual, expected):
    torch.testing.assert_close(actual.float(), torch.tensor(expected), atol=1e-4, rtol=0)


def update_loss(method, reference=None):
    """Group by group, as the learner adds it up."""
    advantages = torch.tensor(REFERENCE["advantages"]["grpo"])[:, None]
    shares = token_weights([MASK[rows] for rows in ROWS], method.mean, 5)
    traces = [
        Trace(group([0] * 4), MASK[rows], OLD[rows], None if reference is None else reference[rows]) for rows in ROWS
    ]
    return sum(
        (method.token_losses(NEW[rows], advantages[rows], trace) * share).sum()
        for rows, trace, share in zip(ROWS, traces, shares, strict=True)
    )


@pytest.mark.parametrize("name", ["grpo", "dr_grpo", "rloo"])
def test_advantages_in_the_group(name):
    close(torch.cat(build(name).advantages(GROUPS)), REFERENCE["advantages"][name])


@pytest.mark.parametrize("name", ["gspo", "dapo", "character_r1"])
def test_methods_whose_advantage_is_grpos_for_one_reward_and_short_replies(name):
    close(torch.cat(build(name).advantages(GROUPS)), REFERENCE["advantages"]["grpo"])


def test_remax_advantages():
    drawn = [group([*INPUTS["reward"][rows], INPUTS["greedy_reward"][rows.start]]) for rows in ROWS]
    remax = build("remax")
    close(torch.cat(remax.advantages(remax.collect([], lambda *_: drawn))), REFERENCE["advantages"]["remax"])


@pytest.mark.parametrize("name", ["reinforce_pp", "ppo"])
def test_reinforce_pp_advantages_which_are_ppos_while_its_critic_knows_nothing(name):
    close(torch.cat(build(name).advantages(GROUPS)), REFERENCE["advantages"]["reinforce_pp_per_token_gamma_1"])


def test_gdpo_advantages():
    rewards = tuple(Reward(name, 1.0, "task") for name in "abc")
    groups = [group(INPUTS["three_rewards"][rows], rewards) for rows in ROWS]
    close(torch.cat(build("gdpo", rewards).advantages(groups)), REFERENCE["advantages"]["gdpo_of_three_rewards"])


def test_crpo_advantages():
    groups = [group(INPUTS["task_and_style"][rows], (TASK, STYLE)) for rows in ROWS]
    expected = REFERENCE["advantages"]["crpo_both_streams_in_group_balance_half"]
    close(torch.cat(build("crpo", task_share=0.5).advantages(groups)), expected)


def test_low_variance_kl():
    close(low_variance_kl(NEW, FROZEN) * MASK, REFERENCE["low_variance_kl_per_token"])


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("grpo", "token_ratio_mean_of_reply_means"),
        ("dapo", "token_ratio_mean_over_tokens"),
        ("gspo", "sequence_ratio_mean_of_reply_means"),
        ("crpo", "sequence_ratio_mean_over_tokens"),
    ],
)
def test_losses(name, key):
    close(update_loss(build(name)), LOSSES[key])


def test_crpo_adds_beta_times_the_mean_token_kl():
    kl = torch.tensor(REFERENCE["low_variance_kl_per_token"]).sum().item() / sum(INPUTS["reply_lengths"])
    close(update_loss(build("crpo", kl=0.5), FROZEN), LOSSES["sequence_ratio_mean_over_tokens"] + 0.5 * kl)


@pytest.mark.parametrize("column", [0, 1])
def test_history_scaling(column):
    history = History()
    for batch, expected in zip(
        INPUTS["style_batches"], REFERENCE["history_scaled_style_batches"]["values"], strict=True
    ):
        rewards = torch.tensor(batch)[:, column]
        history = history.updated(rewards, 0.99)
        close(history.scale(rewards), [row[column] for row in expected])
