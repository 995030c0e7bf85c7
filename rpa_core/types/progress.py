"""How long work tells its caller where it is."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: int, total: int, note: str = "") -> None:
        """`done` of `total` units are finished. The first call gives the starting point, which a resume moves."""


def no_progress(done: int, total: int, note: str = "") -> None:
    """A `Progress` that tells nobody."""
