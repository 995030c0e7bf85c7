"""Training the manager by SFT, and by GSPO with prioritized replay. Only its own tokens are trained."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import Tensor

from rpa_core.algorithms.gspo import Gspo
from rpa_core.algorithms.method import Draw, Setup, Trace
from rpa_core.arcane.gdpval.tasks import GoldTask
from rpa_core.arcane.manager import (
    Consultation,
    ConsultationEnv,
    ConsultationEpisode,
    ManagerPrompt,
    task_brief,
    transcript,
)
from rpa_core.arcane.rewards import Returns, Utility
from rpa_core.arcane.stakeholder import Stakeholder
from rpa_core.config.agents import ManagerSettings
from rpa_core.config.arcane import ManagerGspoSettings, ManagerSftSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.envs.env import TrainingEnv, run_episodes
from rpa_core.inference.dialogue_renderer import DialogueRenderer
from rpa_core.inference.local_model import LocalModel
from rpa_core.inference.sampler import Request, Sampler, Sampling
from rpa_core.models.weights import Weights
from rpa_core.training.rl.loop import train_rl
from rpa_core.training.summary import TrainingSummary
from rpa_core.types.hashing import stable_seed
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Group, Origin, Prompt, Reward, Rollout, Scores, Segment, Turn


def teach_manager(
    start: Weights,
    dialogues: Sequence[tuple[GoldTask, Consultation]],
    *,
    manager: ManagerSettings,
    settings: ManagerSftSettings,
    lora: LoraSettings,
    compute: ComputeSettings,
    seed: int,
    folder: Path,
    progress: Progress,
) -> TrainingSummary:
    """SFT on the manager's questions and its rubric."""
    # GSPO's process is spared the import of TRL.
    from rpa_core.training.supervised.sft import train_on_examples

    renderer = DialogueRenderer.load(start.folder)
    examples = [
        (task.as_prompt(), renderer.dialogue_example(transcript(task_brief(task.id, task.prompt, manager), held)))
        for task, held in dialogues
        if held.status == "written"
    ]
    return train_on_examples(
        start,
        renderer.tokenizer,
        examples,
        (),
        settings=settings,
        lora=lora,
        compute=compute,
        seed=seed,
        folder=folder,
        progress=progress,
    )


class ManagerEnv(ConsultationEnv, TrainingEnv[ConsultationEpisode]):
    """The RL environment whose episodes are consultations. The rubric's form, not the sampling, limits the tokens."""

    def __init__(
        self,
        renderer: DialogueRenderer,
        briefs: Sequence[ManagerPrompt],
        stakeholder: Stakeholder,
        returns: Returns,
        settings: ManagerSettings,
    ) -> None:
        super().__init__(stakeholder, settings)
        self.renderer, self.rewards, self._returns = renderer, returns.rewards, returns
        self._briefs = {brief.item: brief for brief in briefs}

    def render(self, prompt: Prompt, origin: Origin) -> tuple[int, ...]:
        return self.renderer.next_prompt(self._briefs[prompt.item].opening()).tokens

    def sample(self, sampler: Sampler, requests: Sequence[Request], sampling: Sampling) -> list[list[Rollout]]:
        groups = [
            [ConsultationEpisode(self._briefs[one.item.item], stable_seed(one.seed, at)) for at in range(one.count)]
            for one in requests
            if one.item
        ]
        decoding = DecodingSettings(temperature=sampling.temperature, top_p=sampling.top_p)
        manager = LocalModel(sampler, self.renderer, sampling.stop_tokens, decoding)
        run_episodes(self, manager, [episode for group in groups for episode in group])
        return [
            [self.renderer.rollout((*one.brief.opening(), *one.turns), request.origin) for one in group]
            for request, group in zip(requests, groups, strict=True)
        ]

    def score(self, groups: Sequence[tuple[Prompt, Sequence[Rollout]]]) -> list[Scores]:
        return self._returns.score([[self.consultation(prompt.item, one) for one in own] for prompt, own in groups])

    def consultation(self, item: str, rollout: Rollout) -> Consultation:
        turns = tuple(self.renderer.turns(rollout))
        return ConsultationEpisode(self._briefs[item], 0, turns, cut_off=not rollout.finished).concluded()


def train_manager(
    start: Weights,
    train: Sequence[GoldTask],
    validation: Sequence[GoldTask],
    *,
    stakeholder: Stakeholder,
    utility: Utility,
    manager: ManagerSettings,
    settings: ManagerGspoSettings,
    **training: Any,
) -> TrainingSummary:
    """GSPO with replay, on consultations. `training` goes to `train_rl`."""
    briefs = [task_brief(task.id, task.prompt, manager) for task in (*train, *validation)]
    returns = Returns(utility, manager, settings.question_cost, settings.verifier_cost)
    env = ManagerEnv(DialogueRenderer.load(start.folder), briefs, stakeholder, returns, manager)
    prompts, checks = ([task.as_prompt() for task in tasks] for tasks in (train, validation))
    return train_rl(start, env, prompts, checks, settings=settings, algorithm=ReplayingGspo, **training)


def lowest_band(returns: Sequence[float], share: float) -> list[int]:
    """The indices of the lowest `share` of the returns, rounded down. Of equal ones, the earlier goes first."""
    return sorted(range(len(returns)), key=returns.__getitem__)[: int(share * len(returns) + 1e-9)]


class ReplayingGspo(Gspo):
    """GSPO with prioritized replay: once the buffer's lowest `share` holds a group, the next step replays it."""

    def __init__(self, setup: Setup, share: float) -> None:
        super().__init__(setup)
        self._share = share
        self._waiting: list[Group] = []

    def collect(self, prompts: Sequence[Prompt], draw: Draw) -> list[Group]:
        band = lowest_band([fmean(_returns(group)) for group in self._waiting], self._share)
        replayed, fresh = [self._waiting[index] for index in band], super().collect(prompts, draw)
        if band or not self._share:
            self._waiting = []
        # Equal returns give no advantage, and would fill the band with groups that teach nothing.
        self._waiting += [_as_replay(group) for group in fresh if len(set(_returns(group))) > 1]
        return [*fresh, *replayed]

    def token_losses(self, logprobs: Tensor, advantages: Tensor, trace: Trace) -> Tensor:
        """GSPO's loss. A replayed group's ratio is to the weights that sampled it, so clipping counts both visits."""
        return super().token_losses(logprobs, advantages, replace(trace, old=trace.sampled()) if _old(trace) else trace)

    def observe(self, traces: Sequence[Trace]) -> dict[str, float]:
        return {"replayed_groups": sum(map(_old, traces))}

    def state(self) -> dict[str, Any]:
        return {"waiting": [asdict(group) for group in self._waiting]}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._waiting = [_group(**stored) for stored in state["waiting"]]


def _returns(group: Group) -> list[float]:
    return [total for total in group.scores.totals() if total is not None]


def _old(trace: Trace) -> bool:
    return trace.group.rollouts[0].origin == "replay"


def _as_replay(group: Group) -> Group:
    rollouts = (Rollout(each.segments, each.logprobs, "replay", each.finished) for each in group.rollouts)
    return replace(group, rollouts=tuple(rollouts))


def _group(prompt: dict, prompt_tokens: tuple[int, ...], rollouts: Sequence[dict], scores: dict) -> Group:
    """The reverse of `asdict`."""
    segments = (tuple(Segment(**segment) for segment in each["segments"]) for each in rollouts)
    return Group(
        replace(Prompt(**prompt), turns=tuple(Turn(**turn) for turn in prompt["turns"])),
        prompt_tokens,
        tuple(replace(Rollout(**each), segments=own) for each, own in zip(rollouts, segments, strict=True)),
        Scores(tuple(Reward(**reward) for reward in scores["rewards"]), scores["values"]),
    )
