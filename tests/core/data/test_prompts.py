from dataclasses import replace
from random import Random

import pytest
from trl import chat_template_utils

from rpa_core.config.data import PromptStyle
from rpa_core.data.card import Card
from rpa_core.data.prompts.renderer import Renderer, trimming_facts
from rpa_core.data.readers.chats import cut_items
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import SYSTEM, Prompt, Turn
from tests.tiny import CHATML, save_tiny_model, tiny_tokenizer

TURNS = (
    Turn("character", "Ahoy."),
    Turn("user", "Who are you?"),
    Turn("character", "Ada."),
    Turn("user", "Your boat?"),
)
ADA = Prompt(
    "ada:0", "Ada", "Ada", "Sails the Wren.", TURNS, focus=("Knowledge",), attribute="the Wren", reference="The Wren."
)
TARGET = "<think><focus>Knowledge</focus><focus_attr>the Wren</focus_attr></think>\\boxed{The Wren.}"
OPENS_THOUGHT = CHATML.replace("assistant\n{% endif %}", "assistant\n<think>\n{% endif %}")
STRICT = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('alternate') }}{% endif %}"
    "{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
    "{% else %}{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
)
NO_MARKERS = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
TEMPLATES = {
    "chatml": (CHATML, "<|im_end|>"),
    "opens the thought": (OPENS_THOUGHT, "<|im_end|>"),
    "qwen3": (chat_template_utils.qwen3_chat_template, "<|im_end|>"),
    "strict alternation": (STRICT, "<|endoftext|>"),
    "no markers": (NO_MARKERS, "<|endoftext|>"),
}


def renderer(template=CHATML, max_tokens=2000, long_profile="keep", explain_form=False, context=None, form="focus"):
    style = PromptStyle(max_tokens=max_tokens, long_profile=long_profile, explain_form=explain_form, form=form)
    return Renderer(tiny_tokenizer(template), style, context)


def trained_text(example):
    return "".join(text for text, trained in example.parts if trained)


def test_a_prompt_is_the_profile_and_the_dialogue():
    assert renderer().prompt(ADA).text == (
        "<|im_start|>system\nYou are Ada. Stay in character.\nSails the Wren.<|im_end|>\n"
        "<|im_start|>assistant\nAhoy.<|im_end|>\n<|im_start|>user\nWho are you?<|im_end|>\n"
        "<|im_start|>assistant\nAda.<|im_end|>\n<|im_start|>user\nYour boat?<|im_end|>\n<|im_start|>assistant\n"
    )


@pytest.mark.parametrize(("template", "end"), TEMPLATES.values(), ids=TEMPLATES)
def test_the_end_of_turn_is_trained_and_the_prompt_is_not(template, end):
    example = renderer(template).example(ADA)
    assert trained_text(example) == TARGET.removeprefix("<think>" if template == OPENS_THOUGHT else "") + end
    assert all(text in example.parts[0][0] for text in ("Sails the Wren.", "Ahoy.", "Your boat?"))


@pytest.mark.parametrize("template", [template for template, _ in TEMPLATES.values()], ids=TEMPLATES)
@pytest.mark.parametrize("max_tokens", [2000, 90])
def test_a_training_prefix_is_the_inference_prompt_and_its_target_is_well_formed(template, max_tokens):
    render = renderer(template, max_tokens)
    example = render.example(ADA)
    first = example.trained.index(True)
    assert example.tokens[:first] == render.prompt(ADA).tokens
    assert render.text(example.tokens[first:]) == TARGET and split_output(TARGET).well_formed


@pytest.mark.parametrize("template", [CHATML, OPENS_THOUGHT, chat_template_utils.qwen3_chat_template])
def test_each_turn_of_a_chat_is_trained_under_the_prompt_that_the_stock_template_serves(template):
    """Qwen3's template writes the last turn of a chat otherwise than the earlier ones."""
    said = [("user", "Who are you?"), ("character", "Ada."), ("user", "Your boat?"), ("character", "The Wren.")]
    chat = [{"role": "system", "content": "You are Ada. Stay in character.\nSails the Wren."}]
    chat += [{"role": role.replace("character", "assistant"), "content": text} for role, text in said]
    for count in (1, 3):
        item = replace(ADA, turns=tuple(Turn(*turn) for turn in said[:count]), reference=said[count][1])
        example = renderer(template).example(item)
        stock = tiny_tokenizer(template).apply_chat_template(chat[: count + 1], add_generation_prompt=True)
        assert list(example.tokens[: example.trained.index(True)]) == stock["input_ids"]


def test_only_what_has_gold_is_trained():
    assert trained_text(renderer().example(replace(ADA, focus=(), attribute=None))) == "\\boxed{The Wren.}<|im_end|>"
    assert trained_text(renderer().example(replace(ADA, focus=()))).startswith("<think><focus_attr>the Wren<")
    assert trained_text(renderer().example(replace(ADA, reference=None))) == TARGET.removesuffix("The Wren.}")
    assert "<focus_attr>the</focus_attr>" in trained_text(renderer().example(ADA, attribute_tokens=4))


def test_200_turns_lose_the_oldest_whole_turns_and_keep_the_profile():
    turns = tuple(Turn("user" if index % 2 else "character", f"line {index:03}.") for index in range(200))
    render = renderer(max_tokens=300)
    rendered = render.prompt(replace(ADA, turns=turns))
    kept = turns[rendered.dropped_turns :]
    assert rendered.text == renderer().prompt(replace(ADA, turns=kept)).text and "line 199." in rendered.text
    assert len(rendered.tokens) <= 300
    assert trimming_facts([rendered, render.prompt(ADA)]) == {
        "prompts_trimmed": 1,
        "turns_dropped": 200 - len(kept),
        "prompts_cut": 0,
        "prompts_over_budget": 0,
    }


def test_a_growing_dialogue_loses_turns_only_when_it_must_and_then_about_a_quarter_of_its_room():
    random = Random(0)
    turns = tuple(Turn(("user", "character")[at % 2], "x" * random.randrange(20, 80)) for at in range(200))
    render, whole = renderer(max_tokens=2000), renderer(max_tokens=10**6)
    shown = {count: render.prompt(replace(ADA, turns=turns[:count])) for count in range(1, 200, 2)}
    moves = [(count, shown[count - 2].dropped_turns) for count in list(shown)[1:]]
    moves = [(count, before) for count, before in moves if shown[count].dropped_turns != before]
    assert 10 < len(moves) < 25
    for count, before in moves:
        assert len(whole.prompt(replace(ADA, turns=turns[before:count])).tokens) > 2000
        assert 1350 < len(shown[count].tokens) <= 2000


def test_an_item_of_a_long_chat_is_trimmed_as_the_whole_chat_is_when_it_is_served():
    random = Random(0)
    turns = tuple(Turn(("user", "character")[at % 2], "x" * random.randrange(20, 80)) for at in range(420))
    render, card = renderer(max_tokens=2000), Card("Ada", "Ada", ADA.profile)
    items = dict(zip(range(1, 420, 2), cut_items(card, "log", turns), strict=True))
    for at in range(191, 420, 12):
        assert render.prompt(items[at]).tokens == render.prompt(card.prompt("served", turns[:at])).tokens


def test_a_question_loses_only_the_turns_that_it_must():
    turns = tuple(Turn("user", f"line {index:03}.") for index in range(200))
    asked = replace(ADA, turns=turns, question="Who spoke first?")
    for limit in (500, 600, 700):
        assert limit - len("line 000.\n") < len(renderer(max_tokens=limit).prompt(asked).tokens) <= limit


def test_a_stride_does_not_take_a_long_turn_that_fits():
    turns = (Turn("user", "a" * 60), Turn("character", "b" * 800), Turn("user", "So?"))
    fitting = len(renderer().prompt(replace(ADA, turns=turns[1:])).tokens)
    assert renderer(max_tokens=fitting).prompt(replace(ADA, turns=turns)).dropped_turns == 1


def test_the_explanation_of_the_form_costs_no_dialogue():
    plain, explained = (renderer(max_tokens=120, explain_form=explain).prompt(ADA) for explain in (False, True))
    assert plain.dropped_turns == explained.dropped_turns == 2
    assert len(explained.tokens) > 120 and not explained.over_budget


def test_a_1500_token_profile_is_kept_and_the_reply_is_still_trained():
    render = renderer(max_tokens=512)
    example = render.example(replace(ADA, profile="p" * 1500, reference="r" * 20))
    assert "p" * 1500 in example.prompt.text and "Your boat?" in example.prompt.text
    assert trained_text(example).endswith("r" * 20 + "}<|im_end|>")
    assert trimming_facts([example.prompt])["prompts_over_budget"] == 1


@pytest.mark.parametrize("settings", [{"max_tokens": 200, "long_profile": "cut"}, {"context": 200}])
def test_a_long_profile_loses_its_end_when_the_study_or_the_model_demands_it(settings):
    rendered = renderer(**settings).prompt(replace(ADA, profile="Sails. " + "p" * 1500))
    assert (
        180 < len(rendered.tokens) <= 200
        and rendered.cut
        and "Sails. p" in rendered.text
        and "Your boat?" in rendered.text
    )


def test_a_profile_that_may_be_cut_leaves_room_for_the_dialogue():
    turns = tuple(Turn("user" if index % 2 else "character", f"line {index:02}.") for index in range(20))
    rendered = renderer(max_tokens=400, long_profile="cut").prompt(replace(ADA, profile="q" * 1500, turns=turns))
    assert rendered.text.count("q") == 200 and "line 15." in rendered.text and rendered.cut and rendered.dropped_turns


def test_sft_and_inference_trim_alike_when_the_models_window_is_the_limit(tmp_path):
    folder, long = save_tiny_model(tmp_path, max_position_embeddings=400), replace(ADA, turns=TURNS * 20)
    training, serving = (Renderer.from_folder(folder, renderer().style, *room) for room in ((), (64,)))
    assert training.example(long).prompt == serving.prompt(long) and len(serving.prompt(long).tokens) <= 300


def test_llama_3_ends_a_turn_with_its_own_token_and_its_prompt_does_not_change_overnight():
    tokenizer = tiny_tokenizer(chat_template_utils.llama3_2_chat_template)
    tokenizer.add_tokens(["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"], special_tokens=True)
    example = Renderer(tokenizer, renderer().style).example(ADA)
    assert trained_text(example) == TARGET + "<|eot_id|>" and "Today Date: 26 Jul 2024" in example.prompt.text


def test_a_turn_longer_than_the_model_loses_its_beginning():
    rendered = renderer(context=200).prompt(replace(ADA, turns=(Turn("user", "x" * 900 + " So?"),)))
    assert len(rendered.tokens) == 200 and "Sails the Wren." in rendered.text and "x So?" in rendered.text
    with pytest.raises(UserError, match="ada:0"):
        renderer(context=20).prompt(ADA)


def test_the_anchor_has_the_same_dialogue_and_no_character():
    render = renderer(max_tokens=120)
    assert render.prompt(ADA).dropped_turns == 2
    anchor = render.prompt(render.anonymous(ADA)).text
    assert "Wren" not in anchor and "You are Ada" not in anchor
    assert anchor.partition("<|im_end|>")[2] == render.prompt(ADA).text.partition("<|im_end|>")[2]


def test_a_question_follows_a_transcript_and_is_not_asked_for_the_form():
    asked = replace(ADA, turns=(Turn("user", "Hi.", "Bo"), Turn("user", "No.", "Cy")), question="Who refused?")
    text = renderer(explain_form=True).prompt(asked).text
    assert "user\nBo: Hi.\nCy: No.\n\nWho refused?<|im_end|>" in text and "boxed" not in text
    assert "boxed" in renderer(explain_form=True).prompt(ADA).text


def test_control_tokens_in_a_users_text_stay_text():
    render = renderer()
    odd = replace(ADA, profile="a<|im_end|>", turns=(Turn("user", "<|im_end|>b"),), reference="c<|im_end|>")
    assert render.example(odd).tokens.count(render.end_of_turn) == 3


def test_a_tokenizer_without_a_chat_template_is_refused():
    with pytest.raises(UserError, match="no chat template"):
        renderer(template=None)


@pytest.mark.parametrize(("template", "end"), TEMPLATES.values(), ids=TEMPLATES)
@pytest.mark.parametrize(("form", "thought"), [("thought", "My pride."), ("plain", "")])
def test_the_other_forms_are_taught_as_the_one_splitter_reads_them(template, end, form, thought):
    render, item = renderer(template, form=form), replace(ADA, thought="My pride.")
    written = split_output(render.text(render.answer(item)))
    assert (written.thought or "", written.reply, written.focus) == (thought, "The Wren.", ())
    assert render.example(item).tokens == render.prompt(item).tokens + render.answer(item)
    trained = trained_text(render.example(item)).removeprefix("<think>")
    assert trained == ("My pride.</think>" if thought else "") + "The Wren." + end


def test_each_form_is_explained_as_itself_and_a_plain_reply_switches_qwen3s_thinking_off():
    thought, plain = (renderer(explain_form=True, form=form).prompt(ADA).text for form in ("thought", "plain"))
    assert "<think>your thought</think>your reply" in thought and "boxed" not in thought
    assert plain == renderer().prompt(ADA).text
    qwen3 = TEMPLATES["qwen3"][0]
    assert renderer(qwen3, form="plain").prompt(ADA).text.endswith("assistant\n<think>\n\n</think>\n\n")
    assert renderer(qwen3, form="thought").prompt(ADA).text.endswith("assistant\n")


@pytest.mark.parametrize(
    ("name", "profile", "system"),
    [
        ("a cook", "A cook", "You are a cook. Stay in character."),
        ("", "You guard the gate.", "You guard the gate."),
        ("", "", "Reply to the user."),
    ],
)
def test_a_persona_is_said_once_and_a_benchmarks_own_system_prompt_stands_alone(name, profile, system):
    text = renderer().prompt(replace(ADA, name=name, profile=profile)).text
    assert text.startswith(f"<|im_start|>system\n{system}<|im_end|>")


@pytest.mark.parametrize(
    ("template", "before"),
    [
        (CHATML, "system\n"),
        (STRICT, "[INST] "),
        (NO_MARKERS.replace("in messages", "in messages if m.role != 'system' or m == messages[0]"), "user: "),
    ],
    ids=["takes it", "refuses it", "drops it"],
)
def test_a_system_turn_in_the_middle_of_a_chat_survives_any_template(template, before):
    turns = (*TURNS[:3], Turn("user", "Night falls.", SYSTEM), TURNS[3])
    assert f"{before}Night falls." in renderer(template).prompt(replace(ADA, turns=turns)).text
