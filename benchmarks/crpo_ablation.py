"""Runs a study that compares methods, prints its paired differences as a table, and plots them.

Stages that the workspace already has are not built again.
"""

import argparse
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rpa_assets.results.comparisons import Comparison, Side, compare
from rpa_assets.results.store import Query, querying
from rpa_assets.storage.workspace import Workspace

STUDY = "crpo_ablation"
PAIRS = {
    STUDY: (
        *(("grpo", "sft"), ("crpo", "sft"), ("crpo", "grpo")),
        *(("crpo", "no_dual_stream"), ("crpo", "no_adaptation"), ("crpo", "no_anchor")),
    ),
    "probes_characterbench": (("sft", "base"), ("grpo", "sft"), ("crpo", "sft"), ("moa", "sft"), ("moa", "moa_fixed")),
}
MEASURES = {
    STUDY: {
        "CharacterBench, reward": ("characterbench", "reward"),
        "SocialBench, by likelihood": ("socialbench", "average_likelihood"),
    },
    "probes_characterbench": {
        "Probes": ("probes", "probes"),
        "CharacterBench, light judge": ("characterbench", "average"),
    },
}
"""The primary one is first. They and the pairs were fixed with each study's settings, before any held-out score."""

Families = Mapping[str, Sequence[Comparison]]


def family_of(run: Query, study: str, benchmark: str, metric: str) -> list[Comparison]:
    """One measure's comparisons, which are corrected together."""
    pairs = [(Side(study, first), Side(study, second)) for first, second in PAIRS[study]]
    return compare(run, pairs, lambda row: (row["benchmark"], row["metric"]) == (benchmark, metric))


def differences(workspace: Workspace, study: str = STUDY) -> Families:
    with querying(workspace, {study}) as run:
        families = {title: family_of(run, study, *measure) for title, measure in MEASURES[study].items()}
    for title, family in families.items():
        if len(family) != len(PAIRS[study]) or any(one.difference is None for one in family):
            raise SystemExit(f"{title}: some of the pairs cannot be compared. See the study's report.")
    return families


def table(families: Families) -> str:
    lines = ["| Measure | Pair | Means | Difference | 95% interval | Detectable | Outcome |", "|---" * 7 + "|"]
    for title, family in families.items():
        for one in family:
            bounded = one.low is not None
            cells = (
                title if one is family[0] else "",
                "`{}` − `{}`".format(*one.names()),
                f"{one.first_mean:.3f}, {one.second_mean:.3f}",
                f"{one.difference:+.3f}",
                f"{one.low:+.3f} to {one.high:+.3f}" if bounded else f"None. {one.reason}",
                f"{one.detectable:.3f}" if bounded else "",
                one.outcome,
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(families: Families, file: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (title, family) in zip(figure.subplots(1, len(families), sharey=True), families.items(), strict=True):
        names = [" − ".join(one.names()) for one in family]
        figures = [(one.difference, one.low, one.high, one.detectable) for one in family]
        difference, low, high, detectable = np.array(figures, dtype=float).T
        axes.barh(names, 2 * detectable, 0.6, -detectable, color="#e4e7eb")
        axes.axvline(0, color="#57606a", linewidth=0.8)
        axes.hlines(names, low, high, color="#0969da")
        axes.plot(difference, names, "o", color="#0969da")
        for place in np.flatnonzero(np.isnan(low)):
            axes.annotate("no interval", (difference[place], place), (8, -3), textcoords="offset points", fontsize=9)
        axes.use_sticky_edges = False
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_title(f"{title}\n{family[0].items} items, {family[0].seeds} seeds", loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("The paired difference and its corrected 95% interval. Grey: too small to detect", fontsize=9)
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", choices=PAIRS, default=STUDY)
    parser.add_argument("--plot", type=Path, help="the file for the plot; by default, STUDY.png")
    given = parser.parse_args()
    given.plot = given.plot or Path(f"{given.study}.png")
    if not given.plot.parent.is_dir():
        parser.error(f"{given.plot.parent} is not a folder")
    if status := subprocess.run(
        [Path(sys.executable).with_name("rpa"), "run", given.study], stdout=sys.stderr
    ).returncode:
        sys.exit(status)
    families = differences(Workspace.from_environment(), given.study)
    print(table(families))
    plot(families, given.plot)


if __name__ == "__main__":
    main()
