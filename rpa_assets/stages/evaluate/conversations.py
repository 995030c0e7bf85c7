"""One model's whole conversations with a simulated user, and their scores by turn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Outcome, Part, Resolution, Stage, verbatim
from rpa_assets.stages.data.split import SplitStage
from rpa_assets.stages.evaluate.scores import ItemScoresStage, write_scores
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.models import ChatModelSpec
from rpa_core.benchmarks.conversations import score_by_turn, score_drift
from rpa_core.config.evaluation import ConversationSettings
from rpa_core.config.loader.validation import place
from rpa_core.envs.simulated_user import FILLERS, Conversation, converse, openings
from rpa_core.evaluation.scoring import reply_facts, reply_row, reply_warnings
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint
from rpa_core.types.progress import Progress
from rpa_core.types.rows import SplitBy, append_rows, read_rows


@dataclass(frozen=True, eq=False)
class ConversationsStage(Stage):
    """Generates one model's multi-turn conversations with a simulated user."""

    chat_model: ChatModelSpec
    user: ChatModelSpec
    split: SplitStage
    chosen: ConversationSettings

    kind = "conversations"
    version = 1
    tools = ("huggingface",)

    @property
    def devices(self) -> int:
        return max(self.chat_model.devices, self.user.devices)

    def settings(self) -> dict[str, Any]:
        own = self.chosen.model_dump(exclude={"user", "judges"})
        return {**own, **self.chat_model.settings(), "user": self.user.settings()}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": self.split.training(), **self.chat_model.model.inputs()}

    def sources(self) -> Mapping[str, Source]:
        return {"base": self.chat_model.model.base, "user": self.user.model.base}

    def read(self, run: Resolution) -> list[Conversation]:
        return read_conversations(run.path(self))

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        chosen = self.chosen
        if not (starts := openings(self.split.read(run, chosen.split), chosen.max_items)):
            where = place(self.split.study_file, "evaluate", "conversations")
            raise UserError(f"{where}: the {chosen.split} split has no dialogue with a user's turn to open with")
        model, user = self.chat_model.open(self, run, folder), self.user.open(self, run, folder, "user_answers")
        held = converse(model, user, starts, chosen.turns, progress, recall=chosen.recall)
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
        failures = len(stopped) + sum(bool(row.failure) for row in rows) + sum(bool(one.failure) for one in asides)
        users = {f"user_{name}": value for name, value in user.facts().items()}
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


@dataclass(frozen=True, eq=False)
class TurnScoresStage(ConversationScoresStage):
    """Scores each turn of the conversations by the metrics that need no judge."""

    kind = "turns"
    version = 2

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        rows = score_by_turn(self.conversations.read(run), self.conversations.chosen.turns)
        return write_scores(folder, rows, split_by=self.split_by)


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
        judge = self.judge.open(run)
        rows = score_drift(self.conversations.read(run), self.conversations.chosen.turns, judge, progress)
        judge_id = fingerprint([self.version, self.judge.fingerprint(run)])
        named = [replace(row, judge=self.judge.name, judge_id=judge_id) for row in rows]
        return write_scores(folder, named, judge.usage.facts(), judge.usage.warnings(), split_by=self.split_by)
