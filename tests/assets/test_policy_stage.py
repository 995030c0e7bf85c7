"""What a policy stage takes from outside its own settings: a user's method, an embedder, a teacher."""

import pytest
import torch

from rpa_assets.plan.plan import load_plan
from rpa_core.types.errors import UserError
from tests.assets.lab import small_study

METHOD = """
import torch
from rpa_core import Method

class Mine(Method):
    def __init__(self, setup, scale=1):
        super().__init__(setup)

    def advantages(self, groups):
        return [torch.tensor(group.scores.totals()) - 0.5 for group in groups]
"""


@pytest.fixture
def study(lab, tiny_model):
    lab.write_cast()
    lab.write("my_method.py", METHOD)
    study = small_study(tiny_model) | {"data": {"source": "cast"}}
    study["rl"]["methods"] = ["grpo", {"method": "my_method:Mine", "name": "mine", "options": {"scale": 2}}]
    return study


def test_a_users_method_is_trained_again_when_its_source_or_options_change(lab, study):
    def fingerprints():
        stages, run = lab.resolve(lab.write("s.yaml", study))
        return [run.fingerprint(stages[f"policy/s/{name}"]) for name in ("grpo", "mine")]

    seen = [fingerprints()]
    lab.write("my_method.py", METHOD.replace("0.5", "0.4"))
    seen.append(fingerprints())
    study["rl"]["methods"][1]["options"]["scale"] = 3
    seen.append(fingerprints())
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [1, 3]


def test_an_option_that_the_class_does_not_take_is_refused_before_training(lab, study):
    study["rl"]["methods"][1]["options"] = {"scal": 2}
    with pytest.raises(UserError, match=r"s\.yaml:\d+: rl\.methods.*unexpected keyword argument 'scal'"):
        lab.resolve(lab.write("s.yaml", study))


def test_guides_take_the_cut_of_attributes_from_the_sft_that_rl_starts_from(lab, study):
    study["sft"] = {"attribute_tokens": 12}
    study["rl"]["methods"] = ["moa", {"method": "moa", "name": "from_base", "start": "base"}]
    stages = [stage for stage in load_plan(lab.write("s.yaml", study)).stages if stage.kind == "policy"]
    assert {stage.label.model: stage.attribute_tokens for stage in stages} == {"moa": 12, "from_base": None}


def test_only_the_methods_that_use_the_embedder_or_the_teacher_depend_on_them(lab, study):
    study["teacher"] = {"source": study["model"]}
    study["rl"]["methods"] = ["grpo", "character_r1", "moa", "moa_ppo"]
    study["rl"]["methods"] += [{"method": "moa", "name": "own", "guide_from": "references", "reply_states": 10}]
    stages = [stage for stage in load_plan(lab.write("s.yaml", study)).stages if stage.kind == "policy"]
    assert [stage.label.model for stage in stages if "embedder" in stage.sources()] == ["character_r1", "own"]
    assert [stage.label.model for stage in stages if "teacher" in stage.inputs()] == ["moa"]


def refused_by_a_gpu(*_):
    raise torch.OutOfMemoryError


@pytest.mark.parametrize("load", [refused_by_a_gpu, lambda *_: torch.empty(2**58)])
def test_a_model_that_does_not_fit_names_the_settings_to_change(lab, tiny_model, monkeypatch, load):
    lab.write_cast()
    monkeypatch.setattr("rpa_core.training.rl.loop.load_trainable", load)
    with pytest.raises(UserError, match=r"ran out of memory.*`tuning: lora`"):
        lab.build({"model": str(tiny_model), "data": {"source": "cast"}, "rl": {"methods": "grpo"}})


@pytest.mark.parametrize(
    ("rewards", "empty"), [({}, None), ({"built_in": 0, "format": 1}, "style"), ({"built_in": 0, "bleu1": 1}, "task")]
)
def test_the_plan_says_that_a_stream_of_crpo_is_empty(lab, study, rewards, empty):
    study["rl"]["methods"] = ["grpo", "crpo", {"method": "crpo", "name": "single", "dual_stream": False}]
    warnings = load_plan(lab.write("s.yaml", study | {"rewards": rewards})).warnings
    assert [line.partition(",")[0] for line in warnings] == [f"crpo: the {empty} stream has no reward"] * bool(empty)
