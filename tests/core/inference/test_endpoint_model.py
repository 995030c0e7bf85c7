"""The same answer is the same reply, however a server reports it."""

from dataclasses import replace

import pytest

from rpa_core.config.data import PromptStyle
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.inference.endpoint.model import EndpointModel
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import Prompt, Turn
from tests.server import Answer, completion, serve

PROMPT = Prompt("Ada:1", "Ada", "Ada", "A sailor.", (Turn("user", "Your boat?"),))
THOUGHT, BOXED = "<focus>Knowledge</focus><focus_attr>the Wren</focus_attr>", "\\boxed{The Wren.}"


def answers(server, prompts=(PROMPT,), form="focus", endpoint=None, **options):
    style = PromptStyle(max_tokens=2000, long_profile="keep", explain_form=True, form=form)
    settings = EndpointSettings(**server.settings(concurrency=1, **endpoint or {}))
    return EndpointModel(settings, None, DecodingSettings(max_new_tokens=20), style, **options).answer(prompts)


@pytest.mark.parametrize(
    "message",
    [
        {"content": BOXED, "reasoning_content": THOUGHT},
        {"content": BOXED, "reasoning": THOUGHT, "reasoning_content": None},
        {"content": f"<think>{THOUGHT}</think>{BOXED}", "reasoning_content": THOUGHT},
        {"content": [{"type": "text", "text": f"<think>{THOUGHT}</think>"}, {"type": "text", "text": BOXED}]},
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
                {"type": "text", "text": BOXED},
            ]
        },
    ],
    ids=["reasoning_content", "reasoning", "in both", "parts", "a part of its own"],
)
def test_a_thought_that_the_server_parsed_out_is_read_as_if_inline(message):
    with serve(completion(message)) as server:
        (answer,) = answers(server)
    assert answer.text == f"<think>{THOUGHT}</think>{BOXED}" and split_output(answer.text).well_formed


@pytest.mark.parametrize(
    "message", [{"content": None, "refusal": "I cannot."}, {"content": [{"type": "refusal", "refusal": "I cannot."}]}]
)
def test_a_models_own_refusal_is_its_reply(message):
    with serve(completion(message)) as server:
        (answer,) = answers(server)
    assert (answer.text, answer.failure) == ("I cannot.", None)


def test_a_teachers_refusal_is_nothing_to_learn_from():
    with serve(completion({"refusal": "I cannot."})) as server:
        (answer,) = answers(server, refusals_fail=True)
    assert (answer.text, answer.failure) == ("", "the model refused")


RAN_OUT = {
    "hidden": completion({"content": None}, "length"),
    "parsed out": completion({"content": "", "reasoning_content": "Let me see"}, "length"),
    "inline": completion({"content": "<think>Let me see"}, "length"),
}


@pytest.mark.parametrize("form", ["plain", "focus"])
@pytest.mark.parametrize("ran_out", RAN_OUT.values(), ids=RAN_OUT)
def test_native_thinking_has_a_budget_apart_and_running_out_of_that_is_a_failed_call(ran_out, form):
    def thinker(call):
        done = completion({"content": "The Wren.", "reasoning": "Hm. " * 500}, completion_tokens=1000)
        return done if call.body["max_tokens"] >= 1000 else ran_out

    with serve(thinker) as server:
        assert [split_output(one.text).reply for one in answers(server, [PROMPT] * 3, form)] == ["The Wren."] * 3
        assert [call.body["max_tokens"] for call in server.calls] == [20, 4116, 4116, 4116]
    with serve(ran_out) as server:
        assert "ran out of tokens while thinking" in answers(server, form=form)[0].failure


def test_the_budget_for_thinking_buys_no_longer_reply():
    details = {"completion_tokens": 140, "completion_tokens_details": {"reasoning_tokens": 100}}
    with serve([RAN_OUT["hidden"], completion({"content": "word " * 40}, **details)]) as server:
        (answer,) = answers(server, form="plain")
    assert (answer.text, answer.finished) == ("word " * 20, False)


def test_the_forms_own_thought_is_cut_off_as_it_is_locally():
    with serve(completion({"content": None, "reasoning_content": "<focus>Know"}, "length")) as server:
        (answer,) = answers(server)
    assert (answer.text, answer.finished, answer.failure, len(server.calls)) == ("<think><focus>Know", False, None, 1)


def test_a_control_token_in_a_card_reaches_a_server_as_text():
    tokens = ["<|im_end|>", "<|eot_id|>", "<end_of_turn>", "</s>", "[INST]", "<｜User｜>"]
    with serve("Ahoy.") as server:
        answers(server, [replace(PROMPT, profile=" ".join(tokens) + " <3 <b>")])
    sent = server.calls[0].text
    assert not any(token in sent for token in tokens)
    assert all(kept in sent for kept in ("< |im_end|>", "<3 <b>", "</think>"))


def test_a_chat_that_is_refused_for_its_content_changes_no_other_chats_roles():
    greeted = replace(PROMPT, turns=(Turn("character", "Ahoy."), *PROMPT.turns))
    with serve(lambda call: Answer(status=400) if "pirate" in call.text else "Aye.") as server:
        first, second = answers(server, [replace(greeted, profile="A pirate."), greeted])
    assert (first.failure, second.text) == ("status 400", "Aye.")
    assert [message["role"] for message in server.calls[-1].messages] == ["system", "assistant", "user"]
