"""Training whose replies come from the stand-in for vLLM, which computes from the files that it is given."""

from contextlib import closing

import pytest
import torch

from rpa_core.config.training import ComputeSettings
from rpa_core.inference.sampler import Sampling
from rpa_core.inference.sampler_choice import ChosenSampler, PolicyInTraining
from rpa_core.inference.vllm.sampler import live_weights, stored_adapter
from rpa_core.models.policy import Policy
from rpa_core.models.weights import Weights
from rpa_core.training.rl.journal import reward_metrics
from rpa_core.training.rl.step import Learner, StepSettings
from tests import fake_vllm
from tests.core.algorithms.groups import method
from tests.core.training.learners import LIMIT, REWARDS, alike, by_length
from tests.core.training.runs import TRAIN
from tests.tiny import tiny_network, with_random_lora


@pytest.fixture(params=["beside", "server"])
def compute(request, tiny_model, monkeypatch):
    if request.param == "server":
        with fake_vllm.serving(tiny_model) as server:
            yield ComputeSettings(dtype="float32", vllm={"url": server.url})
    else:
        fake_vllm.install(monkeypatch)
        yield ComputeSettings(dtype="float32", sampler="vllm")


def test_shorter_is_better_shortens_its_replies(compute, tiny_model, tmp_path):
    policy = Policy(with_random_lora(tiny_network()), torch.float32)
    settings = StepSettings(Sampling(LIMIT, frozenset(alike(policy.network, slice(0, 4), 30))), 0.02)
    lengths, gaps = [], []
    with closing(ChosenSampler(compute, Weights(tiny_model), PolicyInTraining(policy, 1.0, 1.0, tmp_path))) as sampler:
        learner = Learner(policy, sampler, method("grpo", REWARDS, 0, size=24, limit=LIMIT), settings)
        for step in range(6):
            batch = learner.collect(TRAIN[:1], by_length(-1), step)
            gaps.append(learner.learn(batch.groups).metrics["sampler_gap"])
            lengths.append(reward_metrics(batch.first_draw)["reply_tokens"])
        assert sampler.name.startswith("vllm")
    assert lengths[-1] < 0.7 * lengths[0] and max(gaps) < 1e-4


def test_a_base_in_bfloat16_is_bit_identical_after_100_syncs_and_each_adapter_has_a_name_of_its_own(tmp_path):
    policy = Policy(with_random_lora(tiny_network().to(torch.bfloat16)), torch.bfloat16)
    weights = dict(policy.network.named_parameters())
    base = {name: weight.clone() for name, weight in weights.items() if not weight.requires_grad}
    names = set()
    for _ in range(100):
        for name in weights.keys() - base.keys():
            weights[name].data.mul_(1.01)
        files = live_weights(policy, tmp_path)
        with files.opened():
            names.add(files.digest)
    after = dict(policy.network.named_parameters())
    assert base and all(torch.equal(weight, after[name]) for name, weight in base.items())
    assert len(names) == 100 and live_weights(policy, tmp_path).digest == files.digest


def test_a_saved_adapter_is_named_by_its_content_and_not_by_its_folder(tmp_path):
    def name(folder, seed):
        network = with_random_lora(tiny_network(), seed)
        network.save_pretrained(tmp_path / folder)
        return stored_adapter(tmp_path / folder).digest

    assert name("a", 0) == name("b", 0) != name("a", 1)
