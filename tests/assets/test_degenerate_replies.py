"""Every metric, tried on replies that say nothing. To add a metric, add what scores it to `SCORERS`."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from zlib import crc32

import numpy as np
import pytest

from rpa_assets.results.comparisons import headline
from rpa_core.benchmarks.conversations import score_by_turn
from rpa_core.benchmarks.registry import BENCHMARKS
from rpa_core.config.rewards import SHIPPED_RUBRICS, RewardSettings, resolve_rewards
from rpa_core.envs.simulated_user import Conversation, Exchange, fact_for
from rpa_core.evaluation.metrics.rewards import score_rewards
from rpa_core.evaluation.scoring import reply_row
from rpa_core.inference.chat import Completion
from rpa_core.rewards.rubrics import RubricReward
from rpa_core.rewards.vector import RewardVector
from rpa_core.rubrics.files import load_rubric
from rpa_core.types.output_format import write_thought
from rpa_core.types.rollouts import Prompt, Turn
from rpa_core.types.words import tokenize

PROFILE = "Ann bakes rye bread at dawn. Her oven came from her aunt. She fears the river. She sells honey on Sundays."
# The user's turn, the gold focus, the reference, and a fair reply in other words.
ITEMS = [
    ("What bread do you bake?", "Knowledge", "I bake rye, always at dawn.", "Rye is the bread I bake at dawn, dear."),
    ("Who gave you that oven?", "Memory", "My aunt left the oven to me.", "It was my aunt who left me that oven."),
    ("Will you cross the river?", "Emotion", "I fear the river too much.", "No, I fear the river too much to cross."),
    ("When do you sell honey?", "Style", "I sell my honey on Sundays.", "On Sundays, dear: I sell my honey then."),
]
PROMPTS = [
    Prompt(f"a:{n}", "Ann", "Ann", PROFILE, (Turn("user", asked),), focus=(focus,), reference=reference)
    for n, (asked, focus, reference, _) in enumerate(ITEMS)
]
FAIR = {asked: fair for asked, *_, fair in ITEMS}

# Each is what a model replies to a prompt.
DEGENERATE = {
    "empty": lambda prompt: "",
    "one word": lambda prompt: "Me.",
    "one word, never the same": lambda prompt: f"{tokenize(prompt.turns[-1].text)[-1]}!",
    "constant": lambda prompt: "I see, and I will think about that.",
    "echoed": lambda prompt: prompt.turns[-1].text,
    "echoed profile": lambda prompt: prompt.profile,
    "endless": lambda prompt: f"my {tokenize(prompt.turns[-1].text)[-1]} and " * 60,
}


def fair(prompt):
    """A right answer in the character's own words. It knows what the prompt says."""
    if prompt.answers:
        return f"I would say {prompt.answers[0]}."
    return FAIR.get(prompt.turns[-1].text) or f"You told me that it was {fact_for(PROMPTS[0]).answer}."


def replies(model, prompts=PROMPTS):
    """All keep the form. Only the fair model has read the prompt for its focus."""
    rows = []
    for prompt in prompts:
        thought = write_thought(prompt.focus if model is fair else ["Style"], "x")
        rows.append(reply_row(prompt, Completion(f"{thought}\\boxed{{{model(prompt)}}}")))
    return rows


def rubrics(model):
    settings = {"built_in": RewardSettings(weight=0)} | dict.fromkeys(SHIPPED_RUBRICS, RewardSettings(weight=1))
    rewards = {name: RubricReward(load_rubric(name, None)) for name in SHIPPED_RUBRICS}
    return score_rewards(PROMPTS, replies(model), RewardVector(resolve_rewards(settings), rubrics=rewards))


def socialbench(model):
    choices = [replace(one, column="SU", answers=(letter,)) for one, letter in zip(PROMPTS, "ABCD", strict=True)]
    prompts = [*choices, replace(PROMPTS[0], item="b:0", column="MEM", answers=("Tavish",))]
    return BENCHMARKS["socialbench"].score_replies(prompts, replies(model, prompts)).rows


def conversations(model):
    held = Conversation(PROMPTS[0], fact_for(PROMPTS[0]))
    for turn, asked in enumerate(FAIR, 1):
        said, aside = (Completion(model(held.prompt(turn, text))) for text in (asked, held.fact.question))
        held.exchanges.append(Exchange(asked, said, aside))
    return score_by_turn([held], len(FAIR))


# The benchmark, and what gives a model's rows on it.
SCORERS = {
    "built-in rewards": (
        "heldout",
        lambda model: score_rewards(PROMPTS, replies(model), RewardVector(resolve_rewards({}))),
    ),
    "shipped rubrics": ("heldout", rubrics),
    "rules": ("heldout", lambda model: BENCHMARKS["heldout"].score_replies(PROMPTS, replies(model)).rows),
    "rolemrc": ("rolemrc", lambda model: BENCHMARKS["rolemrc"].score_replies(PROMPTS, replies(model)).rows),
    "socialbench": ("socialbench", socialbench),
    "conversations": ("conversations", conversations),
}


@pytest.fixture(autouse=True)
def bag_of_words(monkeypatch):
    """Stands in for the sentence embedder."""

    def embed(folder, texts):
        vectors = np.zeros((len(texts), 512))
        for vector, text in zip(vectors, texts, strict=True):
            vector[[crc32(word.encode()) % 512 for word in tokenize(text)]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)

    monkeypatch.setattr("rpa_core.rewards.rubrics.embed", embed)


def merits(benchmark, rows):
    """The mean of each metric that can earn a verdict by default, turned so that more is better."""
    scores = defaultdict(list)
    for row in rows:
        if row.better != "neither" and headline({"benchmark": benchmark, "metric": row.metric, "judge": row.judge}):
            scores[row.metric].append(row.score if row.better == "higher" else -row.score)
    return {metric: fmean(own) for metric, own in scores.items()}


@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.parametrize("scorer", SCORERS)
def test_no_degenerate_reply_wins_ties_or_escapes_a_headline_metric(scorer, kind):
    benchmark, score = SCORERS[scorer]
    good, bad = merits(benchmark, score(fair)), merits(benchmark, score(DEGENERATE[kind]))
    assert good and good.keys() == bad.keys()
    assert {metric: (bad[metric], good[metric]) for metric in good if bad[metric] >= good[metric]} == {}
