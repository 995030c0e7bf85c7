from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from peft import LNTuningConfig, LoraConfig, get_peft_model

from rpa_core.inference.local import paged_cache
from rpa_core.inference.local.decoders import InBatches, PlainDecoder
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import KvCache, Request, Sampling
from rpa_core.models import fused_layers
from rpa_core.models.attention import ARCHITECTURES, LLAMA_LIKE
from rpa_core.models.policy import Policy
from rpa_core.training.trainable_weights import with_lora
from tests.core.inference.test_local_sampler import REQUESTS, STOP, tokens
from tests.core.models.test_flash import network
from tests.core.models.test_policy import PROMPT, REPLIES, UNUSUAL, stock_logprobs
from tests.tiny import tiny_network, with_random_lora


def assert_like_the_plain_path(make, requests=REQUESTS, **room):
    sampling = Sampling(9, STOP, 1.5)
    ours = LocalSampler(Policy(make(), torch.float32), **room).sample(requests, sampling)
    plain = LocalSampler(Policy(make(), torch.float32, share_prompt=False)).sample(requests, sampling)
    assert tokens(ours) == tokens(plain)
    logprobs = [[value for group in drawn for one in group for value in one.logprobs] for drawn in (ours, plain)]
    assert logprobs[0] == pytest.approx(logprobs[1], abs=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("packed", [True, False])
def test_norms_biases_and_adapters_act_as_in_the_stock_layers(architecture, packed, monkeypatch):
    monkeypatch.setattr("rpa_core.models.cpu_attention.QUERIES", 7)
    if not packed:
        monkeypatch.setattr("rpa_core.models.fused_layers._can_pack", lambda _: False)
    assert_like_the_plain_path(lambda: network(architecture, attention_bias=True, mlp_bias=True))


@pytest.mark.parametrize(("architecture", "changes"), UNUSUAL.items())
@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_windows_caps_and_experts_sample_what_eager_attention_does(architecture, changes, device, monkeypatch):
    monkeypatch.setattr("rpa_core.models.cpu_attention.QUERIES", 7)
    monkeypatch.setattr(paged_cache, "PAGE", 4)

    def make():
        made = with_random_lora(tiny_network(architecture, **changes))
        made.set_attn_implementation("eager")
        return made

    def as_on_a_gpu(policy, *given):
        return InBatches(policy, *given, partial(PlainDecoder, policy), shared=False)

    if device == "gpu":
        monkeypatch.setattr("rpa_core.inference.local.sampler.ContinuousDecoder", as_on_a_gpu)
    assert_like_the_plain_path(make)


def as_published(model):
    """Its frozen weights have no more bits than bfloat16."""
    for weight in model.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.bfloat16().float()
    return model


@pytest.mark.parametrize("architecture", LLAMA_LIKE)
def test_weights_that_were_published_in_16_bits_are_read_in_16_with_the_same_result(architecture):
    def make():
        made.append(as_published(network(architecture, attention_bias=True, mlp_bias=True)))
        return made[-1]

    made = []
    assert_like_the_plain_path(make)
    assert made[0].get_output_embeddings() in fused_layers._halved


@pytest.mark.parametrize("factor", [2, 1.001, 2**20])
def test_a_kept_copy_does_not_outlive_a_change_of_the_weights(factor):
    layer, x = as_published(torch.nn.Linear(8, 4).requires_grad_(False)), torch.randn(3, 8)
    fused_layers.packed_linear([layer], torch.float32)
    layer.weight.data[1:] *= factor
    torch.testing.assert_close(fused_layers.packed_linear([layer], torch.float32)(x), layer(x))


@pytest.mark.parametrize(
    "adapt",
    [
        lambda model: with_lora(model, 4, 8, ["k_proj", "up_proj", "lm_head"]),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj"], use_dora=True)),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj"], use_rslora=True)),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj"], lora_bias=True, lora_alpha=32)),
        lambda model: get_peft_model(model, LNTuningConfig(target_modules=["input_layernorm", "norm"])),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj", "embed_tokens"])),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj"], modules_to_save=["norm", "lm_head"])),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj"], modules_to_save=["mlp"])),
        lambda model: get_peft_model(model, LoraConfig(target_modules=["v_proj"], layer_replication=[(0, 2), (1, 2)])),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_adapters_that_were_trained_elsewhere_are_followed(adapt):
    def make():
        adapted = adapt(tiny_network())
        for weight in adapted.parameters():
            if weight.requires_grad:
                torch.nn.init.normal_(weight, std=0.2)
        return adapted

    assert_like_the_plain_path(make)
    ours, stock = Policy(make(), torch.float32).logprobs(PROMPT, REPLIES), stock_logprobs(make(), PROMPT, REPLIES)
    torch.testing.assert_close(ours, stock, atol=1e-4, rtol=1e-4)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.lists(st.integers(1, 2), min_size=1, max_size=9), st.integers(1, 3)), min_size=1, max_size=6),
    st.integers(1, 8),
    st.sampled_from([1, 40, 80, 1000]),
    st.sampled_from([1, 2, 4, 32]),
)
def test_requests_may_join_at_any_time_share_any_beginning_and_reuse_freed_pages(asked, rows, room, page):
    requests = [Request(tuple(prompt), count, seed) for seed, (prompt, count) in enumerate(asked)]
    with patch.object(paged_cache, "PAGE", page):
        assert_like_the_plain_path(tiny_network, requests, rows=rows, tokens=room)


def test_a_shared_profile_takes_the_caches_room_once():
    def most_rows(profile):
        policy, fed = Policy(tiny_network(), torch.float32), []
        policy.network.get_decoder().rotary_emb.register_forward_pre_hook(lambda _, given: fed.append(given[1][0]))
        requests = [Request((*[profile(n)] * 128, n), 1, n) for n in range(8)]
        LocalSampler(policy, tokens=400).sample(requests, Sampling(4, frozenset()))
        return max(int((positions > 128).sum()) for positions in fed)

    assert (most_rows(lambda _: 100), most_rows(lambda n: 100 + n)) == (8, 2)


def test_the_batch_stays_full_while_requests_wait_and_a_profile_is_computed_once():
    policy, fed = Policy(tiny_network(), torch.float32), []
    policy.network.get_decoder().rotary_emb.register_forward_pre_hook(lambda _, given: fed.append(given[1][0]))
    requests = [Request((*[100 + n % 2] * 20, n, n), 1, n) for n in range(12)]
    drawn = LocalSampler(policy, rows=3).sample(requests, Sampling(30, STOP))
    prompts = [at for at, positions in enumerate(fed) if 21 in positions]
    assert len({len(one.tokens) for (one,) in drawn}) > 3
    assert sum(int((positions < 22).sum()) for positions in fed) == 2 * 20 + 12 * 2
    assert {int((positions >= 21).sum()) for positions in fed[: prompts[-1]]} == {3}


@pytest.mark.parametrize("agreed", [2, 4, 7, 9])
def test_a_kept_cache_serves_the_next_turn_only_as_far_as_the_two_agree(agreed, monkeypatch):
    monkeypatch.setattr(paged_cache, "PAGE", 4)
    policy, sampling, kept = Policy(tiny_network(), torch.float32), Sampling(5, frozenset()), KvCache()
    LocalSampler(policy).sample([Request((11, 12, 13, 14, 15), 1, 0, caches=[kept])], sampling)
    asked, fed = Request((*kept.tokens[:agreed], 1, 1, 1), 2, 1), []
    (expected,) = LocalSampler(policy).sample([asked], sampling)
    policy.network.get_decoder().rotary_emb.register_forward_pre_hook(lambda _, given: fed.append(given[1][0]))
    (resumed,) = LocalSampler(policy).sample([replace(asked, caches=[kept])], sampling)
    assert fed[0].tolist() == [agreed, agreed + 1, agreed + 2]
    assert [one.logprobs for one in resumed] == [pytest.approx(one.logprobs, abs=1e-4) for one in expected]


@pytest.mark.parametrize("share_prompt", [True, False])
def test_each_request_hears_of_its_rollouts_once_and_before_the_rest_have_ended(share_prompt):
    policy, heard, passes = Policy(tiny_network(), torch.float32, share_prompt), [], []
    policy.network.get_input_embeddings().register_forward_pre_hook(lambda *_: passes.append(1))
    requests = [replace(one, ended=lambda rollouts: heard.append((len(passes), rollouts))) for one in REQUESTS]
    drawn = LocalSampler(policy).sample(requests, Sampling(40, STOP))
    assert sorted(id(rollouts) for _, rollouts in heard) == sorted(map(id, drawn))
    assert heard[0][0] < len(passes)
