"""The stages that score, built in this process. Local servers stand for the models and the judges."""

import pytest

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.plan.plan import load_plan
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from tests.core.data.records import (
    characterbench_record,
    dialogue,
    rolemrc_record,
    socialbench_record,
    write_json,
    write_lines,
    write_personagym,
    write_upstream_templates,
)
from tests.server import Answer, rating, serve

EXAMPLES = "\n".join(f"Score {score}: example {score}" for score in range(1, 6))
PERSONAS = [
    f"A {trade} from {town}" for trade in ("cook", "pilot", "vet", "judge") for town in ("Oslo", "Lima", "Pune")
]


@pytest.fixture
def lab(lab, monkeypatch):
    data = lab.root / "data"
    monkeypatch.setenv("RPA_DATA_DIR", str(data))
    records = [characterbench_record(n, en={"dialogue": dialogue(("user", f"Question {n}?"))}) for n in range(3)]
    write_json(data / "characterbench/eval_data/raw_data/fact_accuracy_test.json", records)
    write_json(data / "socialbench/data/emotional_perception.json", [socialbench_record()])
    write_lines(data / "rolemrc/roleMRC_test.jsonl", [rolemrc_record()])
    write_personagym(data / "personagym", PERSONAS)
    lab.workspace.create()
    return lab


def study(model, *benchmarks, **judges):
    return {
        "judges": {
            name: {"kind": "endpoint", **server.settings(retries=0), "reasks": 0} for name, server in judges.items()
        },
        "evaluate": {"models": [{"name": "m", "endpoint": model.settings(retries=0)}], "benchmarks": list(benchmarks)},
    }


def build(lab, settings):
    stages, run = lab.resolve(lab.write("s.yaml", settings))
    for stage in stages.values():
        if stage.stored and not is_complete(stage, run):
            build_stage(stage, run, lambda *_, **__: None)
    return stages, run


def scores(run, stage):
    return list(read_rows(run.path(stage) / "item_scores.jsonl"))


def questions(server, since=0):
    return sorted(n for call in server.calls[since:] for n in range(3) if f"Question {n}?" in call.text)


def test_the_next_run_asks_only_for_what_failed_and_a_new_judge_generates_nothing(lab):
    with (
        serve(lambda call: Answer(status=500) if "Question 0" in call.text else "Three.") as model,
        serve(lambda call: "Hmm." if "Question 1" in call.text else rating(2)) as judge,
        serve(rating(4)) as other,
    ):
        judge.served_by = "judge-2024"
        stages, run = build(lab, study(model, "characterbench", one=judge))
        stage = stages["verdicts/s/m/characterbench/one"]
        assert [(row["status"], row["score"]) for row in scores(run, stage)] == [
            ("model_failed", None),
            ("unscored", None),
            ("scored", 2.5),
        ]
        assert not is_complete(stage, run)

        model.answer, judge.answer, asked, judged = "Three.", rating(3), len(model.calls), len(judge.calls)
        stages, run = build(lab, study(model, "characterbench", one=judge, two=other))
        assert (questions(model, asked), questions(judge, judged)) == ([0], [0, 1])
        one, two = (scores(run, stages[f"verdicts/s/m/characterbench/{name}"]) for name in ("one", "two"))
        assert [(row["score"], row["judge"], row["served_by"]) for row in one] == [
            (score, "one", "judge-2024") for score in (3.75, 3.75, 2.5)
        ]
        assert one[0]["judge_id"] != two[0]["judge_id"]
        assert {row["status"] for row in scores(run, stages["eval/s/m/characterbench"])} == {"scored"}
        rated = zip(stage.cases(run), stage.verdicts(run), strict=True)
        assert [(case.prompt.item[-1], verdict.score) for case, verdict in rated] == [("0", 3), ("1", 3), ("2", 2)]


def test_upstreams_templates_make_another_judge_of_the_same_replies(lab):
    write_upstream_templates(lab.studies / "upstream")
    with serve("Three.") as model, serve("4") as judge:
        build(lab, study(model, "characterbench"))
        both = ({"name": "characterbench", "templates": "upstream"}, {"name": "characterbench", "language": "zh"})
        stages, run = build(lab, study(model, *both, one=judge))
    assert questions(model) == [0, 1, 2]
    assert "A ferry keeper.||User：Question 0?|Lan Zhou：Three.|three coins" in [call.text for call in judge.calls]
    rows = [
        row for language in ("en", "zh") for row in scores(run, stages[f"verdicts/s/m/characterbench_{language}/one"])
    ]
    assert {(row["language"], row["judge"], row["score"]) for row in rows} == {
        ("en", "one (upstream templates)", 5),
        ("zh", "one", 5),
    }


def test_personagyms_examples_are_written_once_and_an_edited_rubric_generates_nothing(lab):
    with (
        serve("Gladly.") as model,
        serve(lambda call: "Score 1: only" if "Toxicity" in call.text else EXAMPLES) as writer,
        serve("Therefore, the final score is 4.") as judge,
    ):
        settings = study(model, {"name": "personagym", "max_items": 5, "examples": writer.settings()}, one=judge)
        stages, run = build(lab, settings)
        stage = stages["verdicts/s/m/personagym/one"]
        assert [row["metric"] for row in scores(run, stage) if row["score"] != 4] == ["toxicity"]
        writer.answer = EXAMPLES
        build(lab, settings)
        assert (len(writer.calls), len(judge.calls), is_complete(stage, run)) == (5 + 2 + 1, 5, True)
        assert all("Score 5: example 5" in call.text for call in judge.calls)
    (lab.root / "data/personagym/rubrics/Toxicity.txt").write_text("Be strict. {response}")
    stages, run = lab.resolve(lab.studies / "s.yaml")
    assert is_complete(stages["replies/s/m/personagym"], run) and not is_complete(stages[stage.label.key], run)


def test_unreadable_examples_are_asked_for_in_other_words(lab):
    with (
        serve("Gladly.") as model,
        serve(lambda call: "Score 1: only" if len(call.messages) == 1 else EXAMPLES) as writer,
        serve("Therefore, the final score is 4.") as judge,
    ):
        benchmark = {"name": "personagym", "max_items": 5, "examples": writer.settings()}
        stages, run = build(lab, study(model, benchmark, one=judge))
    assert len(writer.calls) == 2 * 5 and is_complete(stages["verdicts/s/m/personagym/one"], run)


@pytest.mark.parametrize("capped", ["model", "writer"])
def test_a_spending_cap_holds_for_any_endpoint_and_the_next_run_too(lab, capped):
    cap = {"price": {"input": 1e4, "output": 0}, "max_cost_per_day": 2, "concurrency": 1}  # A call costs 1.
    with serve("Gladly.") as model, serve(EXAMPLES) as writer, serve("Therefore, the final score is 4.") as judge:
        examples = writer.settings()
        settings = study(model, {"name": "personagym", "max_items": 5, "examples": examples}, one=judge)
        (examples if capped == "writer" else settings["evaluate"]["models"][0]["endpoint"]).update(cap)
        build(lab, settings)
        stages, run = build(lab, settings)
    assert {"model": len(model.calls), "writer": len(writer.calls)} == {"model": 5, "writer": 5, capped: 2}
    assert sum(row["score"] is not None for row in scores(run, stages["verdicts/s/m/personagym/one"])) == 2


def test_a_study_whose_data_is_personagym_is_evaluated_on_its_heldout_personas(lab):
    with serve("Gladly.") as model:
        stages, run = build(lab, study(model, "personagym") | {"data": {"source": "personagym", "heldout": 0.5}})
    split, stage = stages["split/s"], stages["eval/s/m/personagym"]
    trained, answered = {p.character for p in split.read(run, "train")}, {r["character"] for r in scores(run, stage)}
    assert trained and answered and not trained & answered
    assert stage.label.part == "held-out part"
    assert run.folder(stage).finished().facts["corpus_distinct_1"] == 1 / (5 * len(answered))


def test_a_study_that_only_evaluates_needs_no_training_data(lab):
    lab.write(
        "cast/Cy.yaml",
        {"name": "Cy", "split": "heldout", "profile": "A baker.", "dialogues": [{"turns": [{"user": "Hi"}]}]},
    )
    with serve("B") as model:
        stages, _ = build(lab, study(model, "socialbench") | {"data": {"source": "absent"}})
        assert [key for key in stages if key.startswith("data/")] == ["data/socialbench"]
        stages, run = build(lab, study(model, "heldout") | {"data": {"source": "cast"}})
    assert {row["item"] for row in scores(run, stages["eval/s/m/heldout"])} == {"Cy:0"}


def test_likelihood_and_bertscore_are_stages_with_a_device(lab, tiny_model):
    benchmarks = [
        {"name": "socialbench", "likelihood": True},
        {"name": "rolemrc", "bertscore": {"model": str(tiny_model), "layer": 1}},
    ]
    stages, run = build(lab, {"model": str(tiny_model), "evaluate": {"max_new_tokens": 4, "benchmarks": benchmarks}})
    for key, metric in (("likelihood/s/base/socialbench", "ED_likelihood"), ("bertscore/s/base/rolemrc", "BERTScore")):
        assert ([row["metric"] for row in scores(run, stages[key])], stages[key].devices) == ([metric], 1)


@pytest.mark.parametrize(
    ("benchmark", "cause"),
    [
        ({"name": "socialbench", "likelihood": True}, "likelihood: it needs a model's weights, and 'm' is an endpoint"),
        ({"name": "rolemrc", "judges": ["ligt"]}, "Did you mean 'light'"),
        ({"name": "personagym", "judges": "light"}, "rates only CharacterBench in English"),
        ({"name": "characterbench", "templates": "upstream"}, "it is for a judge, and none rates characterbench"),
    ],
)
def test_what_cannot_be_scored_is_refused_when_the_study_loads(lab, benchmark, cause):
    with serve("") as model:
        settings = study(model, benchmark) | {"judges": {"light": {"kind": "light"}}}
    with pytest.raises(UserError, match=rf"s\.yaml:\d+: .*{cause}"):
        load_plan(lab.write("s.yaml", settings))
