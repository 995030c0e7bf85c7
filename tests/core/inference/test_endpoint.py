import json
import threading
import time
from contextlib import suppress
from dataclasses import replace

import pytest
from pydantic import ValidationError

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.inference.endpoint.client import Endpoint
from rpa_core.inference.endpoint.responses import EndpointRequest
from rpa_core.types.errors import UserError
from tests.server import Answer, completion, serve


def chats(count, **options):
    return [EndpointRequest([{"role": "user", "content": f"question {n}"}], 16, **options) for n in range(count)]


def endpoint(server, **changes):
    return Endpoint(EndpointSettings(**server.settings(**changes)))


def test_calls_are_concurrent_up_to_the_limit_and_come_back_in_order():
    together = threading.Barrier(4, timeout=30)

    def answer(call):
        # No call is answered until four are waiting, and then in any order.
        return Answer(call.text.upper(), delay=0.005 * together.wait())

    with serve(answer) as server:
        client = endpoint(server, concurrency=4)
        done = client.complete(chats(12))
    assert [one.text for one in done] == [f"QUESTION {n}" for n in range(12)]
    assert server.most_at_once == 4
    assert {one.served_by for one in done} == {"fake-1"}
    assert (client.usage.calls, client.usage.input_tokens, client.usage.output_tokens) == (12, 1200, 120)


def test_429_and_500_are_retried_within_the_rate_limit():
    with serve([Answer(status=429), Answer(status=500), Answer(status=429), "fine"]) as server:
        client = endpoint(server, retries=3, requests_per_minute=600)
        client._client()  # Loads the library, which would otherwise count as waiting.
        started = time.monotonic()
        done = client.complete(chats(2))
        waited = time.monotonic() - started
    assert [one.text for one in done] == ["fine", "fine"]
    assert len(server.calls) == 5
    assert waited >= 0.39  # Five requests, a tenth of a second apart.


@pytest.mark.parametrize(
    ("answer", "failure", "calls"),
    [
        (Answer("overloaded", status=500), "status 500: overloaded", 3),
        (Answer("slow down", status=429), "status 429: slow down", 3),
        (Answer("too long", status=400), "status 400: too long", 1),
        (Answer(raw=b"<html>"), "the answer is not a chat completion", 1),
        (Answer(raw=b'{"choices": []}'), "the answer is not a chat completion", 1),
        (Answer(raw=b"[1]"), "the answer is not a chat completion", 1),
        (Answer(None), "the answer holds no text", 1),
    ],
)
def test_one_failure_is_bounded_and_costs_no_other_chat(answer, failure, calls):
    with serve(lambda call: answer if call.text == "question 0" else "fine") as server:
        done = endpoint(server, retries=2, concurrency=1).complete(chats(3))
    assert [(one.text, one.failure) for one in done] == [(None, failure), *[("fine", "")] * 2]
    assert sum(call.text == "question 0" for call in server.calls) == calls


@pytest.mark.parametrize(
    ("choice", "failure"),
    [
        ({"message": {"content": "Score: 4"}, "finish_reason": "abort"}, "the server broke off its answer (abort)"),
        ({"message": {"content": "Ah"}, "finish_reason": "error"}, "the server broke off its answer (error)"),
        (
            {"message": {"content": "Ah"}, "finish_reason": "insufficient_system_resource"},
            "the server broke off its answer (insufficient_system_resource)",
        ),
        (
            {"message": {"content": "Ah"}, "finish_reason": "content_filter: PROHIBITED_CONTENT"},
            "the server's content filter stopped the answer",
        ),
    ],
)
def test_an_answer_that_was_broken_off_is_no_reply(choice, failure):
    with serve(Answer(raw=json.dumps({"choices": [choice]}).encode())) as server:
        (done,) = endpoint(server).complete(chats(1))
    assert (done.text, done.failure) == (None, failure)


def test_a_slow_answer_times_out():
    with serve(Answer("late", delay=600)) as server:
        assert endpoint(server, timeout_seconds=0.05).complete(chats(1))[0].failure == "timed out"


@pytest.mark.parametrize("answer", [Answer(hang_up=True), Answer(status=503), Answer(raw=b"nonsense")])
def test_a_server_that_goes_down_is_given_up_and_what_it_answered_is_kept(answer):
    arrived = []
    with serve(["fine", "fine", answer]) as server:
        done = endpoint(server, concurrency=1).complete(chats(500), arrived=lambda index, _: arrived.append(index))
    assert [one.text for one in done] == ["fine"] * 2 + [None] * 498
    assert "the server is down" in done[-1].failure
    assert len(server.calls) == 2 + 4 + 1
    assert arrived == list(range(500))


def test_many_bad_chats_in_a_row_are_not_taken_for_a_server_that_is_down():
    with serve(lambda call: Answer(status=500) if len(call.text) == len("question 0") else "fine") as server:
        done = endpoint(server, concurrency=1).complete(chats(12))
    assert [one.text for one in done] == [None] * 10 + ["fine"] * 2


def test_a_wrong_key_fails_at_once_and_is_not_shown(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "wrong-secret")
    with serve("fine", key="right") as server:
        client = endpoint(server, key_variable="TEST_KEY", retries=3, concurrency=2)
        with pytest.raises(UserError, match="refuses the key in TEST_KEY") as refusal:
            client.complete(chats(100))
        assert len(server.calls) <= 2
        with pytest.raises(UserError, match="refuses the key in TEST_KEY"):
            client.check_key()
    assert "wrong-secret" not in str(refusal.value)


def test_a_key_is_sent_only_where_it_is_named_and_no_failure_repeats_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    monkeypatch.setenv("TEST_KEY", "named-secret\n")
    with serve(lambda call: Answer(f"no credit on {call.key}", status=429)) as server:
        endpoint(server).complete(chats(1))
        failure = endpoint(server, key_variable="TEST_KEY").complete(chats(1))[0].failure
    assert [call.key for call in server.calls] == ["none", "named-secret"]
    assert failure == "status 429: no credit on [key]"


def test_a_models_refusal_does_not_repeat_the_key(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "named-secret")
    with serve(Answer(raw=b'{"choices": [{"message": {"refusal": "not for named-secret"}}]}')) as server:
        text = endpoint(server, key_variable="TEST_KEY").complete(chats(1))[0].text
    assert text == "not for [key]"


def test_headers_that_the_environment_holds_for_another_server_are_not_sent(monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer ambient\nX-Gateway-Key: ambient")
    monkeypatch.setenv("TEST_KEY", "named")
    with serve("fine") as server:
        endpoint(server).complete(chats(1))
        client = endpoint(server, key_variable="TEST_KEY")
        client.check_key()
        client.complete(chats(1))
    sent = server.headers
    assert [headers["authorization"] for headers in sent] == ["Bearer none", "Bearer named", "Bearer named"]
    assert not any("x-gateway-key" in headers for headers in sent)


@pytest.mark.parametrize("status", [400, 403, 404])
def test_an_unknown_model_fails_at_once(status):
    with serve(Answer("no model 'fake'", status=status)) as server, pytest.raises(UserError, match="no model 'fake'"):
        endpoint(server, retries=3, concurrency=1).complete(chats(100))
    assert len(server.calls) == 2


def test_parameters_add_to_the_request_and_take_from_it():
    with serve(Answer("cut", finished=False)) as server:
        client = endpoint(server, parameters={"max_tokens": None, "max_completion_tokens": 99})
        (done,) = client.complete(chats(1, temperature=0.7, top_p=0.9, seed=0))
    assert not done.finished
    assert server.calls[0].body == {
        "model": "fake",
        "messages": [{"role": "user", "content": "question 0"}],
        "max_completion_tokens": 99,
        "temperature": 0.7,
        "top_p": 0.9,
        "seed": 0,
    }


@pytest.mark.parametrize(
    "mistake",
    [
        {"url": "localhost:8000"},
        {"url": "http://localhost:port/v1"},
        {"url": "http://me:secret@localhost/v1"},
        {"url": "http://localhost/v1?key=secret"},
        {"key_variable": "sk-secret"},
        {"parameters": {"stream": True}},
    ],
)
def test_settings_that_cannot_work_or_would_store_a_key_are_refused(mistake):
    with pytest.raises(ValidationError) as refusal:
        EndpointSettings(**{"url": "http://localhost/v1", "model": "m"} | mistake)
    assert "secret" not in refusal.value.errors()[0]["msg"]


def test_the_timeout_bounds_an_answer_that_trickles_in():
    with serve(Answer(trickle=True)) as server:
        # So that a client which waits for ever fails this test, and does not hang it.
        (alarm := threading.Timer(5, server.closing.set)).start()
        (done,) = endpoint(server, timeout_seconds=0.2).complete(chats(1))
        alarm.cancel()
    assert done.failure == "timed out"


def test_a_rate_limit_that_names_no_time_is_waited_out_by_all_calls_together(monkeypatch):
    monkeypatch.setattr("rpa_core.inference.endpoint.rate_limits.FIRST_PAUSE", 0.001)
    monkeypatch.setattr("rpa_core.inference.endpoint.rate_limits.FIRST_INTERVAL", 0.001)
    limited = Answer("Rate limit reached", status=429, headers={})
    with serve(["fine", *[limited] * 8, "fine", *[limited] * 8, "fine"]) as server:
        done = endpoint(server, retries=3, concurrency=1).complete(chats(20))
    assert [one.text for one in done] == ["fine"] * 20


@pytest.mark.parametrize(
    "spent",
    [
        Answer(status=429, raw=b'{"error": {"message": "No more.", "code": "insufficient_quota"}}'),
        Answer("No more.", status=402),
        Answer("No more.", status=429, headers={"retry-after": "86400"}),
    ],
    ids=["by its code", "by its status", "by its wait"],
)
def test_a_spent_quota_is_named_and_not_waited_for(spent):
    with serve(["fine", replace(spent, headers={}) if spent.raw else spent]) as server:
        done = endpoint(server, retries=3, concurrency=1).complete(chats(50))
    assert done[0].text == "fine" and len(server.calls) == 2
    assert {one.failure for one in done[1:]} == {
        f"given up, since the quota is spent (status {spent.status}: No more.)"
    }


def test_retries_and_repeated_questions_together_stay_within_three_times_the_planned_calls():
    with serve("again") as server:
        asked = chats(10)
        rounds = iter(range(200))
        done = endpoint(server).complete(
            asked, arrived=lambda index, one: asked[index] if one.text and next(rounds, None) is not None else None
        )
    assert len(server.calls) == 3 * 10 + 20 and "3 times its planned calls" in done[-1].failure


def test_a_thought_that_only_the_total_shows_is_counted():
    with serve(completion({"content": "Ah."}, prompt_tokens=100, completion_tokens=10, total_tokens=2110)) as server:
        client = endpoint(server)
        client.complete(chats(1))
    assert (client.usage.input_tokens, client.usage.output_tokens) == (100, 2010)


@pytest.mark.parametrize(
    ("text", "read", "whole"),
    [
        ("word " * 5000, 2048, False),
        ("word " * 5000, 5000, True),
        ("字" * 9000, 2048, False),
        ("字" * 9000, 4500, True),
    ],
    ids=["words, cut", "words", "signs, cut", "signs"],
)
def test_an_answer_to_a_prompt_that_the_server_cut_is_no_reply(text, read, whole):
    with serve(completion({"content": "Ah."}, prompt_tokens=read)) as server:
        (done,) = endpoint(server).complete([EndpointRequest([{"role": "user", "content": text}], 16)])
    assert (done.text, "only part of the prompt" in done.failure) == (("Ah.", False) if whole else (None, True))


def test_azures_key_does_not_follow_a_redirect():
    with serve("Hello.") as elsewhere:
        moved = Answer(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with serve(moved) as server, suppress(UserError):
            endpoint(server, url=f"{server.url}?api-version=2024-06-01").complete(chats(1))
    assert server.calls and not elsewhere.calls
