"""`CachedJudge`: the base of LLM judges, which asks each distinct question once and caches the verdict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rpa_core.inference.endpoint.ledger import open_cache
from rpa_core.judges.judge import Case, Usage
from rpa_core.types.hashing import fingerprint
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Verdict

VERSION = 1
"""Raise it with any change to how a judge is asked or how its answer is read. It is in cache keys and fingerprints."""

Deliver = Callable[[int, Verdict], None]


class CachedJudge(ABC):
    """A judge whose verdicts are cached by `identity` and case. With `fresh`, none is read or stored."""

    def __init__(self, identity: Any, cache: Path, fresh: bool) -> None:
        self._identity, self._cache, self._fresh = fingerprint([VERSION, identity]), cache, fresh
        self.usage = Usage()
        self.pages = 0

    def covers(self, case: Case) -> bool:
        return True

    def rate(self, cases: Sequence[Case], progress: Progress | None = None) -> list[Verdict]:
        keys = [self._key(case) for case in cases]
        distinct = dict(zip(keys, cases, strict=True))
        with open_cache(self._cache) as cache:
            known = {} if self._fresh else {key: verdict for key in distinct if (verdict := cache.get(key))}
            self.usage.cached += sum(key in known for key in keys)
            asked = [key for key in distinct if key not in known]

            def deliver(index: int, verdict: Verdict) -> None:
                known[asked[index]] = verdict if self._fresh else cache.keep(asked[index], verdict)
                if progress:
                    progress(len(known), len(distinct))

            if progress:
                progress(len(known), len(distinct))
            if asked:
                self._ask([distinct[key] for key in asked], deliver)
        verdicts = [known[key] for key in keys]
        self.usage.count(verdicts)
        return verdicts

    def _key(self, case: Case) -> str:
        more = [case.images, case.out_of] if case.images or case.out_of else []
        return fingerprint([self._identity, case.text, case.low, case.high, case.verbatim, *more])

    @abstractmethod
    def _ask(self, cases: Sequence[Case], deliver: Deliver) -> None:
        """Deliver one verdict for each case's index, in any order, as soon as it is known."""
