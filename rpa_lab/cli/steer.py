"""`rpa steer`: rank candidates again after an edit to their rubric."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from rpa_assets.results.candidates import read_candidates, stored_tasks
from rpa_assets.results.store import Row, querying
from rpa_assets.storage.workspace import Workspace
from rpa_core.arcane.gdpval.readers import find_rubric
from rpa_core.config.rubrics import Rubric
from rpa_core.rubrics.editing import reweigh
from rpa_core.rubrics.files import save_rubric
from rpa_core.rubrics.scoring import Results, Scorecard, missing, places, ranked, scorecard
from rpa_core.types.errors import UserError, suggestion
from rpa_lab.cli._options import JsonOption
from rpa_lab.cli._terminal import console, print_json, print_table, printable, table

app = typer.Typer()
LARGEST_WEIGHT = 10**9
CAUSES_SHOWN = 3


@app.command()
def steer(
    candidates: Annotated[
        str, typer.Argument(metavar="CANDIDATES", help="STUDY/MODEL, or a folder with one folder for each candidate.")
    ],
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="The task, in the study or in a file of rubrics.")
    ] = None,
    rubric: Annotated[Path | None, typer.Option(help="The rubric to rank by. A study's own, by default.")] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="NAME=NUMBER", help="A criterion's new weight. May be repeated.")
    ] = None,
    judge: Annotated[str | None, typer.Option(help="For criteria that are new, named as for `rpa grade`.")] = None,
    ignore_gates: Annotated[bool, typer.Option("--ignore-gates", help="Let no gate stop the scoring.")] = False,
    save: Annotated[Path | None, typer.Option(help="Write the rubric, with these weights, to a new YAML file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Rank candidates by a rubric with other weights. Nothing is generated, and only a new criterion is judged."""
    found = steered(candidates, task, rubric, weight or [], judge, ignore_gates=ignore_gates, save=save)
    print_ranking(found, as_json=as_json)


@dataclass(frozen=True)
class Delivery:
    """One candidate's deliverables, with the results already known for them."""

    name: str
    folder: Path
    files: Sequence[str] = ()
    """In the order that they were written, where that is known."""
    known: Results = field(default_factory=dict)
    gold: float | None = None


@dataclass(frozen=True)
class Pool:
    """The candidates to rank."""

    deliveries: list[Delivery]
    rubric: Rubric | None = None
    """The one that has ranked them."""
    gates: bool = True
    task: str | None = None
    prompt: str = ""
    """The task, where their judge was shown it."""


def in_folder(folder: Path) -> Pool:
    folders = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    if not folders:
        raise UserError(f"{folder}: expected one folder of deliverables for each candidate, and found no folder")
    return Pool([Delivery(path.name, path) for path in folders])


def in_study(workspace: Workspace, name: str, task: str | None) -> Pool:
    """One task's candidates from STUDY/MODEL, with its first seed. The beginning of a task's id is enough."""
    with querying(workspace) as run:
        known = [row["name"] for row in run("SELECT DISTINCT study || '/' || model AS name FROM task_rubrics")]
        if name not in known:
            advice = suggestion(name, known) if known else f"No study in {workspace.root} has any."
            raise UserError(f"'{name}' is no folder, and no STUDY/MODEL with candidates. {advice}")
        study, model = name.split("/")
        rows = [row for row in stored_tasks(run, study) if row["model"] == model]
        item = _task(name, task, list(dict.fromkeys(row["item"] for row in rows)))
        row = next(row for row in rows if row["item"] == item)
        (found,) = read_candidates(run, [row])
    deliveries = [
        Delivery(
            one.name,
            workspace.root / one.folder,
            one.files,
            {**one.gold, **one.proxy},
            scorecard(found.gold, one.gold, gates=row["gates"]).score,
        )
        for one in found.candidates
        if not one.failure
    ]
    if not deliveries:
        raise UserError(f"{name} has no candidate for the task {item}. {found.failure or ''}".strip())
    return Pool(deliveries, found.rubric, row["gates"], item, "" if found.guided else found.prompt)


@dataclass(frozen=True)
class Ranking:
    deliveries: list[Delivery]
    cards: list[Scorecard]
    before: list[float | None] | None
    """The scores before the edit. None where nothing was edited."""
    verified: list[str]
    """The criteria that had no stored result."""
    caps: list[str]
    failures: list[str]
    """The cause of each result that another try may bring."""
    gates: bool

    def choice(self, scores: Sequence[float | None]) -> str | None:
        best = ranked(scores)[0]
        return None if scores[best] is None else self.deliveries[best].name


def steered(
    name: str,
    task: str | None,
    file: Path | None,
    edits: Sequence[str],
    judge: str | None,
    *,
    ignore_gates: bool,
    save: Path | None,
) -> Ranking:
    weights, folder = dict(map(_weight, edits)), Path(name).expanduser()
    pool = in_folder(folder) if folder.is_dir() else in_study(Workspace.from_environment(), name, task)
    given = find_rubric(file, pool.task or task) if file else pool.rubric
    if given is None:
        raise UserError(f"{name} has no rubric of its own. Give one with --rubric.")
    earlier, edited = pool.rubric or given, reweigh(given, weights)
    if save:
        save_rubric(edited, save)
    # What the study left unscored stays so: another judge's verdict would not compare with its neighbours'.
    known = [one.known for one in pool.deliveries]
    new = dict.fromkeys(criterion.name for own in known for criterion in missing(given, own))
    results = _verify(given, pool, known, judge) if new else known
    failures = [own[criterion.identity()].reason for own in results for criterion in missing(edited, own)]
    gates = pool.gates and not ignore_gates
    before = [scorecard(earlier, own, gates=pool.gates if pool.rubric else gates).score for own in results]
    cards = [scorecard(edited, own, gates=gates) for own in results]
    changed = edited != earlier or (pool.rubric is not None and gates != pool.gates)
    caps = list(_capped(edited, cards))
    return Ranking(pool.deliveries, cards, before if changed else None, list(new), caps, failures, gates)


def print_ranking(ranking: Ranking, *, as_json: bool) -> None:
    scores = [card.score for card in ranking.cards]
    candidates = [
        {
            "name": ranking.deliveries[position].name,
            "place": places(scores)[position],
            "before": ranking.before[position] if ranking.before else None,
            "gold": ranking.deliveries[position].gold,
            "folder": str(ranking.deliveries[position].folder),
            **asdict(ranking.cards[position]),
        }
        for position in ranked(scores)
    ]
    choice, earlier = ranking.choice(scores), ranking.choice(ranking.before) if ranking.before else None
    if as_json:
        print_json({"choice": choice, "before": earlier, "verified": ranking.verified, "candidates": candidates})
    else:
        output = console()
        print_table(output, _table(candidates, gates=ranking.gates))
        for sentence in ("", *ranking.caps, *_sentences(candidates, choice, earlier, ranking.verified)):
            output.print(printable(sentence))
    if failures := ranking.failures:
        raise UserError(f"{len(failures)} results are lacking, so this ranking may change. The first: {failures[0]}")


def _task(name: str, given: str | None, items: Sequence[str]) -> str:
    matches = [given] if given and given in items else [item for item in items if item.startswith(given or "")]
    if len(matches) != 1:
        cause = "needs --task" if not given else f"has {len(matches)} tasks whose id begins with '{given}'"
        raise UserError(f"{name} {cause}. Its tasks: {', '.join(matches or items)}")
    return matches[0]


def _weight(edit: str) -> tuple[str, float]:
    name, _, number = edit.rpartition("=")
    try:
        weight = float(number)
    except ValueError:
        weight = math.nan
    if not name or not abs(weight) <= LARGEST_WEIGHT:
        raise UserError(f"--weight {edit}: expected NAME=NUMBER, as in concise=2.5, up to {LARGEST_WEIGHT:,}")
    return name, weight


def _verify(rubric: Rubric, pool: Pool, known: Sequence[Results], judge: str | None) -> list[Results]:
    from rpa_core.rubrics.deliverables import read_deliverables
    from rpa_core.rubrics.verify_files import Submitted, verify_work
    from rpa_lab.cli._options import open_file_judge
    from rpa_lab.cli._terminal import progress_bar
    from rpa_lab.cli.grade import embed_by_default

    works = [
        Submitted(rubric, read_deliverables(one.folder, one.files), own, pool.prompt)
        for one, own in zip(pool.deliveries, known, strict=True)
    ]
    asks = any(criterion.judge for own in known for criterion in missing(rubric, own))
    opened = open_file_judge(judge) if judge is not None and asks else None
    with progress_bar("Judging") as progress:
        return list(verify_work(works, opened, progress, embed_by_default))


def _capped(rubric: Rubric, cards: Sequence[Scorecard]) -> Iterator[str]:
    """A sentence for each cap that takes points away, and so may hide an edit."""
    for stage in rubric.staged():
        names = {criterion.name for criterion in stage.criteria}
        most = max(sum(line.points or 0 for line in card.criteria if line.name in names) for card in cards)
        if most > stage.cap + 1e-9:
            yield f"The stage '{stage.name}' counts at most {stage.cap:g} points, and a candidate has {most:g}."
    if rubric.max_points and rubric.max_points < rubric.cap - 1e-9:
        yield f"The rubric counts at most {rubric.max_points:g} points, of its stages' {rubric.cap:g}."


def _table(candidates: Sequence[Row], *, gates: bool) -> Table:
    """A table of points, with a row for each criterion and a column for each candidate, the best first."""
    rows = [
        [line["name"], f"{line['weight']:g}", *(_points(one["criteria"][index]) for one in candidates)]
        for index, line in enumerate(candidates[0]["criteria"])
    ]
    if any(one["failed_gates"] for one in candidates):
        title = "Gates failed" if gates else "Gates failed (ignored)"
        rows.append([title, "", *(", ".join(one["failed_gates"]) for one in candidates)])
    rows.append(["Place", "", *(str(one["place"]) for one in candidates)])
    for key, heading in {"score": "Score", "before": "Before", "gold": "Gold", "coverage": "Coverage"}.items():
        if key == "score" or any(one[key] is not None for one in candidates):
            rows.append([heading, "", *("unscored" if one[key] is None else f"{one[key]:.3f}" for one in candidates)])
    return table(["Criterion", "Weight", *(printable(one["name"]) for one in candidates)], rows)


def _points(line: Row) -> str:
    points = "" if line["points"] is None else f"{line['points']:.2f}"
    return points if line["status"] == "scored" else f"{points} {line['status']}".strip()


def _sentences(
    candidates: Sequence[Row], choice: str | None, earlier: str | None, verified: Sequence[str]
) -> Iterator[str]:
    yield f"Not stored, so verified now: {', '.join(verified)}." if verified else "No verifier was run."
    unscored = (line for one in candidates for line in one["criteria"] if line["status"] == "unscored")
    for reason, count in Counter(line["reason"] for line in unscored).most_common(CAUSES_SHOWN):
        yield f"{count} unscored: {reason}"
    if choice is None:
        yield "No candidate has a score, so none is chosen."
        return
    if tied := [one["name"] for one in candidates[1:] if one["place"] == 1]:
        yield f"{choice} is tied with {', '.join(tied)}, and is chosen only for coming first."
    change = "" if earlier is None else ", as before" if earlier == choice else f", in place of {earlier}"
    yield f"The choice is {choice}{change}: {candidates[0]['folder']}"
