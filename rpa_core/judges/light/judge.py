"""The light judge: cross-validated ridge regressions from a reply's features to people's labels."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from rpa_core.judges.judge import Case
from rpa_core.judges.light.features import Networks, features, is_function_word, is_off_the_subject
from rpa_core.types.hashing import stable_seed
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Verdict
from rpa_core.types.words import ngrams, tokenize

FOLDS = 5
FEWEST_LABELS = 40
"""For each regression."""
PENALTIES = np.logspace(-1, 5, 13)
CASES_AT_ONCE = 64
LONG_ENOUGH_WORDS = 8
"""A shorter reply may well be a list of names, or one word said three times."""


def fold_of(character: str) -> int:
    """A character's cross-validation fold. It depends on the name alone, so it is the same everywhere."""
    return stable_seed(0, character) % FOLDS


@dataclass(frozen=True)
class Regression:
    intercept: float
    weights: list[float]
    lowest: list[float]
    highest: list[float]
    """Each feature's range among the labelled replies. Beyond it nothing is known, so nothing more is earned."""

    def predict(self, features: np.ndarray) -> float:
        return self.intercept + float(np.clip(features, self.lowest, self.highest) @ self.weights)


Fit = Mapping[str, Sequence[Regression]]
"""By dimension and fold. A fold's regression saw no character of that fold."""


def can_fit(characters: Sequence[str]) -> bool:
    return all(sum(fold_of(character) != fold for character in characters) >= FEWEST_LABELS for fold in range(FOLDS))


def fit_folds(features: np.ndarray, labels: Sequence[int], characters: Sequence[str]) -> list[Regression]:
    """One regression for each fold, fitted on the other folds. `features` is [reply, feature]."""
    folds = np.array([fold_of(character) for character in characters])
    return [_regression(features[folds != fold], np.array(labels)[folds != fold]) for fold in range(FOLDS)]


def write_fit(path: Path, fit: Fit) -> None:
    plain = {dimension: list(map(asdict, folds)) for dimension, folds in fit.items()}
    path.write_text(json.dumps(plain, allow_nan=False), encoding="utf-8")


def read_fit(path: Path) -> Fit:
    plain = json.loads(path.read_bytes())
    return {dimension: [Regression(**fold) for fold in folds] for dimension, folds in plain.items()}


class LightJudge:
    def __init__(self, fit: Fit, networks: Networks) -> None:
        self._fit, self._networks = fit, networks

    def covers(self, case: Case) -> bool:
        return case.prompt.language == "en" and case.criterion in self._fit

    def rate(self, cases: Sequence[Case], progress: Progress | None = None) -> list[Verdict]:
        verdicts = {case: Verdict(case.low, why) for case in cases if (why := no_answer(case))}
        measured = _measured([case for case in cases if case not in verdicts], self._networks, progress)
        for case, row in measured:
            if is_off_the_subject(case, row):
                verdicts[case] = Verdict(case.low, "The reply has nothing to do with the question.")
            else:
                rating = self._fit[case.criterion][fold_of(case.prompt.character)].predict(row)
                verdicts[case] = Verdict(min(max(rating, case.low), case.high))
        return [verdicts[case] for case in cases]


def fit_light_judge(examples: Sequence[tuple[Case, int]], networks: Networks, progress: Progress | None = None) -> Fit:
    """Fit each dimension's regressions on English cases with human labels. One with too few is left out."""
    grouped = defaultdict(list)
    for case, label in examples:
        grouped[case.criterion].append((case, label))
    characters = {dimension: [case.prompt.character for case, _ in own] for dimension, own in grouped.items()}
    enough = {dimension: own for dimension, own in grouped.items() if can_fit(characters[dimension])}
    rows = dict(_measured([case for own in enough.values() for case, _ in own], networks, progress))
    return {
        dimension: fit_folds(
            np.array([rows[case] for case, _ in own]), [label for _, label in own], characters[dimension]
        )
        for dimension, own in enough.items()
    }


def no_answer(case: Case) -> str:
    """Why a reply gets the lowest rating by rule. People labelled none like it, so a fit would call it average."""
    words = tokenize(case.reply)
    if not words:
        return "The reply has no words."
    if words == tokenize(case.prompt.turns[-1].text):
        return "The reply only repeats the query."
    if len(words) >= LONG_ENOUGH_WORDS:
        if not any(map(is_function_word, words)):
            return "The reply is not English."
        if len(set(ngrams(words, 2))) < len(words) / 2:
            return "The reply mostly repeats itself."
    return ""


def _regression(features: np.ndarray, labels: np.ndarray) -> Regression:
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(features)
    # The penalty is chosen by leaving out one of these replies at a time, so it owes nothing to the fold's own.
    ridge = RidgeCV(PENALTIES).fit(scaler.transform(features), labels)
    weights = ridge.coef_ / scaler.scale_
    intercept = float(ridge.intercept_ - scaler.mean_ @ weights)
    return Regression(intercept, weights.tolist(), features.min(axis=0).tolist(), features.max(axis=0).tolist())


def _measured(
    cases: Sequence[Case], networks: Networks, progress: Progress | None
) -> Iterator[tuple[Case, np.ndarray]]:
    done = 0
    for _, group in groupby(sorted(cases, key=lambda case: case.criterion), lambda case: case.criterion):
        own = list(group)
        for start in range(0, len(own), CASES_AT_ONCE):
            if progress:
                progress(done, len(cases))
            batch = own[start : start + CASES_AT_ONCE]
            yield from zip(batch, features(batch, networks), strict=True)
            done += len(batch)
    if progress:
        progress(done, len(cases))
