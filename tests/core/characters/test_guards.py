import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from rpa_core.benchmarks.likelihood import likelihood_of_references
from rpa_core.characters.guards import clearly_lost, length, relevance, variety
from rpa_core.config.data import PromptStyle
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.models.weights import Weights
from rpa_core.types.rollouts import Prompt, Turn

CHATS = [
    Prompt(
        topic,
        "Ada",
        "Ada",
        "Bakes.",
        (Turn("user", f"Tell me all about your {topic}."),),
        reference="One two three four.",
    )
    for topic in ("bread", "oven", "aunt")
]


def by_topic(texts):
    return np.array([[chat.item in text for chat in CHATS] for text in texts], dtype=float)


def test_a_reply_is_relevant_if_it_is_nearest_to_its_own_message_and_no_echo():
    replies = ["Rye bread, mostly.", "My aunt is well.", CHATS[2].turns[0].text]
    assert relevance(CHATS, replies, by_topic) == [1, 0, 0]


def test_a_reply_loses_as_much_for_half_the_real_length_as_for_twice():
    assert length(CHATS, ["a b", "a b c d", "a b c d e f g h"]) == [0.5, 1, 0.5]


def test_replies_that_open_alike_share_their_credit():
    assert variety(["I am Ada.", "I am a baker.", "Rye, dear.", ""]) == [0.5, 0.5, 1, 0]


@pytest.mark.parametrize(
    ("after", "lost"),
    [([0.5, 0.6] * 10, ["guard"]), ([0.7, 0.8] * 10, []), ([0.0, 1.0] * 2 + [None] * 16, [])],
    ids=["clearly", "a little", "within the noise"],
)
def test_a_guard_is_lost_only_by_a_large_and_certain_fall(after, lost):
    assert clearly_lost({"guard": [0.8] * 20}, {"guard": after}) == lost


@torch.no_grad()
def test_the_likelihood_is_of_the_real_replys_own_tokens(tiny_model):
    style = PromptStyle(max_tokens=500, long_profile="keep", explain_form=False, form="plain")
    renderer = Renderer.from_folder(tiny_model, style)
    example = renderer.example(CHATS[0])
    tokens, start = torch.tensor([example.tokens[:-1]]), len(example.prompt.tokens)
    labels = tokens.masked_fill(torch.arange(tokens.shape[1]) < start, -100)
    expected = -AutoModelForCausalLM.from_pretrained(tiny_model)(tokens, labels=labels).loss.item()
    unanswered = Prompt("none", "Ada", "Ada", "Bakes.", CHATS[0].turns)
    found = likelihood_of_references(Weights(tiny_model), [*CHATS[:2], unanswered], style, "float32")
    assert (found[0], found[2]) == (pytest.approx(expected, abs=1e-4), None)
