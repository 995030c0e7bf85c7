import glob
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from scipy import stats

from rpa_assets.results.store import StudyStage, query, record_study
from tests.assets.results.built import calibrated, evaluated, score, scores


def board(workspace, *seeds):
    stages = [evaluated(workspace, f"seed{seed}", rows, seed=seed) for seed, rows in enumerate(seeds)]
    record_study(workspace, "s", stages)
    return query(workspace, "FROM leaderboard")


def bounds(row):
    return row["low"], row["high"]


def test_the_quantiles_are_scipys(workspace):
    rows = query(workspace, "FROM student_t")
    expected = stats.t.ppf(0.975, np.arange(1, 1001))
    assert [row["t"] for row in rows] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("character", ["", "Ada"])
def test_without_characters_to_tell_apart_it_is_the_plain_t_interval(workspace, character):
    values = [-3.0, 12.5, 4.0, 7.5, -1.0, 30.0]
    (row,) = board(workspace, scores(values, [character] * 6))
    assert bounds(row) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert (row["clusters"], row["clustered_by"]) == (6, "item")


def test_unequal_characters_match_a_jackknife_worked_by_hand(workspace):
    # Without A, B and C in turn the means are 6, 3.75 and 3. Their squares about 4.25 sum to 4.875; 2/3 of it is 3.25.
    (row,) = board(workspace, scores([1, 2, 3, 4, 5, 9], "AAABBC"))
    margin = stats.t.ppf(0.975, 2) * 3.25**0.5
    assert (row["mean"], *bounds(row)) == pytest.approx((4, 4 - margin, 4 + margin))
    assert (row["items"], row["clusters"], row["clustered_by"]) == (6, 3, "character")


def talks(values, characters, dialogues, **more):
    rows = scores(values, characters, **more)
    return [replace(row, dialogue=dialogue) for row, dialogue in zip(rows, dialogues, strict=True)]


def test_known_characters_are_no_sample_so_dialogues_vary_within_each(workspace):
    # The dialogues' means are 1 and 3, 11 and 15, 21 and 27. A stratified sample's variance is (2 + 8 + 18) / 2 / 9.
    values = [mean + noise for mean in (1, 3, 11, 15, 21, 27) for noise in (-1, 1)]
    (row,) = board(workspace, talks(values, "AAAABBBBCCCC", "aabbccddeeff", split_by="dialogue"))
    margin = stats.t.ppf(0.975, 3) * (14 / 9) ** 0.5
    assert bounds(row) == pytest.approx((13 - margin, 13 + margin))
    assert (row["clusters"], row["clustered_by"]) == (6, "dialogue")


@pytest.mark.parametrize(
    ("characters", "split_by"), [("AAAAAA", "character"), ("AABBCC", "dialogue"), ("ABABAB", "dialogue")]
)
def test_one_characters_dialogues_lone_dialogues_and_shared_topics_are_plain_clusters(workspace, characters, split_by):
    (row,) = board(workspace, talks([1, 3, 4, 6, 10, 12], characters, "aabbcc", split_by=split_by))
    assert bounds(row) == pytest.approx(tuple(stats.ttest_1samp([2, 5, 11], 0).confidence_interval()))


def test_held_out_characters_are_the_unit_whatever_their_dialogues(workspace):
    (row,) = board(workspace, talks([1, 3, 4, 6, 10, 12], "AABBCC", "abcdef"))
    assert (row["clusters"], row["clustered_by"]) == (3, "character")


def test_one_dialogue_has_no_interval(workspace):
    (row,) = board(workspace, talks([0.1, 0.3, 0.4], "AAA", "aaa", split_by="dialogue"))
    assert bounds(row) == (None, None)


def test_seeds_are_averaged_by_item_and_add_their_variance(workspace):
    # The seeds' means 6 and 8 have a standard error of 1, with one degree of freedom.
    (row,) = board(workspace, scores([1, 3, 5, 7, 9, 11]), scores([3, 5, 7, 9, 11, 13]))
    margin = stats.t.ppf(0.975, 1)
    assert (row["mean"], *bounds(row)) == pytest.approx((7, 7 - margin, 7 + margin))
    assert (row["items"], row["seeds"]) == (6, 2)


def test_seeds_that_nearly_agree_add_their_variance_to_that_of_the_items(workspace):
    (row,) = board(workspace, scores([1, 3, 5, 7, 9, 11]), scores([1.2, 3.2, 5.2, 7.2, 9.2, 11.2]))
    margin = stats.t.ppf(0.975, 5) * (14 / 6 + 0.01) ** 0.5
    assert bounds(row) == pytest.approx((6.1 - margin, 6.1 + margin))


def test_where_only_seeds_differ_it_is_their_own_t_interval(workspace):
    (row,) = board(workspace, *(scores([level] * 20) for level in (2, 3, 7)))
    assert bounds(row) == pytest.approx(tuple(stats.ttest_1samp([2, 3, 7], 0).confidence_interval()))


def test_a_stage_that_seeds_share_counts_as_one(workspace):
    evaluated(workspace, "f", scores([2, 4, 9]))
    record_study(workspace, "s", [StudyStage(f"e{seed}", "eval", "f", "base", seed) for seed in range(3)])
    assert query(workspace, "SELECT mean, items, seeds FROM leaderboard") == [{"mean": 5, "items": 3, "seeds": 1}]


def test_judges_and_languages_are_never_averaged(workspace):
    rows = [score(1, 0.1), score(1, 0.2, language="zh"), score(1, 0.3, judge="a"), score(1, 0.4, judge="b")]
    found = {(row["language"], row["judge"]): row["mean"] for row in board(workspace, rows)}
    assert found == {("en", None): 0.1, ("zh", None): 0.2, ("en", "a"): 0.3, ("en", "b"): 0.4}


def test_unparsed_counts_as_zero_and_unscored_is_left_out(workspace):
    rows = [score(1, 1.0, trimmed=True), score(2, 0.0, status="unparsed"), score(3, None, status="unscored")]
    failed, row = board(workspace, [*rows, score(1, None, metric="failed", status="unscored")])
    assert [row[name] for name in ("mean", "items", "unparsed", "unscored", "trimmed")] == [0.5, 2, 1, 1, 1]
    assert [failed[name] for name in ("mean", "low", "high", "items", "unscored")] == [None, None, None, 0, 1]


@pytest.mark.parametrize("values", [[0.5], [7.0] * 10, [0.1 * 70, 7.0, 7.000000000000001]])
def test_one_item_or_an_unbounded_constant_has_no_interval(workspace, values):
    (row,) = board(workspace, scores(values))
    assert bounds(row) == (None, None)


@pytest.mark.parametrize("value", [0, 1])
def test_items_that_all_score_the_same_get_wilsons_interval(workspace, value):
    (row,) = board(workspace, scores([value] * 40))
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, 39)) - 1
    assert bounds(row) == pytest.approx(tuple(stats.binomtest(40 * value, 40).proportion_ci(level, "wilson")), abs=1e-7)
    assert row["interval_method"] == "wilson"


def test_only_metrics_from_zero_to_one_are_clipped(workspace):
    share, unbounded = board(workspace, scores([0.0, 0.1, 0.9], metric="a") + scores([0.0, 0.1, 1.9], metric="b"))
    assert bounds(share) == (0, 1)
    assert unbounded["low"] < 0 and unbounded["high"] > 1.9


def test_one_large_character_among_small_ones_counts_as_few(workspace):
    # Kish: 12² / (9² + 3) is 1.7, so one degree of freedom. The means without each are 4, 10/11, 8/11 and 6/11.
    (row,) = board(workspace, scores([0] * 9 + [2, 4, 6], "A" * 9 + "BCD"))
    margin = stats.t.ppf(0.975, 1) * (3 * np.var([4, 10 / 11, 8 / 11, 6 / 11])) ** 0.5
    assert bounds(row) == pytest.approx((1 - margin, 1 + margin))


def test_a_failed_model_and_a_failed_judge_are_counted_apart_and_neither_scores(workspace):
    statuses = {"scored": 5, "unparsed": None, "model_failed": None, "unscored": None}
    (row,) = board(
        workspace, [score(name, value, status=name, lowest=1, highest=5) for name, value in statuses.items()]
    )
    expected = {"mean": 3, "items": 2, "coverage": 0.5, "unparsed": 1, "model_failed": 1, "unscored": 1}
    assert {name: row[name] for name in expected} == expected
    assert bounds(row) == (1, 5)


def test_a_stated_scale_gives_a_constant_score_an_interval(workspace):
    shares, rated = board(workspace, scores([1] * 9, metric="a") + scores([5] * 9, metric="b", lowest=1, highest=5))
    assert bounds(rated) == pytest.approx((1 + 4 * shares["low"], 5))


def test_an_average_leaves_a_character_out_of_all_its_columns_at_once(workspace):
    # Without A, B and C in turn, MC's means are 4, 3 and 2, and EG's 5, 3 and 2. Their averages are 4.5, 3 and 2.
    rows = scores([1, 3, 5], "ABC", metric="MC")
    rows += [score(name, value, name, "EG") for name, value in {"A": 0, "B": 4, "C": 6}.items()]
    record_study(workspace, "s", [evaluated(workspace, "f", rows, benchmark="characterbench")])
    (row,) = query(workspace, "FROM leaderboard WHERE metric = 'average'")
    margin = stats.t.ppf(0.975, 2) * (2 * np.var([4.5, 3, 2])) ** 0.5
    assert (row["mean"], *bounds(row)) == pytest.approx((19 / 6, 19 / 6 - margin, 19 / 6 + margin))
    assert (row["items"], row["partial"]) == (6, True)


def test_a_judged_figure_has_the_agreement_of_its_own_judge_column_and_language(workspace):
    cells = [
        ("MC", "gpt", "en", "v1"),
        ("EG", "gpt", "en", "v1"),
        ("MC", "gpt", "zh", "v1"),
        ("MC", "moved", "en", "v2"),
        ("MC", "half", "en", None),
        ("EG", "half", "en", None),
        ("reward", None, "en", None),
    ]
    rows = [
        score(1, 3, "", metric, language=language, judge=judge, served_by=by) for metric, judge, language, by in cells
    ]
    stages = [
        evaluated(workspace, "f", rows, benchmark="characterbench"),
        calibrated(workspace, {"MC": 0.8, "EG": 0.25}, served_by="v1"),
        calibrated(workspace, {"MC": 0.9}, "moved", served_by="v1"),
        calibrated(workspace, {"MC": 0.5}, "half"),
    ]
    record_study(workspace, "s", stages)
    found = {(row["metric"], row["judge"], row["language"]): row for row in query(workspace, "FROM leaderboard")}
    assert found.pop(("reward", None, "en"))["calibration"] is None
    assert {cell: row["calibration"] for cell, row in found.items() if row["calibration"] != "not calibrated"} == {
        ("MC", "gpt", "en"): "r = 0.80",
        ("EG", "gpt", "en"): "r = 0.25",
        ("average", "gpt", "en"): "r = 0.25",
        ("MC", "half", "en"): "r = 0.50",
    }


def test_a_conversation_is_one_item_and_each_turn_has_a_mean_of_its_own(workspace):
    (row,) = board(workspace, scores([0.2, 0.4], turn=1) + scores([0.6, 1.0], turn=2))
    assert (row["mean"], row["items"]) == (0.55, 2)
    assert query(workspace, "SELECT turn, mean FROM turn_scores") == [
        {"turn": 1, "mean": 0.3},
        {"turn": 2, "mean": 0.8},
    ]


def test_a_file_from_before_a_column_was_added_is_still_read(workspace):
    board(workspace, scores([0.2, 0.4]))
    for path in (workspace.results / "item_scores").iterdir():
        with duckdb.connect() as connection:
            older = connection.read_parquet(glob.escape(str(path)), hive_partitioning=False).select(
                "* EXCLUDE (better)"
            )
            older.write_parquet(str(workspace.root / "older"))
        (workspace.root / "older").replace(path)
    assert query(workspace, "SELECT mean, better FROM leaderboard") == [{"mean": 0.3, "better": "higher"}]
