"""bitsandbytes has kernels for the CPU too. They are too slow for a study, and enough to run QLoRA's code."""

import math

import pytest
import torch
from safetensors.torch import load_file

from rpa_core.config.supervised import DpoSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.training.artifacts import load_trainable
from rpa_core.training.supervised.dpo import train_dpo
from tests.core.training.runs import Killed, base, curves, kill_at, rl, sft
from tests.core.training.supervised_runs import shared
from tests.core.training.test_dpo import PAIRS
from tests.tiny import save_tiny_model

bitsandbytes = pytest.importorskip("bitsandbytes", reason="needs the extra `qlora`")


@pytest.fixture(autouse=True)
def _weights_stay_trainable(monkeypatch):
    """On a CPU with bfloat16, the first pass without a gradient would repack them for inference."""
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: False)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return base(save_tiny_model(tmp_path_factory.mktemp("wide"), hidden_size=64, head_dim=16))


def adapter_dtypes(folder):
    return {weight.dtype for weight in load_file(folder / "model/adapter_model.safetensors").values()}


def test_the_layers_are_in_four_bits_and_only_the_adapter_learns(start):
    network = load_trainable(start, "qlora", LoraSettings(rank=4), torch.float32)
    assert sum(isinstance(layer, bitsandbytes.nn.Linear4bit) for layer in network.modules()) == 14
    assert all(weight.requires_grad == ("lora_" in name) for name, weight in network.named_parameters())


@pytest.mark.parametrize(("dtype", "checkpointing", "gap"), [("float32", False, 1e-4), ("bfloat16", True, 0.1)])
def test_sft_learns_and_rl_goes_on_from_it_through_a_kill(start, tmp_path, dtype, checkpointing, gap):
    given = {"tuning": "qlora", "compute": {"dtype": dtype, "gradient_checkpointing": checkpointing}}
    sft(start, tmp_path / "sft", **given)
    (_, first), *_, (_, last) = curves(tmp_path / "sft")["loss"]
    assert last < first - 0.3 and adapter_dtypes(tmp_path / "sft") == {torch.float32}
    taught, given = start.trained(tmp_path / "sft/model"), given | {"steps": 3, "learning_rate": 1e-3}
    whole = rl(taught, tmp_path / "whole", **given)
    with pytest.raises(Killed):
        rl(taught, tmp_path / "rl", progress=kill_at(2), **given)
    assert rl(taught, tmp_path / "rl", **given) == whole
    logged = curves(tmp_path / "rl")
    assert logged["kl"][0] == (1, pytest.approx(0, abs=1e-6)) and logged["kl"][-1][1] > 0
    assert max(value for _, value in logged["sampler_gap"]) < gap


def test_dpo_in_bfloat16_starts_at_its_reference_and_keeps_its_adapter_in_float32(start, tmp_path):
    settings = DpoSettings(tuning="qlora", learning_rate=0.003, warmup=0, batch_size=4, epochs=2)
    given = shared(tmp_path) | {"compute": ComputeSettings(dtype="bfloat16")}
    train_dpo(start, PAIRS, settings=settings, **given)
    (_, first), (_, second) = curves(tmp_path)["loss"]
    assert first == pytest.approx(math.log(2), abs=1e-3) and second < first
    assert adapter_dtypes(tmp_path) == {torch.float32}
