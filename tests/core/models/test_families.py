"""Tiny models of the common families, each with its real chat template."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM

from rpa_core.benchmarks.likelihood import score_likelihood
from rpa_core.config.data import PromptStyle
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.inference.endpoint.model import EndpointModel
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.local_model import StoredModel
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.judges.local import LocalJudge
from rpa_core.models.policy import Policy, load_network
from rpa_core.models.weights import Weights
from rpa_core.types.rollouts import SYSTEM, Prompt, Turn
from tests.core.judges.cases import case
from tests.server import Answer, serve
from tests.tiny import tiny_network, tiny_tokenizer

GEMMA = ["<start_of_turn>", "<end_of_turn>"]
FAMILIES = {
    # The architecture, its control tokens, and what stands around a turn of the character's.
    "qwen3": ("qwen3", [], "<|im_start|>assistant\n{}<|im_end|>"),
    "llama3_2": (
        "llama",
        ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
        "assistant<|end_header_id|>\n\n{}<|eot_id|>",
    ),
    "gemma": ("gemma2", GEMMA, "<start_of_turn>model\n{}<end_of_turn>"),
    "gemma3": ("gemma3_text", GEMMA, "<start_of_turn>model\n{}<end_of_turn>"),
    "mistral": ("mistral", [], "[/INST] {}<|endoftext|>"),
    "smollm3": ("smollm3", [], "<|im_start|>assistant\n{}<|im_end|>"),
    "gptoss": (
        "llama",
        ["<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"],
        "assistant<|channel|>final<|message|>{}<|end|>",
    ),
}
TURNS = (Turn("character", "Ahoy there."), Turn("user", "Your boat?"))
ADA = Prompt("ada:0", "Ada", "Ada", "Sails the Wren.", TURNS, reference="The Wren.")
QUESTION = replace(ADA, question="A or B?", choices=("A", "B"), answers=("A",), column="Know")
families = pytest.mark.parametrize("family", FAMILIES)


@cache
def real_template(name):
    if name != "smollm3":
        return (files("trl") / "chat_templates" / f"{name}.jinja").read_text()
    try:
        return Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")).read_text()
    except OSError:
        pytest.skip("SmolLM3's template is neither in the Hugging Face cache nor within reach")


def tokenizer_of(family):
    tokenizer = tiny_tokenizer(real_template(family))
    tokenizer.add_tokens(FAMILIES[family][1] if family in FAMILIES else [], special_tokens=True)
    return tokenizer


def saved(family, folder):
    tokenizer = tokenizer_of(family)
    # Weights this large bring attention scores near Gemma-2's cap of 50, as those of the real model do.
    sizes = {"initializer_range": 1.0, "query_pre_attn_scalar": 8} if family == "gemma" else {}
    tiny_network(FAMILIES[family][0], vocab_size=len(tokenizer), **sizes).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Weights(folder)


def style(form="focus"):
    return PromptStyle(max_tokens=2000, long_profile="keep", explain_form=True, form=form)


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "gptoss"])
@torch.no_grad()
def test_log_probabilities_are_those_of_eager_attention(family, tmp_path):
    weights = saved(family, tmp_path)
    prompt = Renderer.from_folder(tmp_path, style("plain")).prompt(ADA).tokens
    policy = Policy(load_network(weights, torch.device("cpu"), torch.float32), torch.float32)
    ((rollout,),) = LocalSampler(policy).sample([Request(prompt, 1, 0)], Sampling(6, frozenset()))
    eager = AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="eager")
    logits = eager(torch.tensor([[*prompt, *rollout.tokens]])).logits[0, len(prompt) - 1 : -1]
    expected = pytest.approx(logits.log_softmax(-1)[range(6), list(rollout.tokens)].tolist(), abs=1e-3)
    assert policy.logprobs(prompt, [rollout.tokens])[0].tolist() == expected
    assert list(rollout.logprobs) == expected


@families
def test_the_greeting_stays_the_characters_and_our_text_stays_whole(family):
    text = Renderer(tokenizer_of(family), style()).prompt(replace(ADA, profile="Says /no_think a lot.")).text
    assert FAMILIES[family][2].format("Ahoy there.") in text
    assert "Says /no_think a lot." in text and "</focus_attr></think>\\boxed{your reply}" in text


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize("family", ["qwen3", "gemma", "gemma3", "mistral"])
def test_a_server_with_the_template_makes_the_prompt_that_is_made_locally(family, status):
    tokenizer, texts = tokenizer_of(family), {}

    def stock(call):
        try:
            return tokenizer.apply_chat_template(call.messages, tokenize=False, add_generation_prompt=True)
        except TemplateError:
            return Answer("Something went wrong.", status=status)

    later = (*TURNS, Turn("character", "The Wren."), Turn("user", "Night falls.", SYSTEM), Turn("user", "And now?"))
    prompts = [replace(ADA, turns=turns) for turns in (TURNS, TURNS[1:], later) * 4]
    with serve(stock) as server:
        model = EndpointModel(EndpointSettings(**server.settings()), style=style())
        texts.update(enumerate(completion.text for completion in model.answer(prompts)))
    local = Renderer(tokenizer, style())
    assert texts == {index: local.prompt(prompt).text for index, prompt in enumerate(prompts)}


@families
def test_a_prompt_and_a_judges_question_are_the_same_on_any_date(family, tmp_path, monkeypatch):
    tokenizer_of(family).save_pretrained(tmp_path)
    tiny_network().config.save_pretrained(tmp_path)

    def on(year):
        calendar = type("Calendar", (), {"now": staticmethod(lambda: datetime(year, 2, 3))})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", calendar)
        judge = LocalJudge(Weights(tmp_path), "", tmp_path)
        return Renderer(tokenizer_of(family), style()).prompt(ADA).text, judge._question(case("Hello."))

    assert on(2030) == on(2031)


def test_gpt_oss_answers_in_its_final_channel():
    renderer = Renderer(tokenizer := tokenizer_of("gptoss"), style("plain"))
    assert "".join(text for text, _ in renderer.example(ADA).parts).endswith(
        "<|start|>assistant<|channel|>final<|message|>The Wren.<|return|>"
    )
    written = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Aye.<|return|>"
    assert renderer.text(tokenizer.encode(written)) == "Aye."


def test_a_template_that_always_opens_a_thought_has_it_closed_for_a_plain_reply():
    renderer = Renderer(tokenizer_of("qwen3_thinking_2507"), style("plain"))
    assert renderer.prompt(ADA).text.endswith("assistant\n<think>\n</think>\n\n")
    assert renderer.text(renderer.answer(ADA)) == "The Wren."


def test_qwen3_answers_a_question_and_is_read_for_its_options_after_an_empty_thought(tmp_path, monkeypatch):
    weights, seen = saved("qwen3", tmp_path), []
    logprobs, sample = Policy.logprobs, LocalSampler.sample
    monkeypatch.setattr(Policy, "logprobs", lambda own, *given: seen.append(given[0]) or logprobs(own, *given))
    monkeypatch.setattr(
        LocalSampler, "sample", lambda own, *given: seen.append(given[0][0].prompt) or sample(own, *given)
    )
    score_likelihood(weights, [QUESTION], style(), "float32", lambda *_: None)
    model = StoredModel(weights, ComputeSettings(dtype="float32"), DecodingSettings(max_new_tokens=2), style())
    model.answer([QUESTION])
    endings = [tokenizer_of("qwen3").decode(list(tokens)).partition("A or B?")[2] for tokens in seen]
    assert endings == ["<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"] * 2
