"""The stages that evaluate one model in a study."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rpa_assets.stages.conversations import ConversationsStage, DriftStage, TurnScoresStage
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.probe_scores import ProbeScoresStage
from rpa_assets.stages.probes import Probing
from rpa_assets.stages.replies import RepliesStage
from rpa_assets.stages.rewards import Rewards
from rpa_assets.stages.scoring import scoring_stages
from rpa_assets.stages.speakers import AnyModel, Voice, named_model
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Label, Stage
from rpa_core.config.evaluation import ConversationSettings
from rpa_core.config.lineage import trained_tokens
from rpa_core.config.loading import place
from rpa_core.config.rewards import PROBES
from rpa_core.config.study import Study
from rpa_core.errors import UserError, suggestion
from rpa_core.evaluation.speakers import UNSTYLED

CONVERSATIONS = "conversations"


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
            if key == PROBES:
                about = "Pairs of probes, and the guards on ordinary conversation."
                scored = replace(replies.label, key=f"eval/{study.name}/{name}/{key}", description=about)
                yield ProbeScoresStage(scored, replies, Probing(self.split, study.probes))
            else:
                yield from scoring_stages(replies, self.rewards, self.judges, guarded=bool(study.characters))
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
            Voice(model, self.decoding, study.compute),
            Voice(user, chosen.user.decoding(study.evaluate.seed), study.compute),
            self.split,
            chosen,
        )
        yield held
        yield TurnScoresStage(labelled("eval", "The metrics that need no judge, at each turn."), held)
        for judge in self._drift_judges(chosen):
            yield DriftStage(labelled("verdicts", f"Drift at each turn, by {judge.name}.", judge.name), held, judge)

    def _drift_judges(self, chosen: ConversationSettings) -> list[StudyJudge]:
        able = {name: judge for name, judge in self.judges.items() if not judge.inputs()}
        for name in chosen.judges or ():
            if name not in able:
                unknown = f"`judges` has no '{name}'. {suggestion(name, self.judges) if self.judges else ''}".strip()
                why = f"'{name}' rests on the light judge, which cannot rate drift" if name in self.judges else unknown
                raise UserError(f"{place(self.file, 'evaluate', CONVERSATIONS, 'judges')}: {why}")
        return [judge for name, judge in able.items() if chosen.judges is None or name in chosen.judges]
