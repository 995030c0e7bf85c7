from dataclasses import replace

import pytest

from rpa_core.benchmarks.own_splits import score_unseen
from rpa_core.evaluation.scoring import reply_row
from rpa_core.inference.chat import Completion
from rpa_core.types.rollouts import Prompt, Turn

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


def test_overlap_with_the_real_reply_is_measured_where_there_is_one():
    prompts = [FACT, replace(FACT, item="2", reference=None)]
    (row,) = score_unseen(prompts, [reply_row(prompt, Completion("Rye.")) for prompt in prompts])
    assert (row.metric, row.item, row.score) == ("unseen_chrF", "1", pytest.approx(1))
