import pytest
import torch

from rpa_core.types.errors import UserError
from tests.core.training.learners import by_liked_tokens, make_learner
from tests.core.training.runs import TRAIN


def one_step(learner):
    """Plain gradient descent, so that the weights show the gradient's size too."""
    learner.optimizer = torch.optim.SGD([{"params": group["params"]} for group in learner.optimizer.param_groups])
    lesson = learner.learn(learner.collect(TRAIN, by_liked_tokens(learner.policy.network), 0).groups)
    return lesson.metrics, learner.state()["weights"], learner.state()["parts"]


@pytest.mark.parametrize("name", ["grpo", "crpo", "dapo", "ppo", "oar_g"])
def test_groups_that_go_through_together_give_the_update_of_one_at_a_time(name):
    together, apart = (one_step(make_learner(name, updates=2, training_tokens=tokens)) for tokens in (10_000, 1))
    torch.testing.assert_close(together, apart, atol=1e-4, rtol=1e-4)


def test_a_lack_of_memory_in_mid_update_halves_the_micro_batch_and_changes_no_result(caplog):
    learner, passes = make_learner("grpo", training_tokens=150), []
    backward = learner._accelerator.backward

    def fail_the_second(loss):
        backward(loss)
        passes.append(loss)
        if len(passes) == 2:
            raise torch.OutOfMemoryError

    learner._accelerator.backward = fail_the_second
    torch.testing.assert_close(one_step(learner), one_step(make_learner("grpo")), atol=1e-4, rtol=1e-4)
    assert "compute.training_tokens" in caplog.text


def test_a_group_that_does_not_fit_alone_names_the_setting_to_change():
    def fail(_):
        raise torch.OutOfMemoryError

    learner = make_learner("grpo", training_tokens=10_000)
    learner._accelerator.backward = fail
    with pytest.raises(UserError, match=r"compute\.gradient_checkpointing"):
        one_step(learner)
