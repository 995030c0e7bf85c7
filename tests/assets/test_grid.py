import pytest
import yaml

from rpa_assets.plan.plan import load_plan
from rpa_core.types.errors import UserError
from tests.assets.built_here import build, teach
from tests.assets.lab import Lab, code_version
from tests.server import Answer, serve

TEACHER = {"source": "org/teacher"}
RUBRICS = {"built_in": 0, "role_style": 1, "diversity": 1}
THINKING = {"prompt": {"form": "thought"}, "rewards": RUBRICS, "teacher": TEACHER, "sft": {"learn_from": "teacher"}}


def trained(tmp_path, **sections):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"model": "org/a", **sections}))
    return {grid_model.name: grid_model.model.trained for grid_model in load_plan(tmp_path / "s.yaml").grid_models}


def test_a_method_without_thought_starts_from_an_sft_model_without_thought(tmp_path):
    methods = ["moa", "grpo", {"method": "moa", "name": "moa_plain", "form": "plain"}]
    stages = trained(tmp_path, **THINKING, rl={"methods": methods})
    assert list(stages) == ["base", "sft", "sft_plain", "moa", "grpo", "moa_plain"]
    for policy, start, form in (("moa", "sft", "thought"), ("moa_plain", "sft_plain", "plain")):
        assert stages[policy].start.trained is stages[start]
        assert stages[policy].style.form == stages[start].style.form == form
        assert stages[policy].teacher is stages[start].teacher is not None
    assert stages["grpo"].teacher is None


def test_one_word_gives_another_supervised_method_and_rl_may_start_from_any(tmp_path):
    methods = ["grpo", {"method": "rloo", "start": "base"}, {"method": "gspo", "start": "rar"}]
    stages = trained(
        tmp_path,
        seeds=[3, 4],
        prompt={"explain_form": "unless_taught"},
        rewards=RUBRICS,
        teacher=TEACHER,
        sft={"methods": ["sft", "neeko", "rar"], "seed": 9, "batch_size": 16, "form": "plain"},
        rl={"methods": methods},
    )
    assert list(stages)[:6] == ["base", "sft", "neeko", "rar_sft", "rar", "grpo_seed3"] and len(stages) == 11
    assert [stages[f"{name}_seed4"].start.trained for name in ("grpo", "rloo", "gspo")] == [
        stages["sft"],
        None,
        stages["rar"],
    ]
    assert [stages[f"{name}_seed4"].style.form for name in ("grpo", "rloo", "gspo")] == ["plain", "focus", "thought"]
    assert stages["rloo_seed4"].style.explain_form and not stages["grpo_seed4"].style.explain_form
    rar = stages["rar"]
    assert (rar.kind, rar.start.trained, rar.dpo.batch_size, rar.dpo.beta) == ("dpo", stages["rar_sft"], 16, 0.1)
    assert stages["sft"].teacher is None and stages["rar_sft"].teacher is not None
    assert (stages["neeko"].lora.rank, stages["neeko"].lora.modules) == (32, ("q_proj", "v_proj"))


def test_the_teacher_retrains_only_what_learns_from_it(tmp_path):
    def versions(**teacher):
        stages = trained(tmp_path, teacher=TEACHER | teacher, sft={"methods": ["sft", "rar"]})
        return {name: code_version(stage) for name, stage in stages.items() if stage}

    first = versions()
    for change in ({"source": "org/other"}, {"reply_tokens": 9}):
        assert {name for name, version in versions(**change).items() if version != first[name]} == {"rar_sft", "rar"}


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"sft": {"methods": "rar"}}, "rar: it learns from a teacher, and the study has no `teacher`"),
        ({"sft": {}, "data": {"source": "personagym"}}, "personagym has no reference replies"),
        ({"sft": {"form": "thought"}}, "no thought to teach"),
        ({"sft": {}, "rewards": RUBRICS, "rl": {"methods": "grpo", "form": "thought"}}, "grpo: .*no thought to teach"),
        ({"sft": {"methods": "neeko", "tuning": "full"}}, "Neeko is a gated LoRA"),
        ({"sft": {"methods": {"method": "neeko", "blocks": 5}}}, "32 cannot be cut into 5"),
        ({"sft": {"methods": "neeko"}, "rl": {"methods": "grpo"}}, "cannot go on from Neeko"),
        ({"sft": {}, "rl": {"methods": "grpo", "start": "stf"}}, "no model 'stf'.*'sft'"),
        ({"rl": {"methods": "grpo", "form": "plain"}}, "can never earn focus, focus_attr, format"),
        ({"prompt": {"form": "plain"}, "rewards": RUBRICS, "rl": {"methods": "oar_g"}}, "OAR reweights"),
        ({"teacher": TEACHER, "sft": {"methods": "rar"}, "rl": {"methods": "grpo", "form": "focus"}}, "RAR writes in"),
        ({"sft": {"methods": ["sft", "sft"]}}, "two models are called 'sft'"),
        ({"sft": {"batch_size": 6}}, "no multiple of micro_batch_size"),
    ],
)
def test_what_cannot_work_is_refused_with_its_place(tmp_path, sections, cause):
    with pytest.raises(UserError, match=rf"s\.yaml:\d+: .*{cause}"):
        trained(tmp_path, **sections)


def test_a_teacher_that_fails_stops_the_stage_and_is_asked_again_only_for_what_is_missing(tmp_path, tiny_model):
    lab = Lab(tmp_path)
    lab.write_cast()
    with serve(lambda call: Answer(status=500) if "Hello, Bo" in call.text else teach(call)) as server:
        sections = {"teacher": {"endpoint": server.settings()}, "sft": {"learn_from": "teacher"}}
        file = lab.write("s.yaml", {"model": str(tiny_model), "data": {"source": "cast"}, **sections})

        def built():
            return build(file, lambda stage: stage.kind in ("data", "split", "teacher"))

        with pytest.raises(UserError, match="the teacher failed on 1 of 2 items"):
            built()
        server.answer, before = teach, len(server.calls)
        stages, run = built()
    assert ["Hello, Bo" in call.text for call in server.calls[before:] if "Do not answer yet" in call.text] == [True]
    assert not any("Ann here." in call.text for call in server.calls)
    (ann,) = stages["teacher/s"].taught(run, "train")
    assert ann.name == "Ann" and ann.thought.startswith("I say") and ann.reference.startswith("I say")
    assert run.folder(stages["teacher/s"]).finished().facts["written_by"].startswith("the model fake")
