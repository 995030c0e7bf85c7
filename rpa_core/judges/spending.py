"""An endpoint that keeps to its spending cap, in any role. The account is kept beside the verdicts."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.fingerprints import fingerprint
from rpa_core.errors import UserError
from rpa_core.generation.completions import EndpointRequest, EndpointResponse
from rpa_core.generation.endpoint import Arrived, Endpoint
from rpa_core.judges.cache import VerdictCache, open_cache
from rpa_core.progress import Progress


class PaidEndpoint:
    """One with no `price` needs no `cache`."""

    def __init__(self, settings: EndpointSettings, cache: Path | None) -> None:
        self._settings, self._cache, self._endpoint = settings, cache, Endpoint(settings)
        # Not the identity: a new `id` must not reset the cap.
        self._account = fingerprint([settings.url, settings.model])
        self.usage, self.cost = self._endpoint.usage, 0.0

    def complete(
        self,
        chats: Sequence[EndpointRequest],
        progress: Progress | None = None,
        *,
        arrived: Arrived | None = None,
        hold: Callable[[], str | None] = lambda: None,
    ) -> list[EndpointResponse]:
        """As `Endpoint.complete`. Once the cap is spent, the remaining chats fail unsent."""
        if self._settings.price is None:
            return self._endpoint.complete(chats, progress, arrived=arrived, hold=hold)
        assert self._cache
        cap = self._settings.max_cost_per_day

        def paid(index: int, completion: EndpointResponse) -> EndpointRequest | None:
            self._pay(cache)
            if cap and completion.text is not None and not completion.input_tokens:
                raise UserError(f"{self._settings.label} reports no token counts, so `max_cost_per_day` cannot hold")
            return arrived(index, completion) if arrived else None

        def capped() -> str | None:
            reached = cap and cache.spent_in_a_day(self._account) >= cap
            return f"not asked, since `max_cost_per_day` ({cap:g}) is spent" if reached else hold()

        with open_cache(self._cache) as cache:
            try:
                return self._endpoint.complete(chats, progress, arrived=paid, hold=capped)
            finally:
                self._pay(cache)

    def _pay(self, cache: VerdictCache) -> None:
        """Bring the workspace's spending up to all that the server has answered, probes included."""
        assert self._settings.price
        cost = self._settings.price.of(self.usage.input_tokens, self.usage.output_tokens)
        if cost > self.cost:
            cache.spend(self._account, cost - self.cost)
            self.cost = cost
