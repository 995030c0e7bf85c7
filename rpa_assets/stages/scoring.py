"""Which stages score a model's replies to a benchmark. Nothing else in a study's plan knows the benchmarks."""

from collections.abc import Mapping
from dataclasses import replace

from rpa_assets.sources.models import ModelSource
from rpa_assets.sources.source import placed
from rpa_assets.stages.bertscore import BertScoreStage
from rpa_assets.stages.examiners import judge_prompts_of
from rpa_assets.stages.judges import StudyJudge, judge_named
from rpa_assets.stages.likelihood import LikelihoodStage
from rpa_assets.stages.probe_scores import ProbeScoresStage
from rpa_assets.stages.probes import Probing
from rpa_assets.stages.replies import RepliesStage
from rpa_assets.stages.rewards import Rewards
from rpa_assets.stages.scores import ScoresStage
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Label, Stage
from rpa_assets.stages.training import Model
from rpa_assets.stages.verdicts import VerdictsStage
from rpa_core.config.loading import place
from rpa_core.errors import UserError
from rpa_core.study.study import Study


def scoring_stages(
    replies: RepliesStage, rewards: Rewards, judges: Mapping[str, StudyJudge], study: Study
) -> list[Stage]:
    """Each comes after its inputs. A stage of examples is the same object for every model of a study."""
    split, key = replies.split, replies.benchmark
    benchmark, chosen, file, keys = split.benchmark(key), split.benchmarks[key], split.study_file, split.keys_of(key)
    if benchmark.of_cards:
        label = _label(replies, "eval", "Pairs of probes, and the guards on ordinary conversation.")
        return [ProbeScoresStage(label, replies, Probing(split, study.probes))]

    rewarded = benchmark.rewarded or chosen.source == study.data.source
    label = _label(replies, "eval", "The metrics that need no judge, one row for each item and metric.")
    guarded = bool(study.characters) and benchmark.of_study_data
    stages: list[Stage] = [ScoresStage(label, replies, rewards if rewarded else None, guarded)]
    if chosen.likelihood:
        if not isinstance(replies.model, Model):
            why = f"it needs a model's weights, and '{replies.label.model}' is an endpoint"
            raise UserError(f"{place(file, *keys, 'likelihood')}: {why}")
        label = _label(replies, "likelihood", "Accuracy by the likelihood of each option.")
        stages.append(LikelihoodStage(label, replies.model, split, key, replies.compute.dtype))
    if "bertscore" in benchmark.options and chosen.bertscore:
        encoder = ModelSource(chosen.bertscore.model, file.parent, chat=False, named_at=(file, (*keys, "bertscore")))
        label = _label(replies, "bertscore", "BERTScore against the reference replies.")
        stages.append(BertScoreStage(label, replies, encoder, chosen.bertscore.layer))
    for judge in _judges(split, key, judges):
        if benchmark.of_study_data and rewards.asks(judge):
            why = f"'{judge.name}' gives a reward, so it cannot show whether that was gamed; name another judge"
            raise UserError(f"{place(file, *keys, 'judges')}: {why}")
        prompts, label = judge_prompts_of(split, key), _label(replies, "verdicts", f"The verdicts of {judge.name}.")
        stages += prompts.inputs().values()
        stages.append(VerdictsStage(replace(label, key=f"{label.key}/{judge.name}"), replies, judge, prompts))
    return list(dict.fromkeys(stages))


def _judges(split: SplitStage, key: str, judges: Mapping[str, StudyJudge]) -> list[StudyJudge]:
    benchmark, chosen, file, keys = split.benchmark(key), split.benchmarks[key], split.study_file, split.keys_of(key)
    task = (benchmark, chosen.language or "en", bool(chosen.templates))
    with placed(file, *keys, "judges"):
        named = [judge_named(name, judges, *task) for name in chosen.judges or ()]
    if chosen.judges is None and benchmark.judged:
        named = [judge for judge in judges.values() if not judge.refusal(*task)]
    if not named and (setting := "templates" if chosen.templates else "examples" if chosen.examples else None):
        raise UserError(f"{place(file, *keys, setting)}: it is for a judge, and none rates {chosen.name}")
    return named


def _label(replies: RepliesStage, kind: str, description: str) -> Label:
    return replace(replies.label, key=f"{kind}/{replies.label.key.partition('/')[2]}", description=description)
