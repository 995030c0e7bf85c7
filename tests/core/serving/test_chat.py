import pytest

from rpa_core.config.data import PromptSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.data.card import Card
from rpa_core.models.weights import Weights
from rpa_core.serving.chat import ChatSession, Steering


@pytest.fixture
def chat(tiny_model):
    style, decoding = PromptSettings(form="plain").style(taught=True), DecodingSettings(temperature=1, max_new_tokens=6)
    return ChatSession(Weights(tiny_model), style, Card("Ann", "Ann", "A baker."), [], decoding, "float32")


def test_the_samplers_tokens_are_watched_as_they_come(chat):
    seen = []
    said = chat.reply("Hi.", seen.append)
    assert len(seen) == 6 and len(set(seen)) > 1 and all(said.words.reply.startswith(one.reply) for one in seen)


def test_steering_keeps_and_remembers_the_best_scored_reply_and_shows_no_other(chat):
    asked, seen = [], []

    def score(prompt, replies):
        asked.append((prompt, replies))
        return [None, -0.5, -0.1, -0.3]

    first, _ = (chat.reply(text, seen.append, Steering(4, score)) for text in ("Hi.", "And?"))
    (_, replies), (second, _) = asked
    assert len(set(replies)) == 4 and first.words.reply == replies[2] and not seen
    assert [turn.text for turn in second.turns] == ["Hi.", replies[2], "And?"]
