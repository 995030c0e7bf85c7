"""An OpenAI-compatible server, and the model to ask it for."""

import os
import re
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from rpa_core.config.settings import Count, NonNegative, Positive, Settings, Whole
from rpa_core.types.errors import UserError


# No message repeats the value: it may be a key that was pasted in the wrong place.
def _plain_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("expected an address such as http://127.0.0.1:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("the address is stored, so it takes no password or query; name a `key_variable`")
    return url.rstrip("/").removesuffix("/chat/completions")


def _versioned_address(url: str) -> str:
    """Validate an address that may end in Azure's `?api-version=`, which is no secret."""
    versioned = re.fullmatch(r"([^?]*)(\?api-version=[\w.-]{1,32})", url, flags=re.ASCII)
    return _plain_address(versioned[1]) + versioned[2] if versioned else _plain_address(url)


def _a_name_and_not_a_key(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("expected the name of an environment variable in capitals, not the key itself")
    return name


Address = Annotated[str, AfterValidator(_plain_address)]
KeyVariable = Annotated[str, AfterValidator(_a_name_and_not_a_key)]


def read_key(variable: str | None, server: str) -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UserError(f"the key for {server} is missing: set the environment variable {variable}")
    if not re.fullmatch(r"[!-~]+", key):
        raise UserError(f"the key in {variable} holds a space, or a character that no key has")
    return key


class Price(Settings):
    """An endpoint's prices for a million tokens, in any currency."""

    input: NonNegative
    """For a million tokens of prompts."""
    output: NonNegative
    """For a million tokens of answers."""

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


class EndpointSettings(Settings):
    url: Annotated[str, AfterValidator(_versioned_address)]
    """What comes before `/chat/completions`, with Azure's `?api-version=` if it has one.
    [Each provider's](guide/evaluation.md#providers)."""
    model: str = Field(min_length=1)
    """The name that the server knows."""
    id: str | None = Field(default=None, min_length=1)
    """Stands for `url` in fingerprints, so that a server can move."""
    key_variable: KeyVariable | None = None
    """The environment variable that holds the key. Without it, no key is sent."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Added to each request's body. A null takes one of ours out."""
    concurrency: Count = 8
    """The most calls at once."""
    requests_per_minute: Annotated[Positive, Field(ge=0.001)] | None = None
    """Calls are evenly spaced, retries included. By default, there is no limit."""
    timeout_seconds: Positive = 120
    """The longest that one try may take, from connecting to the answer's last byte."""
    retries: Whole = 3
    """How often a failed call is tried again, with backoff or as `Retry-After` says."""
    thinking_tokens: Whole = 4096
    """What a model that thinks by itself may spend on that, beside the tokens of its reply."""
    price: Price | None = None
    """`input` and `output`, for a million tokens, in any currency."""
    max_cost_per_day: Positive | None = None
    """The most that the workspace spends on this `url` and `model` in any 24 hours, in all roles. It needs `price`."""

    @property
    def label(self) -> str:
        return f"'{self.model}' at {self.url}"

    @property
    def base_url(self) -> str:
        return self.url.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.url.partition("?")[2]))

    def identity(self) -> dict[str, Any]:
        """The settings that decide an answer, for fingerprints and cache keys."""
        return {
            **({"id": self.id} if self.id else {"url": self.url}),
            "model": self.model,
            "parameters": self.parameters,
        }

    def key(self) -> str | None:
        return read_key(self.key_variable, self.label)

    def key_header(self) -> dict[str, str]:
        """The header that carries the key. Azure's versioned API has its own."""
        key = self.key() or "none"
        return {"api-key": key} if self.query else {"Authorization": f"Bearer {key}"}

    @field_validator("parameters")
    @classmethod
    def _leave_the_exchange_alone(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if fixed := sorted(parameters.keys() & {"model", "messages", "stream", "n"}):
            raise ValueError(f"'{fixed[0]}' cannot be changed")
        return parameters

    @model_validator(mode="after")
    def _a_cap_needs_a_price(self) -> Self:
        if self.max_cost_per_day is not None and self.price is None:
            raise ValueError("`max_cost_per_day` needs a `price`, such as {input: 2.5, output: 10} a million tokens")
        return self
