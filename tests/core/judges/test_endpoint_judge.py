import json
import time
from dataclasses import replace

import pytest

from rpa_core.judges.judge import Metered
from rpa_core.judges.panel import Panel
from rpa_core.types.errors import UserError
from tests.core.judges.cases import case, endpoint_judge, number_in, numbered, scores
from tests.server import Answer, rating, serve

PRICE = {"input": 1000, "output": 10_000}
"""An answer of 100 tokens in and 10 out then costs 0.2."""


def test_seven_verdicts_for_eight_cases_stay_with_their_cases_and_the_eighth_is_unscored(tmp_path):
    def answer(call):
        n = number_in(call)
        return Answer("I would rather not say." if n == 2 else rating(n % 5 + 1), delay=0.01 * (8 - n))

    with serve(answer) as server:
        judge = endpoint_judge(server, tmp_path)
        verdicts = judge.rate(numbered(8))
    assert scores(verdicts) == [1, 2, None, 4, 5, 1, 2, 3]
    assert [number_in(call) for call in server.calls].count(2) == 3
    assert judge.usage.warnings() == ["The judge failed on 1 of 8 cases: 1 × the answer states no score"]


@pytest.mark.parametrize("first", [rating(9), Answer('{"reason": "It', finished=False), "A 2 at best"])
def test_an_unreadable_verdict_is_asked_for_again(tmp_path, first):
    with serve([first, "4"]) as server:
        judge = endpoint_judge(server, tmp_path)
        assert scores(judge.rate([case("Hello.")])) == [4]
    assert [message["role"] for message in server.calls[1].messages] == ["user", "assistant", "user"]
    assert (judge.usage.calls, judge.usage.input_tokens, judge.usage.failures) == (2, 200, {})


def test_a_judge_that_thinks_past_its_limit_gets_room_for_that(tmp_path):
    with serve([Answer(None, finished=False), rating(4)]) as server:
        assert scores(endpoint_judge(server, tmp_path).rate([case("Hello.")])) == [4]
    assert [(len(call.messages), call.body["max_tokens"]) for call in server.calls] == [(1, 512), (1, 512 + 4096)]


def test_a_judge_that_never_gives_a_readable_verdict_is_not_asked_to_the_end(tmp_path):
    with serve("What a fine reply!") as server:
        judge = endpoint_judge(server, tmp_path, concurrency=1)
        verdicts = judge.rate(numbered(100)) + judge.rate([case("Hello.")])
    assert set(scores(verdicts)) == {None} and "no readable verdict" in verdicts[-1].reason
    # Eight cases and a trivial one, each asked three times.
    assert len(server.calls) == 27


def test_a_run_of_cases_that_a_judge_will_not_rate_costs_no_other_case(tmp_path):
    with serve(lambda call: "I will not rate that." if 0 <= number_in(call) < 20 else rating(3)) as server:
        verdicts = endpoint_judge(server, tmp_path, concurrency=1).rate(numbered(25))
    assert scores(verdicts) == [None] * 20 + [3] * 5


def test_a_schema_holds_the_scale_and_an_upstream_template_is_sent_as_it_is(tmp_path):
    template = case("Hello.", verbatim=True)
    with serve("Therefore, the final score is 1.") as server:
        endpoint_judge(server, tmp_path).rate([case("Hello.", 0, 1)])
        endpoint_judge(server, tmp_path, structured=False).rate([case("Hello.")])
        assert scores(endpoint_judge(server, tmp_path).rate([template])) == [1]
    ours, plain, theirs = server.calls
    assert ours.body["response_format"]["json_schema"]["schema"]["properties"]["score"]["enum"] == [0, 1]
    assert "from 0 to 1" in ours.text
    assert "response_format" not in plain.body | theirs.body
    assert theirs.text == template.text


def test_a_server_without_structured_output_is_named_with_the_setting_for_it(tmp_path):
    with (
        serve(lambda call: Answer(status=400) if "response_format" in call.body else "3") as server,
        pytest.raises(UserError, match="structured: false"),
    ):
        endpoint_judge(server, tmp_path).rate(numbered(3))


def test_a_judge_that_is_down_leaves_every_case_unscored_and_says_so(tmp_path):
    with serve(Answer("overloaded", status=503)) as server:
        judge = endpoint_judge(server, tmp_path, concurrency=1)
        assert scores(judge.rate(numbered(100))) == [None] * 100
    assert judge.usage.warnings() == [
        "The judge failed on 100 of 100 cases: "
        "96 × given up, since the server is down (status 503: overloaded); 4 × status 503: overloaded"
    ]


def test_the_spending_cap_holds_across_judges_for_a_day(tmp_path, monkeypatch):
    capped = {"price": PRICE, "max_cost_per_day": 0.5, "concurrency": 1}
    with serve(rating(3)) as server:
        judge = endpoint_judge(server, tmp_path, **capped)
        verdicts = judge.rate(numbered(5))
        assert scores(verdicts) == [3, 3, 3, None, None]
        assert "max_cost_per_day" in verdicts[-1].reason
        assert judge.usage.facts() == {
            "judge_calls": 3,
            "judge_cached": 0,
            "judge_failed": 2,
            "judge_input_tokens": 300,
            "judge_output_tokens": 30,
            "judge_cost": 0.6,
            "judge_served_by": "fake-1",
        }
        assert scores(endpoint_judge(server, tmp_path, fresh=True, id="new", **capped).rate(numbered(1))) == [None]
        tomorrow = time.time() + 24.1 * 3600
        monkeypatch.setattr(time, "time", lambda: tomorrow)
        assert scores(endpoint_judge(server, tmp_path, **capped).rate(numbered(5))) == [3] * 5
    assert len(server.calls) == 5


def test_a_cap_that_cannot_be_counted_is_refused(tmp_path):
    uncounted = json.dumps({"choices": [{"message": {"content": "3"}}]}).encode()
    with serve(Answer(raw=uncounted)) as server, pytest.raises(UserError, match="no token counts"):
        endpoint_judge(server, tmp_path, price=PRICE, max_cost_per_day=1).rate(numbered(1))


def test_a_panel_gives_the_mean_of_all_its_members_or_no_score(tmp_path):
    with (
        serve(rating(5)) as kind,
        serve(lambda call: Answer(status=500) if number_in(call) == 1 else rating(2)) as harsh,
    ):
        harsh.served_by = "fake-2"
        panel = Panel({"kind": endpoint_judge(kind, tmp_path), "harsh": endpoint_judge(harsh, tmp_path)})
        steps = []
        verdicts = panel.rate(numbered(3), lambda done, total, note="": steps.append(done / total))
        assert scores(verdicts) == [3.5, None, 3.5]
        assert (verdicts[0].served_by, verdicts[1].reason) == ("fake-1 + fake-2", "harsh: status 500")
        assert steps == sorted(steps) and (steps[0], steps[-1]) == (0, 1)
        assert (panel.usage.cases, panel.usage.calls, len(panel.usage.warnings())) == (3, 6, 1)

        harsh.answer = rating(1)
        assert scores(panel.rate(numbered(3))) == [3.5, 3, 3.5]
    assert (len(kind.calls), len(harsh.calls)) == (3, 4)


def test_a_panel_covers_only_what_every_member_covers():
    class Only:
        def __init__(self, *criteria):
            self.covers = lambda case: case.criterion in criteria

    panel = Panel({"both": Metered(Only("style", "memory")), "one": Metered(Only("style"))})
    assert panel.covers(case("Hello."))
    assert not panel.covers(replace(case("Hello."), criterion="memory"))
