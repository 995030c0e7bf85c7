"""Whole runs of the methods that have state, guides or measurements of their own, and of a user's method."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rpa_core.algorithms.grpo import Grpo
from rpa_core.algorithms.registry import load_method
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.core.training.runs import TRAIN, Killed, base, curves, kill_at, rl, vector

SHORT = {"steps": 2, "validation_items": 0}


@pytest.fixture
def start(tiny_model, monkeypatch):
    # Freeing memory between models takes longer than a whole tiny run.
    monkeypatch.setattr("gc.collect", lambda: 0)
    return base(tiny_model)


@pytest.fixture
def documented(tmp_path):
    """A folder with the module that the manual shows."""
    page = (Path(__file__).parents[3] / "docs/extending.md").read_text()
    (tmp_path / "my_methods.py").write_text(re.search(r"```python\n(# my_methods\.py.*?)```", page, re.DOTALL)[1])
    return tmp_path


@pytest.mark.parametrize("name", ["ppo", "moa", "moa_ppo", "character_r1", "oar_g", "my_methods:RunningBaseline"])
def test_a_method_resumes_exactly_with_its_state(name, start, documented, monkeypatch):
    monkeypatch.setattr(
        "rpa_core.models.policy_reader.PolicyReader.spans", lambda _, t: (slice(0, 3), slice(3, len(t)))
    )
    settings = {"method": name, "steps": 4, "validation_items": 0, "search": documented}
    whole, broken = documented / "whole", documented / "broken"
    summary = rl(start, whole, **settings)
    with pytest.raises(Killed):
        rl(start, broken, progress=kill_at(2), **settings)
    assert rl(start, broken, **settings) == summary and curves(broken) == curves(whole)
    assert (broken / "rollouts.jsonl").read_bytes() == (whole / "rollouts.jsonl").read_bytes()


def test_crpo_with_its_parts_off_and_grpos_loss_trains_grpos_very_weights(start, tmp_path):
    off = {"dual_stream": False, "adaptive_exploitation": False, "anchors": 0, **SHORT}
    grpo = rl(start, tmp_path / "grpo", "grpo", **SHORT).weights_hash
    assert rl(start, tmp_path / "same", "crpo", ratio="token", mean="replies", **off).weights_hash == grpo
    assert rl(start, tmp_path / "other", "crpo", **off).weights_hash != grpo


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(start, tmp_path, monkeypatch):
    def break_after_the_first_step(done, total, note=""):
        if done == 1:
            patch.setattr(Grpo, "reweight", lambda self, advantages, trace: advantages / 0)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="not finite"):
        rl(start, tmp_path / "broken", "grpo", progress=break_after_the_first_step, **SHORT)
    assert [path.name for path in (tmp_path / "broken/checkpoints").iterdir()] == ["step_00000001.pt"]
    assert rl(start, tmp_path / "broken", "grpo", **SHORT) == rl(start, tmp_path / "whole", "grpo", **SHORT)


def test_a_state_that_could_not_be_resumed_is_refused_before_it_is_saved(start, tmp_path, monkeypatch):
    monkeypatch.setattr(Grpo, "state", lambda self: {"baseline": np.mean([0.5])})
    with pytest.raises(UserError, match=r"state\(\) of GRPO cannot be loaded from a checkpoint \(.*numpy"):
        rl(start, tmp_path, "grpo", **SHORT)
    assert not (tmp_path / "checkpoints").exists()


def test_a_step_whose_groups_are_all_dropped_changes_nothing_and_the_run_goes_on(start, tmp_path, monkeypatch):
    kept = iter([0, 2])
    monkeypatch.setattr(Grpo, "collect", lambda self, prompts, draw: draw(prompts, self.origins())[: next(kept)])
    rl(start, tmp_path, "grpo", **SHORT)
    logged = curves(tmp_path)
    assert list(dict(logged["reward"])) == [1, 2] and logged["kl"] == [(2, pytest.approx(0, abs=1e-9))]


def guides(folder):
    return [(row["item"], row["reply"]) for row in read_rows(folder / "rollouts.jsonl") if row["origin"] == "teacher"]


@pytest.mark.parametrize("method", ["moa", "grpo"])
def test_guidance_follows_the_references_and_stays_out_of_the_logged_reward(method, start, tmp_path):
    rl(start, tmp_path, method, guidance=True, max_new_tokens=80, steps=1, validation_items=0)
    references = {prompt.item: prompt.reference for prompt in TRAIN}
    assert len(guides(tmp_path)) == 2 and all(reply == references[item] for item, reply in guides(tmp_path))
    own = [row["reward"] for row in read_rows(tmp_path / "rollouts.jsonl") if row["origin"] == "policy"]
    assert curves(tmp_path)["reward"] == [(1, pytest.approx(sum(own) / 6))]
    guided = [row["reward"] for row in read_rows(tmp_path / "rollouts.jsonl") if row["origin"] == "teacher"]
    assert curves(tmp_path)["guidance_reward"] == [(1, pytest.approx(sum(guided) / 2))]


def test_a_teacher_guides_only_the_prompts_that_it_wrote_for(start, tmp_path):
    taught = [replace(TRAIN[0], reference="Taught.")]
    rl(start, tmp_path, "moa", taught=taught, max_new_tokens=80, steps=1, groups_per_step=6, validation_items=0)
    assert guides(tmp_path) == [(TRAIN[0].item, "Taught.")]
    assert curves(tmp_path)["guided_share"] == [(1, pytest.approx(1 / 6))]


def test_a_guides_attribute_is_cut_as_sfts_was_so_that_its_reply_fits(start, tmp_path):
    taught = [replace(prompt, attribute="salt " * 40, reference="Aye.") for prompt in TRAIN]
    rl(start, tmp_path, "moa", taught=taught, attribute_tokens=4, max_new_tokens=90, steps=1, validation_items=0)
    assert [reply for _, reply in guides(tmp_path)] == ["Aye."] * 2


def test_guidance_is_refused_for_a_method_that_would_draw_no_guide(start, tmp_path, monkeypatch):
    monkeypatch.setattr("rpa_core.algorithms.grpo.Grpo.origins", lambda self: {"policy": 4})
    with pytest.raises(UserError, match="GRPO has no guide"):
        rl(start, tmp_path, "grpo", guidance=True)


def test_guidance_with_nothing_to_follow_is_refused(start, tmp_path):
    with pytest.raises(UserError, match="no training prompt has one"):
        rl(start, tmp_path, "moa", taught=[])


def test_oar_says_when_it_never_met_a_thought(start, tmp_path):
    assert "OAR trained as GRPO does" in rl(start, tmp_path, "oar_p", **SHORT).warnings[0]


def test_a_critics_noise_is_not_taken_for_learning(start, tmp_path):
    with pytest.raises(UserError, match="RL learned nothing"):
        rl(start, tmp_path, "ppo", vector(constant="task"), **SHORT)


def test_a_group_of_one_is_compared_across_the_step(start, tmp_path):
    assert not rl(start, tmp_path, "reinforce_pp", vector(letters="task"), group_size=1, **SHORT).warnings


def test_the_measurements_for_the_figures_change_no_training(start, tmp_path):
    plain = rl(start, tmp_path / "plain", "grpo", **SHORT)
    assert rl(start, tmp_path / "seen", "grpo", log_identification_entropy=True, reply_states=12, **SHORT) == plain
    logged = curves(tmp_path / "seen")
    assert all(0 < entropy < 0.6932 for _, entropy in logged.pop("identification_entropy"))
    assert logged == curves(tmp_path / "plain")
    points = list(read_rows(tmp_path / "seen/reply_points.jsonl"))
    assert len({(point["x"], point["y"]) for point in points}) == 12
    assert {(point["character"], point["character_group"]) for point in points} == {
        ("Ada", "group_0"),
        ("Bo", "group_1"),
    }


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("class Mind(Method): ...", [], "has no class 'Mine'. Did you mean 'Mind'?"),
        ("class Mine: ...", [], "'Mine' is not a subclass of rpa_core.Method"),
        ("class Mine(Method): ...", [], "'Mine' must define advantages"),
        ("class Mine(Method): advantages = None; mean = 'token'", [], "has the mean 'token'; expected one of replies"),
        ("class Mine(Method): advantages = None", ["alpha"], "unexpected keyword argument 'alpha'"),
        ("1 / 0", [], "mine.py:2: importing the class mine:Mine raised ZeroDivisionError"),
    ],
)
def test_a_users_class_that_cannot_work_is_refused_with_its_file(source, options, message, tmp_path):
    (tmp_path / "mine.py").write_text(f"from rpa_core import Method\n{source}\n")
    with pytest.raises(UserError, match=re.escape(message)):
        load_method("mine:Mine", tmp_path, options)
