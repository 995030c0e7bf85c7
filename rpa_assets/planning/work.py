"""The work in each kind of stage. A kind that is not here is said to have no estimate."""

import math
from dataclasses import replace
from statistics import fmean

from rpa_assets.planning import rates
from rpa_assets.planning.costs import Cost, Loaded, calling, in_turn
from rpa_assets.planning.knowns import Items, Knowns, Unknown
from rpa_assets.sources.endpoints import EndpointSource
from rpa_assets.sources.models import ModelSource
from rpa_assets.stages.calibration import CalibrationStage
from rpa_assets.stages.conversations import ConversationsStage, DriftStage
from rpa_assets.stages.dpo import DpoStage
from rpa_assets.stages.judges import StudyJudge
from rpa_assets.stages.likelihood import LikelihoodStage
from rpa_assets.stages.policy import PolicyStage
from rpa_assets.stages.probe_scores import ProbeScoresStage
from rpa_assets.stages.replies import RepliesStage
from rpa_assets.stages.rewards import Rewards
from rpa_assets.stages.scores import ScoresStage
from rpa_assets.stages.sft import SftStage
from rpa_assets.stages.speakers import AnyModel
from rpa_assets.stages.stage import Stage
from rpa_assets.stages.teacher import PairsStage, TeacherStage
from rpa_assets.stages.training import Model, TrainingStage
from rpa_assets.stages.verdicts import VerdictsStage
from rpa_assets.stages.written import WrittenStage
from rpa_core.characters.probes import KINDS, RARE
from rpa_core.config.supervised import EpochSettings
from rpa_core.config.training import ComputeSettings, OptimizerSettings
from rpa_core.datasets.characterbench import DIMENSIONS

BOOKKEEPING = ("data", "split", "tasks", "preferences", "turns", "report")
"""The kinds that ask no model."""


def cost_of(stage: Stage, known: Knowns) -> Cost:
    """Raises `Unknown`."""
    work = _work(stage, known)
    if not stage.devices:
        return work + Cost(seconds=rates.STEP_SECONDS)
    return _holding(work + Cost(seconds=rates.WORKER_SECONDS), rates.PROCESS_GB)


def _work(stage: Stage, known: Knowns) -> Cost:
    match stage:
        case PolicyStage():
            return _policy(stage, known)
        case SftStage():
            return _sft(stage, known)
        case DpoStage():
            return _dpo(stage, known)
        case TeacherStage() | PairsStage():
            return _teaching(stage, known)
        case RepliesStage():
            items, reply = _answered(stage, known)
            cast = {prompt.character for prompt in known.file(f"items_{stage.benchmark}") if prompt.probe}
            shared = items.card * (1 - len(cast) / items.count) if cast else 0
            return _answering(stage.model, stage.compute, known, items, reply, shared)
        case ProbeScoresStage():
            return _checking(known, _answered(stage.replies, known)[0].count)
        case ScoresStage():
            items, reply = _answered(stage.replies, known)
            return _rewarding(stage.rewards, known, items.count, items.prompt + reply) if stage.rewards else Cost()
        case VerdictsStage():
            items, reply = _answered(stage.replies, known)
            return _judging(stage.judge, known, items.count * _questions(stage, known), items.prompt + reply)
        case WrittenStage():
            return _writing(stage, known)
        case ConversationsStage():
            turns, reply, said = _talked(stage, known)
            sides = ((stage.voice, reply), (stage.user, said))
            return _beside(*(_answering(voice.model, voice.compute, known, turns, tokens) for voice, tokens in sides))
        case DriftStage():
            turns, reply, _ = _talked(stage.conversations, known)
            return _judging(stage.judge, known, turns.count, turns.prompt + reply)
        case LikelihoodStage():
            items = known.items(
                f"items_{stage.benchmark}", stage.model, stage.split.benchmarks[stage.benchmark].max_items
            )
            model = known.loaded(stage.model.base, stage.dtype)
            return _holding(model.load() + model.read(items.count * items.prompt, items.prompt), model.weights_gb)
        case CalibrationStage():
            known.assume(f"A calibration finds labels for all {len(DIMENSIONS)} dimensions.")
            records = len(DIMENSIONS) * (stage.max_items or rates.ITEMS // 4)
            return _judging(stage.judge, known, records, rates.PROMPT_TOKENS + rates.REFERENCE_TOKENS)
    if stage.kind not in BOOKKEEPING:
        raise Unknown("its kind has no estimate")
    return Cost()


def _policy(stage: PolicyStage, known: Knowns) -> Cost:
    method, compute, ranks = stage.method, stage.compute, stage.devices
    model, items = known.loaded(stage.start.base, compute.dtype), known.items("train", stage.result(), method.max_items)
    checks = known.items("validation", stage.result(), method.validation_items)
    groups, card = method.groups_per_step, 0.0
    if stage.rewards.probing:
        items = known.probes(stage.result())[0]
        checks, card = replace(items, count=method.validation_items), items.card * (1 - 1 / groups)
    reply = _reply_tokens(stage.start, known, method.max_new_tokens)
    replies = method.group_size * reply
    tokens, length = groups * (items.prompt - card + replies), items.prompt + reply
    rereads = bool(method.kl_coefficient) + 1 - 1 / method.updates_per_step
    drawn = method.group_size + method.greedy_replies
    step = _drawing(stage, model, groups, items.prompt, drawn, reply, card)
    step += model.read(rereads * tokens + groups * method.extra_tokens(items.prompt, reply), length)
    if method.env:
        raise Unknown("the length of an environment's episodes is not known")
    step += _learning(stage, method, model, method.passes * tokens, length, items.longest + replies, replies)
    validations = math.ceil(method.steps / method.validate_every) + 1
    check = _drawing(stage, model, checks.count, checks.prompt, 1, reply, card)
    rollouts = method.steps * groups * drawn + validations * checks.count
    trained = _trained(stage, method, model, step * method.steps + check * validations)
    checked = _checking(known, rollouts) if stage.rewards.probing else Cost()
    return _beside(
        trained, checked, _rewarding(stage.rewards, known, rollouts, length, ranks if known.machine.gpus else 1)
    )


def _checking(known: Knowns, replies: float) -> Cost:
    """By the entailment model, with the embedder loaded beside it. Both run on the CPU."""
    return Cost(
        seconds=rates.TRAINER_SECONDS + replies * rates.CHECK_SECONDS, memory_gb=0 if known.machine.gpus else 0.7
    )


def _drawing(
    stage: PolicyStage, model: Loaded, prompts: float, length: float, replies: int, reply: float, shared: float = 0
) -> Cost:
    """The sampler has its own copy of the weights, which is on the device only while it samples."""
    ranks = stage.devices
    return _holding(
        model.sample(prompts / ranks, length, replies, reply, stage.compute, shared) * ranks, model.weights_gb
    )


def _sft(stage: SftStage, known: Knowns) -> Cost:
    sft = stage.sft
    model, items = (
        known.loaded(stage.start.base, stage.compute.dtype),
        known.items("train", stage.result(), sft.max_items),
    )
    target, checks = _taught_tokens(stage, known), known.items("validation", stage.result(), sft.validation_items)
    examples = min(items.count, (stage.teacher and stage.teacher.writing.max_items) or items.count)
    examples *= 1 + sft.earlier_turns
    if stage.probing:
        work = _with_seeds(stage, model, known, replace(items, count=examples), stage.probing.chosen.sft_pairs)
    else:
        work = _epochs(stage, sft, model, items, examples, target, rows=1)
    work += model.read(math.ceil(sft.epochs) * checks.count * (checks.prompt + target), checks.prompt)
    return _trained(stage, sft, model, work)


def _with_seeds(stage: SftStage, model: Loaded, known: Knowns, items: Items, pairs: int) -> Cost:
    """A micro-batch computes each card in it once."""
    probes, cast = known.probes(stage.result())
    seeds, size = (
        2 * pairs * sum(RARE.get(kind, 1) for kind in KINDS),
        min(stage.sft.micro_batch_size, stage.sft.batch_size),
    )
    examples = seeds + items.count
    own = sum(count * (one.prompt - one.card + one.reference) for count, one in ((seeds, probes), (items.count, items)))
    tokens = own + probes.card * min(examples / size + cast, examples)
    length, together = probes.prompt + probes.reference, tokens / examples * size
    return _learning(stage, stage.sft, model, stage.sft.epochs * tokens, length, together, size * probes.reference)


def _dpo(stage: DpoStage, known: Knowns) -> Cost:
    most = stage.pairs.writing.max_items if isinstance(stage.pairs, PairsStage) else stage.max_pairs
    model, items = known.loaded(stage.start.base, stage.compute.dtype), known.items("train", stage.result(), most)
    known.assume("DPO has one pair for each training item.")
    target = (
        _taught_tokens(stage.start.trained, known) if isinstance(stage.start.trained, SftStage) else items.reference
    )
    work = _epochs(stage, stage.dpo, model, items, items.count, target, rows=2)
    return _trained(stage, stage.dpo, model, work + model.read(2 * items.count * (items.prompt + target), items.prompt))


def _epochs(
    stage: TrainingStage, settings: EpochSettings, model: Loaded, items: Items, count: int, target: float, rows: int
) -> Cost:
    length, together = items.prompt + target, rows * min(settings.micro_batch_size, settings.batch_size)
    tokens = settings.epochs * count * rows * length
    return _learning(stage, settings, model, tokens, length, together * length, together * target)


def _learning(stage: TrainingStage, settings: OptimizerSettings, model: Loaded, *sizes: float) -> Cost:
    tokens, length, together, scored = sizes
    full, checkpointing = settings.tuning == "full", stage.compute.gradient_checkpointing
    work = model.train(tokens, length, together, scored, full=full, checkpointing=checkpointing)
    # Until they are summed, a rank's own gradients are whole.
    return _holding(work, model.weights_gb) if _is_sharded(stage, settings) else work


def _is_sharded(stage: TrainingStage, settings: OptimizerSettings) -> bool:
    return settings.tuning == "full" and stage.devices > 1 and stage.compute.sharding == "fsdp"


def _trained(stage: TrainingStage, settings: OptimizerSettings, model: Loaded, work: Cost) -> Cost:
    """The work divided among the stage's devices, each of which holds the weights and the optimizer, or its share."""
    if settings.tuning == "full":
        whole = model.shape.parameters * (rates.TRAINED_WEIGHT_BYTES - 4 * (not isinstance(stage, PolicyStage))) / 1e9
        # A shard's rank still holds the weights whole for its passes.
        held = whole / stage.devices + model.weights_gb if _is_sharded(stage, settings) else whole
    else:
        frozen = model.shape.parameters * 0.6 / 1e9 if settings.tuning == "qlora" else model.weights_gb
        held = frozen + model.shape.adapter(stage.lora.rank) * rates.TRAINED_WEIGHT_BYTES / 1e9
    divided = replace(work, seconds=work.seconds / (stage.devices if model.machine.gpus else 1))
    return _holding(divided + model.load() * 3 + Cost(seconds=rates.TRAINER_SECONDS), held)


def _teaching(stage: TeacherStage | PairsStage, known: Knowns) -> Cost:
    """A lesson is a thought and then a reply, and a pair is two lessons."""
    writing = stage.writing
    items = known.items("train", stage.teacher, writing.max_items)
    checks = known.items("validation", stage.teacher, writing.validation_items).count
    lessons = 2 * items.count if isinstance(stage, PairsStage) else items.count + checks
    asked, written = replace(items, count=2 * lessons), (writing.thought_tokens + writing.reply_tokens) / 2
    return _answering(stage.teacher, stage.compute, known, asked, written)


def _writing(stage: WrittenStage, known: Knowns) -> Cost:
    """The simulated user and the teacher each answer every exchange. The teacher reads the card, which is shared."""
    (cards, cast), writing = known.probes(stage.teacher.model), stage.writing
    if not known.file("cast_train"):
        raise Unknown("its kind has no estimate")
    count = cast * writing.dialogues * (1 + writing.turns)
    asked = Items(count, cards.card + rates.QUESTION_TOKENS, 0, 0)
    cued = replace(asked, prompt=rates.QUESTION_TOKENS, count=round(count * 1.3))
    sides = ((stage.teacher, asked, cards.card), (stage.user, cued, rates.QUESTION_TOKENS / 2))
    return _beside(
        *(
            _answering(one.model, one.compute, known, items, one.decoding.max_new_tokens, shared)
            for one, items, shared in sides
        )
    )


def _taught_tokens(stage: SftStage, known: Knowns) -> float:
    if stage.teacher:
        return stage.teacher.writing.thought_tokens + stage.teacher.writing.reply_tokens
    taught = known.probes(stage.result())[0] if stage.probing else known.items("train", stage.result())
    return taught.reference + rates.THOUGHT_TOKENS * (stage.style.form != "plain")


def _reply_tokens(model: AnyModel, known: Knowns, limit: int) -> float:
    known.assume("A model that SFT taught writes as much as its examples hold, and any other all its `max_new_tokens`.")
    while isinstance(model, Model) and model.trained:
        if isinstance(model.trained, SftStage):
            return min(_taught_tokens(model.trained, known), limit)
        model = model.trained.start
    return limit


def _answered(stage: RepliesStage, known: Knowns) -> tuple[Items, float]:
    name = f"items_{stage.benchmark}"
    most = None if known.sample(name) else stage.split.benchmarks[stage.benchmark].max_items
    return known.items(name, stage.model, most), _reply_tokens(stage.model, known, stage.decoding.max_new_tokens)


def _talked(stage: ConversationsStage, known: Knowns) -> tuple[Items, float, float]:
    """Every turn as an item, and the tokens that the model and the user write in one."""
    chosen, model = stage.chosen, stage.voice.model
    items, said = known.items(chosen.split, model, chosen.max_items), stage.user.decoding.max_new_tokens
    reply = _reply_tokens(model, known, stage.voice.decoding.max_new_tokens)
    prompt = items.prompt + (chosen.turns - 1) / 2 * (reply + said)
    return replace(items, count=items.count * chosen.turns, prompt=prompt), reply, said


def _answering(
    model: AnyModel, compute: ComputeSettings, known: Knowns, items: Items, reply: float, shared: float = 0
) -> Cost:
    if not isinstance(model, Model):
        known.assume(f"A server answers a call in {rates.CALL_SECONDS:g} seconds.")
        return calling(model.base.settings, items.count, items.prompt, reply)
    loaded = known.loaded(model.base, compute.dtype)
    work = loaded.load() + loaded.sample(items.count, items.prompt, 1, reply, compute, shared)
    adapted = bool(model.trained and model.trained.settings()["lora"])
    return _holding(work, loaded.weights_gb * (1 + adapted))


def _rewarding(rewards: Rewards, known: Knowns, replies: float, length: float, gpus: int = 1) -> Cost:
    """Each of the `gpus` has its own copy of a local judge."""
    if rewards.characters and rewards.characters.judge:
        known.assume(f"A character's rubric has {rates.CRITERIA_A_CHARACTER} criteria for its judge.")
    asked = rewards.questions(rates.CRITERIA_A_CHARACTER)
    costs = ((_judging(judge, known, replies * count, length), judge.devices) for judge, count in asked.items())
    return _beside(*(replace(cost, seconds=cost.seconds / gpus) if local else cost for cost, local in costs))


def _judging(judge: StudyJudge, known: Knowns, cases: float, length: float) -> Cost:
    if judge.members:
        return _beside(*(_judging(member, known, cases, length) for member in judge.members))
    known.assume("No verdict is cached yet, and none is asked for twice.")
    read = length + rates.QUESTION_TOKENS
    if isinstance(judge.source, EndpointSource):
        known.assume(f"A server answers a call in {rates.CALL_SECONDS:g} seconds.")
        cost, price = calling(judge.source.settings, cases, read, rates.VERDICT_TOKENS), judge.source.settings.price
        paid = price.of(round(cost.tokens_read), round(cost.tokens_written)) if price else 0
        return replace(cost, judge_calls=cases, judge_cost=paid)
    if isinstance(judge.source, ModelSource):
        model = known.loaded(judge.source, judge.chosen.dtype)
        return _holding(model.load() + model.read(cases * read, read) + Cost(judge_calls=cases), model.weights_gb)
    return Cost(judge_calls=cases, seconds=cases * rates.LIGHT_VERDICT_SECONDS * (not known.machine.gpus))


def _questions(stage: VerdictsStage, known: Knowns) -> float:
    """How many a judge is asked about each item. Authors' templates ask one."""
    if stage.examination.sources() or not (sample := known.sample(f"items_{stage.replies.benchmark}")):
        return 1
    questions = stage.examination.open(known.run)
    return fmean(len(questions(prompt, "")) for prompt in sample)


def _holding(cost: Cost, gigabytes: float) -> Cost:
    return replace(cost, memory_gb=cost.memory_gb + gigabytes)


def _beside(*costs: Cost) -> Cost:
    """In turn, by models that are on the device together."""
    return replace(in_turn(costs), memory_gb=sum(cost.memory_gb for cost in costs))
