"""A concurrent client for OpenAI-compatible servers, with retries. A failed request does not affect the others."""

import asyncio
import logging
import os
import random
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Any

from rpa_core import ranks
from rpa_core.inference.endpoint.adaptations import ADAPTATIONS, Adaptation, Body, adapted
from rpa_core.inference.endpoint.errors import read_error
from rpa_core.inference.endpoint.listing import list_models
from rpa_core.inference.endpoint.rate_limits import (
    LONGEST_RETRY_AFTER,
    RateLimiter,
    backoff,
    is_quota_exhausted,
    retry_after,
)
from rpa_core.inference.endpoint.responses import (
    EndpointRequest,
    EndpointResponse,
    encodable,
    error_response,
    read_response,
    within_limit,
)
from rpa_core.types.errors import UserError
from rpa_core.types.messages import SAMPLES, Feature, features, with_supported_roles
from rpa_core.types.progress import Progress

if TYPE_CHECKING:
    from httpx2 import Response
    from openai import AsyncOpenAI

    from rpa_core.config.endpoints import EndpointSettings

log = logging.getLogger(__name__)

PROBE = ({"role": "user", "content": "Reply with OK."},)
FAILURES_BEFORE_PROBE = 4
CONNECT_SECONDS = 10
CALLS_A_CHAT, SPARE_CALLS = 3, 20
"""The most requests for each chat, on average, and beside those. One refused for its rate or a parameter is free."""
WAITS_A_RETRY = 3
"""With the default `retries`, a rate limit that names no time is waited out for two minutes."""

_CONTROL_TOKEN = re.compile(
    r"<[|｜][^\s<>]{1,60}>|<[^\s<>]{1,60}[|｜]>|</?s>|<(?:bos|eos|(?:start|end)_of_\w+)>|\[/?(?:INST|SYSTEM_PROMPT)]"
)
"""How the common families spell theirs. A server's tokenizer is not at hand."""


@dataclass
class Traffic:
    """Counts of an endpoint's calls and tokens."""

    calls: int = 0
    """Every request sent, retries included."""
    input_tokens: int = 0
    output_tokens: int = 0


Arrived = Callable[[int, EndpointResponse], EndpointRequest | None]
"""Gets a chat's index and its completion. It may return a chat to send next, whose completion takes that place."""


class Endpoint:
    def __init__(self, settings: "EndpointSettings") -> None:
        self.settings, self.usage = settings, Traffic()
        rate = settings.requests_per_minute
        self._limiter = RateLimiter(60 * ranks.count() / rate if rate else 0.0)
        self._calls_left = SPARE_CALLS
        self._takes: dict[Feature, bool] = {}
        self._untested: set[Feature] = set()
        self._adaptations: set[Adaptation] = set()
        self._thinks = False
        self._answered = False
        self._failures_in_a_row = 0

    @property
    def adapted(self) -> list[str]:
        """A note of each change to our parameters that the server has required."""
        return [one.note for one in ADAPTATIONS if one in self._adaptations]

    def complete(
        self,
        chats: Sequence[EndpointRequest],
        progress: Progress | None = None,
        *,
        arrived: Arrived | None = None,
        hold: Callable[[], str | None] | None = None,
    ) -> list[EndpointResponse]:
        """One completion a chat, in order. `hold` is asked before each call, and may give a reason not to make it."""
        done: dict[int, EndpointResponse] = {}

        def finish(index: int, completion: EndpointResponse) -> EndpointRequest | None:
            following = arrived(index, completion) if arrived else None
            if following is None:
                done[index] = completion
                if progress:
                    progress(len(done), len(chats))
            return following

        self._calls_left += CALLS_A_CHAT * len(chats)
        if progress:
            progress(0, len(chats))
        try:
            if chats:
                asyncio.run(self._complete(chats, finish, hold or (lambda: None)))
        except _GivenUp as cause:
            for index in range(len(chats)):
                while index not in done:
                    finish(index, EndpointResponse(None, f"given up, since {cause}"))
        return [done[index] for index in range(len(chats))]

    def check_key(self) -> None:
        """Raise `UserError` if the server refuses the key. With a key that may list models, this costs nothing."""
        listing = list_models(self.settings, CONNECT_SECONDS)

        async def probe() -> None:
            async with self._client() as client:
                with suppress(_GivenUp):
                    await self._send(client, EndpointRequest(PROBE, max_new_tokens=16), retries=0)

        # Not every server lists its models, and one that is down leaves unscored items later.
        if listing and listing.status == 401:
            asyncio.run(probe())

    async def _complete(
        self, chats: Sequence[EndpointRequest], finish: Arrived, hold: Callable[[], str | None]
    ) -> None:
        waiting, probing = iter(enumerate(chats)), asyncio.Lock()
        self._failures_in_a_row = 0
        self._untested = set(SAMPLES) - set(self._takes)

        async def work(client: "AsyncOpenAI") -> None:
            for index, first in waiting:
                chat: EndpointRequest | None = first
                while chat:
                    if reason := hold():
                        chat = finish(index, EndpointResponse(None, reason))
                        continue
                    sent, completion = chat, await self._answer(client, chat, probing)
                    chat = finish(index, completion)
                    if completion.text is None:
                        async with probing:
                            await self._rule_out_the_server(client, sent, completion)

        async with self._client() as client:
            at_once = min(ranks.portion(self.settings.concurrency), len(chats))
            workers = [asyncio.create_task(work(client)) for _ in range(at_once)]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.wait(workers)

    async def _answer(self, client: "AsyncOpenAI", chat: EndpointRequest, probing: asyncio.Lock) -> EndpointResponse:
        """Send a chat. If the server's chat template refuses its order of roles, rewrite it and send it again."""
        sent = self._fitted(chat)
        completion = await self._with_thinking(client, sent)
        if _may_be_the_template(completion):
            async with probing:
                await self._test_roles(client, features(sent.messages))
            if self._fitted(chat) != sent:
                completion = await self._with_thinking(client, sent := self._fitted(chat))
        if completion.text is not None:
            self._takes = dict.fromkeys(features(sent.messages), True) | self._takes
        return completion

    def _fitted(self, chat: EndpointRequest) -> EndpointRequest:
        return replace(
            chat,
            messages=with_supported_roles(chat.messages, [name for name, taken in self._takes.items() if not taken]),
        )

    async def _test_roles(self, client: "AsyncOpenAI", used: set[Feature]) -> None:
        """Find which orders of roles the server takes by sending short chats, since error messages vary."""
        for feature, sample in SAMPLES.items():
            if feature in used & self._untested and feature not in self._takes:
                self._untested.remove(feature)
                tried = await self._send(client, self._fitted(EndpointRequest(sample, max_new_tokens=16)))
                if tried.text is not None:
                    self._takes[feature] = True
                elif _may_be_the_template(tried):
                    if (await self._send(client, EndpointRequest(PROBE, max_new_tokens=16), retries=0)).text is None:
                        self._untested.clear()
                    else:
                        self._takes[feature] = False

    async def _with_thinking(self, client: "AsyncOpenAI", chat: EndpointRequest) -> EndpointResponse:
        """Send a chat, with a thinking budget once native thinking has filled a limit. No request can turn it off."""
        roomy = replace(chat, max_new_tokens=chat.max_new_tokens + self.settings.thinking_tokens)
        is_ours = not self.settings.parameters.keys() & {"max_tokens", "max_completion_tokens"}
        sent = roomy if self._thinks else chat
        completion = await self._send(client, sent)
        if completion.thinking_tokens and not completion.finished and is_ours and sent != roomy:
            completion = await self._send(client, sent := roomy)
            self._thinks |= completion.text is not None
        if completion.thinking_tokens and not completion.finished and not completion.reply.strip():
            limit = "`thinking_tokens`" if is_ours else "the limit in `parameters`"
            return replace(completion, text=None, failure=f"the model ran out of tokens while thinking; raise {limit}")
        return completion if sent == chat else within_limit(completion, chat.max_new_tokens)

    async def _rule_out_the_server(
        self, client: "AsyncOpenAI", chat: EndpointRequest, failed: EndpointResponse
    ) -> None:
        """After failures, send a trivial chat to tell a bad request from a bad server. Raises for the latter."""
        self._failures_in_a_row += 1
        many = self._failures_in_a_row >= FAILURES_BEFORE_PROBE
        if self._calls_left <= 0 or (not many and (self._answered or not failed.refused)):
            return
        probe = await self._send(client, replace(chat, messages=PROBE), retries=0)
        if probe.refused:
            hint = " If it has no structured output, set `structured: false`." if chat.schema else ""
            raise UserError(
                f"{self.settings.label} refuses every request ({probe.failure}). "
                f"Check `url`, which on most servers ends in /v1, `model` and `parameters`.{hint}"
            )
        if probe.text is None and many:
            cause = "the server's rate limit does not lift" if probe.status == 429 else "the server is down"
            raise _GivenUp(f"{cause} ({probe.failure})")

    async def _send(self, client: "AsyncOpenAI", chat: EndpointRequest, retries: int | None = None) -> EndpointResponse:
        """Send a chat, adapting each parameter that the server refuses. What then succeeds is kept for later chats."""
        tried = set(self._adaptations)
        while True:
            body = self._body(chat, tried)
            response = await self._post(client, chat, body, retries)
            named = (one for one in ADAPTATIONS if response.status in (400, 422) and one.answers(response.failure))
            if not (adaptation := next((one for one in named if self._body(chat, {*tried, one}) != body), None)):
                break
            tried.add(adaptation)
            self._calls_left += 1
        if response.text is not None:
            self._answered, self._failures_in_a_row = True, 0
            for adaptation in tried - self._adaptations:
                log.warning("%s refuses a parameter, so it is sent %s.", self.settings.label, adaptation.note)
            self._adaptations |= tried
        return response

    async def _post(
        self, client: "AsyncOpenAI", chat: EndpointRequest, body: Body, retries: int | None
    ) -> EndpointResponse:
        """Post one body, with retries. The library's would neither slow other calls nor bound a slow response."""
        import openai

        left = (self.settings.retries if retries is None else retries) * WAITS_A_RETRY
        for failures in count():
            started, asked = await self._limiter.acquire(self._queue), None
            if self._calls_left <= 0:
                return EndpointResponse(
                    None, f"not asked, since the stage has made {CALLS_A_CHAT} times its planned calls"
                )
            self.usage.calls, self._calls_left = self.usage.calls + 1, self._calls_left - 1
            try:
                async with asyncio.timeout(self.settings.timeout_seconds):
                    answer = await _exchange(client, body, self.settings.key_header())
            except (TimeoutError, openai.APITimeoutError):
                response = EndpointResponse(None, "timed out")
            except openai.APIConnectionError:
                response = EndpointResponse(None, "no connection")
            else:
                asked = retry_after(answer.headers) if answer.is_error else None
                response = self._read(chat, answer.status_code, answer.content, asked)
                if response.status is None:
                    break
            if response.status == 429:
                self._calls_left += 1
                if self.settings.retries:
                    self._limiter.slow_down(started, asked)
            left -= 1 if response.status == 429 and not asked else WAITS_A_RETRY
            if response.refused or left < 0 or (asked or 0) > LONGEST_RETRY_AFTER:
                return response
            if response.status != 429:
                await asyncio.sleep(asked or backoff(failures) * random.uniform(0.75, 1))
        self._limiter.speed_up(started)
        return response

    def _read(self, chat: EndpointRequest, status: int, content: bytes, asked: float | None) -> EndpointResponse:
        """Parse a response and count its tokens. Raises for a wrong key or a spent quota."""
        response = read_response(content, chat, self.settings.key())
        if error := read_error(status, content):
            failed = error_response(*error, chat, self.settings.key())
            # An answer that broke off is billed too.
            written = max(response.output_tokens, failed.output_tokens)
            response = replace(failed, input_tokens=response.input_tokens, output_tokens=written)
        self.usage.input_tokens += response.input_tokens
        self.usage.output_tokens += response.output_tokens
        if response.status == 401:
            # The server's own message may repeat the key.
            variable = self.settings.key_variable
            cause = f"refuses the key in {variable}" if variable else "needs a key: name its `key_variable`"
            raise UserError(f"{self.settings.label} {cause}") from None
        if response.status and is_quota_exhausted(response.status, content.decode(errors="replace"), asked):
            raise _GivenUp(f"the quota is spent ({response.failure})") from None
        return response

    def _body(self, chat: EndpointRequest, adaptations: Collection[Adaptation]) -> Body:
        """The request's body. The user's `parameters` come last, and are never adapted."""
        form = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": chat.schema}}
        body = {
            "model": self.settings.model,
            "messages": [{**message, "content": _content(message["content"])} for message in chat.messages],
            "max_tokens": chat.max_new_tokens,
            "temperature": chat.temperature,
            # Some servers refuse a request that has both temperature and top_p.
            "top_p": None if chat.top_p == 1 else chat.top_p,
            "seed": chat.seed,
            "response_format": form if chat.schema else None,
        }
        body = adapted(body, adaptations) | self.settings.parameters
        return {name: value for name, value in body.items() if value is not None}

    def _client(self) -> "AsyncOpenAI":
        """A new client for one session. Each session has its own event loop, and so its own queue."""
        import openai

        self._queue = asyncio.Lock()
        return openai.AsyncOpenAI(
            base_url=self.settings.base_url,
            # Given no key, the library would send OPENAI_API_KEY to whatever server this is.
            api_key="none",
            default_query=self.settings.query,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            max_retries=0,
        )


class _GivenUp(Exception):
    """Raised when every further request would fail. It holds the reason."""


async def _exchange(client: "AsyncOpenAI", body: Body, key_header: Mapping[str, str]) -> "Response":
    """The server's HTTP response, whatever its status. OPENAI_CUSTOM_HEADERS, which may hold keys, are not sent."""
    import httpx2
    import openai

    ambient = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    own = {name.lower() for name in key_header}
    omitted = {name: openai.omit for name in (*ambient, "Authorization") if name and name.lower() not in own}
    # On a redirect to another host, httpx drops `Authorization`, but would send any other header's key along.
    options: Any = {"headers": {**omitted, **key_header}, "follow_redirects": own <= {"authorization"}}
    try:
        return await client.post("/chat/completions", body=body, cast_to=httpx2.Response, options=options)
    except openai.APIStatusError as error:
        return error.response


def _may_be_the_template(failed: EndpointResponse) -> bool:
    """Whether the chat template may be the cause. llama.cpp and `transformers serve` give status 500 for that."""
    return failed.status in (400, 422, 500)


def _content(content: str | Sequence[Mapping[str, Any]]) -> Any:
    """A message's text or parts, with each control token broken up so that it stays plain text."""
    if isinstance(content, str):
        return _CONTROL_TOKEN.sub(lambda found: f"{found[0][0]} {found[0][1:]}", encodable(content))
    return [{**part, "text": _content(part["text"])} if "text" in part else part for part in content]
