from dataclasses import replace

import pytest

from rpa_core.evaluation.replies import reply_row
from rpa_core.evaluation.speakers import Answer
from rpa_core.evaluation.unseen import score_unseen
from rpa_core.rollouts import Prompt, Turn

FACT = Prompt(
    "1",
    "Ann",
    "Ann",
    "Ann bakes rye bread at dawn.",
    (Turn("user", "What bread do you make?"),),
    focus=("Knowledge",),
    attribute="Ann bakes rye bread at dawn.",
    reference="Rye.",
)


def measures(prompt, reply, overlap=True):
    return {
        row.metric: row.score for row in score_unseen([prompt], [reply_row(prompt, Answer(reply))], overlap=overlap)
    }


def test_recall_counts_only_gold_words_that_an_echo_would_not_find():
    assert measures(FACT, "What bread does Ann make?")["unseen_recall"] == 0
    assert measures(FACT, "Rye.") == pytest.approx({"unseen_recall": 1 / 3, "unseen_chrF": 1})


def test_overlap_is_no_new_measure_once_a_reward_has_used_it():
    assert "unseen_chrF" not in measures(FACT, "Rye.", overlap=False)


def test_a_false_premise_is_scored_by_its_denial_and_not_by_repeating_it():
    probe = replace(FACT, model_written=True, dialogue="model-written/Ann/premise/0", attribute="never wrestled a bear")
    assert "unseen_recall" not in measures(probe, "I wrestled a bear.")
    assert [measures(probe, reply)["unseen_denial"] for reply in ("Nobly, I know.", "I didn’t.")] == [0, 1]
