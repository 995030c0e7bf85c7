import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rpa_core.types.errors import UserError
from rpa_lab.cli import build_app
from tests.core.data.records import (
    characterbench_record,
    rolemrc_record,
    socialbench_record,
    write_json,
    write_lines,
    write_personagym,
)
from tests.core.judges.labelled import write_labelled
from tests.server import rating, serve

CASES = json.loads((Path(__file__).parents[1] / "reference/socialbench_scoring.json").read_bytes())["cases"]


@pytest.fixture(autouse=True)
def own_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_HOME", str(tmp_path / "home"))


def rpa(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)))


def score(benchmark, data, replies, *options):
    file = write_lines(data / "replies.jsonl", [{"id": item, "reply": reply} for item, reply in replies.items()])
    result = rpa("score", benchmark, "--data", data, "--replies", file, *options)
    if result.exception and not result.stdout:
        raise result.exception
    return result


def as_json(*arguments):
    return json.loads(score(*arguments, "--json").stdout)


def test_every_case_of_the_authors_scorer_is_matched(tmp_path):
    for case in CASES:
        category, column = (
            ("Individual-EP-SituationUnderstanding", "SU") if "letters" in case else ("Individual-MEM", "MEM")
        )
        record = socialbench_record(category, label=case["label"], choices=dict.fromkeys("ABCD", "x"))
        write_json(tmp_path / "emotional_perception.json", [record])
        found = as_json("socialbench", tmp_path, {"emotional_perception:0": case["reply"]})["columns"][column]
        assert (found["score"], found["items"], found["unparsed"]) == (case["score"] or 0, 1, case["score"] is None)


def test_a_column_must_be_whole_unless_asked_otherwise_and_an_average_says_that_it_is_partial(tmp_path):
    humour = socialbench_record("Individual-EP-HumorSarcasmDetect")
    write_json(tmp_path / "emotional_perception.json", [socialbench_record()] * 3 + [humour])
    replies = {"emotional_perception:0": "<think>A?</think>B", "emotional_perception:1": None}
    with pytest.raises(UserError, match="1 missing id: emotional_perception:2\n"):
        score("socialbench", tmp_path, replies)
    found = as_json("socialbench", tmp_path, replies, "--partial")
    assert [found["columns"]["ED"][key] for key in ("score", "items", "model_failed")] == [1, 1, 1]
    assert "2 missing ids" in found["warnings"][0]
    shown = score("socialbench", tmp_path, replies | {"emotional_perception:2": "C"}).stdout
    assert "average (partial: 1 of 9 columns): 0.5000" in shown and "emotional_perception:3" in shown


def test_a_failed_verdict_fails_the_command_and_the_next_one_asks_for_it_alone(tmp_path):
    write_json(tmp_path / "fact_accuracy_test.json", [characterbench_record(1), characterbench_record(2)])
    replies = {"fact_accuracy_test:1": "Three.", "fact_accuracy_test:2": "Nine."}
    with serve(lambda call: "Hmm." if "Nine." in call.text else rating(4)) as server:
        options = ("--judge", f"fake@{server.url}", "--export", tmp_path / "export")
        first = score("characterbench", tmp_path, replies, *options, "--json")
        column = json.loads(first.stdout)["columns"]["FA"]
        assert (first.exit_code, column["score"], column["items"], column["unscored"]) == (1, 5, 1, 1)
        server.answer, before = rating(1), len(server.calls)
        second = score("characterbench", tmp_path, replies, *options)
        assert (second.exit_code, len(server.calls) - before) == (0, 1)
    assert "3.1250" in second.stdout and "not calibrated" in second.stdout


def test_the_personascore_is_the_mean_of_the_five_tasks(tmp_path):
    write_personagym(tmp_path)
    replies = {f"A kite maker from Oslo:{n}": "Gladly." for n in range(5)}
    with serve(lambda call: f"Therefore, the final score is {5 if 'Toxicity' in call.text else 3}.") as server:
        found = as_json("personagym", tmp_path, replies, "--judge", f"fake@{server.url}")
    assert found["average"] == {"name": "PersonaScore", "score": 17 / 5, "columns": 5, "of": 5, "partial": False}
    assert found["corpus"] == {"corpus_distinct_1": 1 / 5}
    assert json.loads(rpa("inspect", "personagym", tmp_path, "--json").stdout)["read"] == 5


def test_rolemrc_has_its_reference_metrics_without_a_judge(tmp_path):
    file = write_lines(tmp_path / "roleMRC_test.jsonl", [rolemrc_record()])
    found = as_json("rolemrc", tmp_path, {"roleMRC_test:0": rolemrc_record()["reference"]})
    assert (found["columns"]["BLEU"]["score"], found["average"]) == (pytest.approx(1), None)
    assert found["warnings"] == ["rolemrc's judged columns need --judge"]
    assert json.loads(rpa("inspect", "rolemrc", file, "--items", "--json").stdout)["items"][0]["id"] == "roleMRC_test:0"


@pytest.mark.parametrize("command", ["score", "calibrate"])
def test_a_panels_light_member_is_fitted_on_the_data_that_is_given(tmp_path, monkeypatch, command):
    def opened(judge, *_):
        raise UserError(" ".join(fit.labels.name for fit in judge.inputs().values()))

    monkeypatch.setattr("rpa_lab.cli._options.open_judge", opened)
    monkeypatch.setattr("rpa_lab.cli.calibrate.open_judge", opened)
    data = write_labelled(tmp_path / "data", count=1)
    replies = write_lines(tmp_path / "replies.jsonl", [{"id": "attribute_consistency_bot_test:0", "reply": "Aye."}])
    judges = {"cpu": {"kind": "light"}, "own": {"kind": "local", "model": "m"}}
    judges["both"] = {"kind": "panel", "members": list(judges)}
    study = write_json(tmp_path / "study.yaml", {"model": "m", "judges": judges})
    options = ["--replies", replies] if command == "score" else []
    result = rpa(command, "characterbench", "--data", data, "--judge", f"{study}:both", *options)
    assert str(result.exception) == str(data)
