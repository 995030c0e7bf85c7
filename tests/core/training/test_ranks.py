"""Two real ranks on the CPU against a process that is alone. They are started once, since that takes seconds."""

import logging
from functools import partial
from types import SimpleNamespace

import psutil
import pytest
import torch
from safetensors.torch import load_file

from rpa_assets.engine.ranks import RankFailed, run_ranks
from rpa_core.training.supervised.trainers import own_examples
from rpa_core.types.rows import read_rows
from tests.core.training.on_ranks import STAGES, STEPS, everything, full_rl, full_sft, learner_of
from tests.core.training.runs import Killed, curves, kill_at

assert_close = partial(torch.testing.assert_close, atol=1e-5, rtol=1e-5)


@pytest.fixture(scope="module")
def two(tiny_model, tmp_path_factory):
    folder, progress = tmp_path_factory.mktemp("two"), []
    for name, work, step in (("rl", full_rl, 1), ("sft", full_sft, 2)):
        with pytest.raises(Killed):
            work(tiny_model, folder / f"{name}-begun-alone", kill_at(step))
    with pytest.raises(RankFailed) as ended:
        run_ranks(2, partial(everything, tiny_model, folder), lambda done, *_: progress.append(done))
    if "was killed" not in str(ended.value):
        raise ended.value
    found = [torch.load(folder / f"rank_{index}.pt", weights_only=False) for index in range(2)]
    return SimpleNamespace(folder=folder, ranks=found, ending=str(ended.value), progress=progress)


@pytest.fixture(scope="module")
def alone(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    for name, work in STAGES.items():
        work(tiny_model, folder / name)
    return folder


def weights(folder):
    return {key: value for file in (folder / "model").glob("*.safetensors") for key, value in load_file(file).items()}


def assert_same_stage(ours, theirs, atol=1e-5):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*")}

    def decided(folder):
        """DPO begins at its reference, so its first accuracy counts the signs of rounding errors."""
        return {name: points[1:] if name == "accuracy" else points for name, points in curves(folder).items()}

    assert files(ours) == files(theirs) and weights(ours)
    assert_close(weights(ours), weights(theirs), atol=atol)
    assert_close(decided(ours), decided(theirs), rtol=1e-4)
    if (theirs / "rollouts.jsonl").exists():
        texts = [[row["text"] for row in read_rows(folder / "rollouts.jsonl")] for folder in (ours, theirs)]
        assert texts[0] == texts[1]


@pytest.mark.parametrize("name", STEPS)
def test_two_ranks_draw_one_ranks_rollouts_and_make_its_update_with_its_state(two, name):
    one, (first, second) = STEPS[name](), (found[name] for found in two.ranks)
    assert max(float(each.abs().max()) for each in one["on_every_rank"]["gradients"][0]) > 1e-3
    assert_close(first["on_every_rank"], one["on_every_rank"])
    assert_close(second["on_every_rank"], first["on_every_rank"], atol=0, rtol=0)
    assert_close(first["on_the_first"], one["on_the_first"])
    assert first["requests"] + second["requests"] == one["requests"] and second["requests"]
    assert first["held"] + second["held"] == one["held"] * (1 if name.endswith("fsdp") else 2)


@pytest.mark.parametrize("name", ["crpo", "moa"])
def test_that_comparison_is_of_a_state_that_has_moved_and_of_gradients_that_were_clipped(two, name):
    found, fresh = two.ranks[0][f"{name}-fsdp"]["on_every_rank"], learner_of(name, "lora")[0]
    assert found["method"] != fresh.method.state()
    assert max(step["metrics"]["grad_norm"] for step in found["steps"]) > fresh.settings.max_grad_norm


@pytest.mark.parametrize("name", STAGES)
def test_two_ranks_write_one_ranks_stage(two, alone, name):
    # Neeko's rate is 300 times the others', and Adam magnifies the rounding of a tiny gradient by the rate.
    assert_same_stage(two.folder / name, alone / name, 1e-3 if name == "neeko" else 1e-5)


@pytest.mark.parametrize("name", ["rl", "sft"])
def test_two_ranks_resume_what_one_began(two, alone, name):
    assert_same_stage(two.folder / f"{name}-begun-alone", alone / name)
    assert two.progress == [1, 2, 3]


def test_a_lost_rank_ends_the_other_and_one_rank_resumes(two, alone, tiny_model, caplog):
    assert two.ending == "rank 1 of 2 was killed, most likely for lack of memory. Run again to resume."
    assert not any(psutil.pid_exists(found["process"]) for found in two.ranks)
    with caplog.at_level(logging.INFO):
        full_rl(tiny_model, two.folder / "rl-lost")
    assert "Resumed from step 2 of 3" in caplog.text
    assert_same_stage(two.folder / "rl-lost", alone / "rl")


@pytest.mark.parametrize("name", ["bfloat16", "bfloat16-sft"])
def test_shards_that_compute_in_bfloat16_are_trained_and_saved_whole_in_it(two, tiny_model, name):
    start, trained = load_file(tiny_model / "model.safetensors"), weights(two.folder / name)
    assert {weight.dtype for weight in trained.values()} == {torch.bfloat16} and trained.keys() == start.keys()
    assert all(weight.shape == start[key].shape for key, weight in trained.items())
    assert all(not torch.equal(weight, start[key].bfloat16()) for key, weight in trained.items() if weight.ndim == 2)


def test_a_rank_that_fails_in_the_reference_pass_waits_for_no_other(two):
    assert [found["exchanges"] for found in two.ranks] == [[], []]


def test_the_logged_memory_is_that_of_the_fullest_rank(two):
    assert two.ranks[0]["memory"] == 2


def test_a_method_whose_state_differs_between_ranks_is_refused(two):
    assert all("the state() of Counting differs between GPUs" in found["refusal"] for found in two.ranks)


@pytest.mark.parametrize("count", [1, 2, 3, 8])
@pytest.mark.parametrize(("micro_batches", "examples"), [(1, 1), (1, 5), (4, 4), (3, 2), (8, 4)])
def test_each_example_of_an_update_goes_to_one_rank_and_the_ranks_are_even(count, micro_batches, examples):
    taken = [
        [
            (place, example)
            for place in range(micro_batches)
            for example in range(examples)[own_examples(rank, count, place, micro_batches, examples)]
        ]
        for rank in range(count)
    ]
    everything_in_order = [(place, example) for place in range(micro_batches) for example in range(examples)]
    assert [one for own in taken for one in own] == everything_in_order
    assert max(map(len, taken)) - min(map(len, taken)) <= 1
