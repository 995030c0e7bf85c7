"""The kinds of judge, and the stage that fits the light one. Each kind says what it can rate, and opens itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from rpa_assets.engine.sources.data import DataFiles
from rpa_assets.engine.sources.models import EndpointSource, ModelSource
from rpa_assets.engine.sources.plugins import ClassSource
from rpa_assets.engine.sources.source import Source, errors_located_at
from rpa_assets.engine.stage import Label, Outcome, Resolution, Stage
from rpa_core.benchmarks.benchmark import Benchmark
from rpa_core.config.judges import (
    CustomJudgeSettings,
    EndpointJudgeSettings,
    JudgeSettings,
    LightJudgeSettings,
    LocalJudgeSettings,
    PanelSettings,
)
from rpa_core.judges.cached import VERSION
from rpa_core.judges.endpoint import EndpointJudge
from rpa_core.judges.judge import Case, Judge, Metered, MeteredJudge, Recording
from rpa_core.judges.panel import Panel
from rpa_core.plugins import call_plugin
from rpa_core.study.study import Study
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.hashing import fingerprint
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Language, Verdict

if TYPE_CHECKING:
    from rpa_core.judges.light.features import Networks

FIT = "regressions.json"
Keys = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class LightJudgeStage(Stage):
    """Fits the light judge's regressions on CharacterBench's English human labels."""

    labels: Source
    models: Mapping[str, ModelSource]
    """The models that give its features, by their names in the settings."""

    kind = "light_judge"
    version = 1
    tools = ("scikitlearn",)
    devices = 1

    def sources(self) -> Mapping[str, Source]:
        return {"labels": self.labels, **self.models}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        from rpa_core.benchmarks.characterbench.judge_prompts import characterbench_case
        from rpa_core.benchmarks.characterbench.reader import read_labelled
        from rpa_core.judges.light.judge import FEWEST_LABELS, fit_light_judge, write_fit

        path = run.sources[self.labels].path
        records = read_labelled(path, "en")
        examples = [(characterbench_case(record.prompt, record.reply), record.label) for record in records]
        fit = fit_light_judge(examples, self._networks(run), progress)
        need = f"each of its five fits needs {FEWEST_LABELS} labelled English replies of a dimension"
        if not fit:
            raise UserError(f"{path}: too few labels for the light judge: {need}")
        write_fit(folder / FIT, fit)
        scarce = sorted({record.dimension for record in records} - fit.keys())
        warnings = [f"The light judge cannot rate {', '.join(scarce)}: {need}."] if scarce else []
        return Outcome({"dimensions": len(fit), "labels": sum(record.dimension in fit for record in records)}, warnings)

    def open(self, run: Resolution) -> Judge:
        from rpa_core.judges.light.judge import LightJudge, read_fit

        return LightJudge(read_fit(run.path(self) / FIT), self._networks(run))

    def _networks(self, run: Resolution) -> "Networks":
        from rpa_core.judges.light.features import Network, Networks

        found = {role: run.sources[source] for role, source in self.models.items()}
        networks = {role: Network(model.path, model.identity) for role, model in found.items()}
        return Networks(run.workspace.root / "features", **networks)


def light_judge_stage(chosen: LightJudgeSettings, name: str, study: str | None, file: Path | None) -> LightJudgeStage:
    """The stage that fits a light judge. One from the command line has no study, and may have no file."""
    models = {
        role: ModelSource(
            model,
            file.parent if file else Path.cwd(),
            chat=False,
            named_at=(file, ("judges", name, role) if study else (role,)) if file else None,
        )
        for role, model in chosen.model_dump(exclude={"kind", "calibrate"}).items()
    }
    key = "/".join(filter(None, ("judge", study, name)))
    label = Label(key, "The light judge, fitted on CharacterBench's human labels.", study)
    return LightJudgeStage(label, DataFiles("characterbench", None), models)


@dataclass(frozen=True, eq=False)
class StudyJudge(ABC):
    """A judge under its name in a study. Its sources' roles hold that name, so a stage can merge several judges'."""

    name: str
    chosen: Any
    """Its settings, of its kind's class."""
    source: Source | None = None
    members: tuple["StudyJudge", ...] = ()
    recorded: list[tuple[Case, Verdict]] | None = None
    """If it is a list, every verdict that the opened judge gives is added to it."""

    remedy: ClassVar[str | None] = None
    """How to judge everything anew once it has changed behind its name. None for a judge that cannot change."""
    cpu_seconds: ClassVar[float] = 0
    """Roughly what a verdict takes without a GPU, for a judge that is no language model."""
    caches_locally: ClassVar[bool] = False
    """Whether it runs here and keeps its verdicts, so that shards can divide its work."""

    @classmethod
    @abstractmethod
    def create(cls, name: str, chosen: Any, study: str | None, file: Path | None, keys: Keys) -> Self:
        """Make it from its settings. `file` and `keys` locate those; a judge from the command line may have neither."""

    @abstractmethod
    def _open(self, run: Resolution, fresh: bool) -> MeteredJudge: ...

    @property
    def devices(self) -> int:
        return 0

    @property
    def concurrency(self) -> int | None:
        """How many calls it makes at once. None unless servers do all its work."""
        return None

    def refusal(self, benchmark: Benchmark | None = None, language: str = "en", templates: bool = False) -> str | None:
        """Why it cannot rate a benchmark or, with none, a rubric's free questions. None if it can."""
        return None

    def calibration_languages(self, asked: Sequence[Language]) -> Sequence[Language]:
        """The languages in which to calibrate it against human labels, of those in which the study uses it."""
        return asked if self.chosen.calibrate else ()

    def settings(self) -> dict[str, Any]:
        """What changes a verdict and is neither a source nor an input."""
        return {"kind": self.chosen.kind, "version": VERSION}

    def sources(self) -> Mapping[str, Source]:
        return {f"judge_{self.name}": self.source} if self.source else {}

    def inputs(self) -> Mapping[str, Stage]:
        return {}

    def fitted_on(self, labels: Source) -> Self:
        """The same judge with other labels, if it is fitted on any."""
        return self

    def fingerprint(self, run: Resolution) -> str:
        """A hash of the judge, whatever a study calls it. Scores are comparable only under the same one."""
        fit = next(map(run.fingerprint, self.inputs().values()), None)
        return fingerprint([self.settings(), self.source and run.sources[self.source].identity, fit])

    def open(self, run: Resolution, *, fresh: bool = False) -> MeteredJudge:
        """Load or connect to the judge. With `fresh`, it neither reads nor writes the workspace's verdict cache."""
        judge = self._open(run, fresh)
        return judge if self.recorded is None else Recording(judge, self.recorded)


class EndpointKind(StudyJudge):
    """A judge behind an API endpoint."""

    remedy = "give it a new `id`"

    @classmethod
    def create(cls, name: str, chosen: EndpointJudgeSettings, study: str | None, file: Path | None, keys: Keys) -> Self:
        return cls(name, chosen, EndpointSource.of(chosen, (file, (*keys, "key_variable")) if file else None))

    @property
    def concurrency(self) -> int:
        return self.chosen.concurrency

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.chosen.asking() | self.chosen.sight()

    def _open(self, run: Resolution, fresh: bool) -> MeteredJudge:
        return EndpointJudge(self.chosen, run.workspace.verdicts, fresh=fresh)


class LocalKind(StudyJudge):
    """A judge whose weights are loaded on this machine."""

    source: ModelSource
    devices = 1
    remedy = "give it another `dtype`"
    caches_locally = True

    @classmethod
    def create(cls, name: str, chosen: LocalJudgeSettings, study: str | None, file: Path | None, keys: Keys) -> Self:
        named_at = (file, (*keys, "model")) if file else None
        return cls(name, chosen, ModelSource(chosen.model, _folder(file), chosen.revision, named_at=named_at))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"dtype": self.chosen.dtype} | self.chosen.sight()

    def _open(self, run: Resolution, fresh: bool) -> MeteredJudge:
        from rpa_core.judges.local import LocalJudge

        found, own = run.sources[self.source], self.chosen.model_dump(include={"dtype", "max_characters"})
        return LocalJudge(self.source.weights(found), found.identity, run.workspace.verdicts, fresh=fresh, **own)


@dataclass(frozen=True, eq=False)
class LightKind(StudyJudge):
    """The light judge: regressions that a `LightJudgeStage` fits."""

    fit: LightJudgeStage = field(kw_only=True)
    cpu_seconds = 0.5
    devices = 1

    @classmethod
    def create(cls, name: str, chosen: LightJudgeSettings, study: str | None, file: Path | None, keys: Keys) -> Self:
        return cls(name, chosen, fit=light_judge_stage(chosen, name, study, file))

    def refusal(self, benchmark: Benchmark | None = None, language: str = "en", templates: bool = False) -> str | None:
        if benchmark and benchmark.labelled and language == "en" and not templates:
            return None
        return "the light judge rates only CharacterBench in English, and reads no templates or rubrics"

    def calibration_languages(self, asked: Sequence[Language]) -> Sequence[Language]:
        """English, whether or not the study asks, since the features of its labelled replies are cached."""
        return ("en",)

    def inputs(self) -> Mapping[str, Stage]:
        return {f"judge_{self.name}": self.fit}

    def fitted_on(self, labels: Source) -> Self:
        return replace(self, fit=replace(self.fit, labels=labels))

    def _open(self, run: Resolution, fresh: bool) -> MeteredJudge:
        return Metered(self.fit.open(run))


class PanelKind(StudyJudge):
    """A panel of the study's other judges."""

    @classmethod
    def create(cls, name: str, chosen: PanelSettings, study: str | None, file: Path | None, keys: Keys) -> Self:
        if study is None:
            raise UserError(f"{file}: a panel, or any judge in a study's file, is named STUDY:NAME")
        return cls(name, chosen)

    @property
    def devices(self) -> int:
        return max(member.devices for member in self.members)

    @property
    def concurrency(self) -> int | None:
        each = [member.concurrency or 0 for member in self.members]
        return max(each) if all(each) else None

    def refusal(self, benchmark: Benchmark | None = None, language: str = "en", templates: bool = False) -> str | None:
        return next(filter(None, (member.refusal(benchmark, language, templates) for member in self.members)), None)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"members": {member.name: member.settings() for member in self.members}}

    def sources(self) -> Mapping[str, Source]:
        return {role: source for member in self.members for role, source in member.sources().items()}

    def inputs(self) -> Mapping[str, Stage]:
        return {role: stage for member in self.members for role, stage in member.inputs().items()}

    def fitted_on(self, labels: Source) -> Self:
        return replace(self, members=tuple(member.fitted_on(labels) for member in self.members))

    def fingerprint(self, run: Resolution) -> str:
        return fingerprint(sorted(member.fingerprint(run) for member in self.members))

    def _open(self, run: Resolution, fresh: bool) -> MeteredJudge:
        return Panel({member.name: member.open(run, fresh=fresh) for member in self.members})


@dataclass(frozen=True, eq=False)
class CustomKind(StudyJudge):
    """A user's subclass of `Judge`."""

    needs_device: bool = False
    remedy = "change its code or its `options`"

    @classmethod
    def create(cls, name: str, chosen: CustomJudgeSettings, study: str | None, file: Path | None, keys: Keys) -> Self:
        named_at = (file, (*keys, "kind")) if file else None
        source = ClassSource(chosen.implementation, _folder(file), "Judge", tuple(chosen.options), named_at=named_at)
        with errors_located_at(file, *keys, "kind") if file else nullcontext():
            return cls(name, chosen, source, needs_device=getattr(source.load(), "needs_device", False))

    @property
    def devices(self) -> int:
        return int(self.needs_device)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"options": self.chosen.options}

    def _open(self, run: Resolution, fresh: bool) -> MeteredJudge:
        assert isinstance(self.source, ClassSource)
        return Metered(call_plugin(partial(self.source.load(), **self.chosen.options)))


JUDGE_KINDS: dict[str, type[StudyJudge]] = {
    "endpoint": EndpointKind,
    "local": LocalKind,
    "light": LightKind,
    "panel": PanelKind,
    "custom": CustomKind,
}


def single_judge(
    name: str, chosen: JudgeSettings, study: str | None = None, file: Path | None = None, keys: Keys = ()
) -> StudyJudge:
    return JUDGE_KINDS[chosen.kind].create(name, chosen, study, file, keys)


def study_judges(study: Study, file: Path) -> dict[str, StudyJudge]:
    judges = {name: single_judge(name, one, study.name, file, ("judges", name)) for name, one in study.judges.items()}
    members = {name: tuple(judges[one] for one in getattr(judges[name].chosen, "members", ())) for name in judges}
    return {name: replace(judge, members=members[name]) if members[name] else judge for name, judge in judges.items()}


def judge_named(
    name: str,
    judges: Mapping[str, StudyJudge],
    benchmark: Benchmark | None = None,
    language: str = "en",
    templates: bool = False,
) -> StudyJudge:
    """The study's judge of that name, if it can rate the benchmark or, with none, a rubric's questions."""
    if name not in judges:
        raise UserError(f"`judges` has no '{name}'. {suggestion(name, judges) if judges else ''}".strip())
    if reason := judges[name].refusal(benchmark, language, templates):
        raise UserError(f"'{name}' cannot be used here: {reason}")
    return judges[name]


def _folder(file: Path | None) -> Path:
    return file.parent if file else Path.cwd()
