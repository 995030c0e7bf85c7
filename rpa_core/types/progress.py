"""`Progress`: the callback through which long work reports its progress."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: int, total: int, note: str = "") -> None:
        """Report `done` of `total` units. The first call gives the starting point, which a resume moves."""


def no_progress(done: int, total: int, note: str = "") -> None:
    """A `Progress` that does nothing."""
