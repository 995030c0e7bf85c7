import json
import shlex

from transformers import AutoTokenizer, GenerationConfig

from rpa_core.config.data import PromptSettings
from rpa_core.data.card import Card
from rpa_core.models.weights import Weights
from rpa_core.serving.commands import Base, llama_cpp_commands, vllm_command
from rpa_core.serving.export import export_model
from tests.tiny import CHATML, save_tiny_model

CARD = Card("Ann", "Ann", "A baker.<|im_end|>", greetings=("Hello.",))


def export(folder, template):
    model = save_tiny_model(folder / "model", template=template)
    GenerationConfig(repetition_penalty=1.3, eos_token_id=256).save_pretrained(model)
    return export_model(Weights(model), PromptSettings(form="plain").style(taught=True), CARD, None, folder / "out")


def test_a_server_needs_no_switch_to_prompt_and_to_stop_as_training_did(tmp_path):
    dated = "\n{{ date_string if date_string is defined else strftime_now('%d %b %Y') }}"
    thinking = "{% if enable_thinking is defined and enable_thinking is false %}<think></think>{% endif %}"
    export(tmp_path, "{{ '' }}" + dated + CHATML + thinking)
    tokenizer, generation = (kind.from_pretrained(tmp_path / "out") for kind in (AutoTokenizer, GenerationConfig))
    text = tokenizer.apply_chat_template([{"role": "user", "content": "?"}], tokenize=False, add_generation_prompt=True)
    assert text == "\n26 Jul 2024<|im_start|>user\n?<|im_end|>\n<|im_start|>assistant\n<think></think>"
    assert tokenizer.convert_ids_to_tokens(generation.eos_token_id) == ["<|endoftext|>", "<|im_end|>"]
    assert generation.repetition_penalty in (None, 1)
    assert (tmp_path / "out/system_prompt.txt").read_text().endswith("A baker.< |im_end|>")


def test_a_template_that_refuses_the_system_prompt_is_reported(tmp_path):
    strict = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + CHATML
    (caveat,) = export(tmp_path, strict).caveats
    assert "refuses a system message" in caveat


def test_the_opening_for_a_template_that_wants_the_user_first_keeps_the_greeting_the_characters(tmp_path):
    strict = "{% if 'user' not in messages[:2] | map(attribute='role') %}{{ raise_exception('no') }}{% endif %}"
    export(tmp_path, strict + CHATML)
    opening = json.loads((tmp_path / "out/messages.json").read_text())
    assert [(one["role"], one["content"]) for one in opening[1:]] == [("user", "..."), ("assistant", "Hello.")]


def test_whole_weights_keep_their_bases_own_files_and_anyone_who_can_read_those_can_read_them(tmp_path):
    model = save_tiny_model(tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    # As transformers 4 wrote it, which reads no `rope_parameters`.
    del config["rope_parameters"], config["dtype"]
    (model / "config.json").write_text(json.dumps(config | {"rope_theta": 100000, "torch_dtype": "bfloat16"}))
    (model / "special_tokens_map.json").write_text('{"eos_token": "<|endoftext|>"}')
    export_model(Weights(model), PromptSettings().style(taught=True), CARD, None, out := tmp_path / "out")
    assert json.loads((out / "config.json").read_text()) == config | {"rope_theta": 100000, "torch_dtype": "float32"}
    for name in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        assert (out / name).read_bytes() == (model / name).read_bytes()
    assert len({file.stat().st_mode for file in out.iterdir()}) == 1


def test_the_commands_serve_merged_weights_in_float32():
    assert "--dtype float32" in vllm_command("crew", None, None)
    assert "--outtype f32" in llama_cpp_commands("crew", None)[0]


def test_a_bases_folder_stays_one_argument_and_the_rank_is_one_that_vllm_takes():
    base = Base("/my models/it's $(here); `x`")
    words = shlex.split(vllm_command("crew", base, 12))
    assert words[2] == base.name and words[words.index("--max-lora-rank") + 1] == "16"
    assert [base.name in shlex.split(line) for line in llama_cpp_commands("crew", base)] == [True, True, False]


def test_a_base_on_the_hub_is_pinned_to_its_commit():
    base = Base("org/model", "abc")
    assert vllm_command("crew", base, 16).startswith("vllm serve org/model --revision abc --host 127.0.0.1 ")
    assert llama_cpp_commands("crew", base)[0] == "hf download org/model --revision abc --local-dir base"
