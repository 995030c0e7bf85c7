"""The work in ARCANE's stages, whose agents share one device."""

import math
from dataclasses import replace

from rpa_assets.engine.stage import Stage
from rpa_assets.stages.arcane.agents import Agents
from rpa_assets.stages.arcane.attempts import AttemptsStage
from rpa_assets.stages.arcane.consultations import DialoguesStage, RubricsStage
from rpa_assets.stages.arcane.grades import GradesStage
from rpa_assets.stages.arcane.managers import ManagerPolicyStage, ManagerSftStage
from rpa_assets.stages.models import AnyModel, ChatModelSpec
from rpa_core.config.evaluation import DecodingSettings
from rpa_lab.tools.estimates import rates
from rpa_lab.tools.estimates.assumptions import Assumptions, Items, Unknown
from rpa_lab.tools.estimates.costs import Cost
from rpa_lab.tools.estimates.work import answering, judging, supervised_cost, training_passes_cost, training_stage_cost


def arcane_cost(stage: Stage, known: Assumptions) -> Cost:
    known.assume(
        "A task and a consultation reach their limits, and a worker's attempt takes up to "
        f"{rates.WORKER_TURNS} turns of {rates.TURN_TOKENS} tokens."
    )
    match stage:
        case DialoguesStage():
            work = _Work(stage.cast, known)
            return work.consulting(stage.cast.models["teacher"], work.training_tasks)
        case RubricsStage() if stage.manager:
            work = _Work(stage.cast, known)
            return work.consulting(stage.manager, work.heldout_tasks) + work.stakeholder(work.heldout_tasks)
        case ManagerSftStage():
            work, model = _Work(stage.dialogues.cast, known), known.loaded(stage.start.base, stage.compute.dtype)
            taught = supervised_cost(stage, stage.sft, model, work.training_tasks, work.brief, work.dialogue)
            return training_stage_cost(stage, stage.sft, model, taught)
        case ManagerPolicyStage():
            return _gspo(stage, _Work(stage.cast, known), known)
        case AttemptsStage():
            if stage.cast.arcane.steering:
                raise Unknown("how many attempts a search makes is not known")
            return (work := _Work(stage.cast, known)).worker(work.candidates)
        case GradesStage():
            return (work := _Work(stage.attempts.cast, known)).judge(work.candidates)
    return Cost()


def _gspo(stage: ManagerPolicyStage, work: "_Work", known: Assumptions) -> Cost:
    gspo, model = stage.gspo, known.loaded(stage.start.base, stage.compute.dtype)
    groups, replies = gspo.groups_per_step, gspo.group_size * work.dialogue
    tokens, length = groups * (work.brief + replies), work.brief + work.dialogue
    step = model.sample(groups, work.brief, gspo.group_size, work.dialogue, stage.compute) + model.read(tokens, length)
    step += training_passes_cost(stage, gspo, model, gspo.passes * tokens, length, (work.brief + replies, replies))
    checks = (math.ceil(gspo.steps / gspo.validate_every) + 1) * stage.cast.arcane.tasks.validation
    episodes = gspo.steps * groups * gspo.group_size + checks
    stakeholder, worker = work.stakeholder(episodes), work.worker(episodes)
    if stage.cast.models["stakeholder"].base == stage.cast.models["worker"].base:
        worker = replace(worker, held_gb=0)
    return training_stage_cost(stage, gspo, model, step * gspo.steps) + stakeholder + worker + work.judge(episodes)


class _Work:
    """The sizes of a study's tasks and dialogues in tokens, and the cost of each role's part in so many of them."""

    def __init__(self, cast: Agents, known: Assumptions) -> None:
        self._cast, self._known, arcane, manager = cast, known, cast.arcane, cast.arcane.manager
        self.training_tasks = arcane.tasks.train or rates.TRAINING_TASKS
        self.heldout_tasks = arcane.tasks.heldout or rates.HELDOUT_TASKS
        self.candidates = self.heldout_tasks * arcane.candidates
        self.brief = manager.task_characters / rates.BYTES_A_TOKEN
        self.dialogue = (manager.asking_turns * manager.questions + manager.max_criteria) * manager.line_tokens
        self._turns = min(arcane.worker.turns, rates.WORKER_TURNS)
        self._turn = min(arcane.worker.max_new_tokens, rates.TURN_TOKENS)

    def consulting(self, manager: AnyModel, tasks: int) -> Cost:
        return self._asking(manager, tasks, self.brief, self.dialogue)

    def stakeholder(self, tasks: int) -> Cost:
        own, turns = self._cast.arcane.stakeholder, self._cast.arcane.manager.asking_turns
        prompt = own.task_characters / rates.BYTES_A_TOKEN + self.dialogue
        return self._asking(self._cast.models["stakeholder"], tasks * turns, prompt, own.max_new_tokens)

    def worker(self, attempts: int) -> Cost:
        prompt = self._cast.arcane.worker.task_characters / rates.BYTES_A_TOKEN + self._turns * self._turn / 2
        return self._asking(self._cast.models["worker"], attempts * self._turns, prompt, self._turn)

    def judge(self, attempts: int) -> Cost:
        cases = attempts * self._cast.arcane.manager.max_criteria
        return judging(self._cast.judge, self._known, cases, self._turns * self._turn)

    def _asking(self, model: AnyModel, calls: int, prompt: float, reply: float) -> Cost:
        spec = ChatModelSpec(model, DecodingSettings(), self._cast.compute)
        return answering(spec, self._known, Items(calls, prompt, 0, prompt), reply)
