"""Tiny multimodal and mixture-of-experts checkpoints train, judge and export. What cannot load is refused by name."""

import json
import os
from importlib.util import find_spec

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from rpa_assets.engine.sources.model_files import check_configuration, quirks_of
from rpa_assets.engine.sources.source import Resolved
from rpa_core.data.card import Card
from rpa_core.inference.vllm.engine import adapter_settings, why_not_served
from rpa_core.judges.local import LocalJudge
from rpa_core.models.architectures import FAMILIAR
from rpa_core.models.policy import parameter_count
from rpa_core.models.weights import Weights
from rpa_core.serving.export import export_model
from rpa_core.tokenizer import load_tokenizer
from rpa_core.training.trainable_weights import with_lora
from rpa_core.types.errors import UserError
from tests.core.judges.cases import case
from tests.core.training.runs import STYLE, TRAIN, rl, sft
from tests.core.training.supervised_runs import loaded
from tests.tiny import CHATML, save_tiny_model, tiny_sizes, tiny_tokenizer

TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
PATCHES = {"image_size": 28, "patch_size": 14}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 8}
MIXTURES = {
    "qwen3_moe": {"num_experts": 4, **EXPERTS},
    "qwen2_moe": {"num_experts": 4, "shared_expert_intermediate_size": 8, **EXPERTS},
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2},
}
MULTIMODAL = {
    "mistral3": ({"model_type": "mistral"}, {"model_type": "pixtral", "head_dim": 8, **TOWER, **PATCHES}),
    "gemma3": ({}, TOWER | PATCHES),
    "qwen3_5": (
        {"layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8, "linear_value_head_dim": 8},
        {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32},
    ),
}
BY_DEFAULT = [("mistral3", "lora"), ("gemma3", "full"), ("qwen3_moe", "lora")]
slow = pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="set RPA_TEST_SLOW=1")


def saved(architecture, folder, **sizes):
    """The checkpoint, with the `tekken.json` that makes transformers prefer `mistral_common`, if that is installed."""
    if architecture in MIXTURES:
        save_tiny_model(folder, architecture, **MIXTURES[architecture] | sizes)
    else:
        text, vision = MULTIMODAL[architecture]
        config = AutoConfig.for_model(architecture, text_config=tiny_sizes() | text | sizes, vision_config=vision)
        torch.manual_seed(0)
        AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
        tiny_tokenizer().save_pretrained(folder)
        (folder / "preprocessor_config.json").write_text("{}")
    if architecture in ("mistral3", "mixtral"):
        (folder / "tekken.json").write_text("{}")
    return Weights(folder)


@pytest.mark.parametrize(
    ("architecture", "tuning"),
    [
        pytest.param(architecture, tuning, marks=() if (architecture, tuning) in BY_DEFAULT else slow)
        for architecture in (*MULTIMODAL, *MIXTURES)
        for tuning in ("lora", "full")
    ],
)
def test_it_trains_judges_and_exports(architecture, tuning, tmp_path):
    base = saved(architecture, tmp_path / "base")
    check_configuration(base.folder, architecture, chat=True)
    assert 1 < LocalJudge(base, "", tmp_path).rate([case("Hello.")])[0].score < 5
    assert parameter_count(base.folder) == loaded(base).network.num_parameters()

    sft(base, tmp_path / "sft", items=TRAIN[:2], epochs=1, warmup=0, tuning=tuning, validation_items=0)
    taught = base.trained(tmp_path / "sft/model")
    rl(taught, tmp_path / "rl", "grpo", steps=1, tuning=tuning, validation_items=0)
    trained = taught.trained(tmp_path / "rl/model")
    if trained.adapter:
        adapted = " ".join(load_file(trained.adapter / "adapter_model.safetensors"))
        assert "q_proj" in adapted and not any(part in adapted for part in ("vision", "projector", "expert", "gate."))
        assert why_not_served(adapter_settings(trained.adapter)) is None

    export_model(trained, STYLE, Card("Ann", "Ann", "A baker."), None, out := tmp_path / "out")
    stock = (AutoModelForImageTextToText if architecture == "mistral3" else AutoModelForCausalLM).from_pretrained(out)
    with torch.no_grad():
        expected = stock(input_ids=torch.tensor([[5, 6, 7]])).logits[0].log_softmax(-1)[[1, 2], [7, 8]]
        assert loaded(trained).logprobs([5, 6], [[7, 8]])[0].tolist() == pytest.approx(expected.tolist(), abs=1e-4)
    for folder in [out] if trained.adapter else [out, trained.folder]:
        assert (folder / "preprocessor_config.json").exists() == hasattr(stock.config, "vision_config")


def test_named_layers_are_those_of_the_language_model(tmp_path):
    network = with_lora(loaded(saved("gemma3", tmp_path)).network, 4, 8, ["q_proj"])
    trained = [name for name, weight in network.named_parameters() if weight.requires_grad]
    assert len(trained) == 2 * 2 and all("language_model" in name for name in trained)


def test_only_the_training_of_an_adapter_is_rebuilt_for_loras_targets(tmp_path, tiny_model):
    def identities(folder):
        resolved = Resolved("m", folder, quirks=quirks_of(folder))
        return [resolved.as_used(asks_questions=False, trains_adapter=adapter) for adapter in (False, True)]

    assert identities(tiny_model) == ["m", "m"]
    for architecture in ("qwen3_moe", "gemma3"):
        assert identities(saved(architecture, tmp_path / architecture).folder) == ["m", "m lora targets"]


@pytest.mark.skipif(not find_spec("mistral_common"), reason="mistral_common comes with the extra `vllm`")
def test_a_mistral_tokenizer_keeps_its_chat_template_beside_mistral_common(tmp_path):
    folder = saved("mistral3", tmp_path).folder
    assert load_tokenizer(folder).chat_template == CHATML
    with pytest.raises(KeyError):  # By default it reads tekken.json, which is empty here.
        AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "qwen2_5_vl"}, "does not load its architecture 'qwen2_5_vl' as a causal language model"),
        ({"model_type": "chatglm", "auto_map": {}}, "'chatglm' needs code of its own"),
    ],
)
def test_what_cannot_load_is_refused_by_name(config, cause, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=f"'org/it' cannot be loaded: .*{cause}"):
        check_configuration(tmp_path, "org/it", chat=True)


def test_the_familiar_architectures_are_causal_language_models():
    assert set(FAMILIAR) <= set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)


def test_whole_weights_are_saved_once_and_in_the_dtype_of_training(tmp_path):
    base = Weights(save_tiny_model(tmp_path / "base", tie_word_embeddings=True))
    settings = {"epochs": 1, "warmup": 0, "tuning": "full", "validation_items": 0}
    sft(base, tmp_path / "sft", items=TRAIN[:2], compute={"dtype": "bfloat16"}, **settings)
    tensors = load_file(tmp_path / "sft/model/model.safetensors")
    assert {one.dtype for one in tensors.values()} == {torch.bfloat16}
    assert tensors.keys() == load_file(base.folder / "model.safetensors").keys()
    assert AutoConfig.from_pretrained(tmp_path / "sft/model").dtype == torch.bfloat16
