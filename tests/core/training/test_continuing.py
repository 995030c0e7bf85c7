"""RL that goes on from another run, stops early, or is stopped."""

import pytest

from rpa_core.training.rl.validation import stopping_step
from tests.core.training.runs import Killed, base, curves, kill_at, rl
from tests.core.training.test_rl import assert_same_run, validated

# The warm-up spans the seam, and the short run's last validation is one that the long run never makes.
SETTINGS = {"warmup_steps": 6, "validate_every": 3, "checkpoint_every": 2, "max_new_tokens": 4}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("method", ["grpo", "crpo", "moa", "ppo"])
def test_four_steps_and_four_more_equal_eight_even_after_a_kill(tiny_model, tmp_path, method):
    def run(name, steps, **more):
        return tmp_path / name, rl(base(tiny_model), tmp_path / name, method, steps=steps, **SETTINGS, **more)

    def note(done, *_):
        seen.append(done)

    whole, (short, _), seen = run("whole", 8), run("short", 4), []
    before = contents(short)
    with pytest.raises(Killed):
        run("killed", 8, other_runs=[short], progress=lambda done, *rest: note(done) or kill_at(6)(done, *rest))
    assert_same_run(*run("killed", 8, other_runs=[short], progress=note), *whole)
    assert seen == [4, 5, 6, 6, 7, 8] and contents(short) == before


def test_a_stopped_run_leaves_the_model_of_its_last_checkpoint_and_fewer_steps_take_that_up(
    tiny_model, tmp_path, caplog
):
    settings, seen = {"method": "grpo", "validation_items": 0, "checkpoint_every": 2}, []
    with pytest.raises(Killed):
        rl(base(tiny_model), stopped := tmp_path / "stopped", progress=kill_at(3), **settings)
    settings |= {"other_runs": [stopped], "progress": lambda done, *_: seen.append(done)}
    rl(base(tiny_model), tmp_path / "two", steps=2, **settings)
    left, made = (folder / "model/adapter_model.safetensors" for folder in (stopped, tmp_path / "two"))
    assert seen == [2] and left.read_bytes() == made.read_bytes() and "from the start" not in caplog.text
    rl(base(tiny_model), tmp_path / "one", steps=1, **settings)
    assert seen == [2, 0, 1] and "reached step 2, and has no checkpoint on the way to step 1" in caplog.text


@pytest.mark.parametrize(
    ("rewards", "lost", "stop"),
    [
        ([0.5, 0.4, 0.5, 0.9], (), 2),
        ([0.5, 0.4, 0.6, 0.5], (), None),
        ([0.5, 0.6, None, 0.1], (), 3),
        ([0.5, 0.6, 0.7, 0.8], (1, 2), 2),
        ([None, 0.1, 0.2], (), None),
    ],
)
def test_patience_counts_the_validations_since_the_best(rewards, lost, stop):
    assert stopping_step(dict(enumerate(rewards)), lost, 2) == stop


def test_a_run_stops_early_and_more_patience_goes_on_from_there(tiny_model, tmp_path, monkeypatch):
    def run(name, rewards, **more):
        settings = {"steps": 5, "validate_every": 1, "checkpoint_every": 10, **more}
        return validated(monkeypatch, rewards, base(tiny_model), tmp_path / name, "grpo", **settings)

    early = run("early", [0.1, 0.5, 0.2], patience=1)
    assert (early.facts["steps"], early.facts["kept_step"]) == (2, 1) and "stopped at step 2 of 5" in early.warnings[0]
    patient = run("patient", [0.9, 0.3, 0.3], patience=2, other_runs=[tmp_path / "early"])
    assert (patient.facts["steps"], patient.facts["kept_step"]) == (5, 3)
    assert [step for step, _ in curves(tmp_path / "patient")["reward"]] == [1, 2, 3, 4, 5]
    assert run("again", [0.1, 0.5, 0.2], patience=1, other_runs=[tmp_path / "patient"]) == early
