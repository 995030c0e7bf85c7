"""What a study with probes comes to: whether training helped, and how the replies read."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rpa_assets.cli.terminal import printable
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.training import Model
from rpa_assets.storage.differences import Comparison, Side, compare, headline, scope_notes
from rpa_assets.storage.results import Query, querying
from rpa_assets.storage.workspace import Workspace
from rpa_core.benchmarks.registry import reported
from rpa_core.characters.probes import KINDS
from rpa_core.config.rewards import PROBES

WIDEST = 140
SAMPLES = """
SELECT item, name, query, list(reply ORDER BY model = $2, seed) AS replies
FROM (FROM replies QUALIFY row_number() OVER (PARTITION BY model, item ORDER BY seed) = 1)
WHERE study = $1 AND benchmark = 'probes' AND model IN ($2, $3) AND list_contains($4::VARCHAR[], item)
GROUP BY item, name, query HAVING count(*) = 2 ORDER BY list_position($4::VARCHAR[], item)
"""
SHOWN = [f"probe/heldout/{kind}/0/{twin}" for kind, twins in KINDS.items() for twin in twins[:1]]
"""Chosen before any model answers."""


def print_verdicts(output: Console, workspace: Workspace, plan: Plan) -> None:
    """The study's last model, against each model that it was trained from."""
    if (
        plan.study.arcane
        or not plan.entrants
        or not any(reported(one.name).of_cards for one in plan.study.evaluate.benchmarks)
    ):
        return
    study, (last, *earlier) = plan.study.name, _lineage(plan)
    if not earlier:
        return
    pairs = [(Side(study, last), Side(study, other)) for other in earlier]
    with querying(workspace, [study]) as run:
        verdicts = compare(run, pairs, lambda row: row["benchmark"] == row["metric"] == PROBES)
        parts = compare(run, pairs[-1:], lambda row: row["benchmark"] == PROBES != row["metric"] and headline(row))
        output.print(f"\nOn probes that training never saw, {last} is", style="bold")
        for line in (*map(_verdict, verdicts), *_advice(verdicts, parts)):
            output.print(printable(line))
        output.print(" ".join(scope_notes(verdicts)), style="dim")
        output.print("\nThe first held-out probe of each kind", style="bold")
        output.print(_samples(run, study, last, earlier[-1], min(output.width, WIDEST)))


def _lineage(plan: Plan) -> list[str]:
    names, model = [], plan.entrants[-1].model
    while model.trained:
        names.append(str(model.trained.label.model))
        model = model.trained.start
    return [*names, next(one.name for one in plan.entrants if _is_pretrained(one.model, model))]


def _is_pretrained(model: Model, root: Model) -> bool:
    return model.base == root.base and not model.trained


def _verdict(one: Comparison) -> str:
    words = f"{one.outcome} than" if one.outcome in ("better", "worse") else "not shown to differ from"
    interval = "" if one.low is None else f" [{one.low:+.3f}, {one.high:+.3f}]"
    return f"  {words} {one.second.model}" + (f": {one.difference:+.3f}{interval}" if one.items else "")


def _advice(verdicts: list[Comparison], parts: list[Comparison]) -> Iterator[str]:
    base = verdicts[-1].second
    lost = ", ".join(one.metric for one in parts if one.outcome == "worse")
    yield f"It is worse than {base.model} on {lost}." if lost else f"No kind and no guard is worse than {base.model}'s."
    if beaten := [one for one in verdicts if one.outcome == "worse"]:
        best = max(beaten, key=lambda one: one.second_mean or 0).second
        yield f"Training made it worse. Use {best.study}/{best.model}."
    elif verdicts[-1].outcome != "better":
        yield "Training did not help by as much as these probes can show."


def _samples(run: Query, study: str, last: str, base: str, width: int) -> Table:
    table = Table("", base, last, box=None, width=width, padding=(0, 2, 1, 0), pad_edge=False)
    for column in table.columns:
        column.ratio = 1
    for row in run(SAMPLES, [study, last, base, SHOWN]):
        table.add_row(*(Text(printable(text)) for text in (f"To {row['name']}: {row['query']}", *row["replies"])))
    return table
