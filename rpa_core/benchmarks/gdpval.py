"""GDPVal's entry on the leaderboard. ARCANE's stages generate and grade its candidates."""

from rpa_core.benchmarks.benchmark import Benchmark

GDPVAL = "gdpval"


BEST_OF, GAIN = "best_of_", "gain_per_doubling"


class Gdpval(Benchmark):
    title = "GDPVal: gold rubric score of the best of N"
    ranks_candidates = True

    def is_headline(self, metric: str, judge: str | None) -> bool:
        return metric.startswith(BEST_OF)
