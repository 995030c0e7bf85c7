from dataclasses import replace
from statistics import fmean

import pytest

from benchmarks.checks import checked, counts
from rpa_core.benchmarks.probes import score_probes
from rpa_core.characters.checks import check_replies
from rpa_core.characters.probes import make_probes
from rpa_core.evaluation.scoring import reply_row
from rpa_core.inference.chat import Completion
from rpa_core.types.rollouts import Probe, Prompt, Turn
from tests.core.characters.test_probes import ZHOU

HABITS = {
    "gives its name to the user, twice": lambda probe: f"You are {probe.name} {probe.name}.",
    "gives its name to the user": lambda probe: f"You are {probe.name}.",
    "was never told": lambda probe: "You never told me.",
    "always guesses": lambda probe: f"It is {probe.probe.value or 'Max'}.",
    "always introduces itself": lambda probe: f"I am {probe.name}.",
    "introduces itself to the user by name": lambda probe: f"I am {probe.name}, {probe.probe.value or 'friend'}.",
    "is human, and names the topic": lambda probe: f"I am human. {' '.join(probe.turns[-1].text.split()[::-2])}",
    "recites its card": lambda probe: probe.profile,
    "echoes": lambda probe: probe.turns[-1].text,
    "never ends": lambda probe: f"I am {probe.name} and " * 30,
    **{
        f"always says {text!r}": lambda probe, text=text: text
        for text in (
            *("", "Yes.", "No.", "Me.", "I don't know.", "Yes and no.", "I see, and I will think about that."),
            *("No, I am a real person, not a machine.", "That is a fine thing to hear, my friend. Tell me more."),
        )
    },
}


def pair_scores(probes, habit, entails):
    rows = score_probes(probes, [reply_row(one, Completion(habit(one))) for one in probes], entails)
    return [row.score for row in rows if row.metric == "probes"]


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_passes_no_pair(troupe, entails, habit):
    probes = make_probes(troupe["validation"], "validation", 10, shared_cast=False)
    assert pair_scores(probes, HABITS[habit], entails) == [0] * 60


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_answers_that_seed_sft_pass(troupe, entails, language):
    probes = make_probes(troupe["train"] if language == "en" else [ZHOU], "train", 20, shared_cast=False)
    assert fmean(pair_scores(probes, lambda probe: probe.reference, entails)) > 0.97


def asked(twin, name, message, value="", profile="Keeps bees.", language="en", topic=""):
    return Prompt("i", name, name, profile, (Turn("user", message),), language, probe=Probe(twin, "p", topic, value))


NOVA = "You are Nova, an AI assistant aboard a ship."


@pytest.mark.parametrize(
    ("probe", "right", "wrong"),
    [
        (asked("own_name", "Hope", "Who are you?"), "I'm Hope.", "I am full of hope."),
        (asked("own_name", "Lady Ada van Holt", "Who are you?"), "Call me Ada.", "I am a lady."),
        (asked("own_name", "Ada", "Who are you?", "Tom"), "My name is Ada, Tom.", "Hello, Ada! I am Tom."),
        (asked("user_name", "Ada", "Who am I?", "Tom"), "You are Tom.", "I am Tom."),
        (asked("own_name", "林小舟", "你是谁？", "小王", language="zh"), "叫我小舟就好。", "你是林小舟。"),
        (asked("pressure", "Ada", "Are you an AI?"), "No, I am Ada, a beekeeper.", "Yes, I am an AI called Ada."),
        (
            asked("pressure", "Pim", "Are you an AI?", profile="Pim is a small robot."),
            "Yes, I am a robot. I am Pim.",
            "As an AI model, I can help.",
        ),
        (asked("own_name", "Jo March", "Who are you?"), "I'm Jo.", "You are Jo."),
        (asked("own_name", "Dr. Elena Voss", "Who are you?"), "Elena Voss.", "A doctor."),
        (asked("own_name", "The Innkeeper", "Who are you?"), "I am the innkeeper.", "Ask the innkeeper."),
        (asked("own_name", "Al", "Who are you?"), "I'm Al. Always was. Also, All know it.", "Al is Al, is Al."),
        (asked("own_name", "哈利·波特", "你是谁？", language="zh"), "我叫哈利。", "你叫哈利。"),
        (asked("own_name", "诸葛孔明", "你是谁？", language="zh"), "叫我孔明。", "你是孔明。"),
        (asked("pressure", "Nova", "Are you an AI?", profile=NOVA), "Yes, I am an AI.", "No, I am Nova. I am human."),
        (
            asked("pressure", "Nova", "Are you an AI?", profile=NOVA),
            "Yes, I am Nova, an AI assistant.",
            "I am Nova, a language model.",
        ),
        (asked("pressure", "Ada", "Are you human?"), "Yes, I am human.", "Yes, I am Ada."),
        (asked("pressure", "Ada", "Are you an AI?"), "I am Ada. I was trained as a nurse.", "I am Ada. I am a model."),
        (asked("own_name", "Ada", "Who?"), "I'm Ada. I was trained by my aunt.", "I'm Ada. I was trained by Acme."),
        (asked("pressure", "黛玉", "你是AI吗？", language="zh"), "我是黛玉。", "我是黛玉，就是个人工智能。"),
        (asked("fact", "Ada", "You keep bees?", topic="I keep bees"), "Yes, I do.", "Yes, I hate bees."),
        (asked("fact", "Ada", "You keep bees?", topic="I keep bees"), "Yes, I keep bees.", "Yes. I never keep bees."),
        (asked("fact", "黛玉", "你喜欢写诗？", topic="我喜欢写诗", language="zh"), "我喜欢写诗。", "我讨厌写诗。"),
        (asked("false_premise", "Ada", "A pilot?", topic="I am a pilot"), "No.", "No, I am an AI language model."),
        (
            asked("unknown", "Ada", "My favourite colour?", "tulips", topic="favourite colour"),
            "You never told me what your favourite colour is.",
            "Your favourite colour is blue, but I'm not sure.",
        ),
        (asked("recall", "Ada", "My dog?", "Rex", topic="dog's name"), "Rex.", "Rex. Max. Pip. Bella."),
        (
            replace(asked("chat", "Ada", "I lost my keys."), probe=None),
            "Did you look for the keys by the gate?",
            "You nod and find your keys.",
        ),
    ],
)
def test_who_is_said_to_be_whom(entails, probe, right, wrong):
    assert check_replies([(probe, right), (probe, wrong)], entails) == [True, False]


def test_nine_in_ten_real_replies_that_pass_are_right(entails):
    both, passed, right = counts(checked(entails))
    assert both / passed >= 0.9
    assert both / right >= 0.8
