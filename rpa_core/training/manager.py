"""Training ARCANE's manager. A rollout is a whole consultation, of which only the manager's tokens are trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rpa_core.agents.manager import Brief, Consultation, ConsultationEnv, ConsultationEpisode, task_brief, transcript
from rpa_core.agents.rendering import DialogueRenderer
from rpa_core.agents.stakeholder import Stakeholder
from rpa_core.algorithms.replay import ReplayingGspo
from rpa_core.config.agents import ManagerSettings
from rpa_core.config.arcane import ManagerGspoSettings, ManagerSftSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.datasets.gold_tasks import GoldTask
from rpa_core.datasets.ordering import stable_seed
from rpa_core.envs.env import TrainingEnv, run_episodes
from rpa_core.generation.sampling import Request, Sampler, Sampling
from rpa_core.generation.weights import Weights
from rpa_core.inference.local_model import LocalModel
from rpa_core.progress import Progress
from rpa_core.rewards.consultations import Returns, Utility
from rpa_core.rollouts import Origin, Prompt, Rollout, Scores
from rpa_core.training.rl import train_rl
from rpa_core.training.summary import TrainingSummary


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
    from rpa_core.training.sft import train_on_examples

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
    """Consultations as RL's episodes. The rubric's form, and not the sampling settings, limits the tokens."""

    def __init__(
        self,
        renderer: DialogueRenderer,
        briefs: Sequence[Brief],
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
