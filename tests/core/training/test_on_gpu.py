import pytest
import torch

from rpa_core.algorithms.registry import METHODS
from tests.core.training.learners import by_liked_tokens, make_learner
from tests.core.training.runs import TRAIN, Killed, base, curves, kill_at, rl, sft
from tests.core.training.test_step import gain
from tests.tiny import save_tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and RPA_TEST_GPU=1")


@pytest.mark.parametrize("name", METHODS)
def test_every_method_raises_a_reward_in_bfloat16_with_a_fresh_sampler(name):
    learner = make_learner(name, dtype=torch.bfloat16, device="cuda")
    goal = by_liked_tokens(learner.policy.network)
    assert learner.policy.flash and gain(learner, goal, steps=12) > 0.2
    assert learner.learn(learner.collect(TRAIN, goal, 99).groups).metrics["sampler_gap"] < 0.1


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("tuning", ["lora", "qlora", "full"])
def test_sft_learns_and_rl_goes_on_from_it_through_a_kill(tuning, checkpointing, tmp_path):
    if tuning == "qlora":
        pytest.importorskip("bitsandbytes")
    start = base(save_tiny_model(tmp_path / "tiny", hidden_size=64, head_dim=16))
    given = {"tuning": tuning, "compute": {"dtype": "bfloat16", "gradient_checkpointing": checkpointing}}
    sft(start, tmp_path / "sft", **given)
    (_, first), *_, (_, last) = curves(tmp_path / "sft")["loss"]
    assert last < first - 0.3
    taught = start.trained(tmp_path / "sft/model")
    with pytest.raises(Killed):
        rl(taught, tmp_path / "rl", progress=kill_at(3), learning_rate=1e-3, **given)
    assert rl(taught, tmp_path / "rl", learning_rate=1e-3, **given).facts["steps"] == 6
    logged = curves(tmp_path / "rl")
    assert logged["kl"][0] == (1, pytest.approx(0, abs=1e-6)) and logged["kl"][-1][1] > 0
    assert max(gap for _, gap in logged["sampler_gap"]) < 0.1
