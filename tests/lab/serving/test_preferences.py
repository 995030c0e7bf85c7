import math

import pytest

from rpa_assets.plan.plan import load_plan
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.lab.serving.crew import write_card, write_chats


def study(model, methods, source="crew", **more):
    data = {"source": source, "split_by": "dialogue"}
    return {"model": str(model), "data": data, "prompt": {"form": "plain"}, "sft": {"methods": methods}} | more


def test_dpo_learns_from_the_training_splits_swipes_and_from_no_other(built):
    _, stages, run = built
    pairs, dpo = stages["preferences/crew"].read(run), stages["dpo/crew/dpo"]
    assert all(pair.rejected.reference == pair.chosen.reference.replace("Yes", "No") for pair in pairs)
    # Of each character's six chats, two are held out and one validates.
    assert len(pairs) == run.folder(dpo).finished().facts["pairs"] == 6
    others = [prompt for split in ("validation", "heldout") for prompt in stages["split/crew"].read(run, split)]
    assert len(others) == 6 and not {one.turns for one in others} & {pair.chosen.turns for pair in pairs}
    first = next(row for row in read_rows(run.path(dpo) / "training_steps.jsonl") if row["metric"] == "loss")
    assert first["value"] == pytest.approx(math.log(2), abs=1e-4)


def test_dpo_follows_the_first_method_in_its_form_but_not_at_its_learning_rate(lab):
    methods = [{"method": "sft", "form": "focus"}, "dpo"]
    written = study("a/b", methods, seeds=[0, 1], rl={"methods": "grpo", "start": "dpo"})
    written["sft"] |= {"learning_rate": 0.01, "epochs": 5, "batch_size": 2, "max_items": 9, "earlier_turns": 1}
    plan = load_plan(lab.write("s.yaml", written))
    stages = {stage.label.key: stage for stage in plan.stages}
    dpo = stages["dpo/s/dpo_seed1"]
    assert len(stages) == len(plan.stages)
    assert dpo.start.trained is stages["sft/s/sft_seed1"] and stages["policy/s/grpo_seed1"].start.trained is dpo
    settings = dpo.settings()
    assert [settings[key] for key in ("learning_rate", "epochs", "batch_size", "max_items")] == [5e-6, 1, 2, 9]
    assert dpo.style.form == "focus"


@pytest.mark.parametrize(
    ("methods", "source", "cause"),
    [
        (["neeko", "dpo"], "crew", "cannot go on from Neeko"),
        ([{"method": "dpo", "start": "sft"}, "sft"], "crew", "no method 'sft' is listed before it"),
        (["sft", {"method": "dpo", "form": "thought"}], "crew", "leave out its `form`"),
        (["dpo"], "starter", "starter has none"),
    ],
)
def test_dpo_that_cannot_work_is_refused_when_the_study_loads(lab, methods, source, cause):
    with pytest.raises(UserError, match=cause):
        load_plan(lab.write("s.yaml", study("a/b", methods, source)))


def test_data_without_a_pair_is_refused_by_a_stage_that_needs_no_model(lab, tiny_model):
    write_card(lab.studies / "crew", "Ann")
    write_chats(lab.studies / "crew", "Ann", 3)
    with pytest.raises(UserError, match=r"s\.yaml:\d+: sft\.methods: .* the data has none"):
        lab.build(study(tiny_model, ["dpo"]))
