"""Cases and judges for the judges' tests."""

import re

from rpa_core.config.judges import EndpointJudgeSettings
from rpa_core.judges.endpoint import EndpointJudge
from rpa_core.judges.judge import Case, quote
from rpa_core.types.rollouts import Prompt, Turn

PROMPT = Prompt("item", "osk", "Osk", "A monk.", (Turn("user", "Hello."),))


def case(reply, low=1, high=5, **changes):
    return Case("style", f"Rate the style.\n{quote(reply)}", low, high, PROMPT, reply, **changes)


def numbered(count):
    return [case(f"reply {n}") for n in range(count)]


def number_in(call):
    """Of the case that a call asks about; -1 for the client's probe."""
    found = re.search(r"reply (\d+)", call.text)
    return int(found[1]) if found else -1


def endpoint_judge(server, cache, fresh=False, **changes):
    return EndpointJudge(EndpointJudgeSettings(kind="endpoint", **server.settings(**changes)), cache, fresh=fresh)


def scores(verdicts):
    return [verdict.score for verdict in verdicts]
