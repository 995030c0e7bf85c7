import pytest
import torch

from rpa_core import ChatEnv
from rpa_core.config.rewards import RewardSettings, resolve_rewards
from rpa_core.inference.dialogue_renderer import DialogueRenderer
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.models.policy import Policy
from rpa_core.rewards.vector import RewardVector
from tests.core.training.runs import STYLE, TRAIN, Killed, base, curves, kill_at, rl
from tests.tiny import tiny_network


class Nagging(ChatEnv):
    turns = 3

    def respond(self, episode):
        """Ends a third of the episodes after one reply."""
        return f"Again {len(episode.replies)}." if episode.seed % 3 else None


def turns_seen(prompt, output):
    return len(prompt.turns)


@pytest.fixture
def env(tiny_model):
    own = {"turns_seen": RewardSettings(weight=1, function=f"{__name__}:turns_seen")}
    return Nagging(DialogueRenderer.from_folder(tiny_model, STYLE, 6), RewardVector(resolve_rewards(own)), [], 6)


@pytest.mark.parametrize("origin", ["policy", "anchor"])
def test_a_rollout_has_the_probabilities_of_one_pass_and_trains_only_the_characters_tokens(env, origin):
    policy, prompt = Policy(tiny_network(), torch.float32), env.render(TRAIN[0], origin)
    sampling = Sampling(6, policy.stop_tokens(env.renderer.end_of_turn))
    (rollouts,) = env.sample(LocalSampler(policy), [Request(prompt, 8, 1, origin, item=TRAIN[0])], sampling)
    assert {len(rollout.segments) for rollout in rollouts} == {1, 5}
    with torch.no_grad():
        read = policy.logprobs(prompt, [rollout.tokens for rollout in rollouts])
    for row, rollout in enumerate(rollouts):
        own = torch.tensor(rollout.loss_mask)
        assert torch.allclose(read[row, : len(own)][own], torch.tensor(rollout.logprobs)[own], atol=1e-3)
        untrained = env.renderer.text([token for one in rollout.segments if not one.trained for token in one.tokens])
        assert ("Again 1." in untrained and "Again 2." in untrained) == (len(rollout.segments) == 5)

    (scores,) = env.score([(TRAIN[0], rollouts)])
    seen = [row[[reward.name for reward in scores.rewards].index("turns_seen")] for row in scores.values]
    assert seen == [len(rollout.segments) for rollout in rollouts]
    assert "bleu1" not in {reward.name for reward in scores.rewards}


def test_training_on_episodes_resumes_exactly(tiny_model, tmp_path):
    options = {"method": "grpo", "env": Nagging, "steps": 3, "keep": "last"}
    whole = rl(base(tiny_model), tmp_path / "whole", **options)
    with pytest.raises(Killed):
        rl(base(tiny_model), tmp_path / "broken", progress=kill_at(2), **options)
    assert rl(base(tiny_model), tmp_path / "broken", **options).weights_hash == whole.weights_hash
    assert curves(tmp_path / "broken") == curves(tmp_path / "whole")
