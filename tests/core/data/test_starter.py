import re
from collections import Counter
from pathlib import Path

import pytest

import rpa_assets
from rpa_core.config.data import DataSettings
from rpa_core.data.readers.folder import read_own_data
from rpa_core.data.splits import find_leaks, split_prompts
from rpa_core.types.output_format import FOCUS_LABELS

STARTER = Path(rpa_assets.__file__).parent / "studies" / "starter"


@pytest.fixture(scope="module")
def reading():
    return read_own_data(STARTER)


@pytest.fixture(scope="module")
def splits(reading):
    return split_prompts(reading.prompts, DataSettings())


def words(text):
    return frozenset(re.findall(r"[a-z']+", text.lower()))


def test_every_dialogue_is_read_and_has_all_its_gold(reading):
    assert (reading.rejected, reading.warnings) == ((), ())
    assert all(prompt.focus and prompt.attribute and prompt.reference for prompt in reading.prompts)


def test_twelve_characters_are_split_without_a_leak(splits):
    counts = {split: len({prompt.character for prompt in prompts}) for split, prompts in splits.items()}
    assert counts == {"train": 6, "validation": 2, "heldout": 4}
    assert find_leaks(splits["train"], splits["validation"] + splits["heldout"]) == []
    assert find_leaks(splits["validation"], splits["heldout"]) == []


def test_every_split_has_every_label_about_equally_often(splits):
    for prompts in splits.values():
        counts = Counter(label for prompt in prompts for label in prompt.focus)
        assert set(counts) == set(FOCUS_LABELS)
        assert max(counts.values()) <= 1.5 * min(counts.values())


@pytest.mark.parametrize("text", [lambda p: p.turns[-1].text, lambda p: p.reference], ids=["query", "reply"])
def test_no_evaluated_item_rewords_a_training_item(splits, text):
    trained = {prompt.item: words(text(prompt)) for prompt in splits["train"]}
    evaluated = {prompt.item: words(text(prompt)) for prompt in splits["validation"] + splits["heldout"]}
    alike = [
        (item, other)
        for item, own in evaluated.items()
        for other, theirs in trained.items()
        if len(own & theirs) > 0.7 * len(own | theirs)
    ]
    assert alike == []


def test_every_file_says_that_a_model_wrote_it():
    headers = [path.read_text(encoding="utf-8").partition(":")[0] for path in STARTER.glob("*.yaml")]
    assert headers == ["# Model-written"] * 12
