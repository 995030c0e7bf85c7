"""`Reading`: what every reader returns, its warnings, and the file in which a stage keeps prompts."""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpa_core.data.card import Card
from rpa_core.types.rollouts import Probe, Prompt, Turn
from rpa_core.types.rows import read_rows

_ONLY_IF_SET = ("dialogue", "passed_over", "model_written", "probe", "extra", "shared_turns")
_TUPLES = ("focus", "answers", "choices", "passed_over")
SHOWN_PLACES = 3
SHOWN_NAMES = 12
_PARTICULARS = re.compile(r"\d+|(?<!\w)'.*'(?!\w)", re.DOTALL)


@dataclass(frozen=True)
class Rejected:
    where: str
    reason: str


@dataclass(frozen=True)
class Reading:
    """What a reader returns: the prompts and cards, with counts, rejected records and warnings."""

    prompts: tuple[Prompt, ...]
    read: int
    """The records that were kept, repaired ones included. A record may give a prompt in each language."""
    repaired: int = 0
    rejected: tuple[Rejected, ...] = ()
    warnings: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    """The benchmark's parts whose files are not there."""
    cards: tuple[Card, ...] = ()


def combine(readings: Iterable[Reading], absent: Iterable[str] = ()) -> Reading:
    parts = list(readings)
    return Reading(
        prompts=tuple(prompt for part in parts for prompt in part.prompts),
        read=sum(part.read for part in parts),
        repaired=sum(part.repaired for part in parts),
        rejected=tuple(rejected for part in parts for rejected in part.rejected),
        warnings=tuple(warning for part in parts for warning in part.warnings),
        absent=tuple(absent),
    )


def shared_turns(previous: Prompt | None, prompt: Prompt) -> int:
    """How many of the prompt's first turns are the last turns of the item before it in the same chat."""
    if previous is None or not previous.turns or not prompt.dialogue or previous.dialogue != prompt.dialogue:
        return 0
    count = next((end for end in range(len(prompt.turns), 0, -1) if prompt.turns[end - 1] is previous.turns[-1]), 0)
    return count if count and prompt.turns[:count] == previous.turns[-count:] else 0


def write_prompts(path: Path, prompts: Iterable[Prompt]) -> None:
    """Write prompts as JSON Lines. A chat's item stores only its new turns, and repeated profile lines by number."""
    numbers: dict[str, int] = {}
    previous, encode = None, json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8") as file:
        for prompt in prompts:
            shared = shared_turns(previous, prompt)
            row: dict[str, Any] = vars(prompt) | {
                "turns": list(map(vars, prompt.turns[shared:])),
                "shared_turns": shared,
                "probe": prompt.probe and vars(prompt.probe),
            }
            if prompt.dialogue:
                row["profile"] = []
                for line in prompt.profile.split("\n"):
                    row["profile"].append(numbers.get(line, line))
                    numbers.setdefault(line, len(numbers))
            row = {key: value for key, value in row.items() if value or key not in _ONLY_IF_SET}
            file.write(encode(row) + "\n")
            previous = prompt


def read_prompts(path: Path) -> list[Prompt]:
    prompts: list[Prompt] = []
    lines: list[str] = []
    for row in read_rows(path):
        turns = tuple(Turn(**turn) for turn in row["turns"])
        if shared := row.pop("shared_turns", 0):
            turns = prompts[-1].turns[-shared:] + turns
        if isinstance(parts := row["profile"], list):
            lines += [part for part in parts if isinstance(part, str)]
            row["profile"] = sys.intern("\n".join(lines[part] if isinstance(part, int) else part for part in parts))
        row.update({name: tuple(row.get(name, ())) for name in _TUPLES}, turns=turns)
        probe = row.pop("probe", None)
        prompts.append(Prompt(**row, probe=probe and Probe(**probe)))
    return prompts


@dataclass(frozen=True)
class Notice:
    """A reader's warning. Those whose causes differ only in numbers and in single-quoted text are shown as one."""

    cause: str
    names: tuple[str, ...] = ()
    """The fields, macros or speakers that it concerns."""
    where: str = ""

    @classmethod
    def parse(cls, line: str) -> "Notice":
        """Parse a line of the form `place: cause`."""
        where, found, cause = line.partition(": ")
        return cls(cause, where=where) if found else cls(line)


def notice_for(names: Iterable[str], cause: str) -> list[Notice]:
    """A list with one notice about these names, or an empty one if there are none."""
    listed = tuple(names)
    return [Notice(cause, listed)] if listed else []


def summarise(notices: Iterable[Notice]) -> list[str]:
    """One line for each kind of notice, with a count and a few of its places."""
    kinds: defaultdict[str, list[Notice]] = defaultdict(list)
    for notice in notices:
        kinds[_PARTICULARS.sub("", notice.cause)].append(notice)
    return [_line(alike) for alike in kinds.values()]


def abbreviated(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def _line(alike: Sequence[Notice]) -> str:
    first = alike[0]
    place = abbreviated(dict.fromkeys(one.where for one in alike), SHOWN_PLACES)
    if len(alike) > 1:
        place += f" ({len(alike)} in all)" + ". The first" * any(one.cause != first.cause for one in alike)
    counts = Counter(name for one in alike for name in one.names)
    names = (f"{name} ({count})" if count > 1 or len(alike) > 1 else name for name, count in counts.most_common())
    return ": ".join(filter(None, (place, first.cause, abbreviated(names, SHOWN_NAMES))))
