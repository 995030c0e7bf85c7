import sys

import pytest

from rpa_core.data.prompts.renderer import Renderer
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Rollout, Segment
from tests.lab.serving.commands import as_json, rpa
from tests.lab.serving.crew import GREETING, write_card
from tests.tiny import tiny_tokenizer

ANN = ("--character", "ann")
AS_LOGGED = ("--no-greeting", "--user", "Sam")
SHORT = ("--max-new-tokens", 4, "--temperature", 0, "--dtype", "float32")


class Script:
    """Stands in for the weights. It keeps each prompt, and what standard output held before each token."""

    def __init__(self):
        self.text, self.prompts, self.shown = "Fine.", [], []

    def sample(self, requests, sampling):
        (request,), tokenizer = requests, tiny_tokenizer()
        self.prompts.append(request.prompt)
        tokens, watching = tokenizer(self.text + "<|im_end|>")["input_ids"], request.constraint()
        for token in tokens:
            self.shown.append(sys.stdout.buffer.getvalue().decode())
            watching.take(token)
        return [[Rollout((Segment(tuple(tokens)),), ())]]

    def prompt(self):
        return tiny_tokenizer().decode(self.prompts[-1])


@pytest.fixture
def script(crew, monkeypatch):
    script = Script()
    monkeypatch.setattr(LocalSampler, "sample", script.sample)
    return script


@pytest.mark.parametrize("name", ["sft", "neeko"])
def test_a_greedy_reply_is_the_one_that_evaluation_scored(crew, built, name):
    _, stages, run = built
    row = stages[f"replies/crew/{name}/heldout"].read(run)[0]
    (said,) = as_json("chat", f"crew/{name}", "--character", row.character, *AS_LOGGED, *SHORT, typed=row.query)
    assert said["reply"] == row.reply


def test_the_prompt_is_the_one_of_training_token_for_token(script, built, tiny_model):
    _, stages, run = built
    item = stages["split/crew"].read(run, "train")[0]
    rpa("chat", "crew/boxed", "--character", item.character, *AS_LOGGED, typed=item.turns[0].text)
    assert script.prompts == [
        Renderer.from_folder(tiny_model, stages["sft/crew/boxed"].style).example(item).prompt.tokens
    ]


def test_piped_lines_are_turns_and_the_card_brings_its_greeting_and_its_lore(script):
    result = rpa("chat", "crew", *ANN, typed="\ufeffHi.\r\n\r\nAny rye?".encode())
    assert result.stdout == "Fine.\nFine.\n" and "crew/dpo" in result.stderr and GREETING in result.stderr
    assert script.prompt() == (
        "<|im_start|>system\nYou are Ann. Stay in character.\nAnn bakes.\nRye is dear.<|im_end|>\n"
        f"<|im_start|>assistant\n{GREETING}<|im_end|>\n<|im_start|>user\nHi.<|im_end|>\n"
        "<|im_start|>assistant\nFine.<|im_end|>\n<|im_start|>user\nAny rye?<|im_end|>\n<|im_start|>assistant\n"
    )


def test_a_long_chat_keeps_the_profile_and_loses_its_oldest_turns(script):
    result = rpa("chat", "crew", *ANN, typed="\n".join(f"Turn {number}." for number in range(20)))
    assert "Ann bakes." in script.prompt() and "Turn 19." in script.prompt() and "Turn 9." not in script.prompt()
    assert max(map(len, script.prompts)) <= 200 and "oldest turns no longer fit" in result.stderr


def test_the_reply_streams_and_the_thought_is_neither_shown_nor_remembered(script):
    script.text = "<think><focus>Style</focus>secret</think>\\boxed{Très bien.}"
    result = rpa("chat", "crew/boxed", *ANN, typed="Hi.\nAnd?")
    assert result.stdout == "Très bien.\n" * 2 and {"T", "Tr", "Trè", "Très bie"} <= set(script.shown)
    assert "secret" not in result.stderr + script.prompt()
    asked = rpa("chat", "crew/boxed", *ANN, "--thought", typed="Hi.")
    assert asked.stdout == "(thinks: <focus>Style</focus>secret)\nTrès bien.\n"


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_two_models_stand_side_by_side_and_their_text_stays_text(script, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    script.text = "[red]a[/b]\x1b]0;t\x07\x9b\r:smile:"
    shown = "[red]a[/b]\ufffd]0;t\ufffd\ufffd\ufffd:smile:"
    output = rpa("chat", "crew", "--beside", "base", *ANN, typed="Hi.").stdout
    if terminal == "0":
        assert output == f"crew/dpo: {shown}\ncrew/base: {shown}\n"
    else:
        assert any(line.count(shown) == 2 for line in output.split("\n")) and "\x1b]" not in output


def test_a_registered_version_plays_a_card_that_the_study_never_saw(script, tmp_path):
    rpa("chat", "models:/crew@sft-seed0", "--character", write_card(tmp_path, "Cy"), typed="Hi.")
    assert "You are Cy." in script.prompt()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["crew"], "has 2 characters. Choose one with --character: Ann, Bo"),
        (["crew", "--character", "Anne"], "Did you mean 'Ann'"),
        (["crew/sfft", *ANN], "Did you mean 'sft'"),
        (["smoke"], "smoke/crpo is not trained yet"),
        (["./crew"], "neither STUDY/MODEL nor a folder"),
        (["crew", *ANN, "--best-of", 2], "needs a study with the reward `character`"),
        (["crew", *ANN, "--best-of", 2, "--temperature", 0], "greedy replies are all the same"),
    ],
)
def test_a_mistake_is_named(crew, arguments, cause):
    with pytest.raises(UserError, match=cause):
        rpa("chat", *arguments)
