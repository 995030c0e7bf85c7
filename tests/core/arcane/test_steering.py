import math
from collections import Counter
from statistics import fmean

import pytest

from rpa_core.arcane.steering import best, candidates, resample, resampling_weights, steer
from rpa_core.arcane.worker import Assignment, Worker
from rpa_core.config.agents import SteeringSettings, WorkerSettings
from rpa_core.inference.chat import Completion
from tests.core.arcane.scripted import ScriptedModel

TURNS = 4


def roll(ask):
    """Each turn leaves a file with a digit in it."""
    return f"write {len(ask.messages)}.md\n{ask.seed % 10}"


def total(works):
    return [sum(int(file.read_text()) for file in work.files) for work in works]


def steered(folder, tasks=1, script=roll, score=total, **settings):
    seat = ScriptedModel(script)
    assignments = [Assignment(str(n), "Roll.", (), None, folder / str(n), n) for n in range(tasks)]
    worker = Worker(seat, WorkerSettings(turns=TURNS, tools=["write", "read"]))
    return steer(assignments, worker, score, SteeringSettings(**settings)), seat


def test_the_best_is_the_first_of_the_highest_and_never_unscored():
    assert [best(scores) for scores in ([0.1, 0.7, None, 0.7], [None, 0.0], [None], [])] == [1, 1, None, None]


def test_resampling_follows_the_exponential_of_the_score():
    scores = [0.0, 0.5 * math.log(3), None]
    assert resampling_weights(scores, 0.5) == pytest.approx([0.25, 0.75, 0])
    assert resampling_weights([0.2, 0.9], 1e-9) == [0, 1]
    drawn = Counter(resample(scores, 0.5, seed) for seed in range(2000))
    assert drawn.keys() == {0, 1} and drawn[1] / 2000 == pytest.approx(0.75, abs=0.03)
    assert resample([None], 1, 0) is None


def test_best_of_n_chooses_among_the_candidates_that_a_plain_run_makes(tmp_path):
    (found, _), seat = steered(tmp_path, tasks=2, candidates=4)
    assert [len(batch) for batch in seat.batches] == [8] * TURNS
    plain = Worker(seat, WorkerSettings(turns=TURNS, tools=["write"]))
    scores = total(plain.work(candidates(Assignment("0", "Roll.", (), None, tmp_path / "plain", 0), 8)))[:4]
    assert (list(found.scores), found.chosen) == (scores, scores.index(max(scores)))


def test_hot_resampling_does_not_always_take_the_best(tmp_path):
    found, _ = steered(tmp_path, tasks=8, method="resampling", candidates=3, temperature=1000)
    assert any(one.scores[one.chosen] < max(one.scores) for one in found)


def test_a_beam_of_one_keeps_the_best_branch_of_each_turn(tmp_path):
    (found,), seat = steered(tmp_path, method="beam", width=1, branches=3)
    assert found.scores == (sum(max(ask.seed % 10 for ask in batch) for batch in seat.batches),)
    assert list((tmp_path / "0").iterdir()) == [found.works[0].assignment.folder]


@pytest.mark.parametrize("settings", [{"method": "beam", "width": 1}, {"method": "tree", "expansions": TURNS}])
def test_search_over_partial_work_beats_best_of_n_for_as_many_turns(tmp_path, settings):
    searched, seat = steered(tmp_path / "search", tasks=12, branches=4, **settings)
    sampled, plain = steered(tmp_path / "plain", tasks=12, candidates=4)
    assert len(seat.asks) == len(plain.asks)
    assert fmean(one.scores[one.chosen] for one in searched) > fmean(one.scores[one.chosen] for one in sampled) + 3


def test_a_tree_goes_back_when_a_branch_turns_out_badly(tmp_path):
    def depth_costs(works):
        return [-len(work.steps) for work in works]

    (found,), seat = steered(tmp_path, score=depth_costs, method="tree", branches=2, expansions=3)
    assert [len(batch[0].messages) // 2 - 1 for batch in seat.batches if batch] == [0, 1, 1, 2, 3]
    assert [work.ending for work in found.works] == ["out of turns"]


def test_a_tree_follows_up_turns_that_change_no_score(tmp_path):
    (found,), seat = steered(tmp_path, script=lambda ask: "read nothing", method="tree", expansions=TURNS)
    assert [len(batch[0].messages) // 2 - 1 for batch in seat.batches if batch] == [0, 1, 2, 3]
    assert found.scores == (0, 0)


@pytest.mark.parametrize("method", ["best_of_n", "resampling", "beam", "tree"])
def test_work_whose_server_failed_is_unscored_and_not_chosen(tmp_path, method):
    (found,), _ = steered(tmp_path, script=lambda ask: Completion("", failure="timed out"), method=method)
    assert found.works and set(found.scores) == {None} and found.chosen is None
