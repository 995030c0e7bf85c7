"""The real engine, in float32. CONTRIBUTING.md says how to run these."""

import json
import os
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean
from subprocess import STDOUT

import httpx2
import pytest
import torch
import yaml
from huggingface_hub import snapshot_download
from huggingface_hub.constants import HF_HUB_CACHE
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoTokenizer

import rpa_assets
from rpa_assets.launchers.supervisor import supervised
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.inference.local_model import StoredModel
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.inference.sampler_choice import ChosenSampler, PolicyInTraining
from rpa_core.models.policy import Policy
from rpa_core.models.weights import Weights
from rpa_core.training.artifacts import load_trainable
from rpa_core.training.rl.collector import Task
from rpa_core.training.rl.step import Learner, StepSettings
from rpa_core.training.trainable_weights import TrainedWeights
from rpa_core.types.rollouts import Reward, Scores
from tests.assets.lab import Lab, wait_until
from tests.core.algorithms.groups import method
from tests.core.models.test_architectures import saved
from tests.core.training.runs import TRAIN
from tests.core.training.supervised_runs import loaded
from tests.tiny import with_random_lora

pytestmark = pytest.mark.skipif(not os.environ.get("RPA_TEST_VLLM"), reason="needs vLLM, and RPA_TEST_VLLM=1")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LIMIT, STEPS = 16, 6
SHORTER = (Reward("shorter", 1.0, "task"),)
# The first is longer than a block of the prefix cache, so that an entry of older weights would be found.
QUESTIONS = ("I sailed from port to port, and saw many a strange thing. " * 10 + "Where next?", "Who are you?", "你好")


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these in a namespace with nothing but loopback"


@pytest.fixture(scope="module")
def weights(request, tmp_path_factory):
    folder = Path(snapshot_download(MODEL, allow_patterns="config.json", local_files_only=True))
    if getattr(request, "param", None) != "untied":
        return Weights(folder, MODEL)
    copy, tensors = tmp_path_factory.mktemp("untied"), load_file(folder / "model.safetensors")
    save_file(tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"].clone()}, copy / "model.safetensors")
    AutoConfig.from_pretrained(folder, tie_word_embeddings=False).save_pretrained(copy)
    AutoTokenizer.from_pretrained(folder).save_pretrained(copy)
    return Weights(copy, str(copy))


@pytest.fixture(scope="module")
def prompts(weights):
    tokenizer = AutoTokenizer.from_pretrained(weights.folder)
    chats = ([{"role": "user", "content": question}] for question in QUESTIONS)
    return [tuple(tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]) for chat in chats]


@pytest.fixture(scope="module")
def server(weights, tmp_path_factory):
    url, log = "http://127.0.0.1:8000", tmp_path_factory.mktemp("server") / "log"
    # What `vllm serve` runs. That command looks for a distribution called vllm, and the CPU build has another name.
    command = [sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry", "--model", str(weights.folder)]
    command += ["--served-model-name", weights.source, "--dtype", "float32", "--enforce-eager", "--enable-lora"]
    command += ["--host", "127.0.0.1", "--max-model-len", "4096", "--kv-cache-memory-bytes", str(2**28)]
    switches = ("VLLM_ALLOW_RUNTIME_LORA_UPDATING", "VLLM_SERVER_DEV_MODE", "VLLM_NO_USAGE_STATS")
    environment = os.environ | dict.fromkeys(switches, "1") | {"VLLM_HOST_IP": "127.0.0.1"}
    environment.pop("VLLM_CPU_KVCACHE_SPACE", None)
    with log.open("w") as file, supervised(command, env=environment, stdout=file, stderr=STDOUT) as process:

        def answers():
            assert process.poll() is None, log.read_text()
            with suppress(httpx2.TransportError):
                return httpx2.get(f"{url}/health").is_success

        wait_until(answers)
        yield url
        assert len(httpx2.get(f"{url}/v1/models").json()["data"]) == 1
        assert httpx2.get(f"{url}/weight_info").json() == {"weight_version": "default"}


@pytest.fixture(params=["beside", "server"])
def compute(request):
    vllm = {"url": request.getfixturevalue("server")} if request.param == "server" else {"eager": True}
    return {"dtype": "float32", "sampler": "vllm", "vllm": vllm}


def trainable(weights, tuning):
    torch.manual_seed(0)
    return Policy(load_trainable(weights, tuning, LoraSettings(), torch.float32), torch.float32, share_prompt=False)


def greedy(sampler, prompts, stop):
    results = sampler.sample([Request(prompt, 1, 0) for prompt in prompts], Sampling(LIMIT, stop, 0))
    return [rollout.tokens for (rollout,) in results]


def generated(policy, prompts, stop):
    """By transformers' own `generate`."""
    options = {"do_sample": False, "max_new_tokens": LIMIT, "eos_token_id": sorted(stop), "pad_token_id": 0}
    with torch.no_grad():
        rows = [policy.network.generate(input_ids=torch.tensor([prompt]), **options)[0] for prompt in prompts]
    return [tuple(row[len(prompt) :].tolist()) for row, prompt in zip(rows, prompts, strict=True)]


def without_vllm(stage, run):
    compute = ComputeSettings(dtype="float32", sampler="transformers")
    model = StoredModel(stage.model.weights(run), compute, stage.decoding, stage.model.style)
    return [completion.text for completion in model.answer(stage.prompts(run))]


def widest_gap(sampler, prompt, sampling):
    (rollouts,) = sampler.sample([Request(prompt, 4, 0)], sampling)
    with torch.no_grad():
        own = sampler.policy.logprobs(prompt, [rollout.tokens for rollout in rollouts], sampling.temperature).tolist()
    pairs = (zip(rollout.logprobs, row, strict=False) for rollout, row in zip(rollouts, own, strict=True))
    return max(abs(a - b) for pair in pairs for a, b in pair)


def test_it_follows_an_adapter_and_shorter_is_better_shortens_its_replies(compute, weights, prompts, tmp_path):
    policy, tokenizer = trainable(weights, "lora"), AutoTokenizer.from_pretrained(weights.folder)
    ends = policy.stop_tokens(tokenizer.eos_token_id)
    sampling = Sampling(LIMIT, ends | set(tokenizer.convert_tokens_to_ids(list(".,!?"))))

    def score(drawn):
        return [Scores(SHORTER, tuple((-len(one.tokens) / LIMIT,) for one in group)) for _, group in drawn]

    with closing(
        ChosenSampler(ComputeSettings(**compute), weights, PolicyInTraining(policy, 1.0, 1.0, tmp_path))
    ) as sampler:

        def length():
            (rollouts,) = sampler.sample([Request(prompts[1], 24, 7)], sampling)
            return fmean(len(rollout.tokens) for rollout in rollouts)

        first, before = greedy(sampler, prompts, ends), length()
        assert first == generated(policy, prompts, ends)
        assert length() == before
        learner = Learner(
            policy, sampler, method("grpo", SHORTER, 0, size=8, limit=LIMIT), StepSettings(sampling, 1e-3)
        )
        task = Task(lambda *_: prompts[1], score)
        gaps = [
            learner.learn(learner.collect(TRAIN[:1], task, step).groups).metrics["sampler_gap"] for step in range(STEPS)
        ]
        after = length()
        assert greedy(sampler, prompts, ends) == generated(policy, prompts, ends) != first
        gaps.append(widest_gap(sampler, prompts[0], Sampling(4, ends, 0.7, 0.9)))
        with learner.weights.as_reference():
            assert greedy(sampler, prompts, ends) == first
    print(f"\n{sampler.name}: {before:.1f} -> {after:.1f} tokens; gaps {max(gaps[:-1]):.1e}, {gaps[-1]:.1e}")
    assert sampler.name.startswith("vllm") and after < 0.7 * before and max(gaps) < 1e-3


def test_whole_weights_with_a_tied_output_layer_stay_with_transformers(compute, weights, tmp_path):
    trainee = PolicyInTraining(trainable(weights, "full"), 1.0, 1.0, tmp_path)
    assert ChosenSampler(ComputeSettings(**compute), weights, trainee).name == "transformers"


@pytest.mark.parametrize("weights", ["untied"], indirect=True)
def test_it_follows_whole_weights(compute, weights, prompts, tmp_path):
    policy = trainable(weights, "full")
    trained, ends = TrainedWeights(policy.network), policy.stop_tokens(policy.network.config.eos_token_id)
    with closing(
        ChosenSampler(ComputeSettings(**compute), weights, PolicyInTraining(policy, 0.8, 1.0, tmp_path))
    ) as sampler:
        first = greedy(sampler, prompts, ends)
        assert first == generated(policy, prompts, ends)
        for weight in trained.parameters.values():
            weight.data.mul_(1 + 0.1 * torch.randn_like(weight))
        assert greedy(sampler, prompts, ends) == generated(policy, prompts, ends) != first
        gap = widest_gap(sampler, prompts[0], Sampling(4, ends, 0.8))
        with trained.as_reference():
            assert greedy(sampler, prompts, ends) == first
    print(f"\n{sampler.name}, whole weights: gap {gap:.1e}")
    assert sampler.name.startswith("vllm") and gap < 1e-3


def test_it_serves_training_and_evaluation_in_a_run(compute, weights, tmp_path):
    study = yaml.safe_load((Path(rpa_assets.__file__).parent / "studies/smoke.yaml").read_text())
    del study["sft"]
    study["prompt"] = {"form": "plain"}
    study["rewards"] = dict.fromkeys(("focus", "focus_attr", "format"), 0)
    study["rewards"]["checksum"] = {"weight": 1.0, "function": "mine:checksum"}
    study["rl"] |= {"steps": 2, "max_new_tokens": 12, "learning_rate": 2e-3}
    study["evaluate"] |= {"max_new_tokens": 12, "temperature": 0}
    lab = Lab(tmp_path)
    file = lab.write("served.yaml", study | {"model": weights.source, "compute": compute})
    result = lab.rpa("run", "served", HF_HUB_CACHE=HF_HUB_CACHE)
    assert result.returncode == 0, result.stdout + result.stderr
    stages, run = lab.resolve(file)
    sampled = [stage for stage in stages.values() if stage.kind in ("policy", "replies")]
    samplers = [json.loads((run.path(stage) / "manifest.json").read_text())["facts"]["sampler"] for stage in sampled]
    assert samplers == ["vllm server" if "url" in compute["vllm"] else "vllm"] * 3
    gaps = [row["value"] for row in lab.sql("SELECT value FROM training_steps WHERE metric = 'sampler_gap'")]
    print(f"\n{samplers[0]}: sampler_gap {gaps}")
    assert len(gaps) == 2 and max(gaps) < 1e-3
    evaluations = [stage for stage in sampled if stage.kind == "replies"]
    base, trained = ([row.text for row in stage.read(run)] for stage in evaluations)
    assert [base, trained] == [without_vllm(stage, run) for stage in evaluations] and base != trained


@pytest.mark.parametrize("architecture", ["gemma3", "mistral3"])
def test_it_samples_a_tiny_multimodal_model_with_its_adapter(architecture, tmp_path):
    pytest.importorskip("torchvision", reason="vLLM imports it for these models")
    weights = saved(architecture, tmp_path / "base", head_dim=32, hidden_size=64, max_position_embeddings=256)
    policy = Policy(with_random_lora(loaded(weights).network), torch.float32)
    compute = ComputeSettings(sampler="vllm", vllm={"eager": True})
    with closing(ChosenSampler(compute, weights, PolicyInTraining(policy, 1.0, 1.0, tmp_path))) as sampler:
        assert widest_gap(sampler, (5, 6, 7, 8), Sampling(4, frozenset())) < 1e-3
        assert sampler.name == "vllm"
