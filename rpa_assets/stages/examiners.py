"""What a benchmark's judge prompts rest on in one study: the authors' templates, and example answers."""

from dataclasses import dataclass
from functools import cache

from rpa_assets.sources.data import TemplateFiles
from rpa_assets.sources.source import Source
from rpa_assets.stages.examples import ExamplesStage
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Label, Resolution, Stage
from rpa_core.benchmarks.benchmark import JudgeMaterial
from rpa_core.evaluation.judged import JudgePrompts


@dataclass(frozen=True, eq=False)
class JudgePromptSpec:
    split: SplitStage
    key: str
    templates: TemplateFiles | None = None
    records: Source | None = None
    """The benchmark's files, where its templates quote more of a record than an item holds."""
    examples: ExamplesStage | None = None

    def inputs(self) -> dict[str, Stage]:
        return {"examples": self.examples} if self.examples else {}

    def sources(self) -> dict[str, Source]:
        return {role: one for role, one in (("templates", self.templates), ("records", self.records)) if one}

    def identity(self, run: Resolution) -> list[str]:
        """What, beside the judge, two figures must share to be compared."""
        return [run.sources[one].identity for one in (self.templates, self.examples and self.examples.writer) if one]

    def open(self, run: Resolution) -> JudgePrompts:
        data, templates = (run.sources[one].path if one else None for one in (self.records, self.templates))
        language, examples = (
            self.split.benchmarks[self.key].language,
            self.examples.read(run) if self.examples else None,
        )
        return self.split.benchmark(self.key).judge_prompts(JudgeMaterial(language or "en", data, templates, examples))


@cache
def judge_prompts_of(split: SplitStage, key: str) -> JudgePromptSpec:
    """One for all of a study's models and judges, so that they share one stage of examples."""
    chosen, file, study = split.benchmarks[key], split.study_file, split.label.study
    name, language = chosen.name, chosen.language or "en"
    if chosen.templates:
        named_at = (file, (*split.keys_of(key), "templates"))
        checkout = TemplateFiles(chosen.templates, file.parent, name, language, named_at=named_at)
        return JudgePromptSpec(split, key, checkout, split.published[name].source)
    if not split.benchmark(key).templates_with_data:
        return JudgePromptSpec(split, key)
    templates = TemplateFiles(f"{name}'s rubrics", None, name, language)
    label = Label(f"examples/{study}/{key}", "For each question, an example answer at each score.", study)
    examples = ExamplesStage(label, split, key, templates, chosen.examples) if chosen.examples else None
    return JudgePromptSpec(split, key, templates, examples=examples)
