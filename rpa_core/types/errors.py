"""`UserError`, the one error that users are meant to read, and parts of its messages."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in what the user gave. Its message names the file, the place and the cause, and needs no traceback."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or lists them when none is near."""
    choices = sorted(known)
    nearest = get_close_matches(word.lower(), [choice.lower() for choice in choices], n=1)
    if nearest:
        return f"Did you mean '{next(choice for choice in choices if choice.lower() == nearest[0])}'?"
    return f"Choose from: {', '.join(choices)}."


def excerpt(said: object, key: str | None, length: int) -> str:
    """The start of a server's own words, on one line, without the key that they may repeat."""
    text = str(said or "")
    return " ".join((text.replace(key, "[key]") if key else text).split())[:length]


def commonest_causes(failures: Counter[str], most: int = 3) -> str:
    """The commonest causes of some failures, with their counts."""
    causes = [f"{count} × {cause}" for cause, count in failures.most_common(most)]
    return "; ".join([*causes, "and other causes"] if len(failures) > most else causes)
