"""An engine behind `vllm serve`, which reads adapters and weights from storage that it shares with the stage."""

import fcntl
import hashlib
import logging
import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import httpx2

from rpa_core.inference.vllm.engine import Drawn, EngineRequest, WeightFiles
from rpa_core.models.weights import Weights
from rpa_core.types.errors import UserError, excerpt

if TYPE_CHECKING:
    from rpa_core.config.training import VllmSettings

CONCURRENCY = 256
PROMPT_SECONDS = 10
"""For what a server answers at once, however busy it is."""
log = logging.getLogger(__name__)
AS_STARTED = "default"
"""vLLM's own name for the weights that it began with."""
NO_WHOLE_WEIGHTS = "cannot take whole weights. Start it with VLLM_SERVER_DEV_MODE=1, or remove `compute.vllm.url`."


class Client:
    """An HTTP client for `vllm serve`."""

    def __init__(self, settings: "VllmSettings") -> None:
        assert settings.url
        self.url, self.label, self._timeout = (
            settings.url,
            f"the vLLM server at {settings.url}",
            settings.timeout_seconds,
        )
        self._key = settings.key()
        self._http = httpx2.Client(
            base_url=settings.url,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            # A server closes an idle connection, which would fail a request that had just picked it up.
            limits=httpx2.Limits(max_connections=CONCURRENCY, max_keepalive_connections=0),
        )

    @cached_property
    def model(self) -> dict[str, Any]:
        """The card of the model that it was started with: `id`, `root` and `max_model_len`."""
        try:
            card = self._send("/v1/models").raise_for_status().json()["data"][0]
            return {key: card[key] for key in ("id", "root", "max_model_len")}
        except (httpx2.HTTPStatusError, ValueError, LookupError, TypeError):
            raise UserError(f"what answers at {self.url} is not `vllm serve`: its /v1/models is not vLLM's") from None

    def serves(self, weights: Weights) -> bool:
        """Whether it was started with the pretrained model of these weights, or given that model's name."""
        pretrained = weights.pretrained
        names = {pretrained.source, str(pretrained.folder), str(pretrained.folder.resolve())}
        return bool(names & {self.model["id"], self.model["root"].rstrip("/")})

    @cached_property
    def processed(self) -> bool:
        """Whether the server's log-probabilities come after top-k: then the one token of `top_k=1` is certain."""
        probe = {"model": self.model["id"], "prompt": [1, 2], "max_tokens": 1, "temperature": 1, "top_k": 1}
        (choice,) = self.complete(probe | {"logprobs": 0})
        return choice["logprobs"]["token_logprobs"][0] > -1e-6

    def complete(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        answer = self.post("/v1/completions", body | {"return_token_ids": True, "return_tokens_as_token_ids": True})
        return sorted(answer.json()["choices"], key=lambda choice: choice["index"])

    def load_adapter(self, name: str, folder: Path) -> None:
        advice = (
            "Start it with VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, --enable-lora and a --max-lora-rank of at least the "
            f"adapter's rank, where it can read {folder.parent}."
        )
        self.post("/v1/load_lora_adapter", {"lora_name": name, "lora_path": str(folder)}, advice)

    def unload_adapter(self, name: str) -> None:
        """Unload an adapter. One that is gone already, as after a restart, is no failure."""
        self._send("/v1/unload_lora_adapter", {"lora_name": name})

    def weight_version(self) -> str | None:
        """The version of the server's full weights, or None if they cannot be changed."""
        answer = self._send("/weight_info", timeout=self._timeout)
        return None if answer.status_code == 404 else self._accepted(answer, "").json()["weight_version"]

    def is_on_cpu(self) -> bool:
        """Whether the server runs on a CPU. Only one that can take full weights tells."""
        answer = self._send("/server_info?config_format=json", timeout=self._timeout)
        return answer.is_success and answer.json()["vllm_config"]["device_config"]["device"] == "cpu"

    def post(self, route: str, body: dict[str, Any], advice: str = "") -> httpx2.Response:
        return self._accepted(self._send(route, body, self._timeout), advice)

    def close(self) -> None:
        self._http.close()

    def _send(self, route: str, body: dict[str, Any] | None = None, timeout: float = PROMPT_SECONDS) -> httpx2.Response:
        limits = httpx2.Timeout(timeout, connect=PROMPT_SECONDS)
        try:
            answer = self._http.request("GET" if body is None else "POST", route, json=body, timeout=limits)
        except httpx2.HTTPError as error:
            raise UserError(
                f"{self.label} does not answer ({error or type(error).__name__}). "
                "Start it with `vllm serve`, or correct or remove `compute.vllm.url`, and run the study again."
            ) from None
        if answer.status_code in (401, 403):
            raise UserError(f"{self.label} wants another key: name its variable as `compute.vllm.key_variable`")
        return answer

    def _accepted(self, answer: httpx2.Response, advice: str) -> httpx2.Response:
        if answer.is_success:
            return answer
        try:
            cause = excerpt(answer.json()["error"]["message"], self._key, 300)
        except (ValueError, LookupError, TypeError):
            cause = f"status {answer.status_code}"
        raise UserError(f"{self.label} refused {answer.url.path} ({cause}). {advice}".strip())


class ServerEngine:
    """An `Engine` behind a server. Its weight version is checked, so no stage samples from another's weights."""

    def __init__(self, client: Client, pretrained: Path) -> None:
        self._client = client
        self._pretrained = WeightFiles(AS_STARTED, lambda: nullcontext(pretrained))
        self._version = AS_STARTED
        self._adapters: set[str] = set()

    @property
    def processed(self) -> bool:
        return self._client.processed

    @contextmanager
    def holding(self, whole: WeightFiles | None) -> Iterator[None]:
        client, wanted = self._client, whole or self._pretrained
        if client.weight_version() is None:
            if whole:
                raise UserError(f"{client.label} {NO_WHOLE_WEIGHTS}")
            yield
            return
        with self._lock() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            # Changing a lock's kind lets go of it, and another stage may come between.
            while client.weight_version() != wanted.digest:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if client.weight_version() != wanted.digest:
                    self._reload(wanted)
                fcntl.flock(lock, fcntl.LOCK_SH)
            self._version = wanted.digest
            yield
            if client.weight_version() != wanted.digest:
                raise UserError(
                    f"another machine or user changed the weights of {client.label} while this stage sampled. "
                    "Give `tuning: full` a server of its own, and run the study again."
                )

    def load_adapter(self, name: str, folder: Path) -> None:
        self._client.load_adapter(name, folder)
        self._adapters.add(name)

    def unload_adapter(self, name: str) -> None:
        self._adapters.remove(name)
        self._client.unload_adapter(name)

    def generate(
        self, jobs: Sequence[EngineRequest], adapter: str | None
    ) -> Generator[tuple[int, list[Drawn]], None, None]:
        # The salt keeps weights apart in the prefix cache, which a server does not reset while it is busy.
        shared = {"model": adapter or self._client.model["id"], "cache_salt": self._version}
        pool = ThreadPoolExecutor(CONCURRENCY)
        try:
            waiting = {
                pool.submit(self._client.complete, {**shared, **job.parameters, "prompt": job.prompt}): index
                for index, job in enumerate(jobs)
            }
            for done in as_completed(waiting):
                replies = [(choice["token_ids"], choice["logprobs"]) for choice in done.result()]
                yield waiting.pop(done), [Drawn(tokens, given and given["token_logprobs"]) for tokens, given in replies]
        finally:
            # Requests under way are waited for, since their adapter's files are deleted next.
            pool.shutdown(cancel_futures=True)

    def close(self) -> None:
        """Unload this stage's adapters and restore the server's weights. A failure here is only logged."""
        try:
            for name in list(self._adapters):
                self.unload_adapter(name)
            if self._version != AS_STARTED and self._client.weight_version() == self._version:
                with self.holding(None):
                    pass
        except UserError as error:
            log.warning("The server may still hold this stage's weights: %s", error)
        finally:
            self._client.close()

    def _lock(self) -> IO[str]:
        address = hashlib.sha256(self._client.url.encode()).hexdigest()[:20]
        return Path(tempfile.gettempdir(), f"rpa-vllm-{os.getuid()}-{address}.lock").open("a+")

    def _reload(self, whole: WeightFiles) -> None:
        post = self._client.post
        with whole.opened() as folder:
            # Should this be cut short, the next stage finds weights that nobody wants, and loads its own.
            post("/update_weight_version", {"new_version": "loading"})
            call = {"method": "reload_weights", "kwargs": {"weights_path": str(folder)}}
            post("/collective_rpc", call, f"It must be able to read {folder}.")
        post("/reset_prefix_cache", {})
        post("/update_weight_version", {"new_version": whole.digest})
