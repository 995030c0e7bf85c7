"""What every judge is asked, and what it answers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt


@dataclass(frozen=True)
class Case:
    """One reply, to be rated on one scale of whole numbers."""

    criterion: str
    """What is rated: a benchmark's dimension, or a rubric's criterion."""
    text: str
    """All that a language model needs to rate it, with the reply quoted. The judge adds how to answer."""
    low: int
    high: int
    prompt: Prompt
    reply: str
    """This and `prompt` are for a judge that reads features in place of `text`."""
    verbatim: bool = False
    """`text` is another project's template, which says itself how to answer. An endpoint gets it with nothing added."""
    shared: str = ""
    """A beginning of `text` that other cases have too. A local judge reads it once for all of them."""
    images: tuple[str, ...] = ()
    """Data URLs, for a judge that takes `pages`."""
    out_of: float | None = None
    """`text` speaks of points, up to these. An endpoint answers in them, fractions too, and is put on the scale."""


@dataclass(frozen=True)
class Verdict:
    score: float | None
    """On the case's scale. None when the judge failed, which leaves the case unscored."""
    reason: str = ""
    """The judge's own, or why it failed."""
    served_by: str = ""
    """The model that a server says it used."""


class Judge(Protocol):
    def covers(self, case: Case) -> bool:
        """Whether it can rate such a case at all. What it cannot is left out, and is not unscored."""
        return True

    @abstractmethod
    def rate(self, cases: Sequence[Case], progress: Progress | None = None) -> list[Verdict]:
        """One verdict a case, in order. Raises `UserError` only for what no retry mends, such as a wrong key."""
