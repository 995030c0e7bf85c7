import numpy as np
import pytest

from rpa_core.arcane.character_drafts import summarise_characters
from rpa_core.config.rubrics import Rubric
from rpa_core.data.card import Card
from rpa_core.data.vocabulary import distinctive_words
from rpa_core.rubrics.character_rubrics import PreferenceCount, check_rubrics
from rpa_core.rubrics.classifiers import likeness, own_words
from rpa_core.rubrics.verify_replies import Verifiers
from rpa_core.types.rollouts import Turn

ANN, BO = Card("Ann", "Ann", "She bakes."), Card("Bo", "Bo", "He sails.")


def said(card, *lines, **fields):
    return [card.prompt(f"{card.name}:{line}", [Turn("user", "Hi.")], reference=line, **fields) for line in lines]


def liking(*words):
    return Rubric.model_validate({"criteria": [{"name": "words", "classifier": "own_words", "examples": words}]})


def test_pairs_are_counted_apart_for_each_set_of_lines_with_no_credit_for_ties_or_for_examples():
    splits = {
        "train": said(ANN, "oven one", "nothing") + said(BO, "oven and crust", "tide one"),
        "validation": said(ANN, "oven"),
        "heldout": said(ANN, "crust two") + said(BO, "tide two") + said(ANN, "no", model_written=True),
    }
    rubrics = {"Ann": liking("oven", "crust"), "Bo": liking("tide")}
    ann = check_rubrics(rubrics, [ANN, BO], splits, said(ANN, "Some tips."), Verifiers(None, None))["Ann"]
    assert (ann.other, ann.assistant, ann.heldout, ann.heldout_written) == (
        PreferenceCount(1, 4),
        PreferenceCount(1, 2),
        PreferenceCount(1, 1),
        PreferenceCount(),
    )
    assert ann.failures(0.5) == [], "two lines are too few to fail by"


def test_a_rubric_is_never_made_from_model_written_lines():
    (ann,) = summarise_characters([ANN], said(ANN, "Mind the oven.") + said(ANN, "Invented.", model_written=True))
    assert (ann.lines, set(ann.words)) == (("Mind the oven.",), {"mind", "oven", "bakes"})


def test_distinctive_words_are_those_that_other_characters_lack():
    texts = {"a": ["The harbour and the sea.", "Aye, the sea!", "Aye."], "b": ["A sea of 月光."], "c": ["Sea."]}
    assert distinctive_words(texts, 2) == {"a": ["aye", "harbour"], "b": ["月光", "sea"], "c": ["sea"]}


def test_own_words_gain_less_and_less_and_nothing_by_repeating():
    replies = ["Hello.", "My ship's mast.", "Mast mast.", "A mast, a ship, 月光."]
    assert own_words(["ship", "mast", "月光"], replies) == [0, 0.75, 0.5, 0.875]


def test_likeness_gives_nothing_for_a_copy_unless_that_is_the_prompts_own_reference():
    def embed(texts):
        return np.array([[0.35**0.5, 0.65**0.5] if "tide" in text else [0.35**0.5, -(0.65**0.5)] for text in texts])

    examples = ["the tide is out now", "no tide comes in today"]
    (other,), (own,) = said(BO, "Hm."), said(BO, examples[0])
    assert likeness(examples, other, [examples[0], "what a tide", "bread"], embed) == pytest.approx([0, 1, 0])
    assert likeness(examples, own, [examples[0]], embed) == pytest.approx([1])
