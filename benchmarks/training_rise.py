"""How far each RL model of a finished study rose in training reward, and in how many steps it matched a baseline.

For a study such as `moa_small`, whose prompts return at every step. The intervals resample each group's replies, so
they hold the noise of sampling, and not that of the seed or of the choice of prompts.
"""

import argparse
from collections import defaultdict

import numpy as np

from rpa_assets.results.store import querying
from rpa_assets.storage.workspace import Workspace

WINDOW, RESAMPLES = 3, 10_000
GROUPS = """
    SELECT model, step, list(reward ORDER BY reward) AS rewards FROM rollouts
    WHERE study = ? AND origin = 'policy' AND reward IS NOT NULL GROUP BY model, seed, step, item ORDER BY ALL
"""


def curves(steps: dict[int, list[list[float]]], random: np.random.Generator) -> np.ndarray:
    """[1 + resamples, windows]: the mean reward over each `WINDOW` steps. The first row is the run itself."""

    def means(rewards: list[float]) -> np.ndarray:
        # One draw fewer than the group holds, or so small a group's variance would come out too low.
        drawn = random.choice(rewards, (RESAMPLES, max(len(rewards) - 1, 1)))
        return np.append(np.mean(rewards), drawn.mean(1))

    by_step = np.stack([np.mean([means(rewards) for rewards in groups], 0) for groups in steps.values()], 1)
    return np.lib.stride_tricks.sliding_window_view(by_step, WINDOW, axis=1).mean(-1)


def with_interval(values: np.ndarray, form: str) -> str:
    low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
    return f"{values[0]:{form}} [{low:{form}}, {high:{form}}]".replace("inf", "never")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--baseline", default="ppo", help="the model whose last reward is to be reached")
    arguments = parser.parse_args()
    groups: defaultdict[str, defaultdict[int, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    with querying(Workspace.from_environment()) as run:
        for row in run(GROUPS, [arguments.study]):
            groups[row["model"]][row["step"]].append(row["rewards"])
    smoothed = {model: curves(steps, np.random.default_rng(list(model.encode()))) for model, steps in groups.items()}
    for model, curve in smoothed.items():
        first, last = curve[:, 0], curve[:, -1]
        line = f"{model}: {first[0]:.3f} to {last[0]:.3f}, a change of {with_interval(last - first, '+.3f')}"
        if arguments.baseline in smoothed:
            reached = curve >= smoothed[arguments.baseline][:, -1:]
            steps = np.where(reached.any(1), reached.argmax(1) + WINDOW, np.inf)
            line += f"; steps to the last reward of {arguments.baseline}: {with_interval(steps, '.0f')}"
        print(line)


if __name__ == "__main__":
    main()
