import json
from pathlib import Path

import pytest

from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.benchmarks.socialbench import find_letters, score_socialbench
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow

REFERENCE = Path(__file__).parents[2] / "reference" / "socialbench_scoring.json"
CASES = json.loads(REFERENCE.read_text(encoding="utf-8"))["cases"]


def score(reply, answers, column, thought=""):
    prompt = Prompt("a:0", "", "", "", (), column=column, question="?", answers=tuple(answers))
    row = ReplyRow("a:0", "", "", "en", "", None, None, thought + reply, reply, 1, finished=True, trimmed=False)
    (scored,) = score_socialbench([prompt], [row])
    return scored.metric, scored.score, scored.status


@pytest.mark.parametrize("case", CASES)
def test_scores_are_those_of_the_authors_scorer(case):
    column = "SU" if "letters" in case else "MEM"
    expected = (0, "unparsed") if case["score"] is None else (case["score"], "scored")
    assert score(case["reply"], case["label"], column) == (column, *expected)
    assert column == "MEM" or find_letters(case["reply"]) == case["letters"]


def test_letters_in_the_thought_do_not_count():
    assert score("B", ["B"], "ED", thought="<think>A or C?</think>") == ("ED", 1, "scored")


def test_the_columns_are_in_the_benchmarks_order():
    assert BENCHMARKS["socialbench"].columns == ("Know", "Sty", "ED", "SU", "HSD", "MEM", "Neu", "Pos", "Neg")
