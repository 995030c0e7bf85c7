import json
import re
from pathlib import Path

import pytest
import yaml
from scipy.stats import pearsonr
from typer.testing import CliRunner

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError
from rpa_core.types.rows import read_rows
from rpa_lab.cli import build_app
from tests.core.data.records import needs_real_data, real_data, write_json
from tests.core.judges.labelled import labelled_record, save_tiny_encoder, write_labelled
from tests.server import rating, serve

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "characterbench.json").read_bytes())["dimensions"]
BOT = "attribute_consistency_bot"
LABELS = [1, 2, 3, 4, 4, 2, 3]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_HOME", str(tmp_path / "home"))
    return Workspace(tmp_path / "home").create()


def calibrate(data, *options):
    arguments = ["calibrate", "characterbench", "--data", data, *options]
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).stdout


def measured(data, *options):
    return json.loads(calibrate(data, *options, "--json"))


def verdicts_file(folder, pairs):
    path = folder / "verdicts.jsonl"
    path.write_text("".join(json.dumps({"id": item, "verdict": verdict}) + "\n" for item, verdict in pairs))
    return path


def numbered(verdicts):
    return [(f"{BOT}_test:{number}", verdict) for number, verdict in enumerate(verdicts)]


def by_the_rule(call):
    return rating(1 if "feathers" in call.text else 3)


@needs_real_data
@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_stored_verdicts_give_the_reference_figures(tmp_path, language):
    files = (real_data() / "characterbench/eval_data/raw_data" / f"{name}_test.json" for name in REFERENCE)
    pairs = [(f"{f.stem}:{r['id']}", r[f"pred_{language}"]) for f in files for r in json.loads(f.read_bytes())]
    found = measured(real_data(), "--language", language, "--verdicts", verdicts_file(tmp_path, pairs))["dimensions"]
    assert found.keys() == REFERENCE.keys()
    for name, expected in REFERENCE.items():
        assert found[name]["items"] == expected["records"]
        assert found[name]["pearson"] == pytest.approx(expected[f"pred_{language}"]["pearson_with_label"], abs=5e-5)
        assert found[name]["score"] == pytest.approx(expected[f"pred_{language}"]["score_out_of_5"])


def test_verdicts_are_matched_by_id_and_a_null_is_unscored_and_not_zero(tmp_path):
    data, verdicts = write_labelled(tmp_path, labels=LABELS), [2, 1, 3.5, 4, 3, 1.5, None]
    file = verdicts_file(tmp_path, reversed(numbered(verdicts)))
    oracle = pearsonr(verdicts[:6], LABELS[:6])
    low, high = oracle.confidence_interval()
    expected = {"pearson": oracle.statistic, "low": low, "high": high, "items": 6, "unscored": 1}
    scores = {"score": 15 / 6 / 4 * 5, "label_score": 16 / 6 / 4 * 5}
    assert measured(data, "--verdicts", file)["dimensions"] == {BOT: pytest.approx(expected | scores)}
    assert re.search(rf"{BOT} +AC_b +{oracle.statistic:.3f} .* 3.125 +3.333 +6 +1", calibrate(data, "--verdicts", file))


def test_replies_of_one_character_count_once_in_the_interval(tmp_path):
    verdicts = [2, 1, 3.5, 4, 3, 1.5, 2]
    records = [labelled_record(n, LABELS[n % 7]) | {"character_name": f"舟{n % 7}"} for n in range(21)]
    data = write_json(tmp_path / f"{BOT}_test.json", records)
    found = measured(data, "--verdicts", verdicts_file(tmp_path, numbered(verdicts * 3)))["dimensions"][BOT]
    assert (found["low"], found["high"]) == pytest.approx(tuple(pearsonr(verdicts, LABELS).confidence_interval()))


@pytest.mark.parametrize(
    ("verdicts", "pearson"), [([3.3] * 7, None), ([None] * 7, None), ([1, 2, *[None] * 5], None), (LABELS, 1)]
)
def test_there_is_no_correlation_without_varied_verdicts(tmp_path, verdicts, pearson):
    data, file = write_labelled(tmp_path, labels=LABELS), verdicts_file(tmp_path, numbered(verdicts))
    assert measured(data, "--verdicts", file)["dimensions"][BOT]["pearson"] == pytest.approx(pearson)
    assert ("There is no r" in calibrate(data, "--verdicts", file)) == (pearson is None)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([*numbered(LABELS), ("engagement_test:0", 1)], "unknown id: 'engagement_test:0'"),
        ([*numbered(LABELS), (f"{BOT}_test:2", 1)], f"repeated id: '{BOT}_test:2'"),
        (numbered(LABELS)[1:], f"missing id: {BOT}_test:0"),
        (numbered([0, 5, *LABELS[2:]]), f"{BOT}_test:0 has 0, and its scale is 1 to 4; {BOT}_test:1 has 5"),
    ],
)
def test_wrong_verdicts_are_named(tmp_path, pairs, message):
    with pytest.raises(UserError, match=message):
        calibrate(write_labelled(tmp_path, labels=LABELS), "--verdicts", verdicts_file(tmp_path, pairs))


def test_a_dimension_with_no_verdicts_and_a_record_with_no_label_are_named_and_left_out(tmp_path):
    write_labelled(tmp_path, "engagement", labels=LABELS)
    write_labelled(tmp_path, labels=[*LABELS, 9])
    result = measured(tmp_path, "--verdicts", verdicts_file(tmp_path, numbered(LABELS)))
    assert list(result["dimensions"]) == [BOT]
    assert f"{BOT}_test:7" in result["warnings"][0]
    assert "no verdict for engagement" in result["warnings"][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --judge or --verdicts"),
        (["--judge", "light", "--verdicts", "file"], "either --judge or --verdicts"),
        (["--verdicts", "file", "--max-items", "10"], "only to --judge"),
        (["--judge", "light", "--language", "zh"], "only CharacterBench in English"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        calibrate(write_labelled(tmp_path, count=2), *options)


def test_a_larger_sample_asks_an_endpoint_only_about_the_new_records(tmp_path):
    data = write_labelled(tmp_path, count=30)
    with serve(by_the_rule) as server:
        for size in (10, 16):
            found = measured(data, "--judge", f"fake@{server.url}", "--max-items", size)["dimensions"][BOT]
            assert (found["pearson"], found["items"]) == (pytest.approx(1), size)
        assert sum("I take" in call.text for call in server.calls) == 16


def planned(folder, judges, *benchmarks):
    file = folder / "study.yaml"
    evaluate = {"benchmarks": list(benchmarks or ["characterbench"])}
    file.write_text(yaml.safe_dump({"name": "study", "model": "model", "judges": judges, "evaluate": evaluate}))
    return {stage.label.key: stage for stage in load_plan(file).stages if stage.kind in ("calibration", "light_judge")}


def build(workspace, *stages):
    sources = {source for stage in stages for source in stage.sources().values()}
    run = Resolution(workspace, require_all(sources, lambda source: source.resolve(workspace, download=False)))
    for stage in stages:
        build_stage(stage, run, lambda *_: None)
    return run, list(read_rows(run.path(stages[-1]) / "calibrations.jsonl"))


def test_a_judge_is_calibrated_where_it_is_asked_to_be_in_each_language_that_it_rates(tmp_path):
    local = {"kind": "local", "model": "model"}
    judges = {
        "both": local | {"calibrate": {}},
        "one": local | {"calibrate": {}},
        "no": local,
        "cpu": {"kind": "light"},
    }
    chinese = {"name": "characterbench", "language": "zh", "judges": ["both"]}
    calibrations = {f"calibration/study/{tail}" for tail in ("both/en", "both/zh", "one/en", "cpu/en")}
    assert planned(tmp_path, judges, "characterbench", chinese).keys() == {"judge/study/cpu", *calibrations}


def test_the_stage_is_incomplete_until_every_record_of_its_sample_is_scored(tmp_path, workspace, monkeypatch):
    monkeypatch.setenv("RPA_DATA_DIR", str(tmp_path))
    write_labelled(tmp_path, count=30)
    with serve(lambda call: "no idea" if "feathers" in call.text else rating(3)) as server:
        judge = server.settings(kind="endpoint", reasks=0, calibrate={"max_items": 12})
        [stage] = planned(tmp_path, {"gpt": judge}).values()
        run, [failed] = build(workspace, stage)
        assert (failed["pearson"], failed["score"], is_complete(stage, run)) == (None, 3.75, False)
        server.answer, server.calls = by_the_rule, []
        run, [row] = build(workspace, stage)
        assert sum("I take" in call.text for call in server.calls) == failed["unscored"] == 12 - failed["items"]
    assert is_complete(stage, run)
    assert [row[name] for name in ("judge", "metric", "language", "items")] == ["gpt", "AC_b", "en", 12]
    assert row["pearson"] == pytest.approx(1)


def test_a_study_and_the_command_share_one_fit_of_the_light_judge(tmp_path, workspace, monkeypatch):
    write_labelled(tmp_path / "data")
    write_labelled(tmp_path / "data", "engagement", count=20)
    encoder = str(save_tiny_encoder(tmp_path / "encoder"))
    judge = {"kind": "light", "embedder": encoder, "entailment_model": encoder}
    (tmp_path / "judge.yaml").write_text(yaml.safe_dump(judge))
    result = measured(tmp_path / "data", "--judge", tmp_path / "judge.yaml")
    assert result["dimensions"][BOT]["pearson"] > 0.95
    assert result["warnings"] == ["The judge cannot rate engagement"]

    monkeypatch.setenv("RPA_DATA_DIR", str(tmp_path / "data"))
    stages = planned(tmp_path, {"cpu": judge})
    sources = stages["judge/study/cpu"].sources().values()
    run = Resolution(workspace, require_all(sources, lambda source: source.resolve(workspace, download=False)))
    assert is_complete(stages["judge/study/cpu"], run)
    build_stage(stages["calibration/study/cpu/en"], run, lambda *_: None)
    [row] = read_rows(run.path(stages["calibration/study/cpu/en"]) / "calibrations.jsonl")
    assert (row["pearson"], row["items"]) == (pytest.approx(result["dimensions"][BOT]["pearson"]), 70)
