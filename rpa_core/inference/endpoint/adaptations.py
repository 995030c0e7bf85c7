"""Changes to a request for a server that refuses one of our parameters. The server's error says which to try.

No table of providers or models is kept, since each new model would outdate it.
"""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

Body = dict[str, Any]

_REFUSES = (
    r"unsupported|not (?:be )?(?:support|permitted|allowed|available)|unavailable|unknown|unrecognized|deprecated"
    r"|cannot|enabled only"
)
"""What tells a refused parameter from a value that is out of range, which no adaptation should hide."""
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength")


@dataclass(frozen=True)
class Adaptation:
    note: str
    """How the stage's facts and log name it."""
    names: str
    """A pattern for what the error must name."""
    apply: Callable[[Body], Body]

    def answers(self, error: str) -> bool:
        return all(re.search(pattern, error, re.IGNORECASE) for pattern in (rf"\b(?:{self.names})\b", _REFUSES))


def _without(name: str) -> Callable[[Body], Body]:
    return lambda body: body | {name: None}


def _with_completion_limit(body: Body) -> Body:
    return body | {"max_tokens": None, "max_completion_tokens": body["max_tokens"]}


def _without_bounds(body: Body) -> Body:
    def unbounded(part: Any) -> Any:
        if isinstance(part, dict):
            # A property may have a bound's name, and is then no number.
            kept = (name for name in part if name not in _BOUNDS or not isinstance(part[name], int | float))
            return {name: unbounded(part[name]) for name in kept}
        return list(map(unbounded, part)) if isinstance(part, list) else part

    return body | {"response_format": unbounded(body["response_format"])}


ADAPTATIONS = (
    Adaptation("max_completion_tokens for max_tokens", "max_completion_tokens", _with_completion_limit),
    Adaptation("no seed", "seed", _without("seed")),
    Adaptation("no top_p", "top_p", _without("top_p")),
    Adaptation("no temperature", "temperature", _without("temperature")),
    Adaptation("no bounds in the schema", "|".join(_BOUNDS), _without_bounds),
    Adaptation("no schema", "response_format|json_schema|schema|structured outputs?", _without("response_format")),
)
"""Of those that an error names, the first is tried first: it changes the answer least."""


def adapted(body: Body, adaptations: Collection[Adaptation]) -> Body:
    """The body with these adaptations. A parameter to leave out is None."""
    for adaptation in ADAPTATIONS:
        body = adaptation.apply(body) if adaptation in adaptations else body
    return body


def adaptation_fact(notes: Iterable[str], name: str = "adapted") -> dict[str, str]:
    """The fact that records these notes in a manifest, if there are any."""
    return {name: joined} if (joined := ", ".join(dict.fromkeys(notes))) else {}
