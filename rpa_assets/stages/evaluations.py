"""The stages that evaluate one model in a study."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rpa_assets.sources.source import placed
from rpa_assets.stages.conversations import ConversationsStage, DriftStage, TurnScoresStage
from rpa_assets.stages.judges import StudyJudge, judge_named
from rpa_assets.stages.replies import RepliesStage
from rpa_assets.stages.rewards import Rewards
from rpa_assets.stages.scoring import scoring_stages
from rpa_assets.stages.speakers import AnyModel, ChatModelSpec, named_model
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Label, Stage
from rpa_core.config.evaluation import ConversationSettings
from rpa_core.evaluation.conversation_scores import CONVERSATIONS
from rpa_core.inference.chat import UNSTYLED
from rpa_core.study.study import Study, trained_tokens


class Evaluations:
    def __init__(
        self, file: Path, study: Study, split: SplitStage, rewards: Rewards, judges: Mapping[str, StudyJudge]
    ) -> None:
        self.file, self.study, self.split, self.rewards, self.judges = file, study, split, rewards, judges
        self.decoding = study.evaluate.decoding(trained_tokens(study))

    def of(self, name: str, label: Label, model: AnyModel) -> Iterator[Stage]:
        """`name` is the model's part of each key, and `label` names it in the results."""
        study = self.study
        for key in self.split.benchmarks:
            own = replace(label, key=f"replies/{study.name}/{name}/{key}", description=f"{name}'s replies on {key}.")
            replies = RepliesStage(self.split.label_of(key, own), model, self.split, key, self.decoding, study.compute)
            yield replies
            yield from scoring_stages(replies, self.rewards, self.judges, study)
        if study.evaluate.conversations:
            yield from self._conversations(name, label, model, study.evaluate.conversations)

    def _conversations(self, name: str, label: Label, model: AnyModel, chosen: ConversationSettings) -> Iterator[Stage]:
        study = self.study

        def labelled(kind: str, description: str, *more: str) -> Label:
            key = "/".join([kind, study.name, name, CONVERSATIONS, *more])
            return replace(label, key=key, description=description, benchmark=CONVERSATIONS)

        user = named_model(chosen.user, UNSTYLED, self.file, ("evaluate", CONVERSATIONS, "user"))
        held = ConversationsStage(
            labelled("replies", f"{name}'s conversations of {chosen.turns} turns with a simulated user."),
            ChatModelSpec(model, self.decoding, study.compute),
            ChatModelSpec(user, chosen.user.decoding(study.evaluate.seed), study.compute),
            self.split,
            chosen,
        )
        yield held
        yield TurnScoresStage(labelled("eval", "The metrics that need no judge, at each turn."), held)
        for judge in self._drift_judges(chosen):
            yield DriftStage(labelled("verdicts", f"Drift at each turn, by {judge.name}.", judge.name), held, judge)

    def _drift_judges(self, chosen: ConversationSettings) -> list[StudyJudge]:
        if chosen.judges is None:
            return [judge for judge in self.judges.values() if not judge.refusal()]
        with placed(self.file, "evaluate", CONVERSATIONS, "judges"):
            return [judge_named(name, self.judges) for name in dict.fromkeys(chosen.judges)]
