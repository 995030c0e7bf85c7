import pytest
import torch

from rpa_core.config.training import LoraSettings
from rpa_core.models.weights import Weights
from rpa_core.training.artifacts import load_trainable
from rpa_core.types.errors import UserError
from tests.tiny import tiny_network, tiny_tokenizer

START, END = tiny_tokenizer().convert_tokens_to_ids(["<|im_start|>", "<|im_end|>"])
UNLEARNED = {"like an unused one": lambda rows: rows[START], "zero": lambda _: 0, "mean": lambda rows: rows.mean(0)}


@pytest.mark.parametrize("unlearned", UNLEARNED.values(), ids=UNLEARNED)
def test_lora_is_refused_where_it_could_not_teach_a_reply_to_end(tmp_path, unlearned):
    network = tiny_network()
    network.lm_head.weight.data[END] = unlearned(network.lm_head.weight.data)
    network.save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"never learned <\|im_end\|>.*tuning: full"):
        load_trainable(Weights(tmp_path), "lora", LoraSettings(), torch.float32)
    assert load_trainable(Weights(tmp_path), "full", LoraSettings(), torch.float32).lm_head.weight.requires_grad
