import pytest

from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.types.rollouts import Prompt, Turn
from tests.core.evaluation.answered import reply_to

ANN = Prompt("1", "Ann", "Ann", "Ann bakes rye bread at dawn.", (Turn("user", "What bread do you make?"),))


@pytest.mark.parametrize("name", ["heldout", "characterbench", "personagym"])
@pytest.mark.parametrize(
    ("reply", "expected"),
    [("Rye.", [1, 0, 0]), ("a b c a b c", [6, 0.25, 0]), ("Ann bakes rye bread now", [5, 0, 0.5])],
)
def test_every_benchmark_shows_length_repetition_and_copying(name, reply, expected):
    scores = {row.metric: row.score for row in BENCHMARKS[name].score_replies([ANN], [reply_to(ANN, reply)]).rows}
    assert [scores["words"], scores["repetition"], scores["copied"]] == expected
