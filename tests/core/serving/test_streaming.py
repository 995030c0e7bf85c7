from itertools import pairwise

import pytest

from rpa_core.serving.streaming import Words, finished_words, words_so_far


@pytest.mark.parametrize(
    ("form", "text", "reply"),
    [
        ("plain", "1 < 2, and a \\ too.", "1 < 2, and a \\ too."),
        ("plain", "<think>secret</think> Hello.", "Hello."),
        ("thought", "<think>secret</think>\n\nHello there.", "Hello there."),
        ("thought", "secret</think>Hello.", "Hello."),
        ("thought", "<think>secret", ""),
        ("focus", "<think><focus>Style</focus>secret</think>So: \\boxed{A {b} c}", "A {b} c"),
    ],
)
def test_what_is_shown_only_grows_into_the_reply(form, text, reply):
    shown = [words_so_far(text[:end], form).reply for end in range(len(text) + 1)]
    assert all(later.startswith(earlier) for earlier, later in pairwise(shown))
    assert shown[-1] == finished_words(text).reply == reply


def test_a_model_that_was_to_think_and_did_not_is_shown_once_it_ends():
    assert words_so_far("Hello.", "thought") == Words()
    assert finished_words("Hello.") == Words(reply="Hello.")
