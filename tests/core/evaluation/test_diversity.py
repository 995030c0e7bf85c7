from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from rpa_core.evaluation.metrics.diversity import corpus_distinct, score_diversity, self_bleu
from tests.core.evaluation.answered import answered


@given(st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=9), min_size=2, max_size=6))
def test_self_bleu_is_nltks_bleu_against_all_the_others(texts):
    smoothing = SmoothingFunction().method1
    expected = [
        sentence_bleu(texts[:at] + texts[at + 1 :], words, smoothing_function=smoothing, auto_reweigh=True)
        for at, words in enumerate(texts)
    ]
    assert self_bleu(texts) == pytest.approx(expected)


def test_one_reply_to_every_item_shows_in_the_corpus_and_in_self_bleu_but_not_within_a_reply():
    prompts, replies = answered(["The sea is calm."] * 4)
    scores = {(row.metric, row.score, row.better) for row in score_diversity(prompts, replies)}
    assert scores == {("distinct-1", 1, "neither"), ("distinct-2", 1, "neither"), ("self-BLEU", 1, "lower")}
    assert corpus_distinct(replies) == {"corpus_distinct_1": 4 / 16, "corpus_distinct_2": 3 / 12}


def test_chinese_counts_by_character_and_silence_has_the_worst_self_bleu():
    prompts, replies = answered(["好好好的", "", ""])
    replies[2] = replace(replies[2], failure="status 500")
    assert [(row.metric, row.item, row.score, row.status) for row in score_diversity(prompts, replies)] == [
        ("distinct-1", "a:0", 2 / 4, "scored"),
        ("distinct-1", "a:2", None, "model_failed"),
        ("distinct-2", "a:0", 2 / 3, "scored"),
        ("distinct-2", "a:2", None, "model_failed"),
        ("self-BLEU", "a:1", 1, "unparsed"),
        ("self-BLEU", "a:2", None, "model_failed"),
    ]


@pytest.mark.parametrize("length", range(1, 6))
def test_identical_replies_have_a_self_bleu_of_1_at_any_length(length):
    assert self_bleu([list("abcde"[:length])] * 40) == [1] * 40
