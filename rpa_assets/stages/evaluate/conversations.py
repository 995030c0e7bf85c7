"""One model's whole conversations with a simulated user, and their scores by turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Outcome, Part, Resolution, Stage, verbatim
from rpa_assets.stages.characters.probes import Probing
from rpa_assets.stages.data.split import SplitStage
from rpa_assets.stages.evaluate.calibration import ROWS
from rpa_assets.stages.evaluate.scores import ItemScoresStage, write_scores
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.models import ChatModelSpec
from rpa_assets.stages.simulated_users import UserSpec
from rpa_assets.storage.stage_folders import Manifest
from rpa_core.benchmarks.conversations import (
    agreement_rows,
    score_by_turn,
    score_contradiction,
    score_drift,
    score_woven_probes,
)
from rpa_core.characters.probes import probes_version
from rpa_core.config.characters import ProbeSettings
from rpa_core.config.evaluation import ConversationSettings
from rpa_core.config.loader.validation import place
from rpa_core.envs.simulated_user import FILLERS, Conversation, converse, openings
from rpa_core.evaluation.scoring import reply_facts, reply_row, reply_warnings
from rpa_core.inference.chat import ChatModel
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint
from rpa_core.types.progress import Progress
from rpa_core.types.rows import ScoreRow, SplitBy, append_rows, read_rows


@dataclass(frozen=True, eq=False)
class ConversationsStage(Stage):
    """Generates one model's multi-turn conversations with a simulated user."""

    chat_model: ChatModelSpec
    user: UserSpec
    split: SplitStage
    chosen: ConversationSettings

    kind = "conversations"
    version = 1
    tools = ("huggingface",)

    @property
    def devices(self) -> int:
        return max(self.chat_model.devices, self.user.devices)

    def settings(self) -> dict[str, Any]:
        own = self.chosen.model_dump(exclude={"user", "personas", "contradiction", "judges"})
        return {**own, **self.chat_model.settings(), "user": self.user.settings()}

    def inputs(self) -> Mapping[str, Stage | Part]:
        data = self.split.characters() if self.chosen.split == "heldout" else self.split.training()
        return {"data": data, **self.chat_model.model.inputs()}

    def sources(self) -> Mapping[str, Source]:
        return {"base": self.chat_model.model.base, **self.user.sources()}

    def is_still_valid(self, manifest: Manifest, run: Resolution) -> bool:
        """Without the fact `ended_by_user`, a filler may stand for a silent user, and turns went one by one."""
        if "ended_by_user" in manifest.facts:
            return True
        if manifest.facts.get("turns_dropped") or manifest.facts.get("user_turns_dropped"):
            return False
        held = [] if run.folder(self).damage() else self.read(run)
        return not any(exchange.said in FILLERS for one in held for exchange in one.exchanges)

    def read(self, run: Resolution) -> list[Conversation]:
        return read_conversations(run.path(self))

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        chosen = self.chosen
        if not (starts := openings(self.split.read(run, chosen.split), chosen.max_items)):
            where = place(self.split.study_file, "evaluate", "conversations")
            raise UserError(f"{where}: the {chosen.split} split has no dialogue with a user's turn to open with")
        opened: list[ChatModel] = []

        def open_user(spec: ChatModelSpec) -> ChatModel:
            opened.append(spec.open(self, run, folder, "user_answers"))
            return opened[-1]

        model, user = self.chat_model.open(self, run, folder), self.user.open({chosen.split: starts}, open_user)
        held = converse(model, user, starts, chosen.turns, progress, recall=chosen.recall and bool(opened))
        rows = [
            replace(reply_row(one.prompt(turn, exchange.said), exchange.answer), item=one.opening.item, turn=turn)
            for one in held
            for turn, exchange in enumerate(one.exchanges, 1)
        ]
        for name, written in (("conversations.jsonl", held), ("replies.jsonl", rows)):
            (folder / name).unlink(missing_ok=True)
            append_rows(folder / name, written)
        warnings = reply_warnings(rows, self.chat_model.decoding.max_new_tokens)
        if stopped := [one.user_failure for one in held if one.user_failure]:
            warnings.append(f"The simulated user failed in {len(stopped)} of {len(held)} conversations ({stopped[0]}).")
        if (fillers := sum(row.query in FILLERS for row in rows)) > len(rows) / 10:
            warnings.append(f"The simulated user said nothing of use in {fillers} of {len(rows)} turns.")
        asides = (exchange.aside for one in held for exchange in one.exchanges if exchange.aside)
        ended = sum(one.ended_for_good for one in held)
        failures = len(stopped) - ended + sum(bool(row.failure) for row in rows) + sum(bool(a.failure) for a in asides)
        users = {f"user_{name}": value for one in opened for name, value in one.facts().items()} | {
            "ended_by_user": ended
        }
        coverage = sum(not row.failure for row in rows) / (len(held) * self.chosen.turns)
        facts = {**reply_facts(rows), **model.facts(), **users, "coverage": coverage, "unscored": failures}
        return Outcome(facts, warnings)

    def present(self, run: Resolution) -> dict[str, Any]:
        first = self.read(run)[0]
        name = first.opening.name or "Model"
        return {"sample": verbatim(["\n\n".join(f"> {one.said}\n{name}: {one.reply}" for one in first.exchanges)])}


def read_conversations(folder: Path) -> list[Conversation]:
    """Read the conversations in a stage's folder."""
    return TypeAdapter(list[Conversation]).validate_python(list(read_rows(folder / "conversations.jsonl")))


@dataclass(frozen=True, eq=False)
class ConversationScoresStage(ItemScoresStage):
    """A stage that scores stored conversations."""

    conversations: ConversationsStage

    @property
    def split_by(self) -> SplitBy:
        return self.conversations.split.splitting.split_by

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"conversations": self.conversations}

    def write(self, folder: Path, held: Sequence[Conversation], rows: Sequence[ScoreRow], *told: Any) -> Outcome:
        """`write_scores`. No later run can score a conversation that its user ended for good."""
        unscored = {row.item for row in rows if row.status == "unscored"}
        final = unscored & {one.opening.item for one in held if one.ended_for_good}
        return write_scores(folder, rows, *told, final=final, split_by=self.split_by)


@dataclass(frozen=True, eq=False)
class TurnScoresStage(ConversationScoresStage):
    """Scores each turn of the conversations by the metrics that need no judge."""

    kind = "turns"
    version = 4

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        held = self.conversations.read(run)
        _write_agreement(folder, "repetition")
        return self.write(folder, held, score_by_turn(held, self.conversations.chosen.turns))


@dataclass(frozen=True, eq=False)
class TurnChecksStage(ConversationScoresStage):
    """Scores each turn by the metrics that need an entailment model: the scripted user's probes, and contradiction."""

    probing: Probing
    contradiction: bool

    kind = "checks"
    version = 2
    tools = ("pytorch", "duckdb")
    devices = 1

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"probes": probes_version(), "contradiction": self.contradiction}

    def sources(self) -> Mapping[str, Source]:
        return {"entailment": self.probing.entailment}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        held, chosen, entailment = self.conversations.read(run), self.conversations.chosen, self.probing.entails(run)
        rows = score_woven_probes(held, chosen.turns, entailment) if chosen.user.is_scripted else []
        if self.contradiction:
            rows += score_contradiction(held, chosen.turns, entailment.contradiction)
            if self.probing.chosen.entailment == ProbeSettings().entailment:
                _write_agreement(folder, "contradiction")
        return self.write(folder, held, rows)


def _write_agreement(folder: Path, metric: str) -> None:
    """Store a metric's measured agreement with people beside its scores, so that it is shown wherever they are."""
    (folder / ROWS).unlink(missing_ok=True)
    append_rows(folder / ROWS, agreement_rows(metric))


@dataclass(frozen=True, eq=False)
class DriftStage(ConversationScoresStage):
    """Has a judge rate how far the reply at each turn has drifted out of character."""

    judge: StudyJudge

    kind = "drift"
    version = 1

    @property
    def devices(self) -> int:
        return self.judge.devices

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"name": self.judge.name, "judge": self.judge.settings()}

    def sources(self) -> Mapping[str, Source]:
        return self.judge.sources()

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        judge, held = self.judge.open(run), self.conversations.read(run)
        rows = score_drift(held, self.conversations.chosen.turns, judge, progress)
        judge_id = fingerprint([self.version, self.judge.fingerprint(run)])
        named = [replace(row, judge=self.judge.name, judge_id=judge_id) for row in rows]
        return self.write(folder, held, named, judge.usage.facts(), judge.usage.warnings())
