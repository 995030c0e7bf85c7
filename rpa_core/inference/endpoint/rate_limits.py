"""Rate limiting and backoff: requests start at the user's rate, and more slowly once the server asks for that."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
LONGEST_RETRY_AFTER = 120.0
FIRST_INTERVAL, RECOVERY = 0.05, 0.97


class RateLimiter:
    """An adaptive rate limiter that all of an endpoint's calls share. Times are in seconds."""

    def __init__(self, interval: float) -> None:
        self._least_interval, self._interval = interval, 0.0
        self._last_start = self._paused_at = self._resume_at = float("-inf")
        self._pauses = 0

    async def acquire(self, queue: asyncio.Lock) -> float:
        """Wait until the next request may start, and return that time."""
        async with queue:
            # A pause may begin during the wait.
            while (wait := self._next_start() - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            self._last_start = time.monotonic()
            return self._last_start

    def slow_down(self, started: float, retry_seconds: float | None) -> None:
        """Back off after status 429 to the request of `started`. Requests in flight together count as one."""
        now = time.monotonic()
        if started >= self._paused_at:
            if not self._pauses:
                self._interval = max(2 * self._interval, min(FIRST_INTERVAL, retry_seconds or FIRST_INTERVAL))
            self._resume_at = max(self._resume_at, now + (retry_seconds or backoff(self._pauses)))
            self._paused_at, self._pauses = now, self._pauses + 1
        elif retry_seconds:
            self._resume_at = max(self._resume_at, now + retry_seconds)

    def speed_up(self, started: float) -> None:
        """Shorten the interval after a successful request."""
        if started >= self._paused_at:
            self._pauses, self._interval = 0, self._interval * RECOVERY

    def _next_start(self) -> float:
        interval = max(self._least_interval, min(self._interval, LONGEST_PAUSE))
        return max(self._resume_at, self._last_start + interval)


def backoff(failures: int) -> float:
    return min(FIRST_PAUSE * 2.0 ** min(failures, 16), LONGEST_PAUSE)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait that a `Retry-After` header asks for, if any."""
    for name, read in (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ):
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := read(headers[name])) > 0:
                return seconds
    return None


def is_quota_exhausted(status: int, body: str, retry_seconds: float | None) -> bool:
    """Whether a quota is used up, which no short wait mends. Most servers give that the status of a rate limit."""
    if status != 429:
        return status == 402
    if retry_seconds:
        return retry_seconds > LONGEST_RETRY_AFTER
    for_good = re.search(r"insufficient.(quota|balance|credit)|per.?day", body, re.IGNORECASE)
    # Gemini words its limits by the minute as a quota too.
    quota = "exceeded your current quota" in body and not re.search(r"minute|retry", body, re.IGNORECASE)
    return bool(for_good or quota)
