"""Listing a server's models, which tests an address and a key at no cost."""

from contextlib import suppress
from dataclasses import dataclass

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.inference.endpoint.errors import read_error


@dataclass(frozen=True)
class Listing:
    status: int
    models: tuple[str, ...] | None
    """None if the answer is no list of models. It never holds the key."""

    def has(self, model: str) -> bool:
        """Whether it lists the model. Gemini puts `models/` before a name, and Ollama `:latest` after it."""
        return not {model, f"models/{model}", f"{model}:latest"}.isdisjoint(self.models or ())


def list_models(endpoint: EndpointSettings, seconds: float) -> Listing | None:
    """What the server answers at `/models`, or None if it does not answer."""
    import httpx2

    url, key = f"{endpoint.base_url}/models", endpoint.key()
    try:
        answer = httpx2.get(url, params=endpoint.query, headers=endpoint.key_header(), timeout=seconds)
        if answer.status_code in (400, 401) and key:
            # Anthropic lists its models only in its own API, which takes the key in another header.
            native = httpx2.get(url, headers={"x-api-key": key, "anthropic-version": "2023-06-01"}, timeout=seconds)
            answer = native if native.is_success else answer
    except (httpx2.HTTPError, httpx2.InvalidURL):
        return None
    if error := read_error(answer.status_code, answer.content):
        return Listing(error[0], None)
    with suppress(ValueError, LookupError, TypeError):
        names = (str(model["id"]).replace(key or "\0", "[key]") for model in answer.json()["data"])
        return Listing(answer.status_code, tuple(names))
    return Listing(answer.status_code, None)
