"""Hashes that are the same on every machine: fingerprints, and seeds."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel


def fingerprint(value: Any) -> str:
    """A hash of JSON values and settings. The order of keys does not count, nor whether a default was written out."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()[:20]


def stable_seed(*parts: object) -> int:
    """A 63-bit number that depends only on `parts`, on any machine and in any process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1


def _plain(value: Any) -> Any:
    if not isinstance(value, BaseModel):
        raise TypeError(f"a {type(value).__name__} cannot be part of a fingerprint")
    return value.model_dump(mode="json")
