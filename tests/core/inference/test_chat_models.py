from dataclasses import replace

import pytest

from rpa_core.config.data import PromptStyle
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.evaluation.scoring import reply_facts, reply_row, reply_warnings
from rpa_core.inference.chat import CachedModel
from rpa_core.inference.endpoint.model import EndpointModel
from rpa_core.inference.local_model import StoredModel
from rpa_core.models.weights import Weights
from rpa_core.types.rollouts import Prompt, Turn
from tests.server import Answer, serve
from tests.tiny import tiny_network, with_random_lora

PROMPTS = [Prompt(f"Ada:{n}", "Ada", "Ada", "A sailor.", (Turn("user", f"Hi {n}"),)) for n in range(1, 7)]
STYLE = PromptStyle(max_tokens=120, long_profile="keep", explain_form=False)
COMPUTE = ComputeSettings(dtype="float32")


def quietly(*_):
    pass


def rows_of(speaker, prompts):
    return list(map(reply_row, prompts, speaker.answer(prompts, quietly)))


@pytest.fixture
def local(tmp_path_factory):
    def speaker(weights, **decoding):
        backend = StoredModel(weights, COMPUTE, DecodingSettings(max_new_tokens=8, **decoding), STYLE)
        return CachedModel(backend, tmp_path_factory.mktemp("answers") / "answers.jsonl")

    return speaker


def served(server, file, **decoding):
    return CachedModel(
        EndpointModel(EndpointSettings(**server.settings()), None, DecodingSettings(**decoding), STYLE), file
    )


def test_a_trimmed_item_is_marked_and_cut_off_replies_are_reported(local, tiny_model):
    long = replace(PROMPTS[1], turns=(Turn("user", "Hello."), Turn("character", "Ahoy.")) * 100 + PROMPTS[1].turns)
    speaker = local(Weights(tiny_model))
    rows = rows_of(speaker, [PROMPTS[0], long])
    assert [(row.item, row.query, row.trimmed) for row in rows] == [("Ada:1", "Hi 1", False), ("Ada:2", "Hi 2", True)]
    assert speaker.facts()["prompts_trimmed"] == 1
    assert "2 of 2 replies were cut off" in reply_warnings(rows, 8)[0]


def test_a_stored_answer_to_a_prompt_that_was_trimmed_turn_by_turn_is_written_again(tiny_model, tmp_path):
    long = replace(PROMPTS[1], turns=(Turn("user", "Hello."), Turn("character", "Ahoy.")) * 100 + PROMPTS[1].turns)
    file = tmp_path / "answers.jsonl"

    def calls():
        backend = StoredModel(Weights(tiny_model), COMPUTE, DecodingSettings(max_new_tokens=2), STYLE)
        speaker = CachedModel(backend, file)
        rows_of(speaker, [PROMPTS[0], long])
        return speaker.facts().get("calls", 0)

    assert [calls(), calls()] == [2, 0]
    file.write_text(file.read_text().replace(', "strides": true', ""))
    assert [calls(), calls()] == [1, 0]


def test_an_items_reply_depends_on_the_seed_and_not_on_the_other_items(local, tiny_model):
    weights = Weights(tiny_model)
    together = rows_of(local(weights, temperature=1), PROMPTS)
    assert rows_of(local(weights, temperature=1), PROMPTS[4:5]) == together[4:5]
    assert rows_of(local(weights, temperature=1, seed=1), PROMPTS[4:5]) != together[4:5]


def test_a_reply_is_what_follows_the_thought_whoever_opened_it(tmp_path):
    texts = ["<think>a</think>b", "a</think>b", "<think>a", "<think></think>b", "b"]
    with serve(lambda call: texts[int(call.messages[-1]["content"].removeprefix("Hi ")) - 1]) as server:
        rows = rows_of(served(server, tmp_path / "answers.jsonl"), PROMPTS[:5])
    assert [(row.text, row.reply) for row in rows] == list(zip(texts, ["b", "b", "", "b", "b"], strict=True))


def test_the_adapter_answers_and_not_its_base(local, tiny_model, tmp_path):
    with_random_lora(tiny_network()).save_pretrained(tmp_path)
    assert rows_of(local(Weights(tiny_model, adapter=tmp_path)), PROMPTS) != rows_of(
        local(Weights(tiny_model)), PROMPTS
    )


def test_a_failed_call_costs_no_other_reply_and_is_all_that_is_asked_again(tmp_path):
    file = tmp_path / "answers.jsonl"
    with serve(lambda call: Answer(status=500) if "Hi 2" in call.text else "<think>Hm.</think>Ahoy.") as server:
        rows = rows_of(served(server, file), PROMPTS)
        assert [(row.reply, row.failure) for row in rows[:3]] == [("Ahoy.", None), ("", "status 500"), ("Ahoy.", None)]
        assert reply_facts(rows) == {"items": 6, "unfinished": 0, "unscored": 1, "served_by": "fake-1"}
        assert reply_warnings(rows, 8) == ["1 of 6 replies are missing (1 × status 500). The next run asks again."]
        server.answer, server.calls, server.served_by = "Late.", [], "fake-2"
        rows = rows_of(served(server, file), PROMPTS)
    assert [call.messages[-1]["content"] for call in server.calls] == ["Hi 2"]
    assert [row.reply for row in rows] == ["Ahoy.", "Late.", *["Ahoy."] * 4]
    assert reply_warnings(rows, 8) == ["The server answered as several models: fake-1, fake-2."]


def test_an_answer_that_a_kill_cut_off_is_asked_again(tmp_path):
    file = tmp_path / "answers.jsonl"
    with serve("你好") as server:
        rows_of(served(server, file), PROMPTS)
        file.write_bytes(file.read_bytes()[: file.read_bytes().rindex("好".encode()) + 1])
        for _ in range(2):
            assert {row.reply for row in rows_of(served(server, file), PROMPTS)} == {"你好"}
    assert len(server.calls) == 7


def test_a_server_gets_a_seed_for_each_item_only_when_replies_are_sampled(tmp_path):
    with serve("Ahoy.") as server:
        rows_of(served(server, tmp_path / "greedy", top_p=0.5), PROMPTS[:1])
        rows_of(served(server, tmp_path / "sampled", temperature=0.7, top_p=0.5, max_new_tokens=9), PROMPTS[:2])
    greedy, first, second = (call.body for call in server.calls)
    assert greedy.keys().isdisjoint({"seed", "top_p"})
    assert (first["temperature"], first["top_p"], first["max_tokens"]) == (0.7, 0.5, 9)
    assert first["seed"] != second["seed"]
