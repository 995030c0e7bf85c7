"""`Panel`: an ensemble of judges."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from rpa_core.judges.judge import Case, MeteredJudge, Usage
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Verdict


class Panel:
    """A judge that averages its members. If one fails there is no score, since judges differ in severity."""

    def __init__(self, members: Mapping[str, MeteredJudge]) -> None:
        self._members, self._own = members, Usage()

    @property
    def usage(self) -> Usage:
        """The members' summed usage, but the panel's own cases and failures. `cached` is the least of any member."""
        spent = [member.usage for member in self._members.values()]
        own, cached = self._own, min(usage.cached for usage in spent)
        total = sum(spent, Usage())
        return replace(total, cases=own.cases, cached=cached, served_by=own.served_by, failures=own.failures)

    @property
    def pages(self) -> int:
        return min(member.pages for member in self._members.values())

    def fits(self, deliverables: str) -> bool:
        return all(member.fits(deliverables) for member in self._members.values())

    def covers(self, case: Case) -> bool:
        return all(member.covers(case) for member in self._members.values())

    def rate(self, cases: Sequence[Case], progress: Progress | None = None) -> list[Verdict]:
        given = [
            member.rate(cases, _share(progress, place, len(self._members), len(cases)))
            for place, member in enumerate(self._members.values())
        ]
        verdicts = [_mean(dict(zip(self._members, each, strict=True))) for each in zip(*given, strict=True)]
        self._own.count(verdicts)
        return verdicts


def _mean(verdicts: Mapping[str, Verdict]) -> Verdict:
    served_by = " + ".join(sorted(verdict.served_by for verdict in verdicts.values() if verdict.served_by))
    scores = {name: verdict.score for name, verdict in verdicts.items() if verdict.score is not None}
    if len(scores) < len(verdicts):
        causes = (f"{name}: {verdict.reason}" for name, verdict in verdicts.items() if name not in scores)
        return Verdict(None, "; ".join(causes), served_by)
    reasons = (f"{name} ({score:.3g}): {verdicts[name].reason}" for name, score in scores.items())
    return Verdict(fmean(scores.values()), "\n".join(reasons), served_by)


def _share(progress: Progress | None, place: int, members: int, cases: int) -> Progress:
    """One member's part of the panel's progress."""

    def report(done: int, total: int, note: str = "") -> None:
        if progress:
            progress(place * cases + done * cases // max(total, 1), members * cases, note)

    return report
