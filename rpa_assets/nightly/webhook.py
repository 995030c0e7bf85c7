"""Telling a team's chat that the nightly job failed. The URL is a secret, so no message quotes it."""

import html
import logging
import os
from collections.abc import Sequence

log = logging.getLogger(__name__)

WEBHOOK = "RPA_NIGHTLY_WEBHOOK"
TIMEOUT_SECONDS = 15
MOST_LINES = 10


def post_failures(run_id: str, failures: Sequence[str]) -> None:
    """Post the failures to the webhook, if one is set. If that fails it only warns: the run has its own failure."""
    if not (url := os.environ.get(WEBHOOK, "").strip()):
        return
    import httpx2

    # At INFO it logs each request's URL.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    more = [f"and {len(failures) - MOST_LINES} more"] if failures[MOST_LINES:] else []
    lines = ["The nightly benchmarks failed.", *failures[:MOST_LINES], *more]
    # Slack reads <...> as a link or a mention.
    message = {"text": html.escape("\n".join(lines), quote=False), "run_id": run_id, "failures": list(failures)}
    try:
        answer = httpx2.post(url, json=message, timeout=TIMEOUT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        log.warning("The failure could not be sent to %s: %s", WEBHOOK, type(error).__name__)
        return
    if not answer.is_success:
        log.warning("The failure could not be sent to %s: it answered with status %d", WEBHOOK, answer.status_code)
