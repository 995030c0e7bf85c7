import math
from dataclasses import replace

import pytest
import torch

from rpa_core.config.supervised import NeekoSettings
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.models.neeko import GATES, block_scales, by_character, export_character, load_gates
from rpa_core.training.supervised.sft import train_sft
from tests.core.training.runs import TRAIN, VALIDATION, Killed, base, curves, kill_at
from tests.core.training.supervised_runs import THOUGHT, loaded, logprob, shared


def neeko(model, folder, progress=None, epochs=2, **compute):
    settings = NeekoSettings(
        method="neeko", blocks=4, lora={"rank": 8}, epochs=epochs, batch_size=3, learning_rate=0.03, checkpoint_every=1
    )
    return train_sft(base(model), TRAIN, VALIDATION, settings=settings, **shared(folder, progress, **compute))


@pytest.fixture(scope="module")
def trained(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("neeko")
    return neeko(tiny_model, folder), folder, base(tiny_model).trained(folder / "model")


def test_each_block_of_ranks_is_scaled_by_its_softmax_share():
    gate, profiles = torch.tensor([[math.log(3)], [0.0]]), torch.tensor([[1.0], [0.0]])
    assert torch.allclose(block_scales(gate, profiles, 4), torch.tensor([[1.5, 1.5, 0.5, 0.5], [1.0, 1.0, 1.0, 1.0]]))


def test_the_reloaded_model_gives_an_unseen_character_the_loss_that_training_saw(trained):
    summary, _, weights = trained
    policy, renderer = loaded(weights), Renderer.from_folder(weights.folder, THOUGHT)

    def loss():
        examples = [renderer.example(item) for item in VALIDATION]
        places = [[at for at, flag in enumerate(example.trained) if flag] for example in examples]
        return -policy.token_logprobs([example.tokens for example in examples], places).mean().item()

    even = loss()
    (gated,) = (loss() for _ in by_character(policy.network, weights, VALIDATION))
    assert gated == pytest.approx(summary.facts["validation_loss"], abs=1e-4)
    assert abs(gated - even) > 1e-3 and loss() == even


def test_an_export_is_an_ordinary_lora_that_answers_as_neeko_does_for_that_character_alone(trained, tmp_path):
    weights = trained[2]
    policy, renderer = loaded(weights), Renderer.from_folder(weights.folder, THOUGHT)
    ada, bo = TRAIN[0], TRAIN[3]
    lots = {tuple(lot): logprob(policy, renderer, ada) for lot in by_character(policy.network, weights, [ada, bo, ada])}
    export_character(policy.network, weights, ada, tmp_path / "ada")
    exported = logprob(loaded(replace(weights, adapter=tmp_path / "ada")), renderer, ada)
    assert exported == pytest.approx(lots[0, 2], abs=1e-4) and abs(exported - lots[1,]) > 1e-2
    assert not (tmp_path / "ada" / GATES).exists()


def test_a_killed_run_resumes_to_the_same_gates_which_training_moves(trained, tiny_model, tmp_path):
    with pytest.raises(Killed):
        neeko(tiny_model, tmp_path, kill_at(4))
    halfway = load_gates(tmp_path / "checkpoints/checkpoint-3").clone()
    assert neeko(tiny_model, tmp_path) == trained[0] and curves(tmp_path) == curves(trained[1])
    assert not torch.equal(load_gates(tmp_path / "model"), halfway)


def test_gradient_checkpointing_trains_the_same_gates(trained, tiny_model, tmp_path):
    neeko(tiny_model, tmp_path, gradient_checkpointing=True)
    assert torch.allclose(load_gates(tmp_path / "model"), load_gates(trained[1] / "model"), atol=1e-4)
