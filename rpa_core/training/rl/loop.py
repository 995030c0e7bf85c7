"""The RL loop: steps, with validation and checkpoints between them.

A step's prompts and random numbers follow from the seed and the step's number alone. So the step is the whole data
cursor and random state, and a resumed run is the same run. No checkpoint depends on how many steps are to come, so a
longer run can go on from a shorter one's.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from accelerate.utils import set_seed

from rpa_core import ranks
from rpa_core.algorithms.method import Method
from rpa_core.algorithms.registry import build_method
from rpa_core.config.methods import MethodSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.data.ordering import balanced_order
from rpa_core.data.prompts.renderer import LOST, evidence_warnings
from rpa_core.envs.env import EpisodeSampler, TrainingEnv
from rpa_core.inference.sampler import Sampling
from rpa_core.inference.sampler_choice import ChosenSampler, PolicyInTraining
from rpa_core.models.device import pick_device, pick_dtype
from rpa_core.models.embedder import Embed
from rpa_core.models.policy import Policy
from rpa_core.models.policy_reader import PolicyReader
from rpa_core.models.weights import Weights
from rpa_core.training.artifacts import load_trainable, save_model, save_model_so_far, verify_and_summarise
from rpa_core.training.rl.character_groups import group_characters
from rpa_core.training.rl.checkpoints import (
    adopt_checkpoint,
    keep_last_checkpoint,
    latest_checkpoint,
    one_copy_in_memory,
    require_loadable,
    save_checkpoint,
)
from rpa_core.training.rl.collector import Task
from rpa_core.training.rl.diagnostics import identification_metrics, write_reply_points
from rpa_core.training.rl.journal import Journal, guidance_metrics, reward_metrics
from rpa_core.training.rl.prompt_order import prompt_stream
from rpa_core.training.rl.step import Learner, StepSettings
from rpa_core.training.rl.validation import Decode, Guard, Validator, guard_of, would_reach
from rpa_core.training.summary import CHECKPOINTS, TrainingSummary
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt

log = logging.getLogger(__name__)


def train_rl(
    start: Weights,
    env: TrainingEnv[Any],
    train: Sequence[Prompt],
    validation: Sequence[Prompt],
    *,
    settings: MethodSettings,
    algorithm: type[Method],
    lora: LoraSettings,
    compute: ComputeSettings,
    seed: int,
    folder: Path,
    progress: Progress,
    embedder: Path | None = None,
    guard_embed: Embed | None = None,
    before_saving: Callable[[], None] = lambda: None,
    other_runs: Sequence[Path] = (),
    trained_on: Collection[str] = (),
) -> TrainingSummary:
    """Train in `env` from `start`, which is also the KL reference. Writes the model, curves and rollouts in `folder`.

    `embedder` groups the characters. With `guard_embed`, the guards watch the validation chats. `before_saving` may
    stop the run, so that no checkpoint rests on what it objects to. `other_runs` are the folders of runs that differ
    only in where they stop. It goes on from the furthest of their checkpoints that lies on its way. `trained_on`
    are the leak digests that go with the model, even a stopped run's.
    """
    renderer, task = env.renderer, task_of(env)
    singles = balanced_order((prompt for prompt in train if not prompt.probe), 0)[: settings.max_items]
    chosen = [*singles, *(prompt for prompt in train if prompt.probe)]
    train, validation = renderer.answerable(chosen), renderer.answerable(validation)
    lost = len(chosen) - len(train)
    if not train:
        raise UserError(f"rl: {evidence_warnings(lost)[0]}")
    # Probes come chosen, in whole pairs.
    if not any(prompt.probe for prompt in validation):
        validation = balanced_order(validation, 0)[: settings.validation_items]
    character_group = group_characters(train, settings.character_groups, embedder)
    if settings.groups_characters and ranks.is_first():
        character_group.write(folder)

    dtype = pick_dtype(pick_device(), compute.dtype)
    set_seed(seed)
    policy = Policy(load_trainable(start, settings.tuning, lora, dtype), dtype)
    pad_token = renderer.tokenizer.pad_token_id
    reader = PolicyReader(policy, renderer.text, renderer.end_of_turn if pad_token is None else pad_token)
    method = build_method(algorithm, settings, env.rewards, character_group, reader)
    if settings.guidance and not method.origins().get("teacher"):
        raise UserError(f"guidance: the origins() of {settings.title} has no guide; return `self.group_with(...)`")
    if method.origins().get("teacher") and not any(map(env.guide, train)):
        raise UserError(
            "guidance needs replies to follow, and no training prompt has one: "
            "use a `teacher`, or set `guidance: false`"
        )
    sampler = ChosenSampler(
        compute, start, PolicyInTraining(policy, settings.temperature, settings.top_p, folder / CHECKPOINTS)
    )
    steps = step_settings(settings, compute, policy.stop_tokens(renderer.end_of_turn))
    learner = Learner(policy, EpisodeSampler(env, sampler), method, steps)
    guard = guard_of(policy, renderer, guard_embed) if guard_embed else None
    run = _Run(learner, task, renderer.text, settings, seed, folder, guard, other_runs)
    leave_model = partial(_leave_model, learner, start, folder, trained_on)
    facts, warnings = run.train(train, validation, progress, before_saving, leave_model)
    facts |= env.facts(_used(train, settings, seed, facts["steps"])) | {"sampler": sampler.name, LOST: lost}

    with learner.weights.exact():
        save_model(policy.network, start, folder, dtype, trained_on)
    write_reply_points(learner, task, train, settings.reply_states, folder)
    sampler.close()
    del run, leave_model, learner, sampler, guard, method, reader, policy
    return verify_and_summarise(
        start, folder, dtype, env.render(train[0], "policy"), facts, warnings + evidence_warnings(lost)
    )


def task_of(env: TrainingEnv[Any]) -> Task:
    """The environment as the plain functions that one RL step takes."""
    return Task(env.render, env.score, env.guide, env.prefetch)


def step_settings(settings: MethodSettings, compute: ComputeSettings, stop_tokens: frozenset[int]) -> StepSettings:
    return StepSettings(
        Sampling(settings.max_new_tokens, stop_tokens, settings.temperature, settings.top_p),
        settings.learning_rate,
        settings.updates_per_step,
        settings.passes,
        settings.weight_decay,
        settings.max_grad_norm,
        compute.gradient_checkpointing,
        compute.training_tokens,
        compute.sharding == "fsdp",
    )


def _leave_model(learner: Learner, start: Weights, folder: Path, trained_on: Collection[str]) -> None:
    with learner.weights.exact():
        save_model_so_far(learner.policy.network, start, folder, learner.policy.dtype, trained_on)


class _Run:
    def __init__(
        self,
        learner: Learner,
        task: Task,
        decode: Decode,
        settings: MethodSettings,
        seed: int,
        folder: Path,
        guard: Guard | None,
        other_runs: Sequence[Path],
    ) -> None:
        self._learner, self._task, self._decode, self._settings = learner, task, decode, settings
        self._seed, self._checkpoints = seed, folder / CHECKPOINTS
        self._step = 0
        with ranks.first_before_others(), one_copy_in_memory():
            if ranks.is_first():
                adopt_checkpoint(folder, other_runs, settings.steps, partial(would_reach, settings.patience))
            state = latest_checkpoint(self._checkpoints)
        self._journal = Journal(folder, state and state["journal"])
        self._validator = Validator(learner, task, decode, settings, guard, self._journal)
        if state:
            self._restore(state)

    def train(
        self,
        train: Sequence[Prompt],
        validation: Sequence[Prompt],
        progress: Progress,
        before_saving: Callable[[], None],
        leave_model: Callable[[], None],
    ) -> tuple[dict[str, Any], list[str]]:
        settings = self._settings
        progress(self._step, settings.steps)
        if self._step == 0 and validation:
            self._validate(validation)
        stream = prompt_stream(train, self._seed, settings.groups_per_step)
        prompts = islice(stream, self._step * settings.groups_per_step, None)
        while not self._is_over():
            self._step += 1
            metrics = self._take_step(list(islice(prompts, settings.groups_per_step)))
            if validation and self._step % settings.validate_every == 0:
                self._validate(validation)
            if self._step % settings.checkpoint_every == 0 or self._is_over():
                before_saving()
                with self._timed("checkpoint"):
                    self._save()
                    if not self._is_over():
                        leave_model()
            progress(self._step, settings.steps, f"reward {metrics['reward']:.3f}" if "reward" in metrics else "")
        # After the last checkpoint, since a longer run would not validate here.
        if validation and self._step not in self._validator.rewards:
            self._validate(validation)
        if ranks.is_first():
            keep_last_checkpoint(self._checkpoints.parent)
        return self._finish(len(_used(train, settings, self._seed, self._step)))

    def _is_over(self) -> bool:
        return self._step >= self._settings.steps or self._validator.is_out_of_patience()

    def _validate(self, prompts: Sequence[Prompt]) -> None:
        with self._timed("validation"):
            self._validator.validate(self._step, prompts)

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        """Log the duration of a phase between steps, such as validation."""
        began = time.perf_counter()
        yield
        self._journal.metrics(self._step, {f"time/{phase}": time.perf_counter() - began})

    def _take_step(self, prompts: Sequence[Prompt]) -> dict[str, float]:
        clock, settings = self._learner.clock, self._settings
        clock.start()
        seed = stable_seed(self._seed, "step", self._step)
        set_seed(seed % 2**32)  # for methods and users' rewards that draw random numbers
        batch = self._learner.collect(prompts, self._task, seed)
        totals = [total for group in batch.first_draw for total in group.scores.totals()]
        unscored = totals.count(None) / len(totals)
        if unscored > settings.max_unscored:
            raise UserError(
                f"step {self._step}: {unscored:.0%} of the rollouts have an unscored reward, "
                f"and max_unscored is {settings.max_unscored:.0%}"
            )
        metrics = reward_metrics(batch.first_draw) | (guidance_metrics(batch.first_draw) if settings.guidance else {})
        if settings.log_identification_entropy:
            metrics |= identification_metrics(self._learner, self._task, batch.first_draw, seed)
        lesson = self._learner.learn(batch.groups, min(self._step / settings.warmup_length, 1.0))
        self._journal.rollouts(self._step, batch.groups, lesson.advantages, self._decode)
        metrics |= lesson.metrics
        self._journal.metrics(self._step, metrics | {"unscored_share": unscored} | clock.metrics(batch.sampled_tokens))
        return metrics

    def _save(self) -> None:
        learned = self._learner.state()
        if not ranks.is_first():
            return
        state = {**learned, "journal": self._journal.state(), **self._validator.state()}
        require_loadable(state["method"], f"the state() of {self._settings.title}")
        save_checkpoint(self._checkpoints, self._step, state)

    def _restore(self, state: dict[str, Any]) -> None:
        self._step = state["step"]
        self._validator.restore(state)
        self._learner.restore(state)
        log.info("Resumed from step %d of %d.", self._step, self._settings.steps)

    def _finish(self, prompts: int) -> tuple[dict[str, Any], list[str]]:
        """Restore the kept weights, and return the run's facts and warnings."""
        weights, start = self._learner.weights, self._validator.rewards.get(0)
        kept = self._validator.choose(self._step)
        kept_step = kept.step if kept else self._step
        warnings: list[str] = []
        # Weight decay moves the weights all the same, so comparing them would not show this.
        if self._journal.first_lesson is None or self._journal.first_lesson > (kept_step or self._step):
            cause = f"RL learned nothing in {kept_step or self._step} steps: no reward varied within a group."
            # One of `keep_steps` must not hold up the run that goes on from it.
            if not (self._settings.keep == "last" and self._step in self._settings.keep_steps):
                raise UserError(f"{cause} Teach the form with SFT first, or raise max_new_tokens or temperature.")
            warnings.append(cause)
            with weights.as_reference():
                began = weights.snapshot()
            weights.restore(began)
            kept, kept_step = None, 0
        self._journal.metrics(kept_step, {"kept": 1.0})
        facts: dict[str, Any] = {
            "steps": self._step,
            "kept_step": kept_step,
            "prompts": prompts,
            "path": "shared prompt" if self._learner.policy.shares_prompt else "plain",
        }
        method = self._learner.method
        warnings += method.warnings()
        if self._step < self._settings.steps:
            warnings.append(f"Training stopped at step {self._step} of {self._settings.steps}: its patience ran out.")
        if constant := [reward.name for reward in method.setup.rewards if reward.name not in self._journal.varied]:
            warnings.append(
                f"These rewards never varied within a group, so they taught nothing: {', '.join(constant)}."
            )
        if kept:
            weights.restore(kept.weights)
            facts["validation_reward"] = kept.reward
        if kept and start is not None:
            facts["validation_reward_at_start"] = start
            warnings += self._validator.about_the_choice(kept_step, start)
        return facts, warnings


def _used(train: Sequence[Prompt], settings: MethodSettings, seed: int, steps: int) -> list[Prompt]:
    """The distinct prompts that the steps reach."""
    reached = islice(prompt_stream(train, seed, settings.groups_per_step), steps * settings.groups_per_step)
    return list({prompt.item: prompt for prompt in reached}.values())
