import pytest
import torch

from rpa_core.benchmarks.likelihood import score_likelihood
from rpa_core.benchmarks.socialbench import read_socialbench
from rpa_core.config.data import PromptSettings
from rpa_core.data.prompts.messages import messages
from rpa_core.models.weights import Weights
from tests.core.data.records import socialbench_record, write_json
from tests.tiny import CHATML, save_tiny_model, tiny_network, tiny_tokenizer

STYLE = PromptSettings().style(taught=False)


@pytest.mark.parametrize(("opening", "closing"), [("", ""), ("<think>", "</think>\n\n")])
def test_the_answer_is_the_likeliest_letter_in_a_plain_forward_pass(tmp_path, opening, closing):
    template = CHATML.replace("assistant\n{% endif %}", f"assistant\n{opening}{{% endif %}}")
    folder = save_tiny_model(tmp_path / "model", template=template, initializer_range=0.5)
    choices = dict.fromkeys("ABCDE", "a feeling")
    labels = [["A"], ["B"], ["C"], ["D"], ["E"], ["A", "C"], ["B", "D", "E"]]
    records = [
        socialbench_record(label=label, choices=choices, instruction="How? " * n) for n, label in enumerate(labels * 2)
    ]
    records.append(socialbench_record("Individual-MEM", label=["kite"]))
    prompts = read_socialbench(write_json(tmp_path / "emotional_perception.json", records)).prompts
    rows = score_likelihood(Weights(folder), prompts, STYLE, "float32", lambda *_: None)

    network, tokenizer = tiny_network(initializer_range=0.5), tiny_tokenizer(template)
    for prompt, row in zip(prompts[:-1], rows, strict=True):
        text = tokenizer.apply_chat_template(messages(prompt, STYLE), tokenize=False, add_generation_prompt=True)
        logits = network(torch.tensor([tokenizer.encode(text + closing)])).logits[0, -1]
        ranked = sorted(choices, key=lambda letter: -logits[tokenizer.convert_tokens_to_ids(letter)].item())
        chosen = sorted(ranked[: len(prompt.answers)])
        assert (row.metric, row.reply, row.score) == ("ED_likelihood", ", ".join(chosen), chosen == [*prompt.answers])
    assert {row.score for row in rows} == {0, 1}
