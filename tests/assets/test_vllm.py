import json

import pytest

from rpa_assets.engine.stage import Resolution
from rpa_assets.plan import preflight as samplers
from rpa_assets.plan.plan import load_plan
from rpa_assets.plan.preflight import preflight_problems
from tests import fake_vllm
from tests.assets.lab import small_study
from tests.server import serve


@pytest.fixture
def lab(lab):
    lab.workspace.create()
    lab.write_cast()
    return lab


def study_of(model, compute, **rl):
    study = small_study(model) | {"data": {"source": "cast"}, "compute": {"dtype": "float32", **compute}}
    del study["sft"]
    study["rl"] |= {"max_new_tokens": 3, "groups_per_step": 1, "updates_per_step": 1, **rl}
    study["evaluate"]["max_new_tokens"] = 3
    return study


def refusals(lab, study):
    file = lab.write("s.yaml", study)
    return preflight_problems(load_plan(file), lab.resolve(file)[1])


def test_a_missing_extra_is_refused_with_what_to_do(lab, tiny_model, monkeypatch):
    monkeypatch.setattr(samplers, "find_spec", lambda name: None)
    (found,) = refusals(lab, study_of(tiny_model, {"sampler": "vllm"}))
    assert "s.yaml" in found and "compute.sampler" in found and "the extra `vllm`" in found
    assert not refusals(lab, study_of(tiny_model, {"sampler": "auto"}))


def test_an_address_that_does_not_answer_is_refused_before_any_download(lab, tiny_model):
    with fake_vllm.serving(tiny_model) as server:
        compute = {"vllm": {"url": server.url}}
    plan = load_plan(lab.write("s.yaml", study_of(tiny_model, compute)))
    (found,) = preflight_problems(plan, Resolution(lab.workspace, {}))
    assert "compute.vllm.url" in found and "does not answer" in found and "`vllm serve`" in found
    assert not refusals(lab, study_of(tiny_model, compute | {"sampler": "transformers"}))


def test_a_server_of_another_kind_is_refused(lab, tiny_model):
    with serve(lambda call: "") as server:
        (found,) = refusals(lab, study_of(tiny_model, {"vllm": {"url": server.url}}))
    assert "is not `vllm serve`" in found


@pytest.mark.parametrize(
    ("started", "rl", "advice"),
    [
        ({"loads_adapters": False}, {}, "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1"),
        ({"max_lora_rank": 8}, {}, "rank 16 is greater than max_lora_rank 8"),
        ({"dev_mode": False}, {"tuning": "full"}, "VLLM_SERVER_DEV_MODE=1"),
        ({"max_model_len": 512}, {}, "takes 512 tokens, and a prompt with its reply may have 2051"),
        ({"logprobs_mode": "processed_logprobs"}, {"top_p": 0.9}, "without --logprobs-mode"),
        ({"key": "secret"}, {}, "compute.vllm.key_variable"),
    ],
)
def test_a_server_that_cannot_serve_the_study_is_refused(lab, tiny_model, started, rl, advice):
    with fake_vllm.serving(tiny_model, **started) as server:
        (found,) = refusals(lab, study_of(tiny_model, {"vllm": {"url": server.url}}, **rl))
    assert advice in found


def test_a_server_with_another_model_is_refused(lab, tiny_model):
    with fake_vllm.serving(tiny_model, name="other/model") as server:
        server.core.folder = "other/model"
        (found,) = refusals(lab, study_of(tiny_model, {"vllm": {"url": server.url}}))
    assert f"has 'other/model', and the study samples from '{tiny_model}'" in found


def test_a_server_trains_and_evaluates_a_study_whose_fingerprints_stay(lab, tiny_model, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", "secret")
    with fake_vllm.serving(tiny_model, dev_mode=False, key="secret") as server:
        study = study_of(tiny_model, {"vllm": {"url": server.url, "key_variable": "SERVER_KEY"}})
        assert not refusals(lab, study)
        built, folders = lab.build(study)
        assert not server.core.adapters
    sampled = {key: folders[key] for key in built if key.startswith(("policy/", "replies/"))}
    assert len(sampled) == 3 and not list(lab.workspace.root.rglob("*sampler-*"))
    for folder in sampled.values():
        assert json.loads((folder / "manifest.json").read_text())["facts"]["sampler"] == "vllm server"
    assert not lab.build(study_of(tiny_model, {"sampler": "transformers"}))[0]
