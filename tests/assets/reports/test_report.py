import re
from base64 import b64decode
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from rpa_assets.reports import curve_markdown, leaderboard_markdown, samples, sparklines
from rpa_assets.reports.charts import downsampled
from rpa_assets.reports.curves import read_curves
from rpa_assets.reports.figures import history_figures
from rpa_assets.results.store import StudyStage, querying, record_nightly, record_study
from rpa_assets.storage.stage_folders import StageFolder
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.rows import StepRow
from tests.assets.reports.example import example_study, replied, reply_row, rollout_group, trained
from tests.assets.reports.parsed import Page
from tests.assets.results.built import AWKWARD, build, evaluated, outputs, score, start


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / AWKWARD)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("finished"))
    example_study(workspace)
    return workspace


@pytest.fixture(scope="module")
def page(finished):
    return Page(finished, "example", "Three models.", ["The format never varied."])


def test_the_report_names_nothing_outside_itself(page):
    targets = [attributes[name] for _, attributes in page.tags for name in ("src", "href") if name in attributes]
    assert targets and all(target.startswith(("data:", "#")) for target in targets)
    assert not re.search(r"https?://|@import|url\(", page.source)


def test_the_reward_comes_first_and_stands_beside_the_best_constant_output(page):
    assert "Model Reward Form Focus Style politeness Items base 0.000" in page.text
    assert "48 2 trimmed Best constant output 0.363 1.000 0.750" in page.text
    assert page.text.index("The other metrics") < page.text.index("bleu1")
    assert "Three models." in page.text and "The format never varied." in page.text


def test_socialbench_marks_what_is_absent_partial_and_unparsed(page):
    assert "held-out part en Model Know Sty ED SU HSD MEM Neu Pos Neg Partial average (3 of 9) Items" in page.text
    assert re.search(r"crpo absent absent 0\.400 .*? (absent ){4}0\.400 \S+ to \S+ 120 3 unparsed", page.text)


def test_the_training_reward_a_held_out_score_and_reply_length_are_drawn_together(workspace):
    gamed = {"reward": (0.2, 0.9), "validation/reward": (0.4, 0.1), "reply_tokens": (30, 200)}
    steps = [StepRow(step, name, value) for name, values in gamed.items() for step, value in enumerate(values, 1)]
    record_study(workspace, "s", [trained(workspace, "policy", "grpo", [*steps, StepRow(1, "kept", 1)])])
    with querying(workspace) as run:
        ((panel,),) = (curves.main for curves in read_curves(run, "s"))
    assert {series.label: series.seeds for series in panel.series + panel.lengths} == {
        "training reward": (((1, 0.2), (2, 0.9)),),
        "validation reward": (((1, 0.4), (2, 0.1)),),
        "kept checkpoint": (((1, 0.4),),),
        "reply length": (((1, 30), (2, 200)),),
    }
    source = Page(workspace, "s").all("img", "src")[0]
    drawn = re.findall(r">([^<]+)</text>", b64decode(source.partition(",")[2]).decode())
    assert {"training reward", "validation reward", "reply length", "kept checkpoint"} <= set(drawn)


def test_each_seed_is_a_line_of_its_own(workspace):
    stages = [trained(workspace, "policy", "grpo", [StepRow(1, "reward", seed)], seed=seed) for seed in (3, 4)]
    record_study(workspace, "s", stages)
    with querying(workspace) as run:
        (curves,) = read_curves(run, "s")
    assert curves.main[0].series[0].seeds == (((1, 3),), ((1, 4),))
    assert "Nothing was validated" in curves.caption


def test_a_long_curve_is_averaged_down():
    assert downsampled(tuple((step, step % 2) for step in range(800))) == tuple((2 * n + 0.5, 0.5) for n in range(400))


def test_replies_stand_side_by_side_in_the_studys_order(page):
    (item,) = (entry for entry in page.samples["replies"]["entries"] if entry["item"] == "7")
    assert [reply["reply"] for reply in item["replies"]] == ["base says 7", "sft says 7", "crpo says 7"]
    assert item["replies"][0]["scores"][0] == {
        "metric": "reward",
        "score": 0,
        "status": "scored",
        "judge": None,
        "reason": None,
    }
    assert "All 48 items" in page.text and "All 240 rollouts" in page.text


def test_a_sample_is_bounded_keeps_groups_whole_and_says_so(finished, monkeypatch):
    monkeypatch.setattr(samples, "MOST_ROLLOUTS", 50)
    monkeypatch.setattr(samples, "MOST_ITEMS", 6)
    monkeypatch.setattr(samples, "MOST_WORST_REPLIES", 0)
    page = Page(finished, "example")
    groups = page.samples["rollouts"]["entries"]
    assert [[row["origin"] for row in group["rollouts"]] for group in groups] == [["anchor"] + ["policy"] * 3] * 12
    assert len({group["step"] for group in groups} | {1, 20}) == 12
    assert len({item["character"] for item in page.samples["replies"]["entries"]}) == 6
    assert "A sample: 48 of 240 rollouts" in page.text and "A sample: 6 of 48 items" in page.text


def test_a_sample_gains_the_worst_replies_of_all_and_of_each_character(workspace, monkeypatch):
    monkeypatch.setattr(samples, "MOST_ITEMS", 0)
    monkeypatch.setattr(samples, "MOST_WORST_REPLIES", 12)
    rows = [score(item, item / 40, "Ann" if item < 30 else "Bo", "faults", better="lower") for item in range(40)]
    stages = [replied(workspace, "sft", [reply_row(item, "Hi") for item in range(40)]), evaluated(workspace, "a", rows)]
    record_study(workspace, "s", stages)
    entries = Page(workspace, "s").samples["replies"]["entries"]
    assert {int(entry["item"]) for entry in entries} == {*range(30, 40), 29, 28}
    assert not any(entry["sampled"] for entry in entries)


def test_a_pairs_score_is_shown_with_its_worse_twin(workspace):
    replies = [replace(reply_row(0, "Hi"), item=f"pair/{twin}") for twin in "ab"]
    rows = [score("pair/a", 1.0, metric="a"), score("pair/b", 0.0, metric="b"), score("pair", 0.0, metric="probes")]
    record_study(workspace, "s", [replied(workspace, "sft", replies), evaluated(workspace, "a", rows)])
    entries = Page(workspace, "s").samples["replies"]["entries"]
    shown = {entry["item"]: {one["metric"] for one in entry["replies"][0]["scores"]} for entry in entries}
    assert shown == {"pair/a": {"a"}, "pair/b": {"b", "probes"}}


def test_a_curve_is_a_line_of_text_too(workspace):
    steps = [StepRow(step, "reward", value) for step, value in enumerate([0.2, 0.5, 0.9])]
    stage = build(workspace, "policy", "f", training_steps=steps)
    assert sparklines(stage) == {"curve/training_reward": "0.200 ▁▄█ 0.900"}


def test_a_champion_and_its_challenger_are_two_series(workspace):
    row = {"study": "s", "model": "crpo", "benchmark": "heldout", "metric": "reward", "mean": 0.5, "language": "en"}
    nights = [row | {"version": "1", "role": "champion"}, row | {"version": "2", "role": "tracked"}]
    record_nightly(workspace, datetime.now(UTC), nights)
    with querying(workspace) as run:
        (figure,) = history_figures(run, "s")
    assert set(figure.legend()) == {"crpo", "crpo (champion)"} and len(set(figure.legend().values())) == 2


def test_text_stays_text(workspace):
    text = "</script><!--<script><img src=x onerror=alert(1)>{{ 7 * 7 }} 角色"
    stages = [
        replied(workspace, "sft", [reply_row(0, text), reply_row(1, "a" * 50_000)]),
        trained(workspace, "policy", "crpo", [], rollout_group(1, 0, text)),
        evaluated(workspace, "f", [score(0, 1.0, metric=text, judge=text)]),
    ]
    record_study(workspace, "s", stages)
    page = Page(workspace, "s", text, [text])
    assert [source for source in page.all("img", "src") if not source.startswith("data:image/svg")] == []
    assert page.all("script", "id") == ["samples", None]
    # The description and the note; the judge and the metric in the leaderboard, beside the replies and in the lineage,
    # which names the judge twice.
    assert page.text.count(text) == 9
    replies = {item["item"]: item["replies"][0]["reply"] for item in page.samples["replies"]["entries"]}
    assert replies["0"] == page.samples["rollouts"]["entries"][0]["rollouts"][0]["reply"] == text
    assert "48,800 characters left out" in replies["1"]


@pytest.mark.parametrize(
    ("kinds", "sections"),
    [
        ((), ()),
        (("eval",), ("differences", "lineage", "stages")),
        (("sft", "replies"), ("training", "speed", "replies", "stages")),
    ],
)
def test_any_stage_may_be_left_out(finished, page, kinds, sections):
    with querying(finished) as run:
        rows = run("SELECT * EXCLUDE (study, position, build, built) FROM study_stages WHERE study = 'example'")
    record_study(finished, "fewer", [StudyStage(**row) for row in rows if row["kind"] in kinds])
    assert Page(finished, "fewer").all("section", "id") == ["leaderboard", *sections]


def test_missing_seeds_models_and_scores_are_marked(workspace):
    stages = [
        evaluated(workspace, "a", [score(1, 0.5), score(2, None, status="unscored")]),
        StudyStage("b", "eval", "b", "sft", 1, None, "heldout"),
        StudyStage("c", "eval", "c", "crpo", 0, None, "heldout"),
    ]
    record_study(workspace, "s", stages)
    table = leaderboard_markdown(workspace, "s")
    assert (
        "| sft | 0.500 [no interval] | 1 (1 of 2 seeds, 1 unscored, 50% coverage) |\n| crpo | – | 0 (not scored yet) |"
        in table
    )


def test_a_judge_that_is_down_leaves_no_figure_and_says_why(workspace):
    rows = [score(item, None, metric="MC", status="unscored", judge="gpt") for item in range(3)]
    record_study(workspace, "s", [evaluated(workspace, "a", rows, benchmark="characterbench")])
    table = leaderboard_markdown(workspace, "s")
    assert "| sft | – | – | 0 (3 unscored, 0% coverage) |" in table and "Absent: FA," in table
    assert "the judge or the scorer failed" in Page(workspace, "s").text


def test_a_column_that_rests_on_fewer_items_says_so(workspace):
    rows = [*(score(item, 0.5, metric="reward") for item in range(3)), score(0, 0.2, metric="style")]
    record_study(workspace, "s", [evaluated(workspace, "a", rows, "sft")])
    assert "Items in Style 1." in leaderboard_markdown(workspace, "s")


def test_the_average_weighs_columns_equally_and_needs_them_all(workspace):
    both = [score(1, 1.0, metric="ED"), *(score(item, 0.0, metric="SU") for item in (2, 3, 4))]
    stages = [
        evaluated(workspace, "a", both, "sft", benchmark="socialbench"),
        evaluated(workspace, "b", both[:1], "crpo", benchmark="socialbench"),
    ]
    record_study(workspace, "s", stages)
    table = leaderboard_markdown(workspace, "s")
    assert "| 0.500 [no interval] | 4 |" in table and "| crpo | 1.000 [no interval] | – | – |" in table
    assert "Absent: Know, Sty, HSD, MEM, Neu, Pos, Neg." in table


def test_a_rerun_gives_the_same_pictures_without_matplotlib(finished):
    image = curve_markdown(finished, StageFolder(finished, "policy", "policy-crpo-0"))
    assert b64decode(image.partition("base64,")[2][:-1]).startswith(b"\x89PNG")
    first = Page(finished, "example").source
    code = """
        from rpa_assets.reports import curve_markdown, write_report
        from rpa_assets.storage.stage_folders import StageFolder
        write_report(workspace, "example", "", [])
        print(curve_markdown(workspace, StageFolder(workspace, "policy", "policy-crpo-0")), "matplotlib" in sys.modules)
    """
    assert outputs(start(code, finished.root)) == [f"{image} False"]
    assert (finished.reports / "example.html").read_text(encoding="utf-8") == first


def test_a_stage_without_steps_has_no_curve(workspace):
    assert curve_markdown(workspace, build(workspace, "sft", "f")) == ""
