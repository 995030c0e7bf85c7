"""One judge's verdicts on one model's replies to one benchmark. A new judge generates nothing again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_assets.sources.source import Source
from rpa_assets.stages.examiners import JudgePromptSpec
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.scores import ReplyScoresStage, write_scores
from rpa_assets.stages.shards import DivisibleStage, ShardStage, shard_facts
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_core.config.fingerprints import fingerprint
from rpa_core.evaluation.judged import judge_replies
from rpa_core.evaluation.matching import match_replies
from rpa_core.judges.judge import Case, Verdict
from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt
from rpa_core.rows import append_rows, read_rows


@dataclass(frozen=True)
class _Asked:
    item: str
    metric: str
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class VerdictsStage(ReplyScoresStage, DivisibleStage):
    judge: StudyJudge
    examination: JudgePromptSpec

    kind = "verdicts"
    version = 1

    @property
    def devices(self) -> int:
        return self.judge.devices

    @property
    def most_shards(self) -> int:
        """A server's calls are concurrent already, and the light judge keeps no verdicts."""
        return self.replies.compute.shards if self.judge.caches_locally else 1

    @property
    def judge_name(self) -> str:
        """With other templates a judge is another instrument, to which its calibration does not apply."""
        return f"{self.judge.name} (upstream templates)" if self.benchmark.templates else self.judge.name

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"name": self.judge_name, "judge": self.judge.settings()}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {**super().inputs(), **self.examination.inputs(), **self.judge.inputs()}

    def sources(self) -> Mapping[str, Source]:
        return {**self.examination.sources(), **self.judge.sources()}

    def prompts(self, run: Resolution) -> list[Prompt]:
        return self.replies.answered(run)[0]

    def build_shard(self, shard: ShardStage, run: Resolution, folder: Path, progress: Progress) -> None:
        """Its verdicts are left in the judge's cache."""
        prompts = shard.prompts(run)
        items = {prompt.item for prompt in prompts}
        replies = [reply for reply in self.replies.read(run) if reply.item in items]
        judge_replies(prompts, replies, self.examination.open(run), self.judge.open(run), progress)

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        # The judge's cache holds every verdict that it has given, so a second build asks only for the failures.
        judge = self.judge.open(run)
        prompts, replies = self.replies.answered(run)
        judged = judge_replies(prompts, replies, self.examination.open(run), judge, progress)
        (folder / "asked.jsonl").unlink(missing_ok=True)
        asked = (_Asked(question.case.prompt.item, question.metric, verdict) for question, verdict in judged.asked)
        append_rows(folder / "asked.jsonl", asked)
        judge_id = fingerprint([self.version, self.judge.fingerprint(run), self.examination.identity(run)])
        rows = [replace(row, judge=self.judge_name, judge_id=judge_id) for row in judged.rows]
        warnings = list(judge.usage.warnings())
        if columns := ", ".join(dict.fromkeys(question.metric for question in judged.left_out)):
            warnings.append(f"{self.judge.name} cannot rate {len(judged.left_out)} replies, of {columns}.")
        facts = judge.usage.facts() | shard_facts(self.finished_shards(run), run)
        return write_scores(folder, rows, facts, warnings, split_by=self.split_by)

    def cases(self, run: Resolution) -> list[Case]:
        """Those that were put to the judge."""
        examiner = self.examination.open(run)
        cases = {
            (prompt.item, question.metric): question.case
            for prompt, reply in match_replies(*self.replies.answered(run))
            for question in examiner(prompt, reply.reply)
        }
        return [cases[row["item"], row["metric"]] for row in read_rows(run.path(self) / "asked.jsonl")]

    def verdicts(self, run: Resolution) -> list[Verdict]:
        """In the order of `cases`."""
        return [Verdict(**row["verdict"]) for row in read_rows(run.path(self) / "asked.jsonl")]
