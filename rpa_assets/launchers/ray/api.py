"""The variables that describe a Ray cluster, and the calls that we make to its REST API.

Ray's own client sets no timeout, cannot list nodes, and lets RAY_ADDRESS overrule the address that it is given.
"""

import os
import re
import ssl
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import httpx2

from rpa_core.types.errors import UserError

JOBS = 16
TIMEOUT = httpx2.Timeout(30, connect=5)
MOST_NODES = 10_000
"""The API's own limit. Unasked, it lists 100."""


@dataclass(frozen=True)
class ClusterSettings:
    address: str
    token: str | None = field(repr=False)
    python: str
    jobs: int
    gpus: int
    """The GPUs of a node that the autoscaler can add."""
    cpus: int | None
    variables: tuple[str, ...]
    """The environment variables that jobs are given, beside the API keys."""

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            address=_address(),
            token=_token(),
            python=_given("RPA_RAY_PYTHON") or "python",
            jobs=_count("RPA_RAY_JOBS") or JOBS,
            gpus=_count("RPA_RAY_GPUS") or 0,
            cpus=_count("RPA_RAY_CPUS"),
            variables=_variables(),
        )


class NoAnswer(UserError):
    """The head is down or busy, which may pass."""


@dataclass(frozen=True)
class Node:
    id: str
    gpus: int
    cpus: int


@dataclass(frozen=True)
class JobState:
    status: str
    message: str
    error_type: str | None
    exit_code: int | None

    @property
    def ended(self) -> bool:
        return self.status in ("SUCCEEDED", "FAILED", "STOPPED")


class RayApi:
    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings

    def nodes(self) -> list[Node]:
        alive = {"filter_keys": "state", "filter_predicates": "=", "filter_values": "ALIVE"}
        listed = self._call("GET", "/api/v0/nodes", params={**alive, "limit": MOST_NODES})
        try:
            found = [(node, node["resources_total"]) for node in listed["data"]["result"]["result"]]
        except (KeyError, TypeError):
            raise self._not_ray() from None
        return [Node(at["node_id"], int(has.get("GPU", 0)), int(has.get("CPU", 0))) for at, has in found]

    def submit(self, job_id: str, entrypoint: str, **fields: Any) -> None:
        """Submit a job. It is safe to retry: a head that answers too late has taken the job all the same."""
        request = {"submission_id": job_id, "entrypoint": entrypoint, **fields}
        try:
            if self._call("POST", "/api/jobs/", json=request) is None:
                raise self._not_ray()
        except UserError:
            if self.state(job_id) is None:
                raise

    def state(self, job_id: str) -> JobState | None:
        """A job's state, or None if the cluster does not know it."""
        if (job := self._call("GET", f"/api/jobs/{job_id}")) is None:
            return None
        return JobState(job["status"], job.get("message") or "", job.get("error_type"), job.get("driver_exit_code"))

    def stop(self, job_id: str) -> None:
        """Stop a job. One that waits for a node stays in the queue, and is stopped as it starts."""
        self._call("POST", f"/api/jobs/{job_id}/stop")

    def _call(self, method: str, path: str, **options: Any) -> Any:
        """Make a request and return its JSON, or None for status 404."""
        address, token = self._settings.address, self._settings.token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            response = httpx2.request(
                method, address + path, headers=headers, timeout=TIMEOUT, verify=_trust(), **options
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise NoAnswer(
                f"RPA_RAY_ADDRESS: {address} does not answer ({error}). It should be the dashboard of a running head "
                "node, where this project is installed with the extra `ray`. Unset it to run on this machine."
            ) from None
        if response.status_code in (401, 403):
            refused = "refuses the token. Set RAY_AUTH_TOKEN to the cluster's, or unset it if the cluster has none."
            needed = "needs a token. Set RAY_AUTH_TOKEN to what `ray get-auth-token` prints on the head node."
            raise UserError(f"The Ray cluster at {address} {refused if token else needed}")
        if response.status_code == 404:
            return None
        if response.is_error:
            said = f"status {response.status_code}: {last_line(response.text)}"
            passing = response.is_server_error or response.status_code == 429
            raise (NoAnswer if passing else UserError)(f"The Ray cluster at {address} answered with {said}")
        try:
            return response.json()
        except ValueError:
            raise self._not_ray() from None

    def _not_ray(self) -> UserError:
        address = self._settings.address
        return UserError(f"RPA_RAY_ADDRESS: {address} answers, but not as Ray's dashboard, whose usual port is 8265")


def last_line(text: str) -> str:
    """The last line of one of Ray's messages, which are tracebacks and logs whose end says the most."""
    return text.strip().rpartition("\n")[2].strip()[:300]


def _given(variable: str) -> str:
    return os.environ.get(variable, "").strip()


# No message below repeats a value: it may be a token that was pasted in the wrong place.
def _address() -> str:
    address = _given("RPA_RAY_ADDRESS")
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not address.isprintable() or " " in address:
        raise UserError("RPA_RAY_ADDRESS: expected the address of Ray's dashboard, such as http://127.0.0.1:8265")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UserError("RPA_RAY_ADDRESS: the address is logged, so it takes no password or query; set RAY_AUTH_TOKEN")
    return address.rstrip("/")


def _token() -> str | None:
    token = _given("RAY_AUTH_TOKEN")
    if not token and (file := _given("RAY_AUTH_TOKEN_PATH")):
        try:
            token = Path(file).expanduser().read_text(errors="replace").strip()
        except OSError as error:
            raise UserError(f"RAY_AUTH_TOKEN_PATH: its file cannot be read ({error.strerror})") from None
    if token and not re.fullmatch(r"[!-~]+", token):
        raise UserError("Ray's token holds a space, or a character that no token has")
    return token or None


def _count(variable: str) -> int | None:
    if not (given := _given(variable)):
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,5}", given):
        raise UserError(f"{variable}: expected a whole number above 0")
    return int(given)


def _variables() -> tuple[str, ...]:
    names = tuple(_given("RPA_RAY_ENV").replace(",", " ").split())
    for position, name in enumerate(names, 1):
        if name not in os.environ:
            raise UserError(f"RPA_RAY_ENV: entry {position} is not the name of a variable that is set here")
    return names


@cache
def _trust() -> ssl.SSLContext:
    """A cached SSL context: reading the certificates takes far longer than a call, and jobs are polled every second."""
    return httpx2.create_ssl_context()
