import logging
import math
from contextlib import closing, nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from peft import LoraConfig

from rpa_core.config.training import ComputeSettings, VllmSettings
from rpa_core.inference import sampler_choice as choosing
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.memory import engine_share
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.inference.sampler_choice import ChosenSampler, PolicyInTraining
from rpa_core.inference.vllm.colocated import _environment
from rpa_core.inference.vllm.engine import adapter_settings, why_not_served
from rpa_core.inference.vllm.server import Client
from rpa_core.models.neeko import GATES
from rpa_core.models.policy import Policy, load_network
from rpa_core.models.weights import Weights
from rpa_core.training.trainable_weights import TrainedWeights, with_lora
from rpa_core.types.errors import UserError
from tests import fake_vllm
from tests.tiny import save_tiny_model, tiny_network, with_random_lora

STOP = frozenset(range(0, 256, 6))
REQUESTS = [Request((5, 6, 7, 8), 3, 1), Request((9, 10), 2, 2)]
GREEDY = Sampling(5, STOP, 0)


def tokens(results):
    return [[rollout.tokens for rollout in group] for group in results]


def as_transformers(policy):
    return tokens(LocalSampler(policy).sample(REQUESTS, GREEDY))


def update(weights, seed):
    """Through `data`, as a swap does, which leaves no mark on the parameter."""
    torch.manual_seed(seed)
    for weight in weights.parameters.values():
        weight.data.add_(torch.randn_like(weight) * 0.1)


def on(server):
    return ComputeSettings(dtype="float32", vllm={"url": f"{server.url}/v1"})


@pytest.fixture(params=["beside", "server"])
def vllm(request, tiny_model, monkeypatch):
    if request.param == "server":
        with fake_vllm.serving(tiny_model) as server:
            yield SimpleNamespace(compute=on(server), core=lambda: server.core)
    else:
        engines = fake_vllm.install(monkeypatch)
        yield SimpleNamespace(compute=ComputeSettings(dtype="float32", sampler="vllm"), core=lambda: engines[-1].core)
        assert not any(engine.running for engine in engines)


@pytest.fixture
def training(tiny_model, tmp_path):
    def start(compute, whole=False, temperature=1.0, top_p=1.0):
        policy = Policy(tiny_network() if whole else with_random_lora(tiny_network()), torch.float32)
        trainee = PolicyInTraining(policy, temperature, top_p, tmp_path / "scratch")
        return closing(ChosenSampler(compute, Weights(tiny_model), trainee))

    return start


@pytest.mark.parametrize("whole", [False, True])
def test_it_samples_from_the_weights_that_the_policy_has_now(vllm, training, whole):
    with training(vllm.compute, whole) as sampler:
        weights, first = TrainedWeights(sampler.policy.network), as_transformers(sampler.policy)
        assert tokens(sampler.sample(REQUESTS, GREEDY)) == first
        update(weights, 1)
        assert tokens(sampler.sample(REQUESTS, GREEDY)) == as_transformers(sampler.policy) != first
        with weights.as_reference():
            assert tokens(sampler.sample(REQUESTS, GREEDY)) == first


def test_an_adapter_is_loaded_once_and_old_ones_leave_no_trace(vllm, training, tmp_path):
    with training(vllm.compute) as sampler:
        weights = TrainedWeights(sampler.policy.network)
        for step in range(1, 4):
            update(weights, step)
            sampler.sample(REQUESTS[1:], Sampling(1, STOP))
            with weights.as_reference():
                sampler.sample(REQUESTS[1:], Sampling(1, STOP))
        # The scrambled one, the reference, and three steps.
        assert len(vllm.core().loaded) == len(set(vllm.core().asked) - {None}) == 5
        assert len(vllm.core().adapters) == len(list((tmp_path / "scratch").iterdir())) == 2
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, 0.5), (0.7, 1.0), (0.7, 0.9)])
def test_logprobs_are_tempered_and_before_top_p(vllm, training, temperature, top_p):
    heard = []
    requests = [replace(request, ended=heard.append) for request in (REQUESTS[0], Request((3, 4), 2, 0, "greedy"))]
    with training(vllm.compute, False, temperature, top_p) as sampler:
        results = sampler.sample(requests, Sampling(5, STOP, temperature, top_p))
    assert sorted(heard, key=len, reverse=True) == results
    assert results[1][0] == results[1][1] and results[1][0].origin == "greedy"
    for request, group in zip(requests, results, strict=True):
        for rollout in group:
            (expected,) = sampler.policy.logprobs(request.prompt, [rollout.tokens], temperature).tolist()
            assert rollout.logprobs == pytest.approx(expected, abs=1e-4)
            assert rollout.finished == (rollout.tokens[-1] in STOP) and not STOP & set(rollout.tokens[:-1])


def test_a_seed_alone_decides_a_request_and_neighbours_share_no_reply(vllm, tiny_model):
    requests, sampling = [Request((5, 6), 3, seed) for seed in (1, 2)], Sampling(5, frozenset())
    with closing(ChosenSampler(vllm.compute, Weights(tiny_model))) as sampler:
        first, second = tokens(sampler.sample(requests, sampling))
        assert tokens(sampler.sample(requests[1:], sampling)) == [second] and len({*first, *second}) == 6


@pytest.mark.parametrize("whole", [False, True])
def test_a_trained_model_is_evaluated_with_no_copy_beside_an_engine(vllm, tiny_model, tmp_path, monkeypatch, whole):
    (tiny_network(seed=1) if whole else with_random_lora(tiny_network())).save_pretrained(tmp_path)
    weights = Weights(tiny_model).trained(tmp_path)
    policy = Policy(load_network(weights, torch.device("cpu"), torch.float32), torch.float32)
    if not vllm.compute.vllm.url:
        monkeypatch.delattr(choosing, "load_network")
    with closing(ChosenSampler(vllm.compute, weights)) as sampler:
        results = sampler.sample(REQUESTS, GREEDY)
        assert sampler.stop_tokens(7) == policy.stop_tokens(7) != {7}
    assert tokens(results) == as_transformers(policy) and math.isnan(results[0][0].logprobs[0])


def test_stages_that_share_a_server_each_get_their_own_weights_and_leave_it_as_it_was(training, tiny_model):
    base = as_transformers(Policy(tiny_network(), torch.float32))
    with fake_vllm.serving(tiny_model) as server:
        with training(on(server), whole=True) as tuned, training(on(server)) as adapted:
            update(TrainedWeights(tuned.policy.network), 1)
            with training(on(server)) as twin:
                for sampler in (tuned, adapted, twin):
                    assert tokens(sampler.sample(REQUESTS, GREEDY)) == as_transformers(sampler.policy) != base
            for sampler in (adapted, tuned):
                assert tokens(sampler.sample(REQUESTS, GREEDY)) == as_transformers(sampler.policy)
        assert server.version == "default" and not server.core.adapters
        assert torch.equal(server.core.network.lm_head.weight, tiny_network().lm_head.weight)


def test_replies_are_refused_if_a_stranger_changed_the_servers_weights_meanwhile(tiny_model):
    with fake_vllm.serving(tiny_model) as server, closing(ChosenSampler(on(server), Weights(tiny_model))) as sampler:
        request = replace(REQUESTS[0], ended=lambda _: setattr(server, "version", "theirs"))
        with pytest.raises(UserError, match="changed the weights"):
            sampler.sample([request], GREEDY)


@pytest.mark.parametrize("trains", [False, True])
def test_another_model_under_the_right_name_is_found_out(training, tiny_model, tmp_path, trains):
    with (
        fake_vllm.serving(save_tiny_model(tmp_path / "other", seed=1), name=str(tiny_model)) as server,
        training(on(server)) if trains else closing(ChosenSampler(on(server), Weights(tiny_model))) as sampler,
        pytest.raises(UserError, match="does not compute the study's model"),
    ):
        sampler.sample(REQUESTS, GREEDY)


@pytest.mark.parametrize("trains", [False, True])
def test_an_adapter_that_vllm_loads_and_passes_over_goes_to_transformers(
    vllm, tiny_model, tmp_path, monkeypatch, trains
):
    monkeypatch.setattr(fake_vllm.Core, "adapted", lambda core, name: nullcontext(core.network))
    policy = Policy(with_random_lora(tiny_network()), torch.float32)
    policy.network.save_pretrained(tmp_path)
    expected, trainee = as_transformers(policy), PolicyInTraining(policy, 1.0, 1.0, tmp_path) if trains else None
    with closing(ChosenSampler(vllm.compute, Weights(tiny_model, adapter=tmp_path), trainee)) as sampler:
        assert tokens(sampler.sample(REQUESTS, GREEDY)) == expected and sampler.name == "transformers"


def test_a_new_adapter_stays_with_vllm_though_it_changes_nothing_yet(vllm, tiny_model, tmp_path):
    trainee = PolicyInTraining(Policy(with_lora(tiny_network(), 4, 8), torch.float32), 1.0, 1.0, tmp_path)
    with closing(ChosenSampler(vllm.compute, Weights(tiny_model), trainee)) as sampler:
        results = sampler.sample(REQUESTS, GREEDY)
    assert results[0][0].by_engine and tokens(results) == as_transformers(Policy(tiny_network(), torch.float32))


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha_pattern": {"q_proj": 64}},
        {"rank_pattern": {"q_proj": 2}},
        {"init_lora_weights": "pissa"},
        {"bias": "all"},
        {"modules_to_save": ["lm_head"]},
        {"of_a_later_peft": True},
    ],
)
def test_only_a_plain_lora_is_served(setting, tmp_path):
    LoraConfig(target_modules=["q_proj"], use_rslora=True, lora_dropout=0.1).save_pretrained(tmp_path)
    plain = adapter_settings(tmp_path)
    assert why_not_served(plain) is None and next(iter(setting)) in why_not_served(plain | setting)


def test_a_reply_that_the_servers_window_cut_short_is_refused(tiny_model):
    with (
        fake_vllm.serving(tiny_model, max_model_len=6) as server,
        closing(ChosenSampler(on(server), Weights(tiny_model))) as sampler,
        pytest.raises(UserError, match=r"ended a reply at 2 of 5 tokens.*--max-model-len"),
    ):
        sampler.sample(REQUESTS[:1], Sampling(5, frozenset()))


def test_a_server_that_goes_away_is_named(training, tiny_model, tmp_path):
    with fake_vllm.serving(tiny_model) as server:
        opened = training(on(server))
        opened.thing.sample(REQUESTS, GREEDY)
    with pytest.raises(UserError, match=f"{server.url} does not answer"), opened as sampler:
        sampler.sample(REQUESTS, GREEDY)
    assert not list((tmp_path / "scratch").iterdir())


def test_a_model_that_the_server_lacks_is_sampled_here(tiny_model, tmp_path):
    with fake_vllm.serving(tiny_model) as server:
        assert ChosenSampler(on(server), Weights(tmp_path)).name == "transformers"


@pytest.mark.parametrize("where", ["beside", "cpu", "cuda"])
def test_whole_weights_with_a_tied_output_layer_are_not_reloaded_on_a_cpu(where, tmp_path):
    tied = Weights(save_tiny_model(tmp_path / "tied", tie_word_embeddings=True))
    whole = Policy(tiny_network(tie_word_embeddings=True), torch.float32)
    adapted = Policy(with_lora(tiny_network(tie_word_embeddings=True), 4, 8), torch.float32)
    whole.network.save_pretrained(tmp_path / "trained")
    with fake_vllm.serving(tied.folder, device=where) as server:
        compute = ComputeSettings(dtype="float32", sampler="vllm") if where == "beside" else on(server)

        def served(weights, policy=None):
            trainee = policy and PolicyInTraining(policy, 1.0, 1.0, tmp_path)
            return ChosenSampler(compute, weights, trainee).name != "transformers"

        assert served(tied) and served(tied, adapted)
        assert served(tied, whole) == (where == "cuda")
        # An engine beside the stage starts from the trained weights, and so reloads nothing.
        assert served(tied.trained(tmp_path / "trained")) == (where != "cpu")


def test_auto_takes_vllm_only_beside_a_gpu(tiny_model, monkeypatch):
    def chosen(**settings):
        return ChosenSampler(ComputeSettings(dtype="bfloat16", **settings), Weights(tiny_model)).name

    fake_vllm.install(monkeypatch)
    assert chosen() == "transformers"
    monkeypatch.setattr(choosing, "pick_device", lambda: torch.device("cuda"))
    assert (chosen(), chosen(sampler="transformers")) == ("vllm", "transformers")
    monkeypatch.setattr(choosing, "find_spec", lambda name: None)
    assert chosen() == "transformers"


@pytest.mark.parametrize(
    ("billions", "device", "held", "trains", "share"),
    [
        (32.8, 80, 0, False, 0.95),
        (8.2, 80, 0, False, 0.8),
        (8.2, 80, 18, True, (16.4 + 16) / 80),
        (8.2, 42, 18, True, (42 - 18) / 42 - 0.05),
        (8.2, 25, 18, True, None),
    ],
    ids=["a 32B teacher", "an 8B alone", "beside a trainer", "on 40 GiB", "on 24 GiB"],
)
def test_an_engines_share_holds_its_weights_and_fits_in_what_is_free(billions, device, held, trains, share):
    found = engine_share(2 * billions * 1e9, device * 1e9, (device - held) * 1e9, beside_trainer=trains)
    assert found == pytest.approx(share)


@pytest.mark.parametrize("cause", ["do not fit in the 3.0 GB", "no such architecture"])
def test_auto_goes_to_transformers_where_vllm_cannot_start(cause, tiny_model, monkeypatch, caplog):
    def refuse(*_, **__):
        raise ValueError(cause)

    def sample(sampler):
        chosen = ChosenSampler(ComputeSettings(dtype="float32", sampler=sampler), Weights(tiny_model))
        monkeypatch.setattr(chosen, "_load", lambda: Policy(tiny_network(), torch.float32))
        assert chosen.name == "vllm"
        chosen.sample([Request((1, 2), 1, 0)], Sampling(2, STOP))
        return chosen.name

    fake_vllm.install(monkeypatch)
    monkeypatch.setattr("vllm.LLM", refuse)
    monkeypatch.setattr(choosing, "pick_device", lambda: torch.device("cuda:0"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (3e9 if "fit" in cause else 80e9, 80e9))
    assert sample("auto") == "transformers" and cause in caplog.text
    with pytest.raises(UserError, match=cause):
        sample("vllm")


def test_an_engine_sees_only_the_trainers_gpu_and_sends_no_statistics(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4, 6")
    monkeypatch.delenv("VLLM_NO_USAGE_STATS", raising=False)
    environment = _environment(torch.device("cuda:1"))
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["VLLM_NO_USAGE_STATS"]) == ("6", "1")


@pytest.mark.parametrize("reason", ["form", "Neeko", "QLoRA", "use_dora"])
def test_what_vllm_cannot_do_goes_to_transformers_and_the_log_says_so(
    reason, tiny_model, tmp_path, monkeypatch, caplog
):
    engines, network = fake_vllm.install(monkeypatch), with_lora(tiny_network(), 4, 8)
    network.save_pretrained(tmp_path)
    network.is_loaded_in_4bit, network.peft_config["default"].use_dora = reason == "QLoRA", reason == "use_dora"
    trainee = PolicyInTraining(Policy(network, torch.float32), 1.0, 1.0, tmp_path)
    if reason == "Neeko":
        (tmp_path / GATES).touch()
    only_nine = SimpleNamespace(allowed=lambda: torch.arange(10) == 9, take=lambda token: None)
    request = Request((1, 2), 1, 0, constraint=(lambda: only_nine) if reason == "form" else None)
    with caplog.at_level(logging.WARNING):
        weights = Weights(tiny_model, adapter=tmp_path)
        sampler = ChosenSampler(ComputeSettings(sampler="vllm"), weights, None if reason == "Neeko" else trainee)
        ((rollout,),) = sampler.sample([request], Sampling(2, STOP))
    assert sampler.name == "transformers" and not engines and not rollout.by_engine and reason in caplog.text
    assert reason != "form" or rollout.tokens == (9, 9)


def test_a_servers_error_does_not_repeat_the_key(tiny_model, monkeypatch):
    def refuse(**_):
        raise fake_vllm.Refused("too many for named-secret", 429)

    monkeypatch.setenv("TEST_KEY", "named-secret")
    with fake_vllm.serving(tiny_model, key="named-secret") as server:
        server.routes["/v1/completions"] = refuse
        client = Client(VllmSettings(url=server.url, key_variable="TEST_KEY"))
        with closing(client), pytest.raises(UserError, match=r"\(too many for \[key\]\)"):
            client.complete({})
