import pytest

from rpa_core.characters.dialogue_plans import FOCUS, Script, scripts
from rpa_core.characters.synthetic_dialogues import without_duplicates, write_dialogues
from rpa_core.config.characters import DialogueSettings
from rpa_core.config.data import DataSettings
from rpa_core.data.card import Card
from rpa_core.types.rollouts import Turn
from tests.core.arcane.scripted import ScriptedModel

ANN = Card("Ann", "Ann", "Ann bakes rye bread. She once owned a pet giraffe.", ("Come in.",))
BY_DIALOGUE = DataSettings(split_by="dialogue")


def saying(*texts):
    """It gives the texts in turn, and then the last for ever."""
    left = list(texts)
    return ScriptedModel(lambda request: left.pop(0) if left[1:] else left[0])


def written(kind, topic, user, teacher, card=ANN):
    return write_dialogues(user, teacher, [Script(card, kind, 0, topic, "train")], [], DialogueSettings())


def test_no_topic_is_in_two_splits_for_any_character():
    cast = [ANN, Card("Bo", "Bo", "Bo sails boats. He fears deep water. His mast is red oak.")]
    planned = list(scripts(cast, 20, BY_DIALOGUE))
    assert len({script.id for script in planned}) == len(planned)
    assert len({(script.topic, script.split) for script in planned}) == len({script.topic for script in planned})
    held_out = {script.kind for script in planned if (script.card.name, script.split) == ("Bo", "heldout")}
    assert held_out == set(FOCUS)


def test_an_item_has_its_gold_and_no_trace_of_what_the_teacher_was_told():
    user = saying("Nice day.", '"What bread is yours?"\n\nAnn: Rye.')
    (item,), off_topic = written("facts", "Ann bakes rye bread.", user, saying("Rye, dear."))
    assert [turn.text for turn in item.turns] == ["Come in.", "What bread is yours?"]
    assert (item.focus, item.attribute, item.reference, off_topic) == (
        ("Knowledge",),
        "Ann bakes rye bread.",
        "Rye, dear.",
        0,
    )


@pytest.mark.parametrize("unfit", ["Ann bakes rye bread. She once did.", "As an AI, I do not bake.", "..."])
def test_a_reply_that_recites_or_leaves_the_role_is_left_out(unfit):
    (item,), _ = written("facts", "Ann bakes rye bread.", saying("What bread is yours?"), saying(unfit))
    assert item.reference is None and item.model_written


@pytest.mark.parametrize("message", ["Is it Tuesday?", "What bread is hers?"])
def test_a_message_off_its_cue_is_dropped(message):
    assert written("facts", "Ann bakes rye bread.", saying(message), saying("Rye.")) == ([], 1)


def test_every_kind_can_be_written_in_chinese():
    card = Card("舟", "舟", "她在江边摆渡三十年。她养了一只黑色的鸬鹚。她最害怕冬天的大雾。", language="zh")
    planned = list(scripts([card], 3, BY_DIALOGUE))
    assert {script.kind for script in planned} == set(FOCUS)
    (item,), _ = written("facts", "她养了一只黑色的鸬鹚。", saying("你的鸬鹚乖吗？"), saying("乖得很。"), card=card)
    assert (item.attribute, item.reference) == ("她养了一只黑色的鸬鹚。", "乖得很。")


def test_near_duplicates_of_each_other_and_of_the_users_own_are_dropped():
    def item(number, message, reply):
        return ANN.prompt(str(number), [Turn("user", message)], reference=reply, dialogue=str(number))

    own = [item(0, "What do you bake all day?", "Rye bread, mostly, and some buns.")]
    made = [
        item(1, "So what do you bake all day", "Cakes."),
        item(2, "Any buns?", "Rye bread mostly and some buns!"),
        item(3, "ANY BUNS", "None."),
        item(4, "Any cakes?", "Two."),
    ]
    assert [(one.item, one.reference) for one in without_duplicates(made, own)] == [("2", None), ("4", "Two.")]
