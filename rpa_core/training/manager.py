"""Training ARCANE's manager. A rollout is a whole consultation, of which only the manager's tokens are trained."""

from collections.abc import Sequence
from pathlib import Path

from accelerate.utils import set_seed

from rpa_core.agents.consulting_sampler import ConsultingSampler
from rpa_core.agents.manager import Consultation, task_brief, transcript
from rpa_core.agents.rendering import DialogueRenderer
from rpa_core.agents.stakeholder import Stakeholder
from rpa_core.algorithms.losses import Clipping
from rpa_core.algorithms.method import Setup
from rpa_core.algorithms.replay import ReplayingGspo
from rpa_core.config.agents import ManagerSettings
from rpa_core.config.arcane import ManagerGspoSettings, ManagerSftSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.datasets.gold_tasks import GoldTask
from rpa_core.generation.choosing import ChosenSampler, Trainee
from rpa_core.generation.device import pick_device, pick_dtype
from rpa_core.generation.policy import Policy
from rpa_core.generation.reader import PolicyReader
from rpa_core.generation.weights import Weights
from rpa_core.progress import Progress
from rpa_core.rewards.consultations import Returns, Utility
from rpa_core.rollouts import Prompt, Rollout, Scores
from rpa_core.training.artifacts import CHECKPOINTS, conclude, load_trainable, save_model
from rpa_core.training.drawing import Task
from rpa_core.training.rl import run_steps, step_settings
from rpa_core.training.step import Learner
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


def train_manager(
    start: Weights,
    train: Sequence[GoldTask],
    validation: Sequence[GoldTask],
    *,
    stakeholder: Stakeholder,
    utility: Utility,
    manager: ManagerSettings,
    settings: ManagerGspoSettings,
    lora: LoraSettings,
    compute: ComputeSettings,
    seed: int,
    folder: Path,
    progress: Progress,
) -> TrainingSummary:
    """GSPO from `start`, which is also the KL reference. Writes the model, the curves and the rollouts in `folder`."""
    renderer, dtype = DialogueRenderer.load(start.folder), pick_dtype(pick_device(), compute.dtype)
    set_seed(seed)
    policy = Policy(load_trainable(start, settings.tuning, lora, dtype), dtype)
    briefs = [task_brief(task.id, task.prompt, manager) for task in (*train, *validation)]
    chosen = ChosenSampler(compute, start, Trainee(policy, settings.temperature, settings.top_p, folder / CHECKPOINTS))
    sampler = ConsultingSampler(chosen, renderer, briefs, stakeholder)
    returns = Returns(utility, manager, settings.question_cost, settings.verifier_cost)
    clipping = Clipping(settings.clip_low, settings.clip_high, settings.dual_clip)
    reader = PolicyReader(policy, renderer.text, renderer.end_of_turn)
    longest = manager.max_criteria * manager.line_tokens
    setup = Setup(
        returns.rewards, settings.group_size, longest, clipping, settings.kl_coefficient, lambda _: "", reader
    )
    steps = step_settings(settings, compute, policy.stop_tokens(renderer.end_of_turn))
    learner = Learner(policy, sampler, ReplayingGspo(setup, settings.replay), steps)
    prompts, checks = ([task.as_prompt() for task in tasks] for tasks in (train, validation))
    task, probe = _consulting(sampler, returns), sampler.prompt(train[0].id)
    facts, warnings = run_steps(learner, task, renderer.text, prompts, checks, settings, seed, folder, progress)
    with learner.weights.exact():
        save_model(policy.network, start, folder)
    facts["sampler"] = chosen.name
    chosen.close()
    del learner, task, setup, reader, sampler, chosen, policy
    return conclude(start, folder, dtype, probe, facts, warnings)


def _consulting(sampler: ConsultingSampler, returns: Returns) -> Task:
    def score(drawn: Sequence[tuple[Prompt, Sequence[Rollout]]]) -> list[Scores]:
        return returns.score([[sampler.consultation(prompt.item, one) for one in group] for prompt, group in drawn])

    return Task(lambda prompt, _: sampler.prompt(prompt.item), score)
