"""A study built in the test's own process, with neither Dagster nor workers."""

from rpa_assets.engine.building import build_stage, is_complete
from rpa_assets.engine.sources.source import require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.workspace import Workspace


def build(file, wanted=lambda stage: True):
    """Gives the stages by key, and the run."""
    plan, workspace = load_plan(file), Workspace(file.parent / ".rpa")
    found = require_all(plan.sources(), lambda source: source.resolve(workspace, download=False))
    run = Resolution(workspace, found)
    for stage in filter(wanted, plan.stages):
        if stage.stored and not is_complete(stage, run):
            build_stage(stage, run, lambda *_: None)
    return {stage.label.key: stage for stage in plan.stages}, run


def teach(call):
    """A teacher's or a judge's answer, which differs with what it is asked."""
    number = sum(call.text.encode()) % 97
    if schema := call.body.get("response_format"):
        scale = schema["json_schema"]["schema"]["properties"]["score"]["enum"]
        return f'{{"reason": "So.", "score": {scale[number % len(scale)]}}}'
    return "Yes." if "yes or no" in call.text else f"I say {number}."
