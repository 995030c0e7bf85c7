import pytest
import torch

from rpa_core.evaluation.metrics.bertscore import f1, score_bertscore
from rpa_core.evaluation.metrics.references import score_references
from rpa_core.types.errors import UserError
from tests.core.evaluation.answered import answered


def test_reference_metrics_equal_those_worked_by_hand():
    rows = score_references(*answered(["the old lamp burns oil", ""], reference="the old lamp burns fine oils"))
    precision, recall = 5 / 5, 5 / 6  # "oil" and "oils" have one stem
    assert {row.metric: row.score for row in rows if row.item == "a:0"} == pytest.approx(
        {
            "BLEU": 2.718281828 ** (1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25,
            "ROUGE-1": 10 / 11,
            "ROUGE-2": 2 * 3 / (4 + 5),
            "ROUGE-L": 10 / 11,
            "ROUGE-Lsum": 10 / 11,
            "METEOR": precision * recall / (0.9 * precision + 0.1 * recall) * (1 - 0.5 * (2 / 5) ** 3),
        }
    )
    assert {(row.score, row.status) for row in rows if row.item == "a:1"} == {(0, "unparsed")}


def test_bertscore_matches_greedily_and_does_not_count_special_tokens():
    reply = torch.tensor([[0.0, 0, 1], [1, 0, 0]])
    reference = torch.tensor([[0.0, 0, 1], [0.6, 0.8, 0], [0, 0.8, 0.6]])
    precision, recall = 0.6, (0.6 + 0.6) / 2  # the last word's best match is the special token
    score = f1(reply, torch.tensor([False, True]), reference, torch.tensor([False, True, True]))
    assert score == pytest.approx(2 * precision * recall / (precision + recall))


def test_bertscore_is_one_for_the_reference_itself(tiny_model):
    items = answered(["Oil, aye.", "No idea.", ""], reference="Oil, aye.")
    same, other, empty = (row.score for row in score_bertscore(*items, tiny_model, 1, lambda *_: None))
    assert same == pytest.approx(1) and 0 < other < 0.9 and empty == 0
    with pytest.raises(UserError, match="has only 2"):
        score_bertscore(*items, tiny_model, 17, lambda *_: None)
