"""What a reader has to say about a user's files, with like remarks as one line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SHOWN_PLACES = 3
SHOWN_NAMES = 12
_PARTICULARS = re.compile(r"\d+|(?<!\w)'.*'(?!\w)", re.DOTALL)


@dataclass(frozen=True)
class Notice:
    """Notices are alike if their causes differ only in numbers and in text between single quotes."""

    cause: str
    names: tuple[str, ...] = ()
    """The fields, macros or speakers that it concerns."""
    where: str = ""

    @classmethod
    def parse(cls, line: str) -> "Notice":
        """From `place: cause`."""
        where, found, cause = line.partition(": ")
        return cls(cause, where=where) if found else cls(line)


def about(names: Iterable[str], cause: str) -> list[Notice]:
    """One notice, or none if there are no names."""
    listed = tuple(names)
    return [Notice(cause, listed)] if listed else []


def summarise(notices: Iterable[Notice]) -> list[str]:
    """One line for each kind of notice, with a count and a few of its places."""
    kinds: defaultdict[str, list[Notice]] = defaultdict(list)
    for notice in notices:
        kinds[_PARTICULARS.sub("", notice.cause)].append(notice)
    return [_line(alike) for alike in kinds.values()]


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def _line(alike: Sequence[Notice]) -> str:
    first = alike[0]
    place = some(dict.fromkeys(one.where for one in alike), SHOWN_PLACES)
    if len(alike) > 1:
        place += f" ({len(alike)} in all)" + ". The first" * any(one.cause != first.cause for one in alike)
    counts = Counter(name for one in alike for name in one.names)
    names = (f"{name} ({count})" if count > 1 or len(alike) > 1 else name for name, count in counts.most_common())
    return ": ".join(filter(None, (place, first.cause, some(names, SHOWN_NAMES))))
