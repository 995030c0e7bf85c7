"""`rpa check`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Literal

from rich.console import Console
from rich.text import Text

from rpa_assets.catalog import find_plan
from rpa_assets.cli.estimates import HEADINGS, cost_cells, estimate_json, print_estimate
from rpa_assets.cli.terminal import console, print_json, print_table, printable, table
from rpa_assets.planning.estimate import estimate
from rpa_assets.sources.resolving import find_all
from rpa_assets.stages.arcane.data import GDPVAL
from rpa_assets.stages.arcane.split import TaskSplitStage
from rpa_assets.stages.building import is_complete
from rpa_assets.stages.conversations import ConversationsStage
from rpa_assets.stages.data import DataStage
from rpa_assets.stages.obstacles import obstacles
from rpa_assets.stages.plan import Plan
from rpa_assets.stages.replies import RepliesStage
from rpa_assets.stages.sft import SftStage
from rpa_assets.stages.speakers import style_of
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Resolution, Stage
from rpa_assets.stages.training import Model, TrainingStage
from rpa_assets.storage.workspace import Workspace
from rpa_core.datasets.messages import messages
from rpa_core.datasets.reading import Reading, read_prompts
from rpa_core.errors import UserError
from rpa_core.rollouts import Prompt


def check_study(given: str, *, as_json: bool) -> None:
    plan = find_plan(given)
    workspace = Workspace.from_environment()
    # A user's module may print as it is imported.
    with redirect_stdout(sys.stderr):
        found, missing = find_all(plan.sources(), lambda source: source.resolve(workspace, download=False))
    run = Resolution(workspace, found)
    files: dict[str, list[Prompt]] = {}
    warnings = list(plan.warnings)
    try:
        files, found_in_data = (_rehearse_tasks if plan.study.arcane else _rehearse_split)(plan, run)
        warnings += found_in_data
    except UserError as error:
        missing.append(str(error))
    missing += obstacles(plan, run)
    states = {stage: _state(stage, run) for stage in plan.stages}
    expected = estimate(plan, run, files, {stage for stage, state in states.items() if state == "built"})
    if as_json:
        stages = [
            {"name": stage.label.key, "kind": stage.kind, "method": _method(stage), "state": state}
            for stage, state in states.items()
        ]
        named = {"study": plan.study.name, "file": str(plan.file)}
        print_json(
            named | {"stages": stages, "missing": missing, "warnings": warnings, "estimate": estimate_json(expected)}
        )
        return
    output = console()
    output.print(f"{plan.file} is valid.\n")
    rows = (
        [stage.label.key, _method(stage) or "", state, *cost_cells(expected.stages.get(stage))]
        for stage, state in states.items()
    )
    print_table(output, table(["Stage", "Method", "State", *HEADINGS], rows))
    print_estimate(output, expected)
    output.print("\nMissing here:" if missing else "\nNothing is missing.", style="bold")
    for message in missing:
        output.print(printable(f"- {message}"), style="yellow")
    for warning in warnings:
        output.print(printable(f"Warning: {warning}"), style="yellow")
    if plan.study.arcane:
        return
    try:
        _print_example(output, plan, run, files)
    except (UserError, OSError, ValueError) as error:
        output.print(printable(f"\nNo example could be rendered: {error}"), style="yellow")


def _method(stage: Stage) -> str | None:
    """Only of the stages that train, so that counting a method's stages counts its runs."""
    return stage.label.method if isinstance(stage, TrainingStage) else None


def _state(stage: Stage, run: Resolution) -> Literal["built", "to run", "unknown"]:
    if not stage.stored or not any((run.workspace.stages / stage.kind).glob("*")):
        return "to run"
    if not run.knows(stage):
        return "unknown"
    return "built" if is_complete(stage, run) else "to run"


def _rehearse_split(plan: Plan, run: Resolution) -> tuple[dict[str, list[Prompt]], list[str]]:
    """The prompts of each of the split's files, and its warnings. It raises what would stop the run."""
    split = next(stage for stage in plan.stages if isinstance(stage, SplitStage))

    def read(data: DataStage) -> Reading:
        return data.source.read(run.sources[data.source])

    if not run.knows(split):
        return {}, []
    if is_complete(split, run):
        files = {file.stem: read_prompts(file) for file in run.path(split).glob("*.jsonl")}
        return files, run.folder(split).finished().warnings
    return split.rehearse(read)


def _rehearse_tasks(plan: Plan, run: Resolution) -> tuple[dict[str, list[Prompt]], list[str]]:
    """The same for an ARCANE study, which shows no example."""
    split = next(stage for stage in plan.stages if isinstance(stage, TaskSplitStage))
    if not run.knows(split):
        return {}, []
    tasks, read = GDPVAL.join(run)
    split.divide(tasks)
    return {}, list(read.warnings)


def _print_example(output: Console, plan: Plan, run: Resolution, files: Mapping[str, Sequence[Prompt]]) -> None:
    split = next(stage for stage in plan.stages if isinstance(stage, SplitStage))
    trains = any(isinstance(stage, TrainingStage) for stage in plan.stages)
    prompts = files.get("train" if trains else next((f"items_{key}" for key in split.benchmarks), "heldout"), ())
    first = next(stage for stage in plan.stages if isinstance(stage, TrainingStage | RepliesStage | ConversationsStage))
    model = first.result() if isinstance(first, TrainingStage) else first.voice.model
    if not prompts or (isinstance(model, Model) and model.base not in run.sources):
        output.print("\nAn example is shown once the data and the model's tokenizer are here.")
        return
    prompt = next((prompt for prompt in prompts if prompt.reference), prompts[0])
    if not isinstance(model, Model):
        output.print(f"\nThe messages for {prompt.item}:", style="bold")
        for message in messages(prompt, model.style):
            output.print(printable(f"{message['role']}: {message['content']}"))
        return
    from rpa_core.datasets.prompts import Renderer

    renderer = Renderer.from_folder(model.base.weights(run.sources[model.base]).folder, style_of(model, run))
    # What a teacher writes is not there before the run.
    if not isinstance(first, SftStage) or first.teacher:
        rendered = renderer.prompt(prompt)
        output.print(f"\nThe prompt for {prompt.item}, {len(rendered.tokens)} tokens:", style="bold")
        output.print(printable(rendered.text))
        return
    example = renderer.example(prompt, first.sft.attribute_tokens)
    counts = f"{len(example.tokens)} tokens, of which the {sum(example.trained)} between ⟦ and ⟧ are trained"
    output.print(f"\nThe SFT example {prompt.item}, {counts}:", style="bold")
    parts = ((f"⟦{printable(text)}⟧", "green") if trained else printable(text) for text, trained in example.parts)
    output.print(Text.assemble(*parts))
