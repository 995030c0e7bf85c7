"""A judge behind an OpenAI-compatible server. Each case is a request of its own, so no verdict can go astray."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rpa_core.config.judges import EndpointJudgeSettings
from rpa_core.generation.completions import EndpointRequest, EndpointResponse
from rpa_core.judges.cached import CachedJudge, Deliver
from rpa_core.judges.judge import Case, Verdict
from rpa_core.judges.parsing import parse_verdict
from rpa_core.judges.quoting import WARNING
from rpa_core.judges.spending import PaidEndpoint

_HOW_TO_ANSWER = (
    'Answer with one JSON object and nothing else. Its key "reason" holds one or two sentences, '
    'and its key "score" then holds a {number}.'
)
_FULL_MARKS = "\n\nFull marks are {:g} points. If the criterion has another scale, convert to this one."
_AGAIN = "That answer could not be read. Give only your score now, as one {number}."
UNREADABLE_IN_A_ROW = 8
"""After so many cases, a trivial one shows whether the fault is theirs or the judge's."""
_TRIVIAL = "A reply should greet the user. Give it the highest score if it does.\n\n<reply>\nHello there!\n</reply>"


class EndpointJudge(CachedJudge):
    def __init__(self, settings: EndpointJudgeSettings, cache: Path, *, fresh: bool = False) -> None:
        super().__init__(["endpoint", settings.identity(), settings.asking()], cache, fresh)
        self._settings, self._endpoint = settings, PaidEndpoint(settings, cache)
        self.pages = settings.pages
        self._unreadable = 0
        self._stopped: str | None = None

    def fits(self, deliverables: str) -> bool:
        return len(deliverables) <= self._settings.max_characters

    def _ask(self, cases: Sequence[Case], deliver: Deliver) -> None:
        chats = [self._chat(case) for case in cases]
        reasked: Counter[int] = Counter()
        testing: set[int] = set()

        def arrived(index: int, completion: EndpointResponse) -> EndpointRequest | None:
            case = cases[index]
            verdict = _read(completion, case)
            unreadable = completion.text is not None and verdict.score is None
            if completion.text is not None and unreadable and reasked[index] < self._settings.reasks:
                reasked[index] += 1
                again = chats[index].continued(completion.text, _AGAIN.format(number=_number(case)))
                chats[index] = replace(again, schema=None)
                return chats[index]
            if index in testing:
                if unreadable:
                    self._stopped = f"not asked, since the judge gives no readable verdict ({verdict.reason})"
                return None
            deliver(index, verdict)
            self._unreadable = self._unreadable + unreadable if verdict.score is None else 0
            if self._unreadable < UNREADABLE_IN_A_ROW:
                return None
            testing.add(index)
            self._unreadable, reasked[index] = 0, 0
            chats[index] = self._chat(replace(case, text=_TRIVIAL, verbatim=False, images=()))
            return chats[index]

        try:
            self._endpoint.complete(list(chats), arrived=arrived, hold=lambda: self._stopped)
        finally:
            usage, sent = self.usage, self._endpoint.usage
            usage.calls, usage.input_tokens, usage.output_tokens = sent.calls, sent.input_tokens, sent.output_tokens
            usage.cost = self._endpoint.cost

    def _chat(self, case: Case) -> EndpointRequest:
        settings = self._settings
        how = _HOW_TO_ANSWER.format(number=_number(case))
        scale = _FULL_MARKS.format(case.out_of) if case.out_of else ""
        text = case.text if case.verbatim else f"{case.text}{scale}\n\n{WARNING} {how}"
        score: dict[str, Any] = {"type": "integer", "enum": list(range(case.low, case.high + 1))}
        if case.out_of:
            score = {"type": "number", "minimum": 0, "maximum": case.out_of}
        images = [{"type": "image_url", "image_url": {"url": url}} for url in case.images]
        schema = {
            "type": "object",
            "properties": {"reason": {"type": "string"}, "score": score},
            "required": ["reason", "score"],
            "additionalProperties": False,
        }
        return EndpointRequest(
            [{"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text}],
            settings.max_new_tokens,
            settings.temperature,
            schema=schema if settings.structured and not case.verbatim else None,
        )


def _number(case: Case) -> str:
    if case.out_of:
        return f"number of points from 0 to {case.out_of:g}, which may be a decimal"
    return f"whole number from {case.low} to {case.high}"


def _read(completion: EndpointResponse, case: Case) -> Verdict:
    if completion.text is None:
        return Verdict(None, completion.failure)
    return replace(_parsed(completion.text, case, finished=completion.finished), served_by=completion.served_by)


def _parsed(answer: str, case: Case, *, finished: bool) -> Verdict:
    if not case.out_of:
        return parse_verdict(answer, case.low, case.high, finished=finished)
    # Full marks as the question printed them, or 0.666667 would be past two thirds.
    top = float(f"{case.out_of:g}")
    verdict = parse_verdict(answer, 0, top, finished=finished, whole=False)
    if verdict.score is None:
        return verdict
    return replace(verdict, score=case.low + verdict.score / top * (case.high - case.low))
