"""Moving a report's weights in Chromium, and holding the page's ranking against the engine's."""

import math
import random
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.editing import reweigh
from rpa_core.rubrics.scoring import Results, places, ranked, scorecard
from rpa_core.types.errors import UserError

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
Ranking = list[tuple[str, int, float | None]]
"""Each candidate's name, place and score, best first. Empty when the weights are refused."""

TYPE_AND_READ = """(weights) => {
  document.querySelectorAll("#tasks input[type=number]").forEach((box, position) => {
    box.value = weights[position];
    box.dispatchEvent(new Event("input"));
  });
  return [...document.querySelectorAll("#tasks .ranking li")].map((item) => [
    item.querySelector("b").textContent,
    Number(item.querySelector(".place").textContent.replace("=", "")),
    JSON.parse(item.querySelector("data").value),
  ]);
}"""


@dataclass(frozen=True)
class Report:
    page: Page
    requests: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def show(self, task: str, model: str, rubric: int = 0) -> None:
        self.page.select_option("#tasks select[name=task]", task)
        self.page.select_option("#tasks select[name=model]", model)
        if self.page.locator(".task select").count():
            self.page.select_option(".task select", index=rubric)

    def ranking(self, weights: Mapping[str, float]) -> Ranking:
        """`weights` has every criterion, in the rubric's order."""
        return [tuple(row) for row in self.page.evaluate(TYPE_AND_READ, list(weights.values()))]


@contextmanager
def opened(path: Path) -> Iterator[Report]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        report = Report(browser.new_page(offline=True, viewport={"width": 1280, "height": 900}))
        report.page.set_default_timeout(120_000)
        report.page.on("request", lambda request: report.requests.append(request.url))
        report.page.on("pageerror", lambda error: report.errors.append(error.message))
        # What the page's own policy blocks makes no request, and shows only here.
        report.page.on("console", lambda line: report.errors.append(line.text) if line.type == "error" else None)
        report.page.goto(path.as_uri())
        yield report


def engine_ranking(rubric: Rubric, weights: Mapping[str, float], found: Mapping[str, Results], gates: bool) -> Ranking:
    try:
        edited = reweigh(rubric, weights)
    except UserError:
        return []
    names, scores = list(found), [scorecard(edited, results, gates=gates).score for results in found.values()]
    return [(names[position], places(scores)[position], scores[position]) for position in ranked(scores)]


def random_weights(rubric: Rubric, chance: random.Random) -> dict[str, float]:
    """Some unchanged, some 0, some negative, and some small whole numbers, which make ties."""
    return {
        one.name: chance.choice([one.weight, 0, chance.randint(-1, 3), chance.uniform(-2, 6), chance.uniform(0, 6)])
        for one in rubric.every_criterion()
    }


def agree(first: Ranking, second: Ranking) -> bool:
    return [row[:2] for row in first] == [row[:2] for row in second] and all(
        one == other or (one is not None and other is not None and math.isclose(one, other, abs_tol=1e-12))
        for (*_, one), (*_, other) in zip(first, second, strict=True)
    )
