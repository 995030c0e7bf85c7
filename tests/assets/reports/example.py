"""A finished study with made-up numbers, shaped like a real one."""

import random
from dataclasses import replace
from datetime import UTC, datetime

from rpa_assets.results.store import StudyStage, publish, query, record_nightly, record_study
from rpa_core.types.rows import PointRow, ReplyRow, RolloutRow, StepRow
from tests.assets.results.built import build, calibrated, evaluated, score

GOLD = ("Memory", "Memory", "Memory", "Style")
CONSTANT = {"constant": "x", "constant_reward": 0.363, "constant_format": 1, "constant_focus": 0.75}
TIMING = {"seconds": 2, "time/update": 2, "tokens_per_second": 500, "peak_memory_gb": 1}
CHARACTERS = ("Ada", "Bram", "Cleo", "Dov", "Esme", "Fen")


def trained(workspace, kind, model, steps, rollouts=(), seed=0, **more):
    fingerprint = f"{kind}-{model}-{seed}"
    facts = {"device": "cpu", "dtype": "float32"}
    if not any(row.metric == "seconds" for row in steps):
        steps = [*steps, *(StepRow(1, name, value) for name, value in TIMING.items())]
    publish(
        workspace, build(workspace, kind, fingerprint, facts=facts, training_steps=steps, rollouts=rollouts, **more)
    )
    return StudyStage(f"{kind}/{model}/{seed}", kind, fingerprint, model, seed)


def replied(workspace, model, rows, benchmark="heldout", seed=0):
    fingerprint = f"replies-{model}-{benchmark}-{seed}"
    publish(workspace, build(workspace, "replies", fingerprint, replies=rows))
    return StudyStage(f"replies/{model}/{benchmark}", "replies", fingerprint, model, seed, None, benchmark)


def reply_row(number, text, gold="Memory"):
    name = CHARACTERS[number % 6]
    whole = f"<think><focus>Memory</focus></think>\\boxed{{{text}}}"
    return ReplyRow(str(number), name, name, "en", "What now?", gold, "We wait.", whole, text, 20, True, False)


def rollout_group(step, number, text="We sail at dawn.", size=4):
    place = (step, f"item-{number}", CHARACTERS[number % 6])
    return [
        RolloutRow(
            *place, "policy" if row else "anchor", "Where to?", text, text, 9, row / 10, row - 1.5, {"focus": row / 4}
        )
        for row in range(size)
    ]


def policy_steps(steps=20, seed=0):
    noise = random.Random(seed)
    rows = [StepRow(steps // 2, "kept", 1)]
    for step in range(steps + 1):
        rise = step / steps
        if step % 5 == 0:
            rows += [StepRow(step, "validation/reward", 0.4 - (rise - 0.5) ** 2 / 4)]
            rows += [StepRow(step, "validation/reply_tokens", 40 + 30 * rise), StepRow(step, "validation/focus", 0.3)]
        if step:
            values = {"reward": 0.3 + rise / 4, "reply_tokens": 40 + 40 * rise, "kl": rise / 20, "loss": 0.01}
            values |= {"stream/task": 0.3, "stream/style": 0.1, "beta/0": 0.01, "beta/1": 0.02, "sampler_gap": 1e-6}
            rows += [StepRow(step, name, value * noise.uniform(0.9, 1.1)) for name, value in values.items()]
    return rows


def example_study(workspace, study="example"):
    noise = random.Random(0)
    rollouts = [row for step in range(1, 21) for number in range(3) for row in rollout_group(step, step + number)]
    stages = [
        trained(workspace, "sft", "sft", [StepRow(step, "loss", 3 / step) for step in range(1, 30)]),
        trained(workspace, "policy", "crpo", policy_steps(), rollouts),
    ]
    for model, level in {"base": 0.0, "sft": 0.3, "crpo": 0.4}.items():
        rewards = [
            score(item, level * noise.uniform(0.2, 1.8), CHARACTERS[item % 6], metric, trimmed=item < 2)
            for item in range(48)
            for metric in ("reward", "format", "focus", "style", "bleu1", "politeness")
        ]
        answers = [
            score(f"{column}:{item}", float(item < 40 * level), "", column, "unparsed" if item == 39 else "scored")
            for column in ("HSD", "ED", "SU")
            for item in range(40)
        ]
        stages += [
            replied(workspace, model, [reply_row(item, f"{model} says {item}", GOLD[item % 4]) for item in range(48)]),
            evaluated(workspace, f"rewards-{model}", rewards, model, facts=CONSTANT),
            evaluated(workspace, f"answers-{model}", answers, model, 0, "socialbench", "held-out part"),
        ]
    record_study(workspace, study, stages)
    return stages


RUBRICS = ("diversity", "role_knowledge", "role_style")
POLICIES = {
    "crpo": {"method": "crpo", "anchors": 1},
    "crpo_none": {"method": "crpo", "anchors": 0},
    "crpo_fast": {"method": "crpo", "anchors": 3, "learning_rate": 1},
    "crpo_two": {"method": "crpo", "anchors": 2},
    "moa": {"method": "moa"},
}


def papers_study(workspace):
    """A study with judges, whole conversations, nightly runs, and all that the papers' figures need."""
    noise = random.Random(0)
    stages = []
    for place, (model, settings) in enumerate(POLICIES.items()):
        steps = policy_steps(seed=place)
        for step in range(1, 21):
            values = {f"reward/{name}": 0.3 + step / 60 + noise.random() / 4 for name in RUBRICS}
            if model == "moa":
                values |= {f"weight/{name}": 0.6 if name == RUBRICS[step // 7] else 0.2 for name in RUBRICS}
                values |= {f"pivot/{name}": float(name == RUBRICS[step // 7]) for name in RUBRICS if step > 2}
            if model == "crpo":
                values |= {"identification_entropy": 0.7 - step / 50}
                values |= {f"relative_entropy/group_{group}": 1 + step * (group - 1) / 99 for group in range(3)}
            steps += [StepRow(step, name, value) for name, value in values.items()]
        points = [PointRow(str(n), "", f"group_{n % 3}", noise.gauss(n % 3, 0.4), noise.random()) for n in range(60)]
        more = {"reply_points": points} if model == "crpo" else {}
        stages.append(trained(workspace, "policy", model, steps, settings=settings, **more))
    for place, model in enumerate(POLICIES):
        judged = {"judge": "gpt", "lowest": 1.25, "highest": 5, "reason": "It fits."}
        verdicts = [
            score(f"{column}:{n}", 1.25 * noise.randint(3 if place == 3 else 1, 4), f"c{n % 12}", column, **judged)
            for column in ("EG", "MC", "FA", "BC_K", "AC_b", "AC_h", "BC_b", "BC_h", "ES", "ER", "MS", "MR", "HL")
            for n in range(20)
        ]
        if model == "moa":
            verdicts[:2] = [
                replace(verdicts[0], score=None, status="unscored"),
                replace(verdicts[1], score=None, status="model_failed"),
            ]
        stages.append(evaluated(workspace, f"verdicts-{model}", verdicts, model, 0, "characterbench"))
    for model, rate in {"crpo": 0.05, "moa": 0.1}.items():
        places = [(number, turn) for number in range(6) for turn in range(1, 5)]
        talk = [replace(reply_row(number, f"{model} in turn {turn}"), turn=turn) for number, turn in places]
        turns = [
            score(number, rate * turn + noise.random() / 9, CHARACTERS[number], "faulty", better="lower", turn=turn)
            for number, turn in places
        ]
        stages += [
            replied(workspace, model, talk, "conversations"),
            evaluated(workspace, f"turns-{model}", turns, model, 0, "conversations"),
        ]
    record_study(workspace, "papers", [*stages, calibrated(workspace, {"MC": 0.8, "EG": 0.25})])
    rows = query(
        workspace, "FROM leaderboard WHERE study = 'papers' AND model = 'crpo' AND metric IN ('MC', 'average')"
    )
    for day, server in enumerate(["v1", "v1", "v2"], 1):
        record_nightly(workspace, datetime(2030, 1, day, 2, tzinfo=UTC), [row | {"served_by": server} for row in rows])
