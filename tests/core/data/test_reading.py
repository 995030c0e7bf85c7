from hypothesis import given
from hypothesis import strategies as st

from rpa_core.data.reading import read_prompts, write_prompts
from rpa_core.types.rollouts import Prompt, Turn


@given(st.text())
def test_prompts_survive_the_round_trip(tmp_path_factory, text):
    text += "\u2028\x85\r\n兰"
    prompts = [
        Prompt("a:0", "", "", "", ()),
        Prompt(
            "a:1", text, text, text, (Turn("user", text, text),), "zh", text, ("Style",), text, "", "ED", text, ("A",)
        ),
        Prompt("a:2", "c", "n", "p", (Turn("character", ""),), split="heldout"),
    ]
    path = tmp_path_factory.getbasetemp() / "prompts.jsonl"
    write_prompts(path, prompts)
    assert read_prompts(path) == prompts
