"""One study's nightly run: its models go through the study's own evaluation stages, and then the gate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rpa_assets.engine.runner import StageRunner, sources_of, study_rows
from rpa_assets.engine.stage import Label, Resolution, Stage, in_order
from rpa_assets.nightly.contenders import NightlyModel, NightlyModels
from rpa_assets.nightly.external_models import copy_fingerprint
from rpa_assets.nightly.gate import Findings, check_coverage, check_regressions
from rpa_assets.nightly.rejudging import RejudgeStage, judges_of, sample_file
from rpa_assets.plan.plan import Plan
from rpa_assets.results.comparisons import Side
from rpa_assets.results.lineage import with_builds
from rpa_assets.results.store import override_study_view, querying, record_nightly
from rpa_assets.stages.evaluate.calibration import CalibrationStage
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.models import Model
from rpa_assets.storage.in_use import mark_in_use
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.store import registry


@dataclass(frozen=True)
class Night:
    """One run of the nightly job."""

    runner: StageRunner
    run_at: datetime

    @property
    def workspace(self) -> Workspace:
        return self.runner.workspace

    @property
    def run_id(self) -> str:
        return self.runner.run_id


def evaluate_study(night: Night, plan: Plan, findings: Findings) -> None:
    """Evaluate a study's nightly models and apply the gate. It fills `findings` as it goes, in case a stage fails."""
    with registry(night.workspace) as client:
        lineup = NightlyModels(client, night.workspace, plan, night.run_id)
    findings.warnings += lineup.warnings
    if lineup.champion is None:
        findings.warnings.append("It has no champion, so nothing is compared. `rpa promote` makes one.")
    contenders = [one for one in (lineup.champion, lineup.former, *lineup.tracked) if one]
    stages = {one.title: _stages(plan, one) for one in contenders}
    needed = in_order(stage for own in stages.values() for stage in own)
    run = night.runner.resolve(sources_of(needed))
    mark_in_use(night.workspace, night.run_id, map(run.folder, needed))
    if contenders := [one for one in contenders if not _is_copied_by(lineup.champion, one, run)]:
        built = _Builder(night, plan, run, findings).build([stages[one.title] for one in contenders])
        _judge_night(night, plan, run, contenders, built, findings)


def _stages(plan: Plan, contender: NightlyModel) -> list[Stage]:
    label = Label("", "", plan.study.name, contender.title)
    return list(plan.evaluating.of(contender.title, label, contender.model))


def _is_copied_by(champion: NightlyModel | None, other: NightlyModel, run: Resolution) -> bool:
    """Whether `other` is the folder or hub model that the champion was copied from, unchanged since."""
    if champion is None or champion.origin is None or other.version or not isinstance(other.model, Model):
        return False
    return champion.origin.manifest["fingerprint"] == copy_fingerprint(other.model, run)


class _Builder:
    """Builds the night's stages. Judges are checked first, so that a changed one's verdicts stay out of the cache."""

    def __init__(self, night: Night, plan: Plan, run: Resolution, findings: Findings) -> None:
        self.night, self.plan, self.run, self.findings = night, plan, run, findings
        self.changed: set[StudyJudge] = set()
        self.built: list[Stage] = []

    def build(self, stages: Sequence[Sequence[Stage]]) -> list[Stage]:
        """Build each model's stages, and return those built. The first model's stages give a new judge its sample."""
        first, *others = stages
        judges = list(dict.fromkeys(judge for stage in first for judge in self._judges(stage)))
        new = [judge for judge in judges if not sample_file(judge, self.run).exists()]
        for judge in judges:
            if judge not in new:
                self._rejudge(judge, [])
        self._build(first)
        for judge in new:
            self._rejudge(judge, [stage for stage in self.built if judge in self._judges(stage)])
        self._build(stage for own in others for stage in own)
        return self.built

    def _judges(self, stage: Stage) -> list[StudyJudge]:
        return judges_of(stage, self.plan.evaluating.judges)

    def _build(self, stages: Iterable[Stage]) -> None:
        for stage in in_order(stage for stage in stages if self.changed.isdisjoint(self._judges(stage))):
            if stage not in self.built:
                self.night.runner.ensure_built(stage, self.run)
                self.built.append(stage)
                warnings = self.run.folder(stage).finished().warnings
                self.findings.warnings += (f"{stage.label.key}: {warning}" for warning in warnings)

    def _rejudge(self, judge: StudyJudge, judged: Sequence[Stage]) -> None:
        study, findings = self.plan.study, self.findings
        label, least = Label(f"rejudge/{study.name}/{judge.name}", "", study.name), study.nightly.min_coverage
        stage = RejudgeStage(label, judge, self.night.run_id, self.plan.evaluating.judges, judged, least)
        self.night.runner.ensure_built(stage, self.run)
        manifest = self.run.folder(stage).finished()
        cases, rated = int(manifest.facts["cases"]), int(manifest.facts["rated"])
        if change := manifest.facts["change"]:
            self.changed.add(judge)
            findings.failures["judges_unchanged"].append(
                f"The judge {judge.name} has changed: {change}. Nothing that it rates is compared. "
                f"To judge every model anew, {judge.remedy}."
            )
        elif rated < least * cases:
            cause = f"The judge {judge.name} rated only {rated} of its {cases} fixed cases."
            findings.failures["coverage"].append(" ".join([cause, *manifest.warnings]))
        elif rated:
            findings.results.append(f"The judge {judge.name} shows no change on {rated} fixed cases.")


def _judge_night(
    night: Night,
    plan: Plan,
    run: Resolution,
    contenders: Sequence[NightlyModel],
    built: list[Stage],
    findings: Findings,
) -> None:
    study, by_title = plan.study, {one.title: one for one in contenders}
    calibrations = [stage for stage in plan.stages if isinstance(stage, CalibrationStage) and run.knows(stage)]
    stages = study_rows([*built, *calibrations], run)
    pairs = []
    if contenders[0].role == "champion":
        champion, *others = (Side(study.name, one.title) for one in contenders)
        pairs = [(side, champion) if by_title[side.model].role == "tracked" else (champion, side) for side in others]
    with querying(night.workspace) as query:
        override_study_view(query, study.name, stages)
        rows = with_builds(query, study.name, query("FROM leaderboard"))
        check_coverage(rows, study.nightly.min_coverage, findings)
        check_regressions(query, rows, pairs, study.nightly, findings)
    named = ((row, by_title[row["model"]]) for row in rows)
    shown = [row | {"model": one.name, "version": one.version, "role": one.role} for row, one in named]
    record_nightly(night.workspace, night.run_at, [row | {"run_id": night.run_id} for row in shown])
