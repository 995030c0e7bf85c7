import subprocess
import sys
from dataclasses import replace

import pytest

from rpa_core.inference.endpoint.ledger import open_cache
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Verdict
from tests.core.judges.cases import case, endpoint_judge, number_in, numbered, scores
from tests.server import Answer, rating, serve


def test_a_second_run_asks_only_for_what_failed(tmp_path):
    failing = {1: Answer(status=500), 2: "nonsense"}
    with serve(lambda call: failing.get(number_in(call), rating(4, "Because."))) as server:
        first = endpoint_judge(server, tmp_path).rate(numbered(4))
        server.answer, server.calls = rating(2), []
        judge = endpoint_judge(server, tmp_path)
        second = judge.rate(numbered(4))
        assert sorted(map(number_in, server.calls)) == [1, 2]
        assert judge.rate(numbered(4)) == second
    assert (scores(first), scores(second)) == ([4, None, None, 4], [4, 2, 2, 4])
    assert second[0] == Verdict(4, "Because.", "fake-1")
    assert (len(server.calls), judge.usage.cached) == (2, 2 + 4)


def test_equal_cases_are_asked_once(tmp_path):
    with serve([rating(1), rating(5)]) as server:
        assert scores(endpoint_judge(server, tmp_path).rate([case("Same.")] * 3)) == [1, 1, 1]


def test_whatever_decides_a_verdict_misses_the_cache_and_nothing_else_does(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "secret")
    one = case("Hello.")
    with serve(rating(3)) as server, serve(rating(3)) as other:

        def asks(at=server, given=one, **changes):
            judge = endpoint_judge(at, tmp_path, **changes)
            judge.rate([given])
            return judge.usage.calls == 1

        assert asks() and asks(other)
        for change in ({"text": "Another rubric."}, {"low": 0}, {"high": 4}, {"verbatim": True}):
            assert asks(given=replace(one, **change)), change
        deciding = {"model": "m", "id": "m", "temperature": 1, "max_new_tokens": 9, "structured": False}
        for name, value in (deciding | {"parameters": {"seed": 1}}).items():
            assert asks(**{name: value}), name
        assert not asks(other, id="m")
        assert asks(other, id="m", model="another")
        assert not asks(concurrency=1, retries=9, key_variable="TEST_KEY", price={"input": 1, "output": 1})


def test_a_fresh_judge_neither_reads_nor_writes_verdicts(tmp_path):
    with serve(rating(4)) as server:
        endpoint_judge(server, tmp_path).rate(numbered(1))
        server.answer, server.served_by = rating(1), "fake-2"
        again = endpoint_judge(server, tmp_path, fresh=True).rate(numbered(2))
        assert [(verdict.score, verdict.served_by) for verdict in again] == [(1, "fake-2")] * 2
        server.answer = rating(2)
        judge = endpoint_judge(server, tmp_path)
        assert scores(judge.rate(numbered(3))) == [4, 2, 2]
    assert "changed behind its name (2 by 'fake-2', 1 by 'fake-1')" in judge.usage.warnings()[0]


def test_verdicts_are_kept_as_they_arrive(tmp_path):
    with serve([rating(4), rating(4), Answer(status=401), rating(2)]) as server:
        with pytest.raises(UserError):
            endpoint_judge(server, tmp_path, concurrency=1).rate(numbered(4))
        assert scores(endpoint_judge(server, tmp_path).rate(numbered(4))) == [4, 4, 2, 2]


WRITER = """
import sys
from pathlib import Path
from rpa_core.inference.endpoint.ledger import open_cache
from rpa_core.judges.judge import Verdict
print(flush=True)
score = int(input())
with open_cache(Path(sys.argv[1])) as cache:
    for n in range(50):
        print(cache.keep(f"shared {n}", Verdict(score)).score)
        cache.spend("endpoint", 1)
"""


def test_processes_that_start_together_lose_nothing_and_agree(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "new"], **pipes) for _ in range(4)]
    for writer in writers:
        writer.stdout.readline()
    for score, writer in enumerate(writers):
        print(score, file=writer.stdin, flush=True)
    seen = {writer.communicate(timeout=120)[0] for writer in writers}
    assert [writer.returncode for writer in writers] == [0] * 4
    assert len(seen) == 1
    with open_cache(tmp_path / "new") as cache:
        assert cache.spent_in_a_day("endpoint") == 200


def test_a_damaged_cache_is_named_and_set_aside(tmp_path, caplog):
    (tmp_path / "verdicts.sqlite").write_bytes(b"not a database" * 100)
    with open_cache(tmp_path) as cache:
        assert cache.get("any") is None
    assert "verdicts.sqlite: damaged" in caplog.text and (tmp_path / "verdicts.sqlite.damaged").exists()
